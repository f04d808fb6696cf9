"""The scheme of `cr`, constrained resolution: pattern and gain, companding, fixed frames."""

from itertools import pairwise

import numpy as np

from flexq.codec.model.dictionary import Dictionary
from flexq.codec.model.file import Model
from flexq.errors import AudioError, LimitError, StreamError
from flexq.quantization.closed_loop import least_distortion
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.quantization.mixture import HIGHEST_GAIN
from flexq.quantization.resolution import ResolutionCoder, bit_limits

DEFAULT_CRITERION = "closed-loop"
_TRIES = 3  # within 0.05 dB of trying every pattern
_LOUDEST = 2.0 ** (HIGHEST_GAIN / STEPS_PER_OCTAVE)


def frame_bit_limits(model: Model, channels: int) -> tuple[int, int]:
    """The fewest and the most bits that a frame can take."""
    fewest, most = bit_limits(Dictionary.from_model(model))
    return channels * fewest, channels * most


class Cr:
    """A `FixedRateScheme` that shares a frame's bits equally between the channels."""

    max_split, keenness = 0, 1.0

    def __init__(
        self, model: Model, channels: int, frame_bits: int, criterion: str | None = None
    ) -> None:
        fewest, most = frame_bit_limits(model, channels)
        if not fewest <= frame_bits <= most:
            raise LimitError(f"a cr frame takes from {fewest} to {most} bits, not {frame_bits}")
        dictionary = Dictionary.from_model(model)
        self.frame_length = dictionary.frame_length
        self.frame_bits = frame_bits
        self._criterion = criterion or DEFAULT_CRITERION
        edges = [frame_bits * channel // channels for channel in range(channels + 1)]
        coders = {bits: ResolutionCoder(dictionary, bits) for bits in set(np.diff(edges).tolist())}
        self._channels = [(start, coders[end - start]) for start, end in pairwise(edges)]

    def encode(self, spectra: np.ndarray, *_: np.ndarray) -> bytes:
        """Spectra (channels, frames, bins) as frames packed bit to bit."""
        if spectra.size and not max(spectra.max(), -spectra.min()) < _LOUDEST:
            raise AudioError(f"too loud for cr, whose spectra end at {_LOUDEST:.0e} x full scale")
        data = np.zeros(self._size(spectra.shape[1]), np.uint8)
        for (start, coder), vectors in zip(self._channels, spectra, strict=True):
            vectors = np.ascontiguousarray(vectors)
            records = coder.quantize(vectors, *self._select(coder, vectors))
            coder.write(records, data, start, self.frame_bits)
        return data.tobytes()

    def decode(self, payload: bytes, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `encode`."""
        if len(payload) != self._size(frames):
            raise StreamError(
                f"{frames} frames take {self._size(frames)} bytes, not {len(payload)}"
            )
        data = np.frombuffer(bytes(payload), np.uint8)
        spectra = np.zeros((len(self._channels), frames, self.frame_length), np.float32)
        for (start, coder), vectors in zip(self._channels, spectra, strict=True):
            coder.values(coder.read(data, start, self.frame_bits, frames), vectors)
        return spectra, np.zeros(frames, np.int8)

    def decode_packet(self, packet: bytes) -> tuple[np.ndarray, np.ndarray]:
        """`decode` for one frame. It has no bits to spare, so any bytes are a frame."""
        return self.decode(packet, 1)

    def _size(self, frames: int) -> int:
        return -(-frames * self.frame_bits // 8)

    def _select(self, coder: ResolutionCoder, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._criterion == "closed-loop":
            return least_distortion(coder, vectors, _TRIES)
        choice = coder.mixture.select(vectors, self._criterion)
        return choice.patterns, coder.mixture.quantize_gains(choice.log_gains)
