"""Arrays of samples as callers give them, and as the codec wants them."""

import math
import numbers
from typing import Any

import numpy as np

from flexq.bitstream.header import MAX_CHANNELS, MAX_RATE, MIN_RATE
from flexq.errors import AudioError

MAX_SAMPLE = 2.0**40
_PCM_BITS = {"int16": 16, "int24": 24, "int32": 32}
_DTYPES = ("int8", "uint8", "int16", "int32", "float16", "float32", "float64")
_DTYPE_CODES = {np.dtype(name).str[1:] for name in _DTYPES}  # in either byte order


def check_layout(rate: Any, channels: Any) -> tuple[int, int]:
    """The sample rate and channel count as integers, if flexq takes them."""
    for name, value, low, high in (
        ("sample rate", rate, MIN_RATE, MAX_RATE),
        ("channel count", channels, 1, MAX_CHANNELS),
    ):
        if not (isinstance(value, numbers.Real) and low <= float(value) <= high and value % 1 == 0):
            raise AudioError(f"the {name} must be a whole number from {low} to {high}, not {value}")
    return int(rate), int(channels)


def as_samples(array: Any, channels: int | None = None) -> np.ndarray:
    """float32 (frames, channels) at full scale 1. Integers are scaled by their type."""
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
    found = samples.shape[1]
    if not 1 <= found <= MAX_CHANNELS or channels not in (None, found):
        wanted = channels or f"1 to {MAX_CHANNELS}"
        hint = "; transpose the array" if 0 < len(samples) <= min(found, MAX_CHANNELS) else ""
        raise AudioError(
            f"expected (frames, channels) with {wanted} channels, not {samples.shape}{hint}"
        )
    if samples.dtype.kind != "f":
        scaled = np.multiply(samples, 2.0 ** (1 - 8 * samples.itemsize), dtype=np.float32)
        return scaled - 1 if samples.dtype.kind == "u" else scaled
    peak = max(-float(samples.min(initial=0)), float(samples.max(initial=0)))
    if not math.isfinite(peak):
        raise AudioError("the samples include NaN or infinity")
    if peak > MAX_SAMPLE:
        raise AudioError(f"the samples reach {peak:.3g}; full scale is 1 and the limit is 2**40")
    return samples.astype(np.float32, copy=False)


def grid_step(sample_format: str) -> float:
    """The spacing of a format's values at full scale 1, or 0 for floats."""
    return 2.0 ** (1 - _PCM_BITS[sample_format]) if sample_format in _PCM_BITS else 0.0


def to_grid(samples: np.ndarray, sample_format: str) -> np.ndarray:
    """float32 samples rounded and saturated as `sample_format` will store them."""
    step = grid_step(sample_format)
    if not step:
        return samples
    result = np.clip(samples, -1, 1 - max(step, 2.0**-24))
    result *= 1 / step
    np.rint(result, out=result)
    result *= step
    return result
