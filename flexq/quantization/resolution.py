"""Constrained-resolution coding with a scaled mixture: the same bits for every vector.

A vector is one record of `bitstream.packing`: its pattern, its gain code and its k indices.
"""

import math
from functools import cached_property

import numpy as np

from flexq.bitstream import packing
from flexq.errors import LimitError
from flexq.quantization import allocation, companding
from flexq.quantization.constants import MAX_BITS_PER_SAMPLE, STEPS_PER_OCTAVE
from flexq.quantization.mixture import ScaledMixture


def bit_limits(mixture: ScaledMixture) -> tuple[int, int]:
    """The fewest and the most bits that a vector can take."""
    side = math.ceil(side_bits(mixture))
    return side + 1, side + MAX_BITS_PER_SAMPLE * mixture.patterns.shape[1]


def side_bits(mixture: ScaledMixture) -> float:
    """The bits of a vector's pattern and gain."""
    return _side_cost(mixture) / allocation.BIT


def _side_cost(mixture: ScaledMixture) -> int:
    return allocation.cost(len(mixture.patterns)) + allocation.cost(mixture.gain_codes)


class ResolutionCoder:
    """Codes each vector, side information included, in `bits` bits."""

    def __init__(self, mixture: ScaledMixture, bits: int) -> None:
        fewest, most = bit_limits(mixture)
        if not fewest <= bits <= most:
            raise LimitError(f"a vector takes from {fewest} to {most} bits, not {bits}")
        self.mixture, self.bits = mixture, bits
        budget = bits * allocation.BIT - _side_cost(mixture)
        self.levels = allocation.allocate(mixture.patterns, budget, mixture.thresholds)
        side = np.tile([len(self.levels), mixture.gain_codes], (len(self.levels), 1))
        self.radices = np.hstack([side, self.levels])
        self.compander = companding.compander(mixture.shape)
        narrowing = self.levels / (self.levels + mixture.loading)
        self.widths = (
            np.exp2(mixture.patterns / STEPS_PER_OCTAVE) * narrowing * self.compander.width
        )

    @cached_property
    def noise_shares(self) -> np.ndarray:
        """Roughly the share of each component's energy that quantizing loses, float32 (Q, k)."""
        offset = companding.low_rate_offset(self.mixture.shape)
        return np.square((self.levels.mean() + offset) / (self.levels + offset), dtype=np.float32)

    def quantize(self, vectors: np.ndarray, patterns: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """The records, int64 (n, 2 + k), of `vectors` (n, k) with these patterns and gain codes."""
        records = np.zeros((len(vectors), self.radices.shape[1]), np.int64)
        records[:, 0], records[:, 1] = patterns, gains * vectors.any(1)
        companding.compress(
            vectors,
            patterns,
            self.mixture.gain_values[records[:, 1]],
            self.widths,
            self.levels,
            self.compander.beyond,
            records[:, 2:],
        )
        return records

    def values(self, records: np.ndarray, vectors: np.ndarray) -> None:
        """The inverse of `quantize`, into `vectors` (n, k) of zeros."""
        companding.expand(
            records[:, 2:],
            records[:, 0],
            self.mixture.gain_values[records[:, 1]],
            self.widths,
            self.levels,
            self.compander,
            vectors,
        )

    def write(self, records: np.ndarray, data: np.ndarray, start: int, stride: int) -> None:
        """Pack record n into the zero bytes `data` at bit start + n * stride."""
        packing.pack(data, start, stride, self.bits, self.radices, records)

    def read(self, data: np.ndarray, start: int, stride: int, count: int) -> np.ndarray:
        """The inverse of `write`."""
        return packing.unpack(data, start, stride, self.bits, self.radices, count)
