"""The default target: one step, relative to the span's loudness."""

import numpy as np

from flexq.codec.control.loudness import Loudness
from flexq.codec.control.target import Steps
from flexq.codec.transform.span import Span

DEFAULT_STEP = -1140


class Quality:
    """A `Target` of constant quality."""

    def __init__(self, span: Span) -> None:
        self._loudness = Loudness(span.unsplit)

    def rough_steps(self) -> np.ndarray:
        """The steps that shaping usually gives."""
        return self._loudness.typical_steps()

    def fit(self, steps: Steps, spectra: np.ndarray, splits: np.ndarray) -> list[bytes]:
        """Every block at the default step."""
        blocks = steps.analyse(spectra, splits, np.full(len(spectra), self._loudness.level))
        return [steps.write(steps.quantize(block, DEFAULT_STEP)) for block in blocks]
