"""Restoration: a network turns decoded values into the spectra that sound most like the original.

It sees four bins at once, with the rows before and after. It moves each nonzero value within its
cell, fills zeros with noise, and filters along frequency, which shapes the row in time. It steers
no parsing.

Zeros that have no nonzero neighbour share one noise level. Left free, the network gathers the noise
in every fourth bin: band energies come out steadier, and the sound is a buzz.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned.integer.fixed_point import OCTAVE, amplitude, bound, log
from flexq.codec.learned.integer.lanes import WIDTH, Lanes, load, replace, shuffler, splat, store
from flexq.codec.learned.integer.network import NO_EXAMPLES, ONE, SCRATCH, evaluate, feed
from flexq.codec.learned.neighbourhood import PAD, change, resample, rows_around
from flexq.codec.learned.shaping import SILENT, Grid
from flexq.jit import inline, kernel

INPUTS = 6 * WIDTH
GROUP = 4
MOVES, SKIRTS, NOISE, TILT, FOCUS = 0, 4, 8, 9, 10
"""Outputs: four moves, four noise levels for zeros beside a nonzero value, the noise level of the
other zeros, and the filter's taps for the next bins and (noise aside) the ones after."""

MOVE_UNIT, TAP_UNIT = 1 / (4 * ONE), 1 / (8 * ONE)
MAX_MOVE, MAX_NOISE, MAX_TAP = 4 * ONE, 2 * OCTAVE, 4 * ONE
TAP_REACH = 2
"""The filter sees values clipped to this many steps, which bounds its effect on large ones."""

LOUD = 5 * OCTAVE  # larger magnitudes and ratios all look the same

# Rows of the array that spreads a frame's bands over its bins.
_BAND, _RATIO, _FOUND, _FROM_LAST, _TO_NEXT = range(5)
_pairs = shuffler([*range(GROUP), *range(WIDTH, WIDTH + GROUP), *range(2 * GROUP)])
_halves = shuffler([*range(2 * GROUP), *range(WIDTH, WIDTH + 2 * GROUP)])


class Restoration(NamedTuple):
    """This stage of a model. `examples` has a row of inputs for each four bins."""

    network: np.ndarray
    lowest: int = 0  # the bins below this are left to another stage, and come out undefined
    examples: np.ndarray = NO_EXAMPLES


