"""The orthonormal modulated lapped transform, with frames that may split into shorter ones.

The MLT is a rotation of the samples around each frame boundary (`lap`) and then a DCT-IV of each
frame (`cosine`). A frame with split s is cut into 2**s rows, whose spectra lie one after another.
Two neighbouring rows overlap by the length of the shorter. The signal's two ends do not overlap
anything, so n samples take ceil(n / k) frames.

Kernels call `lap_frames` and `cosine_frames`, with the `tables` of their frame length.
"""

from functools import cache

import numpy as np

from flexq.codec.transform import dct
from flexq.jit import in_place, shared_kernel

EDGE = -1
"""The split of the frame before the first one."""

_SPLITS = 4
_ONE_ROW = np.zeros(1, np.int8)


def transform(signal: np.ndarray, k: int, splits: np.ndarray | None = None) -> np.ndarray:
    """The spectra, float32 (ceil(n / k), k), of a whole signal (n,)."""
    frames = -(-len(signal) // k)
    splits = np.zeros(frames, np.int8) if splits is None else splits
    folded = np.zeros(frames * k, np.float32)
    folded[: len(signal)] = signal
    lap(folded, 0, k, splits, EDGE)
    cosine_frames(folded, folded, splits, tables(k))
    return folded.reshape(frames, k)


def inverse(spectra: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """The inverse of `transform`, padding included."""
    signal = cosine(spectra, splits).reshape(-1)
    lap(signal, 0, spectra.shape[1], splits, EDGE, undo=True)
    return signal


def lap(
    signal: np.ndarray, start: int, k: int, splits: np.ndarray, before: int, undo: bool = False
) -> None:
    """Rotate `signal` in place around the start of each row of the frames from `start` on.

    `before` is the split of the frame that ends at `start`. The last frame may be cut short.
    """
    lap_frames(signal, start, splits, before, tables(k), -1.0 if undo else 1.0)


def lap_at(signal: np.ndarray, boundary: int, overlap: int, undo: bool = False) -> None:
    """`lap` for one boundary, around which `overlap` samples mix."""
    lap_frames(signal, boundary, _ONE_ROW, 0, tables(overlap), -1.0 if undo else 1.0)


def cosine(frames: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """The DCT-IV of each row of `frames` (..., len(splits), k). It is its own inverse."""
    result = np.array(frames, np.float32, order="C")
    cosine_in_place(result, splits)
    return result


def cosine_in_place(frames: np.ndarray, splits: np.ndarray) -> None:
    """`cosine` for contiguous float32 frames that may be overwritten."""
    flat = frames.reshape(-1)
    cosine_frames(flat, flat, splits, tables(frames.shape[-1]))


def sine_window(k: int) -> np.ndarray:
    """(2, k / 2): an unsplit frame's window at each distance inside and outside its boundary."""
    return tables(k)[0, :2]


@cache
def tables(k: int) -> np.ndarray:
    """(split, 6, k / 2): the window at each distance after and before a boundary, and twiddles."""
    result = np.zeros((_SPLITS, 6, k // 2), np.float32)
    for split, table in enumerate(result):
        if half := k >> (split + 1):
            angles = np.pi / 4 * (1 + (np.arange(half) + 0.5) / half)
            table[:, :half] = np.sin(angles), np.cos(angles), *dct.twiddles(2 * half)
    return result


@in_place
def invert(signal: np.ndarray, splits: np.ndarray, tables: np.ndarray) -> None:
    """`inverse`, in place in a flat float32 array."""
    cosine_frames(signal, signal, splits, tables)
    lap_frames(signal, 0, splits, EDGE, tables, -1.0)


@in_place
def lap_frames(
    signal: np.ndarray,
    start: int,
    splits: np.ndarray,
    before: int,
    tables: np.ndarray,
    direction: float,
) -> None:
    """`lap`, which a `direction` of -1.0 undoes."""
    k, sign = 2 * tables.shape[2], np.float32(direction)
    for frame in range(len(splits)):
        split = splits[frame]
        for row in range(1 << split):
            shorter = max(split, before)
            half = k >> (shorter + 1)
            boundary = start + frame * k + row * (k >> split)
            if before != EDGE and boundary + half <= len(signal):
                for at in range(half):
                    right, left = np.uint64(boundary + at), np.uint64(boundary - 1 - at)
                    high, low = tables[shorter, 0, at], sign * tables[shorter, 1, at]
                    a, b = signal[right], signal[left]
                    signal[right], signal[left] = high * a + low * b, high * b - low * a
            before = split


@shared_kernel
def cosine_frames(
    source: np.ndarray, target: np.ndarray, splits: np.ndarray, tables: np.ndarray
) -> None:
    """`cosine`, between flat float32 arrays, which may be one. `splits` repeat to their end.

    A frame with a negative split is left out.
    """
    k = 2 * tables.shape[2]
    work, rows = np.empty(2 * dct.ROWS * k, np.float32), np.empty(dct.ROWS, np.int64)
    for split in range(_SPLITS):
        length, start, frame = k >> split, 0, 0
        while start < len(source):
            count = 0
            while count < dct.ROWS and start < len(source):
                if splits[frame] == split:
                    for lane in range(count, dct.ROWS):  # spare lanes repeat the last row
                        rows[lane] = start
                    start, count = start + length, count + 1
                else:
                    start += k
                if start % k == 0:
                    frame = frame + 1 if frame + 1 < len(splits) else 0
            if count:
                dct.transform(source, target, rows, length, tables[split, 2:], work)
