"""The steady noise of a pause, sent as its spectrum alone and made up again by the decoder.

It is made up only in long pauses. Doing so between sentences too saves 1 to 8% of a clip's bits,
and costs it up to 0.26 in PESQ.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.errors import StreamError

_PER_OCTAVE, _LEVEL_BITS, _BIAS = 4, 8, 192  # of a band's level
_KEPT_BITS = 3
_HUM = 4.0  # the lowest bands stay coded, as far as they have this many times the usual energy
_FEWEST_FRAMES = 8  # to measure a spectrum by


@dataclass(frozen=True)
class Background:
    """Noise in some `frames` of a block's channel, with `levels` for the bands from `kept` on."""

    frames: np.ndarray  # bool (frames,)
    kept: int
    levels: np.ndarray

    @classmethod
    def take(cls, spectra: np.ndarray, splits: np.ndarray, frames: np.ndarray) -> Background | None:
        """Measure those `frames` of `spectra` (frames, k) and empty them, unless they are few."""
        whole, k = spectra[frames & (splits == 0)], spectra.shape[1]
        if len(whole) < _FEWEST_FRAMES:
            return None
        edges = _edges(k)
        power = np.einsum("fk,fk->k", whole, whole, dtype=np.float64) / len(whole)
        energies = np.add.reduceat(power, edges[:-1]) / np.diff(edges)
        is_hum = energies[: (1 << _KEPT_BITS) - 1] > _HUM * np.median(energies[:20])
        kept = int(np.flatnonzero(is_hum).max(initial=-1)) + 1
        levels = np.rint(_PER_OCTAVE / 2 * np.log2(energies[kept:] + 1e-60)) + _BIAS
        for at, bins in _rows(frames, splits, k):
            spectra[at] *= bins < edges[kept]
        return cls(frames, kept, np.clip(levels, 0, (1 << _LEVEL_BITS) - 1).astype(np.int64))

    def add_to(self, spectra: np.ndarray, splits: np.ndarray, seed: int) -> None:
        """The inverse of `take`, with other noise of the same spectrum."""
        k = spectra.shape[1]
        amplitudes = np.append(np.zeros(self.kept), np.exp2((self.levels - _BIAS) / _PER_OCTAVE))
        amplitudes = (amplitudes * 3**0.5 / 2**31).astype(np.float32).repeat(np.diff(_edges(k)))
        for at, bins in _rows(self.frames, splits, k):
            words = (k * at[:, None] + seed).astype(np.uint32) + np.arange(k, dtype=np.uint32)
            for factor in 0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35:
                words *= np.uint32(factor)
                words ^= words >> 15
            spectra[at] += words.view(np.int32).astype(np.float32) * amplitudes[bins]

    def write(self, encoder: np.ndarray) -> None:
        """Append to a range encoder."""
        starts = np.flatnonzero(np.diff(self.frames, prepend=False))
        for run in np.diff(starts, prepend=0, append=len(self.frames)).tolist():
            rc.put_gamma(encoder, run)
        rc.put_bits(encoder, self.kept, _KEPT_BITS)
        rc.put_bits(encoder, int(self.levels[0]), _LEVEL_BITS)
        for change in np.diff(self.levels).tolist():
            rc.put_gamma(encoder, 2 * abs(change) - (change < 0))

    @classmethod
    def read(cls, decoder: np.ndarray, count: int, k: int) -> Background:
        """The inverse of `write`, for a block of `count` frames."""
        frames, at = np.zeros(count, bool), rc.get_gamma(decoder)
        while at < count:
            frames[at:] = ~frames[at:]
            if not (run := rc.get_gamma(decoder)):
                raise StreamError("a block's background has an empty run")
            at += run
        bands = len(_edges(k)) - 1
        kept = min(rc.get_bits(decoder, _KEPT_BITS), bands - 1)
        levels = [rc.get_bits(decoder, _LEVEL_BITS)]
        for _ in range(bands - kept - 1):
            code = rc.get_gamma(decoder)
            levels.append((levels[-1] + (code >> 1 ^ -(code & 1))) % (1 << _LEVEL_BITS))
        return cls(frames, kept, np.array(levels))


@cache
def _edges(k: int) -> np.ndarray:
    """The bins at which bands start, and then k."""
    edges = [0]
    while edges[-1] < k:
        edges.append(min(edges[-1] + max(edges[-1] // 8, 2), k))
    return np.array(edges)


def _rows(frames: np.ndarray, splits: np.ndarray, k: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each split, which of `frames` have it, and each coefficient's bin if it were unsplit."""
    return [
        (np.flatnonzero(frames & (splits == split)), (np.arange(k) << split) % k)
        for split in set(splits[frames].tolist())
    ]
