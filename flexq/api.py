"""Whole signals and whole files in one call, over the streaming classes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from flexq.codec.decoder import Decoder
from flexq.codec.encoder import Encoder
from flexq.codec.model.file import ModelLike
from flexq.codec.samples import format_of, shaped
from flexq.files import model_copies
from flexq.files.convert import write_stream
from flexq.files.ranges import check_seconds, sample_range
from flexq.files.reshaping import as_asked, check_dtype, check_rate, mixed, resampled_whole
from flexq.files.sources import Input, Source, naming
from flexq.files.stream_file import StreamFile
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
    write_stream(encoder.model, [data], file, force=force)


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


def read(
    file: Input,
    *,
    start: float | None = None,
    duration: float | None = None,
    rate: int | None = None,
    mono: bool = False,
    dtype: DTypeLike | None = None,
    always_2d: bool = False,
    **options: Any,
) -> tuple[np.ndarray, int]:
    """`decode` for a path, a binary file or bytes, or for `duration` seconds of it from `start`.

    Args:
        rate: Resample to this rate. A range then equals that range of the resampled whole.
        mono: Take the mean of the channels.
        dtype: "float32", "float64", "int16" or "int32". Integers are rounded and saturated.
        always_2d: Give (frames, 1) for one channel.
        options: Those of `Decoder`, and `salvage`, which conceals damage and does not refuse it.
    """
    check_seconds(start, duration)
    rate, dtype = check_rate(rate), check_dtype(dtype)
    if rate is not None and (start, duration) != (None, None):
        with StreamFile(file, rate=rate, mono=mono, **options) as opened:
            with naming(opened.name):
                begin, frames = sample_range(start, duration, rate, opened.frames)
            opened.seek(begin)
            return opened.read(frames, dtype, always_2d), rate
    with DecodedStream(file, start=start, duration=duration, **options) as stream:
        samples, own_rate = stream.read(), stream.header.rate
        samples = mixed(samples.reshape(len(samples), stream.header.channels), mono)
        if rate is not None and rate != own_rate:
            with naming(stream.name):
                stream.require_room(samples.size * rate // own_rate)
            samples = resampled_whole(samples, own_rate, rate)
        return as_asked(samples, dtype, always_2d), rate or own_rate


def open(file: Input, **options: Any) -> StreamFile:
    """A path, a binary file or bytes, to seek in and read by sample as `soundfile.SoundFile` does.

    The options are `rate`, `mono` and the other ones of `read` that do not describe one array.
    """
    return StreamFile(file, **options)


def verify(file: Input, **options: Any) -> list[Damage]:
    """Decode a path, a binary file or bytes, and list its damage. An intact stream has none."""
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
