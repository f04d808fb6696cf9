"""From spectra back to samples: transform each block alone, then overlap it with the last."""

from dataclasses import dataclass

import numpy as np

from flexq.codec.samples import to_grid
from flexq.codec.transform import concealment, mlt
from flexq.errors import StreamError

_LARGEST = 2.0**100  # no encoder writes a coefficient near this, and sums of them stay finite


@dataclass(frozen=True)
class Segment:
    """Decoded frames that are still lapped, (channels, frames * k), of which `length` count."""

    lapped: np.ndarray
    splits: np.ndarray
    length: int


def synthesize(spectra: np.ndarray, splits: np.ndarray, length: int) -> Segment:
    """The inverse of `Span.transform` for one block, but for the lapping."""
    if not (spectra.min() > -_LARGEST and spectra.max() < _LARGEST):
        raise StreamError("a block decodes to values that no encoder writes")
    return Segment(mlt.cosine(spectra, splits).reshape(len(spectra), -1), splits, length)


class Stitcher:
    """A `Joiner` that undoes the lapping of segments, and rounds to `sample_format`.

    It holds back `overlap` samples. If it starts inside a stream, its first `overlap` are wrong.
    """

    def __init__(self, rate: int, channels: int, k: int, sample_format: str = "float32") -> None:
        self.overlap = k // 2
        self._rate, self._k, self._format = rate, k, sample_format
        self._kept = int(concealment.HISTORY_SECONDS * rate) + self.overlap
        self._tail = np.zeros((channels, self._kept), np.float32)  # history, then the held samples
        self._before = mlt.EDGE
        self._owed = 0  # held samples that count

    def join(self, segment: Segment) -> np.ndarray:
        """The samples (n, channels) that `segment` completes."""
        signal = np.concatenate([self._tail, segment.lapped], axis=1)
        for channel in signal:
            mlt.lap(channel, self._kept, self._k, segment.splits, self._before, undo=True)
        ready = min(segment.length, segment.lapped.shape[1] - self.overlap)
        samples = signal[:, self._kept - self._owed : self._kept + ready].T
        self._tail = signal[:, -self._kept :].copy()
        self._before, self._owed = int(segment.splits[-1]), segment.length - ready
        return to_grid(samples, self._format)

    def conceal(self, length: int) -> Segment:
        """A segment to join in place of `length` lost samples."""
        frames = -(-length // self._k)
        history, held = self._tail[:, : -self.overlap], self._tail[:, -self.overlap :]
        lapped = concealment.continuation(history, held, frames, self._k, self._rate)
        return Segment(lapped, np.zeros(frames, np.int8), length)

    def finish(self) -> np.ndarray:
        """The held samples."""
        owed, self._owed = self._owed, 0
        return to_grid(self._tail[:, -self.overlap :][:, :owed].T, self._format)
