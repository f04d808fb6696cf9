"""A block's rotations between channels, band by band, and only where they save bits."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.transform import channels
from flexq.codec.transform.channels import Noise

ANGLE_BITS = 10
_NARROWEST = 8  # bins; band edges are multiples of this, so that they fit every split
_BURIED = 0.03  # a channel with under this share of the energy it is made from is not turned
_LEAST_BITS, _LEAST_SHARE = 12, 0.02  # what a turn must save: outright, and for each coefficient


class Turn(NamedTuple):
    """A channel's earlier partner, the code of its usual angle, and that of each band."""

    partner: int
    usual: int
    angles: np.ndarray


@dataclass(frozen=True)
class BandRotation:
    """A turn for each channel after the first."""

    turns: tuple[Turn, ...]

    @classmethod
    def gather(cls, spectra: np.ndarray, splits: np.ndarray, noise: Noise) -> BandRotation:
        """Turn each channel of `spectra` (channels, frames, k), in place, against its likest."""
        turns, edges = [], band_edges(spectra.shape[2])
        for at, channel in enumerate(spectra[1:], 1):
            partner = channels.likest(spectra[:at], channel)
            moments = channels.moments(spectra[partner], channel, splits, edges)
            turns.append(Turn(partner, *_angles(moments, edges, noise)))
            channels.turn(spectra[partner], channel, splits, edges, _radians(turns[-1].angles))
        return cls(tuple(turns))

    @classmethod
    def none(cls, count: int, k: int) -> BandRotation:
        """Leave `count` channels as they are."""
        return cls((Turn(0, 0, np.zeros(len(band_edges(k)) - 1, np.int64)),) * (count - 1))

    def undo(self, spectra: np.ndarray, splits: np.ndarray) -> None:
        """The inverse of `gather`, in place."""
        edges = band_edges(spectra.shape[2])
        for at, (partner, _, angles) in reversed(list(enumerate(self.turns, 1))):
            channels.turn(spectra[partner], spectra[at], splits, edges, -_radians(angles))

    def shared(self, frames: np.ndarray) -> np.ndarray:
        """The `frames` (channels, frames) that each channel has in common with those it mixes."""
        groups = np.arange(len(frames))
        for at, turn in enumerate(self.turns, 1):
            groups[at] = groups[turn.partner] if turn.angles.any() else at
        return np.array([frames[groups == group].all(axis=0) for group in groups])

    def write(self, encoder: np.ndarray, has_bands: bool = True) -> None:
        """Append to a range encoder."""
        for last, (partner, usual, angles) in enumerate(self.turns):
            rc.put_bits(encoder, partner, last.bit_length())
            rc.put_bits(encoder, usual, ANGLE_BITS)
            differs = angles != usual
            rc.put_bits(encoder, int(differs.any()), int(has_bands))
            for angle in angles.tolist() if differs.any() else []:
                rc.put_bits(encoder, int(angle != usual), 1)
                rc.put_bits(encoder, angle, ANGLE_BITS * (angle != usual))

    @classmethod
    def read(cls, decoder: np.ndarray, count: int, k: int, has_bands: bool) -> BandRotation:
        """The inverse of `write`, for `count` channels. Format 1 has only the usual angles."""
        turns = []
        for last in range(count - 1):
            partner = min(rc.get_bits(decoder, last.bit_length()), last)
            usual = rc.get_bits(decoder, ANGLE_BITS)
            angles = np.full(len(band_edges(k)) - 1, usual)
            for band in range(len(angles) if has_bands and rc.get_bits(decoder, 1) else 0):
                if rc.get_bits(decoder, 1):
                    angles[band] = rc.get_bits(decoder, ANGLE_BITS)
            turns.append(Turn(partner, usual, angles))
        return cls(tuple(turns))


@cache
def band_edges(k: int) -> np.ndarray:
    """The bins at which bands of about half an octave start, and then k."""
    starts = {0} | {factor * _NARROWEST << octave for factor in (1, 3) for octave in range(13)}
    return np.array([*sorted(start for start in starts if start < k), k])


def _angles(moments: np.ndarray, edges: np.ndarray, noise: Noise) -> tuple[int, np.ndarray]:
    """The usual angle and each band's, as codes, for a pair's `moments` (3, frames, bands)."""
    # Bits follow the logarithm of energy, so loud frames count for no more than quiet ones.
    widths = np.diff(edges)
    weighed = (moments / (moments[0] + moments[1] + widths * noise.floor**2)).sum(axis=1) * widths
    common = np.full(len(widths), channels.principal(*weighed.sum(axis=1), ANGLE_BITS))
    own = np.array([channels.principal(*band, ANGLE_BITS) for band in weighed.T.tolist()])
    with_common, with_own = (
        channels.bits_saved(moments, edges, _radians(angles), *noise) for angles in (common, own)
    )
    least = _LEAST_SHARE * moments.shape[1] * widths
    is_shared = np.maximum(with_common - least, 0).sum() > _LEAST_BITS
    usual = int(common[0]) if is_shared else 0
    savings = [with_common * is_shared, -_LEAST_BITS + 0 * least, with_own - _LEAST_BITS - least]
    angles = np.choose(np.argmax(savings, axis=0), [usual, 0, own])
    if angles.any() and _is_buried(moments, _radians(angles)):
        return 0, 0 * angles
    return usual, angles


def _is_buried(moments: np.ndarray, angles: np.ndarray) -> bool:
    """Whether a channel falls silent in some frame, where the other's noise would be all of it."""
    crossing, (first, second, product) = np.sin(angles) ** 2, moments
    moved = crossing * (second - first) + np.sin(2 * angles) * product
    moved += crossing * (second - first - 2 * moved)  # there and back, as unrelated noises
    made_from = np.array([first + moved, second - moved]).sum(axis=2)
    return bool((moments[:2].sum(axis=2) < _BURIED * made_from).any())


def _radians(angles: np.ndarray) -> np.ndarray:
    return angles * (math.pi / (1 << ANGLE_BITS))
