"""What the encoder and decoder ask of a mode, and what the pipeline asks of a scheme.

`spectra` are MLT coefficients, float32 (frames, bins), and `splits` say into how many short
transforms each frame is cut, as log2, int8 (frames,). Modes and schemes keep no state, so several
threads can call them at once.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from flexq.bitstream.header import Header
from flexq.codec.transform.span import Span, SpanCutter
from flexq.quantization.constants import STEPS_PER_OCTAVE

MIN_STEP, MAX_STEP = -20 * STEPS_PER_OCTAVE, 12 * STEPS_PER_OCTAVE - 1
"""The pipeline scales audio by its peak or its loudness, so these reach every useful rate."""

MOST_BITS = 160
"""No scheme writes more for a coefficient, escapes and side information included."""


class Wanted(NamedTuple):
    """The `frames` to decode of a channel. Parsing may stop early if it `is_last` in a payload."""

    frames: slice
    is_last: bool


ALL = Wanted(slice(None), False)


class Joiner(Protocol):
    """Turns a stream's segments, in order, into samples (n, channels).

    The first and last `overlap` samples of a block also depend on its neighbour.
    """

    overlap: int

    def join(self, segment: Any) -> np.ndarray:
        """The samples that `segment` completes."""

    def conceal(self, length: int) -> Any:
        """A segment to join in place of `length` lost samples."""

    def finish(self) -> np.ndarray:
        """The samples that were held back."""


class Mode(Protocol):
    """A mode, set up for one stream. It owns the way from samples to payloads and back."""

    header: Header

    def admit(self, samples: np.ndarray) -> np.ndarray:
        """What `samples.shaped` gave, as the array (n, channels) that the cutter takes."""

    def cutter(self) -> SpanCutter:
        """What cuts the audio into spans of whole blocks."""

    def encode(self, span: Span, budget: float | None) -> list[bytes]:
        """The payloads of a span's blocks. `budget` is their bytes, if a bitrate must be met."""

    def decode(self, payload: bytes, length: int, heard: range) -> Any:
        """The segment in a block of `length` samples. Any bytes give one, or a StreamError.

        Once it is joined, only the samples `heard` need be right. They count from the block's
        start, and may lie outside it.
        """

    def joiner(self) -> Joiner:
        """What joins the segments, from any block on."""


class VariableRateScheme(Protocol):
    """Codes one channel of a block at a step that a target chooses.

    What `analyse` and `quantize` return is plain data, which only the scheme looks into.
    """

    frame_length: int
    max_split: int

    def analyse(self, spectra: np.ndarray, splits: np.ndarray) -> Any:
        """Do the work that does not depend on the step."""

    def estimate(self, analysis: Any, step: int) -> float:
        """Roughly the bits at this step. Far cheaper than coding, and falling as the step grows."""

    def quantize(self, analysis: Any, step: int) -> Any:
        """Make every choice at this step."""

    def reconstruct(self, quantized: Any) -> np.ndarray:
        """The spectra that `read` will return."""

    def write(self, encoder: np.ndarray, quantized: Any) -> None:
        """Append side information and indices to a range encoder."""

    def read(
        self, decoder: np.ndarray, splits: np.ndarray, step: int, wanted: Wanted = ALL
    ) -> np.ndarray:
        """Decode the `wanted` spectra. Any bytes give finite values or a StreamError."""


class FixedRateScheme(Protocol):
    """Codes each frame, all channels together, in `frame_bits` bits that parse alone.

    Its constructor raises LimitError for a `frame_bits` that it cannot work with.
    """

    frame_length: int
    frame_bits: int
    max_split: int

    def encode(self, spectra: np.ndarray, splits: np.ndarray, memory: np.ndarray) -> bytes:
        """Spectra (channels, frames, bins) at full scale 1, as frames packed bit to bit.

        `memory` is `np.zeros(1)` at first. A scheme may note there what speeds up the next call.
        """

    def decode(self, payload: bytes, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `encode`."""
