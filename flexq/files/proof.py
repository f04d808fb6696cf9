"""Whether a stream was made from exactly the samples of a recording, remixed or not."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flexq.codec.samples import to_grid
from flexq.codec.source_hash import SourceHash
from flexq.files import reshaping
from flexq.files.audio.reader import AudioReader
from flexq.files.describe import StreamInfo
from flexq.files.remixing import Remix

# The other sample formats that hold every value of one.
_WIDER = {
    "int16": ("int24", "int32", "float32", "float64"),
    "int24": ("int32", "float32", "float64"),
    "int32": ("float64",),
    "float32": ("float64",),
}


class Samples(NamedTuple):
    """What tells one recording from another. `hash` is the source hash, in hexadecimal."""

    rate: int
    channels: int
    frames: int
    hash: str | None

    @classmethod
    def of(cls, stream: StreamInfo) -> Samples:
        """Those that a stream says it was made from."""
        return cls(stream.rate, stream.channels, stream.frames, stream.source_hash)


def samples_of(audio: AudioReader, stream: StreamInfo | None) -> dict[Samples, Remix]:
    """Read a recording. First come its own samples, and then all that `stream` may be made from.

    That is these in the stream's sample format if it is wider, and each remix to its shape.
    """
    formats = [audio.sample_format]
    formats += [
        wider for wider in _WIDER.get(formats[0], ()) if stream and wider == stream.sample_format
    ]
    hashes, frames = list(map(SourceHash, formats)), 0

    def hashed() -> Iterator[np.ndarray]:
        nonlocal frames
        for block in audio.blocks(audio.float_type):
            frames += len(block)
            block = block + 0.0 if audio.coding == "ulaw" else block  # its two zeros are one value
            for source_hash in hashes:
                source_hash.update(block)
            yield block

    remixes = _remixes(audio, stream)
    remixed = _remixed(hashed(), audio, remixes)
    own = [Samples(audio.rate, audio.channels, frames, h.digest().hex()) for h in hashes]
    return dict.fromkeys(own, Remix()) | remixed


def _remixes(audio: AudioReader, stream: StreamInfo | None) -> list[Remix]:
    if stream is None:
        return []
    rate = None if stream.rate == audio.rate else stream.rate
    if stream.channels == 1 < audio.channels:
        singles = [Remix(rate, channel=number + 1) for number in range(audio.channels)]
        return [*singles, Remix(rate, mono=True)]
    return [Remix(rate)] if rate and stream.channels == audio.channels else []


def _remixed(
    blocks: Iterator[np.ndarray], audio: AudioReader, remixes: list[Remix]
) -> dict[Samples, Remix]:
    """Take all the blocks. The remixes go through one resampler, side by side."""
    if not remixes:
        for _ in blocks:
            pass
        return {}
    rate, frames = remixes[0].rate or audio.rate, 0
    hashes = [SourceHash(audio.sample_format) for _ in remixes]
    together = (np.hstack([remix.mixed(block) for remix in remixes]) for block in blocks)
    for block in reshaping.resampled_in_order(together, audio.rate, rate):
        frames += len(block)
        parts = np.hsplit(to_grid(block, audio.sample_format), len(remixes))
        for source_hash, part in zip(hashes, parts, strict=True):
            source_hash.update(part)
    channels = 1 if remixes[0].is_to_one else audio.channels
    found = (Samples(rate, channels, frames, each.digest().hex()) for each in hashes)
    return dict(zip(found, remixes, strict=True))
