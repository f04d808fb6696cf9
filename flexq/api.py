"""Whole signals and whole files in one call, over the streaming classes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flexq.bitstream.header import MAX_CHANNELS
from flexq.bitstream.metadata import Metadata
from flexq.codec.decoder import Decoder, joined
from flexq.codec.encoder import Encoder
from flexq.codec.model import ModelLike
from flexq.codec.samples import as_samples
from flexq.files import model_copies
from flexq.files.convert import write_stream
from flexq.files.sources import Source
from flexq.files.stream_in import Damage, DecodedStream

_INTEGER_FORMATS = {("u", 1): "int16", ("i", 1): "int16", ("i", 2): "int16", ("i", 4): "int32"}


def encode(
    samples: ArrayLike,
    rate: int,
    *,
    bitrate: float | None = None,
    snr: float | None = None,
    mode: str | None = None,
    criterion: str | None = None,
    model: ModelLike | None = None,
    sample_format: str | None = None,
    metadata: Metadata | None = None,
    jobs: int = 1,
) -> bytes:
    """Code `samples`, (frames,) or (frames, channels), at `rate` Hz.

    Floats have full scale 1, and integers that of their type. `bitrate` is in kb/s of the whole
    stream; `snr` is a floor in dB; with neither, the mode's default holds. Decoded samples lie on
    the grid of `sample_format`: by default that of integer samples, and otherwise "float32".
    `jobs` counts threads, and never changes the bytes.
    """
    options = {"bitrate": bitrate, "snr": snr, "mode": mode, "criterion": criterion, "jobs": jobs}
    _, data = _encode(samples, rate, model, sample_format, metadata=metadata, **options)
    return data


def write(
    file: Source, samples: ArrayLike, rate: int, *, force: bool = False, **options: Any
) -> None:
    """Code `samples` into a path or binary file, with the options of `encode`.

    A path is written atomically, and replaced only with `force`. A model that is not built in is
    copied beside it, where `read` finds it.
    """
    encoder, data = _encode(samples, rate, **options)
    write_stream(encoder, [data], file, force=force)


def decode(data: bytes, *, model: ModelLike | None = None, jobs: int = 1) -> tuple[np.ndarray, int]:
    """A stream's samples, float32 (frames,) or (frames, channels), and their rate in Hz."""
    decoder = Decoder(model=None if model is None else model_copies.load(model), jobs=jobs)
    samples = decoder.finish(data)
    assert decoder.header is not None
    return samples, decoder.header.rate


def read(
    file: Source,
    *,
    start: float | None = None,
    duration: float | None = None,
    model: ModelLike | None = None,
    salvage: bool = False,
    jobs: int = 1,
) -> tuple[np.ndarray, int]:
    """`decode` for a path or binary file, or for `duration` seconds of it from `start`.

    With `salvage`, damaged blocks are concealed and not refused; `verify` tells where.
    """
    with DecodedStream(
        file, start=start, duration=duration, model=model, salvage=salvage, jobs=jobs
    ) as stream:
        return joined(list(stream.blocks()), stream.header.channels), stream.header.rate


def verify(file: Source, *, model: ModelLike | None = None, jobs: int = 1) -> list[Damage]:
    """Decode a path or binary file, and list its damage. An intact stream has none."""
    with DecodedStream(file, model=model, salvage=True, jobs=jobs) as stream:
        for _ in stream.blocks():
            pass
        return stream.damage


def _encode(
    samples: ArrayLike,
    rate: int,
    model: ModelLike | None = None,
    sample_format: str | None = None,
    **options: Any,
) -> tuple[Encoder, bytes]:
    array = samples if isinstance(samples, np.ndarray) else as_samples(samples)
    channels = array.shape[1] if array.ndim == 2 else 1
    if not 1 <= channels <= MAX_CHANNELS:
        as_samples(array)  # its message says what is wrong with the shape
    if sample_format is None:
        sample_format = _INTEGER_FORMATS.get((array.dtype.kind, array.itemsize), "float32")
    model = None if model is None else model_copies.load(model)
    encoder = Encoder(rate, channels, model=model, sample_format=sample_format, **options)
    return encoder, encoder.push(array) + encoder.finish()
