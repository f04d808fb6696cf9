"""Each sample's prediction and the likely size of its error, from the samples before it.

The prediction has three parts: a polynomial that undoes differencing, weighted least squares on
the differences, and long filters on what remains. Everything adapts backwards, so the decoder
repeats the encoder's steps and no coefficient is sent.
"""

import numpy as np
from numba import int64, uint64

from flexq.codec.learned.integer.fixed_point import OCTAVE, bound, log
from flexq.codec.learned.integer.lanes import WIDTH
from flexq.codec.lossless import least_squares, long_filters
from flexq.codec.lossless.distribution import FRACTION, Alphabet, get_sample
from flexq.codec.lossless.least_squares import CHUNK, MAX_INPUT, ORDER, SIZE, WEIGHT_BITS
from flexq.codec.lossless.long_filters import FAST_TAPS, ONE, SLOW_TAPS
from flexq.codec.lossless.vectors import load_wide, total_wide
from flexq.jit import inline, kernel

MIN_MEMORY = 3
PARTNER_LAGS, PARTNER_LEAD = 13, 4
"""The regressors from a partner channel, and how far ahead of the sample the first one lies."""

_MAX_SCALE, _MAX_ERROR = 1 << 34, 1 << 36
_MEAN_MEMORIES = (2, 4, 6, 9)  # the running means of the error's size forget 2 ** -these
_LEAST_RIDGE, _MOST_RIDGE = 20 * 16, 40 * 16  # in 1/16 octave


@kernel
def run(
    coder: np.ndarray,
    table: np.ndarray,
    alphabet: Alphabet,
    samples: np.ndarray,
    partner: np.ndarray,
    differences: int,
    memory: int,
    guesses: np.ndarray,
) -> None:
    """Fill `guesses` (n, 2) with the prediction and scale of each of `samples`, int64 (n,).

    If `guesses` is empty, decode `samples` from `coder` instead. `partner` is another channel,
    differenced alike, or is empty.
    """
    count = len(samples)
    own, other = np.zeros(count + 2 * SIZE), np.zeros(count + 2 * SIZE)  # backwards in time
    for at in range(len(partner)):
        other[count + PARTNER_LEAD - at] = bound(partner[at], -MAX_INPUT, MAX_INPUT)
    lags = ORDER - PARTNER_LAGS if len(partner) else ORDER
    covariance, factor = np.zeros(SIZE * SIZE), np.zeros(SIZE * SIZE)
    rows, solved = np.zeros((CHUNK + 1) * SIZE), np.zeros(SIZE)
    weights = np.zeros(SIZE + WIDTH)  # for `own`, then for `other`
    weights[0] = 0 if differences else 1 << WEIGHT_BITS
    ridge, interval = _LEAST_RIDGE, max(2 << memory, 32)  # samples from one solution to the next
    lasts = np.zeros(differences, np.int64)  # the last sample and its differences
    filters, taps = np.copy(long_filters.START), np.zeros(SLOW_TAPS + FAST_TAPS, np.int16)
    errors = np.zeros(SLOW_TAPS + count, np.int16)
    level = min(((alphabet[1] - alphabet[0]) << (FRACTION - 3)) + 32, _MAX_SCALE)
    means, shares = np.full(4, level, np.int64), np.full(4, 1 << 18, np.int64)
    trend = int64(0)

    for start in range(0, count, CHUNK):
        inverse_level, chunk_error = (1 << 44) // level, int64(0)
        age = log(1 + (start >> 2)) // OCTAVE + 1  # no mean remembers more than a fraction of this
        for now in range(start, min(start + CHUNK, count)):
            back = count - now
            terms = load_wide(own, back + WIDTH) * load_wide(weights, WIDTH)
            if lags < ORDER:
                terms = terms + load_wide(other, back) * load_wide(weights, SIZE)
            terms = terms + load_wide(own, back) * load_wide(weights, 0)
            short = (trend << FRACTION) + (int64(total_wide(terms)) >> (WEIGHT_BITS - FRACTION))
            prediction = short + long_filters.predict(filters, level)
            scale = _scale(means, shares)
            if len(guesses):
                guesses[uint64(now), 0], guesses[uint64(now), 1] = prediction, scale
            else:
                samples[uint64(now)] = get_sample(coder, table, alphabet, prediction, scale)

            sample = difference = samples[uint64(now)]
            trend = 0
            for order in range(differences):
                trend += difference
                difference, lasts[order] = difference - lasts[order], difference
            own[uint64(back - 1)] = bound(difference, -MAX_INPUT, MAX_INPUT)
            left = bound((sample << FRACTION) - short, -_MAX_ERROR, _MAX_ERROR)
            error = bound((sample << FRACTION) - prediction, -_MAX_ERROR, _MAX_ERROR)
            chunk_error += abs(left)
            errors[uint64(SLOW_TAPS + now)] = _ratio(left, level, inverse_level, 15)
            inverse = ((1 << 52) // scale) >> 8
            usual, miss = _ratio(scale, level, inverse_level, 15), _ratio(error, scale, inverse, 2)
            _learn_scale(means, shares, abs(error), scale, inverse, age)
            long_filters.learn(filters, taps, errors, SLOW_TAPS + now, usual, miss)

        chunk_error = min(chunk_error // CHUNK + 26, _MAX_SCALE)
        level += (chunk_error - level) >> bound(age - 4, 0, 5)
        if start < SIZE + CHUNK * (differences > 1) or start + CHUNK >= count:
            continue
        noise = (3 * log(chunk_error) + log(level)) >> 2
        least_squares.gather(rows, own, other, count - start, lags, noise)
        least_squares.accumulate(covariance, rows, memory)
        if start > 512 and start & (interval - 1):
            continue
        if least_squares.factorize(covariance, factor, ridge >> 4):
            least_squares.solve(factor, solved, min(start - CHUNK, CHUNK << memory))
            for at in range(ORDER):
                weights[at if at < lags else SIZE + at - lags] = solved[at]
            ridge = max(ridge - 1, _LEAST_RIDGE)
        else:
            ridge = min(ridge + 32, _MOST_RIDGE)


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
