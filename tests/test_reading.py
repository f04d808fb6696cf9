"""`read`'s options and `flexq.open`, held to a whole decode and to soundfile."""

import io

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import flexq
from flexq.files import reshaping

RATE = 16000


@pytest.fixture(scope="module")
def stereo(speech):
    samples = np.stack([speech, speech[::-1]], 1)
    data = flexq.encode(samples, RATE, sample_format="int16", mode="ce")
    return data, flexq.decode(data)[0]


class Remote(io.RawIOBase):
    """A file behind a network: it counts what it gives, and gives little at a time."""

    def __init__(self, data):
        self._file, self.fetched, self.requests = io.BytesIO(data), 0, 0
        self.seek, self.tell, self.seekable = self._file.seek, self._file.tell, lambda: True

    def read(self, size):
        data = self._file.read(min(size, 10_000))
        self.fetched, self.requests = self.fetched + len(data), self.requests + 1
        return data


def test_bytes_are_read_as_a_file_is(stereo):
    data, whole = stereo
    for source in data, bytearray(data), memoryview(data):
        assert np.array_equal(flexq.read(source, start=1, duration=2)[0], whole[RATE : 3 * RATE])
        assert flexq.info(source).frames == len(whole)
        assert flexq.verify(source) == []
    with pytest.raises(flexq.StreamError, match="not a flexq stream"):
        flexq.read(b"RIFF")


def test_the_shape_and_type_are_as_asked(stereo):
    data, whole = stereo
    assert np.array_equal(flexq.read(data, mono=True)[0], whole.mean(axis=1))
    assert flexq.read(data, mono=True, always_2d=True)[0].shape == (len(whole), 1)
    for dtype, scale in (np.int16, 2**15), ("int32", 2**31), (float, 1):
        samples, _ = flexq.read(data, dtype=dtype)
        assert samples.dtype == dtype and np.array_equal(samples / scale, whole)
    loud = flexq.encode(np.float32([2, -2, 0.5]), RATE, lossless=True)
    assert flexq.read(loud, dtype="int16")[0].tolist() == [32767, -32768, 16384]


@pytest.mark.parametrize("rate", [8000, 22050, 48000, 12345])
def test_a_resampled_range_is_that_range_of_the_resampled_whole(stereo, rate):
    data, decoded = stereo
    whole, given_rate = flexq.read(data, rate=rate)
    assert given_rate == rate
    np.testing.assert_allclose(whole, soxr.resample(decoded, RATE, rate), atol=2e-6)
    for start, duration in (0, 0.5), (0.003, 0.01), (1.9871, 2.2), (5.29, 9), (5.3, 1):
        part, _ = flexq.read(data, rate=rate, start=start, duration=duration)
        wanted = whole[round(start * rate) :][: round(duration * rate)]
        np.testing.assert_allclose(part, wanted, atol=2e-6)


def test_the_resampler_keeps_time_through_a_long_recording():
    noise = np.random.default_rng(0).uniform(-1, 1, (2001 * 3600, 1)).astype(np.float32)
    whole = reshaping.resampled_whole(noise, 2001, 1999)
    part = reshaping.resampled(lambda at: [noise[at:]], len(noise), 2001, 1999, len(whole) - 999)
    np.testing.assert_allclose(np.concatenate(list(part)), whole[-999:], atol=2e-6)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.none() | st.integers(0, 84800), st.integers(-1, 40000)), max_size=5))
def test_seeking_and_reading_are_as_in_soundfile(stereo, steps):
    data, whole = stereo
    soundfile.write(wav := io.BytesIO(), whole, RATE, "PCM_16", format="WAV")
    with flexq.open(data) as ours, soundfile.SoundFile(io.BytesIO(wav.getvalue())) as theirs:
        for name in "samplerate", "channels", "frames":
            assert getattr(ours, name) == getattr(theirs, name)
        for place, count in steps:
            if place is not None:
                assert ours.seek(-place, io.SEEK_END) == theirs.seek(-place, io.SEEK_END)
            assert np.array_equal(ours.read(count, "int16"), theirs.read(count, "int16"))
            assert ours.tell() == theirs.tell()


@pytest.mark.parametrize(
    "options", [{}, {"overlap": 700}, {"frames": 25_000, "fill_value": 0, "overlap": 1}]
)
def test_blocks_are_as_in_soundfile(stereo, options):
    data, whole = stereo
    soundfile.write(wav := io.BytesIO(), whole, RATE, "PCM_16", format="WAV")
    with flexq.open(data) as ours, soundfile.SoundFile(io.BytesIO(wav.getvalue())) as theirs:
        pairs = zip(ours.blocks(9000, **options), theirs.blocks(9000, **options), strict=True)
        assert [np.array_equal(*pair) for pair in pairs].count(True) >= 3


def test_a_remote_file_gives_only_what_is_needed():
    noise = np.random.default_rng(0).integers(-9, 9, 1000 * 1200).astype(np.int16)
    noise[100_000:500_000] = 0  # blocks of very different sizes
    data = flexq.encode(noise, 1000, lossless=True)
    for start in 0, 99_000, 300_000, 777_777, 1_199_000:
        with flexq.open(remote := Remote(data)) as file:
            file.seek(start)
            assert np.array_equal(file.read(1000, "int16"), noise[start : start + 1000])
        assert remote.fetched < len(data) / 7 and remote.requests <= 12
    with flexq.open(remote := Remote(data)) as file:
        assert np.array_equal(np.concatenate(list(file.blocks(5000, dtype="int16"))), noise)
    assert remote.fetched < 1.05 * len(data)


def test_damage_stops_only_the_reads_that_touch_it(stereo):
    data, whole = stereo
    with flexq.open(data[:-2000] + bytes(10) + data[-1990:]) as file:
        for _ in range(2):
            with pytest.raises(flexq.StreamError, match=r"damaged at 4\.00 s"):
                file.read()
        assert np.array_equal(file.read(3 * RATE), whole[: 3 * RATE])


def test_wrong_use_is_refused(stereo):
    data, _ = stereo
    for options in {"rate": 0}, {"rate": 8000.5}, {"dtype": "uint8"}, {"dtype": "x"}:
        with pytest.raises(flexq.UsageError, match=next(iter(options))):
            flexq.read(data, **options)
    with pytest.raises(flexq.UsageError, match="past the end"):
        flexq.read(data, rate=8000, start=6)
    with pytest.raises(flexq.LimitError):
        flexq.read(data, rate=48000, max_samples=200_000)
    with flexq.open(data, max_samples=1000) as file:
        assert len(file.read(500)) == 500
        with pytest.raises(flexq.LimitError):
            file.read(501)
        for call in lambda: file.seek(-1), lambda: file.seek(1.5), lambda: next(file.blocks(0)):
            with pytest.raises(flexq.UsageError):
                call()
    with pytest.raises(flexq.UsageError, match="closed"):
        file.read(1)
