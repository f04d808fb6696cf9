"""An open stream that seeks and reads by sample, with the names of `soundfile.SoundFile`."""

import numbers
import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from flexq.codec.samples import float_type
from flexq.errors import StreamError, UsageError
from flexq.files import reshaping
from flexq.files.sources import Input, naming
from flexq.files.stream_in import DecodedStream

_NEAR_BLOCKS = 2  # a read this near to the last is taken for one of a series


class StreamFile:
    """What `flexq.open` returns. It fetches and decodes only the blocks that are read.

    Attributes:
        samplerate, channels, frames: Those of the audio as it is read, after `rate` and `mono`.
        metadata: The stream's tags and chunks.
        header: The stream's own settings.
    """

    def __init__(
        self, source: Input, *, rate: int | None = None, mono: bool = False, **options: Any
    ) -> None:
        rate = reshaping.check_rate(rate)
        if given := options.keys() & {"start", "duration", "dtype", "always_2d"}:
            raise UsageError(f"open takes no {min(given)}; use the file's seek and read")
        self._stream = stream = DecodedStream(source, duration=0, **options)
        header, self._length, self._mono = stream.stored.header, stream.length, mono
        self.name, self.closed = stream.name, False
        self.header, self.metadata = header, header.metadata
        self.samplerate, self.channels = rate or header.rate, 1 if mono else header.channels
        self.frames = reshaping.resampled_length(self._length, header.rate, self.samplerate)
        self._position = 0
        self._pieces: Iterator[np.ndarray] | None = None
        self._mismatch: StreamError | None = None
        self._held, self._held_at = np.zeros((0, self.channels), float_type(header)), 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.frames

    def close(self) -> None:
        """Close the file, unless the caller opened it."""
        self.closed, self._pieces = True, None
        self._stream.__exit__()

    def seekable(self) -> bool:
        """Always. A pipe has been copied to a temporary file."""
        return True

    def tell(self) -> int:
        """The frame that is read next."""
        return self._position

    def seek(self, frames: int, whence: int = os.SEEK_SET) -> int:
        """Go to a frame, counted from the start, the present position or the end."""
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.frames}
        if whence not in origins:
            raise UsageError(f"whence must be SEEK_SET, SEEK_CUR or SEEK_END, not {whence!r}")
        position = origins[whence] + self._count(frames)
        if not 0 <= position <= self.frames:
            raise UsageError(f"{self.name}: frame {position} is outside 0 to {self.frames}")
        self._position = position
        return position

    def read(
        self,
        frames: int = -1,
        dtype: DTypeLike | None = None,
        always_2d: bool = False,
        fill_value: float | None = None,
    ) -> np.ndarray:
        """The next `frames` frames, or all that are left. `fill_value` makes up a shortfall."""
        dtype, frames = reshaping.check_dtype(dtype), self._count(frames)
        left = self.frames - self._position
        count = left if frames < 0 else min(frames, left)
        self.require_room(count)
        samples = reshaping.as_asked(self._take(count), dtype, always_2d)
        if fill_value is None or frames <= count:
            return samples
        filling = np.full((frames - count, *samples.shape[1:]), fill_value, samples.dtype)
        return np.concatenate([samples, filling])

    def require_room(self, frames: int) -> None:
        """Refuse to hold more frames at once than the stream's size can account for."""
        with naming(self.name):
            self._stream.require_room(frames * self.channels)

    def blocks(
        self, blocksize: int, overlap: int = 0, frames: int = -1, **options: Any
    ) -> Iterator[np.ndarray]:
        """The next `frames` frames in arrays of `blocksize`, of which neighbours share `overlap`.

        The options are those of `read`. The last array is shorter unless there is a `fill_value`.
        """
        if not 0 <= self._count(overlap) < self._count(blocksize):
            raise UsageError("blocksize must be above overlap, and overlap at least 0")
        fill_value = options.pop("fill_value", None)
        stop = self.frames if self._count(frames) < 0 else min(self._position + frames, self.frames)
        shared = self.read(0, **options)
        while self._position < stop:
            fresh = self.read(min(blocksize - len(shared), stop - self._position), **options)
            block = np.concatenate([shared, fresh])
            shared = block[blocksize - overlap :].copy()
            if fill_value is not None:
                shortfall = [(0, blocksize - len(block))] + [(0, 0)] * (block.ndim - 1)
                block = np.pad(block, shortfall, constant_values=fill_value)
            yield block

    def _count(self, frames: int) -> int:
        if self.closed:
            raise UsageError(f"{self.name}: the file is closed")
        if not isinstance(frames, numbers.Integral):
            raise UsageError(f"frames are counted in whole numbers, not {frames!r}")
        return int(frames)

    def _take(self, count: int) -> np.ndarray:
        """Decoding goes on from the last read if that is near, and otherwise starts afresh.

        A read after a long jump is taken for a crop, and stops inside its last block.
        """
        samples, at = np.empty((count, self.channels), self._held.dtype), self._position
        stop = at + count
        pieces, self._pieces = self._pieces, None  # after an error they are of no more use
        ahead, rate, header = at - self._held_at, self.samplerate, self._stream.header
        if pieces is None or not 0 <= ahead <= len(self._held) + rate // 2:
            near = _NEAR_BLOCKS * header.block_length * rate // header.rate
            is_crop = at > 0 if pieces is None else abs(ahead) > near
            pieces = self._pieces_from(at, stop if is_crop else at)
            self._held, self._held_at = self._held[:0], at
        while at < stop:
            part = self._held[at - self._held_at : stop - self._held_at]
            samples[at - self._position :][: len(part)] = part
            at += len(part)
            if at < stop:
                self._held_at += len(self._held)
                self._held = next(pieces)
        if count and stop == self.frames:
            self._check_end(pieces)
        self._pieces, self._position = pieces, stop
        return samples

    def _check_end(self, pieces: Iterator[np.ndarray]) -> None:
        """A lossless stream that was read in order is held to the hash of its source.

        A failure is kept, as trying the last read again would otherwise pass.
        """
        try:
            for _ in pieces:
                pass
        except StreamError as error:
            self._mismatch = error
        if self._mismatch is not None:
            raise self._mismatch

    def _pieces_from(self, begin: int, stop: int) -> Iterator[np.ndarray]:
        """All from `begin` on. Any frames before `stop` are decoded as a range of their own."""
        stream, length, mono = self._stream, self._length, self._mono
        needed = reshaping.source_length(stop, stream.header.rate, self.samplerate)

        def decoded(first: int) -> Iterator[np.ndarray]:
            for end in min(needed, length) if begin < stop else 0, length:
                if first < end:
                    stream.select(first, end - first)
                    yield from (reshaping.mixed(piece, mono) for piece in stream.blocks())
                    first = end

        if stream.header.rate == self.samplerate:
            return decoded(begin)
        return reshaping.resampled(decoded, length, stream.header.rate, self.samplerate, begin)
