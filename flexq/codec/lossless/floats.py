"""Floating-point samples as integers that can be predicted, and the bits that those leave out.

Floats are handled as their bit patterns, *words*. A sample whose integer is 0 has its whole word
sent. That covers both zeros, subnormals, infinities and every NaN.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.lossless import numbers
from flexq.errors import StreamError
from flexq.jit import in_place, inline
from flexq.vectors.fixed_point import OCTAVE, bound, log

_INTEGER_BITS = 32
_EXPONENT_BITS, _PRECISION_BITS = 12, 6
_MAX_MULTIPLE = 1 << 20
_GAINS = 2.0**-100, 2.0**100  # keeps every product clear of subnormals and infinity


type Layout = tuple[int, int]
"""The bits of a float's fraction, and of its exponent."""


def split(samples: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], None]]:
    """The integers of float32 or float64 `samples` (n,), and what encodes the rest."""
    words, layout = samples.view(f"i{samples.itemsize}").astype(np.int64), _layout(samples.dtype)
    is_normal = np.empty(len(words), bool)
    top, bottom, precision = _survey(words, layout, is_normal)
    is_whole = top - bottom <= min(max(precision + 1, 25), _INTEGER_BITS)
    unit = bottom if is_whole else top - min(precision, _INTEGER_BITS)

    gain = None if is_whole else _find_gain(np.abs(samples[is_normal]))
    integers = np.zeros(len(samples), np.int64)
    if gain is not None:
        integers[is_normal] = np.rint(samples[is_normal].astype(np.float64) / gain)
        rest = partial(_write_multiples, gain, np.abs(integers), samples)
    else:
        _count_units(words, layout, is_normal, unit, integers)
        rest = partial(_write_low_bits, integers, words, layout, unit, unit - bottom, precision)

    def write(encoder: np.ndarray) -> None:
        rc.put_bits(encoder, int(gain is not None), 1)
        rest(encoder)
        others = words[integers == 0]
        exponents, significands = _fields(others, layout)
        numbers.put_series(encoder, 2 * exponents + (others < 0))
        numbers.put_series(encoder, significands - (1 << layout[0]))

    return integers, write


