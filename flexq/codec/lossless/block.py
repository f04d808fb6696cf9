"""The payload of a lossless block: each channel in turn, from its samples down to integers.

A channel's steps are: cut out long repeats, turn floats into integers, undo a gain, and predict.
The reader takes them in the opposite order, except that repeats are known first.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.lossless import floats, integers, lattice, numbers, used_values
from flexq.codec.lossless.lock_step import Reading
from flexq.errors import StreamError
from flexq.vectors.wide import LANES

SHORTEST_RUN = 48
"""Repeats of one sample are cut out of the signal when there are at least this many."""

_ALONE, _PARTNERED, _COPIED = range(3)
_NO_PARTNER = np.zeros(0, np.int64)
_LEAST_LIKENESS = 0.03


class _Planned(NamedTuple):
    """A channel that lacks only the predictor's guesses, which `write` takes."""

    plan: integers.Plan | None
    write: Callable[[Iterator[np.ndarray]], None]


def write(blocks: Sequence[np.ndarray], rate: int) -> list[bytes]:
    """The payloads of `blocks` (n, channels): integers of up to 32 bits, float32 or float64.

    Each is the same as if its block came alone. Samples that do not shrink are stored as they are,
    which their size tells the reader.
    """
    pairs = [(rc.encoder(8 * samples.nbytes), samples) for samples in blocks]
    channels = (channel for pair in pairs for channel in _plan_block(*pair, rate))
    for batch in batched(channels, LANES, strict=False):
        guessed = integers.guess([channel.plan for channel in batch if channel.plan])
        for channel in batch:
            channel.write(guessed)
    return [
        samples.astype(samples.dtype.newbyteorder("<")).tobytes()
        if rc.bits_used(encoder) > 8 * (samples.nbytes - 2)
        else rc.finish(encoder)
        for encoder, samples in pairs
    ]


def read(payload: bytes, length: int, channels: int, dtype: np.dtype) -> Reading[np.ndarray]:
    """The inverse of `write`, for one block."""
    if len(payload) == length * channels * dtype.itemsize:
        return np.frombuffer(payload, dtype.newbyteorder("<")).reshape(-1, channels).astype(dtype)
    decoder, samples = rc.decoder(payload), np.empty((length, channels), dtype)
    coded: list[np.ndarray] = []
    for number in range(channels):
        link = rc.get_gamma(decoder) if number else _ALONE
        source = rc.get_bits(decoder, (number - 1).bit_length()) if link else 0
        if link > _COPIED or (link and source >= number):
            raise StreamError("a block refers to a channel that it does not have")
        if link == _COPIED:
            channel, predicted = samples[:, source], coded[source]
        else:
            partner = coded[source] if link else _NO_PARTNER
            channel, predicted = yield from _read_channel(decoder, length, partner, dtype)
        samples[:, number] = channel
        coded.append(predicted)
    return samples


def _plan_block(encoder: np.ndarray, samples: np.ndarray, rate: int) -> Iterator[_Planned]:
    """Each channel of a block. Nothing is encoded until it is written, which must be in order."""

    def write_copy(number: int, source: int, _: Iterator[np.ndarray]) -> None:
        _put_link(encoder, number, _COPIED, source)

    seen: dict[bytes, int] = {}
    coded: list[np.ndarray] = []
    for number, channel in enumerate(np.ascontiguousarray(samples.T)):
        source = seen.setdefault(channel.tobytes(), number)
        if source < number:
            planned, indices = _Planned(None, partial(write_copy, number, source)), coded[source]
        else:
            planned, indices = _plan_channel(encoder, channel, coded, rate)
        coded.append(indices)
        yield planned


