"""A list of the values that occur, for audio that uses few, such as µ-law stored as 16 bits."""

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.lossless import numbers
from flexq.codec.lossless.distribution import Alphabet
from flexq.errors import StreamError

MAX_SPAN = 1 << 16
NONE = np.zeros(0, np.int64)

_WORTH_TRYING = 100  # bits


def find(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The stretch of the distinct `values` that most repays being listed, or NONE.

    In the tails a value is missing by chance, and listing its neighbours costs more than it saves.
    """
    if len(values) < 2:
        return NONE
    gaps = np.diff(values)
    cost = np.where(np.diff(gaps, prepend=0) == 0, 0.1, 2 + np.log2(gaps))
    gains = np.append(0, np.cumsum(np.minimum(counts[:-1], counts[1:]) * np.log2(gaps) - cost))
    last = int(np.argmax(gains - np.minimum.accumulate(gains)))
    first = int(np.argmin(gains[: last + 1]))
    if gains[last] - gains[first] < _WORTH_TRYING or values[last] - values[first] >= MAX_SPAN:
        return NONE
    return values[first : last + 1]


def write(encoder: np.ndarray, used: np.ndarray) -> None:
    """Encode the list."""
    rc.put_gamma(encoder, len(used))
    if len(used):
        numbers.put_signed(encoder, int(used[0]))
        numbers.put_series(encoder, np.diff(used) - 1)


def read(decoder: np.ndarray, least: int, greatest: int) -> np.ndarray:
    """The inverse of `write`, for samples from `least` to `greatest`."""
    count = rc.get_gamma(decoder)
    if not count:
        return NONE
    first = numbers.get_signed(decoder)
    gaps = np.minimum(numbers.get_series(decoder, min(count, MAX_SPAN + 1) - 1), MAX_SPAN) + 1
    used = first + np.append(0, np.cumsum(gaps))
    if first < least or used[-1] > min(greatest, first + MAX_SPAN - 1):
        raise StreamError("a block lists values that it cannot hold")
    return used


def alphabet(least: int, greatest: int, used: np.ndarray) -> Alphabet:
    """What the sample coder needs to know of the values."""
    if not len(used):
        return least, greatest, 0, np.zeros((0, 2), np.int32)
    first, gaps = int(used[0]), np.diff(used, append=used[-1] + 1)
    down = np.arange(first, used[-1] + 1) - np.repeat(used, gaps)
    table = np.stack([-down, np.repeat(gaps, gaps) - down], axis=1).astype(np.int32)
    table[used - first, 0] = np.roll(gaps, 1)
    return least, greatest, first, table
