"""Mode `lossless`: the samples come back exactly. `codec/lossless` has its tools.

It predicts in time. That takes 0.86 to 0.94 of FLAC's bits on the training excerpts, where a
simulated integer MLT under the `waveform` networks takes 0.88 to 0.95. Prediction can also skip
values that never occur, which a transform would mix.
"""

from collections.abc import Sequence

import numpy as np

from flexq.bitstream.header import ONE_BYTE_CODINGS, Header
from flexq.bitstream.records import Block
from flexq.codec import one_byte
from flexq.codec.lossless import block, lock_step
from flexq.codec.pipeline import SPAN_SAMPLES
from flexq.codec.samples import PCM_BITS, as_float, float_type, grid_step, to_grid, to_integers
from flexq.codec.transform.span import Span, SpanCutter
from flexq.errors import AudioError, StreamError
from flexq.vectors.wide import LANES

_WORDS = {"int16": "i2", "int24": "i4", "int32": "i4", "float32": "f4", "float64": "f8"}


class Abutting:
    """A `Joiner` for segments that are already samples. A lost block becomes silence."""

    overlap = 0

    def __init__(self, header: Header) -> None:
        self._channels, self._type = header.channels, float_type(header)

    def join(self, segment: np.ndarray) -> np.ndarray:
        """The segment as it is."""
        return segment

    def conceal(self, length: int) -> np.ndarray:
        """Zeros, as a record kept for measurement should hold no invented sound."""
        return np.zeros((length, self._channels), self._type)

    def finish(self) -> np.ndarray:
        """Nothing is held back."""
        return self.conceal(0)


class Lossless:
    """A `Batching` mode. Samples pass as floats that hold them exactly."""

    batch = LANES

    def __init__(self, header: Header) -> None:
        self.header = header

    def admit(self, samples: np.ndarray) -> np.ndarray:
        """The samples as floats, if the stream's format holds every one of them exactly."""
        coding, sample_format = self.header.coding, self.header.sample_format
        if samples.dtype.kind != "f" and 8 * samples.itemsize <= PCM_BITS.get(coding, 0):
            return as_float(samples, float_type(self.header))
        exact = samples if samples.dtype.kind == "f" else as_float(samples, np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            held = exact.astype(float_type(self.header), copy=False)
            rounded = to_grid(held, sample_format)
            if coding in ONE_BYTE_CODINGS:
                rounded = one_byte.to_floats(one_byte.to_codes(rounded, coding), coding)
            may_be_nan = sample_format not in PCM_BITS
            if rounded is exact or np.array_equal(rounded, exact, equal_nan=may_be_nan):
                return held
        raise AudioError(
            f"the sample format {coding} cannot hold these {samples.dtype} samples exactly; "
            "name one that can, or round them first"
        )

    def cutter(self) -> SpanCutter:
        """Spans of as few blocks as have a channel for each of the predictor's lanes.

        The shortest frames that the cutter knows leave a margin of one sample.
        """
        channels, size = self.header.channels, self.header.block_length
        blocks = min(-(-LANES // channels), SPAN_SAMPLES // (channels * size)) or 1
        return SpanCutter(channels, 2, blocks * size // 2)

    def live_cutter(self) -> SpanCutter:
        """Spans of one block."""
        return SpanCutter(self.header.channels, 2, self.header.block_length // 2)

    def encode(self, span: Span, budget: float | None) -> list[bytes]:
        """The payloads of a span."""
        samples, size = span.samples[:, 1 : 1 + span.length].T, self.header.block_length
        blocks = [_words(self.header, samples[at:][:size]) for at in range(0, span.length, size)]
        return block.write(blocks, self.header.rate)

    def decode(self, payload: bytes, length: int, heard: range) -> np.ndarray:
        """All the samples (length, channels) of a block."""
        return read(self.header, payload, length, self.header.channels)

    def decode_many(self, blocks: Sequence[Block]) -> list[np.ndarray | StreamError]:
        """All the samples of each block, or what is wrong with it."""
        header = self.header
        return lock_step.run(
            [_reading(header, b.payload, b.length, header.channels) for b in blocks]
        )

    def joiner(self) -> Abutting:
        """Blocks do not overlap."""
        return Abutting(self.header)


def write(header: Header, samples: np.ndarray) -> bytes:
    """The payload of floats (n, channels) that the header's format holds exactly."""
    return block.write([_words(header, samples)], header.rate)[0]


def read(header: Header, payload: bytes, length: int, channels: int) -> np.ndarray:
    """The inverse of `write`."""
    (samples,) = lock_step.run([_reading(header, payload, length, channels)])
    if isinstance(samples, StreamError):
        raise samples
    return samples


def _words(header: Header, samples: np.ndarray) -> np.ndarray:
    words, bits = np.dtype(_WORDS[header.sample_format]), PCM_BITS.get(header.sample_format)
    if header.coding == "ulaw":
        samples = one_byte.to_words(samples, "ulaw")
    elif bits:
        samples = to_integers(samples, bits, words)
    return samples.astype(words, copy=False)


def _reading(
    header: Header, payload: bytes, length: int, channels: int
) -> lock_step.Reading[np.ndarray]:
    words = yield from block.read(payload, length, channels, np.dtype(_WORDS[header.sample_format]))
    step = grid_step(header.sample_format)
    if not step:
        return words
    samples = np.multiply(words, step, dtype=float_type(header))
    if header.coding == "ulaw":
        samples[words == one_byte.NEGATIVE_ZERO] = -0.0
    return np.clip(samples, -1, 1 - step, out=samples)
