"""The auditory measure: how far decoded spectra sound from the original, and which way is closer.

It takes one or more spectrograms with a Hann window, and sums each into triangular bands. A band's
loudness is the eighth root of its energy, and the measure is a weighted sum of the squared errors
in loudness. An error counts more in a quiet window, and where the sound around it is steady.
The measure has no use for phase, which leaves the search free to put errors where they cancel.

Windows are grouped by *seam*: a frame's length of time around the boundary between two frames.
A frame is heard in the seam before it and in the one after it.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flexq.codec.search import spectrogram
from flexq.codec.search.spectrogram import ROOT, Scale
from flexq.codec.transform import dct, mlt
from flexq.jit import kernel
from flexq.vectors.lanes import WIDTH, store
from flexq.vectors.reals import fetch, reals, root

_F = np.float32
_NO_SLOPES = np.empty((0, WIDTH), _F)
_STEADY = (2.8 * np.log(10) / 10 * ROOT) ** 2  # the relative variance of a swing of 2.8 dB
_LEAKS = np.array([0.1, 0.25, 0.3, 0.25, 0.1])  # how an error reaches the bins beside its own
_AVERAGED = 0.4  # the exponent of a band's width by which random errors cancel in it


class Resolution(NamedTuple):
    """What sets one spectrogram apart."""

    frames: float  # the length of its window, up to 2
    hops: int  # windows to a frame
    erbs: float  # the spacing of its bands
    weight: float
    tilt: float  # the exponent by which higher bands count more
    added: float  # how much more added loudness counts than missing loudness


class Ruler:
    """The tables of one spectrogram, for frames of `k` samples at `rate` Hz.

    Attributes:
        weights: Of each band.
        overlaps: How much each window of a frame's two seams hears of that frame.
        own: Each band's triangle over a frame's bins, (bands, k + WIDTH). It adds up to 1.
        leaked: The same, with the bins whose errors leak into the band.
        alone: That again, less what cancels among a wide band's random errors.
        reaches: The first bin of each `leaked` triangle and the one after its last, (bands, 2).
    """

    def __init__(self, resolution: Resolution, k: int, rate: int) -> None:
        frames, self.hops, erbs, weight, tilt, added = resolution
        size = round(frames * k)
        hertz = np.arange(size // 2 + 1) * rate / size
        numbers = 21.4 * np.log10(1 + hertz / 229) / erbs  # Glasberg and Moore's scale
        places = np.cumsum(np.minimum(np.diff(numbers, prepend=0), 1))  # a bin apart or more
        bands = round(places[-1]) + 1
        places *= (bands - 1) / places[-1]
        triangles, lower = _triangles(places, bands), np.minimum(places.astype(np.int64), bands - 2)
        shares = np.take_along_axis(triangles.T, lower[:, None] + [0, 1], axis=1)
        window = _hann(size) / np.linalg.norm(2 * _hann(size))  # the FFT's two halves double it
        tables = window.astype(_F), dct.twiddles(2 * size).astype(_F), lower, shares.astype(_F, "C")
        self.scale = Scale(k // self.hops, *tables, bands, added)
        centres = (triangles * hertz).sum(axis=1)
        self.weights = (weight / self.hops * (1 + centres / 1000) ** tilt).astype(_F)
        self.overlaps = _hann(2 * self.hops).astype(_F).reshape(2, self.hops)

        own = _triangles(np.interp((np.arange(k) + 0.5) * rate / (2 * k), hertz, places), bands)
        leaked = np.array([np.convolve(np.pad(row, 2, "edge"), _LEAKS, "valid") for row in own])
        alone = leaked * own.max(axis=1, keepdims=True) ** _AVERAGED
        padded = np.pad([own, leaked, alone], ((0, 0), (0, 0), (0, WIDTH)))
        self.own, self.leaked, self.alone = padded.astype(_F)
        self.reaches = np.array([np.flatnonzero(row)[[0, -1]] + [0, 1] for row in leaked])


def _hann(size: int) -> np.ndarray:
    return np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2


def _triangles(places: np.ndarray, bands: int) -> np.ndarray:
    triangles = np.maximum(1 - np.abs(places - np.arange(bands)[:, None]), 0)
    return triangles / triangles.sum(axis=1, keepdims=True)


class _View(NamedTuple):
    """The original in one spectrogram. Its arrays are (windows, bands, 16)."""

    ruler: Ruler
    first: int  # the sample of a stretch at which its first window starts
    loudness: np.ndarray
    weights: np.ndarray


class Hearing:
    """The measure against one block's original spectra (frames, k), whose loudness is about 1.

    Its curvatures are second derivatives near the original. They are (frames, k) too, but have the
    rows of a split frame interleaved.
    """

    def __init__(self, spectra: np.ndarray, splits: np.ndarray, rulers: Iterable[Ruler]) -> None:
        self._frames, k = spectra.shape
        self._k, self._seams = k, -(-(self._frames + 1) // WIDTH)  # in each stretch
        self._splits = np.concatenate([splits[:1], splits, splits[-1:]])
        self._signal = np.zeros((WIDTH * self._seams + 2) * k, _F)  # with a frame at each end
        self._block = slice(k // 2, k // 2 + len(self._splits) * k)
        stretches, self._views = self._stretches(spectra), []
        for ruler in rulers:
            first = k + (ruler.scale.hop - len(ruler.scale.window)) // 2
            loudness = np.empty((self._seams * ruler.hops, ruler.scale.bands, WIDTH), _F)
            spectrogram.loudness(stretches, first, ruler.scale, loudness)
            weights = _weigh(loudness, ruler.weights, ruler.hops)
            self._views.append(_View(ruler, first, loudness, weights))

    def errors(self, spectra: np.ndarray) -> np.ndarray:
        """The measure of decoded `spectra`, in each seam: (frames + 1,)."""
        return self._compare(spectra, _NO_SLOPES).T.ravel()[: self._frames + 1]

    def slopes(self, spectra: np.ndarray) -> np.ndarray:
        """The derivative by each coefficient of decoded `spectra`."""
        slopes = np.zeros(((self._seams + 2) * self._k, WIDTH), _F)
        self._compare(spectra, slopes)
        by_sample = spectrogram.join(slopes, self._seams * self._k)[self._block]
        return mlt.transform(by_sample, self._k, self._splits)[1:-1]

    @cached_property
    def gain_curvatures(self) -> np.ndarray:
        """Summed over a stretch of bins, the curvature by the logarithm of a gain on them."""
        return self._on_bins([(np.square(view.loudness), view.ruler.own) for view in self._views])

    def curvatures(self, is_alone: bool) -> np.ndarray:
        """By each coefficient: if it `is_alone`, or if all in its band grow and shrink with it."""
        parts = []
        for ruler, _, loudness, _ in self._views:
            squares = np.square(loudness)
            over_energy = 1 / (squares * squares * squares)
            parts.append((over_energy, ruler.alone if is_alone else ruler.leaked))
        return self._on_bins(parts)

    def _on_bins(self, parts: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Weight each view's values by band, and share them out by its triangles."""
        total = np.zeros((self._frames, self._k + WIDTH), _F)
        for (ruler, _, _, weights), (values, triangles) in zip(self._views, parts, strict=True):
            by_seam = (weights * values).reshape(self._seams, ruler.hops, -1)
            overlaps = ruler.overlaps * _F(4 * ROOT**2 * (1 + ruler.scale.added))
            halves = np.einsum("xh,shc->xsc", overlaps, by_seam).reshape(2, -1, WIDTH)
            before, after = halves.mT.reshape(2, -1, ruler.scale.bands)
            by_frame = before[: self._frames] + after[1 : self._frames + 1]
            _spread(by_frame, triangles, ruler.reaches, total)
        return np.ascontiguousarray(total[:, : self._k])

    def _stretches(self, spectra: np.ndarray) -> np.ndarray:
        """A block between two silent frames. An abrupt end would splatter, and so hide errors."""
        k, signal = self._k, self._signal[self._block]
        signal[:k], signal[k:-k], signal[-k:] = 0, spectra.ravel(), 0
        mlt.invert(signal, self._splits, mlt.tables(k))
        return spectrogram.cut(self._signal, self._seams * k, (self._seams + 2) * k)

    def _compare(self, spectra: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        stretches, total = self._stretches(spectra), np.zeros((self._seams, WIDTH), _F)
        for ruler, first, loudness, weights in self._views:
            errors = np.empty((self._seams, ruler.hops, WIDTH), _F)
            spectrogram.compare(stretches, first, ruler.scale, loudness, weights, errors, slopes)
            total += errors.sum(axis=1)
        return total


@kernel
def _weigh(loudness: np.ndarray, by_band: np.ndarray, reach: int) -> np.ndarray:
    """The weight of each error. It falls with its window's loudness, and with the variance of the
    loudness in the bands beside it and the windows within `reach`.
    """
    windows, bands, _ = loudness.shape
    weights = np.empty_like(loudness)
    for window in range(windows):
        first, overall = window * bands * WIDTH, reals(0)
        for at in range(first, first + bands * WIDTH, WIDTH):
            overall = overall + fetch(loudness, at) * fetch(loudness, at) * (1 / bands)
        for band in range(bands):
            total, squares, count = reals(0), reals(0), 0
            for other in range(max(window - reach, 0), min(window + reach + 1, windows)):
                for beside in range(max(band - 1, 0), min(band + 2, bands)):
                    value = fetch(loudness, (other * bands + beside) * WIDTH)
                    total, squares, count = total + value, squares + value * value, count + 1
            variance = squares * count / (total * total) - 1
            hidden = root(root((variance + _STEADY) * overall))
            store(weights, first + band * WIDTH, reals(by_band[band]) / hidden)
    return weights


@kernel
def _spread(
    values: np.ndarray, triangles: np.ndarray, reaches: np.ndarray, total: np.ndarray
) -> None:
    """Add the `values` (frames, bands) times their bands' `triangles` to the `total`."""
    (frames, bands), width = values.shape, total.shape[1]
    for frame in range(frames):
        for band in range(bands):
            for at in range(reaches[band, 0] & -WIDTH, reaches[band, 1], WIDTH):
                share = fetch(triangles, band * width + at) * values[frame, band]
                store(total, frame * width + at, fetch(total, frame * width + at) + share)
