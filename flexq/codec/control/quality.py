"""The default target: one step, relative to each passage's loudness."""

import numpy as np

from flexq.codec.control.loudness import Levels
from flexq.codec.control.target import Steps
from flexq.codec.transform.channels import EAR_NOISE
from flexq.codec.transform.span import Span

DEFAULT_STEP = -1140


class Quality:
    """A `Target` of constant quality."""

    def __init__(self, span: Span, rate: int) -> None:
        self._levels = Levels(span, rate)

    def rough_steps(self) -> np.ndarray:
        """The steps that shaping usually gives."""
        return self._levels.typical_steps()

    def fit(self, steps: Steps, spectra: np.ndarray, splits: np.ndarray) -> list[bytes]:
        """Every block at the default step."""
        blocks = steps.analyse(spectra, splits, self._levels.levels, EAR_NOISE, self._levels.pauses)
        return [steps.write(steps.quantize(block, DEFAULT_STEP)) for block in blocks]
