"""The short predictor: weighted least squares over the last few hundred samples.

Every number here is an integer, though most are held in float64; see `vectors.wide`. The comments
give the bounds that keep them exact.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from flexq.codec.lossless import covariance
from flexq.codec.lossless.covariance import CHUNK, ORDER, OWN, PITCH, SIZE, Signals
from flexq.jit import in_place, inline
from flexq.vectors.fixed_point import OCTAVE, antilog, log
from flexq.vectors.wide import (
    QUADS,
    Quad,
    floor,
    get,
    if_positive,
    larger,
    load_quad,
    load_wide,
    put,
    quad_type,
    record_type,
    repeated,
    smaller,
    square_root,
    store_quad,
    store_wide,
    summed,
    within,
)

MAX_INPUT = 1 << 26
"""The largest regressor. With weights within 2**21, a prediction's sum stays within 2**52."""

_ONE, _MAX_WEIGHT = 1 << 16, 1 << 21
_GAIN_BITS = 18
_LEAST_RIDGE, _MOST_RIDGE = 20 * 16, 40 * 16  # in 1/16 octave
_LEARNING = 512  # samples in which every chunk gets a solution
_SECOND = 20  # where the weights of the second signal start: OWN, rounded up to whole wides


def fit_type(lanes: int) -> np.dtype:
    """The state of least squares."""
    return record_type(
        ("sums", covariance.sums_type(lanes)),
        ("factor", quad_type(lanes), SIZE * PITCH),
        ("solved", quad_type(lanes), SIZE),
        ("weights", quad_type(lanes), _SECOND + 16),  # zeros fill up the wides
        ("first", "i8", (lanes,)),  # where the first chunk that counts starts
        ("stop", "i8", (lanes,)),  # from where on no sample follows a chunk
        ("memory", "i8", (lanes,)),
        ("loss", "f8", (lanes,)),  # 2 ** -memory
        ("ridge", "i8", (lanes,)),
        # These pass values between single lanes and quads.
        *((name, "f8", (lanes,)) for name in ("peak", "gain", "is_due", "up", "extra", "pivot")),
    )


type Fit = Any


def start(fit: Fit, counts: np.ndarray, differences: np.ndarray, memories: np.ndarray) -> None:
    """Prepare a fit that is all zeros, for the channels in its first lanes."""
    used = slice(len(counts))
    fit["weights"]["lanes"][0, used] = _ONE * (differences == 0)
    fit["first"][used], fit["stop"][used] = SIZE + CHUNK * (differences > 1), counts - CHUNK
    fit["memory"][used], fit["loss"][used], fit["ridge"] = memories, 0.5**memories, _LEAST_RIDGE


@inline
def predict(fit: Fit, signals: Signals, step: int) -> Quad:
    """What least squares expects of sample `step` of the chunk, with its fraction."""
    back, weights = CHUNK - step, fit.weights
    terms = load_wide(signals.second, back) * load_wide(weights, _SECOND)
    for at in range(QUADS, ORDER - OWN, QUADS):
        terms = terms + load_wide(signals.second, back + at) * load_wide(weights, _SECOND + at)
    for at in range(_SECOND - QUADS, -1, -QUADS):
        terms = terms + load_wide(signals.own, back + at) * load_wide(weights, at)
    return summed(terms) * (1 / _ONE)


