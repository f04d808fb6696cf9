"""The detail code: a few small integers a frame that steer the texture towards the original.

A network makes them from what quantizing lost, such as the formants inside a band and how strong
its harmonics are. It was trained together with the network that reads them, against their bits.
"""

import numpy as np
from numba import int64, uint64

from flexq.codec.learned import distribution as dist
from flexq.codec.learned.integer.convolution import convolve
from flexq.codec.learned.integer.fixed_point import bound
from flexq.codec.learned.integer.lanes import WIDTH, load, store
from flexq.codec.learned.integer.network import MAX_ACTIVATION, ONE, OUTPUTS, SCRATCH, evaluate
from flexq.codec.learned.shaping import Grid
from flexq.codec.learned.texture.layout import BANDS, CELLS, PAD, Layout, interleave, unit_of
from flexq.codec.learned.texture.survey import KNOWN, Survey, ramp
from flexq.jit import inline, kernel

COUNT = OUTPUTS
LOST = 8 * WIDTH
PRIOR_INPUTS = KNOWN + 2 * COUNT
MAX_DETAIL, REMEMBERED = 15, 4
NARROWEST, WIDEST = -5 * ONE, 2 * ONE  # log2 of the scale of a number's distribution

_FILLS, _SLANTS, _RIPPLES, _MISSES = (CELLS + group * BANDS for group in range(4))


@kernel
def measure(
    spectra: np.ndarray, splits: np.ndarray, grid: Grid, layout: Layout, seen: Survey
) -> np.ndarray:
    """The inputs, int16 (frames, LOST + KNOWN), of the network that makes the details."""
    inputs = np.zeros((len(splits), LOST + KNOWN), np.int16)
    original, lost = np.zeros((2, layout.width + 1), np.float32)
    for frame in range(len(splits)):
        split, row = int64(splits[frame]), inputs[frame]
        values, ripples = seen.values[frame, PAD:], seen.ripples[frame, PAD:]
        interleave(spectra[frame], split, layout.width, original)
        cell = 0
        for band in range(min(BANDS, grid.levels.shape[1])):
            low, high, unit = layout.bands[band], layout.bands[band + 1], unit_of(grid, frame, band)
            scale, zeros = np.float32(1 / unit if unit else 0), 0
            miss = coded = fill = slant = fit = np.float32(0)
            for place in range(low, high):
                at = uint64(place)
                size = min(max(original[at] * scale, np.float32(-7)), np.float32(7))
                lost[at] = size * np.float32(values[at] == 0)
                coded += np.float32(values[at] * values[at])
                miss += size * size
            lost[high] = 0
            while cell < CELLS and layout.cells[cell] < high:
                first, last = layout.cells[cell], layout.cells[cell + 1]
                energy, count = np.float32(0), 0
                for place in range(first, last):
                    at = uint64(place)
                    size = lost[at]
                    later = (
                        size * np.float32(ramp(place, split) / 8) if split else lost[at + uint64(1)]
                    )
                    energy += size * size
                    slant += size * later
                    fit += size * size * np.float32(ripples[at])
                    count += values[at] == 0
                row[cell] = _log_ratio(energy, count, last - first) // 3
                fill, zeros, cell = fill + energy, zeros + count, cell + 1
            floor = fill + np.float32(0.01) * (high - low)
            row[_FILLS + band] = _log_ratio(fill, zeros, high - low) // 2
            row[_SLANTS + band], row[_RIPPLES + band] = ONE * slant / floor, fit / floor
            row[_MISSES + band] = min(ONE * (miss - coded) / (coded + high - low), MAX_ACTIVATION)
        for at in range(0, KNOWN, WIDTH):
            store(row, LOST + at, load(seen.known[frame], at))
    return inputs


@kernel
def choose(network: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The details, int16 (frames, COUNT), for what `measure` gave."""
    details = convolve(network, inputs)
    for frame in range(len(details)):
        for at in range(COUNT):
            details[frame, at] = bound(
                (details[frame, at] + ONE // 2) >> 7, -MAX_DETAIL, MAX_DETAIL
            )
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
def _log_ratio(energy: np.float32, zeros: int, width: int) -> int:
    """About ONE log2 of the mean energy of `zeros` places over a typical one, or 0 for none."""
    mean = (energy + np.float32(0.012) * (width + 1)) / np.float32(
        0.25 * zeros + 0.012 * (width + 1)
    )
    return int64(np.float32(mean).view(np.int32) >> 16) - 127 * ONE
