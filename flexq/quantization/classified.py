"""Constrained-entropy coding of classified vectors: the class, then one step for all components."""

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.jit import in_place, kernel
from flexq.quantization import uniform
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.quantization.entropy import index_of
from flexq.quantization.estimator import code_within
from flexq.quantization.uniform import get_index, locate, put_index


class ClassifiedCoder:
    """Codes vectors whose components are GGDs with the `scales` (classes, k) of their class."""

    def __init__(self, weights: np.ndarray, scales: np.ndarray, shape: float) -> None:
        self.class_table = uniform.cumulative(weights)
        self.scales = np.rint(STEPS_PER_OCTAVE * np.log2(scales)).astype(np.int64)
        self.tables = uniform.tables(shape)

    def encode(self, y: np.ndarray, labels: np.ndarray, rate: float) -> tuple[int, bytes]:
        """The step and payload of `y` (n, k) in at most `rate` bits a component."""

        def write(encoder: np.ndarray, step: int) -> None:
            _write(encoder, self.class_table, self.scales, self.tables, y, labels, step)

        return code_within(write, y, rate)

    def decode(self, payload: bytes, count: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The quantized vectors and their labels."""
        decoder, guesses = rc.decoder(payload), uniform.guesses(self.tables)
        return _read(decoder, self.class_table, self.scales, self.tables, guesses, count, step)


@in_place
def _write(
    encoder: np.ndarray,
    class_table: np.ndarray,
    scales: np.ndarray,
    tables: np.ndarray,
    y: np.ndarray,
    labels: np.ndarray,
    step: int,
) -> None:
    per_step = 2.0 ** (-step / STEPS_PER_OCTAVE)
    for n in range(len(y)):
        rc.put_symbol(encoder, class_table, labels[n])
        for i in range(y.shape[1]):
            row, shift = locate(scales[labels[n], i] - step)
            put_index(encoder, tables, row, shift, index_of(y[n, i] * per_step, 0.5))


@kernel
def _read(
    decoder: np.ndarray,
    class_table: np.ndarray,
    scales: np.ndarray,
    tables: np.ndarray,
    guesses: np.ndarray,
    count: int,
    step: int,
) -> tuple[np.ndarray, np.ndarray]:
    y, labels = np.zeros((count, scales.shape[1])), np.zeros(count, np.int64)
    size = 2.0 ** (step / STEPS_PER_OCTAVE)
    for n in range(count):
        labels[n] = rc.get_symbol(decoder, class_table)
        for i in range(y.shape[1]):
            row, shift = locate(scales[labels[n], i] - step)
            y[n, i] = size * get_index(decoder, tables, guesses, row, shift)
    return y, labels
