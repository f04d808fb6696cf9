"""Trellis-coded quantization with a rate-distortion search.

Two quantizers share a step: the even one has the points 0, ±2, ±4, ... and the odd one has
0, ±1, ±3, .... A state machine, driven by the parity of each index, says which comes next. The
encoder searches its sixteen states for the path of least squared error plus weighted bits.
"""

import numpy as np
from numba import int64

from flexq.codec.learned.distribution import MAX_INDEX
from flexq.codec.learned.fixed_point import OCTAVE, log
from flexq.codec.learned.lanes import (
    WIDTH,
    lane,
    less,
    load,
    minimum,
    replace,
    shuffler,
    splat,
    store,
)
from flexq.jit import inline, kernel

STATES = WIDTH
_ODD_TAPS, _PARITY_TAPS = 0o23 >> 1, 0o04 >> 1  # Ungerboeck's parity-check polynomials


@inline
def next_state(state: int, index: int) -> int:
    """The state after `index`. A state's lowest bit says whether it uses the odd quantizer."""
    return (state >> 1) ^ (_ODD_TAPS * (state & 1)) ^ (_PARITY_TAPS * (index & 1))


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
_LOWEST_LEVEL = 124 << 2
_POINTS = np.array([*range(ODD_ZERO), 0], np.int32) * _FRACTION
_QUARTER = np.arange(WIDTH, dtype=np.int32) >> 2

# Magnitudes that are equal modulo 4 share a branch of the trellis: _RESIDUES[parity][odd].
_RESIDUES = np.array([[0, 3], [2, 1]])
_SOURCES = np.array(
    [np.argsort([next_state.py_func(s, parity) for s in range(STATES)]) for parity in (0, 1)]
)
_from_parity_0, _from_parity_1 = (shuffler(sources) for sources in _SOURCES)
_branch_0, _branch_1 = (shuffler(_RESIDUES[parity][_SOURCES[parity] % 2]) for parity in (0, 1))
_swap_halves, _swap_quarters = (shuffler(np.arange(WIDTH) ^ distance) for distance in (8, 4))
_first_lane = shuffler([0] * WIDTH)


