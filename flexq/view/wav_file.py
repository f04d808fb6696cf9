"""A stream as a seekable WAV file, which decodes only what is read.

A WAV's size follows from the stream's two ends, and each byte between its head and its tail
belongs to one frame.
"""

import io
import operator
import os
from collections.abc import Buffer
from typing import Any, BinaryIO

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.stored import StoredStream
from flexq.errors import UsageError
from flexq.files.audio.pcm import CODINGS, to_pcm
from flexq.files.audio.wav_out import wav_layout
from flexq.files.sources import Input, name_of, naming
from flexq.files.stream_file import StreamFile

_PIECE_BYTES = 1 << 20  # a long read holds only so much as floats


def open_wav(file: Input, **options: Any) -> WavFile:
    """A binary file with the bytes that `flexq decode` would write for a stream.

    `file` is a path, a binary file or bytes, and the options are `model`, `jobs` and `max_samples`.
    Damage raises StreamError at the read that meets it.
    """
    if unknown := options.keys() - {"model", "jobs", "max_samples"}:
        raise UsageError(f"open_wav takes no {min(unknown)}")
    stream = StreamFile(file, **options)
    return WavFile(stream, stream.header, stream.frames)


def wav_size(file: BinaryIO) -> int:
    """The size of `open_wav(file)`, for which no model is loaded."""
    with naming(name_of(file)):
        stream = StoredStream(file)
        header = stream.header
        frames = max(stream.require_intact_ends().length - header.trim, 0)
        layout = wav_layout(header, frames)
    return len(layout.head) + frames * frame_bytes(header) + len(layout.tail)


def frame_bytes(header: Header) -> int:
    """What one sample of every channel takes in a WAV file."""
    return header.channels * CODINGS[header.coding].width


class WavFile(io.BufferedIOBase):
    """What `flexq.open_wav` returns: `frames` of `stream`, in the form that `header` describes.

    Attributes:
        size: Its length in bytes.
    """

    mode = "rb"

    def __init__(self, stream: StreamFile, header: Header, frames: int) -> None:
        self._stream, self._coding, self._frame = stream, header.coding, frame_bytes(header)
        with naming(stream.name):
            self._layout = wav_layout(header, frames)
        self._tail_at = len(self._layout.head) + frames * self._frame
        self.size = self._tail_at + len(self._layout.tail)
        self._position = 0

    def close(self) -> None:
        """Close the stream's file, unless the caller opened it."""
        if not self.closed:
            super().close()
            self._stream.close()

    def readable(self) -> bool:
        """Always."""
        return True

    def seekable(self) -> bool:
        """Always."""
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        """Go to a byte. This decodes nothing."""
        self._require_open()
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}
        if whence not in origins:
            raise UsageError(f"whence must be SEEK_SET, SEEK_CUR or SEEK_END, not {whence!r}")
        position = origins[whence] + operator.index(offset)
        if position < 0:
            raise UsageError(f"{self._stream.name}: byte {position} is before the start")
        self._position = position
        return position

    def read(self, size: int | None = -1, /) -> bytes:
        """The next `size` bytes, or all that are left. An error leaves the position as it was."""
        self._require_open()
        at, size = self._position, -1 if size is None else operator.index(size)
        stop = self.size if size < 0 else min(at + size, self.size)
        if stop - at > _PIECE_BYTES:
            self._stream.require_room((stop - at) // self._frame)
        data = io.BytesIO()
        while at < stop:
            at += data.write(self._piece(at, min(stop, at + _PIECE_BYTES)))
        self._position = at
        return data.getvalue()

    def read1(self, size: int = -1, /) -> bytes:
        """As `read`, but of a bounded size."""
        return self.read(_PIECE_BYTES if size < 0 else min(size, _PIECE_BYTES))

    def readinto(self, buffer: Buffer, /) -> int:
        """Fill `buffer` as far as the file reaches, and return the number of bytes."""
        target, filled = memoryview(buffer).cast("B"), 0
        while data := self.read1(len(target) - filled):
            target[filled : filled + len(data)] = data
            filled += len(data)
        return filled

    def _piece(self, start: int, stop: int) -> bytes:
        """The bytes [start, stop), as far as they lie in one of head, samples and tail."""
        head, tail, order = self._layout
        if start < len(head):
            return head[start:stop]
        if start >= self._tail_at:
            return tail[start - self._tail_at : stop - self._tail_at]
        first, skip = divmod(start - len(head), self._frame)
        end = skip + min(stop, self._tail_at) - start
        samples = self._samples(first, -(-end // self._frame))
        return to_pcm(samples, self._coding, order)[skip:end]

    def _samples(self, first: int, count: int) -> np.ndarray:
        """Floats (count, channels)."""
        self._stream.seek(first)
        return self._stream.read(count, always_2d=True)

    def _require_open(self) -> None:
        if self.closed:
            raise UsageError(f"{self._stream.name}: the file is closed")
