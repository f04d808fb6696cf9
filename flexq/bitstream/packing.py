"""Index packing: a record of digits, each with its own radix, stored as one binary number.

A record's value is d0 + r0 * (d1 + r1 * (d2 + ...)), so it needs log2 of the radices' product and
no more. Its first digit picks the row of `radices` that holds for the record. Bit n of the data is
bit n % 8 of byte n // 8, and a record starts with its least significant bit.
"""

import numpy as np

from flexq.jit import inline, kernel

_LIMB = 24
_LIMB_MASK = (1 << _LIMB) - 1

MAX_RADIX = 1 << (63 - _LIMB)
"""A limb times a radix fits in an int64."""


@kernel
def pack(
    data: np.ndarray, start: int, stride: int, bits: int, radices: np.ndarray, digits: np.ndarray
) -> None:
    """Write record n of `digits` (records, m) into the zero bits of `data` from start + n * stride.

    `radices` is int64 (rows, m). Each row starts with `rows` and has a product of at most 2**bits.
    """
    limbs = np.empty(bits // _LIMB + 2, np.int64)
    for record in range(len(digits)):
        row, values = radices[digits[record, 0]], digits[record]
        size, at = 0, len(row)
        while at > 0:
            # Digits go in groups that fill a word, so the long number is touched less often.
            factor, carry = 1, 0
            while at > 0 and float(factor) * row[at - 1] <= MAX_RADIX:
                at -= 1
                factor *= row[at]
                carry = carry * row[at] + values[at]
            for limb in range(size):
                carry += limbs[limb] * factor
                limbs[limb] = carry & _LIMB_MASK
                carry >>= _LIMB
            while carry:
                limbs[size] = carry & _LIMB_MASK
                carry >>= _LIMB
                size += 1
        for limb in range(size):
            _put_limb(data, start + record * stride + limb * _LIMB, limbs[limb])


@kernel
def unpack(
    data: np.ndarray, start: int, stride: int, bits: int, radices: np.ndarray, records: int
) -> np.ndarray:
    """The inverse of `pack`. Any bits give digits that are below their radices."""
    digits = np.zeros((records, radices.shape[1]), np.int64)
    limbs = np.empty(bits // _LIMB + 1, np.int64)
    for record in range(records):
        size = len(limbs)
        for limb in range(size):
            width = min(_LIMB, bits - limb * _LIMB)
            limbs[limb] = _get_limb(data, start + record * stride + limb * _LIMB, width)
        values = digits[record]
        values[0] = _divide(limbs, size, len(radices))
        row, at = radices[values[0]], 1
        while at < len(row):
            while size and limbs[size - 1] == 0:
                size -= 1
            factor, end = 1, at
            while end < len(row) and float(factor) * row[end] <= MAX_RADIX:
                factor *= row[end]
                end += 1
            rest = np.uint64(_divide(limbs, size, factor))
            for digit in range(at, end):
                if row[digit] > 1:
                    values[digit] = rest % np.uint64(row[digit])
                    rest //= np.uint64(row[digit])
            at = end
    return digits


@inline
def _divide(limbs: np.ndarray, size: int, divisor: int) -> np.int64:
    """Divide a long number in place and return the remainder."""
    rest = np.uint64(0)
    for limb in range(size - 1, -1, -1):
        rest = (rest << np.uint64(_LIMB)) | np.uint64(limbs[limb])
        limbs[limb] = rest // np.uint64(divisor)
        rest %= np.uint64(divisor)
    return np.int64(rest)


@inline
def _put_limb(data: np.ndarray, position: int, value: int) -> None:
    value <<= position & 7
    for at in range(position >> 3, min((position >> 3) + 4, len(data))):
        data[at] |= value & 0xFF
        value >>= 8


@inline
def _get_limb(data: np.ndarray, position: int, width: int) -> int:
    value = 0
    for at in range(min((position >> 3) + 4, len(data)) - 1, (position >> 3) - 1, -1):
        value = (value << 8) | data[at]
    return (value >> (position & 7)) & ((1 << width) - 1)