@kernel
def select(
    spectra: np.ndarray, splits: np.ndarray, edges: np.ndarray, inverse_steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of the coded bands, in steps and in coding order, and their local levels.

    `inverse_steps` is (frames, bands), and 0 for a band that is not coded.
    """
    frames, k = spectra.shape
    scaled, levels = np.empty(frames * k, np.float32), np.empty(frames * k, np.uint8)
    now, last = np.zeros(k + 4, np.float32), np.zeros(k + 4, np.float32)
    around = np.empty(k, np.float32)
    around_bits = around.view(np.int32)
    count = last_length = 0
    for frame in range(frames):
        split = splits[frame]
        length = k >> split
        for start in range(0, k, length):
            first = count
            for band in range(len(edges) - 1):
                scale = inverse_steps[frame, band]
                low, high = edges[band] >> split, edges[band + 1] >> split
                source, target = spectra[frame, start + low : start + high], now[low + 2 :]
                for at in range(len(source)):
                    target[at] = abs(source[at] * scale)
                if scale:
                    target = scaled[count:]
                    for at in range(len(source)):
                        target[at] = source[at] * scale
                    count += len(source)
            now[length + 2 : length + 4] = 0
            past = last if length == last_length else now
            own = np.float32(0.12 if length == last_length else 0)
            for at in range(length):
                around[at] = (
                    np.float32(0.22) * (now[at + 1] + now[at + 3])
                    + np.float32(0.12) * (now[at] + now[at + 4])
                    + own * past[at + 2]
                    + (np.float32(0.16) - np.float32(0.5) * own) * (past[at + 1] + past[at + 3])
                )
            for band in range(len(edges) - 1):
                if inverse_steps[frame, band]:
                    bits, rows = (
                        around_bits[edges[band] >> split : edges[band + 1] >> split],
                        levels[first:],
                    )
                    for at in range(len(bits)):
                        rows[at] = min(max((bits[at] >> 21) - _LOWEST_LEVEL, 0), LEVELS - 1)
                    first += len(bits)
            now, last, last_length = last, now, length
    return scaled[:count], levels[:count]


@kernel
def place(indices: np.ndarray, k: int, splits: np.ndarray, bandwidth: int) -> np.ndarray:
    """The values (frames, k), in steps, of a path through the bins below `bandwidth`."""
    values = np.zeros((len(splits), k), np.int32)
    state = count = 0
    for frame, split in enumerate(splits):
        for start in range(0, k, k >> split):
            row = values[frame, start : start + (bandwidth >> split)]
            for at in range(len(row)):
                index = indices[np.uint64(count + at)]
                row[at] = point(state, index)
                state = next_state(state, index)
            count += len(row)
    return values


@kernel
def search(scaled: np.ndarray, levels: np.ndarray, rates: np.ndarray, weight: float) -> np.ndarray:
    """The best indices, int32 (n,), for the values `scaled` (n,), in steps.

    The search cannot afford the context model. It takes each value's bits from row `levels[n]` of
    `rates` (LEVELS, 16), and `weight` is the squared error that one bit is worth.
    """
    count = len(scaled)
    prices = np.zeros((_STAY_ZERO + 1) * WIDTH, np.int32)
    prices[_STAY_ZERO * WIDTH + 1 : _STAY_ZERO * WIDTH + ODD_ZERO] = 1 << 20
    for at in range(LEVELS * WIDTH):
        prices[at] = rates[at >> 4, at & 15] * weight * _FRACTION**2
    best = np.empty(4 * count + WIDTH, np.int32)
    decisions = np.empty(count, np.uint16)
    magnitudes, quarters = load(_POINTS, 0), load(_QUARTER, 0)
    paths = replace(splat(1 << 28), 0, (0,))
    for at in range(count):
        size, skipped = _within_table(scaled[at])
        errors = magnitudes - size
        row = _FLAT if skipped else (levels[at] if scaled[at] else _STAY_ZERO)
        # The two low bits of a cost remember which point of its branch it belongs to.
        costs = (errors * errors + load(prices, row * WIDTH)) * 4 + quarters
        costs = minimum(costs, _swap_halves(costs, costs))
        costs = minimum(costs, _swap_quarters(costs, costs))
        store(best, 4 * at, costs)
        costs = costs >> 2
        by_0 = _from_parity_0(paths, paths) + _branch_0(costs, costs)
        by_1 = _from_parity_1(paths, paths) + _branch_1(costs, costs)
        decisions[at] = less(by_1, by_0)
        paths = minimum(by_0, by_1)
        if at & 63 == 63:
            paths = paths - _first_lane(paths, paths)

    state = 0
    for other in range(1, STATES):
        if lane(paths, other) < lane(paths, state):
            state = other
    indices = np.empty(count, np.int32)
    for at in range(count - 1, -1, -1):
        parity = np.uint64((decisions[at] >> state) & 1)
        state = _SOURCES[parity, np.uint64(state)]
        residue = _RESIDUES[parity, np.uint64(state & 1)]
        column = 4 * (best[np.uint64(4 * at + residue)] & 3) + residue
        index = (column + _within_table(scaled[at])[1] + 1) >> 1 if column != ODD_ZERO else 0
        indices[at] = -index if scaled[at] < 0 else index
    return indices


@inline
def expected_bits(indices: np.ndarray, levels: np.ndarray, rates: np.ndarray) -> float:
    """The bits of a path by `rates`, with a rough allowance for values past the table."""
    bits, state = 0.0, 0
    for at in range(len(indices)):
        size = abs(point(state, indices[at]))
        column = min(size, ODD_ZERO - 1) if size or not state & 1 else ODD_ZERO
        bits += rates[levels[at], np.uint64(column)] + log(1 + (size >> 4)) / OCTAVE
        state = next_state(state, indices[at])
    return bits


@inline
def _within_table(value: np.float32) -> tuple[int, int]:
    """A magnitude in 1/32 steps, less the multiple of 4 steps that brings it under 12; and that."""
    size = int64(min(abs(value), np.float32(MAX_INDEX)) * np.float32(_FRACTION))
    skipped = max((size >> 5) - 8, 0) & ~3
    return size - skipped * _FRACTION, skipped
