"""Rotations between channels, which gather what they share into one of them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flexq.bitstream import range_coder as rc

_NEGLIGIBLE = 1e-13  # of the total energy: what float32 rounding leaves of an exact copy
_RESIDUE = 1e-4  # of the quietest channel's energy: what a rounded angle leaves of a scaled copy
_BURIED = 0.03  # a channel with under this share of the energy it is made from is not turned


@dataclass(frozen=True)
class Rotation:
    """For each channel after the first, an earlier partner and an angle of `bits` bits."""

    turns: tuple[tuple[int, int], ...]
    bits: int

    @classmethod
    def find(cls, spectra: np.ndarray, bits: int) -> "Rotation":
        """Turn each channel of `spectra` (channels, frames, k) against the one it is most like."""
        if len(spectra) == 1:
            return cls((), bits)
        wide = spectra.astype(np.float64)
        by_frame = np.einsum("afk,bfk->fab", wide, wide)
        apart = np.zeros(len(spectra), bool)
        while True:
            rotation = cls._greedy(by_frame.sum(axis=0), apart, bits)
            if len(by_frame) == 1:
                return rotation
            # A channel gets the noise of the rotated channels that it is made from. Where it falls
            # silent and they do not, that noise would be all there is to hear.
            matrix = rotation._matrix
            made_from = np.einsum("ra,fab,rb->fr", matrix, by_frame, matrix) @ matrix**2
            is_buried = (np.einsum("faa->fa", by_frame) < _BURIED * made_from).any(axis=0)
            if not (is_buried & ~apart).any():
                return rotation
            apart |= is_buried

    @classmethod
    def _greedy(cls, covariance: np.ndarray, apart: np.ndarray, bits: int) -> "Rotation":
        """The turns that diagonalise `covariance` pair by pair, leaving the channels `apart`."""
        turns = []
        for channel in range(1, len(covariance)):
            # The added term keeps a faint residue, however alike, from being the partner.
            energies = covariance.diagonal()[:channel] + 1e-3 * covariance[channel, channel]
            shared = covariance[channel, :channel] ** 2 / (energies + 1e-300) * ~apart[:channel]
            partner = int(shared.argmax())
            difference = covariance[partner, partner] - covariance[channel, channel]
            angle = math.atan2(2 * covariance[partner, channel], difference) / 2
            angle = 0 if apart[channel] or apart[partner] else angle
            turns.append((partner, round(angle / math.pi * (1 << bits)) % (1 << bits)))
            givens = _givens(len(covariance), channel, *turns[-1], bits)
            covariance = givens @ covariance @ givens.T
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
    return _hold_anything(_energies(spectra)).tolist()


def amplitudes_left(spectra: np.ndarray, rotated: np.ndarray) -> list[float]:
    """For each rotated channel, the amplitude by which to judge whether it is worth coding.

    That is 0 if it holds nothing, its own if it is the residue of a copy, and otherwise infinity.
    """
    if len(spectra) == 1:
        return [math.inf if rotated.any() else 0.0]
    before, after = _energies(spectra), _energies(rotated)
    is_residue = after < _RESIDUE * before[before > 0].min(initial=np.inf)
    amplitudes = np.where(is_residue, np.sqrt(after / spectra[0].size), np.inf)
    return np.where(_hold_anything(after), amplitudes, 0).tolist()


def _hold_anything(energies: np.ndarray) -> np.ndarray:
    return energies > _NEGLIGIBLE * energies.sum()


def _energies(spectra: np.ndarray) -> np.ndarray:
    return np.einsum("cfk,cfk->c", spectra, spectra)


def _givens(channels: int, channel: int, partner: int, angle: int, bits: int) -> np.ndarray:
    radians = math.pi * angle / (1 << bits)
    matrix = np.eye(channels)
    matrix[partner, partner] = matrix[channel, channel] = math.cos(radians)
    matrix[partner, channel], matrix[channel, partner] = math.sin(radians), -math.sin(radians)
    return matrix
