"""Fitting a span to a number of bytes, with one step throughout as far as possible.

Coding a block costs far more than estimating it. So blocks are coded in order, each at the step
that the estimates give for the bytes still left, corrected by how the blocks so far came out.
If that misses, one block more is usually enough.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from operator import mul
from typing import Any

import numpy as np

from flexq.codec.control import strikes
from flexq.codec.control.loudness import Levels
from flexq.codec.control.passages import passages_of
from flexq.codec.control.snr import KNEE
from flexq.codec.control.target import Steps
from flexq.codec.schemes.interface import MAX_STEP, MIN_STEP
from flexq.codec.transform import peaks, splitting
from flexq.codec.transform.channels import EAR_NOISE, Noise
from flexq.codec.transform.span import Span
from flexq.quantization.constants import STEPS_PER_OCTAVE

TOLERANCE = 0.012
_GRID = STEPS_PER_OCTAVE // 2  # estimates are taken this far apart and interpolated
_LEEWAY = STEPS_PER_OCTAVE // 4  # how far a block's step may stray from the span's
_MENDS = 3  # for each block: how many may be coded again
_USUAL_POINT = -6  # of the grid: where the search for a step starts
_POINTS_PER_NEPER = 5  # about; of the size
# A budget is ample, and keeps the noise in pauses as it is, if the rest of each channel would get
# so many bits a sample, or a second.
_AMPLE_BITS, _AMPLE_RATE = 2.5, 64_000
_SPARING = 1.4, 2.0  # times the bits that splitting expects; the default takes 2 or more
_FLAT_NOISE = Noise(0.0, 2.0**-9)  # of the peak

_Code = Callable[[Any, int], bytes]


class Rate:
    """A `Target` of `budget` bytes: for the ear, or with `is_flat` for the least squared error."""

    def __init__(self, span: Span, rate: int, budget: float, max_split: int, is_flat: bool) -> None:
        self._span, self._rate, self._budget = span, rate, budget
        self._ear, self._depths = None if is_flat else Levels(span, rate), np.zeros(span.frames)
        if self._ear and strikes.are_sought(rate, max_split):
            share = _share_for_strikes(span, self._ear, budget)
            self._depths = strikes.depths(span, rate, self._ear.levels, max_split, 0, share)
        self.struck: np.ndarray | None = strikes.struck(span, self._depths)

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
            levels = self._ear.levels * np.exp2(-self._depths)
            blocks = steps.analyse(spectra, splits, levels, EAR_NOISE, pauses & is_tight)

        def code(block: Any, step: int) -> bytes:
            return steps.write(steps.quantize(block, step))

        found = _follow(blocks, code, _Estimates(steps, blocks), self._budget)
        return found or _bisect(blocks, code, self._budget)


def _share_for_strikes(span: Span, ear: Levels, budget: float) -> float:
    """From 0 to 1. Where bytes are scarce, other errors are heard sooner than pre-echo."""
    channels = zip(span.unsplit, ear.typical_steps(), strict=True)
    expected = sum(splitting.proxy_bits(*channel).sum() for channel in channels)
    return float(np.interp(8 * budget / max(expected, 1), _SPARING, (0, 1)))


def _flat_levels(span: Span, rate: int) -> np.ndarray:
    """Levels (channels, frames) that scale each part by its loudness, and the highest peak to 1.

    A channel shares the level of the loudest, unless it has a programme far below that.
    """
    channels = passages_of(span, rate, KNEE)
    own = np.array([passages.levels[passages.parts] for passages in channels])
    has_programme = np.array([[passages.programme > 0] for passages in channels])
    levels = np.where(has_programme & (own < own.max(0) / 10 ** (KNEE / 20)), own, own.max(0))
    frames = span.samples[:, span.k // 2 : -span.k // 2].reshape(len(own), -1, span.k)
    highest = peaks.of_frames(frames)
    levels = np.maximum(levels, 1e-4 * highest + 1e-37)  # loudness leaves out the first bin
    return levels * max((highest / levels).max(), 1)


class _Estimates:
    """Each block's estimated bytes as a function of the step."""

    def __init__(self, steps: Steps, blocks: Sequence[Any]) -> None:
        self._on_grid = cache(lambda point: [steps.estimate(x, point * _GRID) / 8 for x in blocks])
        self._near = _USUAL_POINT

    def at(self, step: int, block: int) -> float:
        point, rest = divmod(step, _GRID)
        low, high = self._on_grid(point)[block], self._on_grid(point + 1)[block]
        return low * (high / low) ** (rest / _GRID)

    def solve(self, weights: Sequence[float], size: float) -> int:
        """The step at which the weighted estimates add up to `size`."""

        def excess(point: int) -> float:
            return math.log(
                sum(map(mul, weights, self._on_grid(point), strict=False)) / max(size, 1)
            )

        fine, coarse, point = MIN_STEP // _GRID, MAX_STEP // _GRID, self._near
        while coarse - fine > 1:
            point = min(max(point, fine + 1), coarse - 1)
            nepers = excess(point)
            fine, coarse = (point, coarse) if nepers > 0 else (fine, point)
            point += round(_POINTS_PER_NEPER * nepers)
        over, under, self._near = excess(fine), excess(coarse), fine
        return round((fine + min(max(over / max(over - under, 1e-9), 0), 1)) * _GRID)


def _follow(
    blocks: Sequence[Any], code: _Code, estimates: _Estimates, size: float
) -> list[bytes] | None:
    """The quick way, which follows the estimates, or None if it does not reach `size`."""
    count, tolerance = len(blocks), max(TOLERANCE * size, 2)
    payloads, steps, expected = [b""] * count, [0] * count, [0.0] * count

    def move(at: int, step: int) -> None:
        payloads[at], steps[at], expected[at] = code(blocks[at], step), step, estimates.at(step, at)

    for at in range(count):
        spent = sum(map(len, payloads))
        pooled = (spent + 100) / (sum(expected) + 100)
        common = estimates.solve([pooled] * count, size)
        rest = [0] * at + [pooled] * (count - at)
        move(at, _near(estimates.solve(rest, size - spent), common) if at else common)
    for _ in range(_MENDS * count):
        if abs(left := size - sum(map(len, payloads))) <= tolerance:
            break
        sizes = [len(payload) for payload in payloads]
        corrections = [
            (real + 1) / (guess + 1) for real, guess in zip(sizes, expected, strict=True)
        ]
        common = estimates.solve(corrections, size)
        offers = []
        for at, correction in enumerate(corrections):
            weights = [correction * (other == at) for other in range(count)]
            step = _near(estimates.solve(weights, sizes[at] + left), common)
            missed = abs(sizes[at] + left - correction * estimates.at(step, at))
            if step != steps[at]:
                # A stray block comes first, and then the cheapest of those that help the most.
                stray = max(abs(steps[at] - common), 1.5 * _LEEWAY)
                offers.append((-stray, max(missed, tolerance / 2), sizes[at], at, step))
        if not offers:
            break
        move(*min(offers)[-2:])
    return payloads if abs(size - sum(map(len, payloads))) <= tolerance else None


def _near(step: int, common: int) -> int:
    return min(max(step, common - _LEEWAY, MIN_STEP), common + _LEEWAY, MAX_STEP)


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
