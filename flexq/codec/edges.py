"""Codes one block of an existing stream again, so that it still joins its neighbours."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from flexq.bitstream.header import Header
from flexq.codec.model.file import Model
from flexq.codec.modes.table import for_decoding
from flexq.codec.transform import dc, mlt
from flexq.codec.transform.span import Span
from flexq.codec.transform.synthesis import Segment

_MORE_BITS = 2  # times the old block's, so that a second coding adds little to the first's error
_SIDE_BYTES = 16  # for each channel
_FINER_DB = 20  # which adds 0.04 dB to the error
_FINEST_DB = 110  # float32's transform can still meet this


class Edge(NamedTuple):
    """A block of which only the samples `kept` count. It will end where they do.

    `samples` (n, channels) are those of the whole block and a `margin` on each side. `size` is the
    old payload's. `segments` are the old block's between its neighbours', or None for a neighbour
    that the new stream lacks.
    """

    samples: np.ndarray
    margin: int
    kept: range
    size: int
    segments: tuple[Any, Any, Any]


@dataclass(frozen=True)
class _Block(Span):
    """A span whose DC is known, whose splits are fixed, and whose two ends are already lapped."""

    splits: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))

    def centred(self, block_frames: int, found: np.ndarray | None = None) -> Span:
        return super().centred(block_frames, self.dc[:1])

    def transform(self, *_: Any, **__: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.spectra(self.splits), self.splits


def padded(samples: np.ndarray, start: int, length: int, margin: int) -> np.ndarray:
    """`length` samples, of which these lie from `start` on. The rest is silence at their DC."""
    signal = np.zeros((length, samples.shape[1]), samples.dtype)
    if margin:
        signal[:] = [dc.find(channel, 2 * margin) for channel in samples.T]
    signal[start : start + len(samples)] = samples
    return signal


def recode(edge: Edge, header: Header, model: Model | None, snr: float | None) -> bytes:
    """The new payload. `snr` is the stream's guarantee, if it has one."""
    if not edge.margin:
        mode = for_decoding(header, model)
        cutter = mode.cutter()
        (span,) = [*cutter.push(edge.samples[: edge.kept.stop]), *cutter.finish()]
        return mode.encode(span, None)[0]
    finer = None if snr is None else min(snr + _FINER_DB, max(snr, _FINEST_DB))
    # Lapped samples are off the grid of an integer format, so they are measured unrounded.
    mode = for_decoding(replace(header, sample_format="float32"), model, finer)
    budget = _MORE_BITS * edge.size * _share(edge) + _SIDE_BYTES * header.channels
    return mode.encode(_span(edge), None if finer else budget)[0]


def _span(edge: Edge) -> Span:
    """The block as a stream of its own, in the old frames, with the old windows at its ends."""
    before, own, after = edge.segments
    k, margin, kept = _frame_length(own), edge.margin, edge.kept
    frames = -(-kept.stop // k)
    whole = slice(-(-kept.start // k), kept.stop // k)
    splits = np.zeros(frames, np.int8)  # what they were elsewhere tells of the sound outside
    splits[whole] = own.splits[whole]
    offsets = np.array([dc.find(row, k) for row in edge.samples[margin:][: frames * k].T])
    signal = np.ascontiguousarray((edge.samples - offsets).T, np.float32)
    for neighbour, end, boundary in (before, 0, margin), (after, -1, margin + frames * k):
        if neighbour is not None:
            splits[end] = own.splits[end]
            row = _frame_length(neighbour) >> int(neighbour.splits[-1 - end])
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


def _frame_length(segment: Segment) -> int:
    return segment.lapped.shape[1] // len(segment.splits)


def _share(edge: Edge) -> float:
    """About how much of the old payload the kept samples took: by time or, if more, by energy."""
    own, kept = edge.segments[1], edge.kept
    energies = np.square(own.lapped, dtype=np.float64).sum(axis=0)
    by_energy = energies[kept.start : kept.stop].sum() / (energies.sum() + 1e-300)
    return max((len(kept) + 2 * edge.margin) / own.lapped.shape[1], float(by_energy))
