"""From spectra back to samples: transform each block alone, then overlap it with the last."""

import math
from typing import Any, NamedTuple

import numpy as np

from flexq.codec.samples import to_grid
from flexq.codec.transform import concealment, dc, mlt, peaks
from flexq.errors import StreamError
from flexq.jit import in_place, kernel

_LARGEST = 2.0**100  # no encoder writes a coefficient near this, and sums of them stay finite
_NOTHING, _NO_LIMIT = np.float32(0), np.float32(np.inf)


class Segment(NamedTuple):
    """Decoded frames that are still lapped, (channels, frames * k), of which `length` count.

    `dc` is what the samples of each channel lack, (channels,).
    """

    lapped: np.ndarray
    splits: np.ndarray
    length: int
    dc: np.ndarray
    model: int = 0  # which of the stream's models coded it
    guess: concealment.Guess | None = None  # if it stands in for a loss
    side: Any = None  # the `payload.Side` of a variable-rate block


def synthesize(spectra: np.ndarray, splits: np.ndarray, length: int, dc: np.ndarray) -> Segment:
    """The inverse of `Span.transform` for a block, but for the lapping. It overwrites `spectra`."""
    if not (peaks.of_all(spectra) < _LARGEST and peaks.of_all(dc) < _LARGEST):
        raise StreamError("a block decodes to values that no encoder writes")
    mlt.cosine_in_place(spectra, splits)
    return Segment(spectra.reshape(len(spectra), -1), splits, length, dc)


class Stitcher:
    """A `Joiner` that undoes the lapping of segments, adds their DC, and rounds to `sample_format`.

    Frames have up to `k` samples, and it holds back half of the last one. If it starts inside a
    stream, its first `overlap` samples are wrong. Samples are clipped to `peak`.
    """

    def __init__(
        self,
        rate: int,
        channels: int,
        k: int,
        sample_format: str = "float32",
        peak: float = math.inf,
    ) -> None:
        self.overlap = k // 2
        self._rate, self._format, self._peak = rate, sample_format, peak
        self._kept = int(concealment.HISTORY_SECONDS * rate) + self.overlap
        self._tail = np.zeros((channels, self._kept), np.float32)  # history, then the held samples
        self._k, self._dc = k, np.zeros(channels, np.float32)  # of the last segment
        self._row = 0  # the length of its last row
        self._owed = 0  # held samples that count
        self._guess: concealment.Guess | None = None

    def join(self, segment: Segment) -> np.ndarray:
        """The samples (n, channels) that `segment` completes."""
        lapped, splits, length, offsets, _, guess, _ = segment
        k = lapped.shape[1] // len(splits)
        overlap = min(self._row, k >> splits.item(0))
        if self._guess and not guess:
            ending = concealment.ending(self._guess, lapped[:, : overlap // 2], self._k, self._rate)
            self._tail[:, -self._k // 2 :] = ending
        edge, self._guess = mlt.tables(overlap), guess
        ready = min(length, lapped.shape[1] - k // 2)
        samples = np.empty((len(lapped), self._owed + ready), np.float32)
        _join(
            self._tail, self._dc, self._owed, edge, lapped, offsets, splits, mlt.tables(k),
            self._peak, samples,
        )  # fmt: skip
        self._k, self._dc, self._row = k, offsets, k >> splits.item(-1)
        self._owed = length - ready
        return to_grid(samples, self._format).T

    def conceal(self, length: int) -> Segment:
        """A segment to join in place of `length` lost samples."""
        frames, half, overlap = -(-length // self._k), self._k // 2, self._row or self._k
        history, held = self._tail[:, :-half], self._tail[:, -half:]
        guess = self._guess or concealment.continuation(history, held, overlap, self._rate)
        lapped, guess = concealment.frames_of(guess, overlap, frames, self._k)
        return Segment(lapped, np.zeros(frames, np.int8), length, self._dc, guess=guess)

    def finish(self) -> np.ndarray:
        """The held samples."""
        owed, self._owed = self._owed, 0
        samples = self._tail[:, -self._k // 2 :][:, :owed].T + self._dc
        return to_grid(samples.clip(-self._peak, self._peak), self._format)


@kernel
def _join(
    tail: np.ndarray,
    old_dc: np.ndarray,
    owed: int,
    edge: np.ndarray,
    lapped: np.ndarray,
    new_dc: np.ndarray,
    splits: np.ndarray,
    tables: np.ndarray,
    peak: float,
    samples: np.ndarray,
) -> None:
    """Set `samples` (channels, n), of which `owed` lie in `tail`, and then renew `tail`.

    `edge` are the MLT's tables for the length that is lapped between `tail` and `lapped`.
    """
    kept, one_row, limit = tail.shape[1], np.zeros(1, np.int8), np.float32(peak)
    signal = np.empty(kept + lapped.shape[1], np.float32)
    for channel in range(len(tail)):
        _add(tail[channel], _NOTHING, _NO_LIMIT, signal[:kept])
        _add(lapped[channel], _NOTHING, _NO_LIMIT, signal[kept:])
        dc.bridge(signal, kept, edge, np.float64(new_dc[channel] - old_dc[channel]))
        mlt.lap_frames(signal, kept, splits, mlt.EDGE, tables, -1.0)
        mlt.lap_frames(signal, kept, one_row, 0, edge, -1.0)
        _add(signal[kept - owed :], old_dc[channel], limit, samples[channel, :owed])
        _add(signal[kept:], new_dc[channel], limit, samples[channel, owed:])
        _add(signal[len(signal) - kept :], _NOTHING, _NO_LIMIT, tail[channel])


@in_place
def _add(source: np.ndarray, offset: np.float32, limit: np.float32, target: np.ndarray) -> None:
    """Fill `target` from the start of `source`, plus `offset` and clipped."""
    for at in range(len(target)):
        target[at] = min(max(source[at] + offset, -limit), limit)
