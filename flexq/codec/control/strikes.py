"""Finding strikes: sounds so sudden that their coding noise would be heard before them.

A frame has one step for all its rows, so even a split frame spreads noise ahead of a strike. That
is *pre-echo*. The cure is a finer step in that frame, which the encoder gets by lowering its level.
"""

import numpy as np

from flexq.codec.transform import mlt
from flexq.codec.transform.span import Span

_WIDEBAND = 16_000
_LOWEST_HZ = 2000  # below, the ear is too slow to hear pre-echo
_QUIET_ROWS = 3  # that show how quiet it was before a row
_FINE_SPLIT, _FINE_ROWS = 3, 8
_FLOOR = 1e-8  # of the level's power; fainter noise is not heard even in silence
_NOISE = 30.0  # dB; at the default quality, noise lies this far under a frame at the level
_UNSPLIT = 25  # how much more of it comes before a strike in a frame that cannot split
_FOLLOWS = 0.7  # the exponent by which the noise follows a frame's energy
_DB_PER_OCTAVE = 1.7  # by which the noise falls with the level
_SHADOW_SECONDS = 0.2  # for so long, a strike masks the pre-echo of one that is no louder
_SHADOW = 0.01
_LEAST, _MOST = 1, 23  # octaves; less is not worth two changes of gain
_MOST_ON_AVERAGE = 0.8  # octaves; each costs a channel about 18 kb/s


def are_sought(rate: int, max_split: int) -> bool:
    """Whether to look for strikes: up to wideband, the models are for speech alone."""
    return rate > _WIDEBAND and max_split > 0


def depths(
    span: Span, rate: int, levels: np.ndarray, max_split: int, finer: float, share: float
) -> np.ndarray:
    """The octaves (frames,) by which to lower each frame's `levels` (channels, frames).

    The step is so many dB `finer` than the default. Strikes may take a `share` of their usual bits.
    """
    if not share:
        return np.zeros(span.frames)
    loud, quiet = _loud_and_quiet(span, rate, max_split)
    usual = levels**2 * (span.k >> max_split)
    quiet += _FLOOR * usual
    noise = loud**_FOLLOWS * usual ** (1 - _FOLLOWS) / 10 ** ((_NOISE + finer) / 10)
    strikes = loud * (loud * _SHADOW > quiet)
    for ago in range(2, round(_SHADOW_SECONDS * rate / span.k) + 1):
        quiet[:, ago:] = np.maximum(quiet[:, ago:], _SHADOW * strikes[:, :-ago])
    noise[:, _pinned(span)] *= _UNSPLIT
    heard = 10 * np.log10(np.maximum((np.minimum(noise, loud) / quiet).max(axis=0), 1))
    octaves = np.minimum(heard / _DB_PER_OCTAVE, _MOST)
    octaves *= octaves >= _LEAST
    octaves *= min(_MOST_ON_AVERAGE * share / max(octaves.mean(), 1e-9), 1)
    return octaves * (octaves >= _LEAST)


def struck(span: Span, depths: np.ndarray) -> np.ndarray:
    """Which frames must split. Where one cannot, those beside it shorten its overlaps instead."""
    frames = depths > 0
    for frame in _pinned(span):
        frames[max(frame - 1, 0) : frame + 2] |= depths[frame] > 0
    return frames


def _loud_and_quiet(span: Span, rate: int, split: int) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's mean energy in a row, and the least that came before one: (channels, frames).

    A frame that adjoins another span cannot split, so its noise fills its whole window.
    """
    rows = 1 << split
    energies = _row_energies(span.evenly_split(split), rate, rows)
    windows = {frame: _window(span, rate, frame) for frame in _pinned(span)}
    for frame, window in windows.items():
        own = window[:, _FINE_ROWS // 2 :][:, :_FINE_ROWS]
        energies[:, frame] = own.reshape(len(own), rows, -1).sum(axis=2)
    before = _before(energies.reshape(len(energies), -1)).reshape(energies.shape)
    loud, quiet = energies.mean(axis=2), before.min(axis=2)
    # A strike at the start of a frame leaks into the row before it.
    quiet[:, 1:] = np.minimum(quiet[:, 1:], before[:, :-1, -1])
    for frame, window in windows.items():
        loud[:, frame] = _row_energies(span.unsplit[:, frame, None], rate, 1).ravel() / rows
        is_early = np.arange(window.shape[1]) <= window.argmax(axis=1, keepdims=True)
        quiet[:, frame] = window.min(axis=1, where=is_early, initial=np.inf) * _FINE_ROWS / rows
    return loud, quiet


def _pinned(span: Span) -> list[int]:
    """The frames that adjoin another span."""
    return [0] * (not span.is_first) + [span.frames - 1] * (not span.is_last)


def _window(span: Span, rate: int, frame: int) -> np.ndarray:
    """Energies (channels, rows) under a frame's window, less the last, which ends abruptly."""
    samples = span.samples[:, frame * span.k :][:, : 2 * span.k]
    splits = np.full(2, _FINE_SPLIT, np.int8)
    spectra = np.array([mlt.transform(channel, span.k, splits) for channel in samples])
    return _row_energies(spectra, rate, _FINE_ROWS).reshape(len(spectra), -1)[:, :-1]


def _row_energies(spectra: np.ndarray, rate: int, rows: int) -> np.ndarray:
    """(channels, frames, rows), of what is high enough to have an audible pre-echo."""
    bright = spectra.reshape(*spectra.shape[:2], rows, -1)
    bright = bright[..., 2 * _LOWEST_HZ * bright.shape[3] // rate :]
    return np.einsum("cfrk,cfrk->cfr", bright, bright).astype(np.float64)


def _before(energies: np.ndarray) -> np.ndarray:
    """The mean of the few `energies` (channels, rows) before each. It is infinite at the start."""
    padded = np.pad(energies, [(0, 0), (_QUIET_ROWS, 0)], constant_values=np.inf)
    return np.mean([padded[:, at : at + energies.shape[1]] for at in range(_QUIET_ROWS)], axis=0)
