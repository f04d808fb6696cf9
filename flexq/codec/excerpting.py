"""A stream of a part of another. Inner blocks are copied, and those at the edges are coded again.

A block of a lapped mode also holds half a frame of each neighbour, so it is copied only if that
lies in the range too. Any other block is made from the range's decoded samples alone.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from flexq.bitstream.header import FORMAT_VERSION
from flexq.bitstream.metadata import Metadata
from flexq.bitstream.stored import StoredStream
from flexq.bitstream.writer import StreamWriter
from flexq.codec import edges
from flexq.codec.decoder import Driver
from flexq.codec.model.file import Model

_ID_BLOCKS = 4  # whose payloads give the stream id

Coded = Iterator[tuple[bytes, int]]
"""Payloads, each with the length of its block."""


class Excerpt:
    """The `length` samples of `stream` from `start` on. `snr` is the stream's guarantee, if any."""

    def __init__(
        self, stream: StoredStream, model: Model | None, start: int, length: int, snr: float | None
    ) -> None:
        self._stream, self._model, self._snr = stream, model, snr
        old, self._end = stream.header, stream.require_intact_ends()
        size, self._overlap = old.block_length, Driver(old, model, 1).overlap
        kept = self._kept = range(old.trim + start, old.trim + start + length)
        blocks = range(kept.start // size, -(-kept.stop // size)) if length else range(0)
        first = -(-(kept.start + self._overlap) // size) if start or blocks.start else 0
        stop = blocks.stop if kept.stop == self._end.length else (kept.stop - self._overlap) // size
        self._blocks = blocks
        self._copied = range(first, stop) if first < stop and length else range(0)

    def stream(self, metadata: Metadata) -> Iterator[bytes]:
        """The bytes of the new stream."""
        old, blocks, copied = self._stream.header, self._blocks, self._copied
        olds = copied if old.version == 1 else old.old_blocks
        first, stop = max(copied.start, olds.start), min(copied.stop, olds.stop)
        part = range(self._kept.start - old.trim, self._kept.stop - old.trim)
        header = self._header = replace(
            old,
            version=FORMAT_VERSION,
            metadata=metadata,
            trim=self._kept.start % old.block_length if blocks else 0,
            old_blocks=range(first - blocks.start, stop - blocks.start) or range(0),
            muted=old.muted.within(part),
            lost=old.lost.within(part),
            is_end_lost=old.is_end_lost and self._kept.stop == self._end.length,
        )
        inner = ((block.payload, block.length) for block in self._stream.blocks(copied))
        head = range(blocks.start, copied.start) if copied else blocks
        tail = range(copied.stop, blocks.stop) if copied else range(0)
        coded = chain(self._recoded(head), inner, self._recoded(tail))
        writer, opening = StreamWriter(header), list(islice(coded, _ID_BLOCKS))
        yield writer.start([payload for payload, _ in opening])
        yield from (writer.block(*block) for block in chain(opening, coded))
        is_whole = len(self._kept) == self._end.length - old.trim
        yield writer.end(self._end.source_hash if is_whole else None)

    def _recoded(self, run: range) -> Coded:
        """Blocks that follow each other, from one signal, so that their overlaps fit together."""
        if not run:
            return
        stream, old, kept = self._stream, self._stream.header, self._kept
        size, margin = old.block_length, self._overlap
        reach = range(run.start * size - margin, run.stop * size + margin)
        heard = range(max(reach.start, kept.start), min(reach.stop, kept.stop))
        driver = Driver(old, self._model, 1, heard.start - old.trim, len(heard))
        samples = np.concatenate([*driver.push(stream.blocks(driver.wanted)), *driver.finish()])
        signal = edges.padded(samples, heard.start - reach.start, len(reach), margin)

        around = range(max(run.start - 1, self._blocks.start), min(run.stop + 1, self._blocks.stop))
        blocks = {block.number: block for block in stream.blocks(around)}
        segments = {block.number: segment for block, segment in driver.segments(blocks.values())}
        for number in run:
            first = number * size
            edge = edges.Edge(
                samples=signal[first - run.start * size :][: size + 2 * margin],
                margin=margin,
                kept=range(max(kept.start - first, 0), min(kept.stop - first, size)),
                size=len(blocks[number].payload),
                segments=(segments.get(number - 1), segments[number], segments.get(number + 1)),
            )
            yield edges.recode(edge, self._header, self._model, self._snr), edge.kept.stop
