"""The level that coding for the ear works relative to, so that it ignores the recording's gain."""

from collections.abc import Iterator
from itertools import pairwise, repeat, starmap
from typing import NamedTuple

import numpy as np

from flexq.codec.control.hiss import is_hiss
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
_TESTED = round(6 / CELL_SECONDS)  # the longest stretch that is tested for hiss, and kept, as one
_CALM = _TESTED // 2  # and the shortest, in a pause that has events
_BURST = 4.0  # a steady sound this far over the quietest frame of a short rest is tested too
_FAINTER = 0.5  # an event below this share of the steady sound is only a gap in it
_ONSET = 3  # cells; a sound's level reaches this far past it, where it starts and ends
_DEEPEST = 2.0**-12  # of the programme; below lie dither and rounding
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


class _Sound(NamedTuple):
    """The samples of one channel of a span."""

    span: Span
    channel: int
    rate: int

    def goes_on(self, frames: slice) -> bool:
        """Whether some frames adjoin another span, and so may be part of something longer."""
        is_end = frames.stop >= self.span.frames
        return (frames.start == 0 and not self.span.is_first) or (is_end and not self.span.is_last)

    def is_hiss(self, frames: slice) -> bool:
        """Whether the windows of some frames hold nothing but hiss."""
        span, k = self.span, self.span.k
        first, last, _ = span.real.indices(span.samples.shape[1])
        start, stop = max(frames.start * k, first), min((frames.stop + 1) * k, last)
        return is_hiss(span.samples[self.channel, start:stop], self.rate)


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
        sounds = [_Sound(span, channel, rate) for channel in range(len(channels))]
        levels, pauses = zip(
            *map(_with_pauses, channels, judges, repeat(self._frames.max(0)), sounds), strict=True
        )
        self.levels = np.maximum(levels, [[_floor(spectra)] for spectra in span.unsplit])
        self.pauses = np.array(pauses)

    def typical_steps(self) -> np.ndarray:
        """Roughly the step (channels, frames) that shaping will give each frame."""
        return _typical_steps(self._frames, self.levels)


class _Rest:
    """The `cells` of a channel that hold no programme, and what their amplitudes say.

    `judge` is the programme's level if the channel has none, and `loudest` is each frame's
    amplitude in its loudest channel.
    """

    def __init__(self, passages: Passages, cells: slice, judge: float, loudest: np.ndarray) -> None:
        self.frames = frames = passages.frames(cells)
        self.amplitudes = amplitudes = passages.amplitudes[frames]
        middle = np.argsort(amplitudes)[len(amplitudes) // 2]
        self.noise = noise = amplitudes[middle]
        level = passages.levels[passages.parts[frames][middle]]
        self.programme = programme = max(level, 0 if passages.programme else judge)
        breaks = np.flatnonzero(amplitudes > _BREAK * programme)
        longest = np.diff(breaks, prepend=0, append=len(amplitudes)).max()
        over = loudness(loudest[frames] * (loudest[frames] > amplitudes))
        is_hidden = noise < max(_PAUSE_DEPTH * over, _UNHEARD * programme)
        lasts = cells.stop - cells.start >= _SHORT_PAUSE
        self.is_long = longest >= _LONG_PAUSE * passages.cell
        self.stands_apart = self.is_long or (is_hidden and lasts)  # and is no gap between words
        self.may_pause = self.stands_apart and 0 < noise < _PAUSE_DEPTH * programme
        self.is_burst = lasts and noise > _BURST * amplitudes.min()


def _with_pauses(
    passages: Passages, judge: float, loudest: np.ndarray, sound: _Sound
) -> tuple[np.ndarray, np.ndarray]:
    """A channel's levels and pauses.

    Only hiss makes a pause. Any other lasting sound gets its own level, as if it were alone.
    """
    levels, pauses = passages.levels[passages.parts], np.zeros(len(passages.parts), bool)
    own_levels, cell = np.full(len(levels), np.inf), passages.cell
    for cells in passages.rests:
        rest = _Rest(passages, cells, judge, loudest)
        is_all_tested = rest.stands_apart or sound.goes_on(rest.frames)
        if not (is_all_tested or rest.is_burst):
            continue
        level, first = levels[rest.frames], rest.frames.start
        is_event = _events(passages.energies[cells], cell)[: len(level)]
        if rest.may_pause:
            level[:] = np.where(is_event, np.maximum(level, rest.programme), rest.programme)
        runs = list(_runs(is_event, _TESTED * cell))
        events = [run for run in runs if is_event[run.start]]
        inner = [run for run in events if run not in (runs[0], runs[-1])]  # the rest are edges
        for run in inner if rest.may_pause and rest.is_long else ():
            level[run] = max(loudness(rest.amplitudes[run]), rest.noise)
        sounds = []
        for run in runs:
            length, at = (run.stop - run.start) / cell, slice(first + run.start, first + run.stop)
            if is_event[run.start] or not (
                rest.noise and (is_all_tested or length >= _SHORT_PAUSE)
            ):
                continue
            # Between events that follow each other closely, fainter ones may hide in the noise.
            if (inner and length < _CALM) or not sound.is_hiss(at):
                sounds.append(run)
            else:
                pauses[at] = rest.may_pause
        lasting = [run for run in events if run.stop - run.start >= _SHORT_PAUSE * cell]
        for run in sounds + (events if sounds else lasting if rest.stands_apart else []):
            usual = np.sort(rest.amplitudes[run])[(run.stop - run.start) * 4 // 5]
            if run in sounds or usual > _FAINTER * rest.noise:
                start, stop = first + run.start - _ONSET * cell, first + run.stop + _ONSET * cell
                around = own_levels[max(start, 0) : stop]
                np.minimum(around, max(usual, _DEEPEST * rest.programme), out=around)
    return np.where(pauses, levels, np.minimum(levels, own_levels)), pauses


def _runs(is_event: np.ndarray, longest: int) -> Iterator[slice]:
    """The runs of events, and between them equal stretches of at most `longest` frames."""
    edges = [0, *(np.flatnonzero(np.diff(is_event)) + 1).tolist(), len(is_event)]
    for start, stop in pairwise(edges):
        count = 1 if is_event[start] else -(-(stop - start) // longest)
        cuts = (start + (stop - start) * at // count for at in range(count + 1))
        yield from starmap(slice, pairwise(cuts))


def _events(energies: np.ndarray, cell: int) -> np.ndarray:
    """Which frames of a pause (cells, bands) stand out from its noise, or are beside such."""
    logs = np.log(energies + 1e-6 * energies.mean() + 1e-300)
    deviations = np.abs(logs - np.median(logs, axis=0))
    limits = _STANDS_OUT * np.median(deviations, axis=0) + 0.1
    limits[1:] = np.minimum(limits[1:], _UNSTEADY)
    return (np.convolve((deviations > limits).any(axis=1), np.ones(3), "same") > 0).repeat(cell)


def _floor(spectra: np.ndarray) -> float:
    """The least level that keeps the first bin, which loudness leaves out, within reach."""
    return max(1e-5 * float(np.abs(spectra[..., 0]).max()), _LEAST)


def _typical_steps(amplitudes: np.ndarray, levels: np.ndarray | float) -> np.ndarray:
    return _SPLIT_STEP * np.maximum(amplitudes, 1e-4 * levels) ** 0.6 * levels**0.4
