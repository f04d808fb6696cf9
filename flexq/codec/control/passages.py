"""Dividing one channel of a span into the parts that get a level of their own.

The channel is cut into passages wherever its peaks step up or down. A passage in which new sounds
keep starting, or a note is held, is *programme*; where there is none, lasting noise is. The others
are judged by the programme beside them: an event far above it stands alone, and a pause, a breath
or a tail joins it.

A level jumps, and seldom. One level for a whole passage takes the fewest bits for an SNR, and a
level that followed every word would lift breaths and room noise into signal.
"""

import math
from bisect import bisect
from functools import cache
from itertools import pairwise

import numpy as np

from flexq.codec.control import timbre
from flexq.codec.transform.span import Span
from flexq.jit import kernel

CELL_SECONDS = 0.064
"""Energies are summed over cells of about this long. The durations below count cells."""

_GAP = 24  # a shorter dip belongs to the sounds around it
_EDGE_GAP = 4  # the same at the span's ends, past which it may go on
_CUT = 9.0  # dB between the peaks of two passages
_EVENT = 13.0  # dB over the programme; a stressed syllable stays below this
_RISE, _RISE_CELLS = 10**0.8, 3  # a cell stirs if a band has risen by 8 dB within this long
_ONE_ONSET = 4  # the stirs that a single bang can make
_BUSY_SHARE, _BUSY_STIRS = 0.5, 30  # so many stirs make a programme
_LIVELY_SHARE, _LIVELY_STIRS, _VOICED = 0.3, 9, 5  # and so do fewer, with so many voiced cells
_LASTING = 40  # a steady sound of this long may be the programme
_NOTE = 16  # and so may a tone of this long, if it is louder than what is around it
_DEEPEST = 10 ** (-70 / 20)  # of the loudest programme; below lie dither and rounding
_LOWEST_HZ, _BAND_HZ, _BAND_GROWTH = 200, 250, 1.35


