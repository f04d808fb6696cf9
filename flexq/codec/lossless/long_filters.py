"""The long predictors: two normalised LMS filters on what least squares leaves, and their mix.

The slow one finds steady tones and echoes, and the fast one follows pitch. Both see errors
divided by their running level, with ONE standing for the level, so int16 serves every bit depth.

A filter's taps are dealt out over its n rows, so that each of the TAPS columns has n neighbouring
lags. Each sample adds a row to the history, whose column c is the error of c * n samples before.
So no load straddles two cache lines, each row of history is loaded once for both its uses, and one
row of gains serves all the weights.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from flexq.codec.lossless.covariance import CHUNK
from flexq.jit import inline
from flexq.vectors.lanes import WIDTH, clip, load, splat, total
from flexq.vectors.shorts import (
    TAPS,
    load_row,
    nudged,
    paired_products,
    pushed,
    store_row,
    twice_each,
)
from flexq.vectors.wide import (
    Quad,
    floor,
    get,
    if_positive,
    larger,
    put,
    record_type,
    smaller,
    within,
)

ONE = 1024

_SLOW_TAPS, _FAST_TAPS = 1024, 128
# The pace of each 64 taps, from the newest back, of 64. Short lags learn faster.
_PACES = np.array([91, 52, 40, 34, 30, 27, 25, 23, 22, 21, 20, 19, 18, 17, 17, 16])


def _filter_type(lanes: int, taps: int) -> np.dtype:
    return record_type(
        ("weights", "i2", (lanes, taps)),  # from the row of the oldest lags to the newest
        ("history", "i2", (lanes, taps + CHUNK * TAPS)),
        ("gains", "i2", TAPS),
        ("paces", "i4", WIDTH),  # of each pair of columns
        ("output", "f8", (lanes,)),
        ("mix", "f8", (lanes,)),  # the output's weight in the prediction, of 2**16
        ("gain", "f8", (lanes,)),
        ("energy", "f8", (lanes,)),  # of the inputs, still with the one that is `gone`
        ("gone", "f8", (lanes,)),
        ("newest", "f8", (lanes,)),
    )


def filters_type(lanes: int) -> np.dtype:
    """The state of both filters."""
    return record_type(
        ("slow", _filter_type(lanes, _SLOW_TAPS)), ("fast", _filter_type(lanes, _FAST_TAPS))
    )


type Filters = Any
type Filter = Any


def start(filters: Filters) -> None:
    """Prepare filters that are all zeros for their first sample."""
    for lms, taps in (filters["slow"], _SLOW_TAPS), (filters["fast"], _FAST_TAPS):
        lms["mix"], lms["paces"] = 1 << 15, _PACES[np.arange(0, taps, taps // WIDTH) >> 6]


@inline
def predict(filters: Filters, level: Quad) -> Quad:
    """The expected error of least squares, in the unit of `level`."""
    slow, fast = filters.slow, filters.fast
    mixed = floor((get(slow.mix) * get(slow.output) + get(fast.mix) * get(fast.output)) * 2.0**-12)
    whole = floor(level * 2.0**-14)  # `mixed` * `level` could pass 2**53
    return mixed * whole + floor(mixed * (level * 2.0**-14 - whole))


@inline
def steer(filters: Filters, error: Quad, usual: Quad, miss: Quad) -> None:
    """Work out how far to `adapt` to the newest `error`.

    `usual` is the size that the final error was expected to have, in the unit of `error`.
    `miss` is the final error, with ONE standing for that size.
    """
    push = floor(miss * (200 / ONE))
    _steer(filters.slow, error, usual, push, 80, _SLOW_TAPS * (15 << 16))
    _steer(filters.fast, error, usual, push, 150, _FAST_TAPS * (usual * usual + (2 << 16)))


@inline
def _steer(lms: Filter, error: Quad, usual: Quad, push: Quad, pace: int, least: Any) -> None:
    output, energy = get(lms.output), get(lms.energy) - get(lms.gone) * get(lms.gone)
    inverse = floor((pace << 32) / (energy + least))
    put(lms.gain, floor(within(error - output, 2 * usual) * (inverse * 2.0**-8)))
    mix = get(lms.mix) + if_positive(output, push, 0 - push)
    put(lms.mix, smaller(larger(mix, 0), 1 << 17))
    put(lms.energy, energy + error * error)
    put(lms.newest, error)


@inline
def adapt(filters: Filters, lane: int, step: int) -> None:
    """After sample `step` of the chunk, adapt one lane's weights and compute its next outputs."""
    _adapt(filters.slow, uint64(lane), step * TAPS)
    _adapt(filters.fast, uint64(lane), step * TAPS)


@inline
def _adapt(lms: Filter, lane: int, oldest: int) -> None:
    weights, history, sums = lms.weights[lane], lms.history[lane], splat(0)
    old, lms.gone[lane] = load_row(history, oldest), history[uint64(oldest + TAPS - 1)]
    store_row(history, oldest + len(weights), pushed(old, int64(lms.newest[lane])))
    gains = clip((load(lms.paces, 0) * int64(lms.gain[lane])) >> 6, -32767, 32767)
    store_row(lms.gains, 0, twice_each(gains))
    for at in range(0, len(weights), TAPS):
        # Were the gains loaded before the loop, LLVM would widen them there and narrow them here.
        row = nudged(load_row(weights, at), old, load_row(lms.gains, 0))
        store_row(weights, at, row)
        old = load_row(history, oldest + at + TAPS)
        sums = sums + paired_products(row, old)
    lms.output[lane] = total(sums) >> 15


@inline
def end_chunk(filters: Filters, lane: int) -> None:
    """Move a lane's history back, to make room for the next chunk."""
    _move_back(filters.slow.history[uint64(lane)])
    _move_back(filters.fast.history[uint64(lane)])


@inline
def _move_back(history: np.ndarray) -> None:
    for at in range(CHUNK * TAPS, len(history), TAPS):
        store_row(history, at - CHUNK * TAPS, load_row(history, at))
