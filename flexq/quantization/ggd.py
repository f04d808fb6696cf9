"""The generalized Gaussian distribution (GGD) of eq. 39, with zero mean and unit variance.

Shape 1 is the Laplacian and shape 2 the Gaussian. Equation numbers in this package are those of
Ozerov and Kleijn unless marked Gray.
"""

import math

import numpy as np

from flexq.errors import UsageError

MIN_SHAPE, MAX_SHAPE = 0.5, 2.0


def check_shape(shape: float) -> None:
    """Refuse a shape that the quantizers' tables are not laid out for."""
    if not MIN_SHAPE <= shape <= MAX_SHAPE:
        raise UsageError(f"the shape must be from {MIN_SHAPE:g} to {MAX_SHAPE:g}, not {shape}")


def alpha(shape: float) -> float:
    """α(ν): the density is proportional to exp(-|αx|^ν)."""
    return math.sqrt(math.gamma(3 / shape) / math.gamma(1 / shape))


def peak(shape: float) -> float:
    """The density at 0."""
    return shape * alpha(shape) / (2 * math.gamma(1 / shape))


def log_density(x: np.ndarray, shape: float) -> np.ndarray:
    """The natural logarithm of eq. 39."""
    return math.log(peak(shape)) - np.abs(alpha(shape) * x) ** shape


def power_integral(power: float, shape: float) -> float:
    """The integral of the density raised to `power`."""
    return peak(shape) ** (power - 1) * power ** (-1 / shape)


def survival(x: np.ndarray, shape: float) -> np.ndarray:
    """P(|X| > x) for x >= 0 (eq. 48), accurate far into the tail."""
    from scipy.special import gammaincc  # slow to import, and coding does not need it

    return gammaincc(1 / shape, (alpha(shape) * x) ** shape)


def sample(shape: float, size: int | tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Independent draws."""
    magnitudes = rng.gamma(1 / shape, size=size) ** (1 / shape) / alpha(shape)
    return magnitudes * rng.choice((-1.0, 1.0), size)
