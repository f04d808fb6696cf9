"""One file to another: audio to a stream, and a stream to audio, in bounded memory."""

import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from flexq.bitstream.header import ONE_BYTE_CODINGS, Header
from flexq.codec.encoder import Encoder
from flexq.codec.modes.table import WAVEFORM_VARIANT
from flexq.errors import AudioError
from flexq.files import model_copies
from flexq.files.atomic import atomic_write, file_errors
from flexq.files.audio.flac_out import write_flac
from flexq.files.audio.reader import AudioReader
from flexq.files.audio.wav_out import write_wav
from flexq.files.sources import Source, can_seek, name_of, naming, path_of, require_binary
from flexq.files.stream_in import DecodedStream

Progress = Callable[[float, float | None], None]
"""Told the seconds of audio done, and their total if it is known."""

_ASSUMED_SNR = 70  # dB, for a stream of format 1, which may have a guarantee but does not state it


class Report(NamedTuple):
    """What salvage did to a file, and what the file holds besides audio that its output lacks."""

    repairs: tuple[str, ...] = ()
    omissions: tuple[str, ...] = ()


def write_stream(encoder: Encoder, data: Iterable[bytes], target: Source, **overwrite: Any) -> None:
    """Write what `encoder` yields as `data`, with a copy of a user's model beside it."""
    with _output(target, **overwrite) as file:
        for piece in data:
            file.write(piece)
            file.flush()
        path = path_of(target)
        if encoder.model and path is not None and (path.is_file() or not path.exists()):
            model_copies.leave_copy(encoder.model, path.parent)


def encode_file(
    source: Source,
    target: Source,
    options: Mapping[str, Any],
    progress: Progress | None = None,
    **overwrite: bool,
) -> Report:
    """`options` are "salvage" and those of Encoder, and `overwrite` those of atomic_write."""
    options = dict(options)
    if options.get("model") is not None:
        options["model"] = model_copies.load(options["model"])
    before = _status(source)
    with AudioReader(source, options.pop("salvage", False)) as audio:
        is_exact = bool(options.get("lossless"))
        is_narrow = is_exact and audio.coding in ONE_BYTE_CODINGS
        with naming(audio.name):
            encoder = Encoder(
                audio.rate,
                audio.channels,
                sample_format=audio.coding if is_narrow else audio.sample_format,
                metadata=audio.exact_metadata() if is_exact else audio.metadata,
                **options,
            )

        def data() -> Iterator[bytes]:
            dtype = np.float64 if audio.sample_format in ("int32", "float64") else np.float32
            blocks = _watch(audio.blocks(dtype), audio.rate, audio.frames, progress)
            with naming(audio.name):
                yield from map(encoder.push, blocks)
                if before and (after := _status(source)) and after.st_size != before.st_size:
                    raise AudioError("its size changed while it was read; is it being recorded?")
                yield encoder.finish()

        write_stream(encoder, data(), target, like=before, **overwrite)
    return Report(tuple(audio.repairs), tuple(audio.omissions))


def decode_file(
    source: Source,
    target: Source,
    options: Mapping[str, Any],
    progress: Progress | None = None,
    **overwrite: bool,
) -> Report:
    """`options` are those of DecodedStream."""
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    with (
        DecodedStream(source, **options) as stream,
        _output(target, like=_status(source), **overwrite) as file,
    ):
        header, frames = stream.header, stream.frames
        blocks = _watch(stream.blocks(), header.rate, frames, progress)
        rewind = path is not None and can_seek(file)
        if path is not None and path.suffix.lower() == ".flac":
            try:
                write_flac(file, header, blocks, frames, rewind, _guarantee(header))
            except AudioError as error:
                raise AudioError(f"{path}: {error}") from error
        else:
            write_wav(file, header, blocks, frames, rewind)
        return Report(tuple(map(str, stream.damage)))


def _guarantee(header: Header) -> float | None:
    """The SNR that an output must keep."""
    if header.version > 1:
        return header.snr
    is_waveform = header.mode == "ce" or (header.mode, header.variant) == ("vbr", WAVEFORM_VARIANT)
    return _ASSUMED_SNR if is_waveform else None


def _status(source: Source) -> os.stat_result | None:
    """That of an input which is a plain file, whose permissions and times its output gets."""
    if not isinstance(source, str | os.PathLike):
        return None
    with file_errors(source):
        status = Path(source).stat()
    return status if stat.S_ISREG(status.st_mode) else None


@contextmanager
def _output(target: Source, **overwrite: Any) -> Iterator[BinaryIO]:
    if isinstance(target, str | os.PathLike):
        with atomic_write(target, **overwrite) as file:
            yield file
    else:
        require_binary(target, "write")
        with file_errors(name_of(target)), ExitStack() as stack:
            if isinstance(target, io.FileIO):  # it may take only a part of what it is given
                target = stack.enter_context(open(target.fileno(), "wb", closefd=False))
            yield target
            target.flush()


def _watch(
    blocks: Iterable[np.ndarray], rate: int, frames: int | None, progress: Progress | None
) -> Iterator[np.ndarray]:
    done = 0
    for block in blocks:
        yield block
        done += len(block)
        if progress is not None:
            progress(done / rate, frames and frames / rate)
