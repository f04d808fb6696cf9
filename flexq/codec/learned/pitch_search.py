"""How the encoder finds the pitch. Any codes would decode, so all of this may use floats."""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from flexq.codec.learned.pitch import FRAME, Pitch
from flexq.codec.learned.texture.layout import weigh
from flexq.codec.transform import mlt
from flexq.jit import inline, kernel
from flexq.vectors.fixed_point import amplitude
from flexq.vectors.lanes import LANE, WIDTH, aligned, least, load, minimum, splat, store
from flexq.vectors.reals import Reals, backwards, clamp, fetch, if_positive, reals, spread, whole
from flexq.vectors.shorts import multiply

_CANDIDATES = 5
_UNVOICED = 0.36  # a correlation that is worth no more than no pitch
_PER_OCTAVE = 0.07  # of its correlation, what a longer period loses, as multiples fit as well
_SWITCH, _GLIDE, _JUMP = 0.2, 1.2, 0.45  # costs of a path; a glide's is for an octave
_FLOOR = 0.02  # of the loudness: quieter bands are not lifted, and quieter frames count less
_SIGNIFICANT = 3.3  # standard deviations by which a lone frame's harmonics must stand out

# To find the best of many, a lane holds minus a worth in its high bits and a place in the low ones.
_WORTH_UNIT, _LAG_BITS, _CODE_BITS = 1 << 12, 18, 9
_RIPPLE_UNIT = _SIZE_UNIT = 1 << 9
_F = np.float32


class PitchSearch(NamedTuple):
    """What the search needs, for the lowest bins, which reach about 4 kHz."""

    edges: np.ndarray  # of the bands, cut off at those bins
    emphasis: np.ndarray  # of each bin
    transform: np.ndarray  # the MLT's tables
    octaves: np.ndarray  # log2 of each code's period, in samples of the signal of those bins
    lags: tuple[int, int]  # the shortest and the longest that are tried
    favour: np.ndarray  # what counts of the correlation at each lag
    ripples: np.ndarray  # the harmonics of each code's period, laid out for `multiply`


