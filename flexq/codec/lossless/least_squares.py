"""The short predictor: weighted least squares over the last few hundred samples.

A *row* is 31 regressors and then the sample that they predict. Every number here is an integer,
though most are held in float64; see `vectors`. The comments give the bounds that keep them exact.
"""

import math

import numpy as np
from numba import int64, uint64

from flexq.jit import inline
from flexq.vectors.fixed_point import OCTAVE, antilog, log
from flexq.vectors.lanes import WIDTH
from flexq.vectors.wide import floor, load_wide, store_wide

SIZE = 2 * WIDTH
ORDER = SIZE - 1
CHUNK = 16
"""The samples that join the covariance together, under one weight."""

WEIGHT_BITS = 16

MAX_INPUT = 1 << 26
"""The largest regressor. With weights within 2**21, a prediction's sum stays within 2**52."""

_MAX_WEIGHT = float(1 << 21)
_GAIN_BITS = 18


@inline
def gather(
    rows: np.ndarray, own: np.ndarray, partner: np.ndarray, first: int, lags: int, noise: int
) -> None:
    """Fill `rows` for a chunk, scaled so that errors of about 2 ** (`noise` / 64) become 2**16.

    `own` and `partner` run backwards in time, and the chunk's first row starts at their element
    `first`. A row takes `lags` regressors from `own` and the rest from `partner`.
    """
    peak = 1.0
    for at in range(first - CHUNK, first + ORDER):
        peak = max(peak, max(abs(own[uint64(at)]), abs(partner[uint64(at)])))
    wanted = antilog(max((16 + _GAIN_BITS) * OCTAVE - noise, 0))
    gain = min(wanted, (1 << (20 + _GAIN_BITS)) // int64(peak)) / (1 << _GAIN_BITS)
    for row in range(CHUNK):
        at, source = row * SIZE, first - row
        store_wide(rows, at, floor(load_wide(own, source) * gain + 0.5))
        store_wide(rows, at + WIDTH, floor(load_wide(own, source + WIDTH) * gain + 0.5))
        if lags < ORDER:
            store_wide(rows, at + lags, floor(load_wide(partner, source) * gain + 0.5))
        rows[uint64(at + ORDER)] = np.floor(own[uint64(source - 1)] * gain + 0.5)


@inline
def accumulate(covariance: np.ndarray, rows: np.ndarray, memory: int) -> None:
    """Take 2 ** -`memory` off the covariance (SIZE * SIZE,), and add a chunk of rows' products.

    Only the upper triangle counts. Rows within 2**20 and a `memory` up to 6 keep it below 2**51.
    """
    loss = 1 / (1 << memory)
    for first in range(0, SIZE, 2):
        for half in range(first & WIDTH, SIZE, WIDTH):
            at = first * SIZE + half
            upper, lower = load_wide(covariance, at), load_wide(covariance, at + SIZE)
            upper, lower = upper - floor(upper * loss), lower - floor(lower * loss)
            for row in range(0, CHUNK * SIZE, SIZE):
                lanes = load_wide(rows, row + half)
                upper = upper + lanes * rows[uint64(row + first)]
                lower = lower + lanes * rows[uint64(row + first + 1)]
            store_wide(covariance, at, upper)
            store_wide(covariance, at + SIZE, lower)


@inline
def factorize(covariance: np.ndarray, factor: np.ndarray, ridge: int) -> bool:
    """Cholesky's upper factor, rounded down, of the covariance scaled up to at most 2**51.

    2**`ridge` is added to the diagonal. The result is False if a pivot is not positive. A column
    whose sums outgrow 2**53 has entries so large that its pivot is negative, however they round.
    """
    largest = 1.0
    for at in range(0, SIZE * SIZE, SIZE + 1):
        largest = max(largest, covariance[at])
    scale = float(1 << max(50 - log(int64(largest)) // OCTAVE, 0))
    extra = float(1 << ridge)
    for row in range(SIZE):
        at = row * SIZE
        high = load_wide(covariance, at + WIDTH) * scale
        if row < WIDTH:
            low = load_wide(covariance, at) * scale
            for above in range(0, at, SIZE):
                entry = factor[uint64(above + row)]
                low = low - load_wide(factor, above) * entry
                high = high - load_wide(factor, above + WIDTH) * entry
            store_wide(factor, at, low)
        else:
            for above in range(0, at, SIZE):
                high = high - load_wide(factor, above + WIDTH) * factor[uint64(above + row)]
        store_wide(factor, at + WIDTH, high)
        pivot = factor[uint64(at + row)] + extra
        if not pivot >= 1:
            return False
        root = np.floor(math.sqrt(pivot))  # the integer square root, as pivot < 2**52
        store_wide(factor, at + WIDTH, floor(high / root))
        if row < WIDTH:
            store_wide(factor, at, floor(load_wide(factor, at) / root))
        factor[uint64(at + row)] = root
    return True


@inline
def solve(factor: np.ndarray, weights: np.ndarray, count: int) -> None:
    """Back-substitute for the weights (SIZE,), from a covariance of about `count` samples.

    What a regressor explains is shrunk where chance alone would explain as much, so a short
    memory can afford a high order.
    """
    chance = int64(factor[SIZE * SIZE - 1]) ** 2 // count * 7 // 4 + 1
    explained = int64(0)
    for row in range(ORDER - 1, -1, -1):
        part = int64(factor[uint64(row * SIZE + ORDER)])
        explained += (part * part - explained) * 3 >> 4
        kept = 256 - (chance << 8) // (explained + chance)
        weights[row] = part * kept << (WEIGHT_BITS - 8)
    for row in range(ORDER - 1, -1, -1):
        root = factor[uint64(row * (SIZE + 1))]
        weight = np.floor((weights[row] + np.floor(root * 0.5)) / root)
        weight = min(max(weight, -_MAX_WEIGHT), _MAX_WEIGHT)
        weights[row] = weight
        for above in range(row):
            weights[above] -= factor[uint64(above * SIZE + row)] * weight
