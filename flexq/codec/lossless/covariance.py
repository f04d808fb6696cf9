"""The sums of products that least squares is solved from, over the last few hundred samples.

A *row* is 31 regressors and then the sample that they predict. The first OWN regressors are the
samples before it, and the others come from a second signal. That is the partner channel if there is
one, and otherwise the channel's own older samples, so that all lanes take the same steps.
"""

from typing import Any

import numpy as np

from flexq.jit import in_place, inline
from flexq.vectors.wide import (
    QUADS,
    Quad,
    Wide,
    floor,
    get,
    larger,
    load_quad,
    load_wide,
    magnitude,
    quad_type,
    record_type,
    repeated,
    store_quad,
    store_wide,
)

SIZE = 32
ORDER = SIZE - 1
OWN = 18
CHUNK = 16
"""The samples that join the covariance together, under one weight."""

PITCH = SIZE + QUADS
"""Entry (i, j) of a matrix is element i * PITCH + j. Wides may run past the end of a row."""


def signals_type(lanes: int) -> np.dtype:
    """The two signals, backwards in time. Sample n of a chunk has its regressors from CHUNK - n."""
    return record_type(
        *((name, quad_type(lanes), CHUNK + SIZE) for name in ("own", "second")),
        ("has_partner", "f8", (lanes,)),  # 1 or 0
    )


def sums_type(lanes: int) -> np.dtype:
    """The matrix, and what `accumulate` works in."""
    quad = quad_type(lanes)
    return record_type(
        ("matrix", quad, SIZE * PITCH),  # only the upper triangle counts
        *((name, quad, PITCH) for name in ("own", "second")),  # the signals, scaled
        # These have the predicted sample first, and then the regressors.
        *((name, quad, PITCH) for name in ("last", "before", "by_sample", "by_second")),
        ("diagonals", quad, SIZE),
    )


type Signals = Any
type Sums = Any

_SEAM = 1 + OWN  # where the second signal starts, if the predicted sample comes first


@inline
def start_chunk(signals: Signals) -> None:
    """Move the signals back by a chunk. Lanes with a partner then lack its next CHUNK samples."""
    for at in range(SIZE - QUADS, -1, -QUADS):
        store_wide(signals.own, CHUNK + at, load_wide(signals.own, at))
        store_wide(signals.second, CHUNK + at, load_wide(signals.second, at))
    for at in range(0, CHUNK, QUADS):
        store_wide(signals.second, at, load_wide(signals.own, OWN + at))


@inline
def peak(signals: Signals) -> Quad:
    """The largest magnitude in and before a chunk, or 1."""
    own, second = magnitude(load_quad(signals.own, 0)), magnitude(load_quad(signals.second, 0))
    for at in range(1, CHUNK + ORDER):
        own = larger(own, magnitude(load_quad(signals.own, at)))
        second = larger(second, magnitude(load_quad(signals.second, at)))
    return larger(larger(own, second * get(signals.has_partner)), 1.0)


@in_place
def accumulate(sums: Sums, signals: Signals, gain: Quad, loss: Quad) -> None:
    """Take the share `loss` off the matrix, and add the products of a chunk's rows times `gain`.

    Rows within 2**20 and a `loss` of 1/64 or more keep it below 2**51.

    Each regressor is the one before it, delayed. So the chunk's part of entry (i + 1, j + 1) is its
    part of (i, j), with a product from before the chunk in place of that from its last row. Only
    where a signal starts must all CHUNK products be summed.
    """
    for at in range(0, PITCH, QUADS):
        store_wide(sums.own, at, floor(load_wide(signals.own, at) * repeated(gain) + 0.5))
        store_wide(sums.second, at, floor(load_wide(signals.second, at + 1) * repeated(gain) + 0.5))
    _take_columns(sums, sums.own, 0, _SEAM)
    _take_columns(sums, sums.second, _SEAM, SIZE - _SEAM)

    matrix, diagonals = sums.matrix, sums.diagonals
    for at in range(0, SIZE, QUADS):
        store_wide(diagonals, at, _moved_on(sums, load_wide(sums.by_sample, at), 0, at))
    for row in range(SIZE):
        if row < OWN:
            store_quad(diagonals, OWN - row, load_quad(sums.by_second, 1 + row))
        elif row == OWN:
            for at in range(0, ORDER - OWN, QUADS):
                store_wide(diagonals, at, load_wide(sums.by_second, _SEAM + at))
        store_quad(diagonals, ORDER - row, load_quad(sums.by_sample, (1 + row) % SIZE))
        for at in range(0, SIZE - row, QUADS):
            new, old = load_wide(diagonals, at), load_wide(matrix, row * PITCH + row + at)
            store_wide(matrix, row * PITCH + row + at, old + new - floor(old * repeated(loss)))
            store_wide(diagonals, at, _moved_on(sums, new, 1 + row, at))


@inline
def _take_columns(sums: Sums, signal: np.ndarray, first: int, count: int) -> None:
    """For the columns that come from one signal, note two rows and sum two sets of products."""
    for at in range(0, count, QUADS):
        last = load_wide(signal, at)
        by_sample = last * repeated(load_quad(sums.own, 0))
        by_second = last * repeated(load_quad(sums.second, 0))
        for back in range(1, CHUNK):
            values = load_wide(signal, at + back)
            by_sample = by_sample + values * repeated(load_quad(sums.own, back))
            by_second = by_second + values * repeated(load_quad(sums.second, back))
        store_wide(sums.last, first + at, last)
        store_wide(sums.before, first + at, load_wide(signal, at + CHUNK))
        store_wide(sums.by_sample, first + at, by_sample)
        store_wide(sums.by_second, first + at, by_second)


@inline
def _moved_on(sums: Sums, products: Wide, column: int, apart: int) -> Wide:
    """From the `products` of a column with those `apart` and more on, those of the next column."""
    before = load_wide(sums.before, column + apart) * repeated(load_quad(sums.before, column))
    last = load_wide(sums.last, column + apart) * repeated(load_quad(sums.last, column))
    return products + before - last
