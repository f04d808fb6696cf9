"""The orthonormal modulated lapped transform, with frames that may split into shorter ones.

The MLT is a rotation of the samples around each frame boundary (`lap`) and then a DCT-IV of each
frame (`cosine`). A frame with split s is cut into 2**s rows, whose spectra lie one after another.
Two neighbouring rows overlap by the length of the shorter. The signal's two ends do not overlap
anything, so n samples take ceil(n / k) frames.
"""

from functools import cache

import numpy as np
import scipy.fftpack

from flexq.jit import kernel

EDGE = -1
"""The split of the frame before the first one."""

_ONE_ROW = np.zeros(1, np.int8)


def transform(signal: np.ndarray, k: int, splits: np.ndarray | None = None) -> np.ndarray:
    """The spectra, float32 (ceil(n / k), k), of a whole signal (n,)."""
    frames = -(-len(signal) // k)
    splits = np.zeros(frames, np.int8) if splits is None else splits
    folded = np.zeros(frames * k, np.float32)
    folded[: len(signal)] = signal
    lap(folded, 0, k, splits, EDGE)
    return cosine(folded.reshape(frames, k), splits)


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
    _lap(signal, start, k, splits, before, _sine_windows(k), np.float32(-1 if undo else 1))


def lap_at(signal: np.ndarray, boundary: int, overlap: int, undo: bool = False) -> None:
    """`lap` for one boundary, around which `overlap` samples mix."""
    lap(signal, boundary, overlap, _ONE_ROW, 0, undo)


def cosine(frames: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """The DCT-IV of each row of `frames` (..., len(splits), k). It is its own inverse."""
    if len(splits) < 2 or splits.min() == splits.max():
        length = frames.shape[-1] >> int(splits[0] if len(splits) else 0)
        return _dct(frames.reshape(-1, length)).reshape(frames.shape)
    result = np.empty_like(frames)
    for split in range(splits.max() + 1):
        chosen = frames[..., splits == split, :]
        rows = chosen.reshape(-1, frames.shape[-1] >> split)
        result[..., splits == split, :] = _dct(rows).reshape(chosen.shape)
    return result


def sine_window(k: int) -> np.ndarray:
    """(2, k / 2): an unsplit frame's window at each distance inside and outside its boundary."""
    return _sine_windows(k)[0]


def _dct(rows: np.ndarray) -> np.ndarray:
    """This is `scipy.fft.dct` without its dispatch, which takes longer than a packet's DCT."""
    return scipy.fftpack.dct(rows, type=4, norm="ortho")


@cache
def _sine_windows(k: int) -> np.ndarray:
    """(split, 2, k / 2): the window's height at each distance after and before a boundary."""
    windows = np.zeros((4, 2, k // 2), np.float32)
    for split in range(len(windows)):
        half = k >> (split + 1)
        angles = np.pi / 4 * (1 + (np.arange(half) + 0.5) / max(half, 1))
        windows[split, :, :half] = np.sin(angles), np.cos(angles)
    return windows


@kernel
def _lap(
    signal: np.ndarray,
    start: int,
    k: int,
    splits: np.ndarray,
    before: int,
    windows: np.ndarray,
    direction: np.float32,
) -> None:
    for frame in range(len(splits)):
        split = splits[frame]
        for row in range(1 << split):
            shorter = max(split, before)
            half = k >> (shorter + 1)
            boundary = start + frame * k + row * (k >> split)
            if before != EDGE and boundary + half <= len(signal):
                right, left = signal[boundary : boundary + half], signal[boundary - half : boundary]
                for at in range(half):
                    mirror = np.uint64(half - 1 - at)
                    high, low = windows[shorter, 0, at], direction * windows[shorter, 1, at]
                    right[at], left[mirror] = (
                        high * right[at] + low * left[mirror],
                        high * left[mirror] - low * right[at],
                    )
            before = split
