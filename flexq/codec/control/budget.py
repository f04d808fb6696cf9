"""Sharing a bitrate out over the spans of a stream, with its container and tags counted."""

import numpy as np

from flexq.bitstream.writer import BLOCK_OVERHEAD, StreamWriter
from flexq.codec.settings import FIXED_RATE_MODES, Settings
from flexq.codec.transform.span import Span
from flexq.errors import LimitError

RATE_TOLERANCE = 0.02
SHORTEST_HELD = 3  # seconds; a shorter file may take the bytes of one this long
MOST_PAID_METADATA = 4096  # bytes; more, such as a cover picture, comes on top of the bitrate
_USEFUL_BITS = 14  # for each sample: as far as what silence has saved may raise a span's rate
_SILENT_BLOCK = 7  # bytes of payload


class Budget:
    """The bytes that `settings` allow the stream of `writer`."""

    def __init__(self, settings: Settings, writer: StreamWriter) -> None:
        header = self._header = writer.header
        self._bitrate = settings.bitrate
        self._bits_per_second = settings.bits_per_second(header.mode, header.rate, header.channels)
        if header.mode in FIXED_RATE_MODES:
            self._bits_per_second = None
        self._on_top = writer.metadata_bytes if writer.metadata_bytes > MOST_PAID_METADATA else 0
        self._fixed = writer.fixed_bytes + writer.metadata_bytes - self._on_top
        self._unpaid = float(self._fixed)

    def take(self, span: Span) -> float | None:
        """The bytes for the next span's payloads, or None if no bitrate must be searched for."""
        if self._bits_per_second is None:
            return None
        # Header and end mark come out of the budget, but never starve a span. What digital
        # silence cannot spend is passed on.
        header, nominal = self._header, self._nominal(span.length)
        blocks = -(-span.length // header.block_length)
        framing = (BLOCK_OVERHEAD + bool(header.second_model_hash)) * blocks
        bytes_per_sample = max(_USEFUL_BITS * header.channels / 8, nominal / span.length)
        useful = framing + _SILENT_BLOCK * blocks + bytes_per_sample * _sounding(span)
        size = min(max(nominal - self._unpaid, nominal / 2), useful)
        self._unpaid += size - nominal
        return size - framing

    def check(self, size: int, length: int, is_whole: bool = False) -> None:
        """Refuse a bitrate that the `size` bytes so far, for `length` samples, exceed."""
        if self._bitrate is None or self._bits_per_second is None:
            return
        size -= self._on_top + (0 if is_whole else self._fixed)
        length = max(length, SHORTEST_HELD * self._header.rate)
        if size > (1 + RATE_TOLERANCE) * self._nominal(length):
            raise LimitError(
                f"{self._bitrate:g} kb/s is out of reach: with its side information, framing and "
                f"tags this takes {size * self._header.rate / length / 125:.2f} kb/s"
            )

    def _nominal(self, length: int) -> float:
        return (self._bits_per_second or 0) / 8 * length / self._header.rate


def _sounding(span: Span) -> int:
    """The samples in the frames of a span that are not digital silence, nor any other constant."""
    frames = span.samples[:, span.k // 2 :][:, : span.frames * span.k].reshape(
        len(span.samples), -1, span.k
    )
    is_flat = (frames[:, :, 0] == frames[:, :, span.k // 2]).all(axis=0)
    if not np.count_nonzero(is_flat):
        return span.k * span.frames
    flat = frames[:, is_flat]
    return span.k * int(span.frames - np.count_nonzero((flat == flat[:, :, :1]).all(axis=(0, 2))))
