"""Constrained-entropy coding with a scaled mixture: side information, then uniform steps.

Each vector starts with a flag that says whether it is all zeros. If not, its pattern, its change
in gain code and its k indices follow. A `step` is log2 of the quantizer's step in 1 / 256.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.errors import StreamError
from flexq.jit import in_place, inline, kernel
from flexq.quantization import uniform
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.quantization.mixture import LOWEST_GAIN, MAX_SCALE, ScaledMixture
from flexq.quantization.uniform import TABLE_SPACING, get_index, locate, put_index

BIT_PRICE = math.log(2) / 6
"""The squared error that one bit is worth at high rate, in squared steps."""

_SAME = rc.TOTAL // 16 * 15  # the share of a flag that repeats the last one
_CURVE_START = uniform.NARROWEST - MAX_SCALE
_CURVE_POINTS = 256
_CURVE_SPACING = STEPS_PER_OCTAVE // 4


class Tables(NamedTuple):
    """A mixture as the kernels take it. The last row of `cumulative` is the gain's."""

    patterns: np.ndarray
    pattern_table: np.ndarray
    pattern_bits: np.ndarray
    gain_step: int
    gain_codes: int
    cumulative: np.ndarray
    guesses: np.ndarray
    lengths: np.ndarray
    rounding: np.ndarray  # (TABLES,): added to a magnitude before it is rounded down


