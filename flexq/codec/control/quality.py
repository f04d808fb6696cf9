"""The default target: one step, relative to each passage's loudness.

Above wideband that step is corrected, as one step does not sound equally good on every sound.
"""

import math
from typing import Any

import numpy as np

from flexq.codec.control import strikes
from flexq.codec.control.loudness import Levels
from flexq.codec.control.target import Steps
from flexq.codec.settings import DEFAULT_QUALITY
from flexq.codec.transform.channels import EAR_NOISE
from flexq.codec.transform.span import Span
from flexq.quantization.constants import STEPS_PER_OCTAVE

DEFAULT_STEP = -1140
_STEPS_PER_QUALITY = 208  # about 5 dB, which puts quality 0 at 3 kb/s for speech
_WIDEBAND, _FULL_BAND = 16_000, 48_000
_VOICELESS_STEPS = 250  # finer; the steps of a speech model leave much to the texture of a voice
_DENSE = 84_000  # bits a second for each two channels; from here on, sound hides more of its noise
_STEPS_PER_DOUBLING = 280  # of the bits beyond that, which then grow by only a fifth


class Quality:
    """A `Target` of constant `quality`, for a scheme whose frames split up to `max_split`."""

    def __init__(self, span: Span, rate: int, quality: float | None, max_split: int) -> None:
        self._span, self._rate, self._levels = span, rate, Levels(span, rate)
        quality = DEFAULT_QUALITY if quality is None else quality
        self._finer = round(_STEPS_PER_QUALITY * float(quality - DEFAULT_QUALITY))
        self._depths = np.zeros(span.frames)
        if rate > _WIDEBAND and max_split:
            decibels = 20 * math.log10(2) * self._finer / STEPS_PER_OCTAVE
            self._depths = strikes.depths(span, rate, self._levels.levels, max_split, decibels)
        self.struck: np.ndarray | None = self._depths > 0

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
        """Finer where a speech model codes no voice, and coarser where the sound is dense."""
        if self._rate <= _WIDEBAND:
            return DEFAULT_STEP
        step, voiceless = DEFAULT_STEP, steps.voiceless(block)
        if voiceless == 0:
            return step
        step -= round(_VOICELESS_STEPS * (voiceless or 0))
        seconds = steps.frames(block) * self._span.k / self._rate
        pairs = max(len(self._span.samples) / 2, 1) * max(self._rate / _FULL_BAND, 1)
        doublings = math.log2(max(steps.estimate(block, step) / (_DENSE * pairs * seconds), 1))
        step += round(_STEPS_PER_DOUBLING * doublings)
        return step if voiceless is None else min(step, DEFAULT_STEP)
