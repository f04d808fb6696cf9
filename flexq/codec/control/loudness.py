"""The level that coding for the ear works relative to, so that it ignores the recording's gain."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from flexq.codec.control.passages import CELL_SECONDS, Passages, loudness, measure, passages_of
from flexq.codec.transform.span import Span

_SPLIT_STEP = 0.08  # the typical step, for choosing splits, at the loudness
_KNEE = 7.0  # dB; passages nearer than this share a level
_PAUSE_DEPTH = 2.0**-4  # steady noise below this share of the programme is a pause
_LONG_PAUSE = round(3.5 / CELL_SECONDS)  # a shorter one is coded with its programme,
_SHORT_PAUSE = round(1 / CELL_SECONDS)  # unless another channel sounds over it,
_UNHEARD = 2.0**-8  # or its noise is below this share of the programme
_BREAK = 0.5  # a sound above this share of the programme ends a pause
_STANDS_OUT = 7  # median deviations by which a band of an event differs from the pause's noise
_UNSTEADY = 1.8  # and in nepers of energy, however much that noise varies
_REMEMBERED_SECONDS = 180
_LEAST = 1e-30


class Loudness:
    """The one loudness of unsplit spectra (channels, frames, k).

    `level` is their typical frame amplitude. Pauses hardly lower it, and DC does not raise it.
    """

    def __init__(self, spectra: np.ndarray) -> None:
        edges = np.array([1, spectra.shape[2]])
        self._frames = np.array([measure(channel, edges, 1)[0] for channel in spectra])
        self.level: float = max(loudness(self._frames.max(axis=0)), _floor(spectra))

    def typical_steps(self) -> np.ndarray:
        """Roughly the step (channels, frames) that shaping will give each frame."""
        return _typical_steps(self._frames, self.level)


class _Heard(NamedTuple):
    """Each channel's last programme level, and the seconds since its span."""

    levels: np.ndarray
    ages: np.ndarray


class Levels:
    """A span's `levels`, each part's loudness, and its `pauses`: both (channels, frames).

    A channel with no programme in the span is judged by its last one, or else by the others'.
    """

    def __init__(self, span: Span, rate: int) -> None:
        channels = passages_of(span, rate, _KNEE)
        own = np.array([passages.programme for passages in channels])
        before = span.relay.receive() or _Heard(0 * own, 0 * own)
        known = np.where(own > 0, own, before.levels * (before.ages < _REMEMBERED_SECONDS))
        span.relay.send(_Heard(known, (before.ages + span.length / rate) * (own == 0)))
        judges = np.where(known > 0, known, known.max())
        self._frames = np.array([passages.amplitudes for passages in channels])
        levels, pauses = zip(
            *map(_with_pauses, channels, judges, repeat(self._frames.max(0))), strict=True
        )
        self.levels = np.maximum(levels, [[_floor(spectra)] for spectra in span.unsplit])
        self.pauses = np.array(pauses)

    def typical_steps(self) -> np.ndarray:
        """Roughly the step (channels, frames) that shaping will give each frame."""
        return _typical_steps(self._frames, self.levels)


def _with_pauses(
    passages: Passages, judge: float, loudest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A channel's levels and pauses, given the programme that it is judged by if it has none.

    `loudest` is each frame's amplitude in its loudest channel.
    """
    levels, pauses = passages.levels[passages.parts], np.zeros(len(passages.parts), bool)
    for cells in passages.rests:
        length, frames = cells.stop - cells.start, passages.frames(cells)
        amplitudes, level = passages.amplitudes[frames], levels[frames]
        middle = np.argsort(amplitudes)[len(amplitudes) // 2]
        noise = amplitudes[middle]
        programme = max(level[middle], 0 if passages.programme else judge)
        if length < _SHORT_PAUSE or not 0 < noise < _PAUSE_DEPTH * programme:
            continue
        breaks = np.flatnonzero(amplitudes > _BREAK * programme)
        is_long = np.diff(breaks, prepend=0, append=len(level)).max() >= _LONG_PAUSE * passages.cell
        over = loudness(loudest[frames] * (loudest[frames] > amplitudes))
        is_hidden = noise < max(_PAUSE_DEPTH * over, _UNHEARD * programme)
        if not (is_hidden or is_long):
            continue
        is_event = _events(passages.energies[cells], passages.cell)[: len(amplitudes)]
        if passages.is_tonal(frames.start + np.flatnonzero(~is_event)):
            continue
        runs = np.cumsum(np.diff(is_event, prepend=is_event[0]))
        alone = np.bincount(runs, amplitudes**2) / (np.bincount(runs, amplitudes) + _LEAST)
        # What a pause starts or ends with is the edge of the programme.
        is_alone = is_event & (runs > 0) & (runs < runs[-1]) & is_long
        kept = np.where(is_event, np.maximum(level, programme), programme)
        level[:] = np.where(is_alone, np.maximum(alone[runs], noise), kept)
        pauses[frames] = ~is_event
    return levels, pauses


def _events(energies: np.ndarray, cell: int) -> np.ndarray:
    """Which frames of a pause (cells, bands) stand out from its noise, or are beside such."""
    logs = np.log(energies + 1e-6 * energies.mean())
    deviations = np.abs(logs - np.median(logs, axis=0))
    limits = _STANDS_OUT * np.median(deviations, axis=0) + 0.1
    limits[1:] = np.minimum(limits[1:], _UNSTEADY)
    return (np.convolve((deviations > limits).any(axis=1), np.ones(3), "same") > 0).repeat(cell)


def _floor(spectra: np.ndarray) -> float:
    """The least level that keeps the first bin, which loudness leaves out, within reach."""
    return max(1e-5 * float(np.abs(spectra[..., 0]).max()), _LEAST)


def _typical_steps(amplitudes: np.ndarray, levels: np.ndarray | float) -> np.ndarray:
    return _SPLIT_STEP * np.maximum(amplitudes, 1e-4 * levels) ** 0.6 * levels**0.4
