"""Mixing: a network's controls turn values, noise and the voice's signals into spectra.

It fills the zeros with noise and pulses at the level of each cell, and moves the other values
within their quantizer's cell. It steers no parsing.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned.convolution import convolve
from flexq.codec.learned.network import ONE
from flexq.codec.learned.shaping import SILENT, Grid
from flexq.codec.learned.texture import detail
from flexq.codec.learned.texture.layout import (
    BANDS,
    CELLS,
    PAD,
    Layout,
    interleave,
    ramp,
    separate,
    step_of,
    unit_of,
)
from flexq.codec.learned.texture.survey import KNOWN, Survey
from flexq.codec.learned.texture.voice import DISTANT, NEXT, PAST, PULSES, SIGNALS
from flexq.jit import inline, shared_kernel
from flexq.vectors.fixed_point import OCTAVE
from flexq.vectors.lanes import LANE, WIDTH, load, splat, store
from flexq.vectors.reals import (
    Reals,
    amplitudes,
    clamp,
    fetch,
    if_positive,
    only,
    reals,
    spread,
    summed,
)

INPUTS = detail.COUNT + KNOWN
OUTPUTS = 18 * WIDTH
"""Each cell's level, and then each of the `CONTROLS` for every band."""

CONTROLS = 14
PEAKY, PULSED, SLANT, HARMONIC, BESIDE, AROUND = range(6)  # of the fill
MOVE, BOTH, BOTH_AT_ZEROS, LEAN, FURTHER, FIRST_TAP, SECOND_TAP, COMB = range(6, CONTROLS)
FILL_BIAS, MAX_FILL, MAX_CHANGE = -77, 2.8, 2.0  # a level, and two amplitudes in units

# What each control is worth at ONE.
_WORTH = [1, 3, 1, 1 / 2, 1 / (4 * OCTAVE), 1 / (8 * OCTAVE), *[1 / 2] * 5, *[1 / 4] * 3]
_WORTHS = np.resize(np.repeat(_WORTH, BANDS) / ONE, OUTPUTS - CELLS).astype(np.float32)
_F = np.float32


class _Frame(NamedTuple):
    """The float32 work on one frame. Rows of places start with PAD zeros."""

    controls: np.ndarray  # CONTROLS groups of BANDS
    levels: np.ndarray  # of each cell, then the scales that give each band's fill unit energy
    rows: np.ndarray


# The rows after the voice's signals.
_CODED, _SMALL, _SIZE, _AROUND, _RIPPLE, _LEVEL, _NOISE, _RAW, _FILL, _MIXED = range(
    SIGNALS, SIGNALS + 10
)


