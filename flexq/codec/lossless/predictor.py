"""Each sample's prediction and the likely size of its error, from the samples before it.

The prediction has three parts: a polynomial that undoes differencing, weighted least squares on
the differences, and long filters on what remains. Everything adapts backwards, so the decoder
repeats the encoder's steps and no coefficient is sent.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.lossless import least_squares, long_filters
from flexq.codec.lossless.distribution import FRACTION, Alphabet, get_sample, shape_table
from flexq.codec.lossless.least_squares import CHUNK, MAX_INPUT, ORDER, SIZE, WEIGHT_BITS
from flexq.codec.lossless.long_filters import FAST_TAPS, ONE, SLOW_TAPS
from flexq.jit import in_place, inline
from flexq.vectors.fixed_point import OCTAVE, bound, log
from flexq.vectors.lanes import WIDTH, aligned
from flexq.vectors.wide import load_wide, total_wide

MIN_MEMORY = 3
PARTNER_LAGS, PARTNER_LEAD = 13, 4
"""The regressors from a partner channel, and how far ahead of the sample the first one lies."""

_MAX_SCALE, _MAX_ERROR = 1 << 34, 1 << 36
_MEAN_MEMORIES = (2, 4, 6, 9)  # the running means of the error's size forget 2 ** -these
_LEAST_RIDGE, _MOST_RIDGE = 20 * 16, 40 * 16  # in 1/16 octave
_LEARNING = 512  # samples in which every chunk gets a solution


class Channel(NamedTuple):
    """One channel of a block, and how it is predicted."""

    samples: np.ndarray  # int64 (n,)
    partner: np.ndarray  # another channel, differenced alike, or empty
    differences: int
    memory: int
    alphabet: Alphabet


class _Short(NamedTuple):
    """The state of least squares, in float64. The two signals run backwards in time."""

    own: np.ndarray
    other: np.ndarray
    lags: int  # the regressors that come from `own`
    weights: np.ndarray  # for `own`, then from SIZE on for `other`
    rows: np.ndarray
    covariance: np.ndarray
    factor: np.ndarray
    solved: np.ndarray


class _Running(NamedTuple):
    """The rest of what changes with every sample."""

    lasts: np.ndarray  # the last sample and its differences
    filters: np.ndarray
    taps: np.ndarray
    errors: np.ndarray  # of least squares, over their level
    means: np.ndarray
    shares: np.ndarray


def guess(channel: Channel) -> np.ndarray:
    """The prediction and scale of each sample: int64 (n, 2)."""
    guesses = np.empty((len(channel.samples), 2), np.int64)
    _run(np.empty(0, np.uint64), False, shape_table(0), channel, guesses, *_start(channel))
    return guesses


def decode(decoder: np.ndarray, table: np.ndarray, channel: Channel) -> None:
    """Fill the channel's samples, whose errors have the density `table`."""
    _run(decoder, True, table, channel, np.empty((0, 2), np.int64), *_start(channel))


def _start(channel: Channel) -> tuple[_Short, _Running, int]:
    """The state before the first sample, and a first guess at the level of the errors."""
    samples, partner, differences, _, (least, greatest, *_) = channel
    count, weights = len(samples), np.zeros(SIZE + WIDTH)
    own, other = np.zeros((2, count + 2 * SIZE))
    if len(partner):
        other[count + PARTNER_LEAD : PARTNER_LEAD : -1] = partner.clip(-MAX_INPUT, MAX_INPUT)
    weights[0] = 0 if differences else 1 << WEIGHT_BITS
    lags = ORDER - PARTNER_LAGS if len(partner) else ORDER
    sizes = (CHUNK + 1) * SIZE, SIZE * SIZE, SIZE * SIZE, SIZE
    level = min(((greatest - least) << (FRACTION - 3)) + 32, _MAX_SCALE)
    running = _Running(
        np.zeros(differences, np.int64),
        long_filters.START.copy(),
        aligned(np.zeros(SLOW_TAPS + FAST_TAPS, np.int16)),
        np.zeros(SLOW_TAPS + count, np.int16),
        np.full(len(_MEAN_MEMORIES), level),
        np.full(len(_MEAN_MEMORIES), 1 << 18),
    )
    matrices = (aligned(np.zeros(size)) for size in sizes)
    return _Short(own, other, lags, aligned(weights), *matrices), running, level


