"""A span: the stretch of audio, about 30 s, that the encoder transforms and fits as one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flexq.codec.transform import mlt, splitting


@dataclass(frozen=True)
class Span:
    """Whole frames with a margin on each side: `samples` is (channels, (frames + 1) k or more).

    The margin before is half a frame. The one after is as long, or longer when splits are foreseen.
    """

    samples: np.ndarray
    k: int
    length: int  # real samples in the frames; the rest of the last span is zeros
    before: int  # the split of the frame before, or mlt.EDGE at the start of the stream
    is_last: bool
    foreseen: np.ndarray | None = None  # the split of each frame, and of the one after

    @property
    def is_first(self) -> bool:
        """Whether the stream starts here."""
        return self.before == mlt.EDGE

    @property
    def frames(self) -> int:
        """The number of frames."""
        return -(-self.length // self.k)

    def folded(self, splits: np.ndarray, samples: np.ndarray | None = None) -> np.ndarray:
        """The span, or other `samples` of its length, lapped: (channels, frames, k)."""
        signal = (self.samples if samples is None else samples).copy()
        if not self.is_last:
            splits = np.append(splits, np.int8(0)) if self.foreseen is None else self.foreseen
        half = self.k // 2
        for channel in signal:
            mlt.lap(channel, half, self.k, splits, self.before)
        return signal[:, half : half + self.frames * self.k].reshape(len(signal), -1, self.k)

    def spectra(self, splits: np.ndarray) -> np.ndarray:
        """MLT coefficients (channels, frames, k)."""
        return mlt.cosine(self.folded(splits), splits)

    @cached_property
    def unsplit(self) -> np.ndarray:
        """The spectra if no frame splits."""
        return self.spectra(np.zeros(self.frames, np.int8))

    def transform(
        self, max_split: int = 0, steps: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The spectra and their splits: those foreseen, or else those that should code best.

        `steps` is a guess at the quantizer's step, (channels, frames).
        """
        splits = np.zeros(self.frames, np.int8) if self.foreseen is None else self.foreseen[:-1]
        first_try = self.unsplit if self.foreseen is None else self.spectra(splits)
        if steps is None or not max_split:
            return first_try, splits
        bits = np.zeros((max_split + 1, self.frames))
        for split in range(max_split + 1):
            candidate = self.spectra(self._pinned(splits + split)) if split else first_try
            for channel, channel_steps in zip(candidate, steps, strict=True):
                bits[split] += splitting.proxy_bits(channel, channel_steps)
        splits = self._pinned(splitting.choose(bits))
        return self.spectra(splits) if splits.any() else first_try, splits

    def _pinned(self, splits: np.ndarray) -> np.ndarray:
        """Frames that adjoin another span stay unsplit, which makes spans independent."""
        splits[0] *= self.is_first
        splits[-1] *= self.is_last
        return splits


class SpanCutter:
    """Cuts a stream of chunks into spans of `frames` frames, whatever the chunks' sizes.

    A span is released once `spare` more samples have arrived, so the last one is never shorter.
    With `live_split`, the cutter also foresees splits up to that one.
    """

    def __init__(
        self, channels: int, k: int, frames: int, spare: int = 0, live_split: int = 0
    ) -> None:
        self._k, self._length, self._live_split = k, frames * k, live_split
        self._margin = 3 * k // 4 if live_split else k // 2
        self.delay = self._length + max(spare, self._margin)
        self._chunks = [np.zeros((k // 2, channels), np.float32)]
        self._waiting = 0
        self._before = mlt.EDGE

    def push(self, samples: np.ndarray) -> Iterator[Span]:
        """Take samples (n, channels), and give the spans that they complete."""
        while self._waiting + len(samples) >= self.delay:
            needed = self.delay - self._waiting
            joined = np.concatenate([*self._chunks, samples[:needed]])
            samples = samples[needed:]
            self._chunks = [joined[self._length :].copy()]
            self._waiting = self.delay - self._length
            yield self._span(joined[: self._k // 2 + self._length + self._margin], self._length)
        if len(samples):
            self._chunks.append(samples.copy())
            self._waiting += len(samples)

    def finish(self) -> list[Span]:
        """The last span, unless the stream was empty."""
        if not self._waiting:
            return []
        shape = (-self._waiting % self._k + self._margin, self._chunks[0].shape[1])
        joined = np.concatenate([*self._chunks, np.zeros(shape, np.float32)])
        length, self._waiting, self._chunks = self._waiting, 0, []
        return [self._span(joined, length, is_last=True)]

    def _span(self, joined: np.ndarray, length: int, is_last: bool = False) -> Span:
        planar, foreseen = np.ascontiguousarray(joined.T), None
        if self._live_split:
            frames = -(-length // self._k)
            foreseen = splitting.foresee(planar, self._k, frames + 1, self._live_split)
        before, self._before = self._before, 0 if foreseen is None else int(foreseen[-2])
        return Span(planar, self._k, length, before, is_last, foreseen)
