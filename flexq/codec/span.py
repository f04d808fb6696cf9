"""A span: the stretch of audio, about 30 s, that the encoder transforms and fits as one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from flexq.codec import mlt, splitting


@dataclass(frozen=True)
class Span:
    """Whole frames of audio with half a frame on each side: `samples` is (channels, (frames + 1) k).

    A span's outer frames are never split where another span adjoins, so spans are independent.
    """

    samples: np.ndarray
    k: int
    length: int  # real samples in the frames; the rest of the last span is zeros
    is_first: bool
    is_last: bool

    @property
    def frames(self) -> int:
        """The number of frames."""
        return self.samples.shape[1] // self.k - 1

    def folded(self, splits: np.ndarray, samples: np.ndarray | None = None) -> np.ndarray:
        """The span, or other `samples` of its length, lapped: (channels, frames, k)."""
        signal = (self.samples if samples is None else samples).copy()
        onward = splits if self.is_last else np.append(splits, np.int8(0))
        half = self.k // 2
        for channel in signal:
            mlt.lap(channel, half, self.k, onward, mlt.EDGE if self.is_first else 0)
        return signal[:, half:-half].reshape(len(signal), self.frames, self.k)

    def spectra(self, splits: np.ndarray) -> np.ndarray:
        """MLT coefficients (channels, frames, k)."""
        return mlt.cosine(self.folded(splits), splits)

    def transform(
        self, max_split: int = 0, steps: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The spectra and the splits that should code best.

        `steps` guesses the quantizer's step (channels, frames) from the unsplit spectra.
        """
        splits = np.zeros(self.frames, np.int8)
        unsplit = self.spectra(splits)
        if steps is None or not max_split:
            return unsplit, splits
        guessed = steps(unsplit)
        bits = np.zeros((max_split + 1, self.frames))
        for split in range(max_split + 1):
            candidate = self.spectra(self._pinned(splits + split)) if split else unsplit
            for channel, channel_steps in zip(candidate, guessed, strict=True):
                bits[split] += splitting.proxy_bits(channel, channel_steps)
        splits = self._pinned(splitting.choose(bits))
        return self.spectra(splits) if splits.any() else unsplit, splits

    def _pinned(self, splits: np.ndarray) -> np.ndarray:
        splits[0] *= self.is_first
        splits[-1] *= self.is_last
        return splits


class SpanCutter:
    """Cuts a stream of chunks into spans of `frames` frames, whatever the chunks' sizes.

    A span is released once `spare` more samples have arrived, so the last one is never shorter.
    """

    def __init__(self, channels: int, k: int, frames: int, spare: int) -> None:
        self._k, self._length = k, frames * k
        self.delay = self._length + max(spare, k // 2)
        self._chunks = [np.zeros((k // 2, channels), np.float32)]
        self._waiting = 0
        self._is_first = True

    def push(self, samples: np.ndarray) -> Iterator[Span]:
        """Take samples (n, channels), and give the spans that they complete."""
        while self._waiting + len(samples) >= self.delay:
            needed = self.delay - self._waiting
            joined = np.concatenate([*self._chunks, samples[:needed]])
            samples = samples[needed:]
            self._chunks = [joined[self._length :].copy()]
            self._waiting = self.delay - self._length
            planar = np.ascontiguousarray(joined[: self._length + self._k].T)
            is_first, self._is_first = self._is_first, False
            yield Span(planar, self._k, self._length, is_first, False)
        if len(samples):
            self._chunks.append(samples.copy())
            self._waiting += len(samples)

    def finish(self) -> list[Span]:
        """The last span, unless the stream was empty."""
        if not self._waiting:
            return []
        padding = np.zeros(
            (-self._waiting % self._k + self._k // 2, self._chunks[0].shape[1]), np.float32
        )
        planar = np.ascontiguousarray(np.concatenate([*self._chunks, padding]).T)
        length, self._waiting, self._chunks = self._waiting, 0, []
        return [Span(planar, self._k, length, self._is_first, True)]
