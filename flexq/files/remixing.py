"""What --rate, --mono and --channel do to a recording: its samples, its metadata, its losses."""

import numbers
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flexq.bitstream.header import LAWS, Header
from flexq.bitstream.metadata import Metadata
from flexq.errors import UsageError
from flexq.files import reshaping
from flexq.files.audio.recorder_fields import BEXT, BEXT_TIME, GUANO
from flexq.files.audio.wav_metadata import chunk_name
from flexq.files.ranges import sample_range
from flexq.files.stream_in import DecodedStream

_CUES, _CUE = b"cue ", struct.Struct("<II12sI")  # id, position, where the samples are, sample
_COUNT_SAMPLES = (b"smpl", b"plst", b"r64m")
_NAME_CHANNELS = (b"chna", b"axml")


@dataclass(frozen=True)
class Remix:
    """A new `rate`, and the mean of the channels or one `channel`, counted from 1."""

    rate: int | None = None
    mono: bool = False
    channel: int | None = None

    def __post_init__(self) -> None:
        reshaping.check_rate(self.rate)
        if self.channel is None:
            return
        if self.mono:
            raise UsageError("give --mono or --channel, not both")
        if not (isinstance(self.channel, numbers.Integral) and self.channel > 0):
            raise UsageError(f"channels count from 1, so there is no channel {self.channel!r}")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Remix:
        """Remove its fields from `options`."""
        return cls(*(options.pop(name, None) for name in ("rate", "mono", "channel")))

    def fitted(self, rate: int, channels: int) -> Remix:
        """Without what would change nothing in such a recording."""
        if self.channel and self.channel > channels:
            raise UsageError(f"it has {channels} channel(s), and so no channel {self.channel}")
        new_rate = None if self.rate in (None, rate) else reshaping.check_rate(self.rate)
        return Remix(new_rate) if channels == 1 else Remix(new_rate, bool(self.mono), self.channel)

    @property
    def is_to_one(self) -> bool:
        """Whether one channel comes out."""
        return bool(self.mono or self.channel)

    @property
    def computes(self) -> bool:
        """Whether new values come out, and not only some of the old ones."""
        return bool(self.rate or self.mono)

    def mixed(self, samples: np.ndarray) -> np.ndarray:
        """The channels that are asked for, of samples (n, channels)."""
        if self.channel:
            return np.ascontiguousarray(samples[:, self.channel - 1 : self.channel])
        return reshaping.mixed(samples, self.mono)

    def blocks(self, blocks: reshaping.Pieces, rate: int) -> Iterator[np.ndarray]:
        """A whole recording at `rate`, remixed."""
        return reshaping.resampled_in_order(map(self.mixed, blocks), rate, self.rate or rate)

    def metadata(self, metadata: Metadata, rate: int) -> Metadata:
        """Times are counted at the new rate, and the chunks that would be wrong are left out."""
        if not (self.rate or self.is_to_one):
            return metadata
        chunks = [chunk for chunk in metadata.chunks if not self._outdates(*chunk)]
        if self.rate:
            chunks = [(name, _recounted(name, data, rate, self.rate)) for name, data in chunks]
        mask = 0 if self.is_to_one else metadata.channel_mask
        return replace(metadata, channel_mask=mask, chunks=tuple(chunks), wrapper=b"")

    def losses(self, rate: int) -> list[str]:
        """What it takes from the sound of a recording at `rate`."""
        losses = [f"its sample rate of {rate} Hz"] if self.rate else []
        losses += ["its separate channels"] if self.mono else []
        return losses + ([f"its channels but channel {self.channel}"] if self.channel else [])

    def lost_chunks(self, metadata: Metadata) -> list[str]:
        """What it takes from the metadata."""
        names = [name for name, content in metadata.chunks if self._outdates(name, content)]
        return [f"its chunk {chunk_name(name)}" for name in names]

    def _outdates(self, name: bytes, content: bytes) -> bool:
        has_lengths = name == b"LIST" and content.startswith(b"adtl") and b"ltxt" in content
        if self.rate and (name in _COUNT_SAMPLES or has_lengths):
            return True
        return self.is_to_one and name in _NAME_CHANNELS


def decoded(
    stream: DecodedStream, remix: Remix, start: float | None, duration: float | None
) -> tuple[Header, Iterator[np.ndarray], int | None]:
    """The header, samples and length of a stream that was opened with this range, remixed."""
    old, frames = stream.header, stream.frames
    header = replace(
        old,
        rate=remix.rate or old.rate,
        channels=1 if remix.is_to_one else old.channels,
        metadata=remix.metadata(old.metadata, old.rate),
    )
    if remix.computes:  # the new values have no guarantee, and need not lie on a law's levels
        law = old.coding if old.coding in LAWS else old.law
        header = replace(header, mode="vbr", variant=0, law=law)
    if not remix.rate or (start, duration) == (None, None):
        frames = frames and reshaping.resampled_length(frames, old.rate, header.rate)
        return header, remix.blocks(stream.blocks(), old.rate), frames

    def source(first: int) -> Iterator[np.ndarray]:
        stream.select(first, needed - first)
        return map(remix.mixed, stream.blocks())

    length = reshaping.resampled_length(stream.length, old.rate, header.rate)
    begin, frames = sample_range(start, duration, header.rate, length)
    needed = min(reshaping.source_length(begin + frames, old.rate, header.rate), stream.length)
    blocks = reshaping.resampled(source, stream.length, old.rate, header.rate, begin, frames)
    return header, blocks, frames


def _recounted(name: bytes, content: bytes, rate: int, new_rate: int) -> bytes:
    def moved(count: int, bits: int) -> int:
        return reshaping.resampled_length(count, rate, new_rate) % 2**bits

    if name == BEXT and len(content) >= BEXT_TIME.stop:
        time = moved(int.from_bytes(content[BEXT_TIME], "little"), 64).to_bytes(8, "little")
        return content[: BEXT_TIME.start] + time + content[BEXT_TIME.stop :]
    if name == _CUES and len(content) % _CUE.size == 4:
        return content[:4] + b"".join(
            _CUE.pack(number, moved(position, 32), place, moved(sample, 32))
            for number, position, place, sample in _CUE.iter_unpack(content[4:])
        )
    if name == GUANO:
        field = rb"(?m)^([ \t]*Samplerate[ \t]*:[ \t]*)(\d{1,9})"
        return re.sub(field, lambda found: b"%b%d" % (found[1], moved(int(found[2]), 32)), content)
    return content
