"""The inverse transform: "From spectra to audio" in docs/format.md."""

from functools import lru_cache
from itertools import pairwise

import numpy as np


def synthesize(rows):
    """Samples (n, channels), from all the stream's rows, each of shape (L, channels)."""
    y = np.concatenate([dct_iv(len(row)) @ row for row in rows])
    b = 0
    for before, after in pairwise(rows):
        b += len(before)
        h = min(len(before), len(after)) // 2
        j = np.arange(h)
        theta = np.pi / 4 * (1 + (j[:, None] + 0.5) / h)
        sin, cos, late, early = np.sin(theta), np.cos(theta), y[b + j], y[b - 1 - j]
        y[b + j], y[b - 1 - j] = sin * late - cos * early, sin * early + cos * late
    return y


@lru_cache(maxsize=4)
def dct_iv(length):
    middles = np.arange(length) + 0.5
    return np.sqrt(2 / length) * np.cos(np.pi / length * np.outer(middles, middles))


def to_grid(samples, sample_format):
    if sample_format.startswith("float"):
        return samples
    scale = 2 ** (int(sample_format.removeprefix("int")) - 1)
    return np.clip(np.round(samples * scale), -scale, scale - 1) / scale