@in_place
def _run(
    decoder: np.ndarray,
    decoding: bool,
    table: np.ndarray,
    channel: Channel,
    guesses: np.ndarray,
    short: _Short,
    running: _Running,
    level: int,
) -> None:
    """Predict each sample, decode it or note the guess, and learn from it."""
    samples, count, trend, ridge = channel.samples, len(channel.samples), int64(0), _LEAST_RIDGE
    for start in range(0, count, CHUNK):
        inverse_level, chunk_error = (1 << 44) // level, int64(0)
        age = log(1 + (start >> 2)) // OCTAVE + 1  # no mean remembers more than a fraction of this
        for now in range(start, min(start + CHUNK, count)):
            rough = (trend << FRACTION) + _weighted_sum(short, count - now)
            prediction = rough + long_filters.predict(running.filters, level)
            scale = _scale(running.means, running.shares)
            if decoding:
                sample = get_sample(decoder, table, channel.alphabet, prediction, scale)
                samples[uint64(now)] = sample
            else:
                sample = samples[uint64(now)]
                guesses[uint64(now), 0], guesses[uint64(now), 1] = prediction, scale

            trend, difference = _difference(running.lasts, sample)
            short.own[uint64(count - now - 1)] = bound(difference, -MAX_INPUT, MAX_INPUT)
            left = bound((sample << FRACTION) - rough, -_MAX_ERROR, _MAX_ERROR)
            error = bound((sample << FRACTION) - prediction, -_MAX_ERROR, _MAX_ERROR)
            chunk_error += abs(left)
            _, filters, taps, errors, means, shares = running
            errors[uint64(SLOW_TAPS + now)] = _ratio(left, level, inverse_level, 15)
            inverse = ((1 << 52) // scale) >> 8
            usual, miss = _ratio(scale, level, inverse_level, 15), _ratio(error, scale, inverse, 2)
            _learn_scale(means, shares, abs(error), scale, inverse, age)
            long_filters.learn(filters, taps, errors, SLOW_TAPS + now, usual, miss)

        chunk_error = min(chunk_error // CHUNK + 26, _MAX_SCALE)
        level += (chunk_error - level) >> bound(age - 4, 0, 5)
        if start >= SIZE + CHUNK * (channel.differences > 1) and start + CHUNK < count:
            noise = (3 * log(chunk_error) + log(level)) >> 2
            ridge = _refit(short, start, count, channel.memory, noise, ridge)


@inline
def _weighted_sum(short: _Short, back: int) -> int:
    """What least squares expects of the difference that lies just before `own[back]`."""
    own, weights = short.own, short.weights
    terms = load_wide(own, back + WIDTH) * load_wide(weights, WIDTH)
    if short.lags < ORDER:
        terms = terms + load_wide(short.other, back) * load_wide(weights, SIZE)
    terms = terms + load_wide(own, back) * load_wide(weights, 0)
    return int64(total_wide(terms)) >> (WEIGHT_BITS - FRACTION)


@inline
def _difference(lasts: np.ndarray, sample: int) -> tuple[int, int]:
    """Take in a sample. Returns the next one if the polynomial goes on, and its last difference."""
    trend = int64(0)
    for order in range(len(lasts)):
        trend += sample
        sample, lasts[order] = sample - lasts[order], sample
    return trend, sample


@inline
def _refit(short: _Short, start: int, count: int, memory: int, noise: int, ridge: int) -> int:
    """Add the chunk at `start` to the covariance, and now and then solve it. Returns the ridge."""
    own, other, lags, weights, rows, covariance, factor, solved = short
    least_squares.gather(rows, own, other, count - start, lags, noise)
    least_squares.accumulate(covariance, rows, memory)
    interval = max(2 << memory, 32)  # samples from one solution to the next
    if start > _LEARNING and start & (interval - 1):
        return ridge
    if not least_squares.factorize(covariance, factor, ridge >> 4):
        return min(ridge + 32, _MOST_RIDGE)
    least_squares.solve(factor, solved, min(start - CHUNK, CHUNK << memory))
    for at in range(ORDER):
        weights[at if at < lags else SIZE + at - lags] = solved[at]
    return max(ridge - 1, _LEAST_RIDGE)


@inline
def _ratio(value: int, whole: int, inverse: int, most: int) -> int:
    """`value` over `whole`, within ±`most`, with ONE for 1. `inverse` is 2**44 // `whole`."""
    return (bound(value, -most * whole, most * whole) * inverse) >> 34


@inline
def _scale(means: np.ndarray, shares: np.ndarray) -> int:
    """The expected size of the error: a learned mix of running means, from short to long."""
    mixed = int64(0)
    for at in range(4):
        mixed += means[at] * shares[at]
    return min((mixed >> 20) + 6, _MAX_SCALE)


@inline
def _learn_scale(
    means: np.ndarray, shares: np.ndarray, size: int, scale: int, inverse: int, age: int
) -> None:
    """Move the shares up the gradient of the likelihood, and the means towards `size`."""
    surprise = _ratio(size, scale, inverse, 4) - ONE
    for at in range(4):
        change = (surprise * _ratio(means[at], scale, inverse, 3)) >> 9
        shares[at] = bound(shares[at] + change, 0, 1 << 21)
        means[at] += (size - means[at]) >> min(_MEAN_MEMORIES[at], age)
