"""Envelope, shaping and trellis search as one kernel, as a packet cannot pay for several calls."""

import numpy as np
from numba import boolean

from flexq.codec.learned import envelope, shaping, trellis
from flexq.codec.learned.envelope import Envelope
from flexq.codec.learned.integer.fixed_point import OCTAVE
from flexq.codec.learned.selection import place, select
from flexq.codec.learned.shaping import Grid, Shaping
from flexq.jit import kernel
from flexq.quantization.constants import STEPS_PER_OCTAVE

_ROUGH_ERROR_BITS = 4.0  # the price of the envelope's error at step 0, if the stage allows it


@kernel
def find_grid(
    decoder: np.ndarray,
    decoding: bool,
    measured: np.ndarray,
    splits: np.ndarray,
    periods: np.ndarray,
    step: int,
    stage: Envelope,
    rule: Shaping,
) -> tuple[np.ndarray, Grid]:
    """Quantize the `measured` levels, or decode as many, and shape the steps from them."""
    step //= STEPS_PER_OCTAVE // OCTAVE
    floor, resolution = shaping.ladder(rule, step)
    # Details mend the envelope's errors, so with them it can be rough where bits are scarce.
    rough = _ROUGH_ERROR_BITS * 2 ** (-max(step, step / 4) / OCTAVE)
    price = min(max(rough, stage.least_error_bits), envelope.ERROR_BITS)
    indices, symbols = envelope.find(
        decoder, decoding, measured, periods, floor, resolution, price, stage
    )
    return symbols, shaping.shape(indices, splits, periods, floor, resolution, step, rule)


@kernel
def quantize(
    spectra: np.ndarray,
    splits: np.ndarray,
    measured: np.ndarray,
    periods: np.ndarray,
    step: int,
    stage: Envelope,
    rule: Shaping,
    states: int,
    rates: np.ndarray,
    bit_weight: float,
) -> tuple[np.ndarray, Grid, np.ndarray, np.ndarray]:
    """The envelope's symbols, the grid, the indices, and their local levels."""
    symbols, grid = find_grid(
        np.empty(0, np.uint64), boolean(False), measured, splits, periods, step, stage, rule
    )
    inverse = shaping.inverse(grid.steps, grid.ratios)
    scaled, levels = select(spectra, splits, stage.edges, inverse)
    indices = trellis.search(states, scaled, levels, rates, bit_weight)
    return symbols, grid, indices, levels


@kernel
def values_of(
    states: int, indices: np.ndarray, splits: np.ndarray, edges: np.ndarray, grid: Grid
) -> np.ndarray:
    """The values (frames, k), in steps, that the `indices` of `quantize` stand for."""
    inverse = shaping.inverse(grid.steps, grid.ratios)
    return place(trellis.points(states, indices), edges[-1], splits, edges, inverse)


@kernel
def trial(
    counter: np.ndarray,
    spectra: np.ndarray,
    splits: np.ndarray,
    measured: np.ndarray,
    periods: np.ndarray,
    step: int,
    stage: Envelope,
    rule: Shaping,
    states: int,
    rates: np.ndarray,
    bit_weight: float,
) -> tuple[float, int]:
    """Write the envelope alone. Returns the indices' expected bits, and how many are not 0."""
    symbols, _, indices, levels = quantize(
        spectra, splits, measured, periods, step, stage, rule, states, rates, bit_weight
    )
    envelope.write(counter, symbols, stage.tables)
    nonzero = 0
    for index in indices:
        nonzero += index != 0
    return trellis.expected_bits(states, indices, levels, rates), nonzero
