"""Choosing each vector's pattern and gain (eq. 42) by a criterion that does not depend on rate.

All criteria see a vector through its `powers` |x|^ν. A choice's `cost` is in octaves of amplitude:
but for a constant of the shape, it is log2 of the RMS error that high-rate theory predicts.
"""

import math
from typing import NamedTuple

import numpy as np

from flexq.jit import kernel, reordered
from flexq.quantization import ggd

_TINY = 1e-37  # keeps the logarithm of a silent vector finite
_NEWTON_STEPS = 12
_NEWTON_TOLERANCE = 0.02


class Choice(NamedTuple):
    """The side information of n vectors before it is quantized; each array is (n,)."""

    patterns: np.ndarray
    log_gains: np.ndarray  # log2
    costs: np.ndarray


class Selector:
    """Selects among `log_patterns` (Q, k), log2 of standard deviations, for a GGD of `shape`."""

    def __init__(self, log_patterns: np.ndarray, shape: float) -> None:
        self.shape = shape
        self.weights = np.exp2(-shape * log_patterns).astype(np.float32)
        self._log_volumes = log_patterns.mean(1)
        self._log_alpha = math.log2(ggd.alpha(shape))

    def powers(self, vectors: np.ndarray) -> np.ndarray:
        """|x|^ν, float32 (n, k)."""
        sizes = np.abs(vectors, dtype=np.float32)
        # The built-in dictionaries of `cr` have this shape, and NumPy's power is ten times slower.
        return sizes * np.sqrt(sizes) if self.shape == 1.5 else sizes**self.shape

    def means(self, powers: np.ndarray) -> np.ndarray:
        """The mean of |x / σ|^ν for each vector and pattern, (n, Q)."""
        means = powers @ self.weights.T
        means *= 1 / powers.shape[1]
        means += _TINY
        return means

    def ml_scores(self, means: np.ndarray, penalties: np.ndarray | float = 0.0) -> np.ndarray:
        """2 ** (ν * cost) of each pattern at its most likely gain, (n, Q)."""
        return means * np.exp2(self.shape * (self._log_volumes + penalties)).astype(np.float32)

    def ml_log_gains(self, means: np.ndarray) -> np.ndarray:
        """The most likely gains: h^ν = ν α^ν mean|x / σ|^ν."""
        return np.log2(self.shape * means, dtype=np.float64) / self.shape + self._log_alpha

    def ml(self, powers: np.ndarray, index_bits: np.ndarray | float = 0.0) -> Choice:
        """Maximum likelihood (eq. 19), with `index_bits` (Q,) added to each pattern's code length.

        With shape 2 this is Gray's entropy-constrained MDI: at its best gain, the Itakura-Saito
        distance from the squared vector to a pattern is the same sum but for a constant.
        """
        means = self.means(powers)
        scores = self.ml_scores(means, index_bits / powers.shape[1])
        best = np.arange(len(powers)), scores.argmin(1)
        costs = np.log2(scores[best], dtype=np.float64) / self.shape
        return Choice(best[1], self.ml_log_gains(means[best]), costs)

    def cr_mdl(self, powers: np.ndarray) -> Choice:
        """The least φ (eq. 38) over every pattern and gain."""
        means = self.means(powers)
        volumes = np.exp2(self.shape * self._log_volumes)
        patterns, log_u, log_phi = _least_phi(powers, self.weights, means, volumes, 2 / self.shape)
        return Choice(patterns, self._log_gains(log_u), log_phi / (2 * math.log(2)))

    def cr_mdl_log_gains(
        self, powers: np.ndarray, patterns: np.ndarray, counted: np.ndarray
    ) -> np.ndarray:
        """The gains of `patterns` (n, m) with the least φ over the `counted` (Q, k) terms."""
        return self._log_gains(_log_us(powers, self.weights, patterns, counted, 2 / self.shape))

    def _log_gains(self, log_u: np.ndarray) -> np.ndarray:
        """The kernels work on u = (2 / 3) (α / h)^ν."""
        return (math.log(2 / 3) - log_u) / (self.shape * math.log(2)) + self._log_alpha


@reordered
def bounded_exp(t: np.float32) -> np.float32:
    """exp(t) for t from 0 to 32, within 2e-5 up to 12. Unlike the library's, it vectorises."""
    one = np.float32(1)
    t = min(t, np.float32(32)) * np.float32(1 / 16)
    series = one + t * np.float32(1 / 6) * (one + t * np.float32(1 / 7))
    series = one + t * np.float32(1 / 4) * (one + t * np.float32(1 / 5) * series)
    series = one + t * (one + t * np.float32(1 / 2) * (one + t * np.float32(1 / 3) * series))
    series *= series
    series *= series
    series *= series
    return series * series


