"""The detail code: a few small integers a frame that steer the texture towards the original.

A network makes them from what quantizing lost, such as the formants inside a band and how strong
its harmonics are. It was trained together with the network that reads them, against their bits.
"""

import numpy as np
from numba import int64, uint64

from flexq.codec.learned import distribution as dist
from flexq.codec.learned.convolution import convolve
from flexq.codec.learned.network import MAX_ACTIVATION, ONE, OUTPUTS, SCRATCH, evaluate
from flexq.codec.learned.shaping import Grid
from flexq.codec.learned.texture.layout import BANDS, CELLS, PAD, Layout, interleave, ramp, unit_of
from flexq.codec.learned.texture.survey import KNOWN, LARGEST, Survey
from flexq.jit import in_place, inline, shared_kernel
from flexq.vectors.fixed_point import bound
from flexq.vectors.lanes import WIDTH, clip, load, store
from flexq.vectors.reals import (
    clamp,
    fetch,
    if_positive,
    logs,
    magnitude,
    only,
    reals,
    summed,
    whole,
)

COUNT = OUTPUTS
LOST = 8 * WIDTH
PRIOR_INPUTS = KNOWN + 2 * COUNT
MAX_DETAIL, REMEMBERED = 15, 4
NARROWEST, WIDEST = -5 * ONE, 2 * ONE  # log2 of the scale of a number's distribution

# Inputs start with each cell's lost energy, then each band's.
_SLANTS, _RIPPLES, _MISSES = (CELLS + group * BANDS for group in range(1, 4))
_ENERGY, _ZEROS, _SLANT, _FIT, _MISS, _CODED, _WIDTHS = range(7)  # rows of sums
_SUMS = CELLS + 2 * WIDTH  # the cells', then the bands'
_THIRD = (1 << 16) // 3
_F = np.float32


@shared_kernel
def measure(
    spectra: np.ndarray, splits: np.ndarray, grid: Grid, layout: Layout, seen: Survey
) -> np.ndarray:
    """The inputs, int16 (frames, LOST + KNOWN), of the network that makes the details."""
    inputs = np.zeros((len(splits), LOST + KNOWN), np.int16)
    original, energies = np.zeros(layout.width + PAD, _F), np.zeros(layout.width + PAD, _F)
    zeros, sums = np.zeros(layout.width + PAD, _F), np.zeros((_WIDTHS + 1, _SUMS), _F)
    for frame in range(len(splits)):
        interleave(spectra[frame], int64(splits[frame]), original, layout.width)
        values, ripples = seen.values[frame, PAD:], seen.ripples[frame, PAD:]
        for band in range(min(BANDS, grid.levels.shape[1])):
            low, high, unit = layout.bands[band], layout.bands[band + 1], unit_of(grid, frame, band)
            scale = _F(1) / unit if unit else _F(0)
            misses = squares = slants = fits = reals(0)
            for at in range(low, high, WIDTH):
                value = only(fetch(values, at), high - at)
                size = only(clamp(fetch(original, at) * scale, -LARGEST, LARGEST), high - at)
                zero = if_positive(magnitude(value), 0, 1)
                lost = size * zero
                if splits[frame]:
                    later = lost * ramp(int64(splits[frame])) * (1 / 8)
                else:
                    later = clamp(fetch(original, at + 1) * scale, -LARGEST, LARGEST)
                    later = if_positive(magnitude(fetch(values, at + 1)), 0, later)
                    later = only(later, high - at - 1)
                store(energies, at, lost * lost)
                store(zeros, at, zero)
                misses, squares = misses + size * size, squares + value * value
                slants, fits = slants + lost * later, fits + lost * lost * fetch(ripples, at)
            sums[_SLANT, CELLS + band], sums[_FIT, CELLS + band] = summed(slants), summed(fits)
            sums[_MISS, CELLS + band], sums[_CODED, CELLS + band] = summed(misses), summed(squares)
        _add_up(sums, 0, layout.cells, energies, zeros)
        _add_up(sums, CELLS, layout.bands, energies, zeros)
        _describe(inputs[frame], sums)
        for at in range(0, KNOWN, WIDTH):
            store(inputs[frame], LOST + at, load(seen.known[frame], at))
    return inputs


