"""Each mode's compression on the sample clips, which tests/codec/test_compression.py pins."""

from pathlib import Path

import numpy as np
import scipy.signal
import soundfile

import flexq

RATE = 16000
PINS = Path(__file__).parent / "vectors" / "compression.json"
CLIPS = [
    soundfile.read(path)[0] for path in sorted(Path(__file__).parents[1].glob("samples/*.flac"))
]
BAND_STARTS = [1, 3, 5, 7, 10, 13, 17, 21, 26, 32, 39, 47, 57, 69, 83, 100, 120]  # x 50 Hz

GUARANTEED = {
    "vbr at 15 dB": {"snr": 15},
    "vbr at 30 dB": {"snr": 30},
    "ce at 30 dB": {"snr": 30, "mode": "ce"},
    "lossless": {"lossless": True},
    "band at 10 dB": {"band_snr": 10},
}
OPTIONS = GUARANTEED | {
    "vbr by default": {},
    "vbr at 12 kb/s": {"bitrate": 12},
    "cbr at 16 kb/s": {"bitrate": 16, "mode": "cbr"},
    "ce at 24 kb/s": {"bitrate": 24, "mode": "ce"},
    "cr at 32 kb/s": {"bitrate": 32, "mode": "cr"},
}


def measure(name):
    """The bytes of all clips and, where no guarantee fixes the quality, their `distances`."""
    streams = [flexq.encode(clip, RATE, **OPTIONS[name]) for clip in CLIPS]
    return {"bytes": sum(map(len, streams))} | ({} if name in GUARANTEED else distances(streams))


def band_levels(signal, floor):
    """dB in bands of 20 ms frames. The floor keeps inaudible bands from counting."""
    power = np.abs(scipy.signal.stft(signal, nperseg=320)[2]) ** 2
    return 10 * np.log10(np.add.reduceat(power, BAND_STARTS) + floor)


def distances(streams):
    """The mean difference of band levels in dB, and the mean relative error of 20 ms frames."""
    differences, errors = [], []
    for clip, (decoded, _) in zip(CLIPS, map(flexq.decode, streams), strict=True):
        floor = 1e-5 * clip.var()
        differences.append(np.abs(band_levels(clip, floor) - band_levels(decoded, floor)).ravel())
        starts = np.arange(0, len(clip), 320)
        error, signal = (np.add.reduceat(x**2, starts) for x in (decoded - clip, clip))
        errors.append(np.sqrt(error / (signal + 320 * floor)))
    found = {"band distance": differences, "relative error": errors}
    return {name: round(float(np.concatenate(parts).mean()), 4) for name, parts in found.items()}
