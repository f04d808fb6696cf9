"""A coefficient's surroundings: the rows before and after its own, and the bands around it."""

import numpy as np
from numba import int64

from flexq.jit import inline
from flexq.vectors.fixed_point import OCTAVE, bound
from flexq.vectors.lanes import WIDTH

PAD = WIDTH
"""Rows of magnitudes have this many zeros at each end."""

Row = tuple[int, int, int]
"""A row's frame, and the bins at which it starts and stops."""


@inline
def rows_around(
    k: int, splits: np.ndarray, frames: int, frame: int, start: int
) -> tuple[Row, Row, Row]:
    """The row that begins at `start` in a frame of `k` bins, the one before and the one after.

    At either end of the block the row stands in for its missing neighbour.
    """
    length = k >> splits[frame]
    row = before = after = (frame, start, start + length)
    if start:
        before = (frame, start - length, start)
    elif frame:
        before = (frame - 1, k - (k >> splits[frame - 1]), k)
    if start + length < k:
        after = (frame, start + length, start + 2 * length)
    elif frame + 1 < frames:
        after = (frame + 1, int64(0), k >> splits[frame + 1])
    return row, before, after


@inline
def resample(row: np.ndarray, length: int, new_length: int) -> None:
    """Stretch or shrink the padded magnitudes `row` in place, by a power of two."""
    while length < new_length:
        for at in range(length - 1, -1, -1):
            row[PAD + 2 * at] = row[PAD + 2 * at + 1] = row[PAD + at]
        length *= 2
    while length > new_length:
        length >>= 1
        for at in range(length):
            row[PAD + at] = (row[PAD + 2 * at] + row[PAD + 2 * at + 1]) >> 1
    for at in range(PAD + length, 2 * PAD + length):
        row[at] = 0


@inline
def change(grid: np.ndarray, frame: int, band: int, frames_on: int, bands_on: int) -> int:
    """How far a nearby cell of `grid` (frames, bands) lies above this one, within 5 octaves."""
    frames, bands = grid.shape
    other = grid[bound(frame + frames_on, 0, frames - 1), bound(band + bands_on, 0, bands - 1)]
    return bound(other - grid[frame, band], -5 * OCTAVE, 5 * OCTAVE)
