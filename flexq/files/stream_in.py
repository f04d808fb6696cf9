"""Decoded audio from a stream in a file or a pipe: all of it, a range, or what can be salvaged."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import BinaryIO, Self

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.reader import StreamReader
from flexq.bitstream.records import Block, EndMark
from flexq.bitstream.salvage import Assessment, Gap
from flexq.bitstream.stored import StoredStream
from flexq.codec.decoder import Driver, gathered
from flexq.codec.limits import HELD_PER_BYTE, PASSED_PER_BYTE, check_max_samples, require_within
from flexq.codec.model.file import ModelLike
from flexq.codec.threads import check_jobs
from flexq.errors import StreamError
from flexq.files import model_copies
from flexq.files.audio.excerpts import excerpt
from flexq.files.ranges import check_seconds, sample_range
from flexq.files.sources import (
    Input,
    can_seek,
    name_of,
    naming,
    opened,
    path_of,
    read_some,
    seekable,
)

_READ_BYTES = 1 << 16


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

    Call one of `blocks`, `read` and `verify`, once. `frames` is the length that they decode, or
    None for a whole stream from a pipe. A file that can seek is left where it was found.
    With a range, `stored` is the whole stream, `length` its frames, and `model` the one it needs.
    """

    header: Header

    def __init__(
        self,
        source: Input,
        *,
        start: float | None = None,
        duration: float | None = None,
        model: ModelLike | None = None,
        salvage: bool = False,
        jobs: int | None = 1,
        max_samples: float | None = None,
    ) -> None:
        check_seconds(start, duration)
        self._jobs, self._max_samples = check_jobs(jobs), check_max_samples(max_samples)
        self.name = name_of(source)
        self.frames: int | None = None
        self._survey: Assessment | None = None
        self._end: EndMark | None = None
        self._mismatch: list[str] = []
        self._size, self._per_byte = 0, PASSED_PER_BYTE
        self._runs: Iterable[Iterable[Block | Gap]]
        self._find_model = partial(model_copies.find, model=model, stream=path_of(source))
        is_whole = start is None and duration is None and not salvage
        with naming(self.name), ExitStack() as stack:
            file = stack.enter_context(opened(source) if is_whole else seekable(source))
            if is_whole and not can_seek(file):
                self._open_in_order(file)
            else:
                origin = file.tell()
                stack.callback(file.seek, origin)
                stream = StoredStream(file)
                if is_whole:  # in order, which also checks the checksum over all blocks
                    self.frames = stream.require_intact_ends().length - stream.header.trim
                    self._size = stream.size
                    file.seek(origin)
                    self._open_in_order(file)
                else:
                    self._open_range(stream, start, duration, salvage)
            self._check_limit(self.frames or 0)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def select(self, begin: int, frames: int) -> None:
        """Turn to another range, in samples. The stream must have been opened with one."""
        self._driver.select(begin, frames)
        self._fetch(begin, frames)

    def _fetch(self, begin: int, frames: int) -> None:
        self.begin, self.frames = begin, frames
        self._runs = [(self._survey or self.stored).blocks(self._driver.wanted)]

    def require_room(self, samples: int) -> None:
        """Refuse to hold so many samples, over all channels, in one array."""
        require_within(samples, self._size, HELD_PER_BYTE, self._max_samples)

    def blocks(self) -> Iterator[np.ndarray]:
        """The samples, in pieces: floats (n, channels)."""
        with naming(self.name):
            if self._survey is not None and self._survey.is_all_lost:
                raise StreamError("nothing can be salvaged: no block of the stream is intact")
            for run in self._runs:
                yield from self._driver.push(run)
            yield from self._driver.finish()
            self._check_source()

    def read(self) -> np.ndarray:
        """The samples, as one array of the shape that users get."""
        self._per_byte = HELD_PER_BYTE
        with naming(self.name):
            if self.frames is None:
                pieces = list(self.blocks())
                return gathered(pieces, sum(map(len, pieces)), self.header)
            self._check_limit(self.frames)
            return gathered(self.blocks(), self.frames, self.header)

    def verify(self) -> list[Damage]:
        """Decode every block, and return the damage."""
        with naming(self.name):
            for _ in self._driver.segments(chain.from_iterable(self._runs)):
                pass
            self._check_source()
        return self.damage

    def _check_source(self) -> None:
        """Salvage reports a lossless stream that does not match its source, and does not stop."""
        try:
            self._driver.check(self._end)
        except StreamError as error:
            if self._survey is None:
                raise
            self._mismatch = [str(error)]

    @property
    def damage(self) -> list[Damage]:
        """What salvage has met so far. Samples outside these ranges are as they should be."""
        survey = self._survey
        if survey is None:
            return []
        size = self.header.block_length
        lost: list[tuple[int, float]] = [(n * size, (n + 1) * size) for n in self._driver.concealed]
        lost += [] if survey.ends else [(survey.length, math.inf)]
        doubtful = [(n * size, (n + 1) * size) for n in survey.doubtful]
        return [
            *map(Damage, survey.faults + self._mismatch),
            *self._placed("damaged", lost, survey.length),
            *self._placed("perhaps another stream's audio", doubtful, survey.length),
        ]

    def _placed(
        self, problem: str, spans: Iterable[tuple[int, float]], length: int
    ) -> list[Damage]:
        """Stretches of samples, in order, widened by what they overlap and merged."""
        overlap, trim, rate = self._driver.overlap, self.header.trim, self.header.rate
        ranges: list[list[float]] = []
        for start, end in spans:
            end = end if math.isinf(end) else min(end + overlap, length)
            if ranges and start - overlap <= ranges[-1][1]:
                ranges[-1][1] = end
            else:
                ranges.append([start - overlap, end])
        return [Damage(problem, *(max(at - trim, 0) / rate for at in edges)) for edges in ranges]

    def _open_in_order(self, file: BinaryIO) -> None:
        reader = StreamReader()

        def batches() -> Iterator[list[Block]]:
            length = 0
            while data := read_some(file, _READ_BYTES):
                blocks = reader.push(data)
                self._size += len(data) if self.frames is None else 0
                if reader.header is not None:
                    self.header = reader.header
                    yield []  # the caller first sees the header, and then chooses the limit
                    length += sum(block.length for block in blocks)
                    self._check_limit(length - self.header.trim)
                    yield blocks
            reader.finish()
            self._end = reader.end

        self._runs = runs = batches()
        next(runs)
        self._driver = Driver(self.header, self._find_model(self.header), self._jobs)
        if self.frames is not None:  # threads look ahead, which must not wait for a pipe
            self._runs = [chain.from_iterable(runs)]

    def _open_range(
        self, stream: StoredStream, start: float | None, duration: float | None, salvage: bool
    ) -> None:
        self._survey = Assessment(stream) if salvage else None
        stream = self._survey.stream if self._survey else stream
        header = self.header = stream.header
        self._end = stream.end
        length = max((self._survey or stream.require_intact_ends()).length - header.trim, 0)
        begin, frames = sample_range(start, duration, header.rate, length)
        self.stored, self.length = stream, length
        self._size, self.model = stream.size, self._find_model(header)
        if frames < length:
            metadata = excerpt(header.metadata, header.rate, begin, frames)
            self.header = replace(header, metadata=metadata)
        self._driver = Driver(header, self.model, self._jobs, begin, frames, salvage)
        self._fetch(begin, frames)

    def _check_limit(self, length: int) -> None:
        require_within(length * self.header.channels, self._size, self._per_byte, self._max_samples)
