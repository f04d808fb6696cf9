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
_POSITION_BITS = 20  # a position counts in 2 ** -20 of the mean error
_SEGMENT_BITS = 16
_END = SEGMENTS << _SEGMENT_BITS
_LEAST = 4  # counts in a segment
_ESCAPE = 256
_TOP = rc.TOTAL - _ESCAPE
_GUIDE, _GUIDE_BITS = SEGMENTS + 1, 14  # it only tells a decoder where to look first

Alphabet = tuple[int, int, int, int, np.ndarray]
"""The values that may occur: the least, the greatest, and a table of gaps after its first value
and its span.

The table, int32 (span or more, 3), has what `_gap` gives for each value, counted from the first.
Outside its span every value may occur.
"""


@cache
def shape_table(shape: int) -> np.ndarray:
    """The counts below each segment and the end, then the position of every 2**14th count."""
    power, width = SHAPES[shape]
    heights = [
        ((4 * width) ** power << 40) // (4 * width + odd * odd) ** power
        for odd in range(1 - SEGMENTS, SEGMENTS, 2)
    ]
    sums = [0, *accumulate(heights)]
    spare = _TOP - _LEAST * SEGMENTS
    below = np.array([spare * part // sums[-1] + _LEAST * at for at, part in enumerate(sums)])
    counts = np.arange(0, rc.TOTAL + 1, 1 << _GUIDE_BITS)
    guide = np.interp(counts, below, np.linspace(-_END // 2, _END // 2, SEGMENTS + 1))
    return np.concatenate([below, guide]).astype(np.int32)


@inline
def _raw_bits(alphabet: Alphabet, scale: int) -> int:
    """Under a wide scale, the low bits are as good as uniform."""
    return 0 if alphabet[3] else max(log(scale) // OCTAVE - FRACTION - 7, 0)


@inline
def _gap(alphabet: Alphabet, value: int) -> tuple[int, int, int]:
    """The nearest values that may occur, up to `value` and above it, and where their cells meet."""
    _, _, first, span, gaps = alphabet
    if uint64(value - first) < uint64(span):
        at = uint64(value - first)
        return first + gaps[at, 0], first + gaps[at, 1], (first << FRACTION) + gaps[at, 2]
    return value, value + 1, (2 * value + 1) << (FRACTION - 1)


@inline
def _count_below(table: np.ndarray, edge: int, prediction: int, scale: int, inverse: int) -> int:
    """The counts below `edge`."""
    distance = bound(edge - prediction, -33 * scale, 33 * scale)
    position = bound(((distance * inverse) >> 32) + _END // 2, 0, _END - 1)
    return _between(table, 0, position, _SEGMENT_BITS)


@inline
def _between(table: np.ndarray, first: int, place: int, bits: int) -> int:
    """The line through a table's entries from `first` on, at `place` / 2**`bits`."""
    at, within = uint64(first + (place >> bits)), place & ((1 << bits) - 1)
    start = int64(table[at])
    return start + (((table[at + uint64(1)] - start) * within) >> bits)


@inline
def _interval(
    table: np.ndarray,
    alphabet: Alphabet,
    value: int,
    raw: int,
    prediction: int,
    scale: int,
    inverse: int,
) -> tuple[int, int]:
    """The counts at which the cell of `value` to `value + 2**raw - 1` starts and ends."""
    last = value + (1 << raw) - 1
    start, end = int64(0), int64(_TOP)
    if value > alphabet[0]:
        start = _count_below(table, _gap(alphabet, value - 1)[2], prediction, scale, inverse)
    if last < alphabet[1]:
        end = _count_below(table, _gap(alphabet, last)[2], prediction, scale, inverse)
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
    raw, inverse = _raw_bits(alphabet, scale), int64(uint64(1 << 52) // uint64(scale))
    start, end = _interval(table, alphabet, value >> raw << raw, raw, prediction, scale, inverse)
    if start == end:
        start, end = _TOP, rc.TOTAL
        raw, value = log(alphabet[1] - alphabet[0] + 1) // OCTAVE + 1, value - alphabet[0]
    rc.put(coder, start, end - start)
    if raw:
        rc.put_bits(coder, value, raw)


@inline
def get_sample(
    coder: np.ndarray,
    table: np.ndarray,
    alphabet: Alphabet,
    prediction: int,
    scale: int,
    inverse: int,
) -> int:
    """The inverse of `_put_sample`. `inverse` is 2**52 // `scale`.

    The search for the cell nearly always ends at its first try, and otherwise strides further.
    """
    least, greatest = alphabet[0], alphabet[1]
    point = rc.peek(coder)
    if point >= _TOP:
        rc.take(coder, _TOP, _ESCAPE)
        return min(least + rc.get_bits(coder, log(greatest - least + 1) // OCTAVE + 1), greatest)
    place = prediction + ((_between(table, _GUIDE, point, _GUIDE_BITS) * scale) >> _POSITION_BITS)
    below, above, edge = _gap(alphabet, place >> FRACTION)
    raw = _raw_bits(alphabet, scale)
    cell = bound(above if place >= edge else below, least, greatest) >> raw
    low, high, stride = least >> raw, greatest >> raw, 1
    while True:
        start, end = _interval(table, alphabet, cell << raw, raw, prediction, scale, inverse)
        if start <= point < end:
            break
        low, high = (low, cell - 1) if point < start else (cell + 1, high)
        cell, stride = (
            bound((low + high) >> 1, cell - stride, cell + stride),
            min(4 * stride, 1 << 40),
        )
    rc.take(coder, start, end - start)
    return bound((cell << raw) + rc.get_bits(coder, raw), least, greatest) if raw else cell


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
