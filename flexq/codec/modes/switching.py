"""A stream with two models. Each span has one, and the first byte of each payload says which."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flexq.codec.control.content import Follower
from flexq.codec.pipeline import FixedRate, VariableRate
from flexq.codec.transform.span import Span, SpanCutter
from flexq.codec.transform.synthesis import Segment, Stitcher
from flexq.errors import StreamError


class Switching:
    """A `Mode` made of one for each model. An encoder also needs the content that each is for."""

    def __init__(
        self, modes: Sequence[FixedRate | VariableRate], contents: Sequence[str] = ()
    ) -> None:
        self.header, self._modes, self._contents = modes[0].header, modes, contents
        self._longest = max(modes, key=lambda mode: mode.k)

    def admit(self, samples: np.ndarray) -> np.ndarray:
        """As either mode does."""
        return self._longest.admit(samples)

    def cutter(self) -> SpanCutter:
        """The usual spans, which also end where the content changes."""
        lengths = [mode.k for mode in self._modes]
        return _FollowingCutter(self._longest, lengths, self._contents)

    def encode(self, span: Span, budget: float | None) -> list[bytes]:
        """The payloads of a span, by its model."""
        return [bytes([span.model]) + data for data in self._modes[span.model].encode(span, budget)]

    def decode(self, payload: bytes, length: int, heard: range) -> Segment:
        """The segment in a block, by its model."""
        if not payload or payload[0] >= len(self._modes):
            raise StreamError("a block names none of the stream's models")
        return self._modes[payload[0]].decode(payload[1:], length, heard)._replace(model=payload[0])

    def joiner(self) -> Stitcher:
        """It joins frames of either length."""
        return self._longest.joiner()


class _FollowingCutter(SpanCutter):
    """Cuts as `mode` does, which has the longest of the models' frame `lengths`."""

    def __init__(
        self, mode: FixedRate | VariableRate, lengths: Sequence[int], contents: Sequence[str]
    ) -> None:
        header, (frames, spare, live_split, keenness) = mode.header, mode.spans()
        self._size, self._lengths, self._contents = header.block_length, lengths, contents
        spare = max(spare, self._size)
        super().__init__(header.channels, mode.k, frames, spare, live_split, keenness)
        self._follower = Follower(header.rate, self._size, contents[0])
        self._models = [0, 0, 0]  # of the span before, this span and the next

    def _cut(self, waiting: np.ndarray, is_end: bool) -> int:
        length, contents = super()._cut(waiting, is_end), self._follower.contents(waiting, is_end)
        same = next((at for at, other in enumerate(contents) if other != contents[0]), None)
        length = length if same is None else min(length, same * self._size)
        following = contents[min(length // self._size, len(contents) - 1)]
        self._follower.advance(length // self._size, following)
        self._models = [*self._models[1:], self._contents.index(following)]
        return length

    def _span(self, joined: np.ndarray, length: int, is_last: bool = False) -> Span:
        before, k, after = (self._lengths[model] for model in self._models)
        less = (self._k - k) // 2
        span = self._framed(joined[less:], k, self._margin - less, length, is_last)
        return replace(span, model=self._models[1], overlaps=(min(before, k), min(k, after)))