@in_place
def learn(fit: Fit, signals: Signals, start: int, recent: np.ndarray, level: np.ndarray) -> None:
    """Add the chunk at `start` to the covariance, and now and then solve it.

    The chunk is scaled so that its errors become about 2**16. Their size is a blend of that in the
    chunk, `recent`, and their running `level`.
    """
    put(fit.peak, covariance.peak(signals))
    is_any_due = False
    for lane in range(len(fit.ridge)):
        gain, is_due = int64(0), False
        if fit.first[lane] <= start < fit.stop[lane]:
            noise = (3 * log(int64(recent[lane])) + log(int64(level[lane]))) >> 2
            wanted = antilog(max((16 + _GAIN_BITS) * OCTAVE - noise, 0))
            gain = min(wanted, (1 << (20 + _GAIN_BITS)) // int64(fit.peak[lane]))
            interval = max(2 << fit.memory[lane], 32)  # samples from one solution to the next
            is_due = start <= _LEARNING or not start & (interval - 1)
        fit.gain[lane], fit.is_due[lane] = gain / (1 << _GAIN_BITS), is_due
        is_any_due |= is_due
    covariance.accumulate(fit.sums, signals, get(fit.gain), get(fit.loss))
    if not is_any_due:
        return
    _factorize(fit)
    for lane in range(len(fit.ridge)):
        if not fit.is_due[lane]:
            continue
        if fit.pivot[lane] >= 1:
            fit.ridge[lane] = max(fit.ridge[lane] - 1, _LEAST_RIDGE)
            _shrink(fit, lane, min(start - CHUNK, CHUNK << fit.memory[lane]))
        else:
            fit.ridge[lane], fit.is_due[lane] = min(fit.ridge[lane] + 32, _MOST_RIDGE), False
    _solve(fit)


@in_place
def _factorize(fit: Fit) -> None:
    """Cholesky's upper factor, rounded down, of the covariance scaled `up` to at most 2**51.

    The ridge adds an `extra` to the diagonal. The factor is of no use if the least `pivot` is
    below 1. A column whose sums outgrow 2**52, or whose entries outgrow 3 * 2**24, makes its pivot
    negative however they round. Rows go in pairs, which share the loads of the rows above.
    """
    matrix, factor, largest = fit.sums.matrix, fit.factor, load_quad(fit.sums.matrix, 0)
    for row in range(1, SIZE):
        largest = larger(largest, load_quad(matrix, row * PITCH + row))
    put(fit.up, larger(largest, 1.0))
    for lane in range(len(fit.ridge)):
        fit.up[lane] = 1 << max(50 - log(int64(fit.up[lane])) // OCTAVE, 0)
        fit.extra[lane] = 1 << (fit.ridge[lane] >> 4)
    up, extra = repeated(get(fit.up)), get(fit.extra)
    least = root = next_root = lead = inverse = next_inverse = extra
    for row in range(0, SIZE, 2):
        at, below = row * PITCH, (row + 1) * PITCH
        for column in range(row & -QUADS, SIZE, QUADS):
            upper, lower = (
                load_wide(matrix, at + column) * up,
                load_wide(matrix, below + column) * up,
            )
            for above in range(0, at, PITCH):
                entries = load_wide(factor, above + column)
                upper = upper - entries * repeated(load_quad(factor, above + row))
                lower = lower - entries * repeated(load_quad(factor, above + row + 1))
            if column <= row:
                store_wide(factor, at + column, upper)
                store_wide(factor, below + column, lower)
                pivot = load_quad(factor, at + row) + extra
                root = floor(square_root(pivot))  # the integer square root, as pivot < 2**52
                lead = floor(load_quad(factor, at + row + 1) / root)
                next_pivot = load_quad(factor, below + row + 1) + extra - lead * lead
                next_root = floor(square_root(next_pivot))
                inverse, next_inverse = 1.0 / root, 1.0 / next_root
                least = smaller(next_pivot, smaller(pivot, least))
            upper = _divided(upper, repeated(inverse))
            lower = _divided(lower - upper * repeated(lead), repeated(next_inverse))
            store_wide(factor, at + column, upper)
            store_wide(factor, below + column, lower)
        store_quad(factor, at + row, root)
        store_quad(factor, below + row + 1, next_root)
    put(fit.pivot, least)


@inline
def _divided(values: Any, inverse: Any) -> Any:
    """`values` // b from 1 / b, which is faster. It is exact if b and it are within 3 * 2**24.

    With the half added, the true quotient lies at least 1 / (2 b) from any integer. The two
    roundings move it by less.
    """
    return floor((values + 0.5) * inverse)


@inline
def _shrink(fit: Fit, lane: int, count: int) -> None:
    """Set the right-hand side in `solved`, for a covariance of about `count` samples.

    What a regressor explains is shrunk where chance alone would explain as much, so a short
    memory can afford a high order.
    """
    chance = int64(fit.factor[ORDER * PITCH + ORDER].lanes[lane]) ** 2 // count * 7 // 4 + 1
    explained = int64(0)
    for row in range(ORDER - 1, -1, -1):
        part = int64(fit.factor[uint64(row * PITCH + ORDER)].lanes[lane])
        explained += (part * part - explained) * 3 >> 4
        kept = 256 - int64(uint64(chance << 8) // uint64(explained + chance))
        fit.solved[uint64(row)].lanes[lane] = part * kept * (_ONE >> 8)


@inline
def _solve(fit: Fit) -> None:
    """Back-substitute, and give the lanes that are due their new weights."""
    factor, solved = fit.factor, fit.solved
    for row in range(ORDER - 1, -1, -1):
        root = load_quad(factor, row * PITCH + row)
        rest = load_quad(solved, row) + floor(root * 0.5)
        for column in range(ORDER - 1, row, -1):
            rest = rest - load_quad(factor, row * PITCH + column) * load_quad(solved, column)
        weight = within(_divided(rest, 1.0 / root), _MAX_WEIGHT)
        store_quad(solved, row, weight)
        at = row if row < OWN else row - OWN + _SECOND
        store_quad(
            fit.weights, at, if_positive(get(fit.is_due), weight, load_quad(fit.weights, at))
        )
