"""What a target is, and the steps of the pipeline that it runs."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from flexq.codec.transform.channels import Noise


class Bands(NamedTuple):
    """A block's envelope before it is quantized. The last two are (channels, frames, bands)."""

    edges: np.ndarray  # in hertz
    powers: np.ndarray  # where the level is 1
    ratios: np.ndarray  # of each power to its squared step, at step 0


class Steps(Protocol):
    """See `steps.BlockSteps`. Blocks are opaque to a target."""

    def analyse(
        self,
        spectra: np.ndarray,
        splits: np.ndarray,
        levels: np.ndarray,
        noise: Noise,
        pauses: np.ndarray | None = None,
    ) -> list[Any]: ...

    def frames(self, block: Any) -> int: ...

    def voiceless(self, block: Any) -> float | None: ...

    def bands(self, block: Any) -> Bands: ...

    def estimate(self, block: Any, step: int) -> float: ...

    def quantize(self, block: Any, step: int) -> Any: ...

    def reconstruct(self, block: Any) -> np.ndarray: ...

    def write(self, block: Any) -> bytes: ...


class Target(Protocol):
    """What one span is coded to meet. It chooses each frame's level and each block's step."""

    struck: np.ndarray | None
    """Which frames must split as far as they can, if any must."""

    def rough_steps(self) -> np.ndarray:
        """A guess at the quantizer's step (channels, frames), by which splits are chosen."""

    def fit(self, steps: Steps, spectra: np.ndarray, splits: np.ndarray) -> list[bytes]:
        """The payloads of the span's spectra (channels, frames, k)."""
