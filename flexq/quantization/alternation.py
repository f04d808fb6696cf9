"""Training a scaled mixture by alternating optimisation (section IV-B.3, and Gray's section 6).

`Alternation.statistics` picks patterns and gains for some vectors and sums what the next update
needs. Sums of any parts of the data add up, so the data may be streamed or spread over machines.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from flexq.errors import UsageError
from flexq.jit import in_place
from flexq.quantization import ggd
from flexq.quantization.constants import TRAINING_CRITERIA
from flexq.quantization.mixture import MAX_DIMENSION, MAX_PATTERNS
from flexq.quantization.selection import Choice, Selector, bounded_exp

_CHUNK = 2048  # vectors at a time, which keeps their scores in the processor's cache
_FLOOR = 1e-4  # of a vector's mean magnitude; without it an empty component would take all
_MAX_SHRINK = 0.15  # octaves; φ rises so steeply when a scale shrinks that Newton overshoots
_SPLIT = 0.02  # octaves by which the halves of a split pattern differ


def check_settings(patterns: int, k: int, shape: float, criterion: str) -> None:
    """Refuse what cannot be trained."""
    ggd.check_shape(shape)
    if not (isinstance(patterns, int | np.integer) and 1 <= patterns <= MAX_PATTERNS):
        raise UsageError(f"there can be 1 to {MAX_PATTERNS} patterns, not {patterns}")
    if not 1 <= k <= MAX_DIMENSION:
        raise UsageError(f"vectors can have 1 to {MAX_DIMENSION} components, not {k}")
    if criterion not in TRAINING_CRITERIA:
        raise UsageError(f"training needs the criterion ml, cr-mdl or mdi, not {criterion!r}")


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sums over vectors."""

    counts: np.ndarray  # (Q,)
    zetas: np.ndarray  # (2, Q, k): ζ1 and ζ2 of appendix C-B; for ML, Σ|x / hσ|^ν and 0
    criterion: float  # Σ φ for CR-MDL, else Σ cost
    gain_changes: float  # Σ of the squared change in log2 gain from one vector to the next

    def __add__(self, other: Statistics) -> Statistics:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Statistics(*(mine + theirs for mine, theirs in pairs))

    @property
    def gain_change(self) -> float:
        """The RMS change in log2 gain."""
        return math.sqrt(self.gain_changes / self.counts.sum())


