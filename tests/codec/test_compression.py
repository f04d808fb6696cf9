"""Each mode's compression on the sample clips, pinned to 1%.

A change that is meant to move a figure puts the new one here, so that the gain is guarded too.
`python tests/codec/test_compression.py` prints them all.
"""

from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile

import flexq
from flexq.codec.modes import ear, waveform

RATE = 16000
CLIPS = [
    soundfile.read(path)[0] for path in sorted(Path(__file__).parents[2].glob("samples/*.flac"))
]
BAND_STARTS = np.array(
    [1, 3, 5, 7, 10, 13, 17, 21, 26, 32, 39, 47, 57, 69, 83, 100, 120]
)  # x 50 Hz

# The options, and the bytes of all clips.
SIZES = {
    "vbr at 15 dB": ({"snr": 15}, 6845),
    "vbr at 30 dB": ({"snr": 30}, 29559),
    "ce at 30 dB": ({"snr": 30, "mode": "ce"}, 38110),
    "vbr by default": ({}, 38964),
    "lossless": ({"lossless": True}, 189611),
    "band at 10 dB": ({"band_snr": 10}, 52081),
}
# The options, the band-energy distance in dB, and the error's share of the signal's amplitude.
DISTANCES = {
    "vbr by default": ({}, 0.4067, 0.09461),
    "vbr at 12 kb/s": ({"bitrate": 12}, 0.9827, 0.2469),
    "cbr at 16 kb/s": ({"bitrate": 16, "mode": "cbr"}, 1.035, 0.1964),
    "ce at 24 kb/s": ({"bitrate": 24, "mode": "ce"}, 1.586, 0.1292),
    "cr at 32 kb/s": ({"bitrate": 32, "mode": "cr"}, 1.358, 0.07951),
}


def size(options):
    return sum(len(flexq.encode(clip, RATE, **options)) for clip in CLIPS)


def band_levels(signal, floor):
    """dB in bands of 20 ms frames. The floor keeps inaudible bands from counting."""
    power = np.abs(scipy.signal.stft(signal, nperseg=320)[2]) ** 2
    return 10 * np.log10(np.add.reduceat(power, BAND_STARTS) + floor)


def distances(options):
    """The mean difference of band levels, and the mean relative error of 20 ms frames."""
    differences, errors = [], []
    for clip in CLIPS:
        decoded, _ = flexq.decode(flexq.encode(clip, RATE, **options))
        floor = 1e-5 * clip.var()
        differences.append(np.abs(band_levels(clip, floor) - band_levels(decoded, floor)).ravel())
        starts = np.arange(0, len(clip), 320)
        error, signal = (np.add.reduceat(x**2, starts) for x in (decoded - clip, clip))
        errors.append(np.sqrt(error / (signal + 320 * floor)))
    return np.concatenate(differences).mean(), np.concatenate(errors).mean()


@pytest.mark.parametrize("name", SIZES)
def test_bytes_at_a_quality(name):
    options, pinned = SIZES[name]
    assert size(options) == pytest.approx(pinned, rel=0.01)


@pytest.mark.parametrize("name", DISTANCES)
def test_distance_at_a_bitrate(name):
    options, *pinned = DISTANCES[name]
    assert distances(options) == pytest.approx(pinned, rel=0.01)


@pytest.mark.parametrize(("scheme", "name"), [(waveform, "vbr at 30 dB"), (ear, "vbr by default")])
def test_a_search_that_ignores_bits_fails_the_pins(monkeypatch, scheme, name):
    monkeypatch.setattr(scheme, "BIT_WEIGHT", 0.0)
    with pytest.raises(AssertionError):
        test_bytes_at_a_quality(name)


if __name__ == "__main__":
    for name, (options, _) in SIZES.items():
        print(name, size(options))
    for name, (options, *_) in DISTANCES.items():
        print(name, "{:.4g}, {:.4g}".format(*distances(options)))
