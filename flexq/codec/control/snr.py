"""Fitting a span to an SNR that holds for each channel of the audio as it is finally written.

That is the guarantee. Within it, each part of a channel that has a level of its own is steered to
the SNR too, so that a loud one does not use up the error that a quiet one can bear.
"""

import math
from typing import Any

import numpy as np

from flexq.codec.control.meter import Meter, decibels
from flexq.codec.control.passages import passages_of
from flexq.codec.control.target import Steps
from flexq.codec.modes.interface import MAX_STEP, MIN_STEP
from flexq.codec.transform.channels import Noise
from flexq.codec.transform.span import Span
from flexq.errors import LimitError
from flexq.quantization.constants import STEPS_PER_OCTAVE

KNEE = 11.0
"""Passages within so many dB share their noise, which takes the fewest bits for one SNR."""

_CLOSE = 0.03  # dB of overshoot at which the search stops
_UNEVEN = 0.3  # dB of overshoot in a channel at which the gains are revised
_ASTRAY = 0.7  # and the same for a part, either way
_REVISIONS = 3
_STEP_OVER_WATER = 1.7
_FINEST_NOISE = 2.0**-17  # of a part's peak, as a guide to its gain; finer steps stay in reach
_STEPS_PER_DB = STEPS_PER_OCTAVE / (20 * math.log10(2))


class Snr:
    """A `Target` of the `snr` dB that `meter` measures. Parts are numbered across the channels."""

    def __init__(self, span: Span, rate: int, snr: float, meter: Meter) -> None:
        self._snr, self._meter = snr, meter
        parts = np.array([passages.parts for passages in passages_of(span, rate, KNEE)])
        counts = parts.max(axis=1) + 1
        self._parts = parts = parts + (np.cumsum(counts) - counts)[:, None]
        self._channels = np.arange(len(counts)).repeat(counts)
        self._peaks = peaks = np.zeros(counts.sum())
        np.maximum.at(peaks, parts.ravel(), meter.peaks.ravel())
        lengths = np.minimum(span.length - span.k * np.arange(span.frames), span.k)
        noise = np.sqrt(self._sums(meter.allowed) / self._sums(np.tile(lengths, len(parts))))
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
        guesses = [
            _first_step(spectra[channel, self._parts[channel] == part], self._noise[part])
            for part, channel in enumerate(self._channels)
        ]
        sizes, slopes = np.array(guesses).T
        tries: list[tuple[bool, int, list[bytes]]] = []
        for _ in range(_REVISIONS):
            # Dividing each part by its own step lets one step, and a rotation, serve them all.
            scale = max((self._peaks / sizes).max(), 1)
            levels = sizes[self._parts] * scale
            blocks = steps.analyse(spectra, splits, levels, Noise(0.0, 0.5 / scale))
            guess = round(-STEPS_PER_OCTAVE * math.log2(scale))
            try:
                quantized, overshoot, errors = self._search(
                    steps, blocks, splits, guess, slopes.mean()
                )
            except LimitError:
                if not tries:
                    raise
                break  # the revised gains went too far
            payloads = [steps.write(block) for block in quantized]
            spare = np.where(np.isfinite(overshoot), overshoot - overshoot.min(initial=1e9), 0)
            astray = self._astray(errors)
            tries.append((astray.min() < -_ASTRAY, sum(map(len, payloads)), payloads))
            if spare.max() < _UNEVEN and np.abs(astray).max() < _ASTRAY:
                break
            change = np.clip(spare[self._channels] + astray, -12, 12) * np.minimum(slopes, 70)
            sizes = sizes * np.exp2(change / STEPS_PER_OCTAVE)
        is_starved, _, best = min(tries)
        return tries[-1][2] if is_starved else best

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

    def _search(
        self, steps: Steps, blocks: list[Any], splits: np.ndarray, step: int, slope: float
    ) -> tuple[list[Any], np.ndarray, np.ndarray]:
        """Secant steps inside a bracket. Whatever it returns has been measured to pass."""
        passing, failing = MIN_STEP - 1, MAX_STEP + 1
        found, previous = None, None
        tries = 0
        while failing - passing > 1:
            tries += 1
            step = min(max(step, passing + 1), failing - 1)
            quantized = [steps.quantize(block, step) for block in blocks]
            decoded = np.concatenate([steps.reconstruct(block) for block in quantized], 1)
            overshoot, errors = self._meter.measure(decoded, splits)
            least = float(overshoot.min())
            if least >= 0:
                passing, found = step, (quantized, overshoot, errors)
                if least <= _CLOSE:
                    break
            else:
                failing = step
            if previous is not None and not (abs(previous[1] - least) < 0.3 and tries < 5):
                fall = previous[1] - least
                slope = (step - previous[0]) / fall if fall and math.isfinite(fall) else math.inf
            previous = step, least
            if math.isfinite(least) and 0 < slope < 8 * _STEPS_PER_DB:
                step += round((least - _CLOSE / 2) * slope)
            else:
                reach = 2 * STEPS_PER_OCTAVE
                step = min(max((passing + failing) // 2, step - reach), step + reach)
        if found is None:
            limit = math.floor(10 * (self._snr + least)) / 10
            raise LimitError(
                f"an SNR of {self._snr:g} dB is out of reach; the limit here is {limit:g} dB"
            )
        return found


def _first_step(spectra: np.ndarray, noise: float) -> tuple[float, float]:
    """A guess at the step that gives this `noise`, and the step codes that cost a decibel there.

    It is reverse water-filling: a coefficient's error is its energy or the step's, if that is less.
    """
    energies = np.square(spectra.ravel()[::7] / np.float64(noise), dtype=np.float64)
    water = slope = 1.0
    for _ in range(4 if energies.any() else 0):
        shares = energies / (energies + water)
        error, slope = water * shares.mean(), max(np.square(shares).sum() / shares.sum(), 0.2)
        water *= min(max(error, 1e-4) ** (-1 / slope), 100)
    return _STEP_OVER_WATER * math.sqrt(water) * noise, _STEPS_PER_DB / slope