@shared_kernel
def controls(network: np.ndarray, details: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The network's outputs, int16 (frames, OUTPUTS)."""
    inputs = np.empty((len(known), INPUTS), np.int16)
    for frame in range(len(known)):
        for at in range(0, detail.COUNT, WIDTH):
            store(inputs[frame], at, load(details[frame], at) * (ONE // 2))
        for at in range(0, KNOWN, WIDTH):
            store(inputs[frame], detail.COUNT + at, load(known[frame], at))
    return convolve(network, inputs)


@shared_kernel
def mix(
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    layout: Layout,
    seen: Survey,
    voiced: np.ndarray,
    first: int,
    outputs: np.ndarray,
    spectra: np.ndarray,
) -> None:
    """Set the layout's bands of `spectra`, in one frame for each of `outputs`, from `first` on.

    `voiced` is what `voice` gave, or empty for a packet.
    """
    rows = np.zeros((_MIXED + 1, layout.width + 2 * PAD), np.float32)
    work = _Frame(np.empty(len(_WORTHS), np.float32), np.empty(CELLS + BANDS, np.float32), rows)
    frames, width = len(splits), layout.width
    edges = layout.bands[: min(BANDS, grid.levels.shape[1]) + 1]
    for frame in range(first, first + len(outputs)):
        split, has_voice = int64(splits[frame]), len(voiced) > 0 and grid.periods[frame] > 0
        interleave(values[frame], split, rows[_CODED, PAD:], width)
        for signal in range(SIGNALS if has_voice else 0):
            interleave(
                voiced[(signal * frames + frame) * width :][:width],
                split,
                rows[signal, PAD:],
                width,
            )
        make_noise(rows[_NOISE, PAD : PAD + width], grid.levels[frame], frame)
        _prepare(work, seen, frame, outputs[frame - first], layout)
        _excite(work, edges, width, has_voice)
        _shape(work, edges, split)
        for band in range(len(edges) - 1):
            step, unit = step_of(grid, frame, band), unit_of(grid, frame, band)
            for at in range(PAD + edges[band], PAD + edges[band + 1], WIDTH):
                coded = _get(work, _CODED, at) * step
                change = _fill(work, band, at, 1 << split) + _correction(work, band, at, 1 << split)
                if has_voice:
                    change = change + _prediction(work, band, at, coded, unit)
                _set(work, _MIXED, at, coded + change * unit)
        separate(rows[_MIXED, PAD:], split, spectra[frame], edges[-1])


@inline
def make_noise(noise: np.ndarray, levels: np.ndarray, frame: int) -> None:
    """Uniform between -1 and 1. The seed comes from the frame, so channels get different noise."""
    seed = frame
    for band in range(len(levels)):
        seed = (seed * 1_000_003 + levels[band] - SILENT) & 0xFFFFFFFF
    for at in range(0, len(noise), WIDTH):
        x = (load(LANE, 0) + (seed + at)) * 0x9E3779B1
        x = (x ^ (x >> 15 & 0x1FFFF)) * 0x85EBCA6B
        x = (x ^ (x >> 13 & 0x7FFFF)) * 0xC2B2AE35
        store(noise, at, (reals(x >> 16 & 0xFFFF) - 32767.5) * (1 / 32768))


@inline
def _get(work: _Frame, row: int, at: int) -> Reals:
    return fetch(work.rows, row * work.rows.shape[1] + at)


@inline
def _set(work: _Frame, row: int, at: int, values: Reals) -> None:
    """Bands go from the lowest up, so each overwrites what the last set past its own end."""
    store(work.rows, row * work.rows.shape[1] + at, values)


@inline
def _pair(work: _Frame, row: int, at: int, apart: int) -> Reals:
    return _get(work, row, at - apart) + _get(work, row, at + apart)


@inline
def _control(work: _Frame, control: int, band: int) -> np.float32:
    return work.controls[uint64(control * BANDS + band)]


@inline
def _prepare(work: _Frame, seen: Survey, frame: int, outputs: np.ndarray, layout: Layout) -> None:
    """Take the network's outputs and the survey as floats."""
    for at in range(0, len(_WORTHS), WIDTH):
        store(work.controls, at, fetch(outputs, CELLS + at) * fetch(_WORTHS, at))
    for at in range(0, CELLS, WIDTH):
        store(work.levels, at, amplitudes((load(outputs, at) >> 1) + FILL_BIAS))
    for at in range(PAD, PAD + layout.width, WIDTH):
        around = load(seen.sizes[frame - 1], at) if frame else splat(0)
        if frame + 1 < len(seen.sizes):
            around = around + load(seen.sizes[frame + 1], at)
        _set(work, _AROUND, at, reals(around))
        _set(work, _SIZE, at, fetch(seen.sizes[frame], at))
        _set(work, _SMALL, at, clamp(fetch(seen.values[frame], at), -MAX_CHANGE, MAX_CHANGE))
        _set(work, _RIPPLE, at, fetch(seen.ripples[frame], at) * (1 / ONE))
    for cell in range(CELLS):
        spread(
            work.rows[_LEVEL, PAD:], layout.cells[cell], layout.cells[cell + 1], work.levels[cell]
        )


@inline
def _excite(work: _Frame, edges: np.ndarray, width: int, has_voice: bool) -> None:
    """Noise that is anything from ±1 to peaky, and the pulses."""
    for band in range(len(edges) - 1):
        high = edges[band + 1] if band + 2 < len(edges) else width
        for at in range(PAD + edges[band], PAD + high, WIDTH):
            noise = _get(work, _NOISE, at)
            sign = if_positive(noise, 1, -1)
            raw = sign + (2.6 * noise * noise * noise - sign) * _control(work, PEAKY, band)
            if has_voice:
                raw = raw + _get(work, PULSES, at) * _control(work, PULSED, band)
            _set(work, _RAW, at, raw)
    _set(work, _RAW, PAD + width, reals(0))


@inline
def _shape(work: _Frame, edges: np.ndarray, split: int) -> None:
    """Slant the excitation through the frame, gather it at the harmonics, and keep the zeros'."""
    for band in range(len(edges) - 1):
        high, energy, zeros = PAD + edges[band + 1], reals(0), reals(0)
        for at in range(PAD + edges[band], high, WIDTH):
            raw = _get(work, _RAW, at)
            slanted = (
                raw * (reals(ramp(split)) * (1 / 8)) if split else _pair(work, _RAW, at, 1) / 2
            )
            weight = 1 + _get(work, _RIPPLE, at) * _control(work, HARMONIC, band)
            zero = only(if_positive(_get(work, _SIZE, at), 0, 1), high - at)
            fill = (raw + slanted * _control(work, SLANT, band)) * (weight * weight * zero)
            _set(work, _FILL, at, fill)
            energy, zeros = energy + fill * fill, zeros + zero
        least = _F(0.01) * _F(edges[band + 1] - edges[band])
        work.levels[CELLS + band] = np.sqrt((summed(zeros) + least) / (summed(energy) + least))


@inline
def _fill(work: _Frame, band: int, at: int, apart: int) -> Reals:
    """The fill at its cell's level, raised or lowered near nonzero values."""
    own = clamp(_pair(work, _SIZE, at, apart), 0, 3 * OCTAVE)
    others = _get(work, _AROUND, at) + 0.5 * _pair(work, _AROUND, at, apart)
    weight = 1 + own * _control(work, BESIDE, band) + others * _control(work, AROUND, band)
    level = clamp(_get(work, _LEVEL, at) * weight * weight, 0, MAX_FILL)
    return _get(work, _FILL, at) * work.levels[uint64(CELLS + band)] * level


@inline
def _correction(work: _Frame, band: int, at: int, apart: int) -> Reals:
    """What follows from the values alone: a move, a comb, and a filter along frequency."""
    small = _get(work, _SMALL, at)
    return (
        clamp(small, -1, 1) * _control(work, MOVE, band)
        + small * _get(work, _RIPPLE, at) * _control(work, COMB, band)
        + _pair(work, _SMALL, at, apart) * _control(work, FIRST_TAP, band)
        + _pair(work, _SMALL, at, 2 * apart) * _control(work, SECOND_TAP, band)
    )


@inline
def _prediction(work: _Frame, band: int, at: int, coded: Reals, unit: np.float32) -> Reals:
    """A bounded move towards the copies from other periods."""
    scale = _F(1) / (unit + _F(1e-30))
    past = clamp((_get(work, PAST, at) - coded) * scale, -MAX_CHANGE, MAX_CHANGE)
    following = clamp((_get(work, NEXT, at) - coded) * scale, -MAX_CHANGE, MAX_CHANGE)
    distant = clamp((_get(work, DISTANT, at) - coded) * scale, -MAX_CHANGE, MAX_CHANGE)
    at_zeros = if_positive(_get(work, _SIZE, at), 0, _control(work, BOTH_AT_ZEROS, band))
    return (
        (past + following) * (at_zeros + _control(work, BOTH, band))
        + (past - following) * _control(work, LEAN, band)
        + distant * _control(work, FURTHER, band)
    )
