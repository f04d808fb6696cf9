"""What a rotation between two channels is worth, and the rotation of a packet.

A rotation gathers what channels share into one of them. A block's is in `band_rotation`.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.jit import kernel

_NEGLIGIBLE = 1e-13  # of the total energy: what float32 rounding leaves of an exact copy
_RESIDUE = 1e-4  # of the quietest channel's energy: what a rounded angle leaves of a scaled copy
_PACKET_BAND = 8  # bins
_LEAST_PACKET_BITS = 12  # unrelated channels seem to save up to this many by chance


class Noise(NamedTuple):
    """Roughly the coding noise: it follows a band's amplitude by an exponent, down to a floor."""

    follows: float
    floor: float


EAR_NOISE = Noise(0.6, 2.0**-8)
"""That of coding for the ear, at a loudness of 1."""

_PACKET_NOISE = Noise(0.6, 2.0**-5)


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


def likest(earlier: np.ndarray, channel: np.ndarray) -> int:
    """Which of the `earlier` channels (n, frames, k) has the most in common with `channel`."""
    if len(earlier) == 1:
        return 0
    shared, own = np.einsum("cfk,fk->c", earlier, channel, dtype=np.float64) ** 2, energies(earlier)
    # The added term keeps a faint residue, however alike, from being the partner.
    return int((shared / (own + 1e-3 * own.max() + 1e-30)).argmax())


def principal(moments: np.ndarray, bits: int) -> np.ndarray:
    """The code of the angle that gathers the most energy into the first of a pair."""
    radians = np.arctan2(2 * moments[2], moments[0] - moments[1]) / 2
    return np.rint(radians / math.pi * (1 << bits)).astype(np.int64) % (1 << bits)


@dataclass(frozen=True)
class Rotation:
    """For each channel after the first, an earlier partner and an angle of `bits` bits."""

    turns: tuple[tuple[int, int], ...]
    bits: int

    @classmethod
    def find(cls, spectra: np.ndarray, split: np.ndarray, bits: int) -> "Rotation":
        """Turn each channel of a frame (channels, 1, k) against its likest, if that saves bits."""
        turns: list[tuple[int, int]] = []
        for at in range(1, len(spectra)):
            if turns and turns[-1][1]:
                givens = _givens(len(spectra), at - 1, *turns[-1], bits).astype(np.float32)
                spectra = np.einsum("ab,bfk->afk", givens, spectra)
            partner, edges = likest(spectra[:at], spectra[at]), _packet_edges(spectra.shape[2])
            sums = moments(spectra[partner], spectra[at], split, edges)
            angle = int(principal(sums.sum(axis=(1, 2)), bits))
            angles = np.full(len(edges) - 1, math.pi * angle / (1 << bits))
            saves = bits_saved(sums, edges, angles, *_PACKET_NOISE).sum() > _LEAST_PACKET_BITS
            turns.append((partner, angle * bool(saves)))
        return cls(tuple(turns), bits)

    def write(self, encoder: np.ndarray) -> None:
        """Append to a range encoder."""
        for channel, (partner, angle) in enumerate(self.turns, 1):
            rc.put_bits(encoder, partner, (channel - 1).bit_length())
            rc.put_bits(encoder, angle, self.bits)

    @classmethod
    def read(cls, decoder: np.ndarray, channels: int, bits: int) -> "Rotation":
        """The inverse of `write`."""
        if channels == 1:
            return cls((), bits)
        turns = (
            (min(rc.get_bits(decoder, last.bit_length()), last), rc.get_bits(decoder, bits))
            for last in range(channels - 1)
        )
        return cls(tuple(turns), bits)

    def apply(self, spectra: np.ndarray, undo: bool = False) -> np.ndarray:
        """The rotated `spectra` (channels, frames, bins)."""
        if not self.turns:
            return spectra
        matrix = self._matrix.astype(np.float32)
        return np.einsum("ab,bfk->afk", matrix.T if undo else matrix, spectra)

    @cached_property
    def _matrix(self) -> np.ndarray:
        matrix = np.eye(len(self.turns) + 1)
        for channel, turn in enumerate(self.turns, 1):
            matrix = _givens(len(matrix), channel, *turn, self.bits) @ matrix
        matrix[np.abs(matrix) < 1e-12] = 0  # so that a quarter turn keeps silence silent
        return matrix


def carry_signal(spectra: np.ndarray) -> list[bool]:
    """For each rotated channel, whether it holds anything."""
    if len(spectra) == 1:
        return [bool(spectra.any())]
    return _hold_anything(energies(spectra)).tolist()


def amplitudes_left(before: np.ndarray, rotated: np.ndarray) -> list[float]:
    """For each rotated channel, the amplitude by which to judge whether it is worth coding.

    That is 0 if it holds nothing, its own if it is the residue of a copy, and otherwise infinity.
    `before` holds the `energies` of the channels that it was made from.
    """
    after = energies(rotated)
    is_residue = after < _RESIDUE * before[before > 0].min(initial=np.inf)
    amplitudes = np.where(is_residue, np.sqrt(after / rotated[0].size), np.inf)
    return np.where(_hold_anything(after), amplitudes, 0).tolist()


def gathered(before: np.ndarray, rotated: np.ndarray) -> np.ndarray:
    """How much louder than its copies a channel has become by rotation, or 1 if there are none."""
    after = energies(rotated)
    is_coded = after > _RESIDUE * before[before > 0].min(initial=np.inf)
    has_copies = is_coded.sum() == 1 < np.count_nonzero(before)
    return np.sqrt(after.max() / before.max() if has_copies else 1.0)


def _hold_anything(energies: np.ndarray) -> np.ndarray:
    return energies > _NEGLIGIBLE * energies.sum()


def energies(spectra: np.ndarray) -> np.ndarray:
    """Each channel's energy."""
    return np.einsum("cfk,cfk->c", spectra, spectra)


@cache
def _packet_edges(k: int) -> np.ndarray:
    return np.arange(0, k + 1, _PACKET_BAND)


def _givens(channels: int, channel: int, partner: int, angle: int, bits: int) -> np.ndarray:
    radians = math.pi * angle / (1 << bits)
    matrix = np.eye(channels)
    matrix[partner, partner] = matrix[channel, channel] = math.cos(radians)
    matrix[partner, channel], matrix[channel, partner] = math.sin(radians), -math.sin(radians)
    return matrix
