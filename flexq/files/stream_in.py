"""Decoded audio from a stream in a file or a pipe: all of it, a range, or what can be salvaged."""

import math
import numbers
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import BinaryIO, Self

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.reader import StreamReader
from flexq.bitstream.records import MAX_LENGTH, Block
from flexq.bitstream.salvage import Survey
from flexq.bitstream.stored import StoredStream
from flexq.codec.decoder import synthesize
from flexq.codec.model import ModelLike
from flexq.codec.synthesis import Synthesizer
from flexq.errors import UsageError
from flexq.files import model_copies
from flexq.files.audio.wav_metadata import excerpt
from flexq.files.sources import Source, name_of, naming, opened, path_of, read_some, seekable

_READ_BYTES = 1 << 16
_WORKING_SAMPLES = 1 << 22  # over all threads; bounds memory at high rates


@dataclass(frozen=True)
class Damage:
    """One fault of a stream. It touches the seconds [start, end), or they are None.

    `end` is infinite where the stream's end is lost.
    """

    problem: str
    start: float | None = None
    end: float | None = None

    def __str__(self) -> str:
        if self.start is None or self.end is None:
            return self.problem
        end = "the end" if math.isinf(self.end) else f"{math.ceil(100 * self.end) / 100:.2f} s"
        return f"{self.problem} from {math.floor(100 * self.start) / 100:.2f} s to {end}"


class DecodedStream:
    """A context manager over a path or binary file. `start` and `duration` are in seconds.

    `frames` is the length that `blocks` gives, or None for a whole stream from a pipe.
    """

    header: Header

    def __init__(
        self,
        source: Source,
        *,
        start: float | None = None,
        duration: float | None = None,
        model: ModelLike | None = None,
        salvage: bool = False,
        jobs: int = 1,
    ) -> None:
        for option, value in (("start", start), ("duration", duration)):
            if value is not None and not (isinstance(value, numbers.Real) and value >= 0):
                raise UsageError(f"{option} must be 0 seconds or more, not {value!r}")
        self.name = name_of(source)
        self.frames: int | None = None
        self._survey: Survey | None = None
        self._concealed: list[int] = []
        self._find_model = partial(model_copies.find, model=model, stream=path_of(source))
        with naming(self.name), ExitStack() as self._stack:
            if start is None and duration is None and not salvage:
                self._open_whole(self._stack.enter_context(opened(source)))
            else:
                stream = StoredStream(self._stack.enter_context(seekable(source)))
                self._open_range(stream, start or 0, duration, salvage)
            self._stack = self._stack.pop_all()
        block_samples = self.header.block_length * self.header.channels
        self._jobs = min(jobs, _WORKING_SAMPLES // block_samples + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def blocks(self) -> Iterator[np.ndarray]:
        """The samples, once: float32 (n, channels)."""
        with naming(self.name):
            yield from self._samples

    @property
    def damage(self) -> list[Damage]:
        """What salvage has met so far. Samples outside these ranges are as they should be."""
        if self._survey is None:
            return []
        rate, size, overlap = self.header.rate, self.header.block_length, self._synthesizer.overlap
        length = self._survey.length
        spans = [
            (n * size - overlap, min((n + 1) * size + overlap, length)) for n in self._concealed
        ]
        ranges: list[list[float]] = []
        for start, end in [*spans, *([] if self._survey.ends else [(length - overlap, math.inf)])]:
            if ranges and start <= ranges[-1][1]:
                ranges[-1][1] = end
            else:
                ranges.append([max(start, 0), end])
        lost = [Damage("damaged", start / rate, end / rate) for start, end in ranges]
        return [*map(Damage, self._survey.faults), *lost]

    def _open_whole(self, file: BinaryIO) -> None:
        """In order, which also checks the checksum over all blocks."""
        if file.seekable():
            origin = file.tell()
            self.frames = StoredStream(file).require_intact_ends()
            file.seek(origin)
        reader = StreamReader()
        batches = map(reader.push, iter(lambda: read_some(file, _READ_BYTES), b""))
        first = next((batch for batch in batches if reader.header is not None), [])
        self.header = reader.header or reader.finish()
        self._synthesizer = Synthesizer(self.header, self._find_model(self.header))

        def samples() -> Iterator[np.ndarray]:
            runs: Iterator[Iterator[Block]] = map(iter, chain([first], batches))
            # Threads look ahead, which must not wait for a pipe's next bytes.
            for run in [chain.from_iterable(runs)] if file.seekable() else runs:
                yield from synthesize(self._synthesizer, run, self._jobs)
            reader.finish()
            yield self._synthesizer.finish()

        self._samples = samples()

    def _open_range(
        self, stream: StoredStream, start: float, duration: float | None, salvage: bool
    ) -> None:
        header = self.header = stream.header
        self._survey = Survey(stream) if salvage else None
        length = self._survey.length if self._survey else stream.require_intact_ends()
        begin = round(min(float(start) * header.rate, MAX_LENGTH))
        if begin > length:
            raise UsageError(f"the start is past the end, which is at {length / header.rate:.3f} s")
        wanted = length if duration is None else round(min(float(duration) * header.rate, length))
        self.frames = frames = min(wanted, length - begin)
        if frames < length:
            self.header = replace(header, metadata=excerpt(header.metadata, begin))

        model = self._find_model(header)
        self._synthesizer = Synthesizer(header, model)
        overlap, size = self._synthesizer.overlap, header.block_length
        first = max(begin - overlap, 0) // size
        stop = -(-min(begin + frames + overlap, length) // size)
        if first:
            self._synthesizer = Synthesizer(header, model, first)
        blocks = (self._survey or stream).blocks(first, stop)

        def samples() -> Iterator[np.ndarray]:
            concealed = self._concealed if salvage else None
            yield from synthesize(self._synthesizer, blocks, self._jobs, concealed)
            yield self._synthesizer.finish()

        self._samples = _sliced(samples(), begin - first * size, frames)


def _sliced(pieces: Iterator[np.ndarray], skip: int, count: int) -> Iterator[np.ndarray]:
    for piece in pieces:
        kept = piece[skip : skip + count]
        skip, count = max(skip - len(piece), 0), count - len(kept)
        yield kept