def _plan_channel(
    encoder: np.ndarray, samples: np.ndarray, earlier: list[np.ndarray], rate: int
) -> tuple[_Planned, np.ndarray]:
    """A channel, and the integers (n,) that later channels may predict from."""
    number, edges = len(earlier), _find_runs(samples)
    kept, places = _without_runs(edges, len(samples))
    is_float = samples.dtype.kind == "f"
    whole, rest = floats.split(samples[kept]) if is_float else (samples[kept], None)
    indices = whole.astype(np.int64, copy=False)
    values, counts = tally = used_values.tally(indices)
    if gain := lattice.find(values, counts):
        tally = tally._replace(values=gain.indices(values))
        indices = tally.values[np.searchsorted(values, indices)]
    source = _choose_partner(indices[places], earlier)
    partner = _NO_PARTNER if source is None else earlier[source][kept]
    plan = integers.plan(indices, tally, partner, rate)

    def write(guessed: Iterator[np.ndarray]) -> None:
        _put_link(encoder, number, _ALONE if source is None else _PARTNERED, source or 0)
        rc.put_gamma(encoder, len(edges) // 2)
        numbers.put_series(encoder, np.diff(edges, prepend=0))
        integers.write(encoder, plan, guessed)
        rc.put_bits(encoder, int(gain is not None), 1)
        if gain is not None:
            gain.write(encoder, values)
        if rest is not None:
            rest(encoder)

    return _Planned(plan, write), indices[places]


def _read_channel(
    decoder: np.ndarray, length: int, partner: np.ndarray, dtype: np.dtype
) -> Reading[tuple[np.ndarray, np.ndarray]]:
    """A channel's samples, and the integers that later channels may predict from."""
    steps = numbers.get_series(decoder, 2 * min(rc.get_gamma(decoder), length))
    edges = np.cumsum(np.minimum(steps, length + 1))
    if len(edges) and (steps.min() < 1 or edges[-1] > length):
        raise StreamError("a block's repeats do not fit it")
    kept, places = _without_runs(edges, length)
    count = length - int(steps[1::2].sum())
    indices = yield from integers.read(decoder, count, partner[kept] if len(partner) else partner)
    whole = lattice.read(decoder, indices) if rc.get_bits(decoder, 1) else indices
    if dtype.kind == "f":
        samples = floats.read(decoder, whole, dtype)
    elif np.iinfo(dtype).min <= whole.min() and whole.max() <= np.iinfo(dtype).max:
        samples = whole
    else:
        raise StreamError("a block's samples are out of range")
    return samples[places], indices[places]


def _put_link(encoder: np.ndarray, number: int, link: int, source: int) -> None:
    if number:
        rc.put_gamma(encoder, link)
    if link:
        rc.put_bits(encoder, source, (number - 1).bit_length())


def _find_runs(samples: np.ndarray) -> np.ndarray:
    """Where each long run of samples that repeat the one before starts and ends, in one list."""
    words = samples.view(f"i{samples.itemsize}")
    repeats = np.concatenate([[False, False], words[1:] == words[:-1], [False]])
    runs = np.flatnonzero(repeats[1:] != repeats[:-1]).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] >= SHORTEST_RUN].ravel()


def _without_runs(edges: np.ndarray, length: int) -> tuple[np.ndarray | slice, np.ndarray | slice]:
    """What picks the samples outside the runs, and what spreads those back over the block."""
    if not len(edges):
        return slice(None), slice(None)
    lengths = np.diff(edges, prepend=0, append=length)
    kept = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
    return kept, np.cumsum(kept) - 1


def _choose_partner(samples: np.ndarray, earlier: list[np.ndarray]) -> int | None:
    """Of the last few channels, the one most like `samples`, unless none is like it at all."""

    def views(channel: np.ndarray) -> list[np.ndarray]:
        pair = (channel[::4] - channel[::4].mean(), 1.0 * (channel[1::4] - channel[:-1:4]))
        return [view / (np.sqrt(np.square(view).sum()) or 1) for view in pair]

    best, likest = None, _LEAST_LIKENESS
    own = views(samples) if earlier else []
    for number in range(len(earlier))[-4:]:
        likeness = sum(abs((a * b).sum()) for a, b in zip(own, views(earlier[number]), strict=True))
        if likeness > likest:
            best, likest = number, likeness
    return best
