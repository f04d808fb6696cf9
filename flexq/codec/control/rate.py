"""Fitting a span to a number of bytes, with one step throughout as far as possible.

Coding a block costs far more than estimating it. So blocks are coded in order, each at the step
that the estimates give for the bytes still left, corrected by how the blocks so far came out.
One pass is usually enough.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from flexq.codec.control.loudness import Levels
from flexq.codec.control.passages import passages_of
from flexq.codec.control.snr import KNEE
from flexq.codec.control.target import Steps
from flexq.codec.modes.interface import MAX_STEP, MIN_STEP
from flexq.codec.transform.channels import EAR_NOISE, Noise
from flexq.codec.transform.span import Span
from flexq.quantization.constants import STEPS_PER_OCTAVE

TOLERANCE = 0.012
_GRID = STEPS_PER_OCTAVE // 2  # estimates are taken this far apart and interpolated
_LEEWAY = STEPS_PER_OCTAVE // 4  # how far a block's step may stray from the span's
_CLOSE = STEPS_PER_OCTAVE // 8  # a coded block is kept if its step is this near the wanted one
_PASSES = 4
# A budget is ample, and keeps the noise in pauses as it is, if the rest of each channel would get
# so many bits a sample, or a second.
_AMPLE_BITS, _AMPLE_RATE = 2.5, 64_000
_FLAT_NOISE = Noise(0.0, 2.0**-9)  # of the peak

_Code = Callable[[Any, int], bytes]


class Rate:
    """A `Target` of `budget` bytes: for the ear, or with `is_flat` for the least squared error."""

    def __init__(self, span: Span, rate: int, budget: float, is_flat: bool) -> None:
        self._span, self._rate, self._budget = span, rate, budget
        self._ear = None if is_flat else Levels(span, rate)

    def rough_steps(self) -> np.ndarray:
        """The steps that shaping usually gives. Only schemes for the ear ask for them."""
        assert self._ear is not None
        return self._ear.typical_steps()

    def fit(self, steps: Steps, spectra: np.ndarray, splits: np.ndarray) -> list[bytes]:
        """Payloads that total about the budget, or the nearest that the steps can reach."""
        if self._ear is None:
            blocks = steps.analyse(
                spectra, splits, _flat_levels(self._span, self._rate), _FLAT_NOISE
            )
        else:
            pauses = self._ear.pauses
            seconds = np.count_nonzero(~pauses) * self._span.k / self._rate
            is_tight = 8 * self._budget < seconds * min(_AMPLE_BITS * self._rate, _AMPLE_RATE)
            blocks = steps.analyse(spectra, splits, self._ear.levels, EAR_NOISE, pauses & is_tight)

        def code(block: Any, step: int) -> bytes:
            return steps.write(steps.quantize(block, step))

        found = _follow(blocks, code, _Estimates(steps, blocks), self._budget)
        return found or _bisect(blocks, code, self._budget)


def _flat_levels(span: Span, rate: int) -> np.ndarray:
    """Levels (channels, frames) that scale each part by its loudness, and the highest peak to 1.

    A channel shares the level of the loudest, unless it has a programme far below that.
    """
    channels = passages_of(span, rate, KNEE)
    own = np.array([passages.levels[passages.parts] for passages in channels])
    has_programme = np.array([[passages.programme > 0] for passages in channels])
    levels = np.where(has_programme & (own < own.max(0) / 10 ** (KNEE / 20)), own, own.max(0))
    frames = span.samples[:, span.k // 2 : -span.k // 2].reshape(len(own), -1, span.k)
    peaks = np.abs(frames).max(axis=2).astype(np.float64)
    levels = np.maximum(levels, 1e-4 * peaks + 1e-37)  # loudness leaves out the first bin
    return levels * max((peaks / levels).max(), 1)


class _Estimates:
    """Each block's estimated bytes as a function of the step."""

    def __init__(self, steps: Steps, blocks: Sequence[Any]) -> None:
        self._on_grid = cache(
            lambda point: np.array([steps.estimate(block, point * _GRID) / 8 for block in blocks])
        )

    def at(self, step: int, block: int) -> float:
        point, rest = divmod(step, _GRID)
        low, high = self._on_grid(point)[block], self._on_grid(point + 1)[block]
        return low * (high / low) ** (rest / _GRID)

    def solve(self, weights: np.ndarray, size: float) -> int:
        """The step at which the weighted estimates add up to `size`."""
        fine, coarse = MIN_STEP // _GRID, MAX_STEP // _GRID
        while coarse - fine > 1:
            middle = (fine + coarse) // 2
            if weights @ self._on_grid(middle) > size:
                fine = middle
            else:
                coarse = middle
        over, under = weights @ self._on_grid(fine), weights @ self._on_grid(coarse)
        share = math.log(over / max(size, 1)) / max(math.log(over / under), 1e-9)
        return round((fine + min(max(share, 0), 1)) * _GRID)


def _follow(
    blocks: Sequence[Any], code: _Code, estimates: _Estimates, size: float
) -> list[bytes] | None:
    """The quick way, which follows the estimates, or None if it does not reach `size`."""
    payloads, steps = [b""] * len(blocks), [0] * len(blocks)
    real, expected = np.zeros(len(blocks)), np.zeros(len(blocks))
    for attempt in range(_PASSES):
        left = size
        for at, block in enumerate(blocks):
            pooled = (real.sum() + 100) / (expected.sum() + 100)
            corrections = (real + 1) / (expected + 1) if attempt else np.full(len(blocks), pooled)
            common = estimates.solve(corrections, size)
            corrections[:at] = 0
            step = estimates.solve(corrections, left)
            step = min(max(step, common - _LEEWAY), common + _LEEWAY)
            if not attempt or abs(step - steps[at]) > (_CLOSE if at + 1 < len(blocks) else 0):
                payloads[at], steps[at] = code(block, step), step
                real[at], expected[at] = len(payloads[at]), estimates.at(step, at)
            left -= real[at]
        if abs(left) <= max(TOLERANCE * size, 2):
            return payloads
    return None


def _bisect(blocks: Sequence[Any], code: _Code, size: float) -> list[bytes]:
    """The slow, sure way, for signals that the estimates misjudge."""

    @cache
    def at_step(step: int) -> list[bytes]:
        return [code(block, step) for block in blocks]

    def excess(payloads: list[bytes]) -> float:
        return sum(map(len, payloads)) - size

    fine, coarse = MIN_STEP, MAX_STEP
    if excess(at_step(coarse)) >= 0:
        return at_step(coarse)
    while coarse - fine > 1 and excess(at_step(coarse)) < -TOLERANCE * size:
        middle = (fine + coarse) // 2
        fine, coarse = (middle, coarse) if excess(at_step(middle)) > 0 else (fine, middle)
    # On a very regular signal the size jumps from one step to the next; mix the two.
    payloads = list(at_step(coarse))
    for at, finer in enumerate(at_step(fine) if coarse - fine == 1 else []):
        mixed = [*payloads[:at], finer, *payloads[at + 1 :]]
        if abs(excess(mixed)) < abs(excess(payloads)) and excess(mixed) < TOLERANCE * size:
            payloads = mixed
    return payloads
