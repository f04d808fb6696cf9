"""Undoing a digital gain: integers that lie on an even lattice are coded by their index on it.

Unused low bits are the case of a whole gain. The lattice need not be perfect, as each distinct
value also carries its distance from it.
"""

from dataclasses import dataclass

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.lossless import numbers
from flexq.errors import StreamError
from flexq.jit import in_place

FRACTION = 24

_SEED = 48  # distinct values from which the fit grows
_LARGEST = 1 << 35


@dataclass(frozen=True)
class Lattice:
    """Point i is (i * spacing + offset) >> FRACTION, plus 1 if `truncates` and that is negative."""

    spacing: int
    offset: int  # below `spacing`
    truncates: bool

    def points(self, indices: np.ndarray) -> np.ndarray:
        """The value of each index."""
        points = (indices * self.spacing + self.offset) >> FRACTION
        return points + (self.truncates & (points < 0))

    def indices(self, values: np.ndarray) -> np.ndarray:
        """A different index for each of the rising `values`: the nearest, where that is free."""
        floors = values - (self.truncates & (values < 0))
        centres = (floors << FRACTION) + (1 << (FRACTION - 1))
        nearest = (centres - self.offset + self.spacing // 2) // self.spacing
        ranks = np.arange(len(values))
        return np.maximum.accumulate(nearest - ranks) + ranks

    def write(self, encoder: np.ndarray, values: np.ndarray) -> None:
        """Encode the lattice, and how far from it each of the distinct `values` lies."""
        for number in self.spacing, self.offset:
            rc.put_gamma(encoder, number >> FRACTION)
            rc.put_bits(encoder, number, FRACTION)
        rc.put_bits(encoder, int(self.truncates), 1)
        numbers.put_series(encoder, numbers.fold(values - self.points(self.indices(values))))


def read(decoder: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The values of `indices`, from what `Lattice.write` wrote."""
    spacing, offset = (
        rc.get_gamma(decoder) << FRACTION | rc.get_bits(decoder, FRACTION) for _ in range(2)
    )
    lattice = Lattice(spacing, offset, bool(rc.get_bits(decoder, 1)))
    distinct, which = np.unique(indices, return_inverse=True)
    reach = max(-int(distinct[0]), int(distinct[-1]), 1) * spacing
    if offset >= spacing or reach >> FRACTION > _LARGEST:
        raise StreamError("a block's gain takes its samples out of range")
    distances = numbers.unfold(numbers.get_series(decoder, len(distinct)))
    return np.clip(lattice.points(distinct) + distances, -_LARGEST, _LARGEST)[which]


def find(values: np.ndarray, counts: np.ndarray) -> Lattice | None:
    """A lattice that saves bits, for distinct rising `values` that occur `counts` times."""
    if len(values) < 2 or counts.sum() < 32:
        return None
    has_divisor = np.gcd.reduce(np.diff(values[:_SEED])) > 1  # as a rule a few values settle it
    if has_divisor and (divisor := int(np.gcd.reduce(np.diff(values)))) > 1:
        return Lattice(divisor << FRACTION, int(values[0]) % divisor << FRACTION, False)
    if len(values) < _SEED:
        return None
    first = int(np.argmax(np.convolve(np.sqrt(counts), np.ones(_SEED), "valid")))
    gaps = np.diff(values[first : first + _SEED])
    if gaps.max() == 1:
        return None
    usual = gaps[gaps <= gaps.min() + 1].mean()
    steps = np.rint(gaps / usual) if gaps.min() > 1 else np.ones(len(gaps))
    best, most_saved = None, 100.0
    for truncates in False, True:
        floors = (values - (truncates & (values < 0))).astype(np.float64)
        indices = np.zeros(len(values))
        indices[first + 1 : first + _SEED] = np.cumsum(steps)
        spacing, offset, low, high = _grow(floors, indices, first, first + _SEED)
        if spacing <= 1 or counts[low:high].sum() < 0.9 * counts.sum():
            continue
        whole = round(spacing * 2**FRACTION)
        lattice = Lattice(whole, round((offset + 0.5) % spacing * 2**FRACTION) % whole, truncates)
        misses = np.abs(values - lattice.points(lattice.indices(values)))
        saved = counts.sum() * np.log2(spacing) - 3 * np.log2(1 + misses).sum()
        if saved > most_saved:
            best, most_saved = lattice, saved
    return best


@in_place
def _grow(
    values: np.ndarray, indices: np.ndarray, low: int, high: int
) -> tuple[float, float, int, int]:
    """Spacing, offset and extent of a line through ever more of `values`, while it stays close.

    It starts from the `indices` of the values from `low` to `high`. The two extreme values stay
    out of the fit, as they may be clipped.
    """
    found = 0.0, 0.0, 0, 0
    while True:
        guess = (values[high - 1] - values[low]) / (indices[high - 1] - indices[low])
        least, most = 0.9 * guess, 1.1 * guess
        for _ in range(36):  # bisect for the slope whose largest miss is least
            spacing = (least + most) / 2
            bottom, top, lowest, highest = np.inf, -np.inf, 0, 0
            for at in range(low, high):
                miss = values[at] - spacing * indices[at]
                if miss < bottom:
                    bottom, lowest = miss, at
                if miss > top:
                    top, highest = miss, at
            least, most = (spacing, most) if highest > lowest else (least, spacing)
        if top - bottom > max(1.02, spacing / 3):
            return found
        found = spacing, (top + bottom) / 2, low, high
        if low <= 1 and high >= len(values) - 1:
            return found
        more = (high - low) // 3
        low, high = max(low - more, min(low, 1)), min(high + more, max(high, len(values) - 1))
        for at in range(low, high):
            indices[at] = np.rint((values[at] - found[1]) / spacing)