@in_place
def _add_up(
    sums: np.ndarray, first: int, edges: np.ndarray, energies: np.ndarray, zeros: np.ndarray
) -> None:
    """The lost energy, the zeros and the places between each two `edges`."""
    for group in range(len(edges) - 1):
        low, high, energy, count = edges[group], edges[group + 1], reals(0), reals(0)
        for at in range(low, high, WIDTH):
            energy = energy + only(fetch(energies, at), high - at)
            count = count + only(fetch(zeros, at), high - at)
        column = uint64(first + group)
        sums[_ENERGY, column], sums[_ZEROS, column] = summed(energy), summed(count)
        sums[_WIDTHS, column] = high - low


@inline
def _describe(row: np.ndarray, sums: np.ndarray) -> None:
    """Turn the sums into inputs. Each group of inputs overwrites what the one before spills."""
    for at in range(0, CELLS + BANDS, WIDTH):
        floor = 0.012 * (fetch(sums[_WIDTHS], at) + 1)
        mean = (fetch(sums[_ENERGY], at) + floor) / (0.25 * fetch(sums[_ZEROS], at) + floor)
        level = logs(mean, 7)  # of a zero's energy, over a typical one
        store(row, at, (level * _THIRD + _THIRD // 2) >> 16 if at < CELLS else level >> 1)
    for start in (_SLANTS, _RIPPLES, _MISSES):
        for at in range(CELLS, CELLS + BANDS, WIDTH):
            width, coded = fetch(sums[_WIDTHS], at), fetch(sums[_CODED], at)
            if start == _MISSES:
                top, bottom = ONE * (fetch(sums[_MISS], at) - coded), coded + width
            else:
                top = ONE * fetch(sums[_SLANT], at) if start == _SLANTS else fetch(sums[_FIT], at)
                bottom = fetch(sums[_ENERGY], at) + 0.01 * width
            ratio = clamp(top / (bottom + 1e-30), -MAX_ACTIVATION, MAX_ACTIVATION)
            store(row, start + at - CELLS, whole(ratio))


@shared_kernel
def choose(network: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The details, int16 (frames, COUNT), for what `measure` gave."""
    details = convolve(network, inputs)
    for at in range(0, details.size, WIDTH):
        store(details, at, clip((load(details, at) + ONE // 2) >> 7, -MAX_DETAIL, MAX_DETAIL))
    return details


@shared_kernel
def code(
    coder: np.ndarray,
    decoding: bool,
    details: np.ndarray,
    known: np.ndarray,
    prior: np.ndarray,
    tables: np.ndarray,
    scales: np.ndarray,
) -> None:
    """Encode `details`, or decode into it.

    The network `prior` gives each one's scale. Those are kept in `scales`, unless it is empty.
    """
    scratch = np.zeros(SCRATCH, np.int16)
    last, older = scratch[KNOWN:], scratch[KNOWN + COUNT :]
    for frame in range(len(details)):
        for at in range(0, KNOWN, WIDTH):
            store(scratch, at, load(known[frame], at))
        outputs = scratch[evaluate(prior, scratch, frame & 1) :]
        for at in range(COUNT):
            scale = bound(outputs[at], NARROWEST, WIDEST)
            if len(scales):
                scales[frame, at] = scale
            odds = dist.centred(tables, scale)
            if decoding:
                index = dist.get_index(coder, tables, odds)
                details[frame, at] = bound(index, -MAX_DETAIL, MAX_DETAIL)
            else:
                dist.put_index(coder, tables, odds, details[frame, at])
            older[at], last[at] = last[at], ONE * min(abs(details[frame, at]), REMEMBERED)
