"""A general perceptual distance between two signals, from band energies at several time scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np


@dataclass(frozen=True)
class Scale:
    """One view of the signal: how it is cut up, compressed and weighted."""

    seconds: float  # window length; windows overlap by half
    erbs: float  # spacing of the bands; 0 spaces them evenly in hertz
    exponent: float  # of band energy; 0 takes the logarithm
    floor: float  # energy per bin, at a loudness of 1, below which little is heard
    added: float  # how much more added energy counts than missing energy
    weight: float


RESTORATION = (
    Scale(0.032, 0.6, 0.23, 1e-4, 2.5, 1.0),  # loudness in narrow bands
    Scale(0.064, 1.3, 0.0, 1e-7, 1.0, 0.25),  # timbre, however quiet the band
    Scale(0.008, 3.0, 0.23, 1e-4, 2.5, 0.3),  # attacks and pre-echo
)
TEXTURE = (
    Scale(0.032, 0.6, 0.23, 1e-4, 2.0, 1.0),
    Scale(0.064, 1.3, 0.0, 1e-7, 1.0, 0.1),
    Scale(0.004, 3.0, 0.23, 1e-4, 2.0, 0.2),  # the voice's pulses too
    Scale(0.016, 1.0, 0.0, 1e-6, 1.0, 0.15),  # how the timbre moves
    Scale(0.064, 0.0, 0.1, 1e-6, 1.0, 0.4),  # formants, and the harmonics of high voices
)
_HIGHEST_HEARD, _FORMANT_HZ = 20_000, 110

Spectra = dict[float, Any]
"""Power spectra (batch, windows, bins), by the seconds of a window."""


def distance(original: Any, coded: Any, rate: int, scales: Sequence[Scale] = RESTORATION) -> Any:
    """The mean distance between signals (batch, n) whose loudness is about 1."""
    wanted, found = (spectra(signal, rate, scales) for signal in (original, coded))
    return spectral_distance(wanted, found, rate, scales)


def spectra(signal: Any, rate: int, scales: Sequence[Scale]) -> Spectra:
    """The spectra that these scales look at."""
    hops = {s.seconds: 1 << max(round(np.log2(s.seconds * rate / 2)), 1) for s in scales}
    return {seconds: _energies(signal, hop) for seconds, hop in hops.items()}


def spectral_distance(original: Spectra, coded: Spectra, rate: int, scales: Sequence[Scale]) -> Any:
    """`distance`, from the signals' spectra."""
    total = jnp.zeros(())
    for scale in scales:
        bands = _bands(coded[scale.seconds].shape[-1] - 1, rate, scale.erbs)
        wanted, found = (jnp.log(x[scale.seconds] @ bands + scale.floor) for x in (original, coded))
        error = found - wanted
        if power := scale.exponent:
            error = (jnp.exp(power * found) - jnp.exp(power * wanted)) / power
        squares = jnp.square(jnp.where(error > 0, scale.added * error, error))
        total += scale.weight * jnp.sqrt(squares.mean(axis=-1) + 1e-5).mean()
    return total


def _energies(signal: Any, hop: int) -> Any:
    """Power spectra (batch, windows, hop + 1), scaled so that white noise has its variance."""
    halves = signal[:, : signal.shape[1] // hop * hop].reshape(len(signal), -1, hop)
    window = np.hanning(2 * hop + 1)[:-1].astype(np.float32)
    windows = jnp.concatenate([halves[:, :-1], halves[:, 1:]], axis=-1)
    spectra = jnp.fft.rfft(windows * (window / np.linalg.norm(window)))
    return jnp.square(spectra.real) + jnp.square(spectra.imag)


def _bands(hop: int, rate: int, erbs: float) -> np.ndarray:
    """Triangular bands (hop + 1, bands), that each average bins."""
    hertz = np.arange(hop + 1) * rate / (2 * hop)
    numbers = 21.4 * np.log10(1 + hertz / 229) / erbs if erbs else hertz / _FORMANT_HZ
    position = np.cumsum(np.minimum(np.diff(numbers, prepend=0), 1))
    centres = np.arange(1, max(position[hertz <= _HIGHEST_HEARD].max(), 2))
    weights = np.maximum(1 - np.abs(position[:, None] - centres), 0)
    return (weights / (weights.sum(axis=0) + 1e-9)).astype(np.float32)
