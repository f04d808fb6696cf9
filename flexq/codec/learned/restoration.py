"""Restoration: a network turns decoded values into the spectra that sound most like the original.

It sees four bins at once, with the rows before and after. It moves each nonzero value within its
cell, fills zeros with noise, and filters along frequency, which shapes the row in time. It steers
no parsing.

Zeros that have no nonzero neighbour share one noise level. Left free, the network gathers the noise
in every fourth bin: band energies come out steadier, and the sound is a buzz.

From the second generation on, a run of groups with no nonzero value near them shares one evaluation
of the network, so that an empty band costs little more than its noise.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from flexq.codec.learned import restoration_inputs
from flexq.codec.learned.convolution import ROWS, evaluate_rows, pack
from flexq.codec.learned.neighbourhood import PAD
from flexq.codec.learned.network import NO_EXAMPLES, ONE, read_network
from flexq.codec.learned.restoration_inputs import GROUP, INPUTS, LOUD, RATIO, USED, Sight
from flexq.codec.learned.shaping import SILENT, Grid
from flexq.codec.model.file import Model
from flexq.jit import inline, shared_kernel
from flexq.vectors.fixed_point import OCTAVE, amplitude
from flexq.vectors.lanes import LANE, WIDTH, load, minimum, shuffler, store
from flexq.vectors.reals import Reals, amplitudes, clamp, fetch, if_positive, magnitude, spread

MOVES, SKIRTS, NOISE, TILT, FOCUS = 0, 4, 8, 9, 10
"""Outputs: four moves, four noise levels for zeros beside a nonzero value, the noise level of the
other zeros, and the filter's taps for the next bins and (noise aside) the ones after."""

MOVE_UNIT, TAP_UNIT = 1 / (4 * ONE), 1 / (8 * ONE)
MAX_MOVE, MAX_NOISE, MAX_TAP = 4 * ONE, 2 * OCTAVE, 4 * ONE
TAP_REACH = 2
"""The filter sees values clipped to this many steps, which bounds its effect on large ones."""

# Sixteen steps of the generator of noise, each as a factor and a term modulo 2**64. They are
# unsigned, because numba lets the optimizer assume that signed numbers never overflow.
_FACTORS = np.cumprod(np.full(WIDTH, 6364136223846793005, np.uint64))
_TERMS = np.uint64(1442695040888963407) * np.cumsum(np.append(np.uint64(1), _FACTORS[:-1]))

# Outputs lie in three rows, with four of each group in each. These give a bin its group's.
_CONTROLS = 3
_noise, _tilt, _focus = (shuffler(LANE & -GROUP | at % GROUP) for at in (NOISE, TILT, FOCUS))


class Restoration(NamedTuple):
    """This stage of a model. `examples` has a row of inputs for each four bins."""

    network: np.ndarray
    places: np.ndarray  # from `locate`
    stride: int  # the most bins that share the network's outputs
    lowest: int = 0  # the bins below this are left to another stage, and come out undefined
    examples: np.ndarray = NO_EXAMPLES


def read_restoration(
    model: Model, part: str, edges: np.ndarray, max_split: int, lowest: int
) -> Restoration:
    """The stage in a model's part, for the bins from `lowest` on."""
    name = f"{part}.restoration"
    read_network(model, name, [INPUTS])
    weights, biases = (
        [model.arrays[f"{name}.{kind}{at}"][0] for at in range(model.arrays[f"{name}.layers"])]
        for kind in ("weights", "biases")
    )
    weights[0] = weights[0][:, :USED]
    weights[-1], biases[-1] = weights[-1][:WIDTH], biases[-1][:WIDTH]
    network = pack([(each[:, None], bias) for each, bias in zip(weights, biases, strict=True)])
    places = restoration_inputs.locate(edges, max_split)
    return Restoration(network, places, model.forms.shared_bins, lowest)


