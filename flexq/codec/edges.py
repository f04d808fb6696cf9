"""Codes blocks of an existing stream again, so that they still join their neighbours.

Neighbouring frames of an MLT overlap, and decode rightly only if they agree on their windows. So
this applies the old block's windows itself, and hands the mode a span whose splits, DC and model
are fixed. No mode needs code for cutting.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.stored import StoredStream
from flexq.codec.decoder import Driver
from flexq.codec.model.file import Model
from flexq.codec.modes.table import for_decoding
from flexq.codec.transform import dc, mlt
from flexq.codec.transform.span import Span
from flexq.codec.transform.synthesis import Segment

_MORE_BITS = (
    2  # times what a block is worth, so that a second coding adds little to the first's error
)
_SIDE_BYTES = 16  # for each channel
_FINER_DB = 20  # which adds 0.04 dB to the error
_FINEST_DB = 110  # float32's transform can still meet this


class Edge(NamedTuple):
    """A block of which only the samples `kept` count. It will end where they do.

    `samples` (n, channels) are those of the whole block and a `margin` on each side. `payload` is
    the old one. `segments` are the old block's between its neighbours', or None for a neighbour
    that the new stream lacks.
    """

    number: int
    samples: np.ndarray
    margin: int
    kept: range
    payload: bytes
    segments: tuple[Any, Any, Any]


@dataclass(frozen=True)
class _Block(Span):
    """A span whose DC is known, whose splits are fixed, and whose two ends are already lapped."""

    splits: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))

    def centred(self, block_frames: int, found: np.ndarray | None = None) -> Span:
        return super().centred(block_frames, self.dc[:1])

    def transform(self, *_: Any, **__: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.spectra(self.splits), self.splits


def edges_of(
    stream: StoredStream,
    model: Model | None,
    run: range,
    kept: range,
    edit: Callable[[np.ndarray, int], np.ndarray] = lambda samples, start: samples,
) -> Iterator[Edge]:
    """Blocks that follow each other, from one signal, so that their overlaps fit together.

    The new stream has the samples `kept`, counted from the first block. `edit` may change the
    decoded ones, and is told where they start.
    """
    old, size = stream.header, stream.header.block_length
    driver = Driver(old, model, 1)
    margin = driver.overlap
    reach = range(run.start * size - margin, run.stop * size + margin)
    heard = range(max(reach.start, kept.start), min(reach.stop, kept.stop))
    driver.select(heard.start - old.trim, len(heard))
    samples = np.concatenate([*driver.push(stream.blocks(driver.wanted)), *driver.finish()])
    signal = _padded(edit(samples, heard.start), heard.start - reach.start, len(reach), margin)

    around = range(max(run.start - 1, kept.start // size), min(run.stop + 1, -(-kept.stop // size)))
    blocks = {block.number: block for block in stream.blocks(around if margin else run)}
    decoded = driver.segments(blocks.values()) if margin else ()
    segments = {block.number: segment for block, segment in decoded}
    for number in run:
        first = number * size
        yield Edge(
            number,
            samples=signal[first - run.start * size :][: size + 2 * margin],
            margin=margin,
            kept=range(max(kept.start - first, 0), min(kept.stop - first, size)),
            payload=blocks[number].payload,
            segments=(segments.get(number - 1), segments.get(number), segments.get(number + 1)),
        )


def silences(header: Header, model: Model | None) -> Callable[[int, int], bytes]:
    """What gives the payload of digital silence for a block, from its number and length."""

    @cache
    def payload(version: int, length: int) -> bytes:
        plain = replace(header, version=version, second_model_hash=None)
        choice = b"\0" if header.second_model_hash else b""
        return choice + _alone(np.zeros((length, header.channels), np.float32), plain, model)

    return lambda number, length: payload(_header_of(header, number).version, length)


def _padded(samples: np.ndarray, start: int, length: int, margin: int) -> np.ndarray:
    """`length` samples, of which these lie from `start` on. The rest is silence at their DC."""
    signal = np.zeros((length, samples.shape[1]), samples.dtype)
    if margin:
        signal[:] = [dc.find(channel, 2 * margin) for channel in samples.T]
    signal[start : start + len(samples)] = samples
    return signal


def recode(
    edge: Edge, header: Header, model: Model | None, snr: float | None, worth: float | None
) -> bytes:
    """The new payload, for a stream with this `header`, in which it has the number `edge.number`.

    `snr` is the stream's guarantee, if it has one. Otherwise `worth` is the bytes that such samples
    take in a first coding, or None for the default quality.
    """
    if not edge.margin:
        return _alone(edge.samples[: edge.kept.stop], header, model)
    header = _header_of(header, edge.number)
    finer = None if snr is None else min(snr + _FINER_DB, max(snr, _FINEST_DB))
    # Lapped samples are off the grid of an integer format, so they are measured unrounded.
    mode = for_decoding(replace(header, sample_format="float32"), model, finer)
    budget = None if finer or worth is None else _MORE_BITS * worth + _SIDE_BYTES * header.channels
    return mode.encode(_span(edge, has_dc=header.version > 1), budget)[0]


def frame_length(segment: Segment) -> int:
    """The samples in each of a block's frames, which depend on its model."""
    return segment.lapped.shape[1] // len(segment.splits)


def _header_of(header: Header, number: int) -> Header:
    return replace(header, version=1) if number in header.old_blocks else header


def _alone(samples: np.ndarray, header: Header, model: Model | None) -> bytes:
    """The payload of a block that owes nothing to its neighbours."""
    mode = for_decoding(header, model)
    cutter = mode.cutter()
    (span,) = [*cutter.push(samples), *cutter.finish()]
    return mode.encode(span, None)[0]


def _span(edge: Edge, has_dc: bool) -> Span:
    """The block as a stream of its own, in the old frames, with the old windows at its ends."""
    before, own, after = edge.segments
    k, margin, kept = frame_length(own), edge.margin, edge.kept
    frames = -(-kept.stop // k)
    whole = slice(-(-kept.start // k), kept.stop // k)
    splits = np.zeros(frames, np.int8)  # what they were elsewhere tells of the sound outside
    splits[whole] = own.splits[whole]
    offsets = np.array([dc.find(row, k) for row in edge.samples[margin:][: frames * k].T])
    offsets *= has_dc
    signal = np.ascontiguousarray((edge.samples - offsets).T, np.float32)
    for neighbour, end, boundary in (before, 0, margin), (after, -1, margin + frames * k):
        if neighbour is not None:
            splits[end] = own.splits[end]
            row = frame_length(neighbour) >> int(neighbour.splits[-1 - end])
            for channel in signal:
                mlt.lap_at(channel, boundary, min(row, k >> int(splits[end])))
    samples = np.pad(signal[:, margin:][:, : frames * k], [(0, 0), (k // 2, k // 2)])
    return _Block(
        samples + offsets[:, None],
        k,
        frames * k,
        mlt.EDGE,
        is_last=True,
        model=own.model,
        dc=np.tile(offsets, (frames, 1)),
        splits=splits,
    )
