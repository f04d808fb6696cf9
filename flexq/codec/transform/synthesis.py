"""From spectra back to samples: transform each block alone, then overlap it with the last."""

from typing import NamedTuple

import numpy as np

from flexq.codec.samples import to_grid
from flexq.codec.transform import concealment, dc, mlt, peaks
from flexq.errors import StreamError

_LARGEST = 2.0**100  # no encoder writes a coefficient near this, and sums of them stay finite


class Segment(NamedTuple):
    """Decoded frames that are still lapped, (channels, frames * k), of which `length` count.

    `dc` is what the samples of each channel lack, (channels,).
    """

    lapped: np.ndarray
    splits: np.ndarray
    length: int
    dc: np.ndarray
    model: int = 0  # which of the stream's models coded it


def synthesize(spectra: np.ndarray, splits: np.ndarray, length: int, dc: np.ndarray) -> Segment:
    """The inverse of `Span.transform` for one block, but for the lapping. It reuses `spectra`."""
    if not (peaks.of_all(spectra) < _LARGEST and peaks.of_all(dc) < _LARGEST):
        raise StreamError("a block decodes to values that no encoder writes")
    mlt.cosine_in_place(spectra, splits)
    return Segment(spectra.reshape(len(spectra), -1), splits, length, dc)


class Stitcher:
    """A `Joiner` that undoes the lapping of segments, adds their DC, and rounds to `sample_format`.

    Frames have up to `k` samples, and it holds back half of the last one. If it starts inside a
    stream, its first `overlap` samples are wrong.
    """

    def __init__(self, rate: int, channels: int, k: int, sample_format: str = "float32") -> None:
        self.overlap = k // 2
        self._rate, self._format = rate, sample_format
        self._kept = int(concealment.HISTORY_SECONDS * rate) + self.overlap
        self._tail = np.zeros((channels, self._kept), np.float32)  # history, then the held samples
        self._k, self._dc = k, np.zeros(channels, np.float32)  # of the last segment
        self._row = 0  # the length of its last row
        self._owed = 0  # held samples that count

    def join(self, segment: Segment) -> np.ndarray:
        """The samples (n, channels) that `segment` completes."""
        signal, splits = np.concatenate([self._tail, segment.lapped], axis=1), segment.splits
        k = segment.lapped.shape[1] // len(splits)
        overlap = min(self._row, k >> splits.item(0))
        has_dc = np.count_nonzero(self._dc) or np.count_nonzero(segment.dc)
        if overlap and has_dc:
            dc.bridge(signal, self._kept, overlap, segment.dc - self._dc)
        for channel in signal:
            mlt.lap(channel, self._kept, k, splits, mlt.EDGE, undo=True)
            if overlap:
                mlt.lap_at(channel, self._kept, overlap, undo=True)
        self._tail = signal[:, -self._kept :].copy()
        if has_dc:
            signal[:, : self._kept] += self._dc[:, None]
            signal[:, self._kept :] += segment.dc[:, None]
        ready = min(segment.length, segment.lapped.shape[1] - k // 2)
        samples = signal[:, self._kept - self._owed : self._kept + ready].T
        self._k, self._dc, self._row = k, segment.dc, k >> splits.item(-1)
        self._owed = segment.length - ready
        return to_grid(samples, self._format)

    def conceal(self, length: int) -> Segment:
        """A segment to join in place of `length` lost samples."""
        frames, half = -(-length // self._k), self._k // 2
        history, held = self._tail[:, :-half], self._tail[:, -half:]
        lapped = concealment.continuation(history, held, frames, self._k, self._rate)
        return Segment(lapped, np.zeros(frames, np.int8), length, self._dc)

    def finish(self) -> np.ndarray:
        """The held samples."""
        owed, self._owed = self._owed, 0
        return to_grid(self._tail[:, -self._k // 2 :][:, :owed].T + self._dc, self._format)
