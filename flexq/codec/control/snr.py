"""Fitting a span to an SNR that holds for each channel of the audio as it is finally written.

That is the guarantee. Within it, each part of a channel that has a level of its own is steered to
the SNR too, so that a loud one does not use up the error that a quiet one can bear.
"""

import math
from typing import Any

import numpy as np

from flexq.codec.control.meter import Meter, decibels
from flexq.codec.control.passages import passages_of
from flexq.codec.control.steering import LEAST_POWER, Steering, expected_errors
from flexq.codec.control.target import Steps
from flexq.codec.schemes.interface import MAX_STEP, MIN_STEP
from flexq.codec.transform.channels import Noise
from flexq.codec.transform.span import Span
from flexq.errors import LimitError
from flexq.quantization.constants import STEPS_PER_OCTAVE

KNEE = 11.0
"""Passages within so many dB share their noise, which takes the fewest bits for one SNR."""

# The dB of overshoot at which the search stops: in a long span, and in a second or less. Each try
# also moves the error by chance, and more so in a short span, where a closer hit is mostly luck.
_CLOSE, _CLOSE_IN_A_SECOND = 0.03, 0.08
_UNEVEN = 0.3  # dB of overshoot in a channel at which the gains are revised
_ASTRAY = 0.7  # and the same for a part, either way
_REVISIONS = 3
_MENDS = 3  # single blocks that are quantized again, before all get one step
_STEP_OVER_NOISE = 2.8
_GAIN_ROUNDING = 4  # step codes by which gains are rounded up, on average
_FINEST_NOISE = 2.0**-17  # of a part's peak, as a guide to its gain; finer steps stay in reach
_DB_PER_OCTAVE = 10 * math.log10(2)  # of energy
_STEPS_PER_DB = STEPS_PER_OCTAVE / (2 * _DB_PER_OCTAVE)

_Found = tuple[list[int], list[Any], np.ndarray, np.ndarray]
"""Each block's step and what it became, and what `Meter.measure` says of them."""


