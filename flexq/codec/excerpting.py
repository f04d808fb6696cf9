"""A stream of a part of another. Inner blocks are copied, and those at the edges are coded again.

A lossy block also holds a frame or so of each neighbour, so it is copied only if that lies in the
range too. Any other block is made from the range's decoded samples alone.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from flexq.bitstream.header import FORMAT_VERSION
from flexq.bitstream.metadata import Metadata
from flexq.bitstream.stored import StoredStream
from flexq.bitstream.writer import Coded, wrapped
from flexq.codec import edges
from flexq.codec.model.file import Model
from flexq.codec.traces import reach


class Excerpt:
    """The `length` samples of `stream` from `start` on. `snr` is the stream's guarantee, if any."""

    def __init__(
        self, stream: StoredStream, model: Model | None, start: int, length: int, snr: float | None
    ) -> None:
        self._stream, self._model, self._snr = stream, model, snr
        old, self._end = stream.header, stream.require_intact_ends()
        size, self._overlap = old.block_length, reach(old, model)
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
        is_whole = len(self._kept) == self._end.length - old.trim
        return wrapped(header, coded, self._end.source_hash if is_whole else None)

    def _recoded(self, run: range) -> Coded:
        for edge in edges.edges_of(self._stream, self._model, run, self._kept) if run else ():
            moved = edge._replace(number=edge.number - self._blocks.start)
            worth = len(edge.payload) * _share(edge) if edge.margin else None
            yield edges.recode(moved, self._header, self._model, self._snr, worth), edge.kept.stop


def _share(edge: edges.Edge) -> float:
    """About how much of the old payload the kept samples took: by time or, if more, by energy."""
    own, kept = edge.segments[1], edge.kept
    energies = np.square(own.lapped, dtype=np.float64).sum(axis=0)
    by_energy = energies[kept.start : kept.stop].sum() / (energies.sum() + 1e-300)
    return max((len(kept) + 2 * edge.margin) / own.lapped.shape[1], float(by_energy))
