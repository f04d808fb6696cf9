"""Keeps decoded sound at its time: finds the gaps in timestamps, and takes the stated ranges."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, tee
from typing import Any

from flexq.errors import AudioError
from flexq.files.audio.recording import Block

_JITTER = 0.015  # seconds; timestamps are rounded, and a smaller error is no gap
_RESTART = 1  # seconds; a clock that goes back so far has started again
_WINDOW = 32  # frames


def with_gaps(frames: Iterator[Any], tick: float, rate: int) -> Iterator[tuple[Any, float]]:
    """Each of PyAV's frames, with the seconds that are missing before it.

    A frame lags if its timestamp is later than the samples before it make it. Only a rise of the
    lag that is sudden and lasts is a gap: a recorder that stamps frames as they arrive catches up
    again, and a clock that drifts has no steps. Gaps too short to tell are added to the next.
    """
    (lags,) = tee(_lags(frames, tick, rate), 1)
    behind, filled = deque([0.0], _WINDOW), 0.0
    for frame, lag in lags:
        gap = 0.0
        if lag - filled > _JITTER:
            step = min(_JITTER, frame.samples / frame.sample_rate / 2)
            if lag - behind[-1] > step:
                ahead = [later for _, later in islice(tee(lags, 1)[0], _WINDOW)]
                lasting = min([lag, *ahead])
                before = min(behind) if len(ahead) == _WINDOW else max(behind)
                if lasting - before > step and lasting - filled > _JITTER:
                    gap, filled = lasting - filled, lasting
        elif lag < filled - _RESTART:
            filled = lag
        behind.append(lag)
        yield frame, gap


def _lags(frames: Iterator[Any], tick: float, rate: int) -> Iterator[tuple[Any, float]]:
    due, lag = None, 0.0
    for frame in frames:
        own_rate, pts = frame.sample_rate, frame.pts
        if not own_rate:
            raise AudioError("its frames state no sample rate")
        if pts is not None and own_rate == rate:
            due = pts * tick if due is None else due
            lag = pts * tick - due
        if due is not None:
            due += frame.samples / own_rate
        yield frame, lag


def within(blocks: Iterable[Block], ranges: Sequence[range]) -> Iterator[Block]:
    """The samples whose numbers are in `ranges`, which are in order and do not overlap."""
    left, at = deque(ranges), 0
    for shape, samples in blocks:
        stop = at + len(samples)
        while left and left[0].start < stop:
            yield shape, samples[max(left[0].start - at, 0) : left[0].stop - at]
            if left[0].stop > stop:
                break
            left.popleft()
        at = stop
