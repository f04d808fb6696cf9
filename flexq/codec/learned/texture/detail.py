"""The detail code: a few small integers a frame that steer the texture towards the original.

A network makes them from what quantizing lost, such as the formants inside a band and how strong
its harmonics are. It was trained together with the network that reads them, against their bits.
"""

import numpy as np
from numba import int64

from flexq.codec.learned import distribution as dist
from flexq.codec.learned.integer.convolution import convolve
from flexq.codec.learned.integer.fixed_point import bound
from flexq.codec.learned.integer.lanes import WIDTH, clip, load, store
from flexq.codec.learned.integer.network import MAX_ACTIVATION, ONE, OUTPUTS, SCRATCH, evaluate
from flexq.codec.learned.reals import clamp, fetch, if_positive, magnitude, only, reals, summed
from flexq.codec.learned.shaping import Grid
from flexq.codec.learned.texture.layout import BANDS, CELLS, PAD, Layout, interleave, ramp, unit_of
from flexq.codec.learned.texture.survey import KNOWN, LARGEST, Survey
from flexq.jit import inline, kernel

COUNT = OUTPUTS
LOST = 8 * WIDTH
PRIOR_INPUTS = KNOWN + 2 * COUNT
MAX_DETAIL, REMEMBERED = 15, 4
NARROWEST, WIDEST = -5 * ONE, 2 * ONE  # log2 of the scale of a number's distribution

_FILLS, _SLANTS, _RIPPLES, _MISSES = (CELLS + group * BANDS for group in range(4))
_F = np.float32


@kernel
def measure(
    spectra: np.ndarray, splits: np.ndarray, grid: Grid, layout: Layout, seen: Survey
) -> np.ndarray:
    """The inputs, int16 (frames, LOST + KNOWN), of the network that makes the details."""
    inputs = np.zeros((len(splits), LOST + KNOWN), np.int16)
    work = np.zeros((3, layout.width + PAD), np.float32)
    for frame in range(len(splits)):
        _measure_frame(
            inputs[frame], spectra[frame], frame, splits[frame], grid, layout, seen, work
        )
    return inputs


@inline
def _measure_frame(
    row: np.ndarray,
    spectrum: np.ndarray,
    frame: int,
    split: int,
    grid: Grid,
    layout: Layout,
    seen: Survey,
    work: np.ndarray,
) -> None:
    """What was lost at the zeros of each band and cell, and how far off the energy is."""
    original, energies, zeros = work[0], work[1], work[2]
    values, ripples = seen.values[frame, PAD:], seen.ripples[frame, PAD:]
    interleave(spectrum, int64(split), original, layout.width)
    for band in range(min(BANDS, grid.levels.shape[1])):
        low, high, unit = layout.bands[band], layout.bands[band + 1], unit_of(grid, frame, band)
        scale = _F(1) / unit if unit else _F(0)
        misses = squares = fills = slants = fits = counts = reals(0)
        for at in range(low, high, WIDTH):
            value = only(fetch(values, at), high - at)
            size = only(clamp(fetch(original, at) * scale, -LARGEST, LARGEST), high - at)
            zero = only(if_positive(magnitude(value), 0, 1), high - at)
            lost = size * zero
            if split:
                later = lost * ramp(int64(split)) * (1 / 8)
            else:
                later = clamp(fetch(original, at + 1) * scale, -LARGEST, LARGEST)
                later = only(if_positive(magnitude(fetch(values, at + 1)), 0, later), high - at - 1)
            energy = lost * lost
            store(energies, at, energy)
            store(zeros, at, zero)
            misses, squares = misses + size * size, squares + value * value
            fills, counts = fills + energy, counts + zero
            slants, fits = slants + lost * later, fits + energy * fetch(ripples, at)
        fill, coded, width = summed(fills), summed(squares), _F(high - low)
        share = _F(1) / (fill + _F(0.01) * width)
        row[_FILLS + band] = _log_ratio(fill, summed(counts), width) >> 1
        row[_SLANTS + band] = _F(ONE) * summed(slants) * share
        row[_RIPPLES + band] = summed(fits) * share
        miss = _F(ONE) * (summed(misses) - coded) / (coded + width)
        row[_MISSES + band] = min(int64(miss), MAX_ACTIVATION)
    for cell in range(CELLS):
        low, high = layout.cells[cell], layout.cells[cell + 1]
        fills = counts = reals(0)
        for at in range(low, high, WIDTH):
            fills = fills + only(fetch(energies, at), high - at)
            counts = counts + only(fetch(zeros, at), high - at)
        row[cell] = _log_ratio(summed(fills), summed(counts), _F(high - low)) // 3
    for at in range(0, KNOWN, WIDTH):
        store(row, LOST + at, load(seen.known[frame], at))


@kernel
def choose(network: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The details, int16 (frames, COUNT), for what `measure` gave."""
    details = convolve(network, inputs)
    for at in range(0, details.size, WIDTH):
        store(details, at, clip((load(details, at) + ONE // 2) >> 7, -MAX_DETAIL, MAX_DETAIL))
    return details


@kernel
def code(
    coder: np.ndarray,
    decoding: bool,
    details: np.ndarray,
    known: np.ndarray,
    prior: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Encode `details`, or decode into it. The network `prior` gives each one's scale."""
    scratch = np.zeros(SCRATCH, np.int16)
    last, older = scratch[KNOWN:], scratch[KNOWN + COUNT :]
    for frame in range(len(details)):
        for at in range(0, KNOWN, WIDTH):
            store(scratch, at, load(known[frame], at))
        scales = scratch[evaluate(prior, scratch, frame & 1) :]
        for at in range(COUNT):
            odds = dist.centred(tables, bound(scales[at], NARROWEST, WIDEST))
            if decoding:
                index = dist.get_index(coder, tables, odds)
                details[frame, at] = bound(index, -MAX_DETAIL, MAX_DETAIL)
            else:
                dist.put_index(coder, tables, odds, details[frame, at])
            older[at], last[at] = last[at], ONE * min(abs(details[frame, at]), REMEMBERED)


@inline
def _log_ratio(energy: np.float32, zeros: np.float32, width: np.float32) -> int:
    """About ONE log2 of the mean energy of `zeros` places over a typical one, or 0 for none."""
    floor = _F(0.012) * (width + _F(1))
    return (_F((energy + floor) / (_F(0.25) * zeros + floor)).view(np.int32) >> 16) - 127 * ONE
