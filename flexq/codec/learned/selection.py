"""What the trellis searches: the coded coefficients, and how large their neighbours are."""

import numpy as np
from numba import uint64

from flexq.codec.learned.neighbourhood import PAD, resample, rows_around
from flexq.codec.trellis import LEVELS
from flexq.jit import inline, kernel
from flexq.vectors.lanes import WIDTH, load, splat, store

_UNIT = 64  # magnitudes count in 1/64 of a step, up to the top of the rate table
_LARGEST = np.float32(1024 * _UNIT)

# Weights by distance in bins, in a coefficient's own row and in each row beside it.
_OWN, _BESIDE = (0, 20, 15, 10, 7, 5, 5), (15, 10, 5, 3)
_WEIGHT = 2 * sum(_OWN) + 4 * sum(_BESIDE) - 2 * _BESIDE[0]
_LOWEST_LEVEL = (127 - 3) << 2  # the top bits of the float32 1/8


@kernel
def select(
    spectra: np.ndarray, splits: np.ndarray, edges: np.ndarray, inverse_steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of the coded bands, in steps and in coding order, and their local levels.

    `inverse_steps` is (frames, bands), and 0 for a band that is not coded.
    """
    frames, k = spectra.shape
    scaled = np.empty(frames * k, np.float32)
    sizes = np.zeros((frames, k), np.int32)
    count = 0
    for frame in range(frames):
        split = splits[frame]
        for start in range(0, k, k >> split):
            for band, scale in enumerate(inverse_steps[frame]):
                low, high = start + (edges[band] >> split), start + (edges[band + 1] >> split)
                for at in range(low, high if scale else low):
                    value = spectra[frame, uint64(at)] * scale
                    scaled[uint64(count + at - low)] = value
                    sizes[frame, uint64(at)] = min(abs(value) * np.float32(_UNIT), _LARGEST)
                count += high - low if scale else 0

    levels = np.empty(count, np.uint8)
    padded = np.zeros((4, k + 3 * PAD), np.int32)
    count = 0
    for frame in range(frames):
        split = splits[frame]
        for start in range(0, k, k >> split):
            rows = rows_around(k, splits, frames, frame, start)
            for which, (its_frame, low, high) in enumerate(rows):
                for at in range(high - low):
                    padded[which, uint64(PAD + at)] = sizes[its_frame, uint64(low + at)]
                resample(padded[which], high - low, k >> split)
            for band, scale in enumerate(inverse_steps[frame]):
                low, high = edges[band] >> split, edges[band + 1] >> split
                if scale:
                    _local_levels(padded, low, levels[count : count + high - low])
                    count += high - low
    return scaled[:count], levels


@kernel
def place(
    selected: np.ndarray, k: int, splits: np.ndarray, edges: np.ndarray, inverse_steps: np.ndarray
) -> np.ndarray:
    """The inverse of `select`: values (frames, k) that are 0 outside the coded bands."""
    values, count = np.zeros((len(splits), k), np.int32), 0
    for frame, split in enumerate(splits):
        for start in range(0, k, k >> split):
            for band, scale in enumerate(inverse_steps[frame]):
                low, high = start + (edges[band] >> split), start + (edges[band + 1] >> split)
                target, source = values[frame, low : high if scale else low], selected[count:]
                for at in range(len(target)):
                    target[at] = source[at]
                count += len(target)
    return values


@inline
def _local_levels(padded: np.ndarray, low: int, levels: np.ndarray) -> None:
    """Fill `levels` for the bins from `low` on. `padded` has three rows and room for the sums."""
    own, before, after, sums = padded[0], padded[1], padded[2], padded[3]
    for first in range(0, len(levels), WIDTH):
        at, total = PAD + low + first, splat(0)
        for distance in range(1 - len(_OWN), len(_OWN)):
            total = total + load(own, at + distance) * _OWN[abs(distance)]
        for distance in range(1 - len(_BESIDE), len(_BESIDE)):
            beside = load(before, at + distance) + load(after, at + distance)
            total = total + beside * _BESIDE[abs(distance)]
        store(sums, first, total)
    for at in range(len(levels)):
        mean = np.float32(sums[at]) * np.float32(1 / (_UNIT * _WEIGHT))
        levels[at] = min(
            max((np.float32(mean).view(np.int32) >> 21) - _LOWEST_LEVEL, 0), LEVELS - 1
        )
