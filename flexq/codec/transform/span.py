"""A span: the stretch of audio, about 30 s, that the encoder transforms and fits as one."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from flexq.codec.threads import Relay
from flexq.codec.transform import dc, mlt, splitting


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
    relay: Relay = field(default_factory=Relay)  # for what one span must tell the next
    model: int = 0  # which of the stream's models codes it
    overlaps: tuple[int, int] | None = None  # with the spans before and after, if not both k
    dc: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # see `centred`

    @property
    def is_first(self) -> bool:
        """Whether the stream starts here."""
        return self.before == mlt.EDGE

    @property
    def frames(self) -> int:
        """The number of frames."""
        return -(-self.length // self.k)

    @property
    def real(self) -> slice:
        """The part of `samples` that is not padding."""
        half = self.k // 2
        return slice(half if self.is_first else 0, half + self.length if self.is_last else None)

    def centred(self, block_frames: int, found: np.ndarray | None = None) -> Span:
        """The span in float32, without the DC of each block of `block_frames` frames.

        That is `found`, (blocks, channels), if it is given. The result's `dc` is what each frame
        has lost, (frames, channels).
        """
        samples, size = self.samples.astype(np.float32, copy=False), block_frames * self.k
        own = samples[:, self.k // 2 :][:, : self.length]
        starts = range(0, self.length, size)
        if found is None:
            found = np.array(
                [[dc.find(row[at : at + size], self.k) for row in own] for at in starts]
            )
        if np.count_nonzero(found):
            samples = samples.copy()
            edges = [self.real.start, *(self.k // 2 + at for at in starts[1:]), self.real.stop]
            for values, (start, stop) in zip(found, pairwise(edges), strict=True):
                samples[:, start:stop] -= values[:, None]
        return replace(self, samples=samples, dc=found.repeat(block_frames, 0)[: self.frames])

    def folded(self, splits: np.ndarray) -> np.ndarray:
        """The span, lapped: (channels, frames, k)."""
        signal, k, half = self.samples.astype(np.float32, order="C"), self.k, self.k // 2
        end = half + self.frames * k
        after = 0 if self.foreseen is None else int(self.foreseen[-1])
        first, last = self.overlaps or (k, k)
        for channel in signal:
            mlt.lap(channel, half, k, splits, mlt.EDGE)
            if not self.is_first:
                mlt.lap_at(channel, half, first >> max(self.before, int(splits[0])))
            if not self.is_last:
                mlt.lap_at(channel, end, last >> max(int(splits[-1]), after))
        if len(self.dc) > 1 and np.count_nonzero(self.dc):
            falls = self.dc[:-1] - self.dc[1:]
            for frame in np.flatnonzero(falls.any(axis=1)).tolist():
                tables = mlt.tables(k >> int(splits[frame : frame + 2].max()))
                for channel, fall in zip(signal, falls[frame].tolist(), strict=True):
                    dc.bridge(channel, half + (frame + 1) * k, tables, fall)
        return signal[:, half:end].reshape(len(signal), -1, k)

    def spectra(self, splits: np.ndarray) -> np.ndarray:
        """MLT coefficients (channels, frames, k). Each channel is contiguous."""
        spectra = self.folded(splits)
        for channel in spectra:
            mlt.cosine_in_place(channel, splits)
        return spectra

    @cached_property
    def unsplit(self) -> np.ndarray:
        """The spectra if no frame splits."""
        return self.spectra(np.zeros(self.frames, np.int8))

    def evenly_split(self, split: int) -> np.ndarray:
        """The spectra if every frame that may split does so. The last of these are kept."""
        if split not in self._evenly_split:
            self._evenly_split.clear()
            splits = self._pinned(np.full(self.frames, split, np.int8))
            self._evenly_split[split] = self.spectra(splits)
        return self._evenly_split[split]

    @cached_property
    def _evenly_split(self) -> dict[int, np.ndarray]:
        return {}

    def transform(
        self, max_split: int = 0, steps: np.ndarray | None = None, struck: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The spectra and their splits: those foreseen, or else those that should code best.

        `steps` is a guess at the quantizer's step, (channels, frames). The frames that are
        `struck` split as far as they can.
        """
        if self.foreseen is not None:
            return self.spectra(self.foreseen[:-1]), self.foreseen[:-1]
        first_try, splits = self.unsplit, np.zeros(self.frames, np.int8)
        if steps is None or not max_split:
            return first_try, splits
        bits = np.zeros((max_split + 1, self.frames))
        for split in range(max_split, -1, -1):
            candidate = self.evenly_split(split) if split else first_try
            for channel, channel_steps in zip(candidate, steps, strict=True):
                bits[split] += splitting.proxy_bits(channel, channel_steps)
        self._evenly_split.clear()
        if struck is not None:
            bits[max_split, struck] = 0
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
    With `live_split`, the cutter also foresees splits up to that one, with that `keenness`.
    """

    def __init__(
        self,
        channels: int,
        k: int,
        frames: int,
        spare: int = 0,
        live_split: int = 0,
        keenness: float = 1.0,
    ) -> None:
        self._k, self._length, self._live_split = k, frames * k, live_split
        self._margin, self._keenness = margin_after(k, live_split), keenness
        self.delay = self._length + max(spare, self._margin)
        self._chunks = [np.zeros((k // 2, channels), np.float32)]
        self._waiting = 0
        self._before = mlt.EDGE
        self._relay: Relay | None = None

    def push(self, samples: np.ndarray) -> Iterator[Span]:
        """Take samples (n, channels), and give the spans that they complete."""
        while self._waiting + len(samples) >= self.delay:
            needed = self.delay - self._waiting
            joined = np.concatenate([*self._chunks, samples[:needed]])
            samples = samples[needed:]
            length = self._cut(joined[self._k // 2 :], is_end=False)
            self._chunks, self._waiting = [joined[length:].copy()], self.delay - length
            yield self._span(joined, length)
        if len(samples):
            self._chunks.append(samples.copy())
            self._waiting += len(samples)

    def finish(self) -> list[Span]:
        """The rest: as a rule one span, or none if the stream was empty."""
        padding = np.zeros((self._k + self._margin, self._chunks[0].shape[1]), np.float32)
        joined, spans = np.concatenate([*self._chunks, padding]), []
        while self._waiting:
            length = self._cut(joined[self._k // 2 :][: self._waiting], is_end=True)
            self._waiting -= length
            spans.append(self._span(joined, length, is_last=not self._waiting))
            joined = joined[length:]
        return spans

    def _cut(self, waiting: np.ndarray, is_end: bool) -> int:
        """How many of the `waiting` samples the next span takes."""
        return len(waiting) if is_end else self._length

    def _span(self, joined: np.ndarray, length: int, is_last: bool = False) -> Span:
        """The next span, of samples `joined` that start with the margin before it."""
        return self._framed(joined, self._k, self._margin, length, is_last)

    def _framed(self, joined: np.ndarray, k: int, margin: int, length: int, is_last: bool) -> Span:
        frames, before, self._relay = -(-length // k), self._before, Relay(self._relay)
        planar = np.ascontiguousarray(joined[: k // 2 + frames * k + margin].T)
        span, self._before = Span(planar, k, length, before, is_last, relay=self._relay), 0
        if self._live_split:
            start, stop, _ = span.real.indices(planar.shape[1])
            rule = self._live_split, self._keenness
            foreseen = splitting.foresee(planar, start, stop, k, frames + 1, *rule)
            span, self._before = replace(span, foreseen=foreseen), int(foreseen[-2])
        return span


def margin_after(k: int, live_split: int) -> int:
    """The samples past a frame's end that its window needs, or else the next frame's split."""
    return 3 * k // 4 if live_split else k // 2