@reordered
def _zetas(z: np.ndarray, u: np.float32) -> tuple[float, float, float]:
    """ζ0, ζ1 and ζ2 of appendix C-B: the sums of t^l exp(t) for t = u z."""
    zeta0 = zeta1 = zeta2 = np.float32(0)
    for i in range(len(z)):
        t = u * z[i]
        term = bounded_exp(t)
        zeta0 += term
        zeta1 += t * term
        zeta2 += t * t * term
    return float(zeta0), float(zeta1), float(zeta2)


@kernel
def _least_phi(
    powers: np.ndarray, weights: np.ndarray, means: np.ndarray, volumes: np.ndarray, order: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each vector the best pattern, ln u, and ln φ = ln mean exp(u z) - order ln(u / volume).

    By Jensen's inequality a pattern's ML score bounds its φ from below, which rules most out.
    """
    count, k = powers.shape
    patterns, log_us = np.zeros(count, np.int64), np.zeros(count)
    log_phis = np.full(count, np.inf)
    z = np.empty(k, np.float32)
    jensen = order * (1 - math.log(order))
    for n in range(count):
        first = 0
        for q in range(len(weights)):
            if means[n, q] * volumes[q] < means[n, first] * volumes[first]:
                first = q
        highest_score = np.inf
        for turn in range(len(weights)):
            q = first if turn == 0 else turn - (turn <= first)
            score = means[n, q] * volumes[q]
            if score < highest_score:
                base = order * math.log(score)
                scale = np.float32(1) / means[n, q]
                for i in range(k):
                    z[i] = powers[n, i] * weights[q, i] * scale
                u, log_phi = _least_over_gain(z, order, log_phis[n] - base)
                if base + log_phi < log_phis[n]:
                    patterns[n], log_us[n], log_phis[n] = q, math.log(u * scale), base + log_phi
                    highest_score = math.exp((log_phis[n] - jensen) / order)
    return patterns, log_us, log_phis


@kernel
def _log_us(
    powers: np.ndarray, weights: np.ndarray, patterns: np.ndarray, counted: np.ndarray, order: float
) -> np.ndarray:
    log_us, z = np.empty(patterns.shape), np.empty(powers.shape[1], np.float32)
    for n in range(len(patterns)):
        for turn, q in enumerate(patterns[n]):
            size, total = 0, np.float32(0)
            for i in range(len(z)):
                if counted[q, i]:
                    z[size] = powers[n, i] * weights[q, i]
                    total += z[size]
                    size += 1
            scale = np.float32(1 / (total / size + _TINY))
            for i in range(size):
                z[i] *= scale
            log_us[n, turn] = math.log(_least_over_gain(z[:size], order, np.inf)[0] * scale)
    return log_us


@reordered
def _least_over_gain(z: np.ndarray, order: float, to_beat: float) -> tuple[float, float]:
    """The u that minimises ln mean exp(u z) - order ln u, for z of mean 1, and that minimum.

    The function is convex in ln u, with slope ζ1 / ζ0 - order (eq. 51). Newton's method stops
    early, returning infinity, once the minimum is sure to exceed `to_beat`.
    """
    eighth_powers = np.float32(0)
    for i in range(len(z)):
        square = z[i] * z[i]
        eighth_powers += (square * square) * (square * square)
    if eighth_powers < 1:  # a silent vector
        return order, order * (1 - math.log(order))
    u = min(order / 2, (order + 2) / math.sqrt(math.sqrt(math.sqrt(eighth_powers))))
    value = np.inf
    for _ in range(_NEWTON_STEPS):
        zeta0, zeta1, zeta2 = _zetas(z, np.float32(u))
        mean = zeta1 / zeta0
        slope, curvature = mean - order, mean + zeta2 / zeta0 - mean * mean
        value = math.log(zeta0 / len(z)) - order * math.log(u)
        if value - slope * slope / (2 * min(mean, order)) > to_beat:
            return u, np.inf
        step = min(-math.log(mean / order) * mean / curvature, 0.7)
        u *= math.exp(step)
        if abs(step) < _NEWTON_TOLERANCE:
            return u, value + slope * step / 2
    return u, value
