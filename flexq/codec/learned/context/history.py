"""What `grouped` remembers of the values so far, and what it knows of the frame's bands."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned.neighbourhood import PAD, change, resample
from flexq.codec.learned.shaping import UNCODED, Grid
from flexq.jit import in_place, inline, kernel
from flexq.vectors.fixed_point import OCTAVE, antilog
from flexq.vectors.lanes import WIDTH, Lanes, load, replace, shuffler, splat, store

SIZES, LAST_SIZES, OLDER_SIZES, USUAL_SIZES, SIGNED, LAST, RATIOS, BANDS, TRUSTS = range(9)
_PAIRS, LIKENESSES, _ROWS = 9, 11, 15
"""A history's rows, which are padded. `_PAIRS` takes two: the last and the older value of each bin,
side by side. `LIKENESSES` takes four, with sixteen numbers for each four bins."""

LIKENESS, FIT, TRUST, DEPTH, ROWS_DONE = 0, *range(WIDTH, WIDTH + 4)
"""A history's running numbers. Those before `DEPTH` start anew with each row."""

_ALTERNATING = np.array([1, -1] * (WIDTH // 2), np.int32)
_ten_and_six = shuffler([*range(10), *range(WIDTH + 10, 2 * WIDTH)])
_low_pairs, _high_pairs = (
    shuffler([first + lane // 2 + WIDTH * (lane % 2) for lane in range(WIDTH)]) for first in (0, 8)
)


class History(NamedTuple):
    """The state of a block's coding."""

    rows: np.ndarray
    running: np.ndarray
    bands: np.ndarray  # (bands, WIDTH): what a network is told about each
    energy: np.ndarray  # (bands,): what is left of that which the envelope promises
    edges: np.ndarray
    has_pitch: bool


class Group(NamedTuple):
    """The `span` bins from `place` on. They are fewer than `width` where the coded bands end."""

    split: int
    row: int
    place: int
    width: int
    span: int
    base: int


@kernel
def new_history(k: int, edges: np.ndarray, has_pitch: bool) -> History:
    """The history before a block of frames of `k` bins."""
    rows = np.zeros((_ROWS - 4 * has_pitch, k + 3 * PAD), np.int32)
    bands, energy = np.empty((len(edges) - 1, WIDTH), np.int32), np.empty(len(edges) - 1, np.int64)
    return History(rows, np.zeros(ROWS_DONE + 1, np.int32), bands, energy, edges, has_pitch)


@in_place
def start_frame(known: History, frame: int, splits: np.ndarray, grid: Grid) -> None:
    """Fit the history to a frame's rows, and describe its bands."""
    rows, edges, levels, steps = known.rows, known.edges, grid.levels, grid.steps
    split, k = int64(splits[frame]), rows.shape[1] - 3 * PAD
    if frame and split != splits[frame - 1]:
        known.running[DEPTH] = 0
        for row in range(LAST_SIZES, USUAL_SIZES + 1):
            resample(rows[row], k >> splits[frame - 1], k >> split)
        for at in range(LAST * rows.shape[1], rows.size, WIDTH):
            store(rows, at, splat(0))
    for band in range(len(known.bands)):
        low, high = PAD + (edges[band] >> split), PAD + (edges[band + 1] >> split)
        ratio = max(grid.ratios[frame, band], -4 * OCTAVE)
        known.energy[band] = promised(grid, edges, frame, band)
        for at in range(low, high + 8, WIDTH):  # the next band overwrites the spill
            store(rows[RATIOS], at, splat(ratio))
            store(rows[BANDS], at, splat(band))
        for at in range(low, low if frame else high):
            rows[LAST_SIZES, at] = rows[OLDER_SIZES, at] = rows[USUAL_SIZES, at] = max(ratio, 0)
        if grid.ratios[frame, band] == UNCODED:
            continue
        inputs = (
            change(levels, frame, band, 0, 1),
            change(steps, frame, band, -1, 0),
            change(levels, frame, band, 0, -1),
            change(levels, frame, band, -1, 0),
            change(levels, frame, band, 1, 0),
            change(steps, frame, band, 0, -1),
            change(steps, frame, band, -1, 0),
            change(steps, frame, band, -2, 0),
            min(ratio, 4 * OCTAVE),
        )
        store(known.bands, WIDTH * band, replace(splat(0), 0, inputs))


@inline
def promised(grid: Grid, edges: np.ndarray, frame: int, band: int) -> int:
    """Sixteen times the energy, in squared steps, that the envelope gives a band."""
    ratio = max(grid.ratios[frame, band], -2 * OCTAVE)
    return (edges[band + 1] - edges[band]) * antilog(2 * ratio + 4 * OCTAVE)


@inline
def base_at(known: History, place: int) -> int:
    """A first guess at the magnitudes from `place` on: half from below, half from the last row."""
    own, last = known.rows[SIZES, PAD + place - 4 :], known.rows[LAST_SIZES, PAD + place :]
    before = int64(last[0]) + last[1] + last[2] + last[3]
    return (2 * before + (own[0] + own[1] + 2 * own[2] + 4 * own[3] if place else 2 * before)) >> 4


@inline
def neighbours(known: History, place: int) -> Lanes:
    """Five values of the last row and of the older one around `place`, and the six below it."""
    pairs = load(known.rows, _PAIRS * known.rows.shape[1] + 2 * (PAD + place - 2))
    return _ten_and_six(pairs, load(known.rows[SIGNED], PAD + place - WIDTH))


@inline
def record(known: History, place: int, value: int, size: int) -> None:
    """Enter a bin's clipped value and its magnitude."""
    rows, at = known.rows, uint64(PAD + place)
    rows[SIZES, at], rows[SIGNED, at] = size, value
    known.energy[uint64(rows[BANDS, at])] -= 16 * value * value


@in_place
def end_row(known: History, length: int, memory: int) -> None:
    """Make the row of `length` bins the last one, and clear it for the next."""
    rows, running, pairs = known.rows, known.running, _PAIRS * known.rows.shape[1]
    for at in range(PAD, PAD + length, WIDTH):
        now, usual = load(rows[SIZES], at), load(rows[USUAL_SIZES], at)
        store(rows[USUAL_SIZES], at, usual + ((now - usual) >> memory))
        store(rows[OLDER_SIZES], at, load(rows[LAST_SIZES], at))
        store(rows[LAST_SIZES], at, now)
        signed, older = load(rows[SIGNED], at), load(rows[LAST], at)
        last = signed * load(_ALTERNATING, 0)  # the aliasing that two rows share alternates in sign
        store(rows, pairs + 2 * at, _low_pairs(last, older))
        store(rows, pairs + 2 * at + WIDTH, _high_pairs(last, older))
        store(rows[LAST], at, signed)
        store(rows[SIZES], at, splat(0))
        store(rows[SIGNED], at, splat(0))
    for at in range(len(running)):
        running[at] = running[at] + 1 if at >= DEPTH else 0
