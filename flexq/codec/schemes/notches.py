"""A packet's step, which counts in notches: how likely each is, and the bits to expect there."""

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.learned import estimate
from flexq.jit import in_place
from flexq.quantization.constants import STEPS_PER_OCTAVE

NOTCH = STEPS_PER_OCTAVE // 4
FINEST, COARSEST = -80, 47

_START_BITS = 11  # the usual cost of split, gain and step
_SIDE_BITS = 3.25  # of pitch, envelope and details for each band, at notch 0
_SIDE_DOUBLING = 40  # notches


def table(bits: int, k: int) -> np.ndarray:
    """Cumulative counts of the notches, which peak where `bits` a channel usually put them."""
    usual = -8 - 4 * bits // min(k, 480)
    counts = np.array(
        [(1 << 40) // (40 + (at - usual) ** 2) ** 2 + 1 for at in range(FINEST, COARSEST + 1)]
    )
    spare = rc.TOTAL - len(counts)
    return np.append(0, np.cumsum(counts) * spare // counts.sum()) + np.arange(len(counts) + 1)


@in_place
def expected_bits(energies: np.ndarray, edges: np.ndarray, notch: float) -> float:
    """Roughly the bits of a packet whose channels have these `energies` (channels, bands)."""
    side = _SIDE_BITS * energies.size * 2 ** (-notch / _SIDE_DOUBLING)
    return _START_BITS + side + estimate.index_bits(energies, edges, notch * NOTCH)


@in_place
def solve(energies: np.ndarray, edges: np.ndarray, bits: float) -> float:
    """The notch, with a fraction, at which `bits` are expected. This is Newton's method."""
    notch = -12.0
    for _ in range(10):
        here = expected_bits(energies, edges, notch)
        move = (here - bits) / (here - expected_bits(energies, edges, notch + 1))
        notch = min(max(notch + min(max(move, -12), 12), FINEST), COARSEST)
        if abs(move) < 0.1:
            break
    return notch
