"""Trellis-coded quantization with a rate-distortion search.

Two quantizers share a step: the even one has the points 0, ±2, ±4, ... and the odd one has
0, ±1, ±3, .... A state machine, driven by the parity of each index, says which comes next. The
encoder searches its states for the path of least squared error plus weighted bits.
"""

import numpy as np
from numba import int64, uint64

from flexq.codec.learned.distribution import MAX_INDEX
from flexq.codec.learned.integer.fixed_point import OCTAVE, log
from flexq.codec.learned.integer.lanes import (
    WIDTH,
    less,
    load,
    minimum,
    shuffler,
    store,
)
from flexq.jit import inline, kernel

STATES = (64, 128, 256)
"""The sizes of trellis. A larger one saves bits and slows the encoder alone."""

# Ungerboeck's parity-check polynomials for 256 states. Smaller machines keep their low taps.
_ODD_TAPS, _PARITY_TAPS = 0o515 >> 1, 0o362 >> 1


@inline
def next_state(states: int, state: int, index: int) -> int:
    """The state after `index`. A state's lowest bit says whether it uses the odd quantizer."""
    half = states >> 1
    odd_taps, parity_taps = half | _ODD_TAPS & (half - 1), _PARITY_TAPS & (half - 1)
    return (state >> 1) ^ (odd_taps * (state & 1)) ^ (parity_taps * (index & 1))


@inline
def _last_state(states: int, state: int, parity: int) -> int:
    """The inverse of `next_state`."""
    odd = int64(state >= states >> 1)
    return (state ^ next_state(states, odd, parity)) << 1 | odd


@inline
def point(state: int, index: int) -> int:
    """The value, in steps, that `index` stands for in `state`."""
    return 2 * index - (state & 1) * ((index > 0) - (index < 0))


LEVELS = 32
"""Rate tables have a row for each of these local magnitudes: quarter octaves from 1/8 step."""

ODD_ZERO = WIDTH - 1
"""Rate tables have a column for each magnitude below this, then one for the odd quantizer's 0."""

_FLAT, _STAY_ZERO = LEVELS, LEVELS + 1  # extra rows: for large values, and for digital silence
_FRACTION = 32  # magnitudes count in 1/32 of a step
_POINTS = np.array([*range(ODD_ZERO), 0], np.int32) * _FRACTION
_QUARTER = np.arange(WIDTH, dtype=np.int32) >> 2

# Magnitudes that are equal modulo 4 share a branch of the trellis: _RESIDUES[parity][odd].
_RESIDUES = np.array([[0, 3], [2, 1]])
# Sixteen states in a row are entered from among 32 in a row, in an order that the low taps fix.
_even_0, _even_1, _odd_0, _odd_1 = (
    shuffler(2 * (np.arange(WIDTH) ^ (_ODD_TAPS * odd ^ _PARITY_TAPS * parity) % WIDTH) + odd)
    for odd in (0, 1)
    for parity in (0, 1)
)
_residue_0, _residue_1, _residue_2, _residue_3 = (shuffler([at] * WIDTH) for at in range(4))
_swap_halves, _swap_quarters = (shuffler(np.arange(WIDTH) ^ distance) for distance in (8, 4))


@kernel
def points(states: int, indices: np.ndarray) -> np.ndarray:
    """The values, in steps, along a path."""
    values, state = np.empty_like(indices), 0
    for at, index in enumerate(indices):
        values[at] = point(state, index)
        state = next_state(states, state, index)
    return values


