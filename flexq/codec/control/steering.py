"""Reaching an allowed error in about one pass, by giving blocks slightly different steps.

Blocks are quantized in order, each at the step that should spend the error still left, judging by
how the blocks so far came out. This only proposes: the guarantee rests on the `Meter`.
"""

from typing import Any

import numpy as np

from flexq.codec.control.target import Steps
from flexq.codec.schemes.interface import MAX_STEP, MIN_STEP
from flexq.jit import kernel
from flexq.quantization.constants import STEPS_PER_OCTAVE

LEAST_POWER = 0.4
"""The error is taken to grow with at least this power of the step."""

_LEEWAY = STEPS_PER_OCTAVE // 8  # how far a block's step may stray from the span's
_TRUST = 0.002  # the share of the span that the model counts for, against what was measured
_FLOOR, _DEAD_ZONE = np.float32(0.175), np.float32(0.29)  # fitted to the trellis's errors
_NO_ERROR = 1e-100  # below any real energy, and large enough that no ratio to it overflows
_UNIT = 1 << 24  # sums of integers are vectorised


@kernel
def expected_errors(spectra: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(2, frames): each frame's error energy at the steps `sizes`, and its slope by ln(step).

    In squared steps, a coefficient of energy e errs by the lesser of e and floor + dead zone / e.
    """
    result = np.empty((2, len(sizes)))
    for frame in range(len(sizes)):
        row, scale, error, slope = spectra[frame], np.float32(1 / sizes[frame]), 0, 0
        for at in range(len(row)):
            energy = (row[at] * scale) * (row[at] * scale)
            extra = _DEAD_ZONE / energy
            error += int(np.int32(min(energy, _FLOOR + extra) * np.float32(_UNIT)))
            growing = _FLOOR + extra + extra if energy > _FLOOR + extra else np.float32(0)
            slope += int(np.int32(growing * np.float32(_UNIT)))
        result[0, frame] = error * sizes[frame] ** 2 / _UNIT
        result[1, frame] = slope * sizes[frame] ** 2 * (2 / _UNIT)
    return result


class Steering:
    """Quantizes the `blocks` of `size` frames that were made of `spectra` (channels, frames, k).

    `expected` is (2, channels, frames): the `expected_errors` at the step `guess`.

    Attributes:
        chosen, quantized: Each block's step, and what it became.
        decoded: The spectra that they give.
        common: The one step that should give the allowed error.
    """

    def __init__(
        self,
        steps: Steps,
        blocks: list[Any],
        size: int,
        spectra: np.ndarray,
        guess: int,
        expected: np.ndarray,
    ) -> None:
        self._steps, self._blocks, self._size, self._spectra = steps, blocks, size, spectra
        starts = np.arange(0, spectra.shape[1], size)
        self._expected, slopes = np.add.reduceat(expected, starts, axis=2) + _NO_ERROR
        self._powers = np.maximum(slopes / self._expected, LEAST_POWER)  # (channels, blocks)
        self._is_heard = expected[0].any(axis=1)
        self._real, self._modelled = np.zeros((2, *slopes.shape))
        self._guess = self.common = guess
        self.chosen, self.quantized = [guess] * len(blocks), [None] * len(blocks)
        self.decoded = np.empty(spectra.shape, np.float32)

    def follow(self, allowed: np.ndarray) -> None:
        """Quantize every block, aiming at the error energies `allowed` (channels,)."""
        for at in range(len(self._blocks)):
            step = self._solve(allowed - self._real.sum(axis=1), at)
            self.move(at, min(max(step, self.common - _LEEWAY), self.common + _LEEWAY))
            self.common = self._solve(allowed, 0)
            if abs(self.chosen[at] - self.common) > 1.5 * _LEEWAY:
                self.move(at, self.common)

    def mend(self, channel: int, decibels: float) -> bool:
        """Raise a channel's error by so many dB through one block, if one can do that."""
        errors = self._real[channel] + _NO_ERROR
        ratios = np.maximum(1 + errors.sum() * (10 ** (decibels / 10) - 1) / errors, 1e-9)
        moves = np.rint(STEPS_PER_OCTAVE * np.log2(ratios) / self._powers[channel])
        strays = np.abs(self.chosen + moves - self.common)
        able = np.flatnonzero((strays <= 1.5 * _LEEWAY) & (moves != 0)).tolist()
        if able:
            at = min(able, key=lambda at: (self.decoded[:, self._frames(at)].size, strays[at]))
            self.move(at, self.chosen[at] + int(moves[at]))
        return bool(able)

    def move(self, at: int, step: int) -> None:
        """Quantize one block at this step."""
        self.chosen[at] = step = min(max(step, MIN_STEP), MAX_STEP)
        self.quantized[at], frames = self._steps.quantize(self._blocks[at], step), self._frames(at)
        self.decoded[:, frames] = errors = self._steps.reconstruct(self.quantized[at])
        errors -= self._spectra[:, frames]
        self._real[:, at] = np.einsum("cfk,cfk->c", errors, errors, dtype=np.float64)
        octaves = (step - self._guess) / STEPS_PER_OCTAVE
        self._modelled[:, at] = self._expected[:, at] * np.exp2(self._powers[:, at] * octaves)

    def _frames(self, at: int) -> slice:
        return slice(at * self._size, (at + 1) * self._size)

    def _solve(self, allowed: np.ndarray, first: int) -> int:
        """The coarsest step at which the blocks from `first` on should stay within `allowed`."""
        trusted = _TRUST * self._expected.sum(axis=1)
        corrections = (self._real.sum(axis=1) + trusted) / (self._modelled.sum(axis=1) + trusted)
        expected = self._expected[:, first:]
        totals = expected.sum(axis=1)
        powers = (expected * self._powers[:, first:]).sum(axis=1) / totals
        octaves = (np.log2(np.maximum(allowed, _NO_ERROR) / corrections) - np.log2(totals)) / powers
        least = octaves[self._is_heard].min(initial=2.0 * self._is_heard.any())
        return self._guess + round(STEPS_PER_OCTAVE * max(least, -2))
