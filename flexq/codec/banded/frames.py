"""One channel of a block as MLT frames, with a step for each band of each frame.

The frames reach past both ends of the block, so a block needs nothing from its neighbours.
"""

from typing import NamedTuple

import numpy as np
import scipy.fft

from flexq.bitstream import range_coder as rc
from flexq.codec.banded import indices
from flexq.codec.banded.tiles import band_edges
from flexq.codec.lossless import numbers
from flexq.codec.transform import mlt

CODES_PER_OCTAVE = 12
MIN_CODE, MAX_CODE = -160 * CODES_PER_OCTAVE, 48 * CODES_PER_OCTAVE
"""A step is 2 ** (code / CODES_PER_OCTAVE) at full scale 1."""


class Quantized(NamedTuple):
    """The codes of the steps (frames, bands), and the indices (frames, k)."""

    codes: np.ndarray
    indices: np.ndarray


class Frames:
    """The frames of audio at `rate` Hz, which last about 1/32 s."""

    def __init__(self, rate: int) -> None:
        self.k = 2 * -(-rate // 64)
        self.edges = band_edges(self.k, rate, 2 * self.k, is_centred=True)
        self.widths = np.diff(self.edges)

    def count(self, length: int) -> int:
        """How many frames `length` samples take. Frame f is centred on sample f * k."""
        return -(-length // self.k) + 1

    def transform(self, signal: np.ndarray, start: int, length: int) -> np.ndarray:
        """The spectra (frames, k) of `length` samples from `start` on. It reads 2 k beyond."""
        k, frames = self.k, self.count(length)
        folded = signal[start - k : start + frames * k].copy()
        mlt.lap(folded, k // 2, k, _unsplit(frames + 1), 0)
        return _cosine(folded[k // 2 : -k // 2].reshape(frames, k))

    def synthesize(self, spectra: np.ndarray, length: int) -> np.ndarray:
        """The inverse of `transform`."""
        signal = _cosine(spectra).reshape(-1)
        mlt.lap(signal, 0, self.k, _unsplit(len(spectra)), mlt.EDGE, undo=True)
        return signal[self.k // 2 :][:length]

    def quantize(self, spectra: np.ndarray, codes: np.ndarray) -> Quantized:
        """Quantize with the steps that `codes` stand for."""
        return Quantized(codes, indices.search(spectra / self._steps(codes)))

    def reconstruct(self, quantized: Quantized) -> np.ndarray:
        """The spectra that `read` will return."""
        return indices.values(quantized.indices) * self._steps(quantized.codes)

    def write(self, quantized: Quantized) -> bytes:
        """The first frame's codes band by band, each band's changes in time, and the indices."""
        codes = quantized.codes
        encoder = rc.encoder(128 * len(codes) * self.k + 4096)
        numbers.put_series(encoder, numbers.fold(np.diff(codes[0], prepend=0)))
        numbers.put_series(encoder, numbers.fold(np.diff(codes, axis=0).T.ravel()))
        indices.code(encoder, False, quantized.indices)
        return rc.finish(encoder)

    def read(self, data: bytes, length: int) -> np.ndarray:
        """The spectra of `length` samples, from what `write` gave."""
        decoder, frames, bands = rc.decoder(data), self.count(length), len(self.widths)
        first = np.cumsum(numbers.unfold(numbers.get_series(decoder, bands)))
        changes = numbers.unfold(numbers.get_series(decoder, bands * (frames - 1)))
        codes = np.cumsum(np.vstack([first, changes.reshape(bands, -1).T]), axis=0)
        path = np.zeros((frames, self.k), np.int32)
        indices.code(decoder, True, path)
        return self.reconstruct(Quantized(codes, path))

    def _steps(self, codes: np.ndarray) -> np.ndarray:
        steps = np.exp2(np.clip(codes, MIN_CODE, MAX_CODE) / CODES_PER_OCTAVE)
        return np.repeat(steps, self.widths, axis=1)


def _cosine(frames: np.ndarray) -> np.ndarray:
    """`mlt.cosine` in float64, which this mode's finest steps need."""
    return scipy.fft.dct(frames, type=4, norm="ortho")


def _unsplit(frames: int) -> np.ndarray:
    return np.zeros(frames, np.int8)
