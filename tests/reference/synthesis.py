"""The inverse transform: "From spectra to audio" in docs/format.md."""

from functools import lru_cache
from itertools import pairwise

import numpy as np


def synthesize(rows, dc=None):
    """Samples (n, channels), from all the stream's rows (L, channels) and each row's DC."""
    y = np.concatenate([dct_iv(len(row)) @ row for row in rows])
    lengths = [len(row) for row in rows]
    dc = np.repeat(dc, lengths, axis=0) if dc else 0 * y
    return turn_boundaries(y, lengths, 1, dc) + dc


def analyse(signal, lengths):
    """The inverse of `synthesize` for one channel: rows of these lengths."""
    y = turn_boundaries(signal[:, None].copy(), lengths, -1, 0 * signal[:, None])[:, 0]
    return [dct_iv(len(row)) @ row for row in np.split(y, np.cumsum(lengths)[:-1])]


def turn_boundaries(y, lengths, direction, dc):
    b = 0
    for before, after in pairwise(lengths):
        b += before
        h = min(before, after) // 2
        j = np.arange(h)
        theta = np.pi / 4 * (1 + (j[:, None] + 0.5) / h)
        sin, cos = np.sin(theta), direction * np.cos(theta)
        late, early = (y[at] + cos * (dc[b] - dc[b - 1]) for at in (b + j, b - 1 - j))
        y[b + j], y[b - 1 - j] = sin * late - cos * early, sin * early + cos * late
    return y


@lru_cache(maxsize=16)
def dct_iv(length):
    middles = np.arange(length) + 0.5
    return np.sqrt(2 / length) * np.cos(np.pi / length * np.outer(middles, middles))


def to_grid(samples, sample_format):
    if sample_format.startswith("float"):
        return samples
    scale = 2 ** (int(sample_format.removeprefix("int")) - 1)
    return np.clip(np.round(samples * scale), -scale, scale - 1) / scale
