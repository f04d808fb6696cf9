"""Which decoded samples of a lossy stream tell of a range, though they lie outside it.

- A frame's coding noise has the spectrum of all that its window holds, and fills that window.
- Coding for the ear rebuilds a frame with the help of its neighbours, even from their waveforms.
- In `band` a loud sound coarsens the steps around it, which leaves holes of its spectrum's shape.
- The noise of a block's pauses is made from one spectrum, measured over all of them.
- Channels that were rotated against each other share their coding noise.

Samples count from the start of the first block.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched, chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.marks import merged
from flexq.bitstream.records import Block
from flexq.bitstream.stored import StoredStream
from flexq.codec.decoder import Driver
from flexq.codec.edges import frame_length
from flexq.codec.model.choice import second_model
from flexq.codec.model.file import Model
from flexq.codec.modes.table import WAVEFORM_VARIANT, fixed_rate_scheme
from flexq.codec.transform.synthesis import Segment

if TYPE_CHECKING:
    from flexq.codec.banded.frames import Frames

_BAND_FRAMES = 8  # on each side, over which `band` averages the level that its steps follow
_EAR_FRAMES = 2  # texture copies sound from two pitch periods away, each about a frame at most


class Trace(NamedTuple):
    """`samples` of the `channels`, a bool for each."""

    samples: range
    channels: np.ndarray


def traces(stream: StoredStream, model: Model | None, secret: Trace) -> Iterator[Trace]:
    """`secret`, and the stretches that tell of it. They may overlap."""
    yield secret
    header = stream.header
    if header.mode == "band":
        yield from _in_band(header, secret)
    elif header.mode != "lossless":
        yield from _in_lapped(stream, model, secret)


def joined(found: Iterable[Trace]) -> list[Trace]:
    """The same samples, with those of the same channels in as few traces as can be."""
    by_channels = defaultdict(list)
    for at, channels in found:
        by_channels[tuple(channels)].append(at)
    return [Trace(at, np.array(key)) for key, each in by_channels.items() for at in merged(each)]


def reach(header: Header, model: Model | None) -> int:
    """How many samples of its neighbours a block's payload may hold."""
    return 2 * _band_frames(header).k if header.mode == "band" else Driver(header, model, 1).overlap


def _in_lapped(stream: StoredStream, model: Model | None, secret: Trace) -> Iterator[Trace]:
    header, (at, channels) = stream.header, secret
    driver, size = Driver(header, model, 1), header.block_length
    is_for_ear = header.mode == "vbr" and header.snr is None and header.variant != WAVEFORM_VARIANT
    further = _EAR_FRAMES * is_for_ear
    runs = _blocks_at_ends(at, (1 + 2 * further) * driver.overlap, size)
    for run in runs if channels.all() else [range(runs[0].start, runs[-1].stop)]:
        for block, segment in driver.segments(stream.blocks(run)):
            assert isinstance(block, Block)
            k = frame_length(segment)
            starts = block.number * size + k * np.arange(len(segment.splits)) - k // 2
            hit = _hit(starts, k, at, further)
            yield from (Trace(window, channels) for window in _windows(starts[hit], k))
            for frames, shared in _backgrounds(segment, hit, channels):
                yield from (Trace(window, shared) for window in _windows(starts[frames], k))
            if not channels.all():
                partners = _partners(header, model, block.payload, segment, channels)
                for other, frames in zip(
                    np.eye(len(channels), dtype=bool), partners.T, strict=True
                ):
                    yield from (Trace(each, other) for each in _windows(starts[frames & hit], k))


def _in_band(header: Header, secret: Trace) -> Iterator[Trace]:
    """Frames reach past their block, which is coded alone and decodes to its own samples only."""
    frames, size = _band_frames(header), header.block_length
    k = frames.k
    for number in chain(*_blocks_at_ends(secret.samples, 2 * k, size)):
        first = number * size
        starts = first + k * np.arange(frames.count(size)) - k
        if _hit(starts, k, secret.samples, 0).any():
            for at in _windows(starts[_hit(starts, k, secret.samples, _BAND_FRAMES)], k):
                inside = range(max(at.start, first), min(at.stop, first + size))
                yield Trace(inside, secret.channels)


def _band_frames(header: Header) -> Frames:
    from flexq.codec.banded.frames import Frames

    return Frames(header.rate)


def _blocks_at_ends(at: range, reach: int, size: int) -> tuple[range, ...]:
    """The runs of blocks within `reach` of either end of a range."""
    ends = at.start, at[-1]
    return merged(range(max(end - reach, 0) // size, (end + reach) // size + 1) for end in ends)


def _hit(starts: np.ndarray, k: int, at: range, further: int) -> np.ndarray:
    """Which windows of 2 k samples touch a range, or lie up to `further` frames from it."""
    return (starts - further * k < at.stop) & (starts + (2 + further) * k > at.start)


def _windows(starts: np.ndarray, k: int) -> tuple[range, ...]:
    return merged(range(start, start + 2 * k) for start in starts.tolist())


def _backgrounds(
    segment: Segment, hit: np.ndarray, channels: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The frames and channels of each background that was measured in the frames `hit` too."""
    for at, background in enumerate(segment.side.backgrounds if segment.side else ()):
        shared = _mixed_with(segment, np.arange(len(channels)) == at)
        if background and (background.frames & hit).any() and (shared & channels).any():
            yield background.frames, shared


def _mixed_with(segment: Segment, channels: np.ndarray) -> np.ndarray:
    """These channels, and those that a variable-rate block rotates against them."""
    return ~segment.side.rotation.shared(~channels)


def _partners(
    header: Header, model: Model | None, payload: bytes, segment: Segment, channels: np.ndarray
) -> np.ndarray:
    """For each frame of a block, the other channels that are rotated against these."""
    mixed = np.zeros((len(segment.splits), len(channels)), bool)
    if segment.side is not None:
        mixed[:] = _mixed_with(segment, channels)
    elif header.mode == "cbr":
        from flexq.codec.schemes.cbr import Cbr

        own = second_model(header) if segment.model else model
        scheme = fixed_rate_scheme("cbr", own, header.rate, header.channels, header.variant)
        assert isinstance(scheme, Cbr)
        size = header.variant // 8
        for row, packet in zip(
            mixed, batched(payload[-len(mixed) * size :], size, strict=True), strict=True
        ):
            partners, angles = scheme.turns(bytes(packet)).T
            row[angles != 0] = row[partners[angles != 0]] = True
            row &= (row & channels).any()
    return mixed & ~channels
