"""The largest magnitudes of float32 rows, in one pass and without a copy."""

import numpy as np

from flexq.jit import kernel


@kernel
def of_rows(rows: np.ndarray) -> np.ndarray:
    """float32 (n,) for `rows` (n, length). A row that holds a NaN gives NaN."""
    bits, peaks = rows.view(np.int32), np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        peak = np.int32(0)
        for at in range(bits.shape[1]):  # magnitudes sort as their bits do
            peak = max(peak, np.int32(bits[row, at] & 0x7FFFFFFF))
        peaks[row] = peak
    return peaks.view(np.float32)


def of_frames(frames: np.ndarray) -> np.ndarray:
    """float64 (channels, frames) for `frames` (channels, frames, k)."""
    return np.array([of_rows(channel) for channel in frames], np.float64)


def of_all(values: np.ndarray) -> float:
    """The largest magnitude in a float32 array of any shape."""
    row = values.reshape(1, -1)
    is_usual = row.flags.carray  # any other kind would take a compiled form of its own
    return of_rows(row if is_usual else row.copy()).item()