def read(decoder: np.ndarray, integers: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The inverse of `split`."""
    words, layout, zero = np.empty_like(integers), _layout(dtype), np.flatnonzero(integers == 0)
    if rc.get_bits(decoder, 1):
        others = integers[integers != 0]
        sizes = _read_multiples(decoder, np.abs(others), dtype)
        words[integers != 0] = _word(others < 0, sizes >> layout[0], sizes, layout)
    else:
        unit, most = (rc.get_bits(decoder, _EXPONENT_BITS) for _ in range(2))
        precision = min(rc.get_bits(decoder, _PRECISION_BITS), layout[0] + 1)
        _low_bits(decoder, True, integers, words, layout, unit, most, precision)
    heads, tails = (numbers.get_series(decoder, len(zero)) for _ in range(2))
    words[zero] = _word(heads & 1, heads >> 1, tails, layout)
    return words.astype(f"i{dtype.itemsize}").view(dtype)


def _layout(dtype: np.dtype) -> Layout:
    return int(np.finfo(dtype).nmant), int(np.finfo(dtype).nexp)


@inline
def _fields(word: Any, layout: Layout) -> tuple[Any, Any]:
    """The exponent of a word or of each word, and the significand with its leading 1."""
    one = 1 << layout[0]
    return (word >> layout[0]) & ((1 << layout[1]) - 1), word & (one - 1) | one


@inline
def _word(sign: Any, exponent: Any, significand: Any, layout: Layout) -> Any:
    """The inverse of `_fields`. Each field keeps only as many low bits as it has."""
    head = sign * (1 << layout[1]) | exponent & ((1 << layout[1]) - 1)
    return head << layout[0] | significand & ((1 << layout[0]) - 1)


@in_place
def _survey(words: np.ndarray, layout: Layout, is_normal: np.ndarray) -> tuple[int, int, int]:
    """Mark the normal floats. Returns where their bits end and start, and the most that one has.

    Bits count up from the last bit of a significand with exponent 0.
    """
    full = layout[0] + 1
    top, bottom, precision = full, 1 << _EXPONENT_BITS, 1
    for at in range(len(words)):
        exponent, significand = _fields(words[at], layout)
        is_normal[at] = 0 < exponent < (1 << layout[1]) - 1
        if is_normal[at]:
            zeros = log(significand & -significand) // OCTAVE
            top, bottom = max(top, exponent + full), min(bottom, exponent + zeros)
            precision = max(precision, full - zeros)
    return top, min(bottom, top), precision


@in_place
def _count_units(
    words: np.ndarray, layout: Layout, is_normal: np.ndarray, unit: int, integers: np.ndarray
) -> None:
    """Set the integers of the normal floats to their bits from `unit` up."""
    for at in range(len(words)):
        exponent, significand = _fields(words[at], layout)
        magnitude = _shifted(significand, exponent - unit) if is_normal[at] else 0
        integers[at] = -magnitude if words[at] < 0 else magnitude


def _write_low_bits(
    integers: np.ndarray,
    words: np.ndarray,
    layout: Layout,
    unit: int,
    most: int,
    precision: int,
    encoder: np.ndarray,
) -> None:
    rc.put_bits(encoder, unit, _EXPONENT_BITS)
    rc.put_bits(encoder, most, _EXPONENT_BITS)
    rc.put_bits(encoder, precision, _PRECISION_BITS)
    if most:
        _low_bits(encoder, False, integers, words, layout, unit, most, precision)


@in_place
def _low_bits(
    coder: np.ndarray,
    decoding: bool,
    integers: np.ndarray,
    words: np.ndarray,
    layout: Layout,
    unit: int,
    most: int,
    precision: int,
) -> None:
    """Code up to `most` bits below `unit`, and `precision` bits in all. A decoder sets `words`."""
    for at in range(len(integers)):
        magnitude = abs(integers[at])
        if magnitude:
            length = log(magnitude) // OCTAVE + 1
            width = bound(precision - length, 0, most)
            spare = layout[0] + 1 - length - width
            if decoding:
                bits = magnitude << width | rc.get_bits(coder, width) if width else magnitude
                exponent = unit + length - layout[0] - 1
                words[at] = _word(integers[at] < 0, exponent, _shifted(bits, spare), layout)
            else:
                rc.put_bits(coder, _fields(words[at], layout)[1] >> spare, width)


def _find_gain(magnitudes: np.ndarray) -> float | None:
    """A gain whose multiples are, but for rounding, the positive `magnitudes`."""
    values = np.unique(magnitudes).astype(np.float64)
    if not len(values) or values[0] < _GAINS[0] or values[-1] > _GAINS[1]:
        return None
    gain = np.diff(values[:64], prepend=0).min()
    if gain < max(values[-1] / _MAX_MULTIPLE, 2 * _GAINS[0]):
        return None
    for some in values[:64], values:
        multiples = np.maximum(np.rint(some / gain), 1)
        ratios = some / multiples
        gain = (ratios.min() + ratios.max()) / 2
    is_close = np.ptp(ratios) < 8 * np.finfo(magnitudes.dtype).eps * gain
    return float(gain) if is_close and np.all(np.diff(multiples) > 0) else None


def _write_multiples(
    gain: float, magnitudes: np.ndarray, samples: np.ndarray, encoder: np.ndarray
) -> None:
    """Encode the gain, and for each distinct magnitude how many words its product is off."""
    word = int(np.float64(gain).view(np.int64))
    rc.put_bits(encoder, word, 63)
    distinct, first = np.unique(magnitudes[magnitudes > 0], return_index=True)
    actual = np.abs(samples[magnitudes > 0][first]).view(f"i{samples.itemsize}")
    numbers.put_series(encoder, numbers.fold(actual - _products(distinct, gain, samples.dtype)))


def _read_multiples(decoder: np.ndarray, magnitudes: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The word of each magnitude."""
    gain = float(np.int64(rc.get_bits(decoder, 63)).view(np.float64))
    if not _GAINS[0] <= gain <= _GAINS[1] or magnitudes.max(initial=0) > 2 * _MAX_MULTIPLE:
        raise StreamError("a block's gain takes its samples out of range")
    distinct, which = np.unique(magnitudes, return_inverse=True)
    words = _products(distinct, gain, dtype)
    words += numbers.unfold(numbers.get_series(decoder, len(distinct)))
    return words[which]


def _products(multiples: np.ndarray, gain: float, dtype: np.dtype) -> np.ndarray:
    """The words of the products. IEEE 754 fixes the result of each of the two roundings."""
    return (multiples * gain).astype(dtype).view(f"i{dtype.itemsize}").astype(np.int64)


@inline
def _shifted(value: int, places: int) -> int:
    """`value` times 2 ** `places`, rounded down."""
    return (value << max(places, 0)) >> bound(-places, 0, 63)
