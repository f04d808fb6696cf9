"""Any range of a stream or an audio file, in bounded memory and without a copy on disk."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from flexq.bitstream.records import MAGIC
from flexq.codec.model.file import ModelLike
from flexq.errors import AudioError, FileError
from flexq.files.audio.reader import AudioReader
from flexq.files.sources import naming
from flexq.files.stream_in import DecodedStream

_PLAIN_FORMATS = (b"RIFF", b"RF64", b"riff", b"fLaC", b"FORM", b"caff", b"NIST", b".snd")
_EXACT_SUBTYPES = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")  # FLAC counts as PCM


class Track:
    """An open file. `frames` is None until the end of a file that does not state it is met."""

    rate: int
    channels: int
    frames: int | None
    kept: dict[str, Any]
    """The options with which an encoder keeps the file's sample format and metadata."""

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size
        self._resources = ExitStack()

    def close(self) -> None:
        self._resources.close()

    def read(self, begin: int, end: int) -> np.ndarray:
        """Those of the samples [begin, end) that there are: float32 (n, channels)."""
        with naming(str(self.path)):
            nothing = np.zeros((0, self.channels), np.float32)
            samples = np.concatenate([nothing, *self._pieces(begin, end)], dtype=np.float32)
            if not np.isfinite(samples).all():
                raise AudioError("it has samples that are not finite numbers")
            return samples

    def length(self) -> int:
        """`frames`, for which the whole file is read if need be."""
        if self.frames is None:
            self.read(1 << 62, 1 << 62)
        assert self.frames is not None
        return self.frames

    def _pieces(self, begin: int, end: int) -> Iterator[np.ndarray]:
        raise NotImplementedError


def open_track(path: Path, model: ModelLike | None = None) -> Track:
    """A stream or an audio file, by its content."""
    with naming(str(path)):
        if path.exists() and not path.is_file():
            raise FileError("it is not a plain file")
        with path.open("rb") as file:
            is_stream = file.read(len(MAGIC)) == MAGIC
        return _StreamTrack(path, model) if is_stream else _AudioTrack(path)


class _StreamTrack(Track):
    def __init__(self, path: Path, model: ModelLike | None) -> None:
        super().__init__(path)
        self._stream = self._resources.enter_context(DecodedStream(path, duration=0, model=model))
        header, self.frames = self._stream.stored.header, self._stream.length
        self.rate, self.channels = header.rate, header.channels
        self.kept = {"sample_format": header.sample_format, "metadata": header.metadata}

    def _pieces(self, begin: int, end: int) -> Iterator[np.ndarray]:
        if (count := min(end, self._stream.length) - begin) > 0:
            self._stream.select(begin, count)
            yield from self._stream.blocks()


class _AudioTrack(Track):
    """flexq's readers only go forward. So libsndfile jumps in the files that it reads alike."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        audio = self._rewind()
        self.rate, self.channels, self.frames = audio.rate, audio.channels, audio.frames
        self.kept = {"sample_format": audio.sample_format, "metadata": audio.metadata}

    def _rewind(self) -> AudioReader:
        self._resources.close()
        audio = self._resources.enter_context(AudioReader(self.path))
        self._blocks: Iterator[np.ndarray] | None = audio.blocks()
        self._held: deque[tuple[int, np.ndarray]] = deque()  # with where each block begins
        self._held_from = self._held_to = 0
        return audio

    def _pieces(self, begin: int, end: int) -> Iterator[np.ndarray]:
        if self.frames is not None and begin >= self.frames:
            return
        if begin and self.frames is not None and self._can_jump:
            yield self._jump(begin, min(end, self.frames) - begin)
            return
        if self._blocks is None or begin < self._held_from:
            self._rewind()
        self._advance(begin, end)
        yield from (block[max(begin - at, 0) : max(end - at, 0)] for at, block in self._held)

    def _advance(self, begin: int, end: int) -> None:
        """Hold the blocks that touch the range. The next range may overlap it."""
        blocks, self._blocks = self._blocks, None  # after an error they are of no more use
        assert blocks is not None
        while True:
            while self._held and self._held_from + len(self._held[0][1]) <= begin:
                self._held_from += len(self._held.popleft()[1])
            if self._held_to >= end:
                break
            if (block := next(blocks, None)) is None:
                self.frames = self._held_to
                break
            self._held.append((self._held_to, block))
            self._held_to += len(block)
        self._blocks = blocks

    @cached_property
    def _can_jump(self) -> bool:
        import soundfile

        with suppress(AudioError, soundfile.SoundFileError), self.path.open("rb") as file:
            if not file.peek().startswith(_PLAIN_FORMATS):  # its MP3 decoder prints warnings
                return False
            about = soundfile.info(file)
            layout = about.samplerate, about.channels, about.frames
            is_exact = about.subtype.startswith(_EXACT_SUBTYPES)
            if is_exact and layout == (self.rate, self.channels, self.frames):
                start = self.read(0, self.rate)
                return np.array_equal(start, self._jump(0, len(start)))
        return False

    def _jump(self, begin: int, count: int) -> np.ndarray:
        import soundfile

        with suppress(soundfile.SoundFileError), self.path.open("rb") as file:
            samples, _ = soundfile.read(file, count, begin, dtype="float32", always_2d=True)
            if len(samples) == count:
                return samples
        raise AudioError(f"it is damaged or cut short after {begin / self.rate:.0f} s")
