"""A range decodes only the frames that it needs, and equals that part of the whole exactly."""

import numpy as np
import pytest
import renew
from stored_streams import VECTORS, results_of

import flexq
from flexq.codec.learned import chain


def speech(rate=16000, channels=1, seconds=4.5, **options):
    samples = renew.voice(rate, seconds, channels)
    return flexq.encode(samples, rate, **options)


def low_pulses():
    """The longest periods reach furthest into the frames around."""
    samples = np.zeros(70_000)
    samples[::284] = 0.5
    samples = np.convolve(samples, np.hanning(9) * np.cos(np.arange(9)))
    noise = np.random.default_rng(0).standard_normal(len(samples))
    return flexq.encode(samples + 1e-3 * noise, 16000, bitrate=8)


STREAMS = {
    "default": speech,
    "low rate": lambda: speech(bitrate=8),
    "low pitch": low_pulses,
    "stereo": lambda: speech(channels=2),
    "48 kHz": lambda: speech(48000, 2, bitrate=40),
    "music": lambda: speech(44100, model=flexq.Model.built_in("music48-v2")),
    "snr": lambda: speech(channels=2, snr=20),
    "ce": lambda: speech(channels=2, mode="ce"),
    "cr": lambda: speech(mode="cr", bitrate=23.3),
    "cbr": lambda: speech(channels=2, mode="cbr"),
    "two models": lambda: renew.switching("vbr"),
    "pause": renew.paused,
    "cut": lambda: renew.cut(speech(), 0.7013, 4.2),
    "format 1": (VECTORS / "release-0.1.0" / "wide-default.fxq").read_bytes,
}


def ranges(length, rate, count):
    """Starts and lengths, from one sample to seconds. Half start or end near a whole second."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        size, start = round((2 * rate) ** rng.random()), int(rng.integers(length))
        if rng.random() < 0.5:
            start += int(rng.integers(-rate // 50, rate // 50)) - start % rate
            start -= size * int(rng.integers(2))
        yield min(max(start, 0), length), size


@pytest.mark.parametrize("kind", STREAMS)
def test_a_range_is_that_part_of_the_whole(kind):
    data = STREAMS[kind]()
    whole, rate = flexq.read(data)
    for start, size in ranges(len(whole), rate, 40):
        part, _ = flexq.read(data, start=start / rate, duration=size / rate)
        assert np.array_equal(part, whole[start : start + size]), (start, size)


@pytest.mark.parametrize("rate", [16000, 8000, 44100])
def test_an_open_file_reads_on_after_a_crop(rate):
    data = speech()
    whole, _ = flexq.read(data, rate=rate)
    for start, size in ranges(len(whole), rate, 20):
        with flexq.open(data, rate=rate) as file:
            file.seek(start)
            part = np.concatenate([file.read(size), file.read(99), file.read(size)])
        wanted = whole[start : start + 2 * size + 99]
        np.testing.assert_allclose(part, wanted, rtol=0, atol=2e-6 * (rate != 16000))


@pytest.mark.parametrize("rate", [16000, 8000, 44100])
def test_a_crop_is_short_and_a_series_of_reads_decodes_each_block_once(rate):
    with flexq.open(speech(seconds=7), rate=rate) as file, results_of(chain, "read") as decoded:
        while len(file.read(rate // 10)):
            pass
        frames = sum(map(len, decoded))
        assert frames == -(-7 * 16000 // decoded[0].shape[1])
        decoded.clear()
        file.seek(rate // 5)
        file.read(rate // 10)
        assert len(decoded) == 1 and len(decoded[0]) < frames / 15
        while len(file.read(rate // 10)):
            pass
        assert sum(map(len, decoded)) < 1.05 * frames
