"""Finding strikes: sounds so sudden that their coding noise would be heard before them.

A frame has one step for all its rows, so even a split frame spreads noise ahead of a strike. That
is *pre-echo*. The cure is a finer step in that frame, which the encoder gets by lowering its level.
"""

import numpy as np

from flexq.codec.transform.span import Span

_LOWEST_HZ = 2000  # below, the ear is too slow to hear pre-echo
_QUIET_ROWS = 3  # that show how quiet it was before a row
_FLOOR = 1e-7  # of the level's power; fainter noise is not heard even in silence
_HARMLESS = 20.0  # dB; noise lies about this far under a frame at the default quality
_DB_PER_OCTAVE = 3.0  # by which the noise falls with the level
_LEAST, _MOST = 1, 12  # octaves; less is not worth two changes of gain
_MOST_ON_AVERAGE = 0.4  # octaves; fast drumming would otherwise take twice the bits


def depths(span: Span, rate: int, levels: np.ndarray, max_split: int, finer: float) -> np.ndarray:
    """The octaves (frames,) by which to lower each frame's `levels` (channels, frames).

    The step is so many dB `finer` than the default. A coarser one halves the effort every 6 dB.
    """
    spectra, rows = span.evenly_split(max_split), 1 << max_split
    bright = spectra.reshape(len(spectra), span.frames, rows, -1)
    bright = bright[..., 2 * _LOWEST_HZ * bright.shape[3] // rate :]
    energies = np.einsum("cfrk,cfrk->cfr", bright, bright).astype(np.float64)
    if not span.is_first:  # frames that adjoin another span have no rows
        energies[:, 0] = energies[:, 1:2].max(axis=(1, 2), initial=0)[:, None]
    flat = energies.reshape(len(spectra), -1)
    padded = np.pad(flat, [(0, 0), (_QUIET_ROWS, 0)], constant_values=np.inf)
    before = np.mean([padded[:, at : at + flat.shape[1]] for at in range(_QUIET_ROWS)], axis=0)
    quiet = before.reshape(energies.shape).min(axis=2) + _FLOOR * span.k / rows * levels**2
    contrast = 10 * np.log10(np.maximum((energies.mean(axis=2) / quiet).max(axis=0), 1))
    contrast[-1] *= span.is_last
    octaves = np.minimum((contrast - _HARMLESS - max(finer, 0)) / _DB_PER_OCTAVE, _MOST)
    octaves *= octaves >= _LEAST
    octaves *= _MOST_ON_AVERAGE / max(octaves.mean(), _MOST_ON_AVERAGE) * 2 ** (min(finer, 0) / 6)
    return octaves * (octaves >= _LEAST)
