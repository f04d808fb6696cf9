"""The auditory measure: how far decoded spectra sound from the original, and which way is closer.

Each *scale* is a spectrogram with a Hann window, summed into triangular bands. A band's loudness is
the eighth root of its energy, and the measure is a weighted sum of the squared errors in loudness.
It has no use for phase, which leaves the search free to put errors where they cancel.

A spectrogram is two MLTs under that window. The signal gives the real parts, and the signal
backwards gives the imaginary ones. So the way back, to slopes, is an inverse MLT.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import uint64

from flexq.codec.transform import mlt
from flexq.jit import kernel
from flexq.vectors.lanes import WIDTH, store
from flexq.vectors.reals import fetch, reals, summed

_F = np.float32
_ROOT = 1 / 8
_FLOOR = 4e-6  # of a bin's energy; little is heard below it
_HOLE = 0.02  # a band below this share of its original energy pulls no harder
_QUIET_WINDOWS = 0.15  # the exponent by which a window counts more for being quiet
_LEAKS = np.array([0.1, 0.25, 0.3, 0.25, 0.1], _F)  # how an error reaches the bins beside its own
_AVERAGED = 0.4  # the exponent of a band's width by which random errors cancel in it


class Resolution(NamedTuple):
    """What sets a scale apart."""

    parts: int  # its window is two frames long, over this
    shifts: int  # windows that start in each half of one
    erbs: float  # the spacing of its bands
    weight: float
    tilt: float  # the exponent by which higher bands count more
    added: float  # how much more added loudness counts than missing loudness


class Scale(NamedTuple):
    """A spectrogram with k bins, as kernels take it."""

    shifts: int
    tables: np.ndarray  # for `mlt`
    triangles: np.ndarray  # (bands, k + WIDTH), each of which adds up to 1
    reaches: np.ndarray  # (bands, 2): the first bin of each triangle, and the one after its last
    weights: np.ndarray  # (bands,)
    added: float


def scale_for(resolution: Resolution, frame_length: int, rate: int) -> Scale:
    """The tables of a scale."""
    parts, shifts, erbs, weight, tilt, added = resolution
    k = frame_length // parts
    hertz = (np.arange(k) + 0.5) * rate / (2 * k)
    numbers = 21.4 * np.log10(1 + hertz / 229) / erbs  # Glasberg and Moore's scale
    places = np.cumsum(np.minimum(np.diff(numbers, prepend=numbers[0]), 1))  # a bin apart or more
    triangles = np.maximum(1 - np.abs(places - np.arange(round(places[-1]) + 1)[:, None]), 0)
    triangles /= triangles.sum(axis=1, keepdims=True)
    firsts, centres = (triangles > 0).argmax(axis=1), (triangles * hertz).sum(axis=1)
    reaches = np.stack([firsts, firsts + np.count_nonzero(triangles, axis=1)], axis=1)
    weights = weight / (parts * shifts) * (1 + centres / 1000) ** tilt
    tables = mlt.tables(k).copy()
    tables[0, :2] = tables[0, :2] ** 2 * (2 / 3) ** 0.5  # Hann, and a bin's parts add to its energy
    padded = np.pad(triangles, ((0, 0), (0, WIDTH)))
    return Scale(shifts, tables, padded.astype(_F), reaches, weights.astype(_F), added)


class Hearing:
    """The measure against one block's original spectra (frames, k), whose loudness is about 1.

    Its curvatures are second derivatives near the original. They are (frames, k) too, but have the
    rows of a split frame interleaved.
    """

    def __init__(self, spectra: np.ndarray, splits: np.ndarray, scales: Iterable[Scale]) -> None:
        self._padded = np.zeros((len(spectra) + 2, spectra.shape[1]), _F)
        self._splits = np.concatenate([splits[:1], splits, splits[-1:]])
        signal = self._signal(spectra)
        self._views = [_View(signal, scale, spectra.shape[1]) for scale in scales]

    def distance(self, spectra: np.ndarray) -> float:
        """The measure of decoded `spectra`. The search needs only its derivatives."""
        signal = self._signal(spectra)
        return sum(view.distance(signal) for view in self._views)

    def slopes(self, spectra: np.ndarray) -> np.ndarray:
        """The derivative by each coefficient of decoded `spectra`."""
        signal, pull = self._signal(spectra), np.zeros(self._padded.size, _F)
        for view in self._views:
            view.add_slopes(signal, pull)
        return mlt.transform(pull, spectra.shape[1], self._splits)[1:-1]

    @cached_property
    def gain_curvatures(self) -> np.ndarray:
        """Summed over a stretch of bins, the curvature by the logarithm of a gain on them."""
        return np.sum([view.on_bins(view.bends, 0) for view in self._views], axis=0)

    def curvatures(self, is_alone: bool) -> np.ndarray:
        """By each coefficient: if it `is_alone`, or if all in its band grow and shrink with it."""
        exponent = _AVERAGED if is_alone else 0
        frames, k = len(self._padded) - 2, self._padded.shape[1]
        total = np.zeros((frames, k + len(_LEAKS) - 1), _F)
        for view in self._views:
            total[:, 2:-2] += view.on_bins(view.bends / view.energies, exponent)
        total[:, :2], total[:, -2:] = total[:, 2:3], total[:, -3:-2]
        return np.correlate(total.ravel(), _LEAKS, "same").reshape(total.shape)[:, 2:-2]

    def _signal(self, spectra: np.ndarray) -> np.ndarray:
        """A block between two silent frames. An abrupt end would splatter, and so hide errors."""
        self._padded[1:-1] = spectra
        return mlt.inverse(self._padded, self._splits)


class _View:
    """The original at one scale. Its arrays are (shifts, windows, bands).

    `bends` are the curvatures by the logarithm of each band's amplitude.
    """

    def __init__(self, signal: np.ndarray, scale: Scale, frame_length: int) -> None:
        k = self._k = 2 * scale.tables.shape[2]
        self._scale, self._parts = scale, frame_length // k
        self._shape = scale.shifts, len(signal) // k + 2, len(scale.weights)
        self._unsplit = np.zeros(2 * scale.shifts * self._shape[1], np.int8)
        self._starts = [2 * k - (shift + 1) * k // scale.shifts for shift in range(scale.shifts)]
        _, self.energies, self._loudness = self._analyse(signal)
        squares = np.square(self._loudness)
        self._weights = scale.weights * squares.mean(axis=2, keepdims=True) ** -_QUIET_WINDOWS
        self.bends = self._weights * squares * (4 * _ROOT**2 * (1 + scale.added))

    def distance(self, signal: np.ndarray) -> float:
        errors = self._analyse(signal)[2] - self._loudness
        return float(np.sum(self._weighted(errors) * errors, dtype=np.float64))

    def add_slopes(self, signal: np.ndarray, pull: np.ndarray) -> None:
        """Add the derivative by each sample of `signal` to `pull`."""
        parts, energies, loudness = self._analyse(signal)
        slopes = self._weighted(loudness - self._loudness) * loudness * (4 * _ROOT)
        slopes /= energies + _HOLE * self.energies
        flat = parts.reshape(-1)
        _scatter(slopes.reshape(-1, self._shape[2]), self._scale, flat)
        mlt.cosine_frames(flat, flat, self._unsplit, self._scale.tables)
        mlt.lap_frames(flat, 0, self._unsplit, mlt.EDGE, self._scale.tables, -1.0)
        for shifted, start in zip(parts[0] + parts[1, ::-1, ::-1], self._starts, strict=True):
            pull += shifted[start : start + len(pull)]

    def on_bins(self, values: np.ndarray, exponent: float) -> np.ndarray:
        """Share `values` out over the block's coefficients, over a power of their band's width."""
        (shifts, windows, bands), parts = self._shape, self._parts
        frames, count = (windows - 2) // parts - 2, shifts * parts  # of windows to a frame
        in_order = values.transpose(1, 0, 2).reshape(-1, bands)
        middle = 1.5 * (shifts + count) - 1  # the window that is centred on the first frame
        in_frames = np.zeros((frames, bands), _F)
        for at in range(int(middle) - count + 1, int(middle + 0.5) + count):
            in_frames += in_order[at::count][:frames] * (1 - abs(at - middle) / count)
        narrowness = self._scale.triangles.max(axis=1) / parts
        shares = np.ones((2, frames, self._k), _F)
        _scatter(in_frames * (narrowness**exponent / parts), self._scale, shares.reshape(-1))
        return shares[0].repeat(parts, axis=1) if parts > 1 else shares[0]

    def _analyse(self, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The spectrogram's parts (2, shifts, samples), and its bands' energies and loudness."""
        parts = np.zeros((2, self._scale.shifts, self._shape[1] * self._k), _F)
        for shifted, start in zip(parts[0], self._starts, strict=True):
            shifted[start : start + len(signal)] = signal
        parts[1] = parts[0, ::-1, ::-1]
        flat, energies = parts.reshape(-1), np.empty(self._shape, _F)
        mlt.lap_frames(flat, 0, self._unsplit, mlt.EDGE, self._scale.tables, 1.0)
        mlt.cosine_frames(flat, flat, self._unsplit, self._scale.tables)
        _gather(flat, self._scale, energies.reshape(-1, self._shape[2]))
        energies += _FLOOR
        return parts, energies, np.sqrt(np.sqrt(np.sqrt(energies)))

    def _weighted(self, errors: np.ndarray) -> np.ndarray:
        return self._weights * np.maximum(errors, errors * self._scale.added)


