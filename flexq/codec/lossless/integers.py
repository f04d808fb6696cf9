"""Coding one channel's integers: choose the predictor's settings, run it, and write the samples."""

from collections.abc import Iterable, Iterator

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.lossless import numbers, predictor, used_values
from flexq.codec.lossless.distribution import SHAPES, put_samples, shape_table
from flexq.codec.lossless.least_squares import MAX_INPUT
from flexq.errors import StreamError

MAX_MAGNITUDE = 1 << 33
MAX_DIFFERENCES = 4

_PREDICTED, _PLAIN = range(2)
_TRIAL = 2000  # samples on which the encoder compares densities


def write(encoder: np.ndarray, samples: np.ndarray, partner: np.ndarray, rate: int) -> None:
    """Encode `samples`, int64 (n,). `partner` is a channel that the decoder has, or is empty."""
    least, greatest = int(samples.min()), int(samples.max())
    numbers.put_signed(encoder, least)
    rc.put_gamma(encoder, greatest - least)
    if least == greatest:
        return
    centre = round(samples.mean())
    differences, largest = _choose_differences(samples - centre)
    dropped, memory = (largest // MAX_INPUT).bit_length(), _choose_memory(samples, rate)
    low, high, kept = ((values - centre) >> dropped for values in (least, greatest, samples))
    dense = used_values.alphabet(low, high, used_values.NONE)
    other = _differenced(partner >> dropped, differences)
    guesses = predictor.guess(predictor.Channel(kept, other, differences, memory, dense))

    bits, shape, used = _choose_density(kept, guesses, low, high)
    width = (greatest - least).bit_length()
    if bits + 40 >= (width - dropped) * len(samples):
        rc.put_bits(encoder, _PLAIN, 1)
        numbers.put_raw(encoder, samples - least, width)
        return
    rc.put_bits(encoder, _PREDICTED, 1)
    rc.put_bits(encoder, centre - least, width)
    rc.put_gamma(encoder, dropped)
    rc.put_gamma(encoder, differences)
    rc.put_bits(encoder, memory - predictor.MIN_MEMORY, 2)
    rc.put_bits(encoder, shape, 3)
    used_values.write(encoder, used)
    alphabet = used_values.alphabet(low, high, used)
    put_samples(encoder, shape_table(shape), alphabet, kept, guesses, 1)
    if dropped:
        numbers.put_raw(encoder, samples - centre, dropped)


def read(decoder: np.ndarray, count: int, partner: np.ndarray) -> np.ndarray:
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
    table = shape_table(rc.get_bits(decoder, 3))
    if dropped > 16 or differences > MAX_DIFFERENCES:
        raise StreamError("a block asks for a predictor that no encoder uses")
    low, high = (least - centre) >> dropped, (greatest - centre) >> dropped
    alphabet = used_values.alphabet(low, high, used_values.read(decoder, low, high))
    samples, other = np.empty(count, np.int64), _differenced(partner >> dropped, differences)
    predictor.decode(
        decoder, table, predictor.Channel(samples, other, differences, memory, alphabet)
    )
    if dropped:
        samples = samples << dropped | numbers.get_raw(decoder, count, dropped)
    return samples + centre


def _differenced(samples: np.ndarray, times: int) -> np.ndarray:
    """Differences of the same length, as if the first sample had always been there."""
    for _ in range(times):
        samples = np.diff(samples, prepend=samples[:1])
    return samples


def _choose_density(
    samples: np.ndarray, guesses: np.ndarray, least: int, greatest: int
) -> tuple[float, int, used_values.Listing]:
    """About the fewest bits, and the shape and listing that take them, by trials on a sample."""
    stride, counter = len(samples) // _TRIAL | 1, rc.encoder(0)

    def trials(listing: used_values.Listing, shapes: Iterable[int]) -> Iterator[tuple[float, int]]:
        alphabet = used_values.alphabet(least, greatest, listing)
        rc.restart(counter)
        used_values.write(counter, listing)
        listed = rc.bits_used(counter)
        for shape in shapes:
            rc.restart(counter)
            put_samples(counter, shape_table(shape), alphabet, samples, guesses, stride)
            yield listed + stride * rc.bits_used(counter), shape

    listings = used_values.candidates(*np.unique(samples, return_counts=True))
    best = min(listings, key=lambda listing: next(trials(listing, [len(SHAPES) // 2])))
    return *min(trials(best, range(len(SHAPES)))), best


def _choose_differences(samples: np.ndarray) -> tuple[int, int]:
    """How often to difference, and the largest magnitude that leaves.

    Least squares could find the same filter, but not to the precision that a steep spectrum needs.
    """
    times, size = 0, np.abs(samples).mean()
    while times < min(MAX_DIFFERENCES, len(samples) - 1) and (not times or size > 2048):
        following = np.diff(samples)
        smaller = np.abs(following).mean()
        if 5 * smaller > size:
            break
        samples, times, size = following, times + 1, smaller
    return times, int(np.abs(samples).max())


def _choose_memory(samples: np.ndarray, rate: int) -> int:
    """About 8 ms for sound that changes as speech does, and longer for steady sound."""
    memory = predictor.MIN_MEMORY + (rate > 16_000) + (rate > 64_000)
    steps = np.abs(np.diff(samples))
    levels = np.log2(1 + np.add.reduceat(steps, np.arange(0, len(steps), 512))[:-1])
    return memory + bool(len(levels) > 8 and levels.std() < 0.5)
