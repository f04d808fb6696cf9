"""Audio from a file or a pipe, block by block: the right samples, or an error naming the cause."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, Self

import numpy as np

from flexq.bitstream.metadata import Metadata
from flexq.bitstream.records import MAGIC
from flexq.errors import AudioError
from flexq.files.atomic import file_errors
from flexq.files.audio.pcm import WIDTHS
from flexq.files.audio.wav_in import REPAIR, SIGNATURE, WavReader, pieces
from flexq.files.endings import is_audio
from flexq.files.sources import Source, name_of, opened, spooled

__all__ = ["AudioReader", "is_audio"]

_ADVICE = "convert it with: ffmpeg -i IN -c:a pcm_s24le OUT.wav"


class AudioReader:
    """A context manager that reads a path, or a binary file from where it stands.

    `sample_format` is the format that the audio decodes to. `frames` is the length if it is known.
    Plain WAV streams from a pipe; other formats are first copied to a temporary file.
    """

    rate: int
    channels: int
    sample_format: str
    metadata: Metadata
    frames: int | None

    def __init__(self, source: Source) -> None:
        self.name = name_of(source)
        with self._errors(), ExitStack() as self._stack:
            file = self._stack.enter_context(opened(source))
            self._open(file, on_disk=file is not source and file.seekable())
            self._stack = self._stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def blocks(self) -> Iterator[np.ndarray]:
        """The samples, once: float32 (n, channels) at full scale 1."""
        with self._errors():
            yield from self._blocks

    def _open(self, file: BinaryIO, on_disk: bool) -> None:
        consumed = bytearray()

        def read(size: int) -> bytes:
            data = b"".join(pieces(file, size))
            consumed.extend(data)
            return data

        head = read(12)
        if not head:
            raise AudioError("it is empty")
        if head.startswith(MAGIC):
            raise AudioError("it is a flexq stream; to code it again, decode it first")
        wav = WavReader(head, read) if SIGNATURE.match(head) else None
        if not on_disk and not (wav and wav.streams()):
            file, on_disk = self._stack.enter_context(spooled(file, bytes(consumed))), True
        if wav and on_disk:
            wav.survey(file)
        if wav and wav.sample_format:
            self.rate, self.channels, self.sample_format = wav.rate, wav.channels, wav.sample_format
            self.metadata = wav.metadata
            self.frames = wav.size and wav.size // (wav.channels * WIDTHS[wav.sample_format])
            self._blocks = wav.blocks(file)
        else:
            self._open_other(file, wav)

    def _open_other(self, file: BinaryIO, wav: WavReader | None) -> None:
        from flexq.files.audio.sndfile_in import (
            SndfileReader,  # plain WAV does without its import time
        )

        if wav and wav.size and wav.size > wav.stated_size:
            raise AudioError(f"its header understates its length; {REPAIR}")
        sound = SndfileReader(file)
        self._stack.callback(sound.close)
        self.rate, self.channels, self.frames = sound.rate, sound.channels, sound.frames
        self.sample_format = sound.sample_format
        self.metadata = wav.metadata if wav else sound.metadata
        self._blocks = sound.blocks()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        """Name the file, and a way out unless the message has its own after a semicolon."""
        try:
            with file_errors(self.name):
                yield
        except AudioError as error:
            advice = "" if ";" in str(error) or "is empty" in str(error) else f"; {_ADVICE}"
            raise AudioError(f"{self.name}: {error}{advice}") from error