class Snr:
    """A `Target` of the `snr` dB that `meter` measures. Parts are numbered across the channels."""

    struck: np.ndarray | None = None

    def __init__(self, span: Span, rate: int, snr: float, meter: Meter) -> None:
        self._snr, self._meter = snr, meter
        self._close = max(_CLOSE_IN_A_SECOND / max(span.length / rate, 1), _CLOSE)
        parts = np.array([passages.parts for passages in passages_of(span, rate, KNEE)])
        counts = parts.max(axis=1) + 1
        self._parts = parts = parts + (np.cumsum(counts) - counts)[:, None]
        self._channels = np.arange(len(counts)).repeat(counts)
        self._peaks = peaks = np.zeros(counts.sum())
        np.maximum.at(peaks, parts.ravel(), meter.peaks.ravel())
        lengths = np.minimum(span.length - span.k * np.arange(span.frames), span.k)
        self._lengths = self._sums(np.tile(lengths, len(parts)))
        noise = np.sqrt(self._sums(meter.allowed) / self._lengths)
        noise = np.maximum(noise, _FINEST_NOISE * peaks)
        self._noise = np.maximum(np.where(peaks > 0, noise, noise.max()), 1e-37)
        self._is_inside = np.ones(parts.shape, bool)  # noise spreads into the frames at a step
        self._is_inside[:, 1:] = parts[:, 1:] == parts[:, :-1]
        self._is_inside[:, :-1] &= parts[:, 1:] == parts[:, :-1]

    def rough_steps(self) -> np.ndarray:
        """Twice the noise that each part is allowed."""
        return 2 * self._noise[self._parts]

    def fit(self, steps: Steps, spectra: np.ndarray, splits: np.ndarray) -> list[bytes]:
        """The payloads at the coarsest step that meets the SNR."""
        sizes, slopes = self._first_steps(spectra)
        tries: list[tuple[bool, float, int, list[Any]]] = []
        for revision in range(_REVISIONS):
            # Dividing each part by its own step lets one step, and a rotation, serve them all.
            scale = max((self._peaks / sizes).max(), 1)
            levels = sizes[self._parts] * scale
            blocks = steps.analyse(spectra, splits, levels, Noise(0.0, 0.5 / scale))
            guess = round(-STEPS_PER_OCTAVE * math.log2(scale)) - _GAIN_ROUNDING
            expected = self._expected(spectra, sizes)
            steering = Steering(steps, blocks, self._meter.block_frames, spectra, guess, expected)
            try:
                chosen, quantized, overshoot, errors = self._steer(
                    steering, splits
                ) or self._search(steering, splits, slopes.mean())
            except LimitError:
                if not tries:
                    raise
                break  # the revised gains went too far
            spare = np.where(np.isfinite(overshoot), overshoot - overshoot.min(initial=1e9), 0)
            astray = self._astray(errors)
            is_even = spare.max() < _UNEVEN and np.abs(astray).max() < _ASTRAY
            is_alone = is_even and not tries
            bits = 0 if is_alone else sum(map(steps.estimate, blocks, chosen, strict=True))
            tries.append((astray.min() < -_ASTRAY, bits, revision, quantized))
            if is_even:
                break
            change = np.clip(spare[self._channels] + astray, -12, 12) * np.minimum(slopes, 70)
            sizes = sizes * np.exp2(change / STEPS_PER_OCTAVE)
        is_starved, *_, best = min(tries)
        return [steps.write(block) for block in (tries[-1][-1] if is_starved else best)]

    def _first_steps(self, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each part, the step that should give its noise, and the step codes in 1 dB."""
        sizes, allowed = _STEP_OVER_NOISE * self._noise, self._noise**2 * self._lengths
        for _ in range(5):
            errors, slopes = map(self._sums, self._expected(spectra, sizes))
            powers = np.where(errors > 0, np.maximum(slopes / (errors + 1e-300), LEAST_POWER), 2)
            octaves = np.where(errors > 0, decibels(allowed, errors) / (_DB_PER_OCTAVE * powers), 0)
            sizes = sizes * np.exp2(np.clip(octaves, -3, 3))
            if np.abs(octaves).max() < 0.1:
                break
        return sizes, STEPS_PER_OCTAVE / (_DB_PER_OCTAVE * powers)

    def _expected(self, spectra: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(2, channels, frames): the `expected_errors` if each part has its step in `sizes`."""
        return np.stack(
            list(map(expected_errors, spectra, sizes[self._parts], strict=True)), axis=1
        )

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """The sum over each part of `values` (channels, frames)."""
        return np.bincount(self._parts.ravel(), values.ravel())

    def _astray(self, errors: np.ndarray) -> np.ndarray:
        """By how many dB each part's SNR is above its channel's."""
        allowed, errors = (self._sums(x * self._is_inside) for x in (self._meter.allowed, errors))
        totals = (np.bincount(self._channels, x)[self._channels] for x in (allowed, errors))
        is_measured = (errors > 0) & (allowed > 0)
        return np.subtract(
            decibels(allowed, errors), decibels(*totals), 0 * errors, where=is_measured
        )

    def _steer(self, steering: Steering, splits: np.ndarray) -> _Found | None:
        """The quick way, or None if it does not come close."""
        steering.follow(self._meter.total * 10 ** (-self._close / 20))
        for mends in range(_MENDS, -1, -1):
            overshoot, errors = self._meter.measure(steering.decoded, splits)
            least = float(overshoot.min())
            if 0 <= least <= self._close:
                return steering.chosen, steering.quantized, overshoot, errors
            is_near = mends and abs(least) < 1
            if not (is_near and steering.mend(int(overshoot.argmin()), least - self._close / 2)):
                break
        return None

    def _search(self, steering: Steering, splits: np.ndarray, slope: float) -> _Found:
        """The sure way: one step for all, by secants inside a bracket. Its result has passed."""
        passing, failing, step = MIN_STEP - 1, MAX_STEP + 1, steering.common
        found, previous = None, None
        tries = 0
        while failing - passing > 1:
            tries += 1
            step = min(max(step, passing + 1), failing - 1)
            for at in range(len(steering.chosen)):
                steering.move(at, step)
            overshoot, errors = self._meter.measure(steering.decoded, splits)
            least = float(overshoot.min())
            if least >= 0:
                passing, found = (
                    step,
                    (steering.chosen[:], steering.quantized[:], overshoot, errors),
                )
                if least <= self._close:
                    break
            else:
                failing = step
            if previous is not None and not (abs(previous[1] - least) < 0.3 and tries < 5):
                fall = previous[1] - least
                slope = (step - previous[0]) / fall if fall and math.isfinite(fall) else math.inf
            previous = step, least
            if math.isfinite(least) and 0 < slope < 8 * _STEPS_PER_DB:
                step += round((least - self._close / 2) * slope)
            else:
                reach = 2 * STEPS_PER_OCTAVE
                step = min(max((passing + failing) // 2, step - reach), step + reach)
        if found is None:
            limit = math.floor(10 * (self._snr + least)) / 10
            raise LimitError(
                f"an SNR of {self._snr:g} dB is out of reach; the limit here is {limit:g} dB"
            )
        return found
