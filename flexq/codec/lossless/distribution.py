"""The probability of a sample, given its prediction and the mean size of the error.

The density is one of a family like Student's t, integrated over the sample's cell. A cell reaches
towards the nearest values that may occur, and the cells of the extreme values take the tails.
"""

from functools import cache
from itertools import accumulate

import numpy as np
from numba import int64, uint64

from flexq.bitstream import range_coder as rc
from flexq.jit import in_place, inline
from flexq.vectors.fixed_point import OCTAVE, bound, log

FRACTION = 8
"""Predictions, errors and scales count in 2 ** -FRACTION of a sample's step."""

SHAPES = (
    (2, 631),
    (3, 1421),
    (4, 2221),
    (5, 3023),
    (7, 4629),
    (11, 7844),
    (19, 14276),
    (64, 50467),
)
"""(m, c) for the density (1 + i**2 / c) ** -m at i sixteenths of the mean error."""

SEGMENTS = 1024
_SEGMENT_BITS = 16  # a position counts in 2 ** -20 of the mean error
_END = SEGMENTS << _SEGMENT_BITS
_LEAST = 4  # counts in a segment
_ESCAPE = 256
_TOP = rc.TOTAL - _ESCAPE
_GUIDE_SHIFT = rc.PRECISION - 10

Alphabet = tuple[int, int, int, np.ndarray]
"""The values that may occur: the least, the greatest, and from a first value on, a table of gaps.

The table, int32 (n, 3), has what `_gap` gives for each value, counted from the first. Outside it
every value may occur.
"""


@cache
def shape_table(shape: int) -> np.ndarray:
    """The counts below each segment and the end, then the segment of every 2**14th count."""
    power, width = SHAPES[shape]
    heights = [
        ((4 * width) ** power << 40) // (4 * width + odd * odd) ** power
        for odd in range(1 - SEGMENTS, SEGMENTS, 2)
    ]
    sums = [0, *accumulate(heights)]
    spare = _TOP - _LEAST * SEGMENTS
    below = np.array([spare * part // sums[-1] + _LEAST * at for at, part in enumerate(sums)])
    guide = np.searchsorted(below, np.arange(0, rc.TOTAL, 1 << _GUIDE_SHIFT), "right") - 1
    return np.concatenate([below, guide]).astype(np.int32)


@inline
def _raw_bits(alphabet: Alphabet, scale: int) -> int:
    """Under a wide scale, the low bits are as good as uniform."""
    return 0 if len(alphabet[3]) else max(log(scale) // OCTAVE - FRACTION - 7, 0)


@inline
def _gap(alphabet: Alphabet, value: int) -> tuple[int, int, int]:
    """The nearest values that may occur, up to `value` and above it, and where their cells meet."""
    _, _, first, gaps = alphabet
    if 0 <= value - first < len(gaps):
        at = uint64(value - first)
        return first + gaps[at, 0], first + gaps[at, 1], (first << FRACTION) + gaps[at, 2]
    return value, value + 1, (2 * value + 1) << (FRACTION - 1)


@inline
def _count_below(table: np.ndarray, edge: int, prediction: int, scale: int) -> int:
    """The counts below `edge`."""
    distance = bound(edge - prediction, -33 * scale, 33 * scale)
    position = bound(((distance * ((1 << 52) // scale)) >> 32) + _END // 2, 0, _END - 1)
    segment, within = uint64(position >> _SEGMENT_BITS), position & ((1 << _SEGMENT_BITS) - 1)
    start = int64(table[segment])
    return start + (((table[segment + uint64(1)] - start) * within) >> _SEGMENT_BITS)


@inline
def _interval(
    table: np.ndarray, alphabet: Alphabet, value: int, raw: int, prediction: int, scale: int
) -> tuple[int, int]:
    """The counts at which the cell of `value` to `value + 2**raw - 1` starts and ends."""
    last = value + (1 << raw) - 1
    start, end = int64(0), int64(_TOP)
    if value > alphabet[0]:
        start = _count_below(table, _gap(alphabet, value - 1)[2], prediction, scale)
    if last < alphabet[1]:
        end = _count_below(table, _gap(alphabet, last)[2], prediction, scale)
    return start, end


@inline
def _put_sample(
    coder: np.ndarray,
    table: np.ndarray,
    alphabet: Alphabet,
    prediction: int,
    scale: int,
    value: int,
) -> None:
    """Encode `value`. One whose cell has no counts is written in full after an escape."""
    raw = _raw_bits(alphabet, scale)
    start, end = _interval(table, alphabet, value >> raw << raw, raw, prediction, scale)
    if start == end:
        start, end = _TOP, rc.TOTAL
        raw, value = log(alphabet[1] - alphabet[0] + 1) // OCTAVE + 1, value - alphabet[0]
    rc.put(coder, start, end - start)
    if raw:
        rc.put_bits(coder, value, raw)


@inline
def get_sample(
    coder: np.ndarray, table: np.ndarray, alphabet: Alphabet, prediction: int, scale: int
) -> int:
    """The inverse of `_put_sample`. It undoes each step of `_count_below`, with no search."""
    least, greatest = alphabet[0], alphabet[1]
    point = rc.peek(coder)
    if point >= _TOP:
        rc.take(coder, _TOP, _ESCAPE)
        return min(least + rc.get_bits(coder, log(greatest - least + 1) // OCTAVE + 1), greatest)
    segment = int64(table[uint64(SEGMENTS + 1 + (point >> _GUIDE_SHIFT))])
    while table[uint64(segment + 1)] <= point:
        segment += 1
    start, end = int64(table[uint64(segment)]), int64(table[uint64(segment + 1)])
    within = uint64(((point - start + 1) << _SEGMENT_BITS) - 1) // uint64(end - start)
    position = (segment << _SEGMENT_BITS) + int64(within)
    distance = (((position - _END // 2 + 1) << 32) - 1) // ((1 << 52) // scale)
    place = prediction + distance  # the last with no more counts below it than `point`
    below, above, edge = _gap(alphabet, place >> FRACTION)
    value = bound(above if place >= edge else below, least, greatest)
    value = greatest if position == _END - 1 else value
    raw = _raw_bits(alphabet, scale)
    value = value >> raw << raw
    start, end = _interval(table, alphabet, value, raw, prediction, scale)
    rc.take(coder, start, max(end - start, 1))
    return bound(value + rc.get_bits(coder, raw), least, greatest) if raw else value


@in_place
def put_samples(
    coder: np.ndarray,
    table: np.ndarray,
    alphabet: Alphabet,
    samples: np.ndarray,
    guesses: np.ndarray,
    stride: int,
) -> None:
    """Encode every `stride`th sample under its prediction and scale, `guesses` (n, 2)."""
    for at in range(0, len(samples), stride):
        _put_sample(coder, table, alphabet, guesses[at, 0], guesses[at, 1], samples[at])
