"""Fitting a span to an SNR that holds for each channel of the audio as it is finally written.

The MLT is orthonormal, so the spans' signal and error energies add up to the file's. A span that
meets the SNR on its own energies therefore needs nothing from its neighbours.
"""

import math
from typing import Any

import numpy as np

from flexq.codec.control.target import Steps
from flexq.codec.modes.interface import MAX_STEP, MIN_STEP
from flexq.codec.samples import grid_step, to_grid
from flexq.codec.transform import mlt
from flexq.codec.transform.span import Span
from flexq.errors import LimitError
from flexq.quantization.constants import STEPS_PER_OCTAVE

_MARGIN = 0.001  # dB, for decoders whose floats round differently
_CLOSE = 0.03  # dB of overshoot at which the search stops
_UNEVEN = 0.3  # dB of overshoot in a channel at which the channels' gains are revised
_REVISIONS = 3
_STEP_OVER_WATER = 1.7
_FLOAT32_ERROR = 2.0**-48  # of the energy: what wider samples have lost before they are coded
_FINEST_NOISE = 2.0**-17  # of a channel's peak, as a guide to its gain; finer steps stay in reach
_CONSTANT = 1e-11  # the error allowed in a constant, as a share of its energy
_STEPS_PER_DB = STEPS_PER_OCTAVE / (20 * math.log10(2))


class _Meter:
    """Measures a span's error against what each channel is allowed."""

    def __init__(self, span: Span, snr: float, sample_format: str) -> None:
        self._span, self._format = span, sample_format
        unsplit = np.zeros(span.frames, np.int8)
        half = span.k // 2
        present = np.zeros_like(span.samples[:1])
        real = slice(half if span.is_first else 0, half + span.length if span.is_last else None)
        present[:, real] = 1
        constant = span.folded(unsplit, present).ravel().astype(np.float64)
        self.allowed, self._lost = np.empty((2, len(span.samples)))
        is_exact = sample_format in ("int16", "int24")
        channels, constant_energy = span.folded(unsplit), _energy(constant)
        for at, folded in enumerate(channels):
            signal = folded.ravel().astype(np.float64)
            energy = _energy(signal)
            signal -= constant * (np.einsum("n,n", signal, constant) / constant_energy)
            self.allowed[at] = _energy(signal) / 10 ** ((snr + _MARGIN) / 10)
            self._lost[at] = 0 if is_exact else _FLOAT32_ERROR * energy
            if np.ptp(span.samples[at, real]) == 0:
                # A constant has no SNR. It is kept exactly, or as nearly as float32 allows.
                self.allowed[at] = 0 if is_exact else _CONSTANT * energy
        self._outer = channels[:, [0, -1]]

    def overshoot(self, spectra: np.ndarray, splits: np.ndarray) -> np.ndarray:
        """By how many dB each channel of the decoded `spectra` beats the target."""
        span, half = self._span, self._span.k // 2
        first = 0 if span.is_first else half
        last = span.length - (0 if span.is_last else half)
        errors = self._lost.copy()
        for at, channel in enumerate(spectra):
            decoded = mlt.inverse(channel, splits)
            written = to_grid(decoded[first:last], self._format)
            errors[at] += _energy(written - span.samples[at, half + first : half + last])
            if not span.is_first:
                errors[at] += self._shared_error(decoded[:half] - self._outer[at, 0, :half])
            if not span.is_last:
                errors[at] += self._shared_error(decoded[-half:] - self._outer[at, 1, half:])
        return np.where(
            errors > 0, 10 * np.log10((self.allowed + 1e-300) / (errors + 1e-300)), np.inf
        )

    def _shared_error(self, error: np.ndarray) -> float:
        """A bound on what `error` becomes once it is mixed with the next span's and rounded.

        Rounding at most doubles an error, and removes one under half a step. Of each two errors
        that mix, the larger is charged for both.
        """
        step = grid_step(self._format)
        return 8 * _energy(error[np.abs(error) >= 0.35 * step]) if step else _energy(error)


class Snr:
    """A `Target` of `snr` dB, on samples of `sample_format`."""

    def __init__(self, span: Span, snr: float, sample_format: str) -> None:
        self._snr, self._frames = snr, span.frames
        self._meter = _Meter(span, snr, sample_format)
        self._peaks = peaks = np.abs(span.samples).max(axis=1).astype(np.float64)
        noise = np.maximum(np.sqrt(self._meter.allowed / span.length), _FINEST_NOISE * peaks)
        self._noise = np.maximum(np.where(peaks > 0, noise, noise.max()), 1e-37)

    def rough_steps(self) -> np.ndarray:
        """Twice the noise that each channel is allowed."""
        return np.repeat(2 * self._noise[:, None], self._frames, 1)

    def fit(self, steps: Steps, spectra: np.ndarray, splits: np.ndarray) -> list[bytes]:
        """The payloads at the coarsest step that meets the SNR."""
        noise = self._noise
        best: list[bytes] | None = None
        for _ in range(_REVISIONS):
            # Dividing each channel by its noise lets one step, and a rotation, serve them all.
            scale = max((self._peaks / noise).max(), 1)
            blocks = steps.analyse(spectra, splits, noise * scale)
            level, slope = _water_level(spectra, noise)
            guess = round(STEPS_PER_OCTAVE * math.log2(level / scale))
            try:
                quantized, overshoot = self._search(steps, blocks, splits, guess, slope)
            except LimitError:
                if best is None:
                    raise
                break  # the revised gains went too far
            payloads = [steps.write(block) for block in quantized]
            if best is None or sum(map(len, payloads)) < sum(map(len, best)):
                best = payloads
            spare = np.where(np.isfinite(overshoot), overshoot - overshoot.min(initial=1e9), 0)
            if spare.max() < _UNEVEN:
                break
            noise = noise * 10 ** (np.minimum(spare, 12) / 16)
        assert best is not None
        return best

    def _search(
        self, steps: Steps, blocks: list[Any], splits: np.ndarray, step: int, slope: float
    ) -> tuple[list[Any], np.ndarray]:
        """Secant steps inside a bracket. Whatever it returns has been measured to pass."""
        passing, failing = MIN_STEP - 1, MAX_STEP + 1
        found, previous = None, None
        tries = 0
        while failing - passing > 1:
            tries += 1
            step = min(max(step, passing + 1), failing - 1)
            quantized = [steps.quantize(block, step) for block in blocks]
            decoded = np.concatenate([steps.reconstruct(block) for block in quantized], 1)
            overshoot = self._meter.overshoot(decoded, splits)
            least = float(overshoot.min())
            if least >= 0:
                passing, found = step, (quantized, overshoot)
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


def _water_level(spectra: np.ndarray, noise: np.ndarray) -> tuple[float, float]:
    """A first guess at the step over `noise`, and the step codes that cost a decibel there.

    It is reverse water-filling: a coefficient's error is its energy or the step's, if that is less.
    """
    sample = spectra.reshape(len(spectra), -1)[:, ::7] / noise[:, None]
    energies = np.square(sample[sample.any(axis=1)]).ravel()
    water = slope = 1.0
    for _ in range(4 if len(energies) else 0):
        shares = energies / (energies + water)
        error, slope = water * shares.mean(), max(_energy(shares) / shares.sum(), 0.2)
        water *= min(max(error, 1e-4) ** (-1 / slope), 100)
    return _STEP_OVER_WATER * math.sqrt(water), _STEPS_PER_DB / slope


def _energy(signal: np.ndarray) -> float:
    wide = signal.astype(np.float64, copy=False)
    return float(np.einsum("n,n", wide, wide))
