"""From payloads back to samples: parse each block alone, then overlap it with the one before."""

from dataclasses import dataclass

import numpy as np

from flexq.bitstream.header import Header
from flexq.codec import concealment, mlt, modes, payload
from flexq.codec.model import Model
from flexq.codec.samples import to_grid
from flexq.codec.settings import FIXED_RATE_MODES
from flexq.errors import LimitError, StreamError

_LARGEST = 2.0**100  # no encoder writes a coefficient near this, and sums of them stay finite


@dataclass(frozen=True)
class Segment:
    """Decoded frames that are still lapped, (channels, frames * k), of which `length` count."""

    lapped: np.ndarray
    splits: np.ndarray
    length: int


class Stitcher:
    """Undoes the lapping of consecutive segments. It holds back `overlap` samples."""

    def __init__(self, rate: int, channels: int, k: int, is_start: bool = True) -> None:
        self.overlap = k // 2
        self._rate, self._k = rate, k
        self._kept = int(concealment.HISTORY_SECONDS * rate) + self.overlap
        self._tail = np.zeros((channels, self._kept), np.float32)  # history, then the held samples
        self._before = mlt.EDGE if is_start else 0
        self._owed = 0  # held samples that count

    def join(self, segment: Segment) -> np.ndarray:
        """The samples (n, channels) that `segment` completes."""
        signal = np.concatenate([self._tail, segment.lapped], axis=1)
        for channel in signal:
            mlt.lap(channel, self._kept, self._k, segment.splits, self._before, undo=True)
        ready = min(segment.length, segment.lapped.shape[1] - self.overlap)
        samples = signal[:, self._kept - self._owed : self._kept + ready].T
        self._tail = signal[:, -self._kept :].copy()
        self._before, self._owed = int(segment.splits[-1]), segment.length - ready
        return samples

    def conceal(self, length: int) -> Segment:
        """A segment to join in place of `length` lost samples."""
        frames = -(-length // self._k)
        history, held = self._tail[:, : -self.overlap], self._tail[:, -self.overlap :]
        lapped = concealment.continuation(history, held, frames, self._k, self._rate)
        return Segment(lapped, np.zeros(frames, np.int8), length)

    def finish(self) -> np.ndarray:
        """The held samples."""
        owed, self._owed = self._owed, 0
        return self._tail[:, -self.overlap :][:, :owed].T


class Synthesizer(Stitcher):
    """Decodes the blocks of one stream, from block `first_block` on.

    `parse` is the heavy part and may run on any thread; `join` and `conceal` go in order. The
    first and last `overlap` samples of a block also depend on its neighbour.
    """

    def __init__(self, header: Header, model: Model, first_block: int = 0) -> None:
        self._header = header
        mode, rate, channels, variant = header.mode, header.rate, header.channels, header.variant
        if mode in FIXED_RATE_MODES:
            try:
                self._fixed = modes.fixed_rate_coder(mode, model, rate, channels, variant)
            except LimitError as error:
                raise StreamError(f"the header gives frames of {variant} bits: {error}") from error
            k = self._fixed.frame_length
        else:
            self._coder = modes.variable_rate_coder(mode, model, rate, variant)
            k = self._coder.frame_length
        if header.block_length % k:
            raise StreamError("the stream's blocks do not hold whole frames of its model")
        super().__init__(rate, channels, k, first_block == 0)

    def parse(self, data: bytes, length: int) -> Segment:
        """Decode the payload of a block of `length` samples."""
        header, frames = self._header, -(-length // self._k)
        with np.errstate(over="ignore", invalid="ignore"):
            if header.mode in FIXED_RATE_MODES:
                if len(data) != -(-frames * header.variant // 8):
                    raise StreamError("a block has the wrong size for its frames")
                spectra, splits = self._fixed.decode(data, frames)
            else:
                spectra, splits = payload.read(self._coder, data, header.channels, frames)
        if not (spectra.min() > -_LARGEST and spectra.max() < _LARGEST):
            raise StreamError("a block decodes to values that no encoder writes")
        return Segment(mlt.cosine(spectra, splits).reshape(header.channels, -1), splits, length)

    def join(self, segment: Segment) -> np.ndarray:
        """The samples (n, channels) that `segment` completes, as the stream's format holds them."""
        return to_grid(super().join(segment), self._header.sample_format)

    def finish(self) -> np.ndarray:
        """The held samples."""
        return to_grid(super().finish(), self._header.sample_format)
