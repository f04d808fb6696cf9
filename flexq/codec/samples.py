"""Arrays of samples as callers give them, as the codec wants them, and rounded to PCM."""

import math
import numbers
import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from flexq.bitstream.header import ARCHIVE_MODES, MAX_CHANNELS, MAX_RATE, MIN_RATE, Header
from flexq.errors import AudioError

MAX_SAMPLE = 2.0**40
PCM_BITS = {"int16": 16, "int24": 24, "int32": 32}
_DTYPES = ("int8", "uint8", "int16", "int32", "float16", "float32", "float64")
_DTYPE_CODES = {np.dtype(name).str[1:] for name in _DTYPES}  # in either byte order
_USUAL_CHANNELS = 8  # an array with more columns, and no more rows, is taken to be transposed


def check_layout(rate: Any, channels: Any) -> tuple[int, int]:
    """The sample rate and channel count as integers, if flexq takes them."""
    for name, value, low, high in (
        ("sample rate", rate, MIN_RATE, MAX_RATE),
        ("channel count", channels, 1, MAX_CHANNELS),
    ):
        if not (isinstance(value, numbers.Real) and low <= float(value) <= high and value % 1 == 0):
            raise AudioError(f"the {name} must be a whole number from {low} to {high}, not {value}")
    return int(rate), int(channels)


def shaped(array: Any, channels: int | None = None) -> np.ndarray:
    """`array` as (frames, channels) in its own type, if flexq takes that type and shape."""
    if isinstance(array, str | os.PathLike):
        raise AudioError(
            f"expected an array of samples, not the name {str(array)!r}: "
            "code a file with flexq.convert(source, target), or read it first with soundfile.read"
        )
    try:
        samples = np.asarray(array)
    except ValueError as error:
        raise AudioError("samples must form a rectangular array") from error
    if samples.dtype.str[1:] not in _DTYPE_CODES:
        raise AudioError(
            f"samples of type {samples.dtype} are not supported: use {', '.join(_DTYPES)}"
        )
    if samples.ndim not in (1, 2):
        raise AudioError(f"samples must be (frames,) or (frames, channels), not {samples.shape}")
    if samples.ndim == 1:
        samples = samples.reshape(len(samples), 1 if len(samples) else channels or 1)
    length, found = samples.shape
    is_transposed = channels is None and 0 < length <= _USUAL_CHANNELS < found
    if is_transposed or not 1 <= found <= MAX_CHANNELS or channels not in (None, found):
        wanted = channels or f"1 to {MAX_CHANNELS}"
        hint = "; transpose the array" if 0 < length <= min(found, MAX_CHANNELS) else ""
        raise AudioError(
            f"expected (frames, channels) with {wanted} channels, not {samples.shape}{hint}"
        )
    return samples


def format_of(samples: np.ndarray, keep_doubles: bool = False) -> str:
    """The sample format that an array is coded in, unless the caller names one."""
    if samples.dtype.kind == "f":
        return "float64" if keep_doubles and samples.itemsize == 8 else "float32"
    return f"int{max(8 * samples.itemsize, 16)}"


def float_type(header: Header) -> type[np.floating[Any]]:
    """What a stream's samples decode to: float64 only where a mode keeps more than 24 bits."""
    is_wide = header.mode in ARCHIVE_MODES and header.sample_format in ("int32", "float64")
    return np.float64 if is_wide else np.float32


def as_float(samples: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """Samples at full scale 1. Integers are scaled by their type, and floats must be in range."""
    if samples.dtype.kind != "f":
        scaled = np.multiply(samples, 2.0 ** (1 - 8 * samples.itemsize), dtype=dtype)
        return scaled - 1 if samples.dtype.kind == "u" else scaled
    peak = max(-float(samples.min(initial=0)), float(samples.max(initial=0)))
    if not math.isfinite(peak):
        raise AudioError("the samples include NaN or infinity")
    if peak > MAX_SAMPLE:
        raise AudioError(f"the samples reach {peak:.3g}; full scale is 1 and the limit is 2**40")
    return samples.astype(dtype, copy=False)


def grid_step(sample_format: str) -> float:
    """The spacing of a format's values at full scale 1, or 0 for floats."""
    return 2.0 ** (1 - PCM_BITS[sample_format]) if sample_format in PCM_BITS else 0.0


def to_grid(samples: np.ndarray, sample_format: str) -> np.ndarray:
    """Floats rounded and saturated as `sample_format` will store them."""
    if sample_format not in PCM_BITS:
        return samples
    result = _rounded(samples, PCM_BITS[sample_format])
    result *= grid_step(sample_format)
    return result


def to_integers(samples: np.ndarray, bits: int, dtype: DTypeLike = "<i4") -> np.ndarray:
    """Floats rounded and saturated to integers of `bits` bits."""
    floats = samples.astype(np.float32 if bits <= 24 else np.float64, order="C", copy=False)
    return _rounded(floats, bits).astype(dtype)


def _rounded(samples: np.ndarray, bits: int) -> np.ndarray:
    """The integers of `bits` bits that floats round to, in the floats' own type."""
    spacing = max(2.0 ** (1 - bits), float(np.finfo(samples.dtype).epsneg))
    result = np.clip(samples, -1, 1 - spacing)
    result *= 2.0 ** (bits - 1)
    return np.rint(result, out=result)
