"""What the pipeline asks of a coefficient coder. A mode picks one.

`spectra` are MLT coefficients, float32 (frames, bins), and `splits` say into how many short
transforms each frame is cut, as log2, int8 (frames,). Coders are called from several threads.
"""

from typing import Protocol

import numpy as np

STEPS_PER_OCTAVE = 256
"""A step code `step` stands for the quantizer step 2 ** (step / STEPS_PER_OCTAVE)."""

MIN_STEP, MAX_STEP = -20 * STEPS_PER_OCTAVE, 12 * STEPS_PER_OCTAVE - 1
"""The pipeline scales audio by its peak or its loudness, so these reach every useful rate."""


class Quantized(Protocol):
    """One channel of one block, quantized."""

    def write(self, encoder: np.ndarray) -> None:
        """Append side information and indices to a range encoder."""

    def spectra(self) -> np.ndarray:
        """What `VariableRateCoder.read` will return."""


class Analysis(Protocol):
    """What the encoder works out once for one channel of one block, whatever the step."""

    def estimate(self, step: int) -> float:
        """Roughly the bits at this step. Far cheaper than coding, and falling as the step grows."""

    def quantize(self, step: int) -> Quantized:
        """Quantize at this step."""


class VariableRateCoder(Protocol):
    """Codes one channel of a block at a step that rate control chooses."""

    frame_length: int
    max_split: int

    def analyse(self, spectra: np.ndarray, splits: np.ndarray) -> Analysis:
        """Do the work that does not depend on the step."""

    def read(self, decoder: np.ndarray, splits: np.ndarray, step: int) -> np.ndarray:
        """Decode spectra from a range decoder. Any bytes give finite values or a StreamError."""


class FixedRateCoder(Protocol):
    """Codes each frame, all channels together, in `frame_bits` bits that parse alone.

    Its constructor raises LimitError for a `frame_bits` that it cannot work with.
    """

    frame_length: int
    frame_bits: int
    max_split: int

    def encode(self, spectra: np.ndarray, splits: np.ndarray) -> bytes:
        """Spectra (channels, frames, bins) at full scale 1, as frames packed bit to bit."""

    def decode(self, payload: bytes, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `encode`."""
