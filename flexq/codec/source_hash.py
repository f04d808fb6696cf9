"""The hash of a stream's source, by which the stream can be matched to its original."""

import numpy as np
import xxhash

from flexq.codec.samples import PCM_BITS, as_float, to_integers

_WORDS = {"int16": "<i2", "int24": "<i4", "int32": "<i4", "float32": "<f4", "float64": "<f8"}
_PIECE = 1 << 15  # samples converted at a time, which stay in the processor's cache


class SourceHash:
    """XXH3 of samples as `sample_format` holds them, whatever their type and chunks.

    "The source hash" in docs/format-container.md defines it.
    """

    def __init__(self, sample_format: str) -> None:
        self._bits, self._word = PCM_BITS.get(sample_format), np.dtype(_WORDS[sample_format])
        self._float = np.float64 if sample_format in ("int32", "float64") else np.float32
        self._spare_bits = 8 * self._word.itemsize - self._bits if self._bits else 0
        self._state = xxhash.xxh3_64()

    def update(self, samples: np.ndarray) -> None:
        """Take the next samples, (frames, channels)."""
        length = _PIECE // samples.shape[1]
        for first in range(0, len(samples), length):
            self._state.update(self._words(samples[first : first + length]).data)

    def digest(self) -> bytes:
        """The hash of all samples so far."""
        return self._state.digest()

    def _words(self, samples: np.ndarray) -> np.ndarray:
        if samples.dtype != self._word or self._spare_bits:
            samples = samples if samples.dtype.kind == "f" else as_float(samples, self._float)
            if self._bits:
                samples = to_integers(samples, self._bits, self._word)
                samples = samples << self._spare_bits if self._spare_bits else samples
        return np.ascontiguousarray(samples, self._word)
