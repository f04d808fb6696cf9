"""A stream with some ranges silenced. The blocks that hold nothing of them are copied.

A new block is made from the decoded samples outside the ranges and their `traces`. The old block's
size, levels and windows tell of the ranges too, so it takes none of those over.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import batched, groupby

import numpy as np

from flexq.bitstream.marks import Mark, merged
from flexq.bitstream.metadata import Metadata
from flexq.bitstream.stored import StoredStream
from flexq.bitstream.writer import Coded, wrapped
from flexq.codec import edges
from flexq.codec.decoder import Driver
from flexq.codec.model.file import Model
from flexq.codec.modes.table import ULTRASOUND_VARIANT
from flexq.codec.traces import Trace, joined, traces
from flexq.codec.transform.synthesis import Segment
from flexq.errors import AudioError

_FADE_SECONDS = 0.004  # in the modes with a model, where a sudden stop would cost bits and click
_RUN_SAMPLES = 1 << 19  # that are decoded at a time, over all channels
_MOST_SHARED = 0.25  # of the ranges, in which another channel may have to fall silent too
_COPIED, _RECODED, _SILENT = range(3)


class Muting:
    """`stream` without the `ranges` of its audio, in one `channel` or all.

    `snr` is the stream's guarantee, if it has one. `shared` marks where another channel was coded
    together with the muted one, as packets are now and then by chance, and so falls silent too.
    """

    def __init__(
        self,
        stream: StoredStream,
        model: Model | None,
        ranges: Iterable[range],
        channel: int | None,
        snr: float | None,
    ) -> None:
        self._stream, self._model, self._snr = stream, model, snr
        old, self._length = stream.header, stream.require_intact_ends().length
        count, mark = -(-self._length // old.block_length), Mark(merged(ranges))
        self._header = replace(old.in_newest_format(count), muted=old.muted | mark)
        self._overlap = Driver(old, model, 1).overlap
        self._fade = round(_FADE_SECONDS * old.rate) if self._overlap else 0

        channels = np.array([channel in (None, at) for at in range(old.channels)])
        secrets = (range(at.start + old.trim, at.stop + old.trim) for at in mark.ranges)
        self._traces = joined(
            trace for at in secrets for trace in traces(stream, model, Trace(at, channels))
        )
        others = merged(at for at, its_channels in self._traces if (its_channels > channels).any())
        self.shared = Mark(others).within(range(old.trim, self._length))
        if sum(map(len, others)) > _MOST_SHARED * sum(map(len, mark.ranges)):
            where = self.shared.joined(1).text(old.rate)
            raise AudioError(
                f"that channel was coded together with another {where}, "
                "which would keep a trace of it; leave out --channel"
            )
        self._fates = np.full(count, _COPIED, np.int8)
        size, overlap = old.block_length, self._overlap
        for at, _ in self._traces:
            reach = overlap + self._fade
            self._fates[max(at.start - reach, 0) // size : -(-(at.stop + reach) // size)] = _RECODED
        for at in (trace.samples for trace in self._traces if trace.channels.all()):
            first = -(-max(at.start + overlap, 0) // size)
            self._fates[first : max(at.stop - overlap, 0) // size] = _SILENT

    def stream(self, metadata: Metadata) -> Iterator[bytes]:
        """The bytes of the new stream."""
        return wrapped(replace(self._header, metadata=metadata), self._coded())

    def _coded(self) -> Coded:
        size, first = self._header.block_length, 0
        silence = edges.silences(self._header, self._model)
        most = max(_RUN_SAMPLES // (size * self._header.channels), 1)
        for fate, alike in groupby(self._fates):
            run = range(first, first + sum(1 for _ in alike))
            if fate == _COPIED:
                yield from ((block.payload, block.length) for block in self._stream.blocks(run))
            elif fate == _SILENT:
                for number in run:
                    length = min(size, self._length - number * size)
                    yield silence(number, length), length
            else:
                for part in batched(run, most, strict=False):
                    yield from self._recoded(range(part[0], part[-1] + 1))
            first = run.stop

    def _recoded(self, run: range) -> Coded:
        header, size = self._header, self._header.block_length
        near = [
            trace
            for trace in self._traces
            if trace.samples.start < (run.stop + 1) * size
            and trace.samples.stop > (run.start - 1) * size
        ]

        def silenced(samples: np.ndarray, start: int) -> np.ndarray:
            gains = self._gains(near, start, len(samples))
            if self._overlap:
                samples = samples * gains
            return np.where(gains > 0, samples, 0)  # neither -0.0 nor NaN, which would tell

        kept = range(header.trim, self._length)
        for edge in edges.edges_of(self._stream, self._model, run, kept, silenced):
            payload = self._lapped(edge, near) if edge.margin else self._exact(edge)
            yield payload, edge.kept.stop

    def _exact(self, edge: edges.Edge) -> bytes:
        return edges.recode(edge, self._header, self._model, None, None)

    def _lapped(self, edge: edges.Edge, near: list[Trace]) -> bytes:
        header, first = self._header, edge.number * self._header.block_length
        before, own, after = (
            segment and _unsplit(segment, first + step * header.block_length, near)
            for step, segment in zip((-1, 0, 1), edge.segments, strict=True)
        )
        edge = edge._replace(segments=(before, own, after))
        code = partial(edges.recode, edge, header, self._model, self._snr)
        heard = self._gains(near, first + edge.kept.start, len(edge.kept)).mean(axis=1).sum()
        worth = self._usual_bytes() * (float(heard) + 2 * edge.margin)
        if (header.mode, header.variant) == ("vbr", ULTRASOUND_VARIANT):  # its rate varies widely
            worth = max(worth, len(code(None)))
        return code(worth)

    def _usual_bytes(self) -> float:
        """The stream's bytes a sample, to half an octave, so that no range shows in it."""
        exact = (self._stream.blocks_stop - self._stream.blocks_start) / self._length
        return 2 ** (math.ceil(2 * math.log2(exact)) / 2)

    def _gains(self, near: list[Trace], start: int, length: int) -> np.ndarray:
        """What multiplies these samples, (length, channels): 0 in a trace, and a fade beside it."""
        gains = np.ones((length, self._header.channels), np.float32)
        for at, channels in near:
            first = max(at.start - self._fade, start)
            places = np.arange(first, min(at.stop + self._fade, start + length))
            distances = np.maximum(at.start - places, places + 1 - at.stop).clip(0)
            fade = np.sin(np.pi / 2 * distances / (self._fade + 1)) ** 2
            gains[first - start :][: len(places), channels] *= fade[:, None]
        return gains


def _unsplit(segment: Segment, first: int, near: list[Trace]) -> Segment:
    """A segment from sample `first` on, without the splits that show where a trace had onsets."""
    k, splits = edges.frame_length(segment), segment.splits.copy()
    starts = first + k * np.arange(len(splits))
    for at, _ in near:
        splits[(starts >= at.start) & (starts + k <= at.stop)] = 0
    return segment._replace(splits=splits)
