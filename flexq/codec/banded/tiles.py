"""The tiles in which a band SNR is measured: half a second by a third of an octave.

A Hann window of four *hops* starts at every hop, from three hops before the first sample. Its bands
are the standard thirds of an octave, and each bin belongs to the band that holds its centre.

A loud call fills the allowance of its band, and the error would then bury the rest of that band.
So the encoder also keeps the *moved* bands, which run from one standard band's centre to the next.
"""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

HOPS_PER_SECOND, HOPS_PER_TILE = 8, 4
FINEST_STEP = 2.0**-20
"""Of the largest sample nearby: the step that stands in for that of a finer sample format."""

_LEEWAY = 10**0.29  # a moved band's SNR may be this much lower: just under 3 dB
_SLIVER = 0.03  # of the spectrum; chance alone would make so few bins dear
_BATCH_SAMPLES = 1 << 16  # transformed at a time, which stay in the processor's cache

# The band edges above 1 kHz, in hertz times 2**10: 1000 * 2 ** (1/6, 3/6 and 5/6).
_EDGES = np.array([1_149_401, 1_448_155, 1_824_561], np.int64) << np.arange(21)[:, None]
_CENTRES = np.array([1_024_000, 1_290_159, 1_625_499], np.int64) << np.arange(21)[:, None]


def band_edges(
    bins: int, rate: int, length: int, is_centred: bool = False, is_moved: bool = False
) -> np.ndarray:
    """The first bin of each band, then `bins`, where bins are `rate` / `length` Hz apart.

    Bin 0 lies at 0 Hz, or half a bin above if `is_centred`. Bands without a bin are left out.
    """
    shift = rate << 20 if is_centred else 0
    starts = -((shift - 2 * length * (_CENTRES if is_moved else _EDGES).ravel()) // (rate << 21))
    return np.unique(np.clip(np.append(starts, [0, bins]), 0, bins))


def _moved_edges(rate: int, length: int) -> np.ndarray:
    """`band_edges` of the moved bands. A sliver at the Nyquist frequency joins the band below."""
    bins = length // 2 + 1
    edges = band_edges(bins, rate, length, is_moved=True)
    return np.append(edges[edges < (1 - _SLIVER) * bins], bins)


class Tiles:
    """The tiles of audio at `rate` Hz. `with_moved` lists the moved bands after the standard ones.

    Each band has `widths` bins from `starts` on, and may hold `leeways` times the usual error.
    """

    def __init__(self, rate: int, with_moved: bool = False) -> None:
        self.hop = hop = rate // HOPS_PER_SECOND
        self.length, self.margin = HOPS_PER_TILE * hop, (HOPS_PER_TILE - 1) * hop
        self.edges = band_edges(self.length // 2 + 1, rate, self.length)
        self._sets = [self.edges, _moved_edges(rate, self.length)] if with_moved else [self.edges]
        self.starts = np.concatenate([edges[:-1] for edges in self._sets])
        self.widths = np.concatenate([np.diff(edges) for edges in self._sets])
        self.leeways = np.where(np.arange(len(self.widths)) < len(self.edges) - 1, 1, _LEEWAY)
        window = np.sin(np.pi * (np.arange(self.length) + 0.5) / self.length) ** 2
        self.window = window / np.sqrt(np.square(window).sum())

    def count(self, length: int) -> int:
        """How many tiles cover `length` samples."""
        return -(-length // self.hop) + HOPS_PER_TILE - 1

    def reach(self, length: int) -> int:
        """The samples in all of those tiles: `margin` before, and at least as many after."""
        return self.count(length) * self.hop + self.margin

    def powers(self, padded: np.ndarray) -> np.ndarray:
        """(tiles, bands) of a signal whose length is a `reach`.

        A power is the mean over a tile's bins. For white noise that is its variance.
        """
        frames = sliding_window_view(padded, self.length)[:: self.hop]
        sums, batch = [], _BATCH_SAMPLES // self.length + 1
        for first in range(0, len(frames), batch):
            windowed = frames[first : first + batch] * self.window
            parts = scipy.fft.rfft(windowed, overwrite_x=True).view(np.float64)
            np.square(parts, out=parts)
            sums.append(np.hstack([np.add.reduceat(parts, 2 * e[:-1], axis=1) for e in self._sets]))
        return np.concatenate(sums) / self.widths

    def rounding(self, padded: np.ndarray, step: float) -> np.ndarray:
        """(tiles, 1): the power of rounding `padded` to a format with this `step`."""
        peaks = np.pad(np.abs(padded).reshape(-1, self.hop).max(axis=1), 1)
        nearby = sliding_window_view(peaks, HOPS_PER_TILE + 2).max(axis=1, keepdims=True)
        return np.maximum(step, FINEST_STEP * nearby) ** 2 / 12

    def floors(self, rounding: np.ndarray) -> np.ndarray:
        """(tiles, bands): the error that every tile is allowed, however quiet it is.

        It is twice the rounding, and more in narrow bands, where rounding varies more by chance.
        """
        return rounding * (2 + 32 / self.widths)