@kernel
def restore(
    values: np.ndarray, splits: np.ndarray, edges: np.ndarray, grid: Grid, stage: Restoration
) -> np.ndarray:
    """Spectra, float32 (frames, k), from `values` in steps."""
    network, lowest, examples = stage
    levels, steps, resolution = grid.levels, grid.steps, grid.resolution
    frames, k = values.shape
    spectra = np.empty((frames, k), np.float32)
    scratch = np.empty(SCRATCH, np.int16)
    per_bin = np.zeros((8, k + 2 * PAD), np.int32)
    sizes, before, after = per_bin[5], per_bin[6], per_bin[7]
    floats = np.zeros((4, k + 2 * GROUP), np.float32)
    filled, plain, tilts, focuses = floats[0], floats[1], floats[2], floats[3]
    nonzeros = np.empty(len(edges) - 1, np.int64)
    gains = np.empty(len(edges) - 1, np.float32)
    band_inputs = np.empty(WIDTH * len(gains), np.int32)

    for frame in range(frames):
        split = int64(splits[frame])
        length = k >> split
        seed = _survey(values[frame], frame, split, edges, levels, steps, per_bin, nonzeros)
        activity = 0
        for band in range(len(gains)):
            level = levels[frame, band]
            gains[band] = amplitude(min(steps[frame, band], level + LOUD)) * (level > SILENT)
            activity += nonzeros[band]
            store(band_inputs, WIDTH * band, _band_inputs(levels, frame, band, edges, nonzeros))

        for start in range(0, k, length):
            row, last, following = rows_around(values, splits, frame, start)
            for target, source in ((sizes, row), (before, last), (after, following)):
                _gather(target, source, length)
            place = (
                split * OCTAVE,
                ONE * start // k,
                ONE * (frame + start > 0),
                ONE * (frame + 1 < frames or start + length < k),
                resolution * 4,
            )
            row_lanes = replace(_row_inputs(row, split, activity), 3, place)

            skipped = max((lowest >> split) - GROUP, 0) // GROUP * GROUP
            for _ in range(skipped):
                seed = _next(seed)
            for first in range(skipped, length, GROUP):
                band = per_bin[_BAND, min(first + 1, length - 1)]
                own = _pairs(load(per_bin[_RATIO], first), load(per_bin[_FOUND], first))
                moving = _pairs(load(per_bin[_FROM_LAST], first), load(per_bin[_TO_NEXT], first))
                feed(scratch, 0, load(sizes, PAD + first - 6))
                feed(scratch, 1, load(before, PAD + first - 6))
                feed(scratch, 2, load(after, PAD + first - 6))
                feed(scratch, 3, _halves(own, moving))
                feed(
                    scratch, 4, _placed(load(band_inputs, WIDTH * band), edges, band, first, split)
                )
                feed(scratch, 5, row_lanes)
                outputs = scratch[evaluate(network, scratch, first & GROUP) :]
                if len(examples):
                    for column in range(INPUTS):
                        examples[(frame * k + start + first) // GROUP, column] = scratch[column]

                for offset in range(min(GROUP, length - first)):
                    at = uint64(first + offset)
                    seed = _next(seed)
                    is_skirt = sizes[at + uint64(PAD - 1)] + sizes[at + uint64(PAD + 1)] > 0
                    level = outputs[uint64(SKIRTS + offset if is_skirt else NOISE)] >> 1
                    noise = amplitude(min(level, MAX_NOISE) + min(per_bin[_RATIO, at], 0))
                    noise *= np.float32(2 * int64(seed >> uint64(63)) - 1)
                    value = row[at]
                    move = bound(outputs[uint64(MOVES + offset)], -MAX_MOVE, MAX_MOVE)
                    moved = np.float32(value) + np.float32(np.sign(value) * move * MOVE_UNIT)
                    filled[at + uint64(2)] = moved + noise * np.float32(value == 0)
                    plain[at + uint64(2)] = bound(value, -TAP_REACH, TAP_REACH)
                    tilts[at] = bound(outputs[TILT], -MAX_TAP, MAX_TAP)
                    focuses[at] = bound(outputs[FOCUS], -MAX_TAP, MAX_TAP)

            result, reach = spectra[frame, start : start + length], np.float32(TAP_REACH)
            filled[length + 2] = plain[length + 2] = plain[length + 3] = 0
            for place_in_row in range(length):
                below, above = filled[place_in_row + 1], filled[place_in_row + 3]
                beside = min(max(below, -reach), reach) + min(max(above, -reach), reach)
                further = plain[place_in_row] + plain[place_in_row + 4]
                spread = tilts[place_in_row] * beside + focuses[place_in_row] * further
                result[place_in_row] = filled[place_in_row + 2] + np.float32(TAP_UNIT) * spread
            for place_in_row in range(length):
                result[place_in_row] *= gains[uint64(per_bin[_BAND, place_in_row])]
    return spectra


@inline
def _next(seed: int) -> int:
    return seed * uint64(6364136223846793005) + uint64(1442695040888963407)


@inline
def _survey(
    values: np.ndarray,
    frame: int,
    split: int,
    edges: np.ndarray,
    levels: np.ndarray,
    steps: np.ndarray,
    per_bin: np.ndarray,
    nonzeros: np.ndarray,
) -> int:
    """Compare a frame's values with its envelope, band by band. Returns the seed of its noise."""
    length = len(values) >> split
    seed = uint64(frame)
    for band in range(len(nonzeros)):
        low, high = edges[band] >> split, edges[band + 1] >> split
        energy = nonzero = 0
        for start in range(0, len(values), length):
            for at in range(start + low, start + high):
                size = min(abs(int64(values[uint64(at)])), 1 << 20)
                energy += size * size
                nonzero += size != 0
        nonzeros[band] = nonzero
        seed = seed * uint64(1_000_003) + uint64(levels[frame, band] - SILENT + energy)
        ratio = levels[frame, band] - steps[frame, band]
        found = (log(16 * energy + 1) - log(16 * (edges[band + 1] - edges[band]))) >> 1
        found = bound(found - max(ratio, -LOUD), -3 * OCTAVE, OCTAVE) if energy else -3 * OCTAVE
        inputs = (
            band,
            bound(ratio, -LOUD, LOUD),
            found,
            change(levels, frame, band, -1, 0),
            change(levels, frame, band, 1, 0),
        )
        for kind in range(len(inputs)):
            for at in range(low, high + GROUP, WIDTH):  # the next band overwrites the spill
                store(per_bin[kind], at, splat(inputs[kind]))
    return seed


@inline
def _gather(sizes: np.ndarray, row: np.ndarray, length: int) -> None:
    """The padded magnitudes of `row`, at the resolution of a row of `length` bins."""
    for at in range(len(row)):
        sizes[PAD + at] = min(log(1 + abs(int64(row[at]))), LOUD)
    resample(sizes, len(row), length)


@inline
def _row_inputs(row: np.ndarray, split: int, activity: int) -> Lanes:
    """A row's correlation at two lags, which tells its shape in time, and its share of activity."""
    power = first_lag = second_lag = nonzero = one_back = two_back = int64(0)
    for at in range(len(row)):
        small = bound(row[at], -3, 3)
        power += small * small
        first_lag += small * one_back
        second_lag += small * two_back
        nonzero += small != 0
        two_back, one_back = one_back, small
    inputs = (
        4 * ONE * first_lag // (power + 16),
        4 * ONE * second_lag // (power + 16),
        log((nonzero << split) + 4) - log(activity + 4),
    )
    return replace(splat(0), 0, inputs)


@inline
def _band_inputs(
    levels: np.ndarray,
    frame: int,
    band: int,
    edges: np.ndarray,
    nonzeros: np.ndarray,
) -> Lanes:
    """The envelope around a band, with three lanes left for `_placed`."""
    width = edges[band + 1] - edges[band]
    inputs = (
        change(levels, frame, band, 0, -2),
        change(levels, frame, band, 0, -1),
        change(levels, frame, band, 0, 1),
        change(levels, frame, band, 0, 2),
        change(levels, frame, band, -1, -1),
        change(levels, frame, band, -1, 1),
        change(levels, frame, band, 1, -1),
        change(levels, frame, band, 1, 1),
        change(levels, frame, band, -2, 0),
        change(levels, frame, band, 2, 0),
        0,
        log(width) - 4 * OCTAVE,
        0,
        max(levels[frame, band] >> 1, -8 * OCTAVE),
        ONE - ONE * nonzeros[band] // width,
    )
    return replace(splat(0), 0, inputs)


@inline
def _placed(inputs: Lanes, edges: np.ndarray, band: int, first: int, split: int) -> Lanes:
    """A band's inputs, with where the group that starts at bin `first` lies."""
    low, width = edges[band], edges[band + 1] - edges[band]
    inputs = replace(inputs, 10, (2 * ONE * (((first + 2) << split) - low) // width - ONE,))
    inputs = replace(inputs, 12, (log(4 + (first << split)) - 6 * OCTAVE,))
    return replace(inputs, 15, (ONE * ((first + GROUP) << split >= edges[-1]),))
