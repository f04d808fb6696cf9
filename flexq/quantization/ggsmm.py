"""The generalized Gaussian scaled mixture model (section IV-B) as an estimator."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from flexq.bitstream import range_coder as rc
from flexq.errors import UsageError
from flexq.quantization import closed_loop, resolution, theory
from flexq.quantization.alternation import Alternation, alternate, check_settings
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.quantization.entropy import EntropyCoder
from flexq.quantization.estimator import Estimator, as_vectors, check_request, code_within
from flexq.quantization.mixture import (
    HIGHEST_GAIN,
    MAX_GAIN_STEP,
    MIN_GAIN_STEP,
    ScaledMixture,
    best_gain_step,
)


@dataclass(eq=False)
class GGSMM(Estimator):
    """Each vector is one of `patterns` patterns of standard deviations times its own gain.

    `criterion` ("ml", "cr-mdl" or "mdi") trains the patterns and selects among them; "mdi" adds
    `index_weight` times the index's code length. `gain_step` is the gain's resolution in dB, by
    default the best in theory. `low_rate` turns on the codec's corrections for coarse quantizers:
    a dead zone, and allocation and companding fitted to few levels. Without it the quantizers are
    the paper's.

    Fitting sets `patterns_` (Q, k), each with a geometric mean of 1, and `costs_`, the criterion
    in dB after each of at most `passes` passes. The data should have zero mean.
    """

    patterns: int = 64
    shape: float = 1.0
    criterion: str = "ml"
    index_weight: float = 1.0
    gain_step: float | None = None
    low_rate: bool = False
    passes: int = 60
    seed: int = 0

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Train the patterns on the rows of X."""
        vectors = as_vectors(X)
        k = vectors.shape[1]
        check_settings(self.patterns, k, self.shape, self.criterion)
        gain_step = best_gain_step(k, self.shape, self.criterion)
        if self.gain_step is not None:
            units = STEPS_PER_OCTAVE / (20 * math.log10(2))
            if not MIN_GAIN_STEP <= self.gain_step * units <= MAX_GAIN_STEP:
                raise UsageError(f"the gain step must be from 0.1 to 24 dB, not {self.gain_step}")
            gain_step = round(self.gain_step * units)
        # Gains have a wide but fixed range, so the data are brought to its middle.
        self._unit = 2.0 ** math.frexp(np.abs(vectors).mean())[1]
        scaled = (vectors / self._unit).astype(np.float32)
        rng = np.random.default_rng(self.seed)
        state = Alternation.seeded(
            scaled, self.patterns, self.shape, self.criterion, rng, self.index_weight
        )
        state, sums, self.costs_ = alternate(
            state, lambda state: state.statistics(scaled), self.passes, rng
        )
        self._mixture = mixture = ScaledMixture.build(
            state.log_patterns, self.shape, sums.counts, gain_step, sums.gain_change, self.low_rate
        )
        self._entropy_coder = EntropyCoder(mixture, dead_zone=self.low_rate)
        self.patterns_ = np.exp2(mixture.patterns / STEPS_PER_OCTAVE)
        return self._fitted(k, mixture.patterns, mixture.gain_table, mixture.thresholds)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's pattern."""
        return self._select(self._scaled(X))[0]

    def scales(self, X: ArrayLike) -> np.ndarray:
        """The standard deviations (n, k) that code each row: its pattern times its coded gain."""
        return self._scales(*self._select(self._scaled(X))) * self._unit

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The logarithm of eq. 42 at each row of X, given its pattern and gain."""
        return theory.log_likelihoods(self._vectors(X), self.scales(X), self.shape)

    def zero_rate_distortion(self, X: ArrayLike, constraint: str = "ce") -> float:
        """Eq. 43 for X, with the side information that `encode` really spends."""
        check_request(1, constraint)
        y = self._scaled(X)
        patterns, gains = self._select(y)
        scales = self._scales(patterns, gains)
        if constraint == "ce":
            psi = theory.psi_ce(y, scales, self.shape)
            side_bits = self._entropy_coder.side_bits(patterns, gains)
        else:
            psi = theory.psi_cr(y, scales, self.shape)
            side_bits = resolution.side_bits(self._mixture)
        return theory.zero_rate_distortion(psi, side_bits, y.shape[1]) * self._unit**2

    def predicted_distortion(self, X: ArrayLike, rate: float, constraint: str = "ce") -> float:
        """The mean squared error that eq. 34 predicts for X at `rate` bits a component in all."""
        return self.zero_rate_distortion(X, constraint) * 4.0**-rate

    def encode(self, X: ArrayLike, rate: float, constraint: str = "ce", tries: int = 0) -> bytes:
        """X in `rate` bits a component, side information included, and a 13-byte header.

        Under "ce" that rate is the mean, and under "cr" it holds for every vector. With `tries`,
        selection is closed-loop: that many patterns are tried on the real quantizer.
        """
        check_request(rate, constraint)
        if tries < 0:
            raise UsageError(f"tries cannot be negative, as {tries} is")
        y = self._scaled(X)
        if constraint == "ce":
            return self._seal("ce", len(y), *self._encode_ce(y, rate, tries))
        bits = math.floor(rate * y.shape[1])
        coder = resolution.ResolutionCoder(self._mixture, bits)
        side = closed_loop.least_distortion(coder, y, tries) if tries else self._select(y)
        data = np.zeros(-(-len(y) * bits // 8), np.uint8)
        coder.write(coder.quantize(y, *side), data, 0, bits)
        return self._seal("cr", len(y), bits, data.tobytes())

    def _encode_ce(self, y: np.ndarray, rate: float, tries: int) -> tuple[int, bytes]:
        coder, open_loop = self._entropy_coder, self._select(y)

        def write(encoder: np.ndarray, step: int) -> None:
            side = closed_loop.least_lagrangian(coder, y, step, tries) if tries else open_loop
            coder.quantize(y, *side, step).write(encoder)

        return code_within(write, y, rate)

    def _decode(self, constraint: str, count: int, setting: int, payload: bytes) -> np.ndarray:
        if constraint == "ce":
            y = self._entropy_coder.read(rc.decoder(payload), count, setting).values()
        else:
            coder = resolution.ResolutionCoder(self._mixture, setting)
            y = np.zeros((count, self.n_features_in_))
            coder.values(coder.read(np.frombuffer(payload, np.uint8), 0, setting, count), y)
        return y * self._unit

    def _scaled(self, X: ArrayLike) -> np.ndarray:
        y = self._vectors(X) / self._unit
        if np.abs(y).max() >= 2 ** (HIGHEST_GAIN / STEPS_PER_OCTAVE):
            raise UsageError("X is over 10^10 times as large as the training data")
        return y

    def _select(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        choice = self._mixture.select(y, self.criterion, self.index_weight)
        return choice.patterns, self._mixture.quantize_gains(choice.log_gains)

    def _scales(self, patterns: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return self.patterns_[patterns] * self._mixture.gain_values[gains, None]
