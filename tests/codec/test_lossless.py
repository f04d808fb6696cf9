"""Mode `lossless`: exact for every format, length and value, and small where values are sparse."""

import io
from unittest import mock

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from signals import odd_signals

import flexq
from flexq.codec import one_byte
from flexq.codec.lossless import block
from flexq.codec.source_hash import SourceHash

RATE = 16000
TYPES = ["int8", "uint8", "int16", "int32", "float32", "float64"]


def size(samples, rate=RATE, **options):
    """The bytes of a stream, which is checked to give back every bit."""
    data = flexq.encode(samples, rate, lossless=True, **options)
    decoded = flexq.decode(data)[0].reshape(samples.shape)
    if samples.dtype.kind != "f":
        scaled = decoded.astype(np.float64) * 2.0 ** (8 * samples.itemsize - 1)
        decoded = scaled + 128 * (samples.dtype.kind == "u")
        assert np.array_equal(decoded, samples)
    else:
        assert decoded.tobytes() == samples.tobytes()
    return len(data)


def flac_size(samples, subtype):
    soundfile.write(
        file := io.BytesIO(), samples, RATE, subtype, format="FLAC", compression_level=1
    )
    return len(file.getvalue())


@pytest.fixture(scope="module")
def pcm(speech):
    return (speech[:40000] * 32768).astype(np.int16)


@st.composite
def any_bits(draw):
    """Arrays of arbitrary bit patterns, with runs of one."""
    dtype = np.dtype(draw(st.sampled_from(TYPES)))
    shape = draw(st.integers(0, 300)), draw(st.integers(1, 3))
    return draw(arrays(f"i{dtype.itemsize}", shape)).view(dtype)


@st.composite
def spoiled_sound(draw):
    """Predictable sound at any level, with a few extreme values and a run dropped into it."""
    dtype = np.dtype(draw(st.sampled_from(TYPES)))
    length, channels = draw(st.integers(1, 4500)), draw(st.integers(1, 3))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    sound = np.sin(np.arange(length)[:, None] * 10 ** rng.uniform(-3, 0.5, channels))
    sound += rng.normal(size=sound.shape) * draw(st.sampled_from([0, 1e-6, 1e-2]))
    if steps := draw(st.sampled_from([0, 3, 100, 3000])):
        sound = np.rint(sound * steps) / steps
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        sound *= draw(st.sampled_from([1, 0.7, 2**-15, 1e30, float(limits.tiny) * 99]))
        extremes = [np.nan, -np.inf, -0.0, limits.max, limits.smallest_subnormal]
    else:
        limits = np.iinfo(dtype)
        gain = draw(st.sampled_from([0.001, 0.3, 1, 1.5]))
        sound = np.clip(sound * gain * limits.max, limits.min, limits.max)
        extremes = [limits.min, limits.max, 0]
    samples = sound.astype(dtype)
    for value in draw(st.lists(st.sampled_from(extremes), max_size=3)):
        samples[rng.integers(length) :][: rng.choice([1, 100]), 0] = value
    return samples


@settings(max_examples=100)
@given(any_bits())
def test_every_bit_pattern_comes_back(samples):
    assert size(samples, 1000) < 100 + max(samples.itemsize, 2) * samples.size


@settings(max_examples=250)
@given(spoiled_sound())
def test_sound_with_extreme_values_comes_back(samples):
    assert size(samples, 1000) < 100 + max(samples.itemsize, 2) * samples.size


@pytest.mark.parametrize("length", [1999, 2000, 2001, 4000])
def test_bytes_depend_on_neither_chunks_nor_threads(pcm, length):
    encoder = flexq.Encoder(1000, lossless=True, sample_format="int16", jobs=3)
    pieces = [encoder.push(piece) for piece in np.array_split(pcm[:length], 7)]
    assert b"".join(pieces) + encoder.finish() == flexq.encode(pcm[:length], 1000, lossless=True)


def test_a_range_is_exact(pcm):
    data = io.BytesIO(flexq.encode(pcm.astype(np.int32) << 16 | 1, RATE, lossless=True))
    part, _ = flexq.read(data, start=1.9, duration=0.3)
    assert np.array_equal(part * 2**31, pcm[30400:35200] * 2.0**16 + 1)


