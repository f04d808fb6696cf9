"""A rotation between two channels, and what it is worth.

A rotation gathers what channels share into one of them. A block's is in `band_rotation`, and a
packet's in `packet_rotation`.
"""

import math
from typing import NamedTuple

import numpy as np

from flexq.jit import in_place, kernel, reordered

NEGLIGIBLE = 1e-13  # of the total energy: what float32 rounding leaves of an exact copy
_RESIDUE = 1e-4  # of the quietest channel's energy: what a rounded angle leaves of a scaled copy


class Noise(NamedTuple):
    """Roughly the coding noise: it follows a band's amplitude by an exponent, down to a floor."""

    follows: float
    floor: float


EAR_NOISE = Noise(0.6, 2.0**-8)
"""That of coding for the ear, at a loudness of 1."""


@kernel
def moments(
    first: np.ndarray, second: np.ndarray, splits: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Two channels' energies and their product, in each band: (3, frames, bands)."""
    frames, k = first.shape
    sums = np.empty((3, frames, len(edges) - 1))
    for frame, split in enumerate(splits):
        for band in range(len(edges) - 1):
            aa = bb = ab = 0.0
            for start in range(0, k, k >> split):
                low, high = start + (edges[band] >> split), start + (edges[band + 1] >> split)
                left, right = first[frame, low:high], second[frame, low:high]
                for at in range(len(left)):
                    a, b = np.float64(left[at]), np.float64(right[at])
                    aa, bb, ab = aa + a * a, bb + b * b, ab + a * b
            sums[0, frame, band], sums[1, frame, band], sums[2, frame, band] = aa, bb, ab
    return sums


@kernel
def bits_saved(
    moments: np.ndarray, edges: np.ndarray, angles: np.ndarray, follows: float, floor: float
) -> np.ndarray:
    """What turning each band of a pair by its angle saves, if each channel keeps its quality.

    A channel gets the `Noise` of both turned ones, and any more than its own is charged as bits.
    """
    saved = np.zeros(len(angles))
    for band, angle in enumerate(angles):
        width, crossing, double = edges[band + 1] - edges[band], math.sin(angle) ** 2, 2 * angle
        least, turning = width * floor**2, math.sin(double)
        for frame in range(moments.shape[1]):
            a, b = moments[0, frame, band] + least, moments[1, frame, band] + least
            moved = crossing * (b - a) + turning * moments[2, frame, band]
            first, second = max(a + moved, least), max(b - moved, least)
            ratio = (first / second) ** follows
            mixing = 1 + crossing * (1 - crossing) * (ratio + 1 / ratio - 2)
            saved[band] += width / 2 * math.log2(a * b / (first * second * mixing))
    return saved


@in_place
def likest(earlier: np.ndarray, channel: np.ndarray) -> int:
    """Which of the `earlier` channels (n, frames, k) has the most in common with `channel`."""
    if len(earlier) == 1:
        return 0
    loudest = most = 0.0
    for other in earlier:
        loudest = max(loudest, product(other, other))
    partner = 0
    for at, other in enumerate(earlier):
        # The added term keeps a faint residue, however alike, from being the partner.
        shared = product(other, channel) ** 2 / (product(other, other) + 1e-3 * loudest + 1e-30)
        if shared > most:
            most, partner = shared, at
    return partner


@reordered
def product(first: np.ndarray, second: np.ndarray) -> float:
    """The sum of the products of two arrays (frames, k)."""
    total = 0.0
    for frame in range(len(first)):
        for at in range(first.shape[1]):
            total += np.float64(first[frame, at]) * second[frame, at]
    return total


@in_place
def principal(first: float, second: float, product: float, bits: int) -> int:
    """The code of the angle that gathers the most energy into the first of a pair's `moments`."""
    return round(math.atan2(2 * product, first - second) / (2 * math.pi) * (1 << bits)) % (
        1 << bits
    )


@in_place
def turn(
    first: np.ndarray, second: np.ndarray, splits: np.ndarray, edges: np.ndarray, angles: np.ndarray
) -> None:
    """Turn each band of two channels (frames, k) by its angle in radians, in place."""
    frames, k = first.shape
    for band, angle in enumerate(angles):
        sin, cos = np.float32(math.sin(angle)), np.float32(math.cos(angle))
        cos = cos if abs(cos) > 1e-12 else np.float32(0)  # a quarter turn keeps silence silent
        for frame in range(frames if angle else 0):
            split = splits[frame]
            for start in range(0, k, k >> split):
                low, high = start + (edges[band] >> split), start + (edges[band + 1] >> split)
                a, b = first[frame, low:high], second[frame, low:high]
                for at in range(len(a)):
                    a[at], b[at] = cos * a[at] + sin * b[at], cos * b[at] - sin * a[at]


def amplitudes_left(before: np.ndarray, after: np.ndarray, size: int) -> list[float]:
    """For each rotated channel, the amplitude by which to judge whether it is worth coding.

    That is 0 if it holds nothing, its own if it is the residue of a copy, and otherwise infinity.
    `before` and `after` are the channels' `energies`, each over `size` coefficients.
    """
    is_residue = after < _RESIDUE * before[before > 0].min(initial=np.inf)
    amplitudes = np.where(is_residue, np.sqrt(after / size), np.inf)
    return np.where(after > NEGLIGIBLE * after.sum(), amplitudes, 0).tolist()


def gathered(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How much louder than its copies a channel has become by rotation, or 1 if there are none."""
    is_coded = after > _RESIDUE * before[before > 0].min(initial=np.inf)
    has_copies = is_coded.sum() == 1 < np.count_nonzero(before)
    return np.sqrt(after.max() / before.max() if has_copies else 1.0)


def energies(spectra: np.ndarray) -> np.ndarray:
    """Each channel's energy."""
    return np.einsum("cfk,cfk->c", spectra, spectra)
