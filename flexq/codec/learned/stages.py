"""The stages of coding for the ear that come before the context model, joined into kernels.

Spectra are (frames, k) with a loudness of about 1, and `step` is a step code.
"""

from typing import NamedTuple

import numpy as np
from numba import boolean

from flexq.codec.coder import STEPS_PER_OCTAVE
from flexq.codec.learned import envelope, shaping, trellis
from flexq.codec.learned.fixed_point import OCTAVE
from flexq.codec.learned.selection import select
from flexq.jit import kernel


class Kit(NamedTuple):
    """A model's part, as kernels take it."""

    edges: np.ndarray
    rule: shaping.Shaping
    envelope: np.ndarray
    tables: np.ndarray
    states: int
    rates: np.ndarray


class Grid(NamedTuple):
    """A coded envelope and the steps that follow from it, each (frames, bands)."""

    levels: np.ndarray
    steps: np.ndarray
    ratios: np.ndarray
    resolution: int


@kernel
def code_envelope(
    coder: np.ndarray,
    decoding: bool,
    kit: Kit,
    measured: np.ndarray,
    splits: np.ndarray,
    step: int,
    examples: np.ndarray,
) -> Grid:
    """Encode the `measured` levels, or decode as many, and shape the steps from them."""
    step //= STEPS_PER_OCTAVE // OCTAVE
    floor, resolution = shaping.ladder(kit.rule, step)
    indices = envelope.code(
        coder, decoding, measured, floor, resolution, kit.edges, kit.envelope, kit.tables, examples
    )
    levels, steps, ratios = shaping.shape(indices, splits, floor, resolution, step, kit.rule)
    return Grid(levels, steps, ratios, resolution)


@kernel
def quantize(
    encoder: np.ndarray,
    kit: Kit,
    spectra: np.ndarray,
    splits: np.ndarray,
    measured: np.ndarray,
    step: int,
    bit_weight: float,
    examples: np.ndarray,
) -> tuple[Grid, np.ndarray, np.ndarray, float]:
    """Encode the envelope, shape the steps and search the trellis.

    Returns the grid, the indices, their local levels, and the bits that the search expects of them.
    """
    grid = code_envelope(encoder, boolean(False), kit, measured, splits, step, examples)
    inverse_steps = shaping.inverse(grid.steps, grid.ratios)
    scaled, levels = select(spectra, splits, kit.edges, inverse_steps)
    indices = trellis.search(kit.states, scaled, levels, kit.rates, bit_weight)
    return grid, indices, levels, trellis.expected_bits(kit.states, indices, levels, kit.rates)
