"""The scalar quantizer of constrained resolution: a GGD compander (eq. 32, section III-C.2).

The point density η^(1/3) is held constant on each of CELLS narrow cells, which makes compressor
and expander exact inverses that cost a look-up each. Both work on the mass beyond |x| and not on
the distribution function, so the tails keep their precision at 30 bits and more.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from flexq.jit import in_place, inline
from flexq.quantization import ggd

CELLS = 8192
_TAIL = 30  # the cells end where the point density has fallen by a factor of exp(_TAIL)


class Compander(NamedTuple):
    """The tables of one shape."""

    width: float  # of a cell, in standard deviations
    beyond: np.ndarray  # (CELLS + 1,): the share of levels past each cell's start, from 1 to 0
    guesses: np.ndarray  # (CELLS + 1,): the first cell that can hold a share under (n + 1) / CELLS


@cache
def compander(shape: float) -> Compander:
    """The compander for a GGD of unit variance."""
    width = (3 * _TAIL) ** (1 / shape) / ggd.alpha(shape) / CELLS
    density = np.exp(-_TAIL * ((np.arange(CELLS) + 0.5) / CELLS) ** shape)
    beyond = np.append(np.cumsum(density[::-1])[::-1], 0)
    beyond /= beyond[0]
    guesses = np.searchsorted(-beyond, -np.arange(1, CELLS + 2) / CELLS, "right") - 1
    return Compander(width, beyond, guesses.clip(0).astype(np.uint16))


def low_rate_offset(shape: float) -> float:
    """The b for which σ² (1 + b)² / (levels + b)² is right at one level and at high rate (eq. 30).

    That formula is within 0.4 dB of the best Gaussian and Laplacian quantizers in between.
    """
    return (ggd.power_integral(1 / 3, shape) ** 3 / 12) ** 0.5 - 1


@inline
def index_of(x: float, levels: int, beyond: np.ndarray) -> int:
    """The index, from 0 to levels - 1, of a value `x` given in cell widths."""
    position = abs(x) if abs(x) < CELLS else float(CELLS)
    cell = min(np.uint64(int(position)), np.uint64(CELLS - 1))
    inner, outer = beyond[cell], beyond[cell + np.uint64(1)]
    share = inner + (position - np.int64(cell)) * (outer - inner)
    from_end = min(int(0.5 * levels * share), (levels - 1) >> 1)
    return from_end if x < 0 else levels - 1 - from_end


@inline
def value_of(index: int, levels: int, beyond: np.ndarray, guesses: np.ndarray) -> float:
    """The value of an index, in cell widths."""
    share = (2 * min(index, levels - 1 - index) + 1) / levels
    cell = np.uint64(guesses[np.uint64(int(share * CELLS))])
    while beyond[cell + np.uint64(1)] >= share:
        cell += np.uint64(1)
    inner, outer = beyond[cell], beyond[cell + np.uint64(1)]
    position = np.int64(cell) + (inner - share) / (inner - outer)
    return -position if 2 * index < levels else position


@in_place
def compress(
    vectors: np.ndarray,
    rows: np.ndarray,
    gains: np.ndarray,
    widths: np.ndarray,
    levels: np.ndarray,
    beyond: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Fill `indices` (n, k). Vector n has `levels[rows[n]]` and cells gains[n] * widths[rows[n]].

    A gain of 0 leaves the indices as they are.
    """
    for n in range(len(vectors)):
        if gains[n] > 0:
            width, count = widths[rows[n]], levels[rows[n]]
            for i in range(len(count)):
                if count[i] > 1:
                    x = vectors[n, i] / (gains[n] * width[i])
                    indices[n, i] = index_of(x, count[i], beyond)


@in_place
def expand(
    indices: np.ndarray,
    rows: np.ndarray,
    gains: np.ndarray,
    widths: np.ndarray,
    levels: np.ndarray,
    compander: Compander,
    vectors: np.ndarray,
) -> None:
    """The inverse of `compress`, into `vectors` (n, k) of zeros."""
    _, beyond, guesses = compander
    for n in range(len(vectors)):
        if gains[n] > 0:
            width, count = widths[rows[n]], levels[rows[n]]
            for i in range(len(count)):
                if count[i] > 1:
                    x = value_of(indices[n, i], count[i], beyond, guesses)
                    vectors[n, i] = x * gains[n] * width[i]
