"""How the encoder finds the pitch. Any codes would decode, so all of this may use floats."""

import math

import numpy as np

from flexq.codec.learned.integer.fixed_point import OCTAVE
from flexq.codec.learned.pitch import FRAME, Pitch
from flexq.codec.transform import mlt
from flexq.jit import kernel

_CANDIDATES = 5
_UNVOICED = 0.36  # a correlation that is worth no more than no pitch
_PER_OCTAVE = 0.07  # of its correlation, what a longer period loses, as multiples fit as well
_SWITCH, _GLIDE, _JUMP = 0.2, 1.2, 0.45  # costs of a path; a glide's is for an octave
_FLOOR = 0.02  # of the loudness: quieter bands are not lifted, and quieter frames count less
_SIGNIFICANT = 3.3  # standard deviations by which a lone frame's harmonics must stand out


class PitchSearch:
    """Searches the lowest `width` bins, which reach about 4 kHz."""

    def __init__(self, stage: Pitch, edges: np.ndarray, width: int) -> None:
        self._edges, self._width, self._periods = edges, width, stage.periods[1:] / FRAME
        self._lags = self._periods * width
        places = (np.arange(width) + 0.5) / width
        self._emphasis = np.interp(places, [0.012, 0.022, 0.37, 0.87], [0, 1, 1, 0]).astype("f4")
        self._ripples = np.cos(np.pi * np.outer(places, self._lags)).astype(np.float32)

    def find(self, spectra: np.ndarray, splits: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The codes, int32 (frames,), of spectra whose bands have these `levels`."""
        if len(splits) == 1:
            return _harmonics(spectra[0], splits[0], levels[0], self._edges, self._ripples)
        signal = mlt.inverse(
            _whitened(spectra, splits, levels, self._edges, self._emphasis), splits
        )
        return _best_path(_correlations(signal, self._width, int(self._lags[-1]) + 2), self._lags)


@kernel
def _whitened(
    spectra: np.ndarray,
    splits: np.ndarray,
    levels: np.ndarray,
    edges: np.ndarray,
    emphasis: np.ndarray,
) -> np.ndarray:
    """The lowest bins, with most of the envelope taken out."""
    k, width = spectra.shape[1], len(emphasis)
    result = np.empty((len(splits), width), np.float32)
    for frame, split in enumerate(splits):
        for band in range(len(edges) - 1):
            if edges[band] >= width:
                break
            scale = np.float32((2 ** (levels[frame, band] / OCTAVE) + _FLOOR) ** -0.6)
            for row in range(1 << split):
                source, target = (
                    spectra[frame, row * k >> split :],
                    result[frame, row * width >> split :],
                )
                for at in range(edges[band] >> split, min(edges[band + 1], width) >> split):
                    target[at] = source[at] * scale * emphasis[at << split]
    return result


@kernel
def _correlations(signal: np.ndarray, hop: int, longest: int) -> np.ndarray:
    """(frames, longest + 1): how alike the signal is to itself each lag on, around each frame."""
    frames, half = len(signal) // hop, max(longest // 2, hop // 2)
    margin = half + longest
    padded = np.zeros(len(signal) + 2 * margin, np.float32)
    energy = np.zeros(len(padded) + 1)
    for at in range(len(signal)):
        padded[margin + at] = signal[at]
    for at in range(len(padded)):
        energy[at + 1] = energy[at] + np.float64(padded[at]) ** 2
    result = np.zeros((frames, longest + 1), np.float32)
    for frame in range(frames):
        # Half of the window looks back and half looks ahead, which centres every lag on the frame.
        centre = margin + frame * hop + hop // 2
        start, end, sums = centre - half // 2, centre + half - half // 2, result[frame]
        behind = np.zeros(longest + 1, np.float32)
        for at in range(start, end):
            value, later, earlier = padded[at], padded[at:], padded[at - longest :]
            for lag in range(longest + 1):
                sums[lag] += value * later[lag]
            for lag in range(longest + 1):
                behind[lag] += value * earlier[lag]
        own = 2 * (energy[end] - energy[start]) + _FLOOR**2 * half
        for lag in range(longest + 1):
            others = (
                energy[end + lag] - energy[start + lag] + energy[end - lag] - energy[start - lag]
            )
            sums[lag] = 2 * (sums[lag] + behind[longest - lag]) / (own + others)
    return result


@kernel
def _best_path(correlations: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The codes along the best path through each frame's peaks. The last state has no pitch."""
    frames, states = len(correlations), _CANDIDATES + 1
    octaves, worth = np.zeros((frames, states)), np.full((frames, states), -1.0)
    lowest, highest = math.log2(lags[0]), math.log2(lags[-1])
    totals, sources = np.zeros((frames + 1, states)), np.zeros((frames, states), np.int64)
    for frame in range(frames):
        worth[frame, _CANDIDATES] = _UNVOICED
        for lag in range(max(int(lags[0]), 1), correlations.shape[1] - 1):
            a, b, c = (
                correlations[frame, lag - 1],
                correlations[frame, lag],
                correlations[frame, lag + 1],
            )
            if b > a and b >= c and b > 0.1:
                shift = (a - c) / (2 * (a - 2 * b + c))
                octave = math.log2(lag + shift)
                value = (b - (a - c) * shift / 4) * (1 - _PER_OCTAVE * (octave - lowest))
                weakest = 0
                for state in range(_CANDIDATES):
                    weakest = state if worth[frame, state] < worth[frame, weakest] else weakest
                if value > worth[frame, weakest]:
                    worth[frame, weakest], octaves[frame, weakest] = value, octave
        for state in range(states):
            best = -np.inf
            for before in range(states):
                cost = min(_GLIDE * abs(octaves[frame, state] - octaves[frame - 1, before]), _JUMP)
                if state == _CANDIDATES or before == _CANDIDATES:
                    cost = _SWITCH * (state != before)
                if totals[frame, before] - cost > best:
                    best, sources[frame, state] = totals[frame, before] - cost, before
            totals[frame + 1, state] = best + worth[frame, state]

    codes, state = np.zeros(frames, np.int32), 0
    for other in range(states):
        state = other if totals[frames, other] > totals[frames, state] else state
    for frame in range(frames - 1, -1, -1):
        if state < _CANDIDATES:
            place = min(max((octaves[frame, state] - lowest) / (highest - lowest), 0), 1)
            codes[frame] = int(1.5 + place * (len(lags) - 1))
        state = sources[frame, state]
    return codes


@kernel
def _harmonics(
    spectrum: np.ndarray, split: int, levels: np.ndarray, edges: np.ndarray, ripples: np.ndarray
) -> np.ndarray:
    """The code, as an array, whose harmonics best fit the magnitudes of a lone, unsplit frame."""
    width, count = ripples.shape
    fits, codes, power, loudest = np.zeros(count, np.float32), np.zeros(1, np.int32), 1e-9, -1e9
    for level in levels:
        loudest = max(loudest, level)
    for band in range(0 if split else len(levels)):
        scale = 2 ** (-levels[band] / OCTAVE)
        weight = 2 ** (0.2 * (levels[band] - loudest) / OCTAVE)
        for at in range(edges[band], min(edges[band + 1], width)):
            size = np.float32(weight * (min(abs(spectrum[at]) * scale, 3.0) - 0.75))
            power += np.float64(size * size)
            for code in range(count):
                fits[code] += size * ripples[at, code]
    best = _SIGNIFICANT * math.sqrt(power / 2)
    for code in range(count):
        if fits[code] > best:
            best, codes[0] = fits[code], code + 1
    return codes