def prepare(stage: Pitch, edges: np.ndarray, width: int) -> PitchSearch:
    """The search for a stage's periods in the lowest `width` bins."""
    lags, places = stage.periods[1:] / FRAME * width, (np.arange(width) + 0.5) / width
    emphasis = np.interp(places, [0.012, 0.022, 0.37, 0.87], [0, 1, 1, 0]).astype(_F)
    tried = np.arange(max(int(lags[0]), 1), int(lags[-1]) + 2)
    favour = np.pad(1 - _PER_OCTAVE * np.log2(tried / lags[0]), (tried[0], -len(tried) % WIDTH))
    ripples = np.rint(_RIPPLE_UNIT * np.cos(np.pi * np.outer(lags, places)))
    tiles = np.pad(ripples, ((0, -len(lags) % WIDTH), (0, 0))).reshape(-1, WIDTH, width // 2, 2)
    return PitchSearch(
        np.append(edges[edges < width], width),
        emphasis,
        mlt.tables(width),
        np.log2(lags),
        (int(tried[0]), int(tried[-1])),
        favour.astype(_F),
        aligned(tiles.transpose(0, 2, 1, 3).ravel().astype(np.int16)),
    )


@kernel
def find(
    spectra: np.ndarray, splits: np.ndarray, levels: np.ndarray, search: PitchSearch
) -> np.ndarray:
    """The codes, int32 (frames,), of spectra whose bands have these `levels`."""
    if len(splits) == 1:
        codes = np.zeros(1, np.int32)
        codes[0] = 0 if splits[0] else _harmonics(spectra[0], levels[0], search)
        return codes
    return _best_path(_peaks(_whitened(spectra, splits, levels, search), search), search.octaves)


@inline
def _reach(search: PitchSearch) -> tuple[int, int]:
    """The even length of the window of a correlation, and the zeros at each end of the signal."""
    window = (max(search.lags[1], len(search.emphasis)) + 3) // 4 * 2
    return window, window + len(search.favour) + 2 * WIDTH


@kernel
def _whitened(
    spectra: np.ndarray, splits: np.ndarray, levels: np.ndarray, search: PitchSearch
) -> np.ndarray:
    """The padded signal of the lowest bins, with most of the envelope taken out."""
    edges, width, margin = search.edges, len(search.emphasis), _reach(search)[1]
    padded, gains = np.zeros(len(splits) * width + 2 * margin, _F), np.empty(width + WIDTH, _F)
    for frame in range(len(splits)):
        split = int64(splits[frame])
        for band in range(len(edges) - 1):
            scale = (amplitude(int64(levels[frame, band])) + _F(_FLOOR)) ** _F(-0.6)
            spread(gains, edges[band] >> split, edges[band + 1] >> split, scale)
        for at in range(0, 0 if split else width, WIDTH):
            store(gains, at, fetch(gains, at) * fetch(search.emphasis, at))
        for at in range(width >> split if split else 0):
            gains[at] *= search.emphasis[at << split]
        weigh(spectra[frame], split, gains, padded[margin + frame * width :][:width])
    mlt.invert(padded[margin:-margin], splits, search.transform)
    return padded


@kernel
def _peaks(padded: np.ndarray, search: PitchSearch) -> np.ndarray:
    """(frames, 2, candidates): the worth and the octave of the best peaks of the correlation."""
    (window, margin), hop, favour = _reach(search), len(search.emphasis), search.favour
    energies, energy = np.empty(len(padded), _F), 0.0  # of the window that starts at each sample
    for at in range(len(padded) - window):
        energies[at] = energy
        new, old = np.float64(padded[at + window]), np.float64(padded[at])
        energy += new * new - old * old
    peaks = np.zeros(((len(padded) - 2 * margin) // hop, 2, _CANDIDATES), _F)
    likeness, ranks = np.zeros(len(favour) + 2 * WIDTH, _F), np.empty(len(favour), np.int32)
    shortest, longest = search.lags
    for frame in range(len(peaks)):
        start = margin + frame * hop + (hop - window) // 2
        for lag in range(shortest - 1, longest + 2, WIDTH):
            store(likeness, lag, _correlations(padded, energies, start, window, lag))
        for lag in range(shortest, longest + 1, WIDTH):
            a, b, c = fetch(likeness, lag - 1), fetch(likeness, lag), fetch(likeness, lag + 1)
            top = b + (a - c) * (a - c) / (8 * (b + b - a - c))
            top = if_positive(b - a, if_positive(c - b, 0, if_positive(b - 0.1, top, 0)), 0)
            worth = whole(clamp(top * fetch(favour, lag), 0, 1.9) * _WORTH_UNIT)
            store(ranks, lag, load(LANE, 0) + lag - worth * (1 << _LAG_BITS))
        for candidate in range(_CANDIDATES):
            best = splat(0)
            for lag in range(shortest, longest + 1, WIDTH):
                best = minimum(best, load(ranks, lag))
            rank, peaks[frame, 0, candidate] = least(best), -1
            if rank < 0:
                lag = rank & ((1 << _LAG_BITS) - 1)
                before, peak, after = likeness[lag - 1], likeness[lag], likeness[lag + 1]
                shift = (before - after) / (2 * (before - 2 * peak + after))
                peaks[frame, 0, candidate] = -(rank >> _LAG_BITS) / _WORTH_UNIT
                peaks[frame, 1, candidate], ranks[lag] = math.log2(_F(lag + shift)), 0
    return peaks


@inline
def _correlations(
    padded: np.ndarray, energies: np.ndarray, start: int, window: int, lag: int
) -> Reals:
    """How alike a window is to the signal sixteen lags ahead and behind, from `lag` on."""
    ahead = behind = odd_ahead = odd_behind = reals(0)
    back = 1 - WIDTH - lag
    for at in range(start, start + window, 2):
        even, odd = padded[np.uint64(at)], padded[np.uint64(at + 1)]
        ahead = ahead + fetch(padded, at + lag) * even
        behind = behind + fetch(padded, at + back) * even
        odd_ahead = odd_ahead + fetch(padded, at + 1 + lag) * odd
        odd_behind = odd_behind + fetch(padded, at + 1 + back) * odd
    others = fetch(energies, start + lag) + backwards(fetch(energies, start + back))
    own = 2 * energies[start] + _FLOOR * _FLOOR * window
    return 2 * (ahead + odd_ahead + backwards(behind + odd_behind)) / (others + own)


@kernel
def _best_path(peaks: np.ndarray, octaves: np.ndarray) -> np.ndarray:
    """The codes along the best path through each frame's peaks. The last state has no pitch."""
    frames, states = len(peaks), _CANDIDATES + 1
    totals, sources = np.zeros((frames + 1, states)), np.zeros((frames, states), np.int64)
    for frame in range(frames):
        for state in range(states):
            best, source = -np.inf, 0
            for before in range(states):
                cost = _SWITCH * (state != before)
                if max(state, before) < _CANDIDATES:
                    glide = abs(peaks[frame, 1, state] - peaks[frame - 1, 1, before])
                    cost = min(_GLIDE * glide, _JUMP)
                total = totals[frame, before] - cost
                source, best = before if total > best else source, max(total, best)
            worth = peaks[frame, 0, state] if state < _CANDIDATES else _UNVOICED
            totals[frame + 1, state], sources[frame, state] = best + worth, source

    codes, state = np.zeros(frames, np.int32), 0
    for other in range(states):
        state = other if totals[frames, other] > totals[frames, state] else state
    for frame in range(frames - 1, -1, -1):
        if state < _CANDIDATES:
            place = (peaks[frame, 1, state] - octaves[0]) / (octaves[-1] - octaves[0])
            codes[frame] = int(1.5 + min(place if place > 0 else 0, 1) * (len(octaves) - 1))
        state = sources[frame, state]
    return codes


@kernel
def _harmonics(spectrum: np.ndarray, levels: np.ndarray, search: PitchSearch) -> int:
    """The code whose harmonics best fit the magnitudes of a lone, unsplit frame."""
    edges, width = search.edges, len(search.emphasis)
    sizes, power, loudest = np.empty(width, np.int16), 0, levels[0]
    for band in range(len(levels)):
        loudest = max(loudest, levels[band])
    for band in range(len(edges) - 1):
        scale = amplitude(-int64(levels[band]))
        weight = _F(_SIZE_UNIT) * amplitude(int64(0.2 * (levels[band] - loudest)))
        for at in range(np.uint64(edges[band]), np.uint64(edges[band + 1])):
            size = int64(weight * (min(abs(spectrum[at]) * scale, _F(3)) - _F(0.75)))
            sizes[at], power = size, power + size * size
    best = splat(0)
    for code in range(0, len(search.octaves), WIDTH):
        fits = splat(0)
        for at in range(0, width, 4):
            fits = fits + multiply(search.ripples, code * width + at * WIDTH, sizes, at)
        best = minimum(best, load(LANE, 0) + code - (fits >> _CODE_BITS) * (1 << _CODE_BITS))
    rank = least(best)
    is_voiced = -rank > _SIGNIFICANT * _RIPPLE_UNIT * math.sqrt(power / 2)
    return (rank & ((1 << _CODE_BITS) - 1)) + 1 if is_voiced else 0
