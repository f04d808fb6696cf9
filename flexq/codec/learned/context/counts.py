"""The distributions of `distribution`, as a table that is searched without a branch.

A row holds the cumulative counts of 31 cells, for one kind of quantizer, one scale and one mean.
The outermost cells are escapes. A negative mean uses the row of the positive one, mirrored. The
rows of one mean lie together, so that those of quiet groups stay in the processor's cache.
"""

import numpy as np
from numba import int64, uint64

from flexq.bitstream import range_coder as rc
from flexq.codec.learned import distribution as dist
from flexq.codec.learned.network import ONE
from flexq.jit import inline, kernel
from flexq.vectors.fixed_point import bound
from flexq.vectors.lanes import WIDTH
from flexq.vectors.shorts import count_up_to

EVEN, ODD, PLAIN = KINDS = range(3)
"""Around 0, each quantizer has cells of its own widths. Further out, all cells are alike."""

KNOTS = 7  # a model gives each kind's shape at this many scales, an octave apart
SHAPE = 4  # the spread, the weight, and the widths of the cells of 0 and ±1

_MEANS, _PER_OCTAVE = 16, 8  # means in an index, and scales in an octave
_KINDS, _SCALES = len(KINDS), (KNOTS - 1) * _PER_OCTAVE
_ROW, _REACH = 2 * WIDTH, WIDTH - 1
_TOTAL, _BIAS, _SPARE_BITS = (1 << 16) - 1, 1 << 15, rc.PRECISION - 16

Odds = tuple[int, int, int]
"""An index's mean, the log2 of its scale, and 1 if its quantizer is the odd one."""


@kernel
def tabulate(tables: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The int16 table for `shapes` (kinds, KNOTS, SHAPE). Counts are stored less 2**15."""
    counts = np.empty(_MEANS * _KINDS * _SCALES * _ROW, np.int16)
    shape = np.empty(SHAPE, np.int64)
    for row in range(len(counts) // _ROW):
        mean, kind, level = row // (_KINDS * _SCALES), row // _SCALES % _KINDS, row % _SCALES
        knot, share = level // _PER_OCTAVE, 2 * (level % _PER_OCTAVE) + 1
        for at in range(SHAPE):
            low, high = shapes[kind, knot, at], shapes[kind, knot + 1, at]
            shape[at] = (low * (16 - share) + high * share) >> 4
        scale = dist.NARROWEST + (2 * level + 1) * (ONE // 16)
        odds = dist.mixture(tables, mean * (dist.UNIT // _MEANS), scale, shape)
        for cell in range(_ROW):
            part = dist.below(tables, odds, cell - _REACH - odds[0]) * (_TOTAL - _ROW + 1)
            count = (part >> rc.PRECISION) + cell if cell < _ROW - 1 else _TOTAL
            counts[row * _ROW + cell] = (count if cell else 0) - _BIAS
    return counts


@inline
def code(coder: np.ndarray, decoding: bool, counts: np.ndarray, odds: Odds, index: int) -> int:
    """Encode `index`, or decode one. Under a wide scale, a cell spans several indices."""
    level = _level(odds)
    if level < _SCALES:  # the usual case, which the constant makes much shorter
        return _code(coder, decoding, counts, odds, level, 0, index)
    level = min(level, (dist.WIDEST - dist.NARROWEST) >> 4)
    raw_bits = (level >> 3) - (KNOTS - 2)
    return _code(coder, decoding, counts, odds, level - raw_bits * _PER_OCTAVE, raw_bits, index)


@inline
def code_zero(
    coder: np.ndarray, decoding: bool, counts: np.ndarray, odds: Odds, index: int
) -> bool:
    """A short cut for a mean of 0. If the index is 0 too, this may `code` it, and then says so."""
    level = _level(odds)
    if level >= _SCALES:
        return False
    start, count = _interval(counts, _choose(odds, level, 0)[0] + _REACH)
    if decoding and rc.is_next(coder, start, count):
        rc.take(coder, start, count)
        return True
    if not decoding and index == 0:
        rc.put(coder, start, count)
        return True
    return False


@inline
def _level(odds: Odds) -> int:
    return (max(odds[1], dist.NARROWEST) - dist.NARROWEST) >> 4


@inline
def _choose(odds: Odds, level: int, raw_bits: int) -> tuple[int, int]:
    """Where the row starts, and the index at which its middle cell starts."""
    mean, _, odd = odds
    size = abs(mean) + dist.UNIT // (2 * _MEANS)
    is_plain = (raw_bits > 0) | (size >= dist.UNIT)
    # The odd quantizer's points lie half an index nearer to 0.
    size += (odd & is_plain) * (min(size, dist.UNIT) >> 1) - ((dist.UNIT // 2 << raw_bits) - 128)
    kind = PLAIN if is_plain else odd
    return ((((size & 255) >> raw_bits >> 4) * _KINDS + kind) * _SCALES + level) * _ROW, size >> 8


@inline
def _code(
    coder: np.ndarray,
    decoding: bool,
    counts: np.ndarray,
    odds: Odds,
    level: int,
    raw_bits: int,
    index: int,
) -> int:
    """Code an index's cell, and then the rest."""
    (row, origin), sign = _choose(odds, level, raw_bits), (odds[0] >> 63) | 1
    if decoding:
        point = min(rc.peek(coder) >> _SPARE_BITS, _TOTAL - 1)
        cell = count_up_to(counts, row, point - _BIAS) - 1 - _REACH
        start, count = _interval(counts, row + _REACH + cell)
        rc.take(coder, start, count)
        if raw_bits or abs(cell) == _REACH:
            return sign * dist.get_rest(coder, origin, cell, _REACH, raw_bits)
        return sign * (origin + cell)
    offset = sign * index - origin
    start, count = _interval(counts, row + _REACH + bound(offset >> raw_bits, -_REACH, _REACH))
    rc.put(coder, start, count)
    dist.put_rest(coder, offset, _REACH, raw_bits)
    return index


@inline
def _interval(counts: np.ndarray, at: int) -> tuple[int, int]:
    start, end = int64(counts[uint64(at)]), int64(counts[uint64(at + 1)])
    return (start + _BIAS) << _SPARE_BITS, (end - start) << _SPARE_BITS
