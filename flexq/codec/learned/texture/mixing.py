"""Mixing: a network's controls turn values, noise and the voice's signals into spectra.

It fills the zeros with noise and pulses at the level of each cell, and moves the other values
within their quantizer's cell. It steers no parsing.
"""

import numpy as np
from numba import int64, uint64

from flexq.codec.learned.integer.convolution import convolve
from flexq.codec.learned.integer.fixed_point import OCTAVE, amplitude
from flexq.codec.learned.integer.lanes import WIDTH, load, splat, store
from flexq.codec.learned.integer.network import ONE
from flexq.codec.learned.shaping import SILENT, Grid
from flexq.codec.learned.texture import detail
from flexq.codec.learned.texture.layout import (
    BANDS,
    CELLS,
    PAD,
    Layout,
    interleave,
    step_of,
    unit_of,
)
from flexq.codec.learned.texture.survey import KNOWN, Survey, ramp
from flexq.codec.learned.texture.voice import DISTANT, NEXT, PAST, PULSES, SIGNALS
from flexq.jit import inline, kernel

INPUTS = detail.COUNT + KNOWN
OUTPUTS = 18 * WIDTH
"""Each cell's level, and then each of the `CONTROLS` for every band."""

CONTROLS = 14
PEAKY, PULSED, SLANT, HARMONIC, BESIDE, AROUND = range(6)  # of the fill
MOVE, BOTH, BOTH_AT_ZEROS, LEAN, FURTHER, FIRST_TAP, SECOND_TAP, COMB = range(6, CONTROLS)
FILL_BIAS, MAX_FILL, MAX_CHANGE = -77, 2.8, 2.0  # a level, and two amplitudes in units

_CELL, _UNIT, _STEP, _SCALE = range(CONTROLS, CONTROLS + 4)  # more rows beside the controls'
_F = np.float32


