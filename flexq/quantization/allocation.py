"""Bit allocation between scalar quantizers (eq. 33) with whole level counts, in integers alone.

Level counts come from a ladder: 1 to 32, then 16 rungs an octave. A component's next rung is due at
that rung's threshold less the component's scale. Rungs are handed out in that order, which is
eq. 33 rounded with negative rates left out, and the last few go wherever they still fit.
"""

from functools import cache

import numpy as np

from flexq.bitstream.packing import MAX_RADIX
from flexq.quantization.constants import STEPS_PER_OCTAVE

LADDER = np.array(
    [*range(1, 16), *(m << e for e in range(MAX_RADIX.bit_length() - 5) for m in range(16, 32))]
)
BIT = 1 << 14
"""Costs are log2 of a count in units of 1 / BIT, rounded up, so that they never understate it."""


def cost(count: int) -> int:
    """ceil(BIT * log2(count)), exactly."""
    twos = (count & -count).bit_length() - 1
    return twos * BIT + _odd_cost(count >> twos)


@cache
def _odd_cost(count: int) -> int:
    return (count**BIT - 1).bit_length()


@cache
def _ladder_costs() -> np.ndarray:
    return np.array([cost(int(levels)) for levels in LADDER])


def thresholds(offset: float = 0.0) -> np.ndarray:
    """When each rung but the first is due, int32, if distortion falls as 1 / (levels + offset)².

    Offset 0 is high-rate theory. `companding.low_rate_offset` fits few levels better.
    """
    saving_per_bit = -np.diff((LADDER + offset) ** -2.0) / np.diff(np.log2(LADDER))
    return np.rint(-STEPS_PER_OCTAVE / 2 * np.log2(saving_per_bit)).astype(np.int32)


def allocate(scales: np.ndarray, budget: int, thresholds: np.ndarray) -> np.ndarray:
    """Level counts, int64 (rows, k), for integer log scales (rows, k) and rising `thresholds`.

    Each row costs at most `budget`, in units of 1 / BIT, and leaves less than one bit of it.
    """
    costs = _ladder_costs()
    scales = scales.astype(np.int64)
    # The highest water level at which every rung that is due fits.
    low = np.full(len(scales), thresholds[0] - scales.max() - 1)
    high = np.full(len(scales), thresholds[-1] - scales.min())
    while (low < high).any():
        middle = (low + high + 1) // 2
        rungs = np.searchsorted(thresholds, scales + middle[:, None], "right")
        fits = costs[rungs].sum(1) <= budget
        low, high = np.where(fits, middle, low), np.where(fits, high, middle - 1)
    rungs = np.searchsorted(thresholds, scales + low[:, None], "right")

    spare = budget - costs[rungs].sum(1)
    rows = np.arange(len(scales))
    prices = np.append(np.diff(costs), budget + 1)
    due = np.append(thresholds, 0)[rungs] - scales
    for column in np.argsort(due, axis=1, kind="stable").T:
        price = prices[rungs[rows, column]]
        fits = price <= spare
        rungs[rows, column] += fits
        spare -= price * fits
    return LADDER[rungs]
