"""Fitting a span to a number of bytes, with one step throughout as far as possible.

Coding a block costs far more than estimating it. So blocks are coded in order, each at the step
that the estimates give for the bytes still left, corrected by how the blocks so far came out.
One pass is usually enough.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from flexq.codec.control.loudness import Loudness
from flexq.codec.control.target import Steps
from flexq.codec.modes.interface import MAX_STEP, MIN_STEP
from flexq.codec.transform.span import Span
from flexq.quantization.constants import STEPS_PER_OCTAVE

TOLERANCE = 0.012
_GRID = STEPS_PER_OCTAVE // 2  # estimates are taken this far apart and interpolated
_LEEWAY = STEPS_PER_OCTAVE // 4  # how far a block's step may stray from the span's
_CLOSE = STEPS_PER_OCTAVE // 8  # a coded block is kept if its step is this near the wanted one
_PASSES = 4

_Code = Callable[[Any, int], bytes]


class Rate:
    """A `Target` of `budget` bytes. Levels follow the loudness, or with `by_peak` the peak."""

    def __init__(self, span: Span, budget: float, by_peak: bool) -> None:
        self._span, self._budget, self._by_peak = span, budget, by_peak

    @cached_property
    def _loudness(self) -> Loudness:
        return Loudness(self._span.unsplit)

    def rough_steps(self) -> np.ndarray:
        """The steps that shaping usually gives."""
        return self._loudness.typical_steps()

    def fit(self, steps: Steps, spectra: np.ndarray, splits: np.ndarray) -> list[bytes]:
        """Payloads that total about the budget, or the nearest that the steps can reach."""
        samples = self._span.samples
        level = max(samples.max(), -samples.min()) if self._by_peak else self._loudness.level
        blocks = steps.analyse(spectra, splits, np.full(len(spectra), level))

        def code(block: Any, step: int) -> bytes:
            return steps.write(steps.quantize(block, step))

        found = _follow(blocks, code, _Estimates(steps, blocks), self._budget)
        return found or _bisect(blocks, code, self._budget)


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