class Passages:
    """The passages of unsplit `spectra` (frames, k). Those within `knee` dB share a level.

    `goes_on` says whether the audio continues past each end, so that a short passage there may be
    part of a long one.

    Attributes:
        energies: Of each band of each cell, per frame: (cells, bands). They leave out bin 0.
        parts: For each frame, the number of its part.
        levels: The loudness of each part.
        rests: The cells of each stretch without programme, or with only steady noise for one.
        programme: The level of the last programme that is more than steady noise, or 0.
    """

    def __init__(
        self, spectra: np.ndarray, rate: int, knee: float, goes_on: tuple[bool, bool]
    ) -> None:
        self._spectra, self._rate, (frames, k) = spectra, rate, spectra.shape
        self.cell = max(round(CELL_SECONDS * rate / k), 1)
        self.amplitudes, self.energies = measure(spectra, _band_edges(rate, k), self.cell)
        stirs, heights = _stirs_and_heights(self.energies)
        self._stirs = stirs.tolist()
        cuts = _merge(_closed(heights), np.ones(len(heights)), _CUT).tolist()
        passages = [slice(*cut) for cut in pairwise(cuts)]
        # A span has few passages, so lists serve them faster than arrays.
        starts = [cut * self.cell for cut in cuts[:-1]]
        sums, squares = np.add.reduceat([self.amplitudes, self.amplitudes**2], starts, 1).tolist()
        levels = [square / (total + 1e-300) for total, square in zip(sums, squares, strict=True)]
        hosts = self._programme(passages, levels, goes_on)
        last = hosts[-1:]
        ends = [0, *(end for at in hosts for end in (cuts[at], cuts[at + 1])), cuts[-1]]
        self.rests = [
            slice(*two) for two in zip(ends[::2], ends[1::2], strict=True) if two[0] < two[1]
        ]
        hosts = hosts or [at for at in range(len(passages)) if self._lasts(passages, at)]
        owners = _owners(levels, sums, hosts, knee)
        distinct = sorted(set(owners))
        numbers = [distinct.index(owner) for owner in owners]
        lengths = [stop - start for start, stop in pairwise([*starts, frames])]
        self.parts = np.array(numbers).repeat(lengths)
        for at in set(range(len(passages))).difference(hosts) if hosts else ():
            if lengths[at] >= _GAP * self.cell and levels[at] < levels[owners[at]]:
                sums[at] = squares[at] = 0.0  # a long pause must not lower its programme's level
        self.levels = np.bincount(numbers, squares) / (np.bincount(numbers, sums) + 1e-300)
        self.programme = self.levels[numbers[last[0]]] if last else 0.0

    def frames(self, cells: slice) -> slice:
        """The frames of some cells."""
        return slice(cells.start * self.cell, cells.stop * self.cell)

    def is_tonal(self, frames: slice | np.ndarray) -> bool:
        """Whether some frames are mostly steady tones."""
        return timbre.is_tonal(self._spectra[frames], self._rate)

    def _programme(
        self, passages: list[slice], levels: list[float], goes_on: tuple[bool, bool]
    ) -> list[int]:
        """The passages that are busy or have a voice, or else several lone words, or held notes."""
        around, cells = [0, *levels, 0], passages[-1].stop
        is_peak = [level >= max(around[at], around[at + 2]) for at, level in enumerate(levels)]
        is_host, voices = [], []
        for at, passage in enumerate(passages):
            stirs, length = sum(self._stirs[passage]), passage.stop - passage.start
            is_busy = stirs >= max(_BUSY_SHARE * length, _BUSY_STIRS)
            is_lively = stirs > _ONE_ONSET and stirs >= _LIVELY_SHARE * length
            is_cut_off = (goes_on[0] and passage.stop <= _GAP) or (
                goes_on[1] and passage.start >= cells - _GAP
            )
            voiced = 0
            if is_lively and not is_busy and (is_peak[at] or is_cut_off or length >= _GAP):
                spectra = self._spectra[self.frames(passage)]
                voiced = timbre.count_voiced(spectra, self._rate, self.cell)
            is_spoken = stirs >= _LIVELY_STIRS and voiced >= _VOICED
            is_host.append(is_busy or is_spoken or (is_cut_off and voiced > 1))
            voices.append(voiced)
        if not any(is_host) and sum(voiced > 1 for voiced in voices) > 1 and sum(voices) >= _VOICED:
            is_host = [voiced > 1 for voiced in voices]
        for at, passage in enumerate(passages):
            if not is_host[at] and passage.stop - passage.start >= _NOTE:
                is_held = is_peak[at] or self._lasts(passages, at)
                is_host[at] = is_held and self.is_tonal(self.frames(passage))
        hosts = [at for at in range(len(passages)) if is_host[at]]
        least = _DEEPEST * max((levels[at] for at in hosts), default=0)
        return [at for at in hosts if levels[at] > least]

    def _lasts(self, passages: list[slice], at: int) -> bool:
        """Whether a passage is long, and is not the tail of a note: fading, or ringing on."""
        cells, before = passages[at], passages[max(at - 1, 0)]
        if cells.stop - cells.start < _LASTING:
            return False
        halves = np.array_split(self.energies[cells].sum(axis=1), 2)
        early, late = (np.sort(half)[len(half) // 2] for half in halves)
        has_fallen = at > 1 and before.stop - before.start < _LASTING
        return late > early / 2 and not (
            has_fallen and all(self.is_tonal(self.frames(x)) for x in (before, cells))
        )


def _owners(levels: list[float], weights: list[float], hosts: list[int], knee: float) -> list[int]:
    """For each passage, the one whose level it shares."""
    if not hosts or len(levels) == 1:
        return [0] * len(levels)
    owners, decibels = list(range(len(levels))), [20 * math.log10(x + 1e-150) for x in levels]
    runs = _merge(*(np.array([row[at] for at in hosts]) for row in (decibels, weights)), knee)
    for first, stop in pairwise(runs.tolist()):
        for at in hosts[first:stop]:
            owners[at] = hosts[first]
    for at in set(owners).difference(hosts):
        after = bisect(hosts, at)
        beside = hosts[max(after - 1, 0) : after + 1]
        host = min(beside, key=lambda host: abs(decibels[host] - decibels[at]))
        if decibels[at] < decibels[host] + _EVENT:
            owners[at] = owners[host]
    return owners


def passages_of(span: Span, rate: int, knee: float) -> list[Passages]:
    """Those of each channel."""
    goes_on = not span.is_first, not span.is_last
    return [Passages(spectra, rate, knee, goes_on) for spectra in span.unsplit]


def loudness(amplitudes: np.ndarray) -> float:
    """The typical one of some frames' amplitudes. Pauses hardly lower it."""
    return float(np.square(amplitudes).sum() / (amplitudes.sum() + 1e-300))


@cache
def _band_edges(rate: int, k: int) -> np.ndarray:
    """Bin 1, the start of bands in which noise has a steady energy, and then k."""
    edges, hertz = {1, k}, min(_LOWEST_HZ, rate / 8)
    while hertz < rate / 2 - _BAND_HZ:
        edges.add(max(round(2 * hertz * k / rate), 1))
        hertz = max(hertz + _BAND_HZ, hertz * _BAND_GROWTH)
    return np.array(sorted(edges))


@kernel
def measure(spectra: np.ndarray, edges: np.ndarray, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """The root mean square of each frame, and the mean energy of each band in each cell."""
    frames, k = spectra.shape
    amplitudes, energies = np.empty(frames), np.zeros((-(-frames // cell), len(edges) - 1))
    for frame in range(frames):
        total, count = 0.0, min(cell, frames - frame // cell * cell)
        for band in range(len(edges) - 1):
            row = spectra[frame, edges[band] : edges[band + 1]]
            even, odd = len(row) % 2 * np.float64(row[-1]) ** 2, 0.0
            for at in range(len(row) // 2):
                even += np.float64(row[2 * at]) ** 2
                odd += np.float64(row[2 * at + 1]) ** 2
            energies[frame // cell, band] += (even + odd) / count
            total += even + odd
        amplitudes[frame] = np.sqrt(total / k)
    return amplitudes, energies


@kernel
def _stirs_and_heights(energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, whether a sound starts in it, and its energy in dB.

    Rumble is too unsteady to tell, so the lowest band and what leaks from it do not count.
    """
    cells, bands = energies.shape
    stirs, heights = np.zeros(cells, np.int64), np.empty(cells)
    for cell in range(cells):
        total = 1e-300
        for band in range(bands):
            total += energies[cell, band]
        heights[cell] = 10 * np.log10(total)
        for band in range(1, bands):
            for earlier in range(max(cell - _RISE_CELLS, 0), cell):
                if energies[cell, band] > max(_RISE * energies[earlier, band], 1e-4 * total):
                    stirs[cell] = 1
    return stirs, heights


@kernel
def _closed(heights: np.ndarray) -> np.ndarray:
    """`heights` with its short dips filled, which moves no step: a morphological closing."""
    cells = len(heights)
    closed, edge = np.full(cells, np.inf), min(_EDGE_GAP, cells)
    for start in range(edge - _GAP, cells - edge + 1):
        window, top = range(max(start, 0), min(start + _GAP, cells)), -np.inf
        for cell in window:
            top = max(top, heights[cell])
        for cell in window:
            closed[cell] = min(closed[cell], top)
    return closed


@kernel
def _merge(values: np.ndarray, weights: np.ndarray, least: float) -> np.ndarray:
    """Join the likest neighbours until their means differ by `least`; return the runs' edges."""
    starts, means, totals = np.arange(len(values) + 1), values.copy(), weights.copy()
    runs = 1
    for at in range(1, len(values)):  # most values repeat the one before
        if values[at] == means[runs - 1]:
            totals[runs - 1] += weights[at]
        else:
            starts[runs], means[runs], totals[runs] = at, values[at], weights[at]
            runs += 1
    while runs > 1:
        best = 0
        for at in range(runs - 1):
            if abs(means[at + 1] - means[at]) < abs(means[best + 1] - means[best]):
                best = at
        if abs(means[best + 1] - means[best]) >= least:
            break
        totals[best] += totals[best + 1]
        means[best] += (means[best + 1] - means[best]) * totals[best + 1] / totals[best]
        runs -= 1
        for at in range(best + 1, runs):
            starts[at], means[at], totals[at] = starts[at + 1], means[at + 1], totals[at + 1]
    starts[runs] = len(values)
    return starts[: runs + 1]
