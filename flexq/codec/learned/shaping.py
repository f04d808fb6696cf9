"""Steps shaped for the ear, from the envelope, in integers.

A band's step follows its own level, the masking of its neighbours and the frame's gain, each with
an exponent, plus a tilt over frequency. Levels and steps count 64 to the octave.
"""

from typing import NamedTuple

import numpy as np

from flexq.codec.learned.pitch import NO_PERIODS
from flexq.codec.model.file import Model
from flexq.jit import inline, kernel
from flexq.vectors.fixed_point import OCTAVE, amplitude, bound

UNCODED = -(1 << 14)
"""The ratio of a band that carries no coefficients."""

_DEEPEST_FALL = 5 * OCTAVE
MAX_RATIO = 20 * OCTAVE
SILENT = -32 * OCTAVE
"""The level of a silent band."""


class Shaping(NamedTuple):
    """A model's shaping rule. Exponents and slopes count in 1/256."""

    own: int  # exponent of the band's level
    masking: int  # exponent of the masking level
    gain: int  # exponent of the frame's loudest band
    onset: int  # exponent of the fall to a quieter frame before, into which noise spreads
    decay: int  # and to a quieter frame after
    split: int  # added to the step for each halving of the frame
    upward: int  # fall of masking per band, towards high frequencies
    downward: int
    threshold: int  # bands whose level over their step is below this carry no coefficients
    resolution: int  # of the envelope, at step 0
    resolution_slope: int
    floor: int  # of the envelope, over twice the step
    tilt: np.ndarray  # int64 (bands,)


class Grid(NamedTuple):
    """An envelope's levels, the steps that follow, and their ratios: int32 (frames, bands)."""

    levels: np.ndarray
    steps: np.ndarray
    ratios: np.ndarray
    resolution: int  # of the levels
    step: int = 0  # the block's, 64 to the octave
    periods: np.ndarray = NO_PERIODS  # of the pitch, (frames,)


@inline
def ladder(rule: Shaping, step: int) -> tuple[int, int]:
    """The envelope's floor and resolution at a step in units of 64 to the octave."""
    resolution = rule.resolution + (step * rule.resolution_slope >> 8)
    return max(rule.floor + 2 * min(step, 0), SILENT + 1), bound(resolution, 12, OCTAVE)


def read_shaping(model: Model, part: str, bands: int) -> Shaping:
    """The rule in a model's part, for a frame of `bands` bands."""
    rule = model.array(f"{part}.shaping", np.int64, (len(Shaping._fields) - 1,), -2048, 2048)
    tilt = model.array(f"{part}.tilt", np.int64, model.arrays[f"{part}.bands"].shape, -2048, 2048)
    return Shaping(*rule.tolist(), tilt[:bands])  # type: ignore[call-arg]


@kernel
def shape(
    indices: np.ndarray,
    splits: np.ndarray,
    periods: np.ndarray,
    floor: int,
    resolution: int,
    step: int,
    rule: Shaping,
) -> Grid:
    """The grid of an envelope's `indices` (frames, bands)."""
    frames, bands = indices.shape
    levels = np.empty((frames, bands), np.int32)
    steps, ratios = np.empty_like(levels), np.empty_like(levels)
    masks = np.empty(bands, np.int64)
    for frame in range(frames):
        loudest = mask = floor
        for band in range(bands):
            level = min(floor + indices[frame, band] * resolution, -SILENT)
            levels[frame, band] = level
            masks[band] = mask = max(level, mask - rule.upward)
            loudest = max(loudest, level)
        for band in range(bands - 1, -1, -1):
            level = levels[frame, band]
            mask = max(masks[band], mask - rule.downward)
            follows = rule.own * level + rule.masking * mask + rule.gain * loudest
            for other, exponent in ((frame - 1, rule.onset), (frame + 1, rule.decay)):
                fall = indices[bound(other, 0, frames - 1), band] - indices[frame, band]
                follows += exponent * bound(fall * resolution, -_DEEPEST_FALL, 0)
            size = step + rule.tilt[band] + rule.split * splits[frame] + (follows >> 8)
            size = bound(size, level - MAX_RATIO, -SILENT)
            is_silent = indices[frame, band] == 0
            steps[frame, band] = size
            is_coded = level - size >= rule.threshold and not is_silent
            ratios[frame, band] = level - size if is_coded else UNCODED
            levels[frame, band] = SILENT if is_silent else level
    return Grid(levels, steps, ratios, resolution, step, periods)


@kernel
def inverse(steps: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """1 / step for each coded band and 0 for the others: float32 (frames, bands)."""
    result = np.zeros(steps.shape, np.float32)
    for at in np.ndindex(steps.shape):
        if ratios[at] != UNCODED:
            result[at] = amplitude(-steps[at])
    return result