@kernel
def search(
    states: int, scaled: np.ndarray, levels: np.ndarray, rates: np.ndarray, weight: float
) -> np.ndarray:
    """The best indices, int32 (n,), for the values `scaled` (n,), in steps.

    The search cannot afford the context model. It takes each value's bits from row `levels[n]` of
    `rates` (LEVELS, 16), and `weight` is the squared error that one bit is worth.
    """
    count, rows = len(scaled), states // WIDTH
    prices = np.zeros((_STAY_ZERO + 1) * WIDTH, np.int32)
    prices[_STAY_ZERO * WIDTH + 1 : _STAY_ZERO * WIDTH + ODD_ZERO] = 1 << 20
    for at in range(LEVELS * WIDTH):
        prices[at] = rates[at >> 4, at & 15] * weight * _FRACTION**2
    best = np.empty(4 * count + WIDTH, np.int32)
    decisions = np.empty(count * rows, np.uint16)
    magnitudes, quarters = load(_POINTS, 0), load(_QUARTER, 0)
    paths = np.full(2 * states, 1 << 28, np.int32)  # this step's costs and the next's, by turns
    paths[0] = 0
    sources = np.empty((2, rows), np.int64)
    for row in range(rows):
        for parity in range(2):
            sources[parity, row] = _last_state(states, row * WIDTH, parity) & -2 * WIDTH
    for at in range(count):
        size, skipped = _within_table(scaled[at])
        errors = magnitudes - size
        level = _FLAT if skipped else (levels[at] if scaled[at] else _STAY_ZERO)
        # The two low bits of a cost remember which point of its branch it belongs to.
        costs = (errors * errors + load(prices, level * WIDTH)) * 4 + quarters
        costs = minimum(costs, _swap_halves(costs, costs))
        costs = minimum(costs, _swap_quarters(costs, costs))
        store(best, 4 * at, costs)
        old, new = states * (at & 1), states * (~at & 1)
        costs = (costs >> 2) - paths[uint64(old)]  # keeps the sums small
        for row in range(rows):
            from_0, from_1 = old + sources[0, row], old + sources[1, row]
            low_0, high_0 = load(paths, from_0), load(paths, from_0 + WIDTH)
            low_1, high_1 = load(paths, from_1), load(paths, from_1 + WIDTH)
            if row < rows // 2:
                by_0 = _even_0(low_0, high_0) + _residue_0(costs, costs)
                by_1 = _even_1(low_1, high_1) + _residue_2(costs, costs)
            else:
                by_0 = _odd_0(low_0, high_0) + _residue_3(costs, costs)
                by_1 = _odd_1(low_1, high_1) + _residue_1(costs, costs)
            decisions[uint64(at * rows + row)] = less(by_1, by_0)
            store(paths, new + row * WIDTH, minimum(by_0, by_1))

    state, final = int64(0), paths[states * (count & 1) :]
    for other in range(states):
        state = other if final[other] < final[state] else state
    indices = np.empty(count, np.int32)
    for at in range(count - 1, -1, -1):
        parity = (decisions[uint64(at * rows + (state >> 4))] >> (state & 15)) & 1
        state = _last_state(states, state, parity)
        residue = _RESIDUES[uint64(parity), uint64(state & 1)]
        column = 4 * (best[uint64(4 * at + residue)] & 3) + residue
        index = (column + _within_table(scaled[at])[1] + 1) >> 1 if column != ODD_ZERO else 0
        indices[at] = -index if scaled[at] < 0 else index
    return indices


@inline
def expected_bits(states: int, indices: np.ndarray, levels: np.ndarray, rates: np.ndarray) -> float:
    """The bits of a path by `rates`, with a rough allowance for values past the table."""
    bits, state = 0.0, 0
    for at in range(len(indices)):
        size = abs(point(state, indices[at]))
        column = min(size, ODD_ZERO - 1) if size or not state & 1 else ODD_ZERO
        bits += rates[levels[at], uint64(column)] + log(1 + (size >> 4)) / OCTAVE
        state = next_state(states, state, indices[at])
    return bits


@inline
def _within_table(value: np.float32) -> tuple[int, int]:
    """A magnitude in 1/32 steps, less the multiple of 4 steps that brings it under 12; and that."""
    size = int64(min(abs(value), np.float32(MAX_INDEX)) * np.float32(_FRACTION))
    skipped = max((size >> 5) - 8, 0) & ~3
    return size - skipped * _FRACTION, skipped
