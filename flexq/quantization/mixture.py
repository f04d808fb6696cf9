"""The generalized Gaussian scaled mixture model (eq. 42) as its encoder and decoder share it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from flexq.errors import UsageError
from flexq.quantization import allocation, companding, uniform
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.quantization.selection import Choice, Selector

MAX_PATTERNS = 512
MAX_DIMENSION = 4096
MAX_SCALE = 16 * STEPS_PER_OCTAVE
"""Patterns lie within 2**±16."""

LOWEST_GAIN, HIGHEST_GAIN = -36 * STEPS_PER_OCTAVE, 36 * STEPS_PER_OCTAVE
"""Gain code c > 0 stands for LOWEST_GAIN + c * gain_step, and code 0 for a vector of zeros."""

MIN_GAIN_STEP, MAX_GAIN_STEP = 4, 4 * STEPS_PER_OCTAVE

_LOADING = 1.75  # in low-rate offsets; puts 2 and 3 levels within 7% of Lloyd and Max's


@dataclass(frozen=True, eq=False)
class ScaledMixture:
    """Patterns and tables. Scales and gains are log2 in units of 1 / STEPS_PER_OCTAVE.

    All that steers parsing is in the integers, so it is the same on every machine.
    """

    shape: float
    patterns: np.ndarray  # int16 (Q, k): standard deviations at gain 1
    pattern_table: np.ndarray  # int32 (Q + 1,): cumulative counts of the pattern index
    gain_step: int
    gain_table: np.ndarray  # a Gaussian `uniform.table` of the change in gain code
    tables: np.ndarray  # `uniform.tables` of the shape
    thresholds: np.ndarray  # `allocation.thresholds`
    loading: float  # a compander of L levels is narrowed by L / (L + loading)

    @classmethod
    def build(
        cls,
        log_patterns: np.ndarray,
        shape: float,
        counts: np.ndarray,
        gain_step: int,
        gain_change: float,
        low_rate: bool,
    ) -> Self:
        """Round a trained model. `gain_change` is the RMS change between vectors, in octaves.

        `low_rate` corrects allocation and companding for few levels; the paper does not.
        """
        offset = companding.low_rate_offset(shape) if low_rate else 0.0
        return cls(
            shape=shape,
            patterns=np.rint(log_patterns * STEPS_PER_OCTAVE)
            .clip(-MAX_SCALE, MAX_SCALE)
            .astype(np.int16),
            pattern_table=uniform.cumulative(counts + 1.0),
            gain_step=gain_step,
            gain_table=uniform.table(
                math.hypot(gain_change * STEPS_PER_OCTAVE / gain_step, 0.5), 2.0
            ),
            tables=uniform.tables(shape),
            thresholds=allocation.thresholds(offset),
            loading=_LOADING * offset,
        )

    @property
    def gain_codes(self) -> int:
        """How many gain codes there are."""
        return (HIGHEST_GAIN - LOWEST_GAIN) // self.gain_step

    @cached_property
    def gain_values(self) -> np.ndarray:
        """The gain that each code stands for."""
        codes = np.arange(self.gain_codes)
        return np.exp2((LOWEST_GAIN + codes * self.gain_step) / STEPS_PER_OCTAVE) * (codes > 0)

    @cached_property
    def pattern_bits(self) -> np.ndarray:
        """The code length of each pattern index, (Q,)."""
        return uniform.lengths(self.pattern_table)

    @cached_property
    def selector(self) -> Selector:
        """The selector for this shape."""
        return Selector(self.patterns / STEPS_PER_OCTAVE, self.shape)

    @cached_property
    def _gaussian_selector(self) -> Selector:
        return Selector(self.patterns / STEPS_PER_OCTAVE, 2.0)

    def select(self, vectors: np.ndarray, criterion: str, index_weight: float = 1.0) -> Choice:
        """The pattern and gain of each of `vectors` (n, k) by "ml", "cr-mdl" or "mdi".

        `index_weight` is Gray's λ, which only "mdi" uses.
        """
        if criterion == "ml":
            return self.selector.ml(self.selector.powers(vectors))
        if criterion == "cr-mdl":
            return self.selector.cr_mdl(self.selector.powers(vectors))
        if criterion == "mdi":
            selector = self._gaussian_selector
            return selector.ml(selector.powers(vectors), index_weight * self.pattern_bits)
        raise UsageError(f"the criterion must be ml, cr-mdl or mdi, not {criterion!r}")

    def quantize_gains(self, log_gains: np.ndarray) -> np.ndarray:
        """The nearest gain codes other than 0, int64."""
        codes = np.rint((log_gains * STEPS_PER_OCTAVE - LOWEST_GAIN) / self.gain_step)
        return codes.clip(1, self.gain_codes - 1).astype(np.int64)


def best_gain_step(k: int, shape: float, criterion: str) -> int:
    """The gain step at which finer gains cost as many bits as they save, whatever the rate.

    An error e in ln h costs k ν e² / 2 nats under ML and three times that under CR-MDL.
    """
    curvature = k * shape * (3 if criterion == "cr-mdl" else 1)
    step = round(STEPS_PER_OCTAVE * math.sqrt(12 / curvature) / math.log(2))
    return min(max(step, MIN_GAIN_STEP), MAX_GAIN_STEP)
