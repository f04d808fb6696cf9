"""What the networks of texture are told about each frame, in integers."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned import pitch
from flexq.codec.learned.integer.fixed_point import OCTAVE, bound, log
from flexq.codec.learned.integer.lanes import WIDTH, load, store
from flexq.codec.learned.integer.network import ONE
from flexq.codec.learned.shaping import SILENT, UNCODED, Grid
from flexq.codec.learned.texture.layout import BANDS, CELLS, PAD, Layout, interleave
from flexq.jit import inline, kernel

KNOWN = 8 * WIDTH
LARGEST = 7  # larger magnitudes all look the same

# Where each group of inputs starts.
_LEVELS, _RATIOS, _SLANTS, _RIPPLES, _SIZES = (group * BANDS for group in range(5))
_FRAME = _SIZES + CELLS
_LANE = np.arange(WIDTH, dtype=np.int32)


class Survey(NamedTuple):
    """A block as the decoder knows it, in int16. Places are (frames, PAD + width + PAD)."""

    known: np.ndarray  # (frames, KNOWN)
    values: np.ndarray  # clipped to LARGEST
    sizes: np.ndarray  # log(1 + |value|)
    ripples: np.ndarray  # ONE at harmonics, down to -ONE between, and 0 where rows are too short


@kernel
def survey(values: np.ndarray, splits: np.ndarray, grid: Grid, layout: Layout) -> Survey:
    """Describe the `values` (frames, k) of a block."""
    frames, width = len(splits), layout.width
    bands = min(BANDS, grid.levels.shape[1])
    known = np.zeros((frames, KNOWN), np.int16)
    places = np.zeros((3, frames, width + 2 * PAD), np.int16)
    wide = np.empty(width, np.int32)
    for frame in range(frames):
        split, period, inputs = int64(splits[frame]), int64(grid.periods[frame]), known[frame]
        small, sizes, ripples = places[0, frame], places[1, frame], places[2, frame]
        clarity = bound((ONE << 18) // (3 * period << split) - ONE, 0, ONE) if period else 0
        for at in range(0, width if clarity else 0, WIDTH):
            waves = pitch.ripple(period, split, (load(_LANE, 0) + at) >> split)
            store(ripples, PAD + at, (waves * clarity) >> 7)

        interleave(values[frame], split, width, wide)
        loudest = int64(SILENT)
        for band in range(bands):
            loudest = max(loudest, grid.levels[frame, band])
            if grid.ratios[frame, band] != UNCODED:
                for at in range(layout.bands[band], layout.bands[band + 1]):
                    value = bound(wide[uint64(at)], -LARGEST, LARGEST)
                    small[uint64(PAD + at)], sizes[uint64(PAD + at)] = value, log(1 + abs(value))

        cell = 0
        for band in range(BANDS):
            low, high = layout.bands[band], layout.bands[band + 1]
            level = grid.levels[frame, band] if band < bands else SILENT
            ratio = level - grid.steps[frame, band] if band < bands else SILENT
            inputs[_LEVELS + band] = (max(level - loudest, -12 * OCTAVE) >> 1) + ONE
            inputs[_RATIOS + band] = bound(ratio, -4 * OCTAVE, 4 * OCTAVE)
            if band < bands and grid.ratios[frame, band] != UNCODED:
                _add_shape(inputs[band:], small, sizes, ripples, split, low, high)
                while cell < CELLS and layout.cells[cell] < high:
                    first, last = layout.cells[cell], layout.cells[cell + 1]
                    total = 0
                    for at in range(PAD + first, PAD + last):
                        total += sizes[uint64(at)]
                    inputs[_SIZES + cell] = 2 * total // max(last - first, 1)
                    cell += 1
            while cell < CELLS and layout.cells[cell] < high:
                cell += 1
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
    return Survey(known, places[0], places[1], places[2])


@inline
def ramp(place: int, split: int) -> int:
    """When in its frame a place's row lies, from -8 to 8."""
    return ((2 * (place & ((1 << split) - 1)) + 1) << 3 >> split) - 8


@inline
def _add_shape(
    inputs: np.ndarray,
    small: np.ndarray,
    sizes: np.ndarray,
    ripples: np.ndarray,
    split: int,
    low: int,
    high: int,
) -> None:
    """How a band's energy slants through the frame, and how well it fits the harmonics."""
    power = slant = fit = 0
    for place in range(PAD + low, PAD + high):
        at = uint64(place)
        value, above = bound(small[at], -2, 2), bound(small[at + uint64(1)], -2, 2)
        power += value * value
        slant += value * (ramp(place, split) * value if split else 8 * above)
        fit += int64(sizes[at]) * ripples[at]
    inputs[_SLANTS] = 16 * slant // (power + 4)
    inputs[_RIPPLES] = fit // (OCTAVE * (high - low))
