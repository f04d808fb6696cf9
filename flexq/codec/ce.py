"""Mode `ce`, constrained entropy: pattern and gain, uniform steps, range coding."""

from dataclasses import dataclass

import numpy as np

from flexq.codec.dictionary import Dictionary
from flexq.codec.model import Model
from flexq.quantization.closed_loop import least_lagrangian
from flexq.quantization.entropy import EntropyCoder, Indices

DEFAULT_CRITERION = "ml"
_TRIES = 8  # within 0.05 dB of trying every pattern


class CeCoder:
    """A `coder.VariableRateCoder` that selects patterns and gains by `criterion`."""

    max_split = 0

    def __init__(self, model: Model, criterion: str | None = None) -> None:
        self.frame_length = Dictionary.from_model(model).frame_length
        self._coder = model.part(_entropy_coder)
        self._criterion = criterion or DEFAULT_CRITERION

    def analyse(self, spectra: np.ndarray, splits: np.ndarray) -> "_Analysis":
        """Select each frame's pattern and gain. Closed loop selects again at each step."""
        closed_loop = self._criterion == "closed-loop"
        mixture = self._coder.mixture
        choice = mixture.select(spectra, "ml" if closed_loop else self._criterion)
        gains = mixture.quantize_gains(choice.log_gains)
        peaks = np.abs(spectra).max(1)
        return _Analysis(self._coder, spectra, peaks, choice.patterns, gains, closed_loop)

    def read(self, decoder: np.ndarray, splits: np.ndarray, step: int) -> np.ndarray:
        """Decode one channel of a block."""
        return self._coder.read(decoder, len(splits), step).values(np.float32)


def _entropy_coder(model: Model) -> EntropyCoder:
    return EntropyCoder(Dictionary.from_model(model), dead_zone=True)


@dataclass(frozen=True, eq=False)
class _Analysis:
    coder: EntropyCoder
    spectra: np.ndarray
    peaks: np.ndarray
    patterns: np.ndarray
    gains: np.ndarray
    closed_loop: bool

    def estimate(self, step: int) -> float:
        return self.coder.estimate(self.peaks, self.patterns, self.gains, step)

    def quantize(self, step: int) -> "_Quantized":
        patterns, gains = self.patterns, self.gains
        if self.closed_loop:
            patterns, gains = least_lagrangian(self.coder, self.spectra, step, _TRIES)
        return _Quantized(self.coder.quantize(self.spectra, patterns, gains, step))


@dataclass(frozen=True, eq=False)
class _Quantized:
    indices: Indices

    def write(self, encoder: np.ndarray) -> None:
        self.indices.write(encoder)

    def spectra(self) -> np.ndarray:
        return self.indices.values(np.float32)
