"""A range coder that kernels can call: 64-bit state, 32-bit words, 24-bit probabilities.

It writes the words that constriction's `RangeEncoder` writes. A coder is one uint64 array: a few
state cells followed by the words. Bytes are the words in big-endian order, and a decoder reads
zeros past their end, so trailing zeros are never stored.

It is a kernel and not a library's, because the context model calls it once for each coefficient.
"""

import math

import numpy as np
from numba import int64

from flexq.jit import in_place, inline, kernel

PRECISION = 24
TOTAL = 1 << PRECISION

# LOWER is the interval's start in an encoder, and the point's offset from it in a decoder.
_LOWER, _RANGE, _NEXT, _WORDS = range(4)
_WORD = np.uint64(32)
_WORD_MASK = np.uint64(0xFFFFFFFF)
_PRECISION = np.uint64(PRECISION)
_ONE = np.uint64(1)
_FULL_RANGE = np.uint64(0xFFFFFFFFFFFFFFFF)
_RAW_BITS = 16  # raw bits go in pieces of this size
_LONGEST_GAMMA = 40
_SIZE_BITS = 4  # the low bits of an inset's size, which go raw


def encoder(max_bits: int) -> np.ndarray:
    """A new encoder with room for `max_bits`. Past that it only counts."""
    coder = np.empty(_WORDS + max_bits // 32 + 3, np.uint64)
    restart(coder)
    return coder


def decoder(data: bytes) -> np.ndarray:
    """A new decoder. Any bytes decode to some symbols without leaving the array."""
    return _open(np.frombuffer(data, np.uint8))


def finish(coder: np.ndarray, grain: int = 8) -> bytes:
    """The fewest bytes that identify what was coded. `grain=32` ends as constriction does."""
    return _seal(coder, grain).tobytes().rstrip(b"\0")


def put_inset(coder: np.ndarray, inset: np.ndarray) -> None:
    """Finish the encoder `inset`, and encode its size and bytes."""
    _put_bytes(coder, np.frombuffer(finish(inset), np.uint8))


def get_inset(coder: np.ndarray, most: int) -> np.ndarray:
    """The inverse of `put_inset`: a decoder of at most `most` bytes. `coder` goes on after them."""
    return decoder(_get_bytes(coder, most).tobytes())


@in_place
def restart(coder: np.ndarray) -> None:
    """Make an encoder forget what it has coded."""
    coder[_LOWER] = 0
    coder[_RANGE] = _FULL_RANGE
    coder[_NEXT] = _WORDS


@in_place
def bits_used(coder: np.ndarray) -> float:
    """The information in an encoder so far. It seals into `ceil(bits / 8)` bytes or fewer."""
    return 32.0 * (int64(coder[_NEXT]) - _WORDS) + 64.0 - math.log2(np.float64(coder[_RANGE]))


@inline
def _carry(coder: np.ndarray) -> None:
    at = min(int64(coder[_NEXT]), len(coder)) - 1
    while at >= _WORDS:
        coder[at] = (coder[at] + _ONE) & _WORD_MASK
        if coder[at] != 0:
            break
        at -= 1


@inline
def put(coder: np.ndarray, start: int, count: int) -> None:
    """Encode the interval [start, start + count) of [0, TOTAL)."""
    scale = coder[_RANGE] >> _PRECISION
    lower = coder[_LOWER] + scale * np.uint64(start)
    if lower < coder[_LOWER]:
        _carry(coder)
    width = scale * np.uint64(count)
    if width <= _WORD_MASK:
        at = int64(coder[_NEXT])
        if at < len(coder):
            coder[at] = lower >> _WORD
        coder[_NEXT] = at + 1
        lower <<= _WORD
        width <<= _WORD
    coder[_LOWER] = lower
    coder[_RANGE] = width


@inline
def peek(coder: np.ndarray) -> int:
    """The point of [0, TOTAL) that lies in the next symbol's interval."""
    return min(int64(coder[_LOWER] // (coder[_RANGE] >> _PRECISION)), TOTAL - 1)


@inline
def is_next(coder: np.ndarray, start: int, count: int) -> bool:
    """Whether `peek`'s point lies in an interval that ends below TOTAL. This needs no division."""
    scale = coder[_RANGE] >> _PRECISION
    return coder[_LOWER] - scale * np.uint64(start) < scale * np.uint64(count)


@inline
def take(coder: np.ndarray, start: int, count: int) -> None:
    """Consume the interval that holds `peek`'s point."""
    scale = coder[_RANGE] >> _PRECISION
    width = scale * np.uint64(count)
    offset = min(coder[_LOWER] - scale * np.uint64(start), width - _ONE)
    if width <= _WORD_MASK:
        at = int64(coder[_NEXT])
        offset <<= _WORD
        if at < len(coder):
            offset |= coder[at]
        coder[_NEXT] = at + 1
        width <<= _WORD
    coder[_LOWER] = offset
    coder[_RANGE] = width


@inline
def put_symbol(coder: np.ndarray, cumulative: np.ndarray, symbol: int) -> None:
    """Encode a symbol under a table that rises strictly from 0 to TOTAL."""
    put(coder, cumulative[symbol], cumulative[symbol + 1] - cumulative[symbol])


@inline
def get_symbol(coder: np.ndarray, cumulative: np.ndarray) -> int:
    """The inverse of `put_symbol`."""
    point = peek(coder)
    symbol, remaining = 0, len(cumulative) - 1
    while remaining > 1:
        half = remaining >> 1
        symbol += half if cumulative[symbol + half] <= point else 0
        remaining -= half
    take(coder, cumulative[symbol], cumulative[symbol + 1] - cumulative[symbol])
    return symbol


@in_place
def put_bits(coder: np.ndarray, value: int, bits: int) -> None:
    """Encode the low `bits` bits of `value` raw, the most significant first."""
    while bits > 0:
        piece = min(bits, _RAW_BITS)
        bits -= piece
        spare = PRECISION - piece
        put(coder, ((value >> bits) & ((1 << piece) - 1)) << spare, 1 << spare)


@in_place
def get_bits(coder: np.ndarray, bits: int) -> int:
    """The inverse of `put_bits`."""
    value = 0
    while bits > 0:
        piece = min(bits, _RAW_BITS)
        bits -= piece
        spare = PRECISION - piece
        part = peek(coder) >> spare
        take(coder, part << spare, 1 << spare)
        value = (value << piece) | part
    return value


@in_place
def put_gamma(coder: np.ndarray, value: int) -> None:
    """Encode 0 <= value < 2**40 in Elias's gamma code of value + 1."""
    bits = 0
    while (value + 1) >> (bits + 1):
        put(coder, TOTAL // 2, TOTAL // 2)
        bits += 1
    put(coder, 0, TOTAL // 2)
    put_bits(coder, value + 1, bits)


@in_place
def get_gamma(coder: np.ndarray) -> int:
    """The inverse of `put_gamma`."""
    bits = int64(0)
    while bits < _LONGEST_GAMMA and get_bits(coder, int64(1)):
        bits += 1
    return ((1 << bits) | get_bits(coder, bits)) - 1


@in_place
def _put_bytes(coder: np.ndarray, data: np.ndarray) -> None:
    put_gamma(coder, len(data) >> _SIZE_BITS)
    put_bits(coder, len(data), _SIZE_BITS)
    for byte in data:
        put_bits(coder, int64(byte), 8)


@kernel
def _get_bytes(coder: np.ndarray, most: int) -> np.ndarray:
    size = get_gamma(coder) << _SIZE_BITS
    data = np.empty(min(size + get_bits(coder, _SIZE_BITS), most), np.uint8)
    for at in range(len(data)):
        data[at] = get_bits(coder, 8)
    return data


@kernel
def _open(data: np.ndarray) -> np.ndarray:
    coder = np.zeros(_WORDS + len(data) // 4 + 2, np.uint64)
    for at in range(len(data)):
        coder[_WORDS + at // 4] |= np.uint64(data[at]) << np.uint64(24 - 8 * (at % 4))
    coder[_LOWER] = (coder[_WORDS] << _WORD) | coder[_WORDS + 1]
    coder[_RANGE] = _FULL_RANGE
    coder[_NEXT] = _WORDS + 2
    return coder


@kernel
def _seal(coder: np.ndarray, grain: int) -> np.ndarray:
    words = int64(coder[_NEXT]) - _WORDS
    if _WORDS + words >= len(coder):
        raise OverflowError("more bits were coded than the encoder has room for")
    # Round the interval's start up to the coarsest grid that still has a point inside it.
    lower = coder[_LOWER]
    below = _FULL_RANGE if grain < 32 else _WORD_MASK
    while ((lower + below) & ~below) - lower >= coder[_RANGE]:
        below >>= np.uint64(grain)
    point = (lower + below) & ~below
    if point < lower:
        _carry(coder)
    coder[_WORDS + words] = point >> _WORD
    data = np.empty(4 * (words + 1), np.uint8)
    for at in range(len(data)):
        data[at] = coder[_WORDS + at // 4] >> np.uint64(24 - 8 * (at % 4))
    return data
