"""The expected size of a sample's error: a learned mix of running means, from short to long."""

from typing import Any

import numpy as np

from flexq.codec.lossless.long_filters import ONE
from flexq.jit import inline
from flexq.vectors.wide import (
    QUADS,
    Quad,
    floor,
    larger,
    load_wide,
    quad_type,
    record_type,
    repeated,
    smaller,
    store_wide,
    summed,
)

MAX_SCALE = 1 << 34

_RATES = 0.5 ** np.array([2, 4, 6, 9])  # the share of each mean that a sample replaces


def scales_type(lanes: int) -> np.dtype:
    """The means, their shares in the mix, and their rates."""
    return record_type(*((name, quad_type(lanes), QUADS) for name in ("means", "shares", "rates")))


type Scales = Any


def start(scales: Scales, levels: np.ndarray) -> None:
    """Prepare for errors of about `levels` (lanes,)."""
    for name, values in ("means", levels), ("shares", 1 << 18), ("rates", _RATES[:, None]):
        scales[name]["lanes"] = values


@inline
def predict(scales: Scales) -> Quad:
    """The scale of the next error."""
    means, shares = load_wide(scales.means, 0) * 2.0**-20, load_wide(scales.shares, 0)
    whole = floor(means)  # the products in one piece could pass 2**53
    return smaller(summed(whole * shares) + floor(summed((means - whole) * shares)) + 6, MAX_SCALE)


@inline
def learn(scales: Scales, size: Quad, scale: Quad, per_scale: Quad, age: int) -> None:
    """Move the shares up the gradient of the likelihood, and the means towards `size`.

    `per_scale` is about ONE / `scale`. No mean remembers more than 2**`age` samples.
    """
    means, shares = load_wide(scales.means, 0), load_wide(scales.shares, 0)
    surprise = floor(smaller(size, 4 * scale) * per_scale) - ONE
    ratios = floor(smaller(means, repeated(3 * scale)) * repeated(per_scale))
    shares = shares + floor(ratios * repeated(surprise * 2.0**-9))
    store_wide(scales.shares, 0, smaller(larger(shares, 0), 1 << 21))
    rates = larger(load_wide(scales.rates, 0), 1 / (1 << age))
    store_wide(scales.means, 0, means + floor((repeated(size) - means) * rates))
