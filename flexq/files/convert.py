"""One file to another: audio to a stream, and a stream to audio, in bounded memory."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from flexq.codec.encoder import Encoder
from flexq.files import model_copies
from flexq.files.atomic import atomic_write, file_errors
from flexq.files.audio.reader import AudioReader
from flexq.files.audio.writer import write_flac, write_wav
from flexq.files.sources import Source, name_of, naming, path_of, require_binary
from flexq.files.stream_in import Damage, DecodedStream

Progress = Callable[[float, float | None], None]
"""Told the seconds of audio done, and their total if it is known."""


def write_stream(
    encoder: Encoder, data: Iterable[bytes], target: Source, **overwrite: bool
) -> None:
    """Write what `encoder` yields as `data`, with a copy of a user's model beside it."""
    with _output(target, **overwrite) as file:
        for piece in data:
            file.write(piece)
            file.flush()
        path = path_of(target)
        if path is not None and (path.is_file() or not path.exists()):
            model_copies.leave_copy(encoder.model, path.parent)


def encode_file(
    source: Source,
    target: Source,
    options: Mapping[str, Any],
    progress: Progress | None = None,
    **overwrite: bool,
) -> list[Damage]:
    """`options` are those of Encoder, and `overwrite` those of atomic_write."""
    if options.get("model") is not None:
        options = {**options, "model": model_copies.load(options["model"])}
    with AudioReader(source) as audio:
        with naming(audio.name):
            encoder = Encoder(
                audio.rate,
                audio.channels,
                sample_format=audio.sample_format,
                metadata=audio.metadata,
                **options,
            )

        def data() -> Iterator[bytes]:
            with naming(audio.name):
                yield from map(encoder.push, _watch(audio, audio.rate, progress))
                yield encoder.finish()

        write_stream(encoder, data(), target, **overwrite)
    return []


def decode_file(
    source: Source,
    target: Source,
    options: Mapping[str, Any],
    progress: Progress | None = None,
    **overwrite: bool,
) -> list[Damage]:
    """`options` are those of DecodedStream. Returns what salvage concealed."""
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    with DecodedStream(source, **options) as stream, _output(target, **overwrite) as file:
        blocks = _watch(stream, stream.header.rate, progress)
        if path is not None and path.suffix.lower() == ".flac":
            write_flac(file, stream.header, blocks, path.parent)
        else:
            rewind = path is not None and file.seekable()
            write_wav(file, stream.header, blocks, stream.frames, rewind)
        return stream.damage


@contextmanager
def _output(target: Source, **overwrite: bool) -> Iterator[BinaryIO]:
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
    audio: AudioReader | DecodedStream, rate: int, progress: Progress | None
) -> Iterator[np.ndarray]:
    done = 0
    for block in audio.blocks():
        yield block
        done += len(block)
        if progress is not None:
            progress(done / rate, audio.frames and audio.frames / rate)
