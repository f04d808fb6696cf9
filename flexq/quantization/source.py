"""One source model (eq. 21): a mean, a rotation, scales and a GGD shape."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from flexq.bitstream import packing
from flexq.errors import UsageError
from flexq.quantization import allocation, companding, ggd, theory
from flexq.quantization.classified import ClassifiedCoder
from flexq.quantization.estimator import Estimator, as_vectors, check_request

CRITERIA = ("ml", "cr-mdl", "cr-mdl-general")

_RECORD = 64  # short vectors share a record of this many components, so rates can be fractional
_FLOOR = 1e-12  # of the largest scale, for components that never vary


@dataclass(eq=False)
class SourceModel(Estimator):
    """Independent GGD components after a translation and a rotation.

    `criterion` estimates the scales: "ml" (eq. 19), "cr-mdl" (eq. 37) or "cr-mdl-general" (eq. 20,
    for the `r`-th power of the error). `center` uses the sample mean and `rotate` the
    Karhunen-Loève transform; without them, 0 and the identity.

    Fitting sets `mean_` (k,), `rotation_` (k, k) and the standard deviations `scales_` (k,).
    """

    shape: float = 2.0
    criterion: str = "ml"
    r: float = 2.0
    center: bool = True
    rotate: bool = True

    @classmethod
    def from_parameters(
        cls, mean: ArrayLike, rotation: ArrayLike, scales: ArrayLike, shape: float = 2.0
    ) -> Self:
        """The model with these parameters. The columns of `rotation` are its axes."""
        ggd.check_shape(shape)
        (mean,), (scales,) = as_vectors([np.ravel(mean)]), as_vectors([np.ravel(scales)])
        rotation, k = as_vectors(rotation), np.size(mean)
        if rotation.shape != (k, k) or not np.allclose(rotation.T @ rotation, np.eye(k)):
            raise UsageError(f"the rotation must be an orthogonal {k} x {k} matrix")
        if np.size(scales) != k or np.min(scales) <= 0:
            raise UsageError(f"there must be {k} positive scales")
        return cls(shape)._set(np.array(mean), rotation, np.array(scales))

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Estimate the model from the rows of X."""
        ggd.check_shape(self.shape)
        if self.criterion not in CRITERIA or not self.r > 0:
            raise UsageError(f"the criterion must be one of {', '.join(CRITERIA)}, and r over 0")
        vectors = as_vectors(X)
        k = vectors.shape[1]
        mean = vectors.mean(0) if self.center else np.zeros(k)
        vectors = vectors - mean
        rotation = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1] if self.rotate else np.eye(k)
        magnitudes = np.abs(vectors @ rotation)
        magnitudes += _FLOOR * magnitudes.max() or 1.0
        powers = (ggd.alpha(self.shape) * magnitudes) ** self.shape
        spreads = self.shape * powers.mean(0)  # the most likely σ^ν
        if self.criterion == "cr-mdl":
            spreads *= _least_cr_mdl(2 / 3 * powers / spreads, 2 / (k * self.shape), joint=False)
        elif self.criterion == "cr-mdl-general":
            terms = self.r / (k + self.r) * powers / spreads
            spreads *= _least_cr_mdl(terms, self.r / (k * self.shape), joint=True)
        return self._set(mean, rotation, spreads ** (1 / self.shape))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The rows of X in the independent domain (eq. 25)."""
        return (self._vectors(X) - self.mean_) @ self.rotation_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's class. A single model has only class 0."""
        return np.zeros(len(self._vectors(X)), np.int64)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The logarithm of eq. 21 at each row of X."""
        return theory.log_likelihoods(self.transform(X), self.scales_, self.shape)

    def predicted_distortion(self, X: ArrayLike, rate: float, constraint: str = "ce") -> float:
        """The mean squared error that eq. 34 predicts for X at `rate` bits a component."""
        check_request(rate, constraint)
        psi = theory.psi_ce if constraint == "ce" else theory.psi_cr
        y, k = self.transform(X), self.n_features_in_
        return theory.distortion(psi(y, self.scales_, self.shape), rate * k, k)

    def encode(self, X: ArrayLike, rate: float, constraint: str = "ce") -> bytes:
        """X in `rate` bits a component and a 13-byte header.

        Under "ce" that rate is the mean. Under "cr" it holds for every record, which is one vector,
        or enough short vectors to make 64 components.
        """
        check_request(rate, constraint)
        y = self.transform(X)
        if constraint == "ce":
            return self._seal("ce", len(y), *self._coder.encode(y, self.predict(X), rate))
        bits = math.floor(rate * self._record_scales.size)
        levels, widths, compander = self._companders(bits)
        records = -(-y.size // levels.size)
        values = np.pad(y.ravel(), (0, records * levels.size - y.size)).reshape(records, -1)
        digits = np.zeros((records, 1 + levels.size), np.int64)
        rows, gains = np.zeros(records, np.int64), np.ones(records)
        companding.compress(values, rows, gains, widths, levels, compander.beyond, digits[:, 1:])
        data = np.zeros(-(-records * bits // 8), np.uint8)
        packing.pack(data, 0, bits, bits, np.insert(levels, 0, 1, 1), digits)
        return self._seal("cr", len(y), bits, data.tobytes())

    def _decode(self, constraint: str, count: int, setting: int, payload: bytes) -> np.ndarray:
        if constraint == "ce":
            y, _ = self._coder.decode(payload, count, setting)
        else:
            levels, widths, compander = self._companders(setting)
            size = count * self.n_features_in_
            records = -(-size // levels.size)
            data, radices = np.frombuffer(payload, np.uint8), np.insert(levels, 0, 1, 1)
            digits = packing.unpack(data, 0, setting, setting, radices, records)
            values, gains = np.zeros((records, levels.size)), np.ones(records)
            companding.expand(digits[:, 1:], digits[:, 0], gains, widths, levels, compander, values)
            y = values.ravel()[:size].reshape(count, -1)
        return y @ self.rotation_.T + self.mean_

    def _set(self, mean: np.ndarray, rotation: np.ndarray, scales: np.ndarray) -> Self:
        self.mean_, self.rotation_, self.scales_ = mean, rotation, scales
        self._coder = ClassifiedCoder(np.ones(1), scales[None], self.shape)
        self._record_scales = np.tile(self._coder.scales, -(-_RECORD // len(scales)))
        self._thresholds = allocation.thresholds()
        return self._fitted(len(scales), self._coder.scales, self._coder.tables, self._thresholds)

    def _companders(self, bits: int) -> tuple[np.ndarray, np.ndarray, companding.Compander]:
        """The level counts and cell widths (1, components) of a record."""
        levels = allocation.allocate(self._record_scales, bits * allocation.BIT, self._thresholds)
        compander = companding.compander(self.shape)
        return levels, np.resize(self.scales_, levels.shape) * compander.width, compander


def _least_cr_mdl(terms: np.ndarray, order: float, joint: bool) -> np.ndarray:
    """The factors v (k,) that minimise order Σ ln v + ln Σ exp(terms / v), which is convex in ln v.

    Each of `terms` (n, k) has its own exponential in eq. 38. In eq. 20, `joint`, a row shares one.
    """
    from scipy.optimize import minimize  # slow to import, and coding does not need it

    def criterion(log_factors: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = terms * np.exp(-log_factors)
        exponents = scaled.sum(1, keepdims=True) if joint else scaled
        largest = exponents.max()
        shares = np.exp(exponents - largest)
        total = shares.sum()
        value = order * log_factors.sum() + largest + math.log(total)
        return value / order, 1 - (shares * scaled).sum(0) / (total * order)

    k = terms.shape[1]
    result = minimize(criterion, np.zeros(k), jac=True, method="L-BFGS-B", bounds=[(-30, 30)] * k)
    return np.exp(result.x)
