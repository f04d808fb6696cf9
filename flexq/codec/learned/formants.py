"""Where bits are scarce, the encoder deepens the valleys between formants by a decibel or so.

Quantizing and made-up noise fill those valleys, which makes a voice sound rough. The energy of
each stretch of about a kilohertz stays as it is, and the decoder need not know.
"""

import numpy as np

from flexq.codec.learned.integer.fixed_point import OCTAVE
from flexq.codec.learned.integer.lanes import WIDTH, store
from flexq.codec.learned.reals import Reals, amplitudes, clamp, fetch, logs, reals, whole
from flexq.jit import inline, kernel

_CELL = 4  # bins, or about 125 Hz
_REACH = 8  # cells: the smoothing that removes formants is a triangle this wide on each side
_TALLEST = 9 * OCTAVE  # of energy: taller peaks and deeper valleys are all treated alike
_F = np.float32


@kernel
def sharpened(spectra: np.ndarray, splits: np.ndarray, width: int, exponent: float) -> np.ndarray:
    """`spectra` (frames, k) times their formants' energy to an `exponent`, up to bin `width`.

    The rows of a split frame are too coarse to show formants, and stay as they are.
    """
    frames, cells, result = len(spectra), width // _CELL, spectra.copy()
    energies = np.zeros((frames, cells + 3 * WIDTH), np.float32)
    for frame in range(frames):
        for cell in range(cells):
            energy = _F(1e-20)
            for at in range(_CELL):
                energy += spectra[frame, _CELL * cell + at] * spectra[frame, _CELL * cell + at]
            energies[frame, WIDTH + cell] = energy
        _pad(energies[frame], cells)

    rows = np.zeros((4, energies.shape[1]), np.float32)
    formants, gains = rows[0], rows[1]
    for frame in range(frames):
        if splits[frame]:
            continue
        before = energies[frame - 1 if frame and not splits[frame - 1] else frame]
        after = energies[frame + 1 if frame + 1 < frames and not splits[frame + 1] else frame]
        for at in range(WIDTH, WIDTH + cells, WIDTH):
            beside = _narrow(before, at) + _narrow(after, at)
            store(formants, at, 0.15 * beside + 0.7 * _narrow(energies[frame], at))
        _find_gains(rows, cells, exponent)
        for cell in range(cells):
            own = gains[WIDTH + cell]
            for at in range(_CELL):  # along a line to the middle of the nearer cell
                other = gains[WIDTH + cell + 2 * (at >> 1) - 1]
                result[frame, _CELL * cell + at] *= own + _F(abs(at - 1.5) / _CELL) * (other - own)
    return result


@inline
def _find_gains(rows: np.ndarray, cells: int, exponent: float) -> None:
    """Set the second of four padded `rows` from the formants' energies in the first."""
    formants, gains, levels, shaped = rows[0], rows[1], rows[2], rows[3]
    _pad(formants, cells)
    for at in range(0, 2 * WIDTH + cells, WIDTH):
        store(levels, at, reals(logs(fetch(formants, at), 6)))
    for at in range(WIDTH, WIDTH + cells, WIDTH):
        peaks = clamp(fetch(levels, at) - _wide(levels, at), -_TALLEST, _TALLEST)
        gain = amplitudes(whole(peaks * exponent))
        store(gains, at, gain)
        store(shaped, at, fetch(formants, at) * gain * gain)
    _pad(shaped, cells)
    for at in range(WIDTH, WIDTH + cells, WIDTH):
        ratio = _wide(formants, at) / _wide(shaped, at)
        store(gains, at, fetch(gains, at) * (1 + 3 * ratio) / (3 + ratio))  # about its square root
    _pad(gains, cells)


@inline
def _pad(row: np.ndarray, cells: int) -> None:
    """Mirror the cells at each end."""
    for at in range(_REACH):
        inside = min(at, cells - 1)
        row[WIDTH - 1 - at], row[WIDTH + cells + at] = (
            row[WIDTH + inside],
            row[WIDTH + cells - 1 - inside],
        )


@inline
def _narrow(row: np.ndarray, at: int) -> Reals:
    return 0.22 * (fetch(row, at - 1) + fetch(row, at + 1)) + 0.56 * fetch(row, at)


@inline
def _wide(row: np.ndarray, at: int) -> Reals:
    total = reals(0)
    for distance in range(1 - _REACH, _REACH):
        total = total + fetch(row, at + distance) * ((_REACH - abs(distance)) / _REACH**2)
    return total