@dataclass(frozen=True, eq=False)
class Alternation:
    """A mixture in training."""

    criterion: str
    shape: float  # the one that selection assumes, which for "mdi" is 2
    log_patterns: np.ndarray  # (Q, k), log2, each row with mean 0
    index_bits: np.ndarray  # (Q,): Gray's -λ log2 p for "mdi", else 0
    index_weight: float

    @classmethod
    def seeded(
        cls,
        vectors: np.ndarray,
        patterns: int,
        shape: float,
        criterion: str,
        rng: np.random.Generator,
        index_weight: float = 1.0,
    ) -> Alternation:
        """Start each pattern from a random vector and those whose magnitudes are most like it."""
        if criterion == "mdi":
            shape = 2.0
        else:
            index_weight = 0.0
        vectors = vectors[vectors.any(1)]
        if len(vectors) < patterns:
            raise UsageError(f"{patterns} patterns need more than {len(vectors)} non-zero vectors")
        logs = np.log2(_floored(vectors[rng.permutation(len(vectors))[: 16 * MAX_PATTERNS]]))
        logs -= logs.mean(1, keepdims=True)
        distances = np.square(logs).sum(1) - 2 * logs[:patterns] @ logs.T
        group = min(max(len(logs) // (4 * patterns), 1), 32)
        start = logs[np.argsort(distances, 1, kind="stable")[:, :group]].mean(1, dtype=float)
        index_bits = np.full(patterns, index_weight * math.log2(patterns))
        return cls(criterion, shape, start, index_bits, index_weight)

    def statistics(self, vectors: np.ndarray) -> Statistics:
        """The sums over `vectors` (n, k), leaving out those that are all zeros."""
        selector = Selector(self.log_patterns, self.shape)
        counts = np.zeros(len(self.log_patterns), np.int64)
        zetas = np.zeros((2, *self.log_patterns.shape))
        criterion = gain_changes = 0.0
        for start in range(0, len(vectors), _CHUNK):
            chunk = vectors[start : start + _CHUNK]
            powers = selector.powers(_floored(chunk[chunk.any(1)]))
            choice = self._choose(selector, powers)
            gains = np.exp2(choice.log_gains)
            u = 2 / 3 * (ggd.alpha(self.shape) / gains) ** self.shape
            is_ml = self.criterion != "cr-mdl"
            _add_zetas(zetas, powers, selector.weights, choice.patterns, u, gains, is_ml)
            counts += np.bincount(choice.patterns, minlength=len(counts))
            criterion += (choice.costs if is_ml else np.exp2(2 * choice.costs)).sum()
            gain_changes += np.square(np.diff(choice.log_gains)).sum()
        return Statistics(counts, zetas, criterion, gain_changes)

    def _choose(self, selector: Selector, powers: np.ndarray) -> Choice:
        if self.criterion == "cr-mdl":
            return selector.cr_mdl(powers)
        return selector.ml(powers, self.index_bits)

    def cost(self, statistics: Statistics) -> float:
        """The criterion in dB of predicted distortion, but for a constant."""
        mean = statistics.criterion / statistics.counts.sum()
        return 10 * math.log10(mean) if self.criterion == "cr-mdl" else 20 * math.log10(2) * mean

    def updated(
        self, statistics: Statistics, stride: float, rng: np.random.Generator
    ) -> Alternation:
        """Patterns moved `stride` of the way to those that suit the statistics.

        At the best pattern all components have the same ζ1. One Newton step on ln ζ1 gets there
        for ML, and nearly so for CR-MDL. An unused pattern is pruned under MDI, and otherwise takes
        half of the pattern with the most at stake.
        """
        used = statistics.counts > 0
        zeta1, zeta2 = statistics.zetas[:, used]
        slopes = 1 + zeta2 / zeta1
        target = np.average(np.log2(zeta1), 1, 1 / slopes, keepdims=True)
        move = (np.log2(zeta1) - target) / (self.shape * slopes)
        if self.criterion == "cr-mdl":
            move = move.clip(-_MAX_SHRINK)
        log_patterns = self.log_patterns.copy()
        log_patterns[used] += stride * move

        index_bits = self.index_bits
        if self.criterion == "mdi":
            log_patterns = log_patterns[used]
            index_bits = -self.index_weight * np.log2(
                statistics.counts[used] / statistics.counts.sum()
            )
        else:
            stakes = statistics.zetas[0].sum(1)
            for unused in np.flatnonzero(~used):
                parent = stakes.argmax()
                stakes[parent] /= 2
                log_patterns[unused] = rng.normal(log_patterns[parent], _SPLIT)
        log_patterns -= log_patterns.mean(1, keepdims=True)
        return replace(self, log_patterns=log_patterns, index_bits=index_bits)


def alternate(
    state: Alternation,
    gather: Callable[[Alternation], Statistics],
    passes: int,
    rng: np.random.Generator,
    tolerance: float = 1e-3,
) -> tuple[Alternation, Statistics, list[float]]:
    """Improve `state` in at most `passes` calls of `gather`, until one gains under `tolerance` dB.

    Returns the best state, its statistics and the cost after each pass, which never rises: a step
    that made it worse is taken again at half the length.
    """
    statistics = gather(state)
    costs, stride = [state.cost(statistics)], 1.0
    for _ in range(passes - 1):
        trial = state.updated(statistics, stride, rng)
        trial_statistics = gather(trial)
        gain = costs[-1] - trial.cost(trial_statistics)
        if gain > 0:
            state, statistics, stride = trial, trial_statistics, 1.0
        else:
            stride /= 2
        costs.append(state.cost(statistics))
        if abs(gain) < tolerance:
            break
    return state, statistics, costs


def _floored(vectors: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(vectors, dtype=np.float32)
    magnitudes += _FLOOR * magnitudes.mean(1, keepdims=True) + 1e-15
    return magnitudes


@in_place
def _add_zetas(
    zetas: np.ndarray,
    powers: np.ndarray,
    weights: np.ndarray,
    patterns: np.ndarray,
    us: np.ndarray,
    gains: np.ndarray,
    is_ml: bool,
) -> None:
    for n in range(len(powers)):
        zeta1, zeta2, weight = zetas[0, patterns[n]], zetas[1, patterns[n]], weights[patterns[n]]
        u, share = np.float32(us[n]), gains[n] ** 2
        for i in range(len(weight)):
            t = u * powers[n, i] * weight[i]
            if is_ml:
                zeta1[i] += t
            else:
                term = share * t * bounded_exp(t)
                zeta1[i] += term
                zeta2[i] += t * term
