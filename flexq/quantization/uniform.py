"""Range coding of a uniform quantizer's indices under a GGD (eq. 27), from integer tables.

Scales are integers in 1/256 of an octave. A coefficient's `scale` is its standard deviation over
the quantizer's step, and picks a table. Past the widest table, the index's low bits go raw. Indices
are folded to 0, -1, 1, -2, ..., and one that its table lacks follows an escape, so none is clipped.
"""

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.jit import inline, kernel
from flexq.quantization import ggd
from flexq.quantization.constants import STEPS_PER_OCTAVE

TABLES = 64
TABLE_SPACING = STEPS_PER_OCTAVE // 8
NARROWEST = -5 * STEPS_PER_OCTAVE
ESCAPE = 127
MAX_INDEX = 2**61

_LENGTH_BITS = 6
_MAX_SHIFT = 50
_SPACING_BITS = TABLE_SPACING.bit_length() - 1
_GUESS_SHIFT = rc.PRECISION - 8


def cumulative(probabilities: np.ndarray) -> np.ndarray:
    """Tables for the range coder, int32 (..., n + 1), in which no symbol is impossible."""
    shares = probabilities / probabilities.sum(-1, keepdims=True)
    counts = 1 + (shares * (rc.TOTAL - shares.shape[-1])).astype(np.int64)
    edges = np.cumsum(counts, -1)
    edges += rc.TOTAL - edges[..., -1:]  # the first symbol takes what rounding left over
    return np.concatenate([np.zeros_like(edges[..., :1]), edges], -1).astype(np.int32)


def table(deviation: float, shape: float) -> np.ndarray:
    """The table (ESCAPE + 2,) of a GGD whose standard deviation is `deviation` steps."""
    beyond = ggd.survival((np.arange(ESCAPE // 2 + 1) + 0.5) / deviation, shape)
    each_sign = np.repeat(-np.diff(beyond) / 2, 2)
    return cumulative(np.concatenate([[1 - beyond[0]], each_sign, beyond[-1:]]))


def tables(shape: float) -> np.ndarray:
    """The tables (TABLES, ESCAPE + 2) that `locate` chooses from."""
    scales = NARROWEST + TABLE_SPACING * np.arange(TABLES)
    return np.array([table(2 ** (scale / STEPS_PER_OCTAVE), shape) for scale in scales])


def lengths(tables: np.ndarray) -> np.ndarray:
    """The bits that each symbol of the tables (..., n + 1) costs, (..., n)."""
    return rc.PRECISION - np.log2(np.diff(tables))


def guesses(tables: np.ndarray) -> np.ndarray:
    """For `get_index`: the first symbol that each top byte of a decoder's point can mean."""
    points = np.arange(0, rc.TOTAL, 1 << _GUESS_SHIFT)
    return np.array([np.searchsorted(row, points, "right") - 1 for row in tables], np.uint8)


@inline
def locate(scale: int) -> tuple[int, int]:
    """The table for a scale, and how many low bits of an index go raw."""
    row = max(scale - NARROWEST + TABLE_SPACING // 2, 0) >> _SPACING_BITS
    if row < TABLES:
        return row, 0
    per_octave = STEPS_PER_OCTAVE // TABLE_SPACING
    shift = min((row - TABLES) // per_octave + 1, _MAX_SHIFT)
    return min(row - shift * per_octave, TABLES - 1), shift


@inline
def _fold(index: int) -> int:
    return (index << 1) ^ (index >> 63)


@inline
def _unfold(symbol: int) -> int:
    return (symbol >> 1) ^ -(symbol & 1)


@inline
def symbol_of(index: int, shift: int) -> int:
    """The symbol that stands for the top bits of an index."""
    return min(_fold((index + (1 << shift >> 1)) >> shift), ESCAPE)


@inline
def _edge(tables: np.ndarray, row: int, symbol: int) -> int:
    """Unsigned indices spare numba the test for negative ones."""
    return tables[np.uint64(row), np.uint64(symbol)]


@inline
def _bit_length(value: int) -> int:
    bits = 0
    while value >> bits:
        bits += 1
    return bits


@inline
def index_bits(lengths: np.ndarray, row: int, shift: int, index: int) -> float:
    """The bits that `put_index` takes."""
    symbol = symbol_of(index, shift)
    raw = _LENGTH_BITS + _bit_length(_fold(index)) if symbol == ESCAPE else shift
    return lengths[row, symbol] + raw


@inline
def put_index(encoder: np.ndarray, tables: np.ndarray, row: int, shift: int, index: int) -> None:
    """Encode an index of magnitude under MAX_INDEX."""
    symbol = symbol_of(index, shift)
    start = _edge(tables, row, symbol)
    rc.put(encoder, start, _edge(tables, row, symbol + 1) - start)
    if symbol == ESCAPE:
        bits = _bit_length(_fold(index))
        rc.put_bits(encoder, bits, np.int64(_LENGTH_BITS))
        rc.put_bits(encoder, _fold(index), bits)
    elif shift:
        rc.put_bits(encoder, index + (1 << shift >> 1), shift)


@inline
def get_index(
    decoder: np.ndarray, tables: np.ndarray, guesses: np.ndarray, row: int, shift: int
) -> int:
    """The inverse of `put_index`."""
    point = rc.peek(decoder)
    symbol = np.int64(guesses[np.uint64(row), np.uint64(point >> _GUESS_SHIFT)])
    while _edge(tables, row, symbol + 1) <= point:
        symbol += 1
    start = _edge(tables, row, symbol)
    rc.take(decoder, start, _edge(tables, row, symbol + 1) - start)
    if symbol == ESCAPE:
        return _unfold(rc.get_bits(decoder, rc.get_bits(decoder, np.int64(_LENGTH_BITS))))
    if shift:
        return (_unfold(symbol) << shift) + rc.get_bits(decoder, shift) - (1 << shift >> 1)
    return _unfold(symbol)


@kernel
def expected_bits(tables: np.ndarray, lengths: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The mean bits of an index that follows its table, at each of `scales` (n,)."""
    bits = np.empty(len(scales))
    for at in range(len(scales)):
        row, shift = locate(scales[at])
        bits[at] = shift
        for symbol in range(ESCAPE + 1):
            count = tables[row, symbol + 1] - tables[row, symbol]
            bits[at] += lengths[row, symbol] * count / rc.TOTAL
    return bits