@kernel
def controls(network: np.ndarray, details: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The network's outputs, int16 (frames, OUTPUTS)."""
    inputs = np.empty((len(known), INPUTS), np.int16)
    for frame in range(len(known)):
        for at in range(0, detail.COUNT, WIDTH):
            store(inputs[frame], at, load(details[frame], at) * (ONE // 2))
        for at in range(0, KNOWN, WIDTH):
            store(inputs[frame], detail.COUNT + at, load(known[frame], at))
    return convolve(network, inputs)


@kernel
def mix(
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    layout: Layout,
    seen: Survey,
    voiced: np.ndarray,
    outputs: np.ndarray,
    spectra: np.ndarray,
) -> None:
    """Set the layout's bands of `spectra`. `voiced` is what `voice` gave, or empty for a packet."""
    (frames, k), width = values.shape, layout.width
    rows = np.zeros((_SCALE + 1, width + WIDTH), np.float32)
    bits = rows.view(np.int32)
    signals = np.zeros((SIGNALS, width), np.float32)
    raw, fill, coded, around = np.zeros((4, width + 2 * PAD), np.float32)
    noise, silence = np.empty(width, np.float32), np.zeros(width + 2 * PAD, np.int16)
    used = 0
    for frame in range(frames):
        split, bands = int64(splits[frame]), min(BANDS, grid.levels.shape[1])
        _spread_controls(bits, outputs[frame], grid, frame, layout)
        make_noise(noise, grid.levels[frame], frame)
        interleave(values[frame], split, width, coded)
        has_voice = len(voiced) > 0 and grid.periods[frame] > 0
        for signal in range(SIGNALS if has_voice else 0):
            interleave(voiced[used, signal], split, width, signals[signal])
        used += has_voice

        before = seen.sizes[frame - 1] if frame else silence
        after = seen.sizes[frame + 1] if frame + 1 < frames else silence
        for at in range(width + 2 * PAD):
            around[at] = before[at] + after[at]
        small, sizes, ripples = seen.values[frame], seen.sizes[frame], seen.ripples[frame, PAD:]
        _excite(raw, noise, signals[PULSES], _F(3 * has_voice), rows, width)
        _shape(fill, raw, small[PAD:], ripples, split, rows, width)
        _equalise(bits[_SCALE], fill, small[PAD:], layout.bands[: bands + 1])
        _scale(fill, sizes, around, 1 << split, rows, width)
        _correct(fill, small, ripples, 1 << split, rows, width)
        if has_voice:
            _predict(fill, coded, signals, rows, width)
        units, steps = rows[_UNIT], rows[_STEP]
        for at in range(width):
            fill[at] = coded[at] * steps[at] + fill[at] * units[at]
        for row in range(1 << split):
            target = spectra[frame, row * k >> split :]
            for at in range(layout.bands[BANDS] >> split):
                target[at] = fill[uint64((at << split) + row)]


@inline
def _spread(row: np.ndarray, low: int, high: int, value: float) -> None:
    """Set floats through their bits. What spills past `high` is overwritten by the next call."""
    lanes = splat(_F(value).view(np.int32))
    for at in range(low, high, WIDTH):
        store(row, at, lanes)


@inline
def _spread_controls(
    bits: np.ndarray, outputs: np.ndarray, grid: Grid, frame: int, layout: Layout
) -> None:
    for band in range(min(BANDS, grid.levels.shape[1])):
        low, high = layout.bands[band], layout.bands[band + 1]
        for control in range(CONTROLS):
            _spread(bits[control], low, high, outputs[CELLS + control * BANDS + band] * _F(1 / ONE))
        _spread(bits[_UNIT], low, high, unit_of(grid, frame, band))
        _spread(bits[_STEP], low, high, step_of(grid, frame, band))
    for cell in range(CELLS):
        level = amplitude((outputs[cell] >> 1) + FILL_BIAS)
        _spread(bits[_CELL], layout.cells[cell], layout.cells[cell + 1], level)


@inline
def make_noise(noise: np.ndarray, levels: np.ndarray, frame: int) -> None:
    """Uniform between -1 and 1. The seed comes from the frame, so channels get different noise."""
    seed = np.uint32(frame)
    for level in levels:
        seed = np.uint32(seed * np.uint32(1_000_003) + np.uint32(level - SILENT))
    for at in range(len(noise)):
        x = np.uint32(np.uint32(seed + np.uint32(at)) * np.uint32(0x9E3779B1))
        x = np.uint32(np.uint32(x ^ (x >> np.uint32(15))) * np.uint32(0x85EBCA6B))
        x = np.uint32(np.uint32(x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        noise[at] = (_F(np.int32(x >> np.uint32(16))) - _F(32767.5)) * _F(1 / 32768)


@inline
def _clip(value: np.float32, reach: float) -> np.float32:
    return min(max(value, _F(-reach)), _F(reach))


@inline
def _excite(
    raw: np.ndarray,
    noise: np.ndarray,
    pulses: np.ndarray,
    gain: float,
    rows: np.ndarray,
    width: int,
) -> None:
    """Noise that is anything from ±1 to peaky, and the pulses."""
    target, peaky, pulsed = raw[PAD:], rows[PEAKY], rows[PULSED]
    for at in range(width):
        x = noise[at]
        sign = _F(1) if x > 0 else _F(-1)
        target[at] = (
            sign + peaky[at] * (_F(2.6) * x * x * x - sign) + gain * pulsed[at] * pulses[at]
        )


@inline
def _shape(
    fill: np.ndarray,
    raw: np.ndarray,
    small: np.ndarray,
    ripples: np.ndarray,
    split: int,
    rows: np.ndarray,
    width: int,
) -> None:
    """Slant the excitation through the frame, gather it at the harmonics, and keep the zeros'."""
    below, own, above, slant = raw[PAD - 1 :], raw[PAD:], raw[PAD + 1 :], rows[SLANT]
    if split:
        for at in range(width):
            fill[at] = own[at] * (_F(1) + slant[at] * _F(ramp(at, split)) * _F(1 / 8))
    else:
        for at in range(width):
            fill[at] = own[at] + slant[at] * _F(0.5) * (below[at] + above[at])
    harmonic = rows[HARMONIC]
    for at in range(width):
        weight = _F(1) + harmonic[at] * _F(ripples[at]) * _F(0.5 / ONE)
        fill[at] *= weight * weight * _F(small[at] == 0)


@inline
def _equalise(scales: np.ndarray, fill: np.ndarray, small: np.ndarray, edges: np.ndarray) -> None:
    """The scales that give the zeros of each band a mean energy of 1."""
    for band in range(len(edges) - 1):
        low, high = edges[band], edges[band + 1]
        energy, zeros = _F(0), 0
        for at in range(low, high):
            energy += fill[uint64(at)] * fill[uint64(at)]
            zeros += small[uint64(at)] == 0
        least = _F(0.01) * _F(high - low)
        _spread(scales, low, high, np.sqrt((_F(zeros) + least) / (energy + least)))


@inline
def _scale(
    fill: np.ndarray,
    sizes: np.ndarray,
    around: np.ndarray,
    apart: int,
    rows: np.ndarray,
    width: int,
) -> None:
    """Give the fill its cell's level, raised or lowered near nonzero values."""
    below, above = sizes[PAD - apart :], sizes[PAD + apart :]
    lower, level, upper = around[PAD - apart :], around[PAD:], around[PAD + apart :]
    besides, arounds, cells, scales = rows[BESIDE], rows[AROUND], rows[_CELL], rows[_SCALE]
    for at in range(width):
        own = _F(min(below[at] + above[at], 3 * OCTAVE)) * _F(1 / (4 * OCTAVE))
        others = (level[at] + _F(0.5) * (lower[at] + upper[at])) * _F(1 / (8 * OCTAVE))
        weight = _F(1) + besides[at] * own + arounds[at] * others
        fill[at] *= scales[at] * min(cells[at] * weight * weight, _F(MAX_FILL))


@inline
def _correct(
    fill: np.ndarray,
    small: np.ndarray,
    ripples: np.ndarray,
    apart: int,
    rows: np.ndarray,
    width: int,
) -> None:
    """Add what follows from the values alone: a move, a filter along frequency, and a comb."""
    own, moves, combs = small[PAD:], rows[MOVE], rows[COMB]
    for at in range(width):
        value = _F(own[at])
        comb = combs[at] * _F(ripples[at]) * _F(0.25 / ONE)
        fill[at] += _F(0.5) * moves[at] * _clip(value, 1) + comb * _clip(value, MAX_CHANGE)
    for tap in range(2):
        below, above = small[PAD - (apart << tap) :], small[PAD + (apart << tap) :]
        taps = rows[FIRST_TAP + tap]
        for at in range(width):
            pair = _clip(_F(below[at]), MAX_CHANGE) + _clip(_F(above[at]), MAX_CHANGE)
            fill[at] += _F(0.25) * taps[at] * pair


@inline
def _predict(
    fill: np.ndarray, coded: np.ndarray, signals: np.ndarray, rows: np.ndarray, width: int
) -> None:
    """Move each place towards the copies from other periods, by a bounded amount."""
    units, steps = rows[_UNIT], rows[_STEP]
    for signal in (PAST, NEXT, DISTANT):
        copy = signals[signal]
        for at in range(width):
            change = (copy[at] - coded[at] * steps[at]) / (units[at] + _F(1e-30))
            copy[at] = _F(0.5) * _clip(change, MAX_CHANGE)
    past, following, distant = signals[PAST], signals[NEXT], signals[DISTANT]
    both, at_zeros, lean, further = rows[BOTH], rows[BOTH_AT_ZEROS], rows[LEAN], rows[FURTHER]
    for at in range(width):
        fill[at] += (both[at] + at_zeros[at] * _F(coded[at] == 0)) * (past[at] + following[at])
    for at in range(width):
        fill[at] += lean[at] * (past[at] - following[at]) + further[at] * distant[at]
