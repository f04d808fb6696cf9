"""Finds the delay and the gain between two versions, as either alone would tell them apart.

Signals are floats (n, channels) at `RATE`.
"""

import numpy as np
from scipy import signal

RATE = 48_000
"""Every version is played at this rate, so a browser has no reason to treat two differently."""

# The least correlations that count as a match. The envelopes of unrelated sentences reach about
# 0.5 by chance, and those of Codec 2 at 1.3 kb/s are above 0.7.
_LIKE_WAVEFORMS, _LIKE_ENVELOPES = 0.5, 0.65
_AS_GOOD = 0.999  # of the best correlation. A steady tone fits at many delays.
_ENVELOPE_HOP = RATE // 1000
_ENVELOPE_WINDOW = 20  # hops, which is over a period of any voice
_LEVEL_BLOCK = RATE * 4 // 10
_K_WEIGHTING = np.array(  # ITU-R BS.1770 at 48 kHz: a shelf for the head, and a high-pass
    [
        [1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318, 0.73248077422],
        [1, -2, 1, 1, -1.99004745483398, 0.99007225036621],
    ]
)


def delay(original: np.ndarray, other: np.ndarray, reach: int) -> int | None:
    """How many samples `other` is late, or None if nothing in it is like `original`.

    `other` has `reach` more samples at each end, a whole number of milliseconds. The waveforms are
    compared first. A vocoder keeps no waveform, so failing that their envelopes are.
    """
    if (found := _best_shift(original.sum(axis=1), other.sum(axis=1), _LIKE_WAVEFORMS)) is not None:
        return found - reach
    if (found := _best_shift(_envelope(original), _envelope(other), _LIKE_ENVELOPES)) is not None:
        return found * _ENVELOPE_HOP - reach
    return None


def gain(original: np.ndarray, other: np.ndarray) -> float:
    """What makes `other` as loud as `original`, or 1 if they never sound together.

    It is a median over short blocks, in which loud ones count most. So a passage that was muted
    or edited does not shift the level of the rest.
    """
    wanted, found = _levels(original), _levels(other)
    both = (wanted > 0) & (found > 0)
    if not both.any():
        return 1.0
    wanted, found = wanted[both], found[both]
    return float(np.quantile(wanted / found, 0.5, weights=wanted * found, method="inverted_cdf"))


def _best_shift(part: np.ndarray, whole: np.ndarray, least: float) -> int | None:
    """Where in `whole` it correlates best with `part`. Of equal places, that nearest the middle."""
    if len(part) < 2 or not np.ptp(part) or not np.ptp(whole):
        return None
    length = len(part)
    part, whole = (part - part.mean()) / np.ptp(part), (whole - whole.mean()) / np.ptp(whole)
    sums, squares = (
        np.cumulative_sum(x, dtype=np.float64, include_initial=True) for x in (whole, whole**2)
    )
    energy = squares[length:] - squares[:-length] - (sums[length:] - sums[:-length]) ** 2 / length
    energy = np.maximum(energy, 1e-6 * squares[-1])  # or silence would magnify rounding
    likeness = abs(signal.correlate(whole, part, "valid", "fft")) / np.sqrt(energy * (part @ part))
    if likeness.max() < least:
        return None
    peaks = signal.find_peaks(np.pad(likeness, 1), _AS_GOOD * likeness.max())[0] - 1
    return int(peaks[abs(peaks - len(likeness) // 2).argmin()])


def _envelope(samples: np.ndarray) -> np.ndarray:
    hops = len(samples) // _ENVELOPE_HOP
    if hops < _ENVELOPE_WINDOW:
        return np.zeros(0)
    sizes = abs(samples[: hops * _ENVELOPE_HOP]).reshape(hops, -1).mean(axis=1)
    return np.convolve(sizes, np.hanning(_ENVELOPE_WINDOW), "valid")


def _levels(samples: np.ndarray) -> np.ndarray:
    """The weighted amplitude of each block."""
    if not len(samples):
        return np.zeros(0)
    weighted = signal.sosfilt(_K_WEIGHTING, samples.T)
    starts = np.arange(0, len(samples), _LEVEL_BLOCK)
    return np.sqrt(np.add.reduceat(weighted**2, starts, axis=1).mean(axis=0))
