"""Audio from a file or a pipe, block by block: the right samples, or an error naming the cause."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from flexq.bitstream.metadata import Metadata
from flexq.errors import AudioError
from flexq.files.atomic import file_errors
from flexq.files.pcm import WIDTHS
from flexq.files.wav_in import SIGNATURE, WavReader

# libsndfile reads none of the last line, but a message serves better than calling them not audio.
_ENDINGS = """wav wave bwf rf64 w64 flac aif aiff aifc caf au snd sph nist wv1 wv2 voc
    ogg oga opus mp2 mp3
    m4a m4b aac wma wv ape amr ac3 mka shn tta dsf""".split()  # noqa: SIM905
_ADVICE = "convert it with: ffmpeg -i IN -c:a pcm_s24le OUT.wav"


def is_audio(path: str | os.PathLike[str]) -> bool:
    """Whether a file is named as audio is. Names in "._" hold macOS's attributes."""
    path = Path(path)
    return path.suffix[1:].lower() in _ENDINGS and not path.name.startswith("._")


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

    def __init__(self, source: str | os.PathLike[str] | BinaryIO) -> None:
        is_path = isinstance(source, str | os.PathLike)
        self.name = str(source if is_path else getattr(source, "name", "input"))
        with self._errors(), ExitStack() as self._stack:
            if isinstance(source, str | os.PathLike):
                source = self._stack.enter_context(Path(source).open("rb"))
            self._open(source, on_disk=is_path and source.seekable())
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
            data = file.read(size)
            consumed.extend(data)
            return data

        head = read(12)
        if not head:
            raise AudioError("it is empty")
        if head.startswith(b"FXQ"):
            raise AudioError("it is a flexq stream; to code it again, decode it first")
        wav = WavReader(head, read) if SIGNATURE.match(head) else None
        if not on_disk and not (wav and wav.streams()):
            copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            copy.write(consumed)
            shutil.copyfileobj(file, copy)
            copy.flush()
            file, on_disk = copy, True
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
        from flexq.files.sndfile_in import SndfileReader  # plain WAV does without its import time

        if wav and wav.size and wav.size > wav.stated_size:
            raise AudioError(
                "its header understates its length; "
                "repair it with: ffmpeg -ignore_length 1 -i IN -rf64 auto OUT.wav"
            )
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
