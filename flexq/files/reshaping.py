"""Decoded samples as a reader asks for them: mixed to mono, at another rate, in another type."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from flexq.bitstream.header import MAX_RATE, MIN_RATE
from flexq.bitstream.records import MAX_LENGTH
from flexq.codec.samples import to_integers
from flexq.errors import UsageError

Pieces = Iterable[np.ndarray]

_DTYPES = ("float32", "float64", "int16", "int32")
_REACH = 256  # samples at the lower rate; the resampler's filter is shorter on each side
# The resampler keeps exact time at a simple ratio of rates. At others its clock drifts, so it is
# started again after some seconds.
_SIMPLE_PERIOD, _STEADY_SECONDS = 1024, 16
_PIECE = 1 << 16
_LAG = 1024  # samples at the lower rate; the resampler holds back fewer
_REWIND_SECONDS = 3  # covers the lag, the reach and a period, at the lowest rate too


def check_rate(rate: int | None) -> int | None:
    """`rate`, if it is None or one that flexq takes."""
    if rate is not None and rate not in range(MIN_RATE, MAX_RATE + 1):
        raise UsageError(f"rate must be a whole number from {MIN_RATE} to {MAX_RATE}, not {rate!r}")
    return None if rate is None else int(rate)


def check_dtype(dtype: DTypeLike | None) -> str | None:
    """The name of `dtype`, if samples can be read as that."""
    if dtype is None:
        return None
    with suppress(TypeError, ValueError):
        if (name := np.dtype(dtype).name) in _DTYPES:
            return name
    raise UsageError(f"dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}")


def mixed(samples: np.ndarray, mono: bool) -> np.ndarray:
    """Samples (n, channels), or with `mono` their mean (n, 1)."""
    channels = samples.shape[1]
    if not mono or channels == 1:
        return samples
    total = samples[:, :1].copy()
    for channel in range(1, channels):  # many times as fast as `mean` along short rows
        total[:, 0] += samples[:, channel]
    return np.divide(total, channels, out=total)


def as_asked(samples: np.ndarray, dtype: str | None, always_2d: bool) -> np.ndarray:
    """Floats (n, channels) in the type and shape that the user gets."""
    if dtype is not None and dtype.startswith("int"):
        samples = to_integers(samples, 8 * np.dtype(dtype).itemsize, dtype)
    elif dtype is not None:
        samples = samples.astype(dtype, copy=False)
    return samples if always_2d or samples.shape[1] > 1 else samples[:, 0]


def resampled_length(length: int, rate: int, new_rate: int) -> int:
    """The nearest whole number of samples."""
    return (2 * length * new_rate + rate) // (2 * rate)


def source_length(length: int, rate: int, new_rate: int) -> int:
    """How many samples at `rate` are taken before `length` come out at `new_rate`."""
    if rate == new_rate:
        return length
    return length * rate // new_rate + _LAG * rate // min(rate, new_rate)


def resampled_whole(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """`resampled`, for all of an array."""

    def source(first: int) -> Pieces:
        return (samples[at : at + _PIECE] for at in range(first, len(samples), _PIECE))

    return np.concatenate([samples[:0], *resampled(source, len(samples), rate, new_rate, 0)])


def resampled_in_order(pieces: Pieces, rate: int, new_rate: int) -> Iterator[np.ndarray]:
    """`resampled`, for a whole signal that can be read only once and is of unknown length."""
    if rate == new_rate:
        yield from pieces
        return
    tape, done = _Tape(pieces, _REWIND_SECONDS * rate), 0
    if next(tape.since(0), None) is None:
        return
    for piece in resampled(tape.since, MAX_LENGTH, rate, new_rate, 0):
        left = resampled_length(tape.length, rate, new_rate) - done
        if tape.has_ended and left <= len(piece):
            yield piece[:left]
            return
        done += len(piece)
        yield piece


class _Tape:
    """Pieces as they come, of which the last `memory` samples can be had again."""

    def __init__(self, pieces: Pieces, memory: int) -> None:
        self._coming, self._memory = filter(len, pieces), memory
        self._held: deque[tuple[int, np.ndarray]] = deque()
        self.length, self.has_ended = 0, False

    def since(self, first: int) -> Iterator[np.ndarray]:
        for at, piece in list(self._held):
            if at + len(piece) > first:
                yield piece[max(first - at, 0) :]
        for piece in self._coming:
            while len(self._held) > 1 and self._held[1][0] < self.length - self._memory:
                self._held.popleft()
            self._held.append((self.length, piece))
            self.length += len(piece)
            yield piece
        self.has_ended = True


def resampled(
    source: Callable[[int], Pieces],
    length: int,
    rate: int,
    new_rate: int,
    begin: int,
    count: int = MAX_LENGTH,
) -> Iterator[np.ndarray]:
    """A signal at `new_rate`, `count` samples from `begin` on. The range changes no sample.

    `source` gives the pieces (n, channels) of the `length` samples from any one on. The filter
    starts early enough to settle, at an instant that both rates have a sample for.
    """
    common = math.gcd(rate, new_rate)
    period, new_period = rate // common, new_rate // common
    lead = -(-_REACH * new_rate // min(rate, new_rate))
    end = min(resampled_length(length, rate, new_rate), begin + count)
    stretch = end + 1 if new_period <= _SIMPLE_PERIOD else _STEADY_SECONDS * new_rate
    for first in range(begin, end, stretch):
        periods = max(first - lead, 0) // new_period
        skip, left = first - periods * new_period, min(stretch, end - first)
        for piece in _filtered(source(periods * period), rate, new_rate):
            kept = piece[skip : skip + left]
            skip, left = max(skip - len(piece), 0), left - len(kept)
            yield kept
            if not left:
                break


def _filtered(pieces: Pieces, rate: int, new_rate: int) -> Iterator[np.ndarray]:
    """Silence follows the pieces, so that the filter gives at least their length."""
    import soxr

    resampler = None
    for piece in pieces:
        if resampler is None:
            quality = "VHQ" if piece.dtype == np.float64 else "HQ"
            resampler = soxr.ResampleStream(rate, new_rate, piece.shape[1], piece.dtype, quality)
        yield resampler.resample_chunk(np.ascontiguousarray(piece))
    if resampler is not None:
        silence = np.zeros((rate // new_rate + 1, piece.shape[1]), piece.dtype)
        yield resampler.resample_chunk(silence, last=True)