@pytest.mark.parametrize("coding", ["ulaw", "alaw", "uint8"])
def test_every_code_of_one_byte_comes_back(coding):
    codes = np.tile(np.arange(256, dtype=np.uint8), 9)
    data = flexq.encode(
        one_byte.to_floats(codes, coding), 8000, lossless=True, sample_format=coding
    )
    assert np.array_equal(one_byte.to_codes(flexq.decode(data)[0], coding), codes)
    assert flexq.info(io.BytesIO(data)).sample_format == coding


@pytest.mark.parametrize(
    ("samples", "sample_format"),
    [
        (np.float32([0.1]), "int16"),
        (np.float32([1.0]), "int24"),
        (np.float32([np.nan]), "int32"),
        (np.float64([0.1]), "float32"),
        (np.int32([2**24 + 1]), "float32"),
        (np.int16([3]), "ulaw"),
        (np.int16([-4]), "ulaw"),
    ],
)
def test_samples_that_the_format_would_change_are_refused(samples, sample_format):
    with pytest.raises(flexq.AudioError, match="cannot hold"):
        flexq.encode(samples, RATE, lossless=True, sample_format=sample_format)


@pytest.mark.parametrize("other", [{"snr": 9}, {"bitrate": 9}, {"mode": "ce"}, {"band_snr": 9}])
def test_other_settings_are_refused(other):
    with pytest.raises(flexq.UsageError):
        flexq.encode(np.zeros(9), RATE, lossless=True, **other)


def test_samples_are_held_to_the_source_hash(pcm):
    with mock.patch.object(SourceHash, "digest", lambda _: bytes(8)):
        data = flexq.encode(pcm[:3000], 1000, lossless=True)
    for decode in flexq.decode, lambda data: flexq.read(io.BytesIO(data)):
        with pytest.raises(flexq.StreamError, match="hash of their source"):
            decode(data)
    assert "hash of their source" in str(*flexq.verify(io.BytesIO(data)))


def test_speech_is_well_under_flac(pcm):
    assert size(pcm) < 0.93 * flac_size(pcm, "PCM_16")


@pytest.mark.parametrize("bits", [16, 24])
@pytest.mark.parametrize("name", [*odd_signals(9), "silence", "ramp", "faint noise", "slow tone"])
def test_no_signal_is_larger_than_its_flac(name, bits):
    time, rng = np.arange(33000), np.random.default_rng(0)
    signals = odd_signals(len(time)) | {
        "silence": 0 * time,
        "ramp": (time - 16000) / 2**15,
        "faint noise": rng.laplace(size=len(time)) * 1e-3,
        "slow tone": 0.9 * np.sin(time / 300),
    }
    top = 2 ** (bits - 1)
    samples = np.clip(np.rint(signals[name] * top), -top, top - 1).astype(np.int32) << 32 - bits
    assert size(samples, sample_format=f"int{bits}") <= flac_size(samples, f"PCM_{bits}") + 10


SPARSE = {
    "unused low bits": lambda x: x.astype(np.int32) << 13,
    "a gain, rounded": lambda x: np.rint(x * 1.37).astype(np.int16),
    "a gain, truncated": lambda x: (x * 1.61).astype(np.int16),
    "a gain and an offset": lambda x: np.floor(x * 173.3 + 999.2).astype(np.int32),
    "floats": lambda x: x / np.float32(32768),
    "floats with a gain": lambda x: x * np.float32(3.3e-5),
    "doubles with a gain": lambda x: x / 12345.6,
    "a copied channel": lambda x: np.column_stack([x, x]),
    "an inverted channel": lambda x: np.column_stack([x, -x]),
    "a silent channel": lambda x: np.column_stack([0 * x, x]),
    "pauses of silence": lambda x: np.insert(x, [9000] * 12000 + [25000] * 12000, 0),
}


@pytest.mark.parametrize("name", SPARSE)
def test_values_that_never_occur_cost_little(pcm, name):
    source = pcm // 2
    assert size(SPARSE[name](source)) < 1.04 * size(source)


def test_mu_law_in_16_bits_costs_no_more_than_as_itself(pcm):
    floats = one_byte.to_floats(one_byte.to_codes(pcm / np.float32(32768), "ulaw"), "ulaw")
    as_pcm = (floats * 32768).astype(np.int16)
    assert size(as_pcm) <= size(floats, sample_format="ulaw") < 0.75 * flac_size(as_pcm, "PCM_16")


def test_a_block_that_does_not_shrink_is_stored():
    noise = np.random.default_rng(0).integers(-(2**15), 2**15, (500, 2)).astype("<i2")
    assert block.write([noise], RATE) == [noise.tobytes()]
