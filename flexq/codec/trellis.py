"""Trellis-coded quantization with a rate-distortion search.

Two quantizers share a step: the even one has the points 0, ±2, ±4, ... and the odd one has
0, ±1, ±3, .... A state machine, driven by the parity of each index, says which comes next. The
encoder searches its states for the path of least squared error plus weighted bits.

The search prices bits by a table and not by the context model, whose probabilities depend on the
path. Training refits the table to the search's own output. Costs are int16, and long runs of tiny
values are not searched, which together add under 0.1% to error plus weighted bits.
"""

import numpy as np
from numba import int64, uint64

from flexq.jit import inline, kernel, shared_kernel
from flexq.vectors import butterflies
from flexq.vectors.fixed_point import log
from flexq.vectors.lanes import LANE, WIDTH, Lanes, load, minimum, shuffler, store
from flexq.vectors.reals import clamp, fetch, if_positive, whole

MAX_INDEX = 1 << 24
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
_swap_halves, _swap_quarters = (shuffler(LANE ^ distance) for distance in (8, 4))

_DEAREST = (1 << 14) - 1  # a branch, whose cost counts in 1/256 of a squared step
_STRETCH = 16  # values over which the costs of paths stay within an int16
_TINY = 0.5  # in steps; a long run of smaller values becomes zeros without a search


def _residue(states: int, window: int) -> int:
    """The magnitudes, modulo 4, of the branch that a window of the search's register stands for."""
    odd_taps, parity_taps = (taps << 1 & (states - 1) for taps in (_ODD_TAPS, _PARITY_TAPS))
    odd, parity = (window & parity_taps).bit_count(), (window & (states | odd_taps | 1)).bit_count()
    return 3 * (odd & 1) ^ 2 * (parity & 1)


# The search takes the machine in its feed-forward form, which has the same paths. A state is then
# the last bits of a shift register, and a branch is a window of one bit more.
_RESIDUES = np.array([[_residue(n, window) for window in range(2 * max(STATES))] for n in STATES])
_RESIDUES = _RESIDUES.astype(np.uint8)
_set_branches = butterflies.branch_setter(_RESIDUES[0, : 2 * WIDTH : 2])


@shared_kernel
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
    none = np.empty(0, np.float32)
    return weighted_search(states, scaled, levels, rates, weight, none, none)


@shared_kernel
def weighted_search(
    states: int,
    scaled: np.ndarray,
    levels: np.ndarray,
    rates: np.ndarray,
    weight: float,
    importances: np.ndarray,
    fills: np.ndarray,
) -> np.ndarray:
    """`search`, in which each squared error has its importance, and a 0 is decoded as its fill.

    Those two are float32 (n,), or both empty.
    """
    count, rows, residues = len(scaled), states // (2 * WIDTH), _RESIDUES[states >> 7]
    prices = np.zeros((_STAY_ZERO + 1) * WIDTH, np.int32)
    for at in range(0, LEVELS * WIDTH, WIDTH):
        store(prices, at, whole(fetch(rates, at) * (weight * _FRACTION * _FRACTION)))
    for at in range(1, ODD_ZERO):
        prices[_STAY_ZERO * WIDTH + at] = 4 * _DEAREST
    best, decisions = np.zeros(count, np.int64), np.zeros(count * rows, np.uint32)
    costs = butterflies.new_costs(states)
    loud = 0
    for first in range(0, count, _STRETCH):
        if butterflies.lower(costs, states):
            loud = max(loud, first)
            while loud < count and abs(scaled[uint64(loud)]) < _TINY:
                loud += 1
            if loud >= first + 2 * _STRETCH:  # which leaves time to reach any state again
                butterflies.restart(costs, states)
                continue
        last = min(first + _STRETCH, count)
        for at in range(first, last):
            value = scaled[uint64(at)]
            if len(fills):
                squares = _weighted_squares(value, importances[uint64(at)], fills[uint64(at)])
            else:
                squares = _squares(value)
            best[uint64(at)] = _branches(value, squares, levels[uint64(at)], prices)
        for at in range(first, last):
            _set_branches(costs, 0, best[uint64(at)])
            for row in range(rows):
                residue = residues[uint64(2 * WIDTH * row)]
                decided = butterflies.advance(costs, states, at & 1, row, residue)
                decisions[uint64(at * rows + row)] = decided

    state, indices = butterflies.cheapest(costs, states, count & 1), np.empty(count, np.int32)
    for at in range(count - 1, -1, -1):
        decided = int64(decisions[uint64(at * rows + (state >> 5))]) >> (state & 31) & 1
        window = state | decided << (log(states) >> 6)
        state, residue = window >> 1, int64(residues[uint64(window)])
        indices[uint64(at)] = 4 * (best[uint64(at)] >> 16 * residue & 3) + residue
    for at in range(count):
        column = indices[at]
        index = np.int32((column + _within_table(scaled[at])[1] + 1) >> 1) * (column != ODD_ZERO)
        indices[at] = -index if scaled[at] < 0 else index
    return indices


@inline
def _squares(value: np.float32) -> Lanes:
    """The squared error of each point."""
    errors = load(_POINTS, 0) - _within_table(value)[0]
    return errors * errors


@inline
def _weighted_squares(value: np.float32, importance: np.float32, fill: np.float32) -> Lanes:
    size, skipped = _within_table(value)
    at_zero = (value - fill) * np.float32(_FRACTION)
    errors = if_positive(load(_POINTS, 0) + skipped, load(_POINTS, 0) - size, at_zero)
    return whole(clamp(errors * errors * importance, 0, 4 * _DEAREST))


@inline
def _branches(value: np.float32, squares: Lanes, level: int, prices: np.ndarray) -> int:
    """The cost of each residue's best point, whose place among the four is in the two low bits."""
    row = _FLAT if _within_table(value)[1] else (int64(level) if value else _STAY_ZERO)
    costs = minimum((squares + load(prices, row * WIDTH)) >> 2, _DEAREST) * 4
    costs = costs + (load(LANE, 0) >> 2)
    costs = minimum(costs, _swap_halves(costs, costs))
    return butterflies.first_four(minimum(costs, _swap_quarters(costs, costs)))


@inline
def _within_table(value: np.float32) -> tuple[np.int32, np.int32]:
    """A magnitude in 1/32 steps, less the multiple of 4 steps that brings it under 12; and that."""
    size = np.int32(min(abs(value), np.float32(MAX_INDEX)) * np.float32(_FRACTION))
    skipped = max(np.int32((size >> 5) - 8), np.int32(0)) & ~3
    return size - skipped * _FRACTION, skipped
