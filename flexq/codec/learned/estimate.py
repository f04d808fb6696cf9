"""A guess at the bits of a block's indices, from its envelope alone."""

import numpy as np

from flexq.codec.learned import shaping
from flexq.codec.learned.shaping import Shaping
from flexq.jit import in_place, kernel
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.vectors.fixed_point import amplitude

_MANTISSA = 1 << 23


@kernel
def energies(measured: np.ndarray, splits: np.ndarray, rule: Shaping) -> np.ndarray:
    """Each band's energy over its squared step at step 0, without coding the envelope."""
    floor, levels = 2 * rule.floor, measured.ravel()
    indices, result = np.empty(measured.shape, np.int32), np.empty(measured.shape, np.float32)
    for at in range(len(levels)):
        indices.flat[at] = max(levels[at] - floor, 1)
    steps = shaping.shape(indices, splits, np.empty(0, np.int32), floor, 1, 0, rule).steps.ravel()
    for at in range(len(levels)):
        result.flat[at] = amplitude(int(2 * (levels[at] - steps[at])))
    return result


@in_place
def index_bits(energies: np.ndarray, edges: np.ndarray, step: float) -> float:
    """A Gaussian's rate at each band's energy, fitted to what the trellis spends on speech."""
    bits, scale = 0.0, 4 * 4.0 ** (-step / STEPS_PER_OCTAVE)
    for frame in range(len(energies)):
        for band in range(len(edges) - 1):
            ratio = scale * energies[frame, band]
            # A float's bits are a piecewise linear log2, and a parabola is most of the rest.
            word = np.float32(1 + ratio * ratio / (ratio + 1.1)).view(np.int32)
            part = (word & (_MANTISSA - 1)) * (1 / _MANTISSA)
            octaves = word * (1 / _MANTISSA) - 127 + 0.35 * part * (1 - part)
            bits += (edges[band + 1] - edges[band]) * octaves
    return bits / 2
