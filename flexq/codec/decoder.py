"""Streams in, samples out. `decode`, `read`, `Decoder` and the command all run one `Driver`.

A range decodes only the frames that it hears, and the others come out as zeros. Salvage and the two
modes without a model decode whole blocks.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.reader import StreamReader
from flexq.bitstream.records import MAX_LENGTH, Block, EndMark
from flexq.bitstream.salvage import Gap
from flexq.codec.latch import Latch
from flexq.codec.limits import HELD_PER_BYTE, check_max_samples, require_within
from flexq.codec.model.choice import model_for
from flexq.codec.model.file import Model, ModelLike, as_model
from flexq.codec.modes.interface import Batching
from flexq.codec.modes.table import for_decoding
from flexq.codec.samples import float_type
from flexq.codec.source_hash import SourceHash
from flexq.codec.threads import OrderedWork, check_jobs, pool
from flexq.errors import LimitError, StreamError, UsageError

_WORKING_SAMPLES = 1 << 22  # over all threads; bounds memory at high rates
_EVERYTHING = range(MAX_LENGTH)


class Driver:
    """Turns blocks into the `length` samples from `start` on, as pieces (n, channels).

    It needs the blocks numbered `wanted`, in order, as far as the stream has them. With `salvage`
    it conceals those that are lost or senseless, and notes their numbers in `concealed`.
    """

    def __init__(
        self,
        header: Header,
        model: Model | None,
        jobs: int,
        start: int = 0,
        length: int = MAX_LENGTH,
        salvage: bool = False,
    ) -> None:
        self._mode, self._salvage = for_decoding(header, model), salvage
        self._old_blocks, self._old_mode = header.old_blocks, self._mode
        if header.old_blocks:
            self._old_mode = for_decoding(replace(header, version=1), model)
        self._header = header
        size = header.block_length * header.channels
        self._jobs, self._batch = min(jobs, _WORKING_SAMPLES // size + 1), 1
        if isinstance(self._mode, Batching):
            self._batch = min(self._mode.batch, 2 * _WORKING_SAMPLES // (self._jobs * size)) or 1
        self._begin(start, length)

    def select(self, start: int, length: int) -> None:
        """Start afresh, with another range.

        The caller may read little of a long one, so its first block waits for no others.
        """
        self._begin(start, length)
        if len(self.wanted) > self._batch:
            self._first_batch = 1

    def _begin(self, start: int, length: int) -> None:
        self._first_batch = self._batch
        header, self._joiner = self._header, self._mode.joiner()
        self.overlap = self._joiner.overlap
        size, begin = header.block_length, header.trim + start
        first = max(begin - self.overlap, 0) // size if start else 0
        self.wanted: range = range(first, -(-(begin + length + self.overlap) // size))
        self._skip, self._left = begin - first * size, length
        # Concealment goes on from samples that may lie outside the range.
        self._heard = _EVERYTHING if self._salvage else range(begin if start else 0, begin + length)
        self.concealed: list[int] = []
        is_whole = header.mode == "lossless" and not header.trim and not first
        self._hash, self._hashed = SourceHash(header.sample_format) if is_whole else None, 0

    def push(self, blocks: Iterable[Block | Gap]) -> Iterator[np.ndarray]:
        """The samples that each block completes."""
        for block, segment in self.segments(blocks, self._heard):
            if segment is None:
                segment = self._joiner.conceal(block.length)
            yield self._kept(self._joiner.join(segment))

    def finish(self) -> Iterator[np.ndarray]:
        """The samples that were held back."""
        yield self._kept(self._joiner.finish())

    def segments(
        self, blocks: Iterable[Block | Gap], heard: range = _EVERYTHING
    ) -> Iterator[tuple[Block | Gap, Any]]:
        """Each block with its segment, or with None if it is lost. This is the threads' work.

        Segments are right as far as the samples `heard` need them, counted from the first block.
        """
        # The backlog keeps the threads busy while the caller uses a result.
        backlog = max(3 * self._jobs // self._batch, self._jobs)
        work: OrderedWork[list[tuple[Block | Gap, Any]]] = OrderedWork(pool(self._jobs), backlog)
        batches = _batches(blocks, self._first_batch, self._batch)
        for block, segment in chain.from_iterable(work.map(partial(self._decoded, heard), batches)):
            if isinstance(segment, StreamError):
                if not self._salvage:
                    raise segment
                segment = None
            if segment is None:
                self.concealed.append(block.number)
            elif self._hash is not None:
                self._hash.update(segment)
                self._hashed += block.length
            yield block, segment

    def check(self, end: EndMark | None) -> None:
        """If all of a lossless stream has been decoded, hold it to the hash of its source."""
        if self._hash is None or end is None or end.length != self._hashed:
            return
        if end.source_hash not in (None, self._hash.digest()):
            raise StreamError("the samples do not match the hash of their source")

    def _decoded(self, heard: range, batch: list[Block | Gap]) -> list[tuple[Block | Gap, Any]]:
        """Each block with its segment, the error that it causes, or None if it is a gap."""
        blocks = [block for block in batch if isinstance(block, Block)]
        if self._batch > 1:
            segments = iter(cast(Batching, self._mode).decode_many(blocks))
        else:
            segments = (self._segment(heard, block) for block in blocks)
        return [(block, next(segments) if isinstance(block, Block) else None) for block in batch]

    def _segment(self, heard: range, block: Block) -> Any:
        mode = self._old_mode if block.number in self._old_blocks else self._mode
        origin = block.number * self._header.block_length
        try:
            return mode.decode(
                block.payload, block.length, range(heard.start - origin, heard.stop - origin)
            )
        except StreamError as error:
            return error

    def _kept(self, samples: np.ndarray) -> np.ndarray:
        kept = samples[self._skip : self._skip + self._left]
        self._skip, self._left = max(self._skip - len(samples), 0), self._left - len(kept)
        return kept


def _batches[Item](items: Iterable[Item], first: int, later: int) -> Iterator[list[Item]]:
    """Lists of so many items. An error in `items` comes after all the items before it."""
    batch: list[Item] = []
    try:
        for item in items:
            batch.append(item)
            if len(batch) == first:
                yield batch
                batch, first = [], later
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


class Decoder:
    """Decodes a stream from chunks of any size.

    `push` and `finish` return samples of the `float_type`, (frames,) for one channel and otherwise
    (frames, channels). `header` holds the rate, channels and metadata, and is None until its bytes
    have arrived. Only `finish` can tell that the stream was complete. `jobs` counts threads, and
    `max_samples` replaces the usual limit on what one call returns, over all channels.
    """

    def __init__(
        self,
        *,
        model: ModelLike | None = None,
        jobs: int | None = 1,
        max_samples: float | None = None,
    ) -> None:
        self._model = None if model is None else as_model(model)
        self._jobs, self._max_samples = check_jobs(jobs), check_max_samples(max_samples)
        self._reader = StreamReader()
        self._driver: Driver | None = None
        self._latch = Latch("decoder")

    @property
    def header(self) -> Header | None:
        return self._reader.header

    def push(self, data: bytes) -> np.ndarray:
        """The samples that `data` completes."""
        return self._decode(data, last=False)

    def finish(self, data: bytes = b"") -> np.ndarray:
        """The rest of the samples. `data` is a last chunk, if there is one."""
        return self._decode(data, last=True)

    def _decode(self, data: bytes, last: bool) -> np.ndarray:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise UsageError(f"a stream is bytes, not {type(data).__name__}")
        with self._latch.held(last):
            blocks = self._reader.push(data)
            header = self._reader.finish() if last else self._reader.header
            if header is None:
                return np.zeros(0, np.float32)
            length = sum(block.length for block in blocks)
            require_within(length * header.channels, len(data), HELD_PER_BYTE, self._max_samples)
            if self._driver is None:
                self._driver = Driver(header, model_for(header, self._model), self._jobs)
            pieces = chain(self._driver.push(blocks), self._driver.finish() if last else [])
            samples = gathered(pieces, length + self._driver.overlap, header)
            self._driver.check(self._reader.end)
            return samples


def gathered(pieces: Iterable[np.ndarray], most: int, header: Header) -> np.ndarray:
    """Pieces (n, channels) of at most `most` samples in all, as the one array that users get."""
    channels = header.channels
    try:
        samples, length = np.empty((most, channels), float_type(header)), 0
    except MemoryError as error:
        raise LimitError(f"{most * channels:,} samples do not fit in memory") from error
    for piece in pieces:
        for channel in range(channels):  # several times as fast as all at once, from planar pieces
            samples[length : length + len(piece), channel] = piece[:, channel]
        length += len(piece)
    return samples[:length, 0] if channels == 1 else samples[:length]
