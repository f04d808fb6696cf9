"""Spectrograms in auditory bands, their errors in loudness, and the way back to slopes.

A signal is cut into sixteen *stretches*, one to a vector lane, so most arrays here end in an axis
of sixteen. The complex FFT takes eight stretches as its real parts and eight as its imaginary
parts, and the symmetry of a real signal's spectrum tells them apart again.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from flexq.codec.transform import dct
from flexq.jit import in_place, inline, kernel
from flexq.vectors.lanes import WIDTH, store
from flexq.vectors.points import ROWS, minus_i, plus_i, transpose
from flexq.vectors.reals import Reals, fetch, if_positive, reals, root

ROOT = 1 / 8
"""The exponent that turns energy into loudness."""

_F = np.float32
_FLOOR = 2e-6  # of a bin's energy; little is heard below it
_HOLE = 0.04  # a band below this share of its original energy pulls no harder
_SAMPLES = np.arange(ROWS) * WIDTH  # where eight samples in a row lie among the stretches


class Scale(NamedTuple):
    """A spectrogram. Each bin belongs to two neighbouring bands."""

    hop: int
    window: np.ndarray
    twiddles: np.ndarray  # for `dct.fourier`
    lower_bands: np.ndarray  # of each bin
    shares: np.ndarray  # (bins, 2): what a bin's energy counts in its lower and upper band
    bands: int
    added: float  # how much more added loudness counts than missing loudness


@kernel
def loudness(stretches: np.ndarray, first: int, scale: Scale, result: np.ndarray) -> None:
    """Set the `result` (windows, bands, 16), whose first window starts at sample `first`."""
    windows, bands, _ = result.shape
    work, energies = _room(scale)
    for window in range(windows):
        _analyse(stretches, first + window * scale.hop, scale, work, energies)
        for at in range(0, bands * WIDTH, WIDTH):
            store(result, window * bands * WIDTH + at, _loudness(fetch(energies, at)))


@kernel
def compare(
    stretches: np.ndarray,
    first: int,
    scale: Scale,
    wanted: np.ndarray,
    weights: np.ndarray,
    errors: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Set each window's `errors`: the weighted squares by which it misses the `wanted` loudness.

    Their derivatives by the samples are added to `slopes`, unless that is empty.
    """
    windows, bands, _ = wanted.shape
    work, energies = _room(scale)
    for window in range(windows):
        start, total = first + window * scale.hop, reals(0)
        _analyse(stretches, start, scale, work, energies)
        for at in range(0, bands * WIDTH, WIDTH):
            cell, energy = window * bands * WIDTH + at, fetch(energies, at)
            found, original = _loudness(energy), fetch(wanted, cell)
            miss = found - original
            pull = fetch(weights, cell) * if_positive(miss, miss * scale.added, miss)
            total = total + pull * miss
            for _ in range(3):  # back to an energy
                original = original * original
            store(energies, at, pull * found * (2 * ROOT) / (energy + original * _HOLE))
        store(errors, window * WIDTH, total)
        if len(slopes):
            _pull_back(energies, scale, work, start, slopes)


@kernel
def _room(scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    """Room for the two windows that the FFT needs and for a spectrum, and room for the bands."""
    return np.empty(WIDTH * (3 * len(scale.window) + 2), _F), np.empty(WIDTH * scale.bands, _F)


@inline
def _loudness(energy: Reals) -> Reals:
    return root(root(root(energy)))


@in_place
def _analyse(
    stretches: np.ndarray, start: int, scale: Scale, work: np.ndarray, energies: np.ndarray
) -> None:
    """Set a window's `energies`, and keep its spectrum at the end of `work`."""
    size = len(scale.window)
    for at in range(size):
        store(work, WIDTH * at, fetch(stretches, WIDTH * (start + at)) * scale.window[uint64(at)])
    for band in range(scale.bands):
        store(energies, WIDTH * band, reals(_FLOOR))
    spectrum = _transform(work, scale)
    for at in range(size // 2 + 1):
        a = fetch(work, spectrum + WIDTH * at)
        b = fetch(work, spectrum + WIDTH * (size - at if at else 0))
        real, imaginary = a + b, minus_i(0, a - b)
        store(work, 2 * WIDTH * (size + at), real)
        store(work, 2 * WIDTH * (size + at) + WIDTH, imaginary)
        power, band = real * real + imaginary * imaginary, WIDTH * scale.lower_bands[uint64(at)]
        for side in range(2):
            place = band + WIDTH * side
            store(energies, place, fetch(energies, place) + power * scale.shares[uint64(at), side])


@in_place
def _pull_back(
    by_energy: np.ndarray, scale: Scale, work: np.ndarray, start: int, slopes: np.ndarray
) -> None:
    """The transpose of `_analyse`, from derivatives `by_energy` to those by the samples."""
    size = len(scale.window)
    for at in range(size // 2 + 1):
        band, mirror = WIDTH * scale.lower_bands[uint64(at)], size - at if at else 0
        gain = fetch(by_energy, band) * scale.shares[uint64(at), 0]
        gain = gain + fetch(by_energy, band + WIDTH) * scale.shares[uint64(at), 1]
        gain = gain * (4 if mirror == at else 2)  # a bin that is its own mirror is stored once
        real = fetch(work, 2 * WIDTH * (size + at)) * gain
        imaginary = fetch(work, 2 * WIDTH * (size + at) + WIDTH) * gain
        store(work, WIDTH * mirror, plus_i(real, imaginary))  # mirrored, which inverts the FFT
        store(work, WIDTH * at, minus_i(real, imaginary))
    signal = _transform(work, scale)
    for at in range(size):
        place, pull = WIDTH * (start + at), fetch(work, signal + WIDTH * at)
        store(slopes, place, fetch(slopes, place) + pull * scale.window[uint64(at)])


@in_place
def _transform(work: np.ndarray, scale: Scale) -> int:
    """The FFT as a kernel, so that it is compiled once for both directions."""
    return dct.fourier(work, len(scale.window), scale.twiddles)


@kernel
def cut(signal: np.ndarray, apart: int, length: int) -> np.ndarray:
    """Stretches (length, 16) of `signal`, which start so far `apart` and may overlap."""
    stretches, starts = np.empty((length, WIDTH), _F), np.arange(ROWS) * apart
    for at in range(0, length, ROWS):
        for lane in range(0, WIDTH, ROWS):
            transpose(stretches, _SAMPLES, WIDTH * at + lane, signal, starts, lane * apart + at)
    return stretches


@kernel
def join(stretches: np.ndarray, apart: int) -> np.ndarray:
    """The transpose of `cut`: a signal, in which the stretches add up where they overlap."""
    length = len(stretches)
    signal, rows = np.zeros((WIDTH - 1) * apart + length, _F), np.empty(ROWS * length, _F)
    starts = np.arange(ROWS) * length
    for first in range(0, WIDTH, ROWS):
        for at in range(0, length, ROWS):
            transpose(rows, starts, at, stretches, _SAMPLES, WIDTH * at + first)
        for lane in range(ROWS):
            for at in range(0, length, WIDTH):
                place = (first + lane) * apart + at
                store(signal, place, fetch(signal, place) + fetch(rows, lane * length + at))
    return signal
