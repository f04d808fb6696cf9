"""Coding one channel's integers: choose the predictor's settings, run it, and write the samples."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.lossless import numbers, predictor, used_values
from flexq.codec.lossless.distribution import SHAPES, put_samples, shape_table
from flexq.codec.lossless.least_squares import MAX_INPUT
from flexq.codec.lossless.lock_step import Reading
from flexq.codec.lossless.predictor import MAX_DIFFERENCES
from flexq.errors import StreamError

MAX_MAGNITUDE = 1 << 33

_PREDICTED, _PLAIN = range(2)
_TRIAL = 2000  # samples on which the encoder compares densities


class Plan(NamedTuple):
    """A channel's integers, and how they are to be predicted."""

    samples: np.ndarray  # int64 (n,)
    tally: used_values.Tally
    centre: int
    dropped: int  # the low bits that go raw
    kept: np.ndarray  # what the predictor sees: the samples without their centre and those bits
    channel: predictor.Channel | None  # None if all samples are the same


def plan(samples: np.ndarray, tally: used_values.Tally, partner: np.ndarray, rate: int) -> Plan:
    """Choose the predictor's settings. `partner` is a channel that the decoder has, or is empty."""
    least, greatest = int(tally.values[0]), int(tally.values[-1])
    if least == greatest:
        return Plan(samples, tally, 0, 0, samples, None)
    centre = round(int(tally.values @ tally.counts) / len(samples))
    kept = samples - centre
    differences, largest = _choose_differences(kept)
    dropped, memory = (largest // MAX_INPUT).bit_length(), _choose_memory(samples, rate)
    if dropped:
        kept >>= dropped
    low, high = (least - centre) >> dropped, (greatest - centre) >> dropped
    dense = used_values.alphabet(low, high, used_values.NONE)
    other = _differenced(partner, dropped, differences)
    channel = predictor.Channel(len(samples), other, differences, memory, dense)
    return Plan(samples, tally, centre, dropped, kept, channel)


def guess(plans: list[Plan]) -> Iterator[np.ndarray]:
    """The predictor's guesses for those of up to LANES plans that need any."""
    wanted = [(each.channel, each.kept) for each in plans if each.channel]
    return iter(predictor.guess(*zip(*wanted, strict=True)) if wanted else [])


def write(encoder: np.ndarray, planned: Plan, guessed: Iterator[np.ndarray]) -> None:
    """Encode a channel's integers. If it needs guesses, they are the next that were `guessed`."""
    samples, tally, centre, dropped, kept, channel = planned
    least, greatest = int(tally.values[0]), int(tally.values[-1])
    numbers.put_signed(encoder, least)
    rc.put_gamma(encoder, greatest - least)
    if channel is None:
        return
    guesses, (low, high, *_) = next(guessed), channel.alphabet
    tally = used_values.tally(kept) if dropped else tally._replace(values=tally.values - centre)
    bits, shape, used = _choose_density(kept, guesses, tally)
    width = (greatest - least).bit_length()
    if bits + 40 >= (width - dropped) * len(samples):
        rc.put_bits(encoder, _PLAIN, 1)
        numbers.put_raw(encoder, samples - least, width)
        return
    rc.put_bits(encoder, _PREDICTED, 1)
    rc.put_bits(encoder, centre - least, width)
    rc.put_gamma(encoder, dropped)
    rc.put_gamma(encoder, channel.differences)
    rc.put_bits(encoder, channel.memory - predictor.MIN_MEMORY, 2)
    rc.put_bits(encoder, shape, 3)
    used_values.write(encoder, used)
    alphabet = used_values.alphabet(low, high, used)
    put_samples(encoder, shape_table(shape), alphabet, kept, guesses, 1)
    if dropped:
        numbers.put_raw(encoder, samples - centre, dropped)


def read(decoder: np.ndarray, count: int, partner: np.ndarray) -> Reading[np.ndarray]:
    """The inverse of `write`."""
    least = numbers.get_signed(decoder)
    greatest = least + rc.get_gamma(decoder)
    if max(-least, greatest) > MAX_MAGNITUDE:
        raise StreamError("a block's samples are out of range")
    if least == greatest:
        return np.full(count, least, np.int64)
    width = (greatest - least).bit_length()
    if rc.get_bits(decoder, 1) == _PLAIN:
        return least + numbers.get_raw(decoder, count, width)
    centre = least + rc.get_bits(decoder, width)
    dropped, differences = rc.get_gamma(decoder), rc.get_gamma(decoder)
    memory = rc.get_bits(decoder, 2) + predictor.MIN_MEMORY
    shape = rc.get_bits(decoder, 3)
    if dropped > 16 or differences > MAX_DIFFERENCES:
        raise StreamError("a block asks for a predictor that no encoder uses")
    low, high = (least - centre) >> dropped, (greatest - centre) >> dropped
    alphabet = used_values.alphabet(low, high, used_values.read(decoder, low, high))
    other = _differenced(partner, dropped, differences)
    channel = predictor.Channel(count, other, differences, memory, alphabet)
    samples = yield predictor.Coded(channel, decoder, shape)
    if dropped:
        samples = samples << dropped | numbers.get_raw(decoder, count, dropped)
    return np.add(samples, centre, out=samples)


def _differenced(samples: np.ndarray, dropped: int, times: int) -> np.ndarray:
    """Differences of the high bits, as many as if the first sample had always been there."""
    if not len(samples):
        return samples
    samples = samples >> dropped if dropped else samples
    for _ in range(times):
        samples = np.diff(samples, prepend=samples[:1])
    return samples


def _choose_density(
    samples: np.ndarray, guesses: np.ndarray, tally: used_values.Tally
) -> tuple[float, int, used_values.Listing]:
    """About the fewest bits, and the shape and listing that take them, by trials on a sample."""
    stride, counter = len(samples) // _TRIAL | 1, rc.encoder(0)
    least, greatest = int(tally.values[0]), int(tally.values[-1])

    def trials(listing: used_values.Listing, shapes: Iterable[int]) -> Iterator[tuple[float, int]]:
        alphabet = used_values.alphabet(least, greatest, listing)
        rc.restart(counter)
        used_values.write(counter, listing)
        listed = rc.bits_used(counter)
        for shape in shapes:
            rc.restart(counter)
            put_samples(counter, shape_table(shape), alphabet, samples, guesses, stride)
            yield listed + stride * rc.bits_used(counter), shape

    listings = used_values.candidates(*tally)
    best = min(listings, key=lambda listing: next(trials(listing, [len(SHAPES) // 2])))
    return *min(trials(best, range(len(SHAPES)))), best


def _choose_differences(samples: np.ndarray) -> tuple[int, int]:
    """How often to difference, and the largest magnitude that leaves.

    Least squares could find the same filter, but not to the precision that a steep spectrum needs.
    """
    sizes, times = np.abs(samples), 0
    size = sizes.sum() / len(sizes)
    while times < min(MAX_DIFFERENCES, len(samples) - 1) and (not times or size > 2048):
        samples_after = np.diff(samples)
        sizes_after = np.abs(samples_after)
        smaller = sizes_after.sum() / len(sizes_after)
        if 5 * smaller > size:
            break
        samples, sizes, times, size = samples_after, sizes_after, times + 1, smaller
    return times, int(sizes.max())


def _choose_memory(samples: np.ndarray, rate: int) -> int:
    """About 8 ms for sound that changes as speech does, and longer for steady sound."""
    memory = predictor.MIN_MEMORY + (rate > 16_000) + (rate > 64_000)
    steps = np.abs(np.diff(samples))
    levels = np.log2(1 + np.add.reduceat(steps, np.arange(0, len(steps), 512))[:-1])
    return memory + bool(len(levels) > 8 and levels.std() < 0.5)
