"""One file to another: audio to a stream, and a stream to audio, in bounded memory."""

import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from flexq.bitstream.header import ARCHIVE_MODES, LAWS, ONE_BYTE_CODINGS, Header
from flexq.bitstream.metadata import Metadata
from flexq.codec.encoder import Encoder
from flexq.codec.model.file import Model
from flexq.codec.modes.table import WAVEFORM_VARIANT
from flexq.codec.samples import to_grid
from flexq.errors import AudioError, FileError, FlexqError, UsageError
from flexq.files import endings, losses, model_copies, pipes, reshaping, tagging, traces
from flexq.files.atomic import atomic_write, file_errors, is_device, refuse_existing
from flexq.files.audio.flac_out import write_flac
from flexq.files.audio.law_out import write_in_law
from flexq.files.audio.lossy_out import write_lossy
from flexq.files.audio.reader import AudioReader
from flexq.files.audio.wav_out import write_wav
from flexq.files.ranges import sample_range
from flexq.files.remixing import Remix
from flexq.files.report import Report
from flexq.files.sources import (
    Source,
    can_seek,
    is_pipe,
    name_of,
    naming,
    opened,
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
    """`options` are "salvage", "tags" and those of Remix and Encoder; `overwrite` atomic_write's.

    A pipe that `is_stopped` may end anywhere, whatever its header has promised.
    """
    options = dict(options)
    if options.get("model") is not None:
        options["model"] = model_copies.load(options["model"])
    salvage, tags = options.pop("salvage", False), options.pop("tags", {})
    remix, before = Remix.taken_from(options), status_of(source)
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    path = None if path is None or is_device(path) else path
    with ExitStack() as stack:
        is_live = is_pipe(source)
        if is_live:
            if path and not overwrite.get("force"):
                refuse_existing(path)
            with file_errors(name_of(source)):
                pipe = stack.enter_context(opened(source))
            source = stack.enter_context(pipes.received(pipe, path))
            is_live = not isinstance(source, Path)
        jobs = options.get("jobs", 1)
        audio = stack.enter_context(AudioReader(source, salvage or is_stopped(), jobs=jobs))
        with naming(audio.name):
            remix = remix.fitted(audio.rate, audio.channels)
            encoder, metadata = _encoder(audio, remix, tags, options)
        failures: list[FlexqError] = []

        def read() -> Iterator[np.ndarray]:
            try:
                yield from _watch(
                    audio.blocks(audio.float_type), audio.rate, audio.frames, progress
                )
            except FlexqError as error:
                if not is_live:
                    raise
                failures.append(error)  # what the encoder still holds has arrived too

        def data() -> Iterator[bytes]:
            with naming(audio.name):
                blocks = remix.blocks(read(), audio.rate)
                if remix.computes:
                    blocks = (to_grid(block, audio.sample_format) for block in blocks)
                frames = 0
                for block in blocks:
                    frames += len(block)
                    yield encoder.push(block)
                if not frames and is_stopped():
                    raise AudioError("stopped before any audio arrived")
                if before and (after := status_of(source)) and after.st_size != before.st_size:
                    raise FileError("its size changed while it was read; is it being recorded?")
                yield encoder.finish()
            if failures and not (is_stopped() and isinstance(failures[0], AudioError)):
                raise failures[0]

        if is_live and path:
            if options.get("model"):  # first, as a stream that a kill leaves needs it too
                model_copies.leave_copy(options["model"], path.parent)
            with pipes.visible_write(path, overwrite.get("force", False)) as file:
                write_stream(None, data(), file)
        else:
            are_same = partial(tagging.is_retagged, tags, before)
            write_stream(encoder.model, data(), target, like=before, are_same=are_same, **overwrite)
    lost = losses.losses(audio, metadata, remix)
    left = traces.of_old_tags(audio.metadata, metadata, tags)
    has_grown = audio.is_lossy and before and path and path.stat().st_size > before.st_size
    return Report(tuple(audio.repairs), *lost, tuple(left), bool(has_grown))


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
    return Encoder(*layout, sample_format=coding, metadata=metadata, **options), metadata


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
            header, blocks, frames = _remixed(stream, remix, options)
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


def _remixed(
    stream: DecodedStream, remix: Remix, options: Mapping[str, Any]
) -> tuple[Header, Iterator[np.ndarray], int | None]:
    """The header, samples and length to write. The samples are those that `flexq.read` gives."""
    old, frames = stream.header, stream.frames
    header = replace(
        old,
        rate=remix.rate or old.rate,
        channels=1 if remix.is_to_one else old.channels,
        metadata=remix.metadata(old.metadata, old.rate),
    )
    if remix.computes:  # the new values have no guarantee, and need not lie on a law's levels
        law = old.coding if old.coding in LAWS else old.law
        header = replace(header, mode="vbr", variant=0, law=law)
    start, duration = options.get("start"), options.get("duration")
    if not remix.rate or (start, duration) == (None, None):
        frames = frames and reshaping.resampled_length(frames, old.rate, header.rate)
        return header, remix.blocks(stream.blocks(), old.rate), frames

    def source(first: int) -> Iterator[np.ndarray]:
        stream.select(first, needed - first)
        return map(remix.mixed, stream.blocks())

    length = reshaping.resampled_length(stream.length, old.rate, header.rate)
    begin, frames = sample_range(start, duration, header.rate, length)
    needed = min(reshaping.source_length(begin + frames, old.rate, header.rate), stream.length)
    blocks = reshaping.resampled(source, stream.length, old.rate, header.rate, begin, frames)
    return header, blocks, frames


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
