"""Telling tones and voices from noise, in unsplit spectra (frames, k)."""

import math

import numpy as np

from flexq.codec.transform import mlt

_HUM_HZ = 400  # peaks below this are taken for hum
_VOICE_HZ = (200, 2000)  # where harmonics are looked for
_PITCH_HZ = (70, 400)
_OVER_HUM = 3.0  # hum repeats too, but does not rise so far above the quiet stretches
_PERIODIC = 0.45  # noise seldom correlates this well with itself


def is_tonal(spectra: np.ndarray, rate: int) -> bool:
    """Whether most of the energy above hum lies in peaks of the mean spectrum."""
    power = np.einsum("fk,fk->k", spectra, spectra, dtype=np.float64)
    power = power[max(2 * _HUM_HZ * len(power) // rate - 3, 0) :]
    if len(power) < 7:
        return False
    below, above = np.minimum(power[:-6], power[1:-5]), np.minimum(power[5:-1], power[6:])
    power = power[3:-3]
    return bool(power[power > 4 * np.maximum(below, above)].sum() > power.sum() / 2)


def count_voiced(spectra: np.ndarray, rate: int, frames: int) -> int:
    """How many stretches of so many `frames` repeat at the pitch of a voice."""
    hertz = rate / 2 / spectra.shape[1]  # of a bin
    k = min(2 << max(round(math.log2(_VOICE_HZ[1] / hertz / 2)), 0), spectra.shape[1])
    low = spectra[: len(spectra) // frames * frames, :k].astype(np.float64)
    low *= np.arange(k) * (np.arange(k) * hertz >= _VOICE_HZ[0])  # tilted up, so rumble is no voice
    if not low.any():
        return 0
    scaled, size = (low / np.abs(low).max()).astype(np.float32), frames * k
    pieces = mlt.inverse(scaled, np.zeros(len(low), np.int8)).reshape(-1, size)
    likeness = np.fft.irfft(np.abs(np.fft.rfft(pieces, 2 * size)) ** 2)
    longest, shortest = (int(2 * k * hertz / pitch) for pitch in _PITCH_HZ)
    lags = np.arange(max(shortest, 1), min(longest, size // 2))
    best = (likeness[:, lags] / (1 - lags / size)).max(axis=1, initial=0)
    energies = likeness[:, 0]
    is_over_hum = energies > _OVER_HUM * np.sort(energies)[len(energies) // 8]
    return int(np.count_nonzero(is_over_hum & (best > _PERIODIC * energies)))
