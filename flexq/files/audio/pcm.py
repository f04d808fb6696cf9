"""Uncompressed samples: their bytes, their exact values, and floats at full scale 1."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from flexq.bitstream.header import ONE_BYTE_CODINGS
from flexq.codec import one_byte
from flexq.codec.samples import to_grid, to_integers
from flexq.errors import AudioError
from flexq.files.audio.recording import Block, Shape

_WINDOW = 1024  # samples


class Coding(NamedTuple):
    """A sample takes `width` bytes in a file, is held as `dtype`, and fits `sample_format`."""

    width: int
    dtype: str
    sample_format: str


CODINGS = {
    "uint8": Coding(1, "u1", "int16"),
    "int8": Coding(1, "i1", "int16"),
    "ulaw": Coding(1, "u1", "int16"),  # held as codes, since µ-law has two zeros
    "alaw": Coding(1, "u1", "int16"),
    "int16": Coding(2, "i2", "int16"),
    "int24": Coding(3, "i4", "int24"),
    "int32": Coding(4, "i4", "int32"),
    "float32": Coding(4, "f4", "float32"),
    "float64": Coding(8, "f8", "float64"),
}


def coding_of(kind: str, bits: int) -> str:
    """The coding of "int" or "float" samples that are padded from `bits` to whole bytes."""
    coding = f"{kind}{8 * -(-bits // 8)}"
    if coding not in CODINGS:
        raise AudioError(f"its samples are of type {kind}{bits}, which flexq does not read")
    return coding


def frame_bytes(shape: Shape) -> int:
    """Those of one sample of every channel."""
    return shape.channels * CODINGS[shape.coding].width


def from_pcm(data: bytes, coding: str, order: str = "<") -> np.ndarray:
    """The exact samples (n,) in `data`, whose byte order is "<" or ">"."""
    width, dtype, _ = CODINGS[coding]
    if width == 3:  # read each sample as the top of four bytes
        padded = b"\0" + data if order == "<" else data + b"\0"
        return np.ndarray(len(data) // 3, order + dtype, padded, strides=(3,)) >> 8
    return np.frombuffer(data, order + dtype).astype(dtype, copy=False)


def blocks(pieces: Iterable[bytes], shape: Shape, order: str) -> Iterator[Block]:
    """The whole frames in bytes that come in pieces of any size."""
    frame = frame_bytes(shape)
    pending = b""
    for data in pieces:
        pending += data
        whole = len(pending) - len(pending) % frame
        if whole:
            yield shape, from_pcm(pending[:whole], shape.coding, order).reshape(-1, shape.channels)
        pending = pending[whole:]


def to_float(samples: np.ndarray, coding: str, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Exact samples as floats. Every reader's samples are scaled here."""
    if coding.startswith("float"):
        with np.errstate(over="ignore", invalid="ignore"):  # the encoder refuses what is not finite
            return samples.astype(dtype, copy=False)
    if coding in ONE_BYTE_CODINGS:
        return one_byte.to_floats(samples, coding).astype(dtype, copy=False)
    return np.multiply(samples, 2.0 ** (1 - 8 * CODINGS[coding].width), dtype=dtype)


def from_float(samples: np.ndarray, coding: str) -> np.ndarray:
    """The inverse of `to_float`, which rounds and saturates what lies off the coding's values."""
    on_grid = to_grid(samples, CODINGS[coding].sample_format)
    return from_pcm(to_pcm(on_grid, coding), coding).reshape(samples.shape)


def to_pcm(samples: np.ndarray, coding: str, order: str = "<") -> bytes:
    """Floats (frames, channels) as the bytes of a WAV file, whose byte order is "<" or ">"."""
    width = CODINGS[coding].width
    if coding in ONE_BYTE_CODINGS:
        return one_byte.to_codes(samples, coding).tobytes()
    if coding.startswith("float"):
        return samples.astype(f"{order}f{width}", copy=False).tobytes()
    return packed(to_integers(samples, 8 * width), width, order)


def packed(integers: np.ndarray, width: int, order: str = "<") -> bytes:
    """Integers in `width` bytes each."""
    if width == 3:
        triples = np.ascontiguousarray(integers, "<i4").reshape(-1, 1).view(np.uint8)[:, :3]
        return (triples if order == "<" else triples[:, ::-1]).tobytes()
    return integers.astype(f"{order}i{width}", copy=False).tobytes()


def energy_above(samples: np.ndarray, cycles: float) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's energy above so many cycles a sample, and its whole energy, both roughly."""
    count = len(samples) // _WINDOW
    pieces = samples[: count * _WINDOW].T.reshape(samples.shape[1], count, _WINDOW)
    power = np.abs(np.fft.rfft(pieces * np.hanning(_WINDOW).astype(np.float32), norm="ortho")) ** 2
    return power[..., int(cycles * _WINDOW) :].sum(axis=(1, 2)), power.sum(axis=(1, 2))


def resampled(
    pieces: Iterable[np.ndarray], rate: int, new_rate: int, channels: int
) -> Iterator[np.ndarray]:
    """float32 pieces (n, channels) at another rate."""
    if rate == new_rate:
        yield from pieces
        return
    import soxr

    resampler = soxr.ResampleStream(rate, new_rate, channels)
    yield from map(resampler.resample_chunk, pieces)
    yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True)
