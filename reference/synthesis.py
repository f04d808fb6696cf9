"""The inverse transform: "From spectra to audio" in docs/format.md."""

from itertools import pairwise

import numpy as np


def synthesize(rows: list[np.ndarray], dc: list[list[float]] | None = None) -> np.ndarray:
    """Samples (n, channels), from all the stream's rows (L, channels) and each row's DC."""
    y = np.concatenate([dct_iv(row) for row in rows])
    lengths = [len(row) for row in rows]
    offsets = np.repeat(dc, lengths, axis=0) if dc else 0 * y
    return turn_boundaries(y, lengths, 1, offsets) + offsets


def analyse(signal: np.ndarray, lengths: list[int]) -> list[np.ndarray]:
    """The inverse of `synthesize` for one channel: rows of these lengths."""
    y = turn_boundaries(signal[:, None].copy(), lengths, -1, 0 * signal[:, None])[:, 0]
    return [dct_iv(row) for row in np.split(y, np.cumsum(lengths)[:-1])]


def turn_boundaries(
    y: np.ndarray, lengths: list[int], direction: int, dc: np.ndarray
) -> np.ndarray:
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


def dct_iv(x: np.ndarray) -> np.ndarray:
    """The page's sum, along the first axis, as the real part of a Fourier transform of 2 L points.

    The cosine's angle is pi / L * (n * i + i / 2 + n / 2 + 1 / 4).
    """
    length = len(x)
    turns = np.exp(-0.5j * np.pi / length * np.arange(length))
    sums = np.fft.fft(x.T * turns, 2 * length)[..., :length]
    return np.sqrt(2 / length) * (sums * turns * np.exp(-0.25j * np.pi / length)).real.T


def to_grid(samples: np.ndarray, sample_format: str) -> np.ndarray:
    if sample_format.startswith("float"):
        return samples
    scale = 2 ** (int(sample_format.removeprefix("int")) - 1)
    return np.clip(np.round(samples * scale), -scale, scale - 1) / scale
