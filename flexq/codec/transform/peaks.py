"""The largest magnitudes of float32 rows, in one pass and without a copy."""

import numpy as np

from flexq.jit import in_place, kernel


@in_place
def of_row(row: np.ndarray) -> np.float32:
    """That of `row` (n,), or NaN if it holds one."""
    bits, peak = row.view(np.int32), np.int32(0)
    for at in range(len(bits)):  # magnitudes sort as their bits do
        peak = max(peak, np.int32(bits[at] & 0x7FFFFFFF))
    return np.int32(peak).view(np.float32)


@kernel
def of_rows(rows: np.ndarray) -> np.ndarray:
    """float32 (n,) for `rows` (n, length)."""
    peaks = np.empty(len(rows), np.float32)
    for at in range(len(rows)):
        peaks[at] = of_row(rows[at])
    return peaks


def of_frames(frames: np.ndarray) -> np.ndarray:
    """float64 (channels, frames) for `frames` (channels, frames, k)."""
    return np.array([of_rows(channel) for channel in frames], np.float64)


def of_all(values: np.ndarray) -> float:
    """The largest magnitude in a float32 array of any shape."""
    row = values.ravel()
    is_usual = row.flags.carray  # any other kind would take a compiled form of its own
    return float(of_row(row if is_usual else row.copy()))
