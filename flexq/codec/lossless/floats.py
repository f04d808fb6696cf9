"""Floating-point samples as integers that can be predicted, and the bits that those leave out.

Floats are handled as their bit patterns, *words*. A sample whose integer is 0 has its whole word
sent. That covers both zeros, subnormals, infinities and every NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.lossless import numbers
from flexq.errors import StreamError

_INTEGER_BITS = 32
_EXPONENT_BITS, _PRECISION_BITS = 12, 6
_MAX_MULTIPLE = 1 << 20
_GAINS = 2.0**-100, 2.0**100  # keeps every product clear of subnormals and infinity


@dataclass(frozen=True)
class _Fields:
    """The fields of words, each int64. Significands include their leading 1."""

    signs: np.ndarray
    exponents: np.ndarray
    significands: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> _Fields:
        info = np.finfo(samples.dtype)
        words = samples.view(f"i{samples.itemsize}").astype(np.int64)
        exponents = (words >> info.nmant) & ((1 << info.nexp) - 1)
        return cls(words < 0, exponents, words & ((1 << info.nmant) - 1) | 1 << info.nmant)

    def joined(self, dtype: np.dtype) -> np.ndarray:
        info = np.finfo(dtype)
        words = self.signs.astype(np.int64) << info.nexp | self.exponents & ((1 << info.nexp) - 1)
        words = words << info.nmant | self.significands & ((1 << info.nmant) - 1)
        return words.astype(f"i{dtype.itemsize}").view(dtype)


def split(samples: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], None]]:
    """The integers of float32 or float64 `samples` (n,), and what encodes the rest."""
    info, fields = np.finfo(samples.dtype), _Fields.of(samples)
    is_normal = (fields.exponents > 0) & (fields.exponents < (1 << info.nexp) - 1)
    exponents, significands = fields.exponents[is_normal], fields.significands[is_normal]
    # Bits count up from the last bit of a significand with exponent 0.
    zeros = _bit_lengths(significands & -significands) - 1
    top = int(exponents.max(initial=0)) + info.nmant + 1
    bottom = int((exponents + zeros).min(initial=top))
    precision = info.nmant + 1 - int(zeros.min(initial=info.nmant))
    is_whole = top - bottom <= min(max(precision + 1, 25), _INTEGER_BITS)
    unit = bottom if is_whole else top - min(precision, _INTEGER_BITS)

    gain = None if is_whole else _find_gain(np.abs(samples[is_normal]))
    magnitudes = np.zeros(len(samples), np.int64)
    if gain is not None:
        magnitudes[is_normal] = np.rint(np.abs(samples[is_normal]).astype(np.float64) / gain)
        rest = partial(_write_multiples, gain, magnitudes, samples)
    else:
        magnitudes[is_normal] = _shifted(significands, exponents - unit)
        rest = partial(_write_low_bits, unit, bottom, precision, magnitudes, samples)

    def write(encoder: np.ndarray) -> None:
        rc.put_bits(encoder, int(gain is not None), 1)
        rest(encoder)
        zero = magnitudes == 0
        numbers.put_series(encoder, 2 * fields.exponents[zero] + fields.signs[zero])
        numbers.put_series(encoder, fields.significands[zero] - (1 << info.nmant))

    return np.where(fields.signs, -magnitudes, magnitudes), write


def read(decoder: np.ndarray, integers: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The inverse of `split`."""
    samples, zero = np.empty(len(integers), dtype), integers == 0
    reader = _read_multiples if rc.get_bits(decoder, 1) else _read_low_bits
    exponents, significands = reader(decoder, np.abs(integers[~zero]), dtype)
    samples[~zero] = _Fields(integers[~zero] < 0, exponents, significands).joined(dtype)
    heads, tails = (numbers.get_series(decoder, int(zero.sum())) for _ in range(2))
    samples[zero] = _Fields(heads & 1, heads >> 1, tails).joined(dtype)
    return samples


def _write_low_bits(
    unit: int,
    bottom: int,
    precision: int,
    magnitudes: np.ndarray,
    samples: np.ndarray,
    encoder: np.ndarray,
) -> None:
    """Encode the bits below `unit`, down to bit `bottom` or to `precision` bits in all."""
    rc.put_bits(encoder, unit, _EXPONENT_BITS)
    rc.put_bits(encoder, unit - bottom, _EXPONENT_BITS)
    rc.put_bits(encoder, precision, _PRECISION_BITS)
    if unit > bottom:
        lengths = _bit_lengths(magnitudes[magnitudes > 0])
        widths = np.clip(precision - lengths, 0, unit - bottom)
        spare = np.finfo(samples.dtype).nmant + 1 - lengths - widths
        numbers.put_raw(encoder, _Fields.of(samples[magnitudes > 0]).significands >> spare, widths)


def _read_low_bits(
    decoder: np.ndarray, magnitudes: np.ndarray, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    unit, most = (rc.get_bits(decoder, _EXPONENT_BITS) for _ in range(2))
    full = np.finfo(dtype).nmant + 1
    precision, lengths = min(rc.get_bits(decoder, _PRECISION_BITS), full), _bit_lengths(magnitudes)
    widths = np.clip(precision - lengths, 0, most)
    if most:
        magnitudes = magnitudes << widths | numbers.get_raw(decoder, len(widths), widths)
    return unit + lengths - full, _shifted(magnitudes, full - lengths - widths)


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


def _read_multiples(
    decoder: np.ndarray, magnitudes: np.ndarray, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    gain = float(np.int64(rc.get_bits(decoder, 63)).view(np.float64))
    if not _GAINS[0] <= gain <= _GAINS[1] or magnitudes.max(initial=0) > 2 * _MAX_MULTIPLE:
        raise StreamError("a block's gain takes its samples out of range")
    distinct, which = np.unique(magnitudes, return_inverse=True)
    words = _products(distinct, gain, dtype)
    words += numbers.unfold(numbers.get_series(decoder, len(distinct)))
    return words[which] >> np.finfo(dtype).nmant, words[which]


def _products(multiples: np.ndarray, gain: float, dtype: np.dtype) -> np.ndarray:
    """The words of the products. IEEE 754 fixes the result of each of the two roundings."""
    return (multiples * gain).astype(dtype).view(f"i{dtype.itemsize}").astype(np.int64)


def _bit_lengths(values: np.ndarray) -> np.ndarray:
    return np.frexp(values.astype(np.float64))[1].astype(np.int64)


def _shifted(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`values` times 2 ** `places`, rounded down."""
    return (values << np.maximum(places, 0)) >> np.clip(-places, 0, 63)
