"""The distributions of `distribution`, as a table that is searched without a branch.

A row holds the cumulative counts of 31 cells, for one kind of quantizer, one scale and one mean.
The outermost cells are escapes. A negative mean uses the row of the positive one, mirrored.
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
_SCALES = (KNOTS - 1) * _PER_OCTAVE
_ROW, _REACH = 2 * WIDTH, WIDTH - 1
_TOTAL, _BIAS, _SPARE_BITS = (1 << 16) - 1, 1 << 15, rc.PRECISION - 16

Choice = tuple[int, int, int, int]
"""Where a row starts, the sign of the mean, the index at which cell 0 starts, and its raw bits."""


@kernel
def tabulate(tables: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The int16 table for `shapes` (kinds, KNOTS, SHAPE). Counts are stored less 2**15."""
    counts = np.empty(len(shapes) * _SCALES * _MEANS * _ROW, np.int16)
    shape = np.empty(SHAPE, np.int64)
    for row in range(len(counts) // _ROW):
        kind, level, mean = row // (_SCALES * _MEANS), row // _MEANS % _SCALES, row % _MEANS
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
def choose(mean: int, scale: int, odd: int) -> Choice:
    """The row for a mean and a log2 scale. Under a wide scale, a cell spans several indices."""
    level = (bound(scale, dist.NARROWEST, dist.WIDEST) - dist.NARROWEST) >> 4
    raw_bits = max((level >> 3) - (KNOTS - 2), 0)
    size = abs(mean) + dist.UNIT // (2 * _MEANS)
    is_plain = (raw_bits > 0) | (size >= dist.UNIT)
    # The odd quantizer's points lie half an index nearer to 0.
    size += (odd & is_plain) * (min(size, dist.UNIT) >> 1) - ((dist.UNIT // 2 << raw_bits) - 128)
    kind = PLAIN if is_plain else odd
    row = (kind * _SCALES + level - raw_bits * _PER_OCTAVE) * _MEANS + (
        (size & 255) >> raw_bits >> 4
    )
    return row * _ROW, (mean >> 63) | 1, size >> 8, raw_bits


@inline
def put_index(coder: np.ndarray, counts: np.ndarray, choice: Choice, index: int) -> None:
    """Encode `index`: its cell, and then the rest."""
    row, sign, origin, raw_bits = choice
    offset = sign * index - origin
    cell = bound(offset >> raw_bits, -_REACH, _REACH)
    start, count = _interval(counts, row + _REACH + cell)
    rc.put(coder, start, count)
    dist.put_rest(coder, offset, _REACH, raw_bits)


@inline
def get_index(coder: np.ndarray, counts: np.ndarray, choice: Choice) -> int:
    """The inverse of `put_index`."""
    row, sign, origin, raw_bits = choice
    point = min(rc.peek(coder) >> _SPARE_BITS, _TOTAL - 1)
    cell = count_up_to(counts, row, point - _BIAS) - 1 - _REACH
    start, count = _interval(counts, row + _REACH + cell)
    rc.take(coder, start, count)
    index = origin + cell
    if raw_bits or abs(cell) == _REACH:
        index = dist.get_rest(coder, origin, cell, _REACH, raw_bits)
    return sign * index


@inline
def _interval(counts: np.ndarray, at: int) -> tuple[int, int]:
    start, end = int64(counts[uint64(at)]), int64(counts[uint64(at + 1)])
    return (start + _BIAS) << _SPARE_BITS, (end - start) << _SPARE_BITS