@shared_kernel
def restore(
    values: np.ndarray,
    splits: np.ndarray,
    edges: np.ndarray,
    grid: Grid,
    stage: Restoration,
    skipped: int,
) -> np.ndarray:
    """Spectra, float32 (frames, k), from `values` in steps, but for the `skipped` first frames."""
    (frames, k), (network, places, stride, lowest, examples) = values.shape, stage
    spectra = np.empty((frames + 1, k), np.float32)  # with room for what the last row spills
    sight = restoration_inputs.new_sight(k, len(edges) - 1)
    inputs, chosen = np.empty((k // GROUP + ROWS, INPUTS), np.int16), np.empty(k // GROUP, np.int64)
    controls, signs = np.zeros((_CONTROLS, k + 2 * WIDTH), np.int16), np.zeros(k + WIDTH, np.int32)
    gains, filled = np.zeros(k + 2 * WIDTH, np.float32), np.zeros(k + 3 * PAD, np.float32)
    for frame in range(skipped, frames):
        split = int64(splits[frame])
        seed, activity = restoration_inputs.see_frame(
            sight, values[frame], frame, split, edges, grid
        )
        for first in range(0, k, WIDTH):
            for at in range(WIDTH):
                signs[np.uint64(first + at)] = int64(seed * _FACTORS[at] + _TERMS[at]) >> 63
            seed = seed * _FACTORS[-1] + _TERMS[-1]
        for band in range(len(edges) - 1):
            level = grid.levels[frame, band]
            gain = amplitude(min(grid.steps[frame, band], level + LOUD)) * (level > SILENT)
            spread(gains, edges[band] >> split, edges[band + 1] >> split, gain)

        # The filter needs the bin below the lowest, from a group that shares with none before it.
        length, first = k >> split, max(((lowest >> split) & -stride) - GROUP, 0)
        for start in range(0, k, length):
            restoration_inputs.see_row(
                sight, values, splits, frame, start, activity, grid.resolution
            )
            count = restoration_inputs.gather(
                sight, places[split], first, length, stride, inputs, chosen
            )
            outputs = evaluate_rows(network, inputs[: count + -count % ROWS])
            for at in range(first, length, GROUP):
                row = chosen[np.uint64(at // GROUP)]
                for kind in range(_CONTROLS):
                    four = load(outputs, row * WIDTH + kind * GROUP)
                    store(controls, kind * controls.shape[1] + at, four)
                for column in range(INPUTS if len(examples) else 0):
                    examples[(frame * k + start + at) // GROUP, column] = inputs[row, column]
            _fill(filled, sight, controls, signs[start:], first, length)
            for at in range(first, length, WIDTH):
                result = _filtered(filled, sight.values, controls, at) * fetch(gains, at)
                store(spectra, frame * k + start + at, result)
    return spectra[:frames]


@inline
def _fill(
    filled: np.ndarray,
    sight: Sight,
    controls: np.ndarray,
    signs: np.ndarray,
    first: int,
    length: int,
) -> None:
    """Move a row's values within their cells, and put noise in place of its zeros."""
    for at in range(first, length, WIDTH):
        value, shared = fetch(sight.values, PAD + at), load(controls[NOISE // GROUP], at)
        is_skirt = minimum(load(sight.sizes, PAD + at - 1) + load(sight.sizes, PAD + at + 1), 1)
        level = _noise(shared, shared)
        level = (level + (load(controls[SKIRTS // GROUP], at) - level) * is_skirt) >> 1
        noise = amplitudes(minimum(level, MAX_NOISE) + minimum(load(sight.traits[RATIO], at), 0))
        move = clamp(fetch(controls[MOVES // GROUP], at), -MAX_MOVE, MAX_MOVE) * MOVE_UNIT
        moved = value + clamp(value, -1, 1) * move
        either = if_positive(magnitude(value), moved, noise * (fetch(signs, at) * -2 - 1))
        store(filled, PAD + at, either)
    filled[PAD + length] = 0


@inline
def _filtered(filled: np.ndarray, values: np.ndarray, controls: np.ndarray, at: int) -> Reals:
    shared = load(controls[TILT // GROUP], at)
    beside = clamp(_tilt(shared, shared), -MAX_TAP, MAX_TAP) * _near(filled, at, 1)
    further = clamp(_focus(shared, shared), -MAX_TAP, MAX_TAP) * _near(values, at, 2)
    return fetch(filled, PAD + at) + (beside + further) * TAP_UNIT


@inline
def _near(row: np.ndarray, at: int, apart: int) -> Reals:
    below, above = fetch(row, PAD + at - apart), fetch(row, PAD + at + apart)
    return clamp(below, -TAP_REACH, TAP_REACH) + clamp(above, -TAP_REACH, TAP_REACH)
