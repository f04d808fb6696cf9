"""A list of the values that occur, for audio that uses few or uses them unevenly.

µ-law stored as 16 bits is the plainest case. The cells of two listed neighbours meet somewhere in
the gap between them: halfway, or with a *tilt* towards the rarer one.
"""

import math
from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.lossless import numbers
from flexq.codec.lossless.distribution import FRACTION, Alphabet
from flexq.errors import StreamError
from flexq.jit import in_place
from flexq.vectors.fixed_point import bound

MAX_SPAN = 1 << 16
MAX_TILT = 6

_WORTH_TRYING = 100  # bits
_TILT_BITS = 4  # about what one costs
_SHARES = 1 - np.log2(1 + np.exp2(np.arange(-MAX_TILT, MAX_TILT + 1)))  # log2(2 * upper's share)


class Listing(NamedTuple):
    """Rising values, and for each gap log2 of the lower value's share of it over the upper's."""

    values: np.ndarray
    tilts: np.ndarray


NONE = Listing(np.zeros(0, np.int64), np.zeros(0, np.int64))


class Tally(NamedTuple):
    """Distinct rising values, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray


def tally(samples: np.ndarray) -> Tally:
    """The tally of int64 `samples`. Counting is faster than sorting unless the range is wide."""
    least = samples.min()
    if samples.max() - least > 4 * len(samples):
        return Tally(*np.unique(samples, return_counts=True))
    counts = np.bincount(samples - least)
    values = np.flatnonzero(counts > 0)
    return Tally(values + least, counts[values])


def candidates(values: np.ndarray, counts: np.ndarray) -> list[Listing]:
    """The listings worth a trial, for distinct rising `values` that occur `counts` times."""
    tilts, found = np.zeros(len(values) - 1, np.int64), [NONE]
    by_gaps, with_tilts = np.empty((2, len(tilts)))
    _find_savings(values, counts, by_gaps, tilts, with_tilts)
    ways = [(np.zeros_like(tilts), by_gaps), *([(tilts, with_tilts)] if tilts.any() else [])]
    for chosen, savings in ways:
        first, last, saved = _best_stretch(savings)
        if saved >= _WORTH_TRYING and values[last] - values[first] < MAX_SPAN:
            found.append(Listing(values[first : last + 1], chosen[first:last]))
    return found


@in_place
def _find_savings(
    values: np.ndarray,
    counts: np.ndarray,
    by_gaps: np.ndarray,
    tilts: np.ndarray,
    with_tilts: np.ndarray,
) -> None:
    """For each gap, about the bits that listing it saves, its tilt, and the saving with that.

    In the tails a value is missing by chance, and listing its neighbours costs more than it saves.
    """
    before = 0
    for at in range(len(tilts)):
        gap, lower, upper = values[at + 1] - values[at], counts[at], counts[at + 1]
        uses, cost = (min(lower, upper), 0.1) if gap == before else (min(lower, upper) - 1, 2.0)
        by_gaps[at], before = (uses * math.log2(gap) if uses else 0) - cost, gap
        by_tilt = -1.0
        if abs(lower - upper) > 2 * _TILT_BITS:  # or else no tilt can pay
            tilt = bound(round(math.log2(lower / upper)), -MAX_TILT, MAX_TILT)
            by_tilt = (lower * tilt + (lower + upper) * _SHARES[tilt + MAX_TILT]) / 2 - _TILT_BITS
            tilts[at] = tilt if by_tilt > 0 else 0
        with_tilts[at] = by_gaps[at] + max(by_tilt, -0.1)


@in_place
def _best_stretch(savings: np.ndarray) -> tuple[int, int, float]:
    """Where the run with the largest sum starts and stops, and that sum."""
    best, total, lowest, start = (0, 0, 0.0), 0.0, 0.0, 0
    for at in range(len(savings)):
        total += savings[at]
        if total < lowest:
            lowest, start = total, at + 1
        elif total - lowest > best[2]:
            best = start, at + 1, total - lowest
    return best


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
        return least, greatest, 0, 0, np.zeros((0, 3), np.int32)
    gaps, weights = np.diff(values - values[0]), 1 << (MAX_TILT + tilts)
    below = values[:-1] - values[0]
    edges = (below << FRACTION) + (gaps << FRACTION) * weights // (weights + (1 << MAX_TILT))
    rows = np.stack([below, below + gaps, edges], axis=1).astype(np.int32)
    return least, greatest, int(values[0]), int(gaps.sum()), np.repeat(rows, gaps, axis=0)
