"""The bins that texture works on: the lowest bands, cut into cells.

It takes the rows of a split frame interleaved, bin by bin, so that a place always means the same
frequency. The bins beside a place are then as far away as the frame has rows.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from flexq.codec.learned.shaping import SILENT, Grid
from flexq.jit import in_place, inline
from flexq.vectors.fixed_point import OCTAVE, amplitude
from flexq.vectors.lanes import LANE, WIDTH, Lanes, load, store
from flexq.vectors.reals import fetch

_CELLS_IN_BAND = (1, 2, 2, 2, 2, 2, 3, 3, 4, 4, 4, 4, 4, 3, 3, 3, 2)
BANDS, CELLS = len(_CELLS_IN_BAND), sum(_CELLS_IN_BAND)
PAD = 2 * WIDTH
"""Rows of places have this many zeros at each end."""

_LOW_BANDS = 12
_RAMPS = np.array([(2 * (LANE % rows) + 1) * 8 // rows - 8 for rows in (1, 2, 4, 8)], np.int32)


class Layout(NamedTuple):
    """Bands and cells that a frame lacks are empty, and lie at its end."""

    edges: np.ndarray  # of all the frame's bands
    bands: np.ndarray  # (BANDS + 1,) edges
    cells: np.ndarray  # (CELLS + 1,) edges
    width: int  # the bands' bins, rounded up to a length that the MLT takes
    low_width: int  # the same for the bands in which the pitch is sought


def lay_out(edges: np.ndarray) -> Layout:
    """The layout for a frame with these band edges."""
    bands = edges[np.minimum(np.arange(BANDS + 1), len(edges) - 1)]
    cells = [
        low + (high - low) * cell // count
        for low, high, count in zip(bands[:-1], bands[1:], _CELLS_IN_BAND, strict=True)
        for cell in range(count)
    ]
    width, low_width = (int(bands[band] + -bands[band] % WIDTH) for band in (BANDS, _LOW_BANDS))
    return Layout(edges, bands, np.array([*cells, bands[-1]]), width, low_width)


@in_place
def interleave(frame: np.ndarray, split: int, places: np.ndarray, width: int) -> None:
    """Set the first `width` float32 `places` from the rows of `frame`."""
    for at in range(0, 0 if split else width, WIDTH):
        store(places, at, fetch(frame, at))
    for row in range(1 << split if split else 0):
        source = frame[row * len(frame) >> split :]
        for at in range(width >> split):
            places[uint64((at << split) + row)] = source[at]


@inline
def separate(places: np.ndarray, split: int, frame: np.ndarray, width: int) -> None:
    """The inverse of `interleave`, for any `width`."""
    done = 0 if split else width & -WIDTH
    for at in range(0, done, WIDTH):
        store(frame, at, fetch(places, at))
    for row in range(1 << split):
        target = frame[(row * len(frame) >> split) + done :]
        for at in range((width >> split) - done):
            target[at] = places[uint64((at << split) + row + done)]


@in_place
def weigh(frame: np.ndarray, split: int, gains: np.ndarray, target: np.ndarray) -> None:
    """Fill the rows of a shorter frame, `target`, with those of `frame` times each bin's gain."""
    length = len(target) >> split
    for row in range(1 << split):
        source, weighed = frame[row * len(frame) >> split :], target[row * length :]
        for at in range(length):
            weighed[at] = np.float32(source[at]) * gains[at]


@inline
def ramp(split: int) -> Lanes:
    """When in its frame each of sixteen places from a band's edge on lies, from -8 to 8."""
    return load(_RAMPS, WIDTH * split)


@inline
def step_of(grid: Grid, frame: int, band: int) -> np.float32:
    """A band's step, as an amplitude."""
    return amplitude(grid.steps[frame, band])


@inline
def unit_of(grid: Grid, frame: int, band: int) -> np.float32:
    """The scale of all that texture adds to a band. It falls with the step, as the rate rises."""
    level = grid.levels[frame, band]
    return amplitude(min(grid.steps[frame, band], level + OCTAVE)) * np.float32(level > SILENT)
