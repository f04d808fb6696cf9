"""What format 2 adds, as users meet it: source hash, index, trim, wide layouts, named stages."""

import io
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import RATE, kbps

import flexq
from flexq.bitstream.reader import StreamReader
from flexq.bitstream.stored import StoredStream
from flexq.bitstream.writer import StreamWriter
from flexq.codec.model.choice import built_in
from flexq.codec.model.table import FOLDER
from flexq.codec.source_hash import SourceHash
from flexq.metrics import channel_snrs
from reference import decoder as reference

WORDS = {"int16": "<i2", "int24": "<i4", "int32": "<i4", "float32": "<f4", "float64": "<f8"}


@settings(max_examples=25)
@given(st.sampled_from(list(WORDS)), st.lists(st.integers(0, 20_000), max_size=4), st.booleans())
def test_the_source_hash_is_that_of_the_sources_own_samples(sample_format, cuts, as_floats):
    rng = np.random.default_rng(len(cuts))
    floats = source = rng.uniform(-1, 1, (20_000, 2)).astype(
        WORDS[sample_format].replace("i2", "f4")
    )
    if sample_format.startswith("int"):
        limits = np.iinfo(WORDS[sample_format])
        source = rng.integers(limits.min, limits.max, (20_000, 2), limits.dtype, endpoint=True)
        source &= -256 if sample_format == "int24" else -1
        floats = source / -limits.min
    given_array = np.asfortranarray(floats.astype(np.float64) if as_floats else source)
    source_hash = SourceHash(sample_format)
    for start, stop in pairwise([0, *sorted(cuts), None]):
        source_hash.update(given_array[start:stop])
    assert source_hash.digest() == xxhash.xxh3_64_digest(source.tobytes())


@pytest.mark.parametrize("mode", ["vbr", "cr"])
def test_a_stream_carries_its_source_hash(speech, mode):
    pcm = (speech[:9000] * 32768).astype("<i2")
    about = flexq.info(io.BytesIO(flexq.encode(pcm, RATE, mode=mode)))
    assert (about.format, about.source_hash) == (2, xxhash.xxh3_64_hexdigest(pcm.tobytes()))


def test_a_block_swapped_between_recordings_that_start_alike_fails_a_range_read(speech):
    silence = np.zeros(int(2.1 * RATE), np.float32)
    ours, theirs = (
        flexq.encode(np.append(silence, clip), RATE, mode="cbr") for clip in (speech, speech[::-1])
    )
    start, stop, _ = list(StoredStream(io.BytesIO(ours)).scan(0, len(ours)))[2]
    assert ours[:100] == theirs[:100]
    file = io.BytesIO(ours[:start] + theirs[start:stop] + ours[stop:])
    with pytest.raises(flexq.StreamError, match=r"damaged at 4\.00 s"):
        flexq.read(file, start=4.5, duration=1)
    assert np.array_equal(flexq.read(file, duration=3)[0], flexq.decode(ours)[0][: 3 * RATE])
    _, fault = flexq.verify(file)
    assert "another stream" in fault.problem and 3.9 < fault.start < 4 and 6 < fault.end < 6.1


@pytest.mark.parametrize("trim", [1, 700, 32_000, 40_000])
def test_a_trim_hides_the_start_from_every_reader(speech, trim):
    data, reader = flexq.encode(speech, RATE, mode="ce", bitrate=12), StreamReader()
    blocks, expected = reader.push(data), flexq.decode(data)[0][trim:]
    writer = StreamWriter(replace(reader.header, trim=trim))
    parts = [writer.start([]), *(writer.block(b.payload, b.length) for b in blocks), writer.end()]
    file = io.BytesIO(b"".join(parts))
    assert np.array_equal(flexq.decode(file.getvalue())[0], expected)
    assert np.array_equal(flexq.read(file)[0], expected)
    assert np.array_equal(flexq.read(file, salvage=True)[0], expected)
    assert np.array_equal(flexq.read(file, start=1, duration=1)[0], expected[RATE : 2 * RATE])
    assert (flexq.info(file).frames, flexq.info(file).source_hash) == (len(expected), None)
    (fault,) = flexq.verify(io.BytesIO(b"".join(parts[:3] + parts[4:])))
    assert (fault.start, fault.end) == ((64_000 - 64 - trim) / RATE, len(expected) / RATE)
    if trim == 700:
        samples, _, _ = reference.decode(file.getvalue(), FOLDER.glob("*.fxm"))
        assert np.allclose(samples[:, 0], expected, atol=2**-15)


@pytest.mark.parametrize("mode", ["vbr", "cbr", "ce", "cr"])
@pytest.mark.parametrize(("rate", "channels"), [(768_000, 1), (500_000, 2), (8000, 64)])
def test_the_highest_rates_and_the_most_channels(mode, rate, channels):
    times = np.arange(rate // 10)[:, None] / rate
    clip = 0.3 * np.sin(2 * np.pi * times * (300 + 41 * np.arange(channels)))
    decoded, decoded_rate = flexq.decode(flexq.encode(clip, rate, mode=mode))
    assert decoded_rate == rate
    assert channel_snrs(clip, decoded.reshape(clip.shape)).min() > 8


def test_a_long_block_at_the_highest_rate_is_within_the_limits():
    clip = np.zeros(1_100_000, np.int16)
    assert len(flexq.decode(flexq.encode(clip, 768_000, mode="ce"))[0]) == len(clip)


@pytest.mark.parametrize(("rate", "channels"), [(768_001, 1), (8000, 65)])
def test_layouts_past_the_limits_are_refused(rate, channels):
    with pytest.raises(flexq.AudioError):
        flexq.Encoder(rate, channels)


@pytest.mark.parametrize(
    ("asked", "stated"), [(20, 20), (20.2, 20.2), (9.999, 9.99), (0.5, 0.5), (None, None)]
)
@pytest.mark.parametrize("mode", ["vbr", "ce"])
def test_the_header_tells_the_snr_and_never_more(speech, mode, asked, stated):
    data = flexq.encode(speech[:4000], RATE, mode=mode, snr=asked)
    assert flexq.info(data).snr == stated and flexq.verify(data) == []


def test_small_metadata_is_paid_for_and_a_picture_comes_on_top(speech):
    noise = np.random.default_rng(0).bytes
    plain, tagged, pictured = (
        flexq.encode(speech, RATE, bitrate=16, mode="ce", metadata=flexq.Metadata(chunks=chunks))
        for chunks in [(), ((b"bext", noise(1000)),), ((b"id3 ", noise(500_000)),)]
    )
    assert kbps(tagged, speech) == pytest.approx(16, rel=0.02)
    assert np.array_equal(flexq.decode(pictured)[0], flexq.decode(plain)[0])


def model_with(**changes):
    return flexq.Model.from_arrays(16000, built_in("speech16").arrays | changes)


def stages(text):
    return {"waveform.stages": np.frombuffer(text.encode(), np.uint8)}


def test_a_model_names_its_generation_and_stages():
    for model in built_in("speech16"), model_with(**stages("trellis context")):
        about = flexq.info(io.BytesIO(model.data))
        assert (about.generation, about.stages["waveform"]) == (1, ["trellis", "context"])


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"generation": 99}, "generation 99 is newer; upgrade"),
        (stages("trellis context echo"), "'echo' is newer; upgrade"),
        (stages("trellis"), "lacks a stage"),
    ],
)
def test_a_model_that_this_release_cannot_run_is_refused(changes, problem):
    with pytest.raises(flexq.ModelError, match=problem):
        flexq.Encoder(RATE, snr=20, model=model_with(**changes))
