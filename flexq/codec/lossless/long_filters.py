"""The long predictors: two normalised LMS filters on what least squares leaves, and their mix.

The slow one finds steady tones and echoes, and the fast one follows pitch. Both see errors
divided by their running level, with ONE standing for the level, so int16 serves every bit depth.
"""

import numpy as np
from numba import int64, uint64

from flexq.jit import inline
from flexq.vectors.fixed_point import bound
from flexq.vectors.lanes import splat, total
from flexq.vectors.shorts import TAPS, adapt

ONE = 1024
SLOW_TAPS, FAST_TAPS = 1024, 128

START = np.array([[0, 0, 1 << 15]] * 2, np.int64)
"""For each filter: its output, the energy of its inputs, and its weight in the mix, of 2**16."""

_OUTPUT, _ENERGY, _MIX = range(3)
_SLOW, _FAST = range(2)
# The pace of each 64 taps, from the newest back, of 64. Short lags learn faster.
_PACES = np.array([91, 52, 40, 34, 30, 27, 25, 23, 22, 21, 20, 19, 18, 17, 17, 16])


@inline
def predict(state: np.ndarray, level: int) -> int:
    """The expected error of least squares, in the unit of `level`."""
    slow, fast = (
        state[_SLOW, _MIX] * state[_SLOW, _OUTPUT],
        state[_FAST, _MIX] * state[_FAST, _OUTPUT],
    )
    return (((slow + fast) >> 12) * level) >> 14


@inline
def learn(
    state: np.ndarray, weights: np.ndarray, errors: np.ndarray, now: int, usual: int, miss: int
) -> None:
    """Adapt to `errors[now]`, and compute the next outputs.

    `usual` is the size that the final error was expected to have, in the unit of `errors`.
    `miss` is the final error, with ONE standing for that size.
    """
    floor = (2 << 16) + usual * usual
    _step(state, _FAST, weights, SLOW_TAPS, FAST_TAPS, errors, now, usual, miss, 150, floor)
    _step(state, _SLOW, weights, 0, SLOW_TAPS, errors, now, usual, miss, 80, 15 << 16)


@inline
def _step(
    state: np.ndarray,
    which: int,
    weights: np.ndarray,
    first: int,
    taps: int,
    errors: np.ndarray,
    now: int,
    usual: int,
    miss: int,
    pace: int,
    floor: int,
) -> None:
    newest, output = int64(errors[uint64(now)]), state[which, _OUTPUT]
    inverse = int64(uint64(pace << 32) // uint64(state[which, _ENERGY] + taps * floor))
    gain = (bound(newest - output, -2 * usual, 2 * usual) * inverse) >> 8
    push = (miss * 200) >> 10
    state[which, _MIX] = bound(state[which, _MIX] + (push if output > 0 else -push), 0, 1 << 17)
    state[which, _ENERGY] += newest * newest - int64(errors[uint64(now - taps)]) ** 2
    sums = splat(0)
    for at in range(0, taps, 2 * TAPS):
        part = bound((gain * _PACES[uint64(at >> 6)]) >> 6, -32767, 32767)
        oldest = now - at - 2 * TAPS
        sums = sums + adapt(weights, first + at, errors, oldest, part)
        sums = sums + adapt(weights, first + at + TAPS, errors, oldest + TAPS, part)
    state[which, _OUTPUT] = total(sums) >> 15
