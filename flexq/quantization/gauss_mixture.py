"""Gray's Gauss mixture vector quantizer: Lloyd clustering under MDI, and classified coding."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from flexq.errors import UsageError
from flexq.quantization import theory
from flexq.quantization.classified import ClassifiedCoder
from flexq.quantization.covariance import Diagonal, Full, Lags, Structure
from flexq.quantization.estimator import Estimator, as_vectors, check_request

Mixture = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Weights, means and covariances."""

_SAMPLE_PER_COMPONENT = 16
_STARTS_BY_PLACE = 4
_TRIAL_PASSES = 12
_SEED_TRIES = 8


@dataclass(eq=False)
class GaussMixture(Estimator):
    """At most `classes` Gaussians, each vector coded by the one with the least MDI distortion.

    `covariance` is "full", "diagonal", or "lags": the first `lags` lags of a stationary signal.
    `index_weight` is Gray's λ; 0 is plain MDI, and 1 minimises the coded distortion. `ridge` times
    the data's variance is added to every variance. Lloyd's algorithm stops after `passes` passes,
    or when one gains under `tolerance` nats a vector.

    Fitting sets `weights_` (L,), `means_` (L, k), `covariances_` (L, k, k) and `costs_`, the mean
    distortion after each pass. Classes with too few vectors to estimate are pruned.
    """

    classes: int = 8
    covariance: str = "full"
    lags: int = 1
    index_weight: float = 1.0
    ridge: float = 1e-6
    passes: int = 100
    tolerance: float = 1e-4
    seed: int = 0

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Cluster the rows of X."""
        vectors = as_vectors(X)
        if not (self.classes >= 1 and self.passes >= 1 and self.ridge > 0 <= self.index_weight):
            raise UsageError("classes, passes and ridge must be over 0, and index_weight not under")
        structure = self._choose_structure(vectors)
        self._structure: Structure = structure
        self._center = vectors.mean(None if self.covariance == "lags" else 0)
        observations = structure.observe(vectors - self._center)

        # Classes may differ in place or in spread. A sample shows which start does better.
        rng = np.random.default_rng(self.seed)
        size = _SAMPLE_PER_COMPONENT * self.classes * max(vectors.shape[1], 16)
        sample = observations[rng.permutation(len(observations))[:size]]
        starts = [_by_place(sample, self.classes, rng) for _ in range(_STARTS_BY_PLACE)]
        trials = [
            self._lloyd(sample, _centroids(structure, sample, labels), _TRIAL_PASSES)
            for labels in [*starts, _by_spread(sample, self.classes)]
        ]
        best, _ = min(trials, key=lambda trial: trial[1][-1])
        start, _ = self._lloyd(sample, best, self.passes)

        (weights, means, covariances), self.costs_ = self._lloyd(observations, start, self.passes)
        return self._set(weights, means + self._center, covariances)

    @classmethod
    def from_parameters(cls, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike) -> Self:
        """The quantizer for a mixture from elsewhere, such as scikit-learn's EM."""
        means, weights = as_vectors(means), as_vectors([np.ravel(weights)])[0]
        covariances = np.asarray(covariances, float)
        classes, k = means.shape
        if np.shape(weights) != (classes,) or np.shape(covariances) != (classes, k, k):
            raise UsageError(f"{classes} means need {classes} weights and {k} x {k} covariances")
        finite = np.isfinite(covariances).all()
        if not (finite and np.min(weights) > 0 and np.linalg.eigvalsh(covariances).min() > 0):
            raise UsageError("weights must be positive, and covariances positive definite")
        self = cls(classes)
        self._structure = Full(np.zeros(k), k + 1)
        self._center = np.zeros(k)
        return self._set(np.array(weights) / np.sum(weights), means, np.array(covariances))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's class."""
        centered = self._vectors(X) - self._center
        mixture = self.weights_, self.means_ - self._center, self.covariances_
        return self._distortions(self._structure.observe(centered), mixture).argmin(1)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """ln p + ln g(x) for each row and its class: but for the step, its code length negated."""
        y, labels = self._rotated(X)
        likelihoods = theory.log_likelihoods(y, self._scales[labels], 2.0)
        return likelihoods + np.log(self.weights_[labels])

    def predicted_distortion(self, rate: float) -> float:
        """The mean squared error of data with these moments at `rate` bits a value (Gray, 2)."""
        self._require_fit()
        bits = rate * self.n_features_in_
        return theory.mixture_distortion(self.weights_, self.covariances_, bits)

    def encode(self, X: ArrayLike, rate: float) -> bytes:
        """Classify, rotate, quantize and entropy-code X in `rate` bits a component and 13 bytes.

        All classes share one step, which is Gray's rate allocation (`theory.class_rates`).
        """
        check_request(rate, "ce")
        y, labels = self._rotated(X)
        return self._seal("ce", len(y), *self._coder.encode(y, labels, rate))

    def _decode(self, constraint: str, count: int, setting: int, payload: bytes) -> np.ndarray:
        y, labels = self._coder.decode(payload, count, setting)
        for label, (mean, rotation) in enumerate(zip(self.means_, self._rotations, strict=True)):
            y[labels == label] = y[labels == label] @ rotation.T + mean
        return y

    def _rotated(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        labels = self.predict(X)
        y = self._vectors(X) - self.means_[labels]
        for label, rotation in enumerate(self._rotations):
            y[labels == label] @= rotation
        return y, labels

    def _choose_structure(self, vectors: np.ndarray) -> Structure:
        k = vectors.shape[1]
        variances = vectors.var(0)
        ridge = self.ridge * (variances + (self.ridge * variances.max() or 1.0))
        if self.covariance == "full":
            return Full(ridge, k + 1)
        if self.covariance == "diagonal":
            return Diagonal(ridge)
        if self.covariance != "lags":
            raise UsageError(f"covariance must be full, diagonal or lags, not {self.covariance!r}")
        if not 0 <= self.lags < k:
            raise UsageError(f"vectors of {k} samples have lags 0 to {k - 1}, not {self.lags}")
        return Lags(ridge, self.lags)

    def _lloyd(
        self, observations: np.ndarray, mixture: Mixture, passes: int
    ) -> tuple[Mixture, list[float]]:
        """Classify and take centroids in turn. Returns the mixture and each pass's distortion."""
        costs: list[float] = []
        for _ in range(passes):
            distortions = self._distortions(observations, mixture)
            labels = distortions.argmin(1)
            costs.append(float(np.take_along_axis(distortions, labels[:, None], 1).mean()))
            mixture = _centroids(self._structure, observations, labels)
            if len(costs) > 1 and abs(costs[-2] - costs[-1]) < self.tolerance:
                break
        return mixture, costs

    def _distortions(self, observations: np.ndarray, mixture: Mixture) -> np.ndarray:
        """The entropy-constrained MDI distortion, (n, classes)."""
        weights, means, covariances = mixture
        distortions = self._structure.distortions(observations, means, covariances)
        distortions *= 0.5
        distortions -= self.index_weight * np.log(weights)
        return distortions

    def _set(self, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Self:
        self.weights_, self.means_, self.covariances_ = weights, means, covariances
        variances, self._rotations = np.linalg.eigh(covariances)
        self._scales = np.sqrt(np.maximum(variances, math.ulp(1) * variances.max(1, keepdims=True)))
        self._coder = ClassifiedCoder(weights, self._scales, 2.0)
        return self._fitted(means.shape[1], self._coder.class_table, self._coder.scales)


def _centroids(structure: Structure, observations: np.ndarray, labels: np.ndarray) -> Mixture:
    """The centroids of the classes that have enough vectors."""
    counts = np.bincount(labels)
    kept = np.flatnonzero(counts >= min(structure.fewest, int(counts.max())))
    centroids = [structure.centroid(observations[labels == label]) for label in kept]
    means, covariances = zip(*centroids, strict=True)
    return counts[kept] / counts[kept].sum(), np.array(means), np.array(covariances)


def _by_place(points: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    """Each point's nearest of `classes` seeds spread by greedy k-means++."""
    squares = np.square(points).sum(1, keepdims=True)

    def distances(seeds: np.ndarray | list[int]) -> np.ndarray:
        return np.maximum(squares + squares[seeds].T - 2 * points @ points[seeds].T, 0)

    seeds, nearest = [0], distances([0])
    while len(seeds) < classes and nearest.any():
        tries = rng.choice(len(points), _SEED_TRIES, p=nearest[:, 0] / nearest.sum())
        after = np.minimum(nearest, distances(tries))
        best = after.sum(0).argmin()
        seeds.append(tries[best])
        nearest = after[:, [best]]
    return distances(seeds).argmin(1)


def _by_spread(points: np.ndarray, classes: int) -> np.ndarray:
    """Classes of equal size, in order of distance from the origin."""
    return np.square(points).sum(1).argsort().argsort() * classes // len(points)
