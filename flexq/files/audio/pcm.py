"""Samples as the bytes of a WAV file, and back. Full scale is 1."""

import numpy as np

from flexq.codec.samples import to_integers

WIDTHS = {"int16": 2, "int24": 3, "int32": 4, "float32": 4, "float64": 8}
"""Bytes per sample."""


def from_pcm(data: bytes, sample_format: str) -> np.ndarray:
    """Little-endian samples as float32 (n,)."""
    width = WIDTHS[sample_format]
    if sample_format.startswith("float"):
        with np.errstate(over="ignore", invalid="ignore"):  # the encoder refuses what is not finite
            return np.frombuffer(data, f"<f{width}").astype(np.float32)
    if width == 3:  # read each sample as the top of four bytes
        integers = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=(3,)) >> 8
    else:
        integers = np.frombuffer(data, f"<i{width}")
    return np.multiply(integers, np.float32(2.0 ** (1 - 8 * width)), dtype=np.float32)


def to_pcm(samples: np.ndarray, sample_format: str) -> bytes:
    """The inverse of `from_pcm`, for samples (frames, channels)."""
    width = WIDTHS[sample_format]
    if sample_format.startswith("float"):
        return samples.astype(f"<f{width}", copy=False).tobytes()
    integers = to_integers(samples, 8 * width)
    if width == 3:
        return integers.reshape(-1, 1).view(np.uint8)[:, :3].tobytes()
    return integers.astype(f"<i{width}", copy=False).tobytes()
