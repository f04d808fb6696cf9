"""One file to another: audio to a stream, and a stream to audio, in bounded memory."""

import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from flexq.bitstream.header import ARCHIVE_MODES, LAWS, ONE_BYTE_CODINGS, Header
from flexq.codec.encoder import Encoder
from flexq.codec.model.file import Model
from flexq.codec.modes.table import WAVEFORM_VARIANT
from flexq.errors import AudioError, UsageError
from flexq.files import endings, model_copies, tagging
from flexq.files.atomic import atomic_write, file_errors
from flexq.files.audio.flac_out import write_flac
from flexq.files.audio.law_out import write_in_law
from flexq.files.audio.lossy_out import write_lossy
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


def write_stream(
    model: Model | None, data: Iterable[bytes], target: Source, **overwrite: Any
) -> None:
    """Write a stream, and beside it a copy of `model` if that is a user's."""
    with _output(target, **overwrite) as file:
        for piece in data:
            file.write(piece)
            file.flush()
        path = path_of(target)
        if model and path is not None and (path.is_file() or not path.exists()):
            model_copies.leave_copy(model, path.parent)


def encode_file(
    source: Source,
    target: Source,
    options: Mapping[str, Any],
    progress: Progress | None = None,
    **overwrite: bool,
) -> Report:
    """`options` are "salvage", "tags" and those of Encoder, and `overwrite` atomic_write's."""
    options = dict(options)
    if options.get("model") is not None:
        options["model"] = model_copies.load(options["model"])
    before = status_of(source)
    with AudioReader(source, options.pop("salvage", False)) as audio:
        is_exact = bool(options.get("lossless"))
        is_narrow = audio.coding in (ONE_BYTE_CODINGS if is_exact else LAWS)
        with naming(audio.name):
            metadata = tagging.changed(audio.metadata, options.pop("tags", {}))
            if is_exact and metadata == audio.metadata:
                metadata = audio.exact_metadata()
            encoder = Encoder(
                audio.rate,
                audio.channels,
                sample_format=audio.coding if is_narrow else audio.sample_format,
                metadata=metadata,
                **options,
            )

        def data() -> Iterator[bytes]:
            blocks = _watch(audio.blocks(audio.float_type), audio.rate, audio.frames, progress)
            with naming(audio.name):
                yield from map(encoder.push, blocks)
                if before and (after := status_of(source)) and after.st_size != before.st_size:
                    raise AudioError("its size changed while it was read; is it being recorded?")
                yield encoder.finish()

        write_stream(encoder.model, data(), target, like=before, **overwrite)
    return Report(tuple(audio.repairs), tuple(audio.omissions))


def decode_file(
    source: Source,
    target: Source,
    options: Mapping[str, Any],
    progress: Progress | None = None,
    **overwrite: bool,
) -> Report:
    """`options` are "format", "law" and those of DecodedStream."""
    options = dict(options)
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    named = endings.FORMAT_OF.get(path.suffix.lower()) if path else None
    format, law = options.pop("format", None) or named or "wav", options.pop("law", None)
    if law and format != "wav":
        raise UsageError("--law is for WAV")
    with (
        DecodedStream(source, **options) as stream,
        _output(target, like=status_of(source), **overwrite) as file,
    ):
        header, frames = stream.header, stream.frames
        blocks = _watch(stream.blocks(), header.rate, frames, progress)
        rewind = path is not None and can_seek(file)
        law = header.law if law == "source" else law
        is_promised = header.mode in ARCHIVE_MODES or guarantee(header) is not None
        omissions: list[str] = []
        try:
            if format == "flac":
                write_flac(file, header, blocks, frames, rewind, guarantee(header))
            elif format != "wav":
                omissions = write_lossy(file, header, blocks, format, rewind)
                omissions += [f"its guarantee, as {format} is lossy"] if is_promised else []
            elif law not in (None, header.coding):
                write_in_law(file, header, blocks, frames, rewind, law, is_promised)
            else:
                write_wav(file, header, blocks, frames, rewind)
        except AudioError as error:
            raise AudioError(f"{name_of(target)}: {error}") from error
        return Report(tuple(map(str, stream.damage)), tuple(omissions))


def guarantee(header: Header) -> float | None:
    """The SNR that an output must keep."""
    is_old_ce = header.mode == "ce" and (header.version == 1 or bool(header.old_blocks))
    is_old_waveform = (header.mode, header.variant) == ("vbr", WAVEFORM_VARIANT)
    return _ASSUMED_SNR if is_old_ce or is_old_waveform else header.snr


def status_of(source: Source) -> os.stat_result | None:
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