@kernel
def _gather(parts: np.ndarray, scale: Scale, energies: np.ndarray) -> None:
    """Set the `energies` (windows, bands). The imaginary `parts` follow the real, backwards."""
    windows, bands = energies.shape
    k = len(parts) // (2 * windows)
    triangles, reaches, power = scale.triangles, scale.reaches, np.zeros(k + WIDTH, _F)
    for window in range(windows):
        real, imaginary = window * k, len(parts) - (window + 1) * k
        for at in range(k):
            a, b = parts[uint64(real + at)], parts[uint64(imaginary + at)]
            power[at] = a * a + b * b
        for band in range(bands):
            total, row = reals(0), band * (k + WIDTH)
            for at in range(reaches[band, 0], reaches[band, 1], WIDTH):
                total = total + fetch(power, at) * fetch(triangles, row + at)
            energies[window, band] = summed(total)


@kernel
def _scatter(values: np.ndarray, scale: Scale, parts: np.ndarray) -> None:
    """Multiply each bin's `parts` by its share of the bands' `values` (windows, bands)."""
    windows, bands = values.shape
    k = len(parts) // (2 * windows)
    triangles, reaches, gains = scale.triangles, scale.reaches, np.zeros(k + WIDTH, _F)
    for window in range(windows):
        for band in range(bands):
            value, row = values[window, band], band * (k + WIDTH)
            for at in range(reaches[band, 0] & -WIDTH, reaches[band, 1], WIDTH):
                store(gains, at, fetch(gains, at) + fetch(triangles, row + at) * value)
        real, imaginary = window * k, len(parts) - (window + 1) * k
        for at in range(k):
            parts[uint64(real + at)] *= gains[at]
        for at in range(k):
            parts[uint64(imaginary + at)] *= gains[at]
            gains[at] = 0
