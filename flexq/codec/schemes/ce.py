"""The scheme of `ce`, constrained entropy: pattern and gain, uniform steps, range coding."""

from typing import NamedTuple

import numpy as np

from flexq.codec.model.dictionary import Dictionary
from flexq.codec.model.file import Model
from flexq.codec.schemes.interface import ALL, Wanted
from flexq.codec.transform import peaks
from flexq.quantization.closed_loop import least_lagrangian
from flexq.quantization.entropy import EntropyCoder, Indices

DEFAULT_CRITERION = "ml"
_TRIES = 8  # within 0.05 dB of trying every pattern


class CeAnalysis(NamedTuple):
    """Spectra, and each frame's largest magnitude, pattern and gain."""

    spectra: np.ndarray
    peaks: np.ndarray
    patterns: np.ndarray
    gains: np.ndarray


class Ce:
    """A `VariableRateScheme` that selects patterns and gains by `criterion`."""

    max_split = 0

    def __init__(self, model: Model, criterion: str | None = None) -> None:
        self.frame_length = Dictionary.from_model(model).frame_length
        self._coder = model.cached(_entropy_coder)
        self._criterion = criterion or DEFAULT_CRITERION

    def analyse(self, spectra: np.ndarray, splits: np.ndarray) -> CeAnalysis:
        """Select each frame's pattern and gain."""
        mixture, criterion = self._coder.mixture, self._criterion
        choice = mixture.select(spectra, "ml" if criterion == "closed-loop" else criterion)
        gains = mixture.quantize_gains(choice.log_gains)
        return CeAnalysis(spectra, peaks.of_rows(spectra), choice.patterns, gains)

    def estimate(self, analysis: CeAnalysis, step: int) -> float:
        """Roughly the bits at this step."""
        return self._coder.estimate(analysis.peaks, analysis.patterns, analysis.gains, step)

    def quantize(self, analysis: CeAnalysis, step: int) -> Indices:
        """Round to this step. Closed loop selects the patterns and gains again for it."""
        spectra, _, patterns, gains = analysis
        if self._criterion == "closed-loop":
            patterns, gains = least_lagrangian(self._coder, spectra, step, _TRIES)
        return self._coder.quantize(spectra, patterns, gains, step)

    def reconstruct(self, quantized: Indices) -> np.ndarray:
        """The spectra that the indices stand for."""
        return quantized.values(np.float32)

    def write(self, encoder: np.ndarray, quantized: Indices) -> None:
        """Append patterns, gains and indices."""
        quantized.write(encoder)

    def read(
        self, decoder: np.ndarray, splits: np.ndarray, step: int, wanted: Wanted = ALL
    ) -> np.ndarray:
        """Decode spectra."""
        return self.reconstruct(self._coder.read(decoder, len(splits), step))[wanted.frames]


def _entropy_coder(model: Model) -> EntropyCoder:
    return EntropyCoder(Dictionary.from_model(model), dead_zone=True)