class EntropyCoder:
    """Quantizes, writes and reads vectors.

    With `dead_zone`, a value near a cell's edge goes to the inner cell if the bits saved are worth
    more than the error. Without it, values round to the nearest as in the paper.
    """

    def __init__(self, mixture: ScaledMixture, dead_zone: bool) -> None:
        self.mixture = mixture
        cumulative = np.vstack([mixture.tables, mixture.gain_table])
        lengths = uniform.lengths(cumulative)
        rounding = np.full(uniform.TABLES, 0.5)
        if dead_zone:
            rounding -= BIT_PRICE / 2 * (lengths[:-1, 1] - lengths[:-1, 0]).clip(0, 7)
        self.tables = Tables(
            mixture.patterns.copy(),
            mixture.pattern_table.copy(),
            mixture.pattern_bits,
            mixture.gain_step,
            mixture.gain_codes,
            cumulative,
            uniform.guesses(cumulative),
            lengths,
            rounding,
        )

    def quantize(
        self, vectors: np.ndarray, patterns: np.ndarray, gains: np.ndarray, step: int
    ) -> Indices:
        """Quantize `vectors` (n, k), given their patterns and gain codes (n,)."""
        gains = gains.copy()
        indices = _quantize(self.tables, vectors, patterns, gains, step)
        return Indices(self.tables, step, patterns, gains, indices)

    def read(self, decoder: np.ndarray, count: int, step: int) -> Indices:
        """The inverse of `Indices.write`."""
        patterns, gains = np.zeros((2, count), np.int64)
        indices = np.zeros((count, self.mixture.patterns.shape[1]), np.int64)
        if not _read(self.tables, decoder, step, patterns, gains, indices):
            raise StreamError("a gain is out of range")
        return Indices(self.tables, step, patterns, gains, indices)

    def side_bits(self, patterns: np.ndarray, gains: np.ndarray) -> float:
        """The mean bits that vectors spend on these patterns and gain codes (n,)."""
        flag = rc.PRECISION - math.log2(_SAME)
        gain = _gain_bits(self.tables.lengths, np.diff(gains)) / len(gains)
        return float(flag + self.tables.pattern_bits[patterns].mean() + gain)

    def estimate(
        self, peaks: np.ndarray, patterns: np.ndarray, gains: np.ndarray, step: int
    ) -> float:
        """The bits of vectors that follow their model and have the largest magnitudes `peaks`."""
        return _estimate(self._curves, peaks, patterns, gains, self.mixture.gain_step, step)

    @cached_property
    def _curves(self) -> np.ndarray:
        """(Q, points): a vector's mean bits against its gain over the step."""
        tables = self.tables
        reach = MAX_SCALE // TABLE_SPACING
        stride = _CURVE_SPACING // TABLE_SPACING
        offsets = np.arange(2 * reach + 1)[:, None] + stride * np.arange(_CURVE_POINTS)
        scales = _CURVE_START - MAX_SCALE + TABLE_SPACING * np.arange(offsets.max() + 1)
        bits = uniform.expected_bits(tables.cumulative, tables.lengths, scales)
        rows = (tables.patterns + (MAX_SCALE + TABLE_SPACING // 2)) // TABLE_SPACING
        histograms = np.array([np.bincount(row, minlength=len(offsets)) for row in rows], float)
        gain_bits = np.diff(tables.cumulative[-1]) @ tables.lengths[-1] / rc.TOTAL
        return histograms @ bits[offsets] + tables.pattern_bits[:, None] + gain_bits


@dataclass(frozen=True, eq=False)
class Indices:
    """Quantized vectors. A vector of zeros has gain code 0."""

    tables: Tables
    step: int
    patterns: np.ndarray
    gains: np.ndarray
    indices: np.ndarray

    def write(self, encoder: np.ndarray) -> None:
        """Append to a range encoder."""
        _write(self.tables, encoder, self.step, self.patterns, self.gains, self.indices)

    def values(self, dtype: type = np.float64) -> np.ndarray:
        """The quantized vectors, (n, k)."""
        values: np.ndarray = self.indices.astype(dtype)
        values *= 2 ** (self.step / STEPS_PER_OCTAVE)
        return values


@inline
def first_gain(gain_step: int, step: int) -> int:
    """The gain code that the first change is counted from."""
    return (step - LOWEST_GAIN) // gain_step


@inline
def index_of(x: float, rounding: float) -> int:
    """The index of a value given in steps."""
    return int(x + math.copysign(rounding, x))


@kernel
def _quantize(
    tables: Tables, vectors: np.ndarray, patterns: np.ndarray, gains: np.ndarray, step: int
) -> np.ndarray:
    indices = np.zeros(vectors.shape, np.int64)
    per_step, rounding = 2.0 ** (-step / STEPS_PER_OCTAVE), tables.rounding
    for n in range(len(vectors)):
        if gains[n]:
            pattern, level = tables.patterns[patterns[n]], LOWEST_GAIN - step
            level += gains[n] * tables.gain_step
            seen = 0
            for i in range(len(pattern)):
                row, shift = locate(pattern[i] + level)
                offset = 0.5 if shift else rounding[np.uint64(row)]
                indices[n, i] = index = index_of(vectors[n, i] * per_step, offset)
                seen |= index
            if not seen:
                gains[n] = 0
    return indices


@in_place
def _write(
    tables: Tables,
    encoder: np.ndarray,
    step: int,
    patterns: np.ndarray,
    gains: np.ndarray,
    indices: np.ndarray,
) -> None:
    cumulative = tables.cumulative
    coded, gain = False, first_gain(tables.gain_step, step)
    for n in range(len(indices)):
        if coded == (gains[n] > 0):
            rc.put(encoder, 0, _SAME)
        else:
            rc.put(encoder, _SAME, rc.TOTAL - _SAME)
            coded = not coded
        if coded:
            rc.put_symbol(encoder, tables.pattern_table, patterns[n])
            put_index(encoder, cumulative, uniform.TABLES, 0, gains[n] - gain)
            gain = gains[n]
            pattern = tables.patterns[patterns[n]]
            level = LOWEST_GAIN + gain * tables.gain_step - step
            for i in range(len(pattern)):
                row, shift = locate(pattern[i] + level)
                put_index(encoder, cumulative, row, shift, indices[n, i])


@in_place
def _read(
    tables: Tables,
    decoder: np.ndarray,
    step: int,
    patterns: np.ndarray,
    gains: np.ndarray,
    indices: np.ndarray,
) -> bool:
    cumulative, guesses = tables.cumulative, tables.guesses
    coded, gain = False, first_gain(tables.gain_step, step)
    for n in range(len(indices)):
        if rc.peek(decoder) < _SAME:
            rc.take(decoder, 0, _SAME)
        else:
            rc.take(decoder, _SAME, rc.TOTAL - _SAME)
            coded = not coded
        if coded:
            patterns[n] = rc.get_symbol(decoder, tables.pattern_table)
            gain += get_index(decoder, cumulative, guesses, uniform.TABLES, 0)
            if not 0 < gain < tables.gain_codes:
                return False
            gains[n] = gain
            pattern = tables.patterns[patterns[n]]
            level = LOWEST_GAIN + gain * tables.gain_step - step
            for i in range(len(pattern)):
                row, shift = locate(pattern[i] + level)
                indices[n, i] = get_index(decoder, cumulative, guesses, row, shift)
    return True


@in_place
def _gain_bits(lengths: np.ndarray, changes: np.ndarray) -> float:
    bits = 0.0
    for change in changes:
        bits += uniform.index_bits(lengths, uniform.TABLES, 0, change)
    return bits


@in_place
def _estimate(
    curves: np.ndarray,
    peaks: np.ndarray,
    patterns: np.ndarray,
    gains: np.ndarray,
    gain_step: int,
    step: int,
) -> float:
    bits, smallest = 0.0, 0.6 * 2.0 ** (step / STEPS_PER_OCTAVE)
    for n in range(len(peaks)):
        if peaks[n] > smallest:
            level = LOWEST_GAIN + gains[n] * gain_step - step
            position = max(level - _CURVE_START, 0) / _CURVE_SPACING
            point = min(int(position), _CURVE_POINTS - 2)
            curve = curves[patterns[n]]
            bits += curve[point] + (position - point) * (curve[point + 1] - curve[point])
    return bits
