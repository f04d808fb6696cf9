"""The level that coding for the ear works relative to, so that it ignores the recording's gain."""

import numpy as np

from flexq.jit import kernel

_SPLIT_STEP = 0.08  # the typical step, for choosing splits, at the span's loudness


class Loudness:
    """The loudness of unsplit spectra (channels, frames, k).

    `level` is their typical frame amplitude. Pauses hardly lower it, and DC does not raise it.
    """

    def __init__(self, spectra: np.ndarray) -> None:
        self._frames = _frame_levels(spectra)
        loudest = self._frames.max(axis=0)
        inner = loudest[1:-2] if len(loudest) > 3 else loudest  # at the ends DC fills all bins
        lowest = 1e-5 * max(float(np.abs(spectra[:, :, 0]).max()), loudest.max(), 1e-25)
        self.level: float = max(float(inner @ inner / (inner.sum() + 1e-300)), lowest)

    def typical_steps(self) -> np.ndarray:
        """Roughly the step (channels, frames) that shaping will give each frame."""
        return _SPLIT_STEP * np.maximum(self._frames, 1e-4 * self.level) ** 0.6 * self.level**0.4


@kernel
def _frame_levels(spectra: np.ndarray) -> np.ndarray:
    """The root mean square of each frame, without the first bin, where DC lies."""
    channels, frames, k = spectra.shape
    levels = np.empty((channels, frames))
    for channel in range(channels):
        for frame in range(frames):
            row = spectra[channel, frame]
            even = odd = 0.0
            for at in range(1, k - 1, 2):
                odd += np.float64(row[at]) ** 2
                even += np.float64(row[at + 1]) ** 2
            levels[channel, frame] = np.sqrt((even + odd + np.float64(row[k - 1]) ** 2) / k)
    return levels
