"""One file to another: audio to a stream, and a stream to audio, in bounded memory."""

import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from flexq.bitstream.header import ARCHIVE_MODES, ONE_BYTE_CODINGS, Header
from flexq.bitstream.metadata import Metadata
from flexq.codec.encoder import Encoder
from flexq.codec.model.file import Model
from flexq.codec.modes.table import WAVEFORM_VARIANT
from flexq.codec.samples import as_float, to_grid
from flexq.errors import AudioError, FileError, UsageError
from flexq.files import endings, losses, model_copies, pipes, tagging, traces
from flexq.files.atomic import atomic_write, file_errors, is_device
from flexq.files.audio.flac_out import write_flac
from flexq.files.audio.law_out import write_in_law
from flexq.files.audio.lossy_out import write_lossy
from flexq.files.audio.reader import AudioReader
from flexq.files.audio.wav_out import write_wav
from flexq.files.remixing import Remix, decoded
from flexq.files.report import Report
from flexq.files.sources import (
    Source,
    can_seek,
    is_pipe,
    name_of,
    naming,
    path_of,
    require_binary,
)
from flexq.files.stream_in import DecodedStream

Progress = Callable[[float, float | None], None]
"""Told the seconds of audio done, and their total if it is known."""

_ASSUMED_SNR = 70  # dB, for a stream of format 1, which may have a guarantee but does not state it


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
    is_stopped: Callable[[], bool] = lambda: False,
    **overwrite: Any,
) -> Report:
    """`options` are "salvage", "max_samples", "tags" and those of Remix and Encoder.

    `overwrite` are those of atomic_write. A pipe that `is_stopped` may end anywhere, whatever its
    header has promised.
    """
    options = dict(options)
    if options.get("model") is not None:
        options["model"] = model_copies.load(options["model"])
    salvage, tags = options.pop("salvage", False), options.pop("tags", {})
    reading = {"max_samples": options.pop("max_samples", None), "jobs": options.get("jobs", 1)}
    remix, force = Remix.taken_from(options), overwrite.get("force", False)
    before = status_of(source)
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    path = None if path is None or is_device(path) else path
    with (
        pipes.received(source, path, force) as source,
        AudioReader(source, salvage or is_stopped(), **reading) as audio,
    ):
        with naming(audio.name):
            remix = remix.fitted(audio.rate, audio.channels)
            encoder, metadata = _encoder(
                audio, remix, tags, options | {"_is_live": is_pipe(source)}
            )
        blocks = _watch(audio.blocks(audio.float_type), audio.rate, audio.frames, progress)

        def coded(blocks: Iterable[np.ndarray]) -> Iterator[bytes]:
            with naming(audio.name):
                for block in remix.blocks(blocks, audio.rate):
                    yield encoder.push(
                        to_grid(block, audio.sample_format) if remix.computes else block
                    )
                if before and (after := status_of(source)) and after.st_size != before.st_size:
                    raise FileError("its size changed while it was read; is it being recorded?")
                yield encoder.finish()

        if not is_pipe(source):
            are_same = partial(tagging.is_retagged, tags, before)
            write_stream(
                encoder.model, coded(blocks), target, like=before, are_same=are_same, **overwrite
            )
        else:
            blocks = blocks if options.get("lossless") else _checked(blocks, audio.name)
            if path and options.get("model"):  # first, as a stream that a kill leaves needs it too
                model_copies.leave_copy(options["model"], path.parent)
            with pipes.visible_write(path, force) if path else nullcontext(target) as output:
                code = _keeping(coded, encoder, audio, path) if path else coded
                data = pipes.coded_to_the_last(blocks, code, is_stopped)
                write_stream(None if path else encoder.model, data, output)
    lost = losses.losses(audio, metadata, remix)
    left = traces.of_old_tags(audio.metadata, metadata, tags)
    has_grown = audio.is_lossy and before and path and path.stat().st_size > before.st_size
    return Report(tuple(audio.repairs), *lost, tuple(left), bool(has_grown))


def _keeping(code: pipes.Code, encoder: Encoder, audio: AudioReader, path: Path) -> pipes.Code:
    """`code`, which keeps a pipe's samples as they came if `encoder` refuses them."""
    shape, ratio = (audio.rate, audio.channels, audio.sample_format), audio.rate / encoder.rate
    layout = Header("lossless", *shape, b"", 0, 0, audio.metadata)
    return partial(pipes.coded_or_kept, code, lambda: encoder.frames * ratio, layout, path)


def _checked(blocks: Iterable[np.ndarray], name: str) -> Iterator[np.ndarray]:
    """An encoder that meets a NaN gives up what it holds, so the refusal must come before it."""
    with naming(name):
        yield from (as_float(block, block.dtype.type) for block in blocks)


def _encoder(
    audio: AudioReader, remix: Remix, tags: Mapping[str, str], options: Mapping[str, Any]
) -> tuple[Encoder, Metadata]:
    is_exact = bool(options.get("lossless"))
    metadata = tagging.changed(remix.metadata(audio.metadata, audio.rate), tags)
    if is_exact and losses.is_unchanged(audio, metadata, remix):
        metadata = audio.exact_metadata()
    if not is_exact:
        coding = audio.law or audio.sample_format
    elif audio.coding in ONE_BYTE_CODINGS and not remix.computes:
        coding = audio.coding
    else:
        coding = audio.sample_format
    layout = remix.rate or audio.rate, 1 if remix.is_to_one else audio.channels
    encoder = Encoder(
        *layout, sample_format=coding, metadata=metadata, _origin=audio.header, **options
    )
    return encoder, metadata


def decode_file(
    source: Source,
    target: Source,
    options: Mapping[str, Any],
    progress: Progress | None = None,
    **overwrite: bool,
) -> Report:
    """`options` are "format", "law" and those of Remix and DecodedStream."""
    options = dict(options)
    remix = Remix.taken_from(options)
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    named = endings.FORMAT_OF.get(path.suffix.lower()) if path else None
    format, law = options.pop("format", None) or named or "wav", options.pop("law", None)
    if law and format != "wav":
        raise UsageError("--law is for WAV")
    with (
        DecodedStream(source, **options) as stream,
        _output(target, like=status_of(source), **overwrite) as file,
    ):
        with naming(stream.name):
            remix = remix.fitted(stream.header.rate, stream.header.channels)
            header, blocks, frames = decoded(
                stream, remix, options.get("start"), options.get("duration")
            )
        blocks = _watch(blocks, header.rate, frames, progress)
        rewind = can_seek(file) if path else isinstance(file, io.BytesIO) and not file.getvalue()
        law = header.law if law == "source" else law
        is_promised = header.mode in ARCHIVE_MODES or guarantee(header) is not None
        omissions = remix.lost_chunks(stream.header.metadata)
        try:
            if format == "flac":
                write_flac(file, header, blocks, frames, rewind, guarantee(header))
            elif format != "wav":
                omissions += write_lossy(file, header, blocks, format, rewind)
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
