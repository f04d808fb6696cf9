"""A general perceptual distance between two signals, from band energies at three time scales."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np


@dataclass(frozen=True)
class Scale:
    """One view of the signal: how it is cut up, compressed and weighted."""

    seconds: float  # window length; windows overlap by half
    erbs: float  # spacing of the bands
    exponent: float  # of band energy; 0 takes the logarithm
    floor: float  # energy per bin, at a loudness of 1, below which little is heard
    added: float  # how much more added energy counts than missing energy
    weight: float


SCALES = (
    Scale(0.032, 0.6, 0.23, 1e-4, 2.5, 1.0),  # loudness in narrow bands
    Scale(0.064, 1.3, 0.0, 1e-7, 1.0, 0.25),  # timbre, however quiet the band
    Scale(0.008, 3.0, 0.23, 1e-4, 2.5, 0.3),  # attacks and pre-echo
)
_HIGHEST_HEARD = 20_000


def distance(original: Any, coded: Any, rate: int) -> Any:
    """The mean distance between signals (batch, n) whose loudness is about 1."""
    total = jnp.zeros(())
    for scale in SCALES:
        hop = 1 << max(round(np.log2(scale.seconds * rate / 2)), 1)
        bands = _bands(hop, rate, scale.erbs)
        wanted, found = (_energies(x, hop) @ bands + scale.floor for x in (original, coded))
        if scale.exponent:
            error = (found**scale.exponent - wanted**scale.exponent) / scale.exponent
        else:
            error = jnp.log(found / wanted)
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
    """Triangular bands (hop + 1, bands), evenly spaced in ERB number, that each average bins."""
    hertz = np.arange(hop + 1) * rate / (2 * hop)
    spacing = np.minimum(np.diff(21.4 * np.log10(1 + hertz / 229), prepend=0) / erbs, 1)
    position = np.cumsum(spacing)
    centres = np.arange(1, max(position[hertz <= _HIGHEST_HEARD].max(), 2))
    weights = np.maximum(1 - np.abs(position[:, None] - centres), 0)
    return (weights / (weights.sum(axis=0) + 1e-9)).astype(np.float32)
