"""The live encoder's way from samples to spectra, one frame at a time and in one kernel call.

Packets have no block to carry DC. So both ends hold one for each channel, which the sender takes
from the audio and the receiver adds. Only a DC far above the sound sets it off, and from then on a
packet now and then carries it.
"""

from collections.abc import Iterator

import numpy as np
from numba import int64

from flexq.codec.transform import mlt, splitting
from flexq.codec.transform.span import margin_after
from flexq.jit import inline, kernel

_REPEAT = 25  # packets, so that a receiver gets over a lost DC
_FADE = np.cos(np.linspace(0, np.pi / 2, 8, dtype=np.float32)) ** 2
_DOMINANT = 2  # how many times a frame's range its middle must be from the DC, to replace it

Frame = tuple[np.ndarray, np.ndarray, bool]
"""Spectra (channels, 1, k), their split (1,), and whether the packet must carry the DC."""


class Framer:
    """Gives the frames that `SpanCutter` and `Span` would, as soon as each is complete."""

    def __init__(self, channels: int, k: int, max_split: int) -> None:
        self.dc, size = np.zeros(channels, np.float32), k // 2 + k + margin_after(k, max_split)
        self._k, self._max_split, self._tables = k, max_split, mlt.tables(k)
        self.follows_dc = True  # off while packets are too small to carry it; it then stays put
        self.keenness = 1.0  # to split, as in `foresee_one`
        self._window, self._filled = np.zeros((channels, size), np.float32), k // 2
        self._splits = np.full(3, mlt.EDGE, np.int8)  # before the frame, its own, and after it
        self._due: int | None = None

    def push(self, samples: np.ndarray) -> Iterator[Frame]:
        """Take samples (n, channels), and give the frames that they complete."""
        window, at = self._window, 0
        while at < len(samples):
            piece = samples[at : at + window.shape[1] - self._filled].T
            window[:, self._filled : self._filled + piece.shape[1]] = piece
            at, self._filled = at + piece.shape[1], self._filled + piece.shape[1]
            if self._filled == window.shape[1]:
                yield self._frame()

    def fade_out(self) -> None:
        """Round off the last few samples. Coded for the ear, a jump there would become a hiss."""
        last = self._window[:, : self._filled][:, -len(_FADE) :]
        last -= (last - self.dc[:, None]) * (1 - _FADE[-last.shape[1] :])

    def finish(self) -> Iterator[Frame]:
        """The rest, padded with silence."""
        while self._filled > self._k // 2:
            yield self._frame()

    def _frame(self) -> Frame:
        spectra = np.empty((len(self.dc), 1, self._k), np.float32)
        options = self._max_split, self.keenness, self.follows_dc, self._tables
        is_new = _take(self._window, self._filled, self._splits, self.dc, *options, spectra)
        self._filled -= self._k
        self._due = 0 if is_new else self._due and self._due - 1
        if carries_dc := self._due == 0 and self.follows_dc:
            self._due = _REPEAT
        return spectra, self._splits[1:2], carries_dc


@kernel
def _take(
    window: np.ndarray,
    stop: int,
    splits: np.ndarray,
    dc: np.ndarray,
    max_split: int,
    keenness: float,
    follows_dc: bool,
    tables: np.ndarray,
    spectra: np.ndarray,
) -> bool:
    """Transform the frame that starts half a frame into `window`, and move on by one frame.

    The samples end at `stop`. Returns whether the DC has changed.
    """
    k, size, is_new = spectra.shape[2], window.shape[1], False
    half = k >> 1
    start = half if splits[1] == mlt.EDGE else 0
    if start:
        splits[2] = splitting.foresee_one(window, 0, start, stop, k, max_split, keenness)
    splits[0], splits[1] = splits[1], splits[2]
    splits[2] = splitting.foresee_one(window, k, start, stop, k, max_split, keenness)
    signal = np.zeros(size, np.float32)
    for channel in range(len(window)):
        row, frame = window[channel], spectra[channel, 0]
        is_new |= follows_dc and _follow(dc[channel:], row[start:stop])
        source, target, offset = row[start:stop], signal[start:], dc[channel]
        for at in range(len(source)):
            target[at] = source[at] - offset
        rest = signal[stop:]
        for at in range(len(rest)):
            rest[at] = 0
        mlt.lap_frames(
            signal, half, splits[1 : 3 if stop > half + k else 2], int64(splits[0]), tables, 1.0
        )
        lapped, later = signal[half:], row[k:stop]
        for at in range(k):
            frame[at] = lapped[at]
        for at in range(len(later)):
            row[at] = later[at]
    flat = spectra.reshape(-1)
    mlt.cosine_frames(flat, flat, splits[1:2], tables)
    return is_new


@inline
def _follow(dc: np.ndarray, samples: np.ndarray) -> bool:
    """Move `dc[0]` to the middle of the samples' range if that is far, and say whether it is."""
    low = high = samples[0]
    for sample in samples:
        low, high = min(low, sample), max(high, sample)
        if abs((low + high) / 2 - dc[0]) <= _DOMINANT * (high - low):
            return False  # a wider range is nearer still
    dc[0] = (low + high) / 2
    return True
