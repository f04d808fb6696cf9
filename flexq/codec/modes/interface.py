"""What the encoder and decoder ask of a mode.

A mode keeps no state, so several threads can call it at once.
"""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.records import Block
from flexq.codec.transform.span import Span, SpanCutter


class Joiner(Protocol):
    """Turns a stream's segments, in order, into samples (n, channels).

    The first and last `overlap` samples of a block also depend on its neighbour.
    """

    overlap: int

    def join(self, segment: Any) -> np.ndarray:
        """The samples that `segment` completes."""

    def conceal(self, length: int) -> Any:
        """A segment to join in place of `length` lost samples."""

    def finish(self) -> np.ndarray:
        """The samples that were held back."""


class Mode(Protocol):
    """A mode, set up for one stream. It owns the way from samples to payloads and back."""

    header: Header

    def admit(self, samples: np.ndarray) -> np.ndarray:
        """What `samples.shaped` gave, as the array (n, channels) that the cutter takes."""

    def cutter(self) -> SpanCutter:
        """What cuts the audio into spans of whole blocks."""

    def encode(self, span: Span, budget: float | None) -> list[bytes]:
        """The payloads of a span's blocks. `budget` is their bytes, if a bitrate must be met."""

    def decode(self, payload: bytes, length: int, heard: range) -> Any:
        """The segment in a block of `length` samples. Any bytes give one, or a StreamError.

        Once it is joined, only the samples `heard` need be right. They count from the block's
        start, and may lie outside it.
        """

    def joiner(self) -> Joiner:
        """What joins the segments, from any block on."""


@runtime_checkable
class Batching(Protocol):
    """What a mode adds if it codes several blocks together faster than one by one."""

    batch: int

    def live_cutter(self) -> SpanCutter:
        """What cuts spans of one block. The payloads are the same, and come sooner."""

    def decode_many(self, blocks: Sequence[Block]) -> list[Any]:
        """For each of up to `batch` blocks, its whole segment or the StreamError that it causes."""
