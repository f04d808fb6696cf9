"""The default target: one step, relative to each passage's loudness.

Above wideband that step is corrected, as one step does not sound equally good on every sound.
"""

import math
from typing import Any

import numpy as np

from flexq.codec.control import strikes
from flexq.codec.control.loudness import Levels
from flexq.codec.control.target import Bands, Steps
from flexq.codec.settings import DEFAULT_QUALITY
from flexq.codec.transform.channels import EAR_NOISE
from flexq.codec.transform.span import Span
from flexq.quantization.constants import STEPS_PER_OCTAVE

DEFAULT_STEP = -1140
_STEPS_PER_QUALITY = 208  # about 5 dB, which puts quality 0 at 3 kb/s for speech
_WIDEBAND, _FULL_BAND = 16_000, 48_000
_DENSE = 72_000  # bits a second for each two channels; sparser sound is not worth any risk
_STEPS_PER_DOUBLING = 300  # of the bits beyond that, at most
_CORRECTIONS = np.array([-250, -125, 0, 140, 280])  # of the step; those between are interpolated
_CLEAN, _ROUGH = 0.2, 0.235  # noisiness: less needs no more bits, and more is likely to be heard
_NOISE = 0.135  # the power of the error, in squared steps
_UNHEARD = 2.5e-6  # of the level's power
_HIGHEST_HZ = 16_000


class Quality:
    """A `Target` of constant `quality`, for a scheme whose frames split up to `max_split`."""

    def __init__(self, span: Span, rate: int, quality: float | None, max_split: int) -> None:
        self._span, self._rate, self._levels = span, rate, Levels(span, rate)
        quality = DEFAULT_QUALITY if quality is None else quality
        self._finer = round(_STEPS_PER_QUALITY * float(quality - DEFAULT_QUALITY))
        self._depths = np.zeros(span.frames)
        if strikes.are_sought(rate, max_split):
            decibels = 20 * math.log10(2) * self._finer / STEPS_PER_OCTAVE
            effort = decibels, 2 ** (min(decibels, 0) / 6)
            self._depths = strikes.depths(span, rate, self._levels.levels, max_split, *effort)
        self.struck: np.ndarray | None = strikes.struck(span, self._depths)

    def rough_steps(self) -> np.ndarray:
        """The steps that shaping usually gives."""
        return self._levels.typical_steps()

    def fit(self, steps: Steps, spectra: np.ndarray, splits: np.ndarray) -> list[bytes]:
        """Every block at the step of the quality."""
        levels = self._levels.levels * np.exp2(-self._depths)
        blocks = steps.analyse(spectra, splits, levels, EAR_NOISE, self._levels.pauses)
        return [
            steps.write(steps.quantize(block, self._default_step(steps, block) - self._finer))
            for block in blocks
        ]

    def _default_step(self, steps: Steps, block: Any) -> int:
        """Coarser for dense sound that is clean, and finer where a speech model leaves it rough."""
        if self._rate <= _WIDEBAND:
            return DEFAULT_STEP
        voiceless = steps.voiceless(block)
        if voiceless == 0:
            return DEFAULT_STEP
        seconds = steps.frames(block) * self._span.k / self._rate
        pairs = max(len(self._span.samples) / 2, 1) * max(self._rate / _FULL_BAND, 1)
        doublings = math.log2(steps.estimate(block, DEFAULT_STEP) / (_DENSE * pairs * seconds))
        if voiceless is not None:
            rough = _step_for(_ROUGH, steps.bands(block)) * voiceless
            dense = _STEPS_PER_DOUBLING * (doublings - 1)
            return DEFAULT_STEP + round(min(max(rough, dense), 0))
        if doublings <= 0:
            return DEFAULT_STEP
        clean = _step_for(_CLEAN, steps.bands(block))
        return DEFAULT_STEP + round(max(min(clean, _STEPS_PER_DOUBLING * doublings), 0))


def _step_for(noisiness: float, bands: Bands) -> float:
    """How much coarser than the default a step gives this `noisiness`, within `_CORRECTIONS`.

    That is the noise's amplitude over the sound's, as a mean over the frames and audible bands.
    """
    edges, powers, ratios = bands
    numbers = np.log1p(np.minimum(edges, _HIGHEST_HZ) / 229)  # Glasberg and Moore's scale
    weights = np.diff(numbers) * np.sqrt(1 + (edges[1:] + edges[:-1]) / 2000)
    squares = _NOISE * np.exp2(2 * (DEFAULT_STEP + _CORRECTIONS) / STEPS_PER_OCTAVE)
    noises = (powers / (1 + ratios / squares[:, None, None, None])).sum(axis=1)
    found = np.sqrt(noises / (powers.sum(axis=0) + _UNHEARD)).mean(axis=1) @ weights
    return float(np.interp(noisiness * weights.sum(), found, _CORRECTIONS))
