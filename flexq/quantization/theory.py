"""What high-rate theory predicts for data under a model that need not be theirs.

`y` (n, k) are vectors after translation and rotation (eq. 25), and `scales`, (k,) or (n, k), the
model's standard deviations. Rates and each ψ are in bits per vector, distortions per component.
"""

import math

import numpy as np

from flexq.quantization import ggd

SCALAR_COEFFICIENT = 1 / 12
"""The coefficient of quantization of a scalar quantizer under squared error."""


def log_likelihoods(y: np.ndarray, scales: np.ndarray, shape: float) -> np.ndarray:
    """The natural logarithm of eq. 21 for each vector, (n,)."""
    return (ggd.log_density(y / scales, shape) - np.log(scales)).sum(1)


def psi_ce(
    y: np.ndarray,
    scales: np.ndarray,
    shape: float,
    r: float = 2,
    coefficient: float = SCALAR_COEFFICIENT,
) -> float:
    """ψ under constrained entropy: eq. 17, which with the defaults is eq. 35."""
    code_length = -log_likelihoods(y, scales, shape).mean() / math.log(2)
    return y.shape[1] / r * math.log2(coefficient) + code_length


def psi_cr(y: np.ndarray, scales: np.ndarray, shape: float) -> float:
    """ψ under constrained resolution with companded scalar quantizers (eq. 36)."""
    log_volumes = 2 * np.log(scales).mean(-1, keepdims=True)
    log_phi = _log_mean_exp(log_volumes - 2 / 3 * ggd.log_density(y / scales, shape))
    constant = SCALAR_COEFFICIENT * ggd.power_integral(1 / 3, shape) ** 2
    return y.shape[1] / 2 * (math.log2(constant) + log_phi / math.log(2))


def psi_cr_general(
    y: np.ndarray,
    scales: np.ndarray,
    shape: float,
    r: float = 2,
    coefficient: float = SCALAR_COEFFICIENT,
) -> float:
    """ψ under constrained resolution with the best k-dimensional point density (eq. 18)."""
    k = y.shape[1]
    power = k / (k + r)
    log_integrals = k * math.log(ggd.power_integral(power, shape))
    log_integrals += (1 - power) * np.log(scales).sum(-1)
    terms = (power - 1) * log_likelihoods(y, scales, shape) + r / k * log_integrals
    return k / r * (math.log2(coefficient) + _log_mean_exp(terms) / math.log(2))


def distortion(psi: float, rate: float, k: int, r: float = 2) -> float:
    """The operational rate-distortion function (eq. 16 and 34), solved for distortion."""
    return float(np.exp2(r / k * (psi - rate)))


def zero_rate_distortion(psi: float, side_bits: float, k: int) -> float:
    """Eq. 43: the distortion extrapolated to a total rate of 0, side information included."""
    return distortion(psi, -side_bits, k)


def gauss_entropies(covariances: np.ndarray) -> np.ndarray:
    """The differential entropy in bits of Gaussians with `covariances` (..., k, k) (Gray, 1)."""
    return np.linalg.slogdet(2 * math.pi * math.e * covariances)[1] / (2 * math.log(2))


def mixture_entropy(weights: np.ndarray, covariances: np.ndarray) -> float:
    """Gray's mean class entropy plus H(p), in bits."""
    return float(weights @ (gauss_entropies(covariances) - np.log2(weights)))


def class_rates(weights: np.ndarray, covariances: np.ndarray, rate: float) -> np.ndarray:
    """Gray's rate allocation R_l, (classes,). It gives every class the same step."""
    return gauss_entropies(covariances) + rate - mixture_entropy(weights, covariances)


def mixture_distortion(weights: np.ndarray, covariances: np.ndarray, rate: float) -> float:
    """The distortion of the classified quantizer (Gray, 2)."""
    k = covariances.shape[-1]
    return SCALAR_COEFFICIENT * distortion(mixture_entropy(weights, covariances), rate, k)


def mismatch_penalty(
    mean: np.ndarray, covariance: np.ndarray, model_mean: np.ndarray, model_covariance: np.ndarray
) -> float:
    """The bits beyond its design rate that a Gaussian's quantizer spends on data (Gray, section 4).

    It is negative for data narrower than the model.
    """
    offset = mean - model_mean
    moments = np.linalg.solve(model_covariance, covariance + np.outer(offset, offset))
    return (np.trace(moments) - len(mean)) / (2 * math.log(2))


def _log_mean_exp(terms: np.ndarray) -> float:
    largest = terms.max()
    return largest + math.log(np.exp(terms - largest).mean())
