"""Codes for a block's side information. Each function writes or reads, as its coder does."""

import numpy as np
from numba import int64

from flexq.bitstream import range_coder as rc
from flexq.jit import inline, kernel
from flexq.vectors.fixed_point import OCTAVE, log

MAX_BITS = 53
"""Numbers are below 2**MAX_BITS."""

_LENGTHS = 64
_SAME, _LENGTH, _DIGIT = (part * _LENGTHS * _LENGTHS for part in range(3))


def put_signed(encoder: np.ndarray, value: int) -> None:
    """Encode |value| < 2**39."""
    rc.put_gamma(encoder, int(fold(value)))


def get_signed(decoder: np.ndarray) -> int:
    """The inverse of `put_signed`."""
    return int(unfold(rc.get_gamma(decoder)))


def fold(values: np.ndarray | int) -> np.ndarray:
    """0, -1, 1, -2, ... as 0, 1, 2, 3, ..."""
    return np.asarray((values << 1) ^ (values >> 63))


def unfold(values: np.ndarray | int) -> np.ndarray:
    """The inverse of `fold`."""
    return np.asarray((values >> 1) ^ -(values & 1))


def put_series(encoder: np.ndarray, values: np.ndarray) -> None:
    """Encode numbers under a model that adapts to them. Repeats cost next to nothing."""
    _series(encoder, False, values.astype(np.int64))


def get_series(decoder: np.ndarray, count: int) -> np.ndarray:
    """The inverse of `put_series`."""
    return _series(decoder, True, np.zeros(count, np.int64))


def put_raw(encoder: np.ndarray, values: np.ndarray, width: int) -> None:
    """Encode the low `width` bits of each value."""
    _raw(encoder, False, values.astype(np.int64), width)


def get_raw(decoder: np.ndarray, count: int, width: int) -> np.ndarray:
    """The inverse of `put_raw`."""
    return _raw(decoder, True, np.zeros(count, np.int64), width)


@kernel
def _raw(coder: np.ndarray, decoding: bool, values: np.ndarray, width: int) -> np.ndarray:
    for at in range(len(values)):
        if decoding:
            values[at] = rc.get_bits(coder, width)
        else:
            rc.put_bits(coder, values[at], width)
    return values


@kernel
def _series(coder: np.ndarray, decoding: bool, values: np.ndarray) -> np.ndarray:
    """Each number is the last again, or else its bit length in unary and its lower bits."""
    counts = np.zeros((3 * _LENGTHS * _LENGTHS, 2), np.int32)
    last = last_length = repeats = int64(0)
    for at in range(len(values)):
        value, row = values[at], last_length * _LENGTHS
        if decide(coder, decoding, counts, _SAME + row + repeats, value == last):
            repeats = min(repeats + 1, 3)
        else:
            wanted = log(value) // OCTAVE + 1 if value else 0
            last_length = repeats = 0
            while last_length < MAX_BITS and decide(
                coder, decoding, counts, _LENGTH + row + last_length, last_length < wanted
            ):
                last_length += 1
            last = min(last_length, 1)
            for digit in range(last_length - 2, -1, -1):
                context = _DIGIT + last_length * _LENGTHS + digit
                last = 2 * last + decide(coder, decoding, counts, context, (value >> digit) & 1 > 0)
        values[at] = last
    return values


@inline
def decide(coder: np.ndarray, decoding: bool, counts: np.ndarray, context: int, bit: bool) -> int:
    """Code a bit by how often each answer has come in its context."""
    zeros, ones = int64(counts[context, 0]), int64(counts[context, 1])
    split = ((2 * zeros + 1) << (rc.PRECISION - 1)) // (zeros + ones + 1)
    answer = int64(rc.peek(coder) >= split if decoding else bit)
    start, count = (split, rc.TOTAL - split) if answer else (0, split)
    if decoding:
        rc.take(coder, start, count)
    else:
        rc.put(coder, start, count)
    counts[context, answer] += 1
    if min(zeros, ones) > 30:
        counts[context, 0] >>= 1
        counts[context, 1] >>= 1
    return answer
