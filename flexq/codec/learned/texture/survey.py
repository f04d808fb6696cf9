"""What the networks of texture are told about each frame, in integers."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned import pitch
from flexq.codec.learned.network import ONE
from flexq.codec.learned.shaping import SILENT, UNCODED, Grid
from flexq.codec.learned.texture.layout import BANDS, CELLS, PAD, Layout, interleave, ramp
from flexq.jit import inline, shared_kernel
from flexq.vectors.fixed_point import OCTAVE, bound
from flexq.vectors.lanes import LANE, WIDTH, clip, head, load, splat, store, total
from flexq.vectors.reals import clamp, fetch, only, sizes_of, whole

KNOWN = 8 * WIDTH
LARGEST = 7  # larger magnitudes all look the same

# Where each group of inputs starts.
_LEVELS, _RATIOS, _SLANTS, _RIPPLES, _SIZES = (group * BANDS for group in range(5))
_FRAME = _SIZES + CELLS
_F = np.float32


class Survey(NamedTuple):
    """A block as the decoder knows it, in int16. Places are (frames, PAD + width + PAD)."""

    known: np.ndarray  # (frames, KNOWN)
    values: np.ndarray  # clipped to LARGEST
    sizes: np.ndarray  # log(1 + |value|)
    ripples: np.ndarray  # ONE at harmonics, down to -ONE between, and 0 where rows are too short


@shared_kernel
def survey(values: np.ndarray, splits: np.ndarray, grid: Grid, layout: Layout) -> Survey:
    """Describe the `values` (frames, k) of a block."""
    frames, width = len(splits), layout.width
    places = np.zeros((3, frames, width + 2 * PAD), np.int16)
    seen = Survey(np.zeros((frames, KNOWN), np.int16), places[0], places[1], places[2])
    row, sums = np.empty(width, np.float32), np.zeros(width + 1, np.int64)
    for frame in range(frames):
        split, period = int64(splits[frame]), int64(grid.periods[frame])
        clarity = pitch.clarity(period, split) if period else 0
        interleave(values[frame], split, row, width)
        for place in range(0, width, WIDTH):
            at = frame * (width + 2 * PAD) + PAD + place
            small = only(clamp(fetch(row, place), -LARGEST, LARGEST), layout.bands[BANDS] - place)
            store(seen.values, at, whole(small))
            store(seen.sizes, at, sizes_of(small))
            if clarity:
                waves = pitch.ripple(period, split, (load(LANE, 0) + place) >> split)
                store(seen.ripples, at, (waves * clarity) >> 7)
        _describe(seen, frame, split, grid, layout, sums)
    return seen


@inline
def _describe(
    seen: Survey, frame: int, split: int, grid: Grid, layout: Layout, sums: np.ndarray
) -> None:
    """Fill in what is known of a frame. `sums` has room for the sizes below each place."""
    inputs, sizes, period = seen.known[frame], seen.sizes[frame], int64(grid.periods[frame])
    bands, loudest = min(BANDS, grid.levels.shape[1]), SILENT
    for band in range(bands):
        loudest = max(loudest, grid.levels[frame, band])
    for band in range(BANDS):
        level = ratio = SILENT
        if band < bands:
            level = grid.levels[frame, band]
            ratio = level - grid.steps[frame, band]
            if grid.ratios[frame, band] != UNCODED:
                shape = _shape(seen, frame, split, layout.bands[band], layout.bands[band + 1])
                inputs[_SLANTS + band], inputs[_RIPPLES + band] = shape
        inputs[_LEVELS + band] = (max(level - loudest, -12 * OCTAVE) >> 1) + ONE
        inputs[_RATIOS + band] = bound(ratio, -4 * OCTAVE, 4 * OCTAVE)
    below = 0
    for place in range(layout.width):
        sums[place + 1] = below = below + sizes[uint64(PAD + place)]
    for cell in range(CELLS):
        low, high = layout.cells[cell], layout.cells[cell + 1]
        inside = sums[uint64(high)] - sums[uint64(low)]
        inputs[_SIZES + cell] = _F(2 * inside) / _F(max(high - low, 1))  # exact, as `quotient`
    others = (
        ONE,
        ONE * (period > 0),
        pitch.period_input(period),
        ONE * (split == 1),
        ONE * (split > 1),
        bound(grid.step, -8 * OCTAVE, 4 * OCTAVE) + ONE,
        4 * grid.resolution - 2 * ONE,
        bound(loudest, -12 * OCTAVE, 4 * OCTAVE) >> 1,
    )
    for at in range(len(others)):
        inputs[_FRAME + at] = others[at]


@inline
def _shape(seen: Survey, frame: int, split: int, low: int, high: int) -> tuple[int, int]:
    """How a band's energy slants through the frame, and how well it fits the harmonics."""
    power = slant = fit = splat(0)
    for place in range(low, high, WIDTH):
        at = frame * seen.values.shape[1] + PAD + place
        value = head(clip(load(seen.values, at), -2, 2), high - place)
        later = value * ramp(split) if split else clip(load(seen.values, at + 1), -2, 2) * 8
        power, slant = power + value * value, slant + value * later
        fit = fit + head(load(seen.sizes, at) * load(seen.ripples, at), high - place)
    return 16 * total(slant) // (total(power) + 4), total(fit) // (OCTAVE * (high - low))
