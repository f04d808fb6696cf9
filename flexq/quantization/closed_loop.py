"""Choosing pattern and gain by what the real quantizer does with them.

Each search ranks the patterns by a cheap score, tries the first `tries` of them at their ML or
CR-MDL gain, and then moves the winner's gain while that helps.
"""

from collections.abc import Callable

import numpy as np

from flexq.jit import inline, kernel
from flexq.quantization import companding, entropy, uniform
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.quantization.entropy import BIT_PRICE, EntropyCoder, Tables
from flexq.quantization.mixture import LOWEST_GAIN
from flexq.quantization.resolution import ResolutionCoder

_MAX_MOVES = 16


def least_lagrangian(
    coder: EntropyCoder, vectors: np.ndarray, step: int, tries: int
) -> tuple[np.ndarray, np.ndarray]:
    """Patterns and gain codes (n,) with the least error plus priced bits, side bits included."""
    mixture, selector = coder.mixture, coder.mixture.selector
    means = selector.means(selector.powers(vectors))
    ranked = _best(selector.ml_scores(means), tries)
    gains = mixture.quantize_gains(selector.ml_log_gains(np.take_along_axis(means, ranked, 1)))
    return _search_entropy(coder.tables, vectors, ranked, gains, step)


def least_distortion(
    coder: ResolutionCoder, vectors: np.ndarray, tries: int
) -> tuple[np.ndarray, np.ndarray]:
    """Patterns and gain codes (n,) with the least squared error."""
    squares = np.square(vectors, dtype=np.float32)
    ranked = _best(squares @ coder.noise_shares.T, tries)
    selector = coder.mixture.selector
    log_gains = selector.cr_mdl_log_gains(selector.powers(vectors), ranked, coder.levels > 1)
    gains = coder.mixture.quantize_gains(log_gains)
    return _search_resolution(
        coder.compander,
        coder.widths,
        coder.levels,
        coder.mixture.gain_values,
        vectors,
        ranked,
        gains,
    )


@kernel
def _best(scores: np.ndarray, tries: int) -> np.ndarray:
    """The columns of each row's lowest scores, lowest first."""
    ranked = np.zeros((len(scores), min(tries, scores.shape[1])), np.int64)
    for n in range(len(scores)):
        row, best, size = scores[n], ranked[n], 0
        for q in range(len(row)):
            if size < len(best) or row[q] < row[best[-1]]:
                size = min(size + 1, len(best))
                at = size - 1
                while at > 0 and row[q] < row[best[at - 1]]:
                    best[at] = best[at - 1]
                    at -= 1
                best[at] = q
    return ranked


@inline
def _lagrangian(tables: Tables, x: np.ndarray, last: int, step: int, q: int, gain: int) -> float:
    """Squared error plus priced bits, for a vector `x` given in steps."""
    pattern, lengths = tables.patterns[q], tables.lengths
    level = LOWEST_GAIN + gain * tables.gain_step - step
    error = 0.0
    bits = tables.pattern_bits[q] + uniform.index_bits(lengths, uniform.TABLES, 0, gain - last)
    for i in range(len(x)):
        row, shift = uniform.locate(pattern[i] + level)
        index = entropy.index_of(x[i], 0.5 if shift else tables.rounding[row])
        error += (x[i] - index) ** 2
        bits += uniform.index_bits(lengths, row, shift, index)
    return error + BIT_PRICE * bits


@inline
def _squared_error(
    compander: companding.Compander,
    widths: np.ndarray,
    levels: np.ndarray,
    gain_values: np.ndarray,
    indices: np.ndarray,
    x: np.ndarray,
    q: int,
    gain: int,
) -> float:
    _, beyond, guesses = compander
    error, counts, cells, scale = 0.0, levels[q], widths[q], gain_values[gain]
    for i in range(len(x)):  # two loops, as a processor overlaps more of their shorter turns
        if counts[i] > 1:
            indices[i] = companding.index_of(x[i] / (scale * cells[i]), counts[i], beyond)
    for i in range(len(x)):
        value = 0.0
        if counts[i] > 1:
            value = scale * cells[i] * companding.value_of(indices[i], counts[i], beyond, guesses)
        error += (x[i] - value) ** 2
    return error


@inline
def _cheapest(
    cost_of: Callable[..., float],
    given: tuple,
    ranked: np.ndarray,
    starts: np.ndarray,
    gain_codes: int,
    direction: int,
) -> tuple[float, int, int]:
    """The least `cost_of(*given, pattern, gain)` found, with its pattern and gain code."""
    least, best_q, best_gain = np.inf, 0, 0
    for turn in range(len(ranked) + _MAX_MOVES):
        moves = turn - len(ranked)
        q, gain = best_q, best_gain + direction
        if moves < 0:
            q, gain = ranked[turn], starts[turn]
        cost = cost_of(*given, q, gain) if 0 < gain < gain_codes else np.inf
        if cost < least:
            least, best_q, best_gain = cost, q, gain
        elif moves == 0:
            direction = -direction
        elif moves > 0:
            break
    return least, best_q, best_gain


@kernel
def _search_entropy(
    tables: Tables, vectors: np.ndarray, ranked: np.ndarray, starts: np.ndarray, step: int
) -> tuple[np.ndarray, np.ndarray]:
    patterns, gains = np.zeros(len(vectors), np.int64), np.zeros(len(vectors), np.int64)
    x, per_step = np.empty(vectors.shape[1]), 2.0 ** (-step / STEPS_PER_OCTAVE)
    last = entropy.first_gain(tables.gain_step, step)
    for n in range(len(vectors)):
        energy = peak = 0.0
        for i in range(len(x)):
            x[i] = vectors[n, i] * per_step
            energy += x[i] * x[i]
            peak = max(peak, abs(x[i]))
        if peak < 0.5:
            continue
        least, patterns[n], gain = _cheapest(
            _lagrangian, (tables, x, last, step), ranked[n], starts[n], tables.gain_codes, -1
        )
        if least < energy:
            gains[n] = last = gain
    return patterns, gains


@kernel
def _search_resolution(
    compander: companding.Compander,
    widths: np.ndarray,
    levels: np.ndarray,
    gain_values: np.ndarray,
    vectors: np.ndarray,
    ranked: np.ndarray,
    starts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    patterns, gains = np.zeros(len(vectors), np.int64), np.zeros(len(vectors), np.int64)
    indices = np.empty(vectors.shape[1], np.int64)
    for n in range(len(vectors)):
        given = compander, widths, levels, gain_values, indices, vectors[n]
        _, patterns[n], gains[n] = _cheapest(
            _squared_error, given, ranked[n], starts[n], len(gain_values), 1
        )
    return patterns, gains
