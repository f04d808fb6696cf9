"""Whole signals and whole files in one call, over the streaming classes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flexq.codec.decoder import Decoder
from flexq.codec.encoder import Encoder
from flexq.codec.model.file import ModelLike
from flexq.codec.samples import format_of, shaped
from flexq.files import model_copies
from flexq.files.convert import write_stream
from flexq.files.sources import Source
from flexq.files.stream_in import Damage, DecodedStream


def encode(samples: ArrayLike, rate: int, **options: Any) -> bytes:
    """Code `samples`, (frames,) or (frames, channels), at `rate` Hz.

    Floats have full scale 1, and integers that of their type. The options are those of `Encoder`.
    `bitrate` is in kb/s of the whole stream; `snr` is a floor in dB; with neither, the mode's
    default holds. `sample_format` is by default that of integer samples, and otherwise "float32".
    `lossless` and `band_snr` are for archives; they keep float64 samples as "float64".
    """
    return _encode(samples, rate, **options)[1]


def write(
    file: Source, samples: ArrayLike, rate: int, *, force: bool = False, **options: Any
) -> None:
    """Code `samples` into a path or binary file, with the options of `encode`.

    A path is written atomically, and replaced only with `force`. A model that is not built in is
    copied beside it, where `read` finds it.
    """
    encoder, data = _encode(samples, rate, **options)
    write_stream(encoder, [data], file, force=force)


def decode(
    data: bytes, *, model: ModelLike | None = None, **options: Any
) -> tuple[np.ndarray, int]:
    """A stream's samples, float32 (frames,) or (frames, channels), and their rate in Hz.

    The options are those of `Decoder`. Lossless and band SNR streams of int32 or float64 samples
    give float64.
    """
    decoder = Decoder(model=None if model is None else model_copies.load(model), **options)
    samples = decoder.finish(data)
    assert decoder.header is not None
    return samples, decoder.header.rate


def read(file: Source, **options: Any) -> tuple[np.ndarray, int]:
    """`decode` for a path or binary file, or for `duration` seconds of it from `start`.

    With `salvage`, damaged blocks are concealed and not refused; `verify` tells where.
    """
    with DecodedStream(file, **options) as stream:
        return stream.read(), stream.header.rate


def verify(file: Source, **options: Any) -> list[Damage]:
    """Decode a path or binary file, and list its damage. An intact stream has none."""
    with DecodedStream(file, salvage=True, **options) as stream:
        return stream.verify()


def _encode(
    samples: ArrayLike,
    rate: int,
    model: ModelLike | None = None,
    sample_format: str | None = None,
    **options: Any,
) -> tuple[Encoder, bytes]:
    array = shaped(samples)
    is_kept = bool(options.get("lossless")) or options.get("band_snr") is not None
    options["sample_format"] = format_of(array, is_kept) if sample_format is None else sample_format
    options["model"] = None if model is None else model_copies.load(model)
    encoder = Encoder(rate, array.shape[1], **options)
    return encoder, encoder.push(array) + encoder.finish()
