"""What the pipeline asks of a scheme.

`spectra` are MLT coefficients, float32 (frames, bins), and `splits` say into how many short
transforms each frame is cut, as log2, int8 (frames,). A scheme keeps no state, so several threads
can call it at once.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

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
    keenness: float  # to split, as in `splitting.foresee_one`

    def encode(self, spectra: np.ndarray, splits: np.ndarray, memory: np.ndarray) -> bytes:
        """Spectra (channels, frames, bins) at full scale 1, as frames packed bit to bit.

        `memory` is `np.zeros(1)` at first. A scheme may note there what speeds up the next call.
        """

    def decode(self, payload: bytes, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `encode`."""

    def decode_packet(self, packet: bytes) -> tuple[np.ndarray, np.ndarray] | None:
        """`decode` for one frame, or None if the packet shows that it is of another kind."""
