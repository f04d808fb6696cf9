"""The second moments that a Gauss mixture trusts, and their MAXDET extensions (Gray, section 6).

A structure turns vectors into `observations`, the estimates m̂ and K̂ of Gray's MDI distortion. K̂
includes a small ridge, which keeps every class's covariance invertible.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from flexq.errors import UsageError

_CACHE_VALUES = 1 << 16


class Structure(Protocol):
    """Which moments are trusted."""

    @property
    def fewest(self) -> int:
        """A class with fewer vectors cannot estimate its moments."""

    def observe(self, vectors: np.ndarray) -> np.ndarray:
        """One row of observations for each vector."""

    def centroid(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean (k,) and MAXDET covariance (k, k) with the least distortion."""

    def distortions(
        self, observations: np.ndarray, means: np.ndarray, covariances: np.ndarray
    ) -> np.ndarray:
        """Twice the MDI distortion in nats, (n, classes), without the -ln|K̂| - k they all share."""


@dataclass(frozen=True, eq=False)
class Full:
    """Every covariance. One vector is its own mean estimate."""

    ridge: np.ndarray  # (k,)
    fewest: int

    def observe(self, vectors: np.ndarray) -> np.ndarray:
        return vectors

    def centroid(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = observations.mean(0)
        centered = observations - mean
        return mean, centered.T @ centered / len(centered) + np.diag(self.ridge)

    def distortions(
        self, observations: np.ndarray, means: np.ndarray, covariances: np.ndarray
    ) -> np.ndarray:
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances))
        constants = np.square(whiteners).sum(1) @ self.ridge
        constants -= 2 * np.log(np.diagonal(whiteners, 0, 1, 2)).sum(1)
        stacked = whiteners.reshape(-1, len(self.ridge)).T
        centers = np.einsum("lij,lj->li", whiteners, means).ravel()
        distortions = np.empty((len(observations), len(means)))
        rows = max(_CACHE_VALUES // len(centers), 64)
        for start in range(0, len(observations), rows):
            white = observations[start : start + rows] @ stacked
            white -= centers
            white = white.reshape(-1, *means.shape)
            np.einsum("nli,nli->nl", white, white, out=distortions[start : start + rows])
        return distortions + constants


@dataclass(frozen=True, eq=False)
class Diagonal:
    """The variances alone. Their MAXDET extension has zeros everywhere else."""

    ridge: np.ndarray  # (k,)
    fewest: int = 2

    def observe(self, vectors: np.ndarray) -> np.ndarray:
        return np.hstack([vectors, np.square(vectors) + self.ridge])

    def centroid(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, squares = np.split(observations.mean(0), 2)
        return mean, np.diag(squares - mean**2)

    def distortions(
        self, observations: np.ndarray, means: np.ndarray, covariances: np.ndarray
    ) -> np.ndarray:
        precisions = 1 / np.diagonal(covariances, 0, 1, 2)
        constants = (means**2 * precisions - np.log(precisions)).sum(1)
        return observations @ np.hstack([-2 * means * precisions, precisions]).T + constants


@dataclass(frozen=True, eq=False)
class Lags:
    """A constant mean and the autocovariance at lags 0 to `lags` of k stationary samples.

    Each lag's sum is divided by k. That understates it by lag / k, but keeps K̂ positive definite.
    """

    ridge: np.ndarray  # (k,)
    lags: int
    fewest: int = 1

    def observe(self, vectors: np.ndarray) -> np.ndarray:
        """m̂, then for each lag K̂ + m̂²: in these terms the distortion is linear."""
        k = len(self.ridge)
        means = vectors.mean(1, keepdims=True)
        x = vectors - means
        sums = [np.einsum("ni,ni->n", x[:, lag:], x[:, : k - lag]) for lag in range(self.lags + 1)]
        moments = np.transpose(sums) / k + means**2
        moments[:, 0] += self.ridge.mean()
        return np.hstack([means, moments])

    def centroid(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        average, k = observations.mean(0), len(self.ridge)
        return np.full(k, average[0]), maxdet_extension(average[1:] - average[0] ** 2, k)

    def distortions(
        self, observations: np.ndarray, means: np.ndarray, covariances: np.ndarray
    ) -> np.ndarray:
        # The inverse of a MAXDET extension is banded, so only the trusted lags enter the trace.
        precisions = np.linalg.inv(covariances)
        bands = np.array([np.trace(precisions, lag, 1, 2) for lag in range(self.lags + 1)])
        bands[1:] *= 2
        mean, total = means[:, 0], bands.sum(0)
        constants = np.linalg.slogdet(covariances)[1] + mean**2 * total
        return observations @ np.vstack([-2 * mean * total, bands]) + constants


def levinson(autocovariance: np.ndarray) -> tuple[np.ndarray, float]:
    """The best predictor (p,) from the last p samples, the latest first, and its error variance."""
    predictor, error = np.zeros(0), float(autocovariance[0])
    for lag in range(1, len(autocovariance)):
        if not error > 0:
            break
        reflection = (autocovariance[lag] - predictor @ autocovariance[lag - 1 : 0 : -1]) / error
        predictor = np.append(predictor - reflection * predictor[::-1], reflection)
        error *= 1 - reflection**2
    if not error > 0:
        raise UsageError("these lags are not the start of any positive definite autocovariance")
    return predictor, error


def maxdet_extension(autocovariance: np.ndarray, k: int) -> np.ndarray:
    """The k x k covariance with the largest determinant that has these first lags.

    It is that of the autoregressive process that Levinson's recursion fits to them.
    """
    predictor, _ = levinson(autocovariance)
    lags = np.pad(np.asarray(autocovariance, float), (0, max(k - len(autocovariance), 0)))
    for lag in range(len(autocovariance), k):
        lags[lag] = predictor @ lags[lag - len(predictor) : lag][::-1]
    return lags[np.abs(np.arange(k)[:, None] - np.arange(k))]
