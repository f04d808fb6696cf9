"""A list of the values that occur, for audio that uses few or uses them unevenly.

µ-law stored as 16 bits is the plainest case. The cells of two listed neighbours meet somewhere in
the gap between them: halfway, or with a *tilt* towards the rarer one.
"""

from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.lossless import numbers
from flexq.codec.lossless.distribution import FRACTION, Alphabet
from flexq.errors import StreamError

MAX_SPAN = 1 << 16
MAX_TILT = 6

_WORTH_TRYING = 100  # bits
_TILT_BITS = 4  # about what one costs


class Listing(NamedTuple):
    """Rising values, and for each gap log2 of the lower value's share of it over the upper's."""

    values: np.ndarray
    tilts: np.ndarray


NONE = Listing(np.zeros(0, np.int64), np.zeros(0, np.int64))


def candidates(values: np.ndarray, counts: np.ndarray) -> list[Listing]:
    """The listings worth a trial, for distinct rising `values` that occur `counts` times.

    In the tails a value is missing by chance, and listing its neighbours costs more than it saves.
    """
    gaps, lower, upper = np.diff(values), counts[:-1], counts[1:]
    cost = np.where(np.diff(gaps, prepend=0) == 0, 0.1, 2 + np.log2(gaps))
    by_gaps = np.minimum(lower, upper) * np.log2(gaps) - cost
    tilts = np.clip(np.rint(np.log2(lower / upper)), -MAX_TILT, MAX_TILT).astype(np.int64)
    by_tilts = (
        lower * tilts + (lower + upper) * (1 - np.log2(1 + np.exp2(tilts)))
    ) / 2 - _TILT_BITS
    tilts[by_tilts <= 0] = 0
    found = [_best_stretch(values, 0 * tilts, by_gaps)]
    if tilts.any():
        found.append(_best_stretch(values, tilts, by_gaps + np.maximum(by_tilts, -0.1)))
    return [NONE, *(listing for listing in found if listing is not None)]


def _best_stretch(values: np.ndarray, tilts: np.ndarray, savings: np.ndarray) -> Listing | None:
    sums = np.append(0, np.cumsum(savings))
    last = int(np.argmax(sums - np.minimum.accumulate(sums)))
    first = int(np.argmin(sums[: last + 1]))
    if sums[last] - sums[first] < _WORTH_TRYING or values[last] - values[first] >= MAX_SPAN:
        return None
    return Listing(values[first : last + 1], tilts[first:last])


def write(encoder: np.ndarray, listing: Listing) -> None:
    """Encode a listing."""
    rc.put_gamma(encoder, len(listing.tilts))
    if len(listing.tilts):
        numbers.put_signed(encoder, int(listing.values[0]))
        numbers.put_series(encoder, np.diff(listing.values) - 1)
        numbers.put_series(encoder, numbers.fold(listing.tilts))


def read(decoder: np.ndarray, least: int, greatest: int) -> Listing:
    """The inverse of `write`, for samples from `least` to `greatest`."""
    count = min(rc.get_gamma(decoder), MAX_SPAN)
    if not count:
        return NONE
    first = numbers.get_signed(decoder)
    gaps = np.minimum(numbers.get_series(decoder, count), MAX_SPAN) + 1
    values = first + np.append(0, np.cumsum(gaps))
    tilts = numbers.unfold(numbers.get_series(decoder, count))
    is_inside = least <= first and values[-1] <= min(greatest, first + MAX_SPAN - 1)
    if not is_inside or np.abs(tilts).max() > MAX_TILT:
        raise StreamError("a block lists values that it cannot hold")
    return Listing(values, tilts)


def alphabet(least: int, greatest: int, listing: Listing) -> Alphabet:
    """What the sample coder needs to know of the values."""
    values, tilts = listing
    if not len(tilts):
        return least, greatest, 0, np.zeros((0, 3), np.int32)
    gaps, weights = np.diff(values - values[0]), 1 << (MAX_TILT + tilts)
    below = values[:-1] - values[0]
    edges = (below << FRACTION) + (gaps << FRACTION) * weights // (weights + (1 << MAX_TILT))
    rows = np.stack([below, below + gaps, edges], axis=1).astype(np.int32)
    return least, greatest, int(values[0]), np.repeat(rows, gaps, axis=0)
