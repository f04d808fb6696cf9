"""Choosing where frames split into shorter transforms, and sending the choice."""

import math

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.jit import kernel, reordered

_SHORT_PENALTY = 0.02  # per halving: short rows make poorer contexts
_SWITCH_PENALTY = 0.01  # of the two frames' bits: a long frame beside a short one loses overlap
_SWITCH_BITS = 3.0
_UNEVEN, _ABRUPT = 0.2, 0.8  # the unevenness from which a live frame splits once, and twice
_CHANGE = rc.TOTAL // 8  # the count of each split other than the last frame's


@kernel
def proxy_bits(spectra: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """About 1/2 log2(1 + (x / step)**2), summed over each frame. `steps` is (frames,)."""
    frames, k = spectra.shape
    bits = np.empty(frames)
    terms = np.empty(k, np.float32)
    logs = terms.view(np.int32)  # a float's bits are a piecewise linear log2
    for frame in range(frames):
        row, scale = spectra[frame], np.float32(1 / steps[frame])
        for at in range(k):
            terms[at] = np.float32(1) + (row[at] * scale) * (row[at] * scale)
        total = 0
        for at in range(k):
            total += logs[at]
        bits[frame] = (total / (1 << 23) - 127 * k) / 2
    return bits


@kernel
def choose(bits: np.ndarray) -> np.ndarray:
    """The splits, int8 (frames,), of least cost, given each frame's `bits` (splits, frames)."""
    options, frames = bits.shape
    totals = np.zeros((frames + 1, options))
    sources = np.zeros((frames, options), np.int8)
    for frame in range(frames):
        for split in range(options):
            least = np.inf
            for before in range(options):
                change = _SWITCH_BITS + _SWITCH_PENALTY * abs(split - before) * bits[0, frame]
                cost = totals[frame, before] + (change if before != split else 0)
                if cost < least:
                    least, sources[frame, split] = cost, before
            totals[frame + 1, split] = least + bits[split, frame] * (1 + _SHORT_PENALTY * split)
    splits = np.empty(frames, np.int8)
    split = 0
    for other in range(options):
        split = other if totals[frames, other] < totals[frames, split] else split
    for frame in range(frames - 1, -1, -1):
        splits[frame] = split
        split = sources[frame, split]
    return splits


@kernel
def foresee(
    samples: np.ndarray, start: int, stop: int, k: int, frames: int, max_split: int, keenness: float
) -> np.ndarray:
    """`foresee_one` for each frame. `samples` begin half a frame early."""
    splits = np.empty(frames, np.int8)
    for frame in range(frames):
        splits[frame] = foresee_one(samples, frame * k, start, stop, k, max_split, keenness)
    return splits


@kernel
def foresee_one(
    samples: np.ndarray, at: int, start: int, stop: int, k: int, max_split: int, keenness: float
) -> int:
    """A split for live coding, from half a frame before its frame to three quarters into it.

    That stretch of `samples` (channels, n) begins `at`, and is padding outside `start` to `stop`.
    A frame splits when its energy is uneven over time, DC apart: the measure is log2 of the
    arithmetic over the geometric mean, times `keenness`.
    """
    if not max_split:
        return 0
    energies = np.zeros((2, 10))
    for channel in range(len(samples)):
        row = samples[channel]
        dc = _mean(row[max(at, start) : min(at + 10 * k // 8, stop)])
        for eighth in range(10):
            first = at + eighth * k // 8
            plain, bright = _energies(row[max(first, start) : min(first + k // 8, stop)], dc)
            energies[0, eighth] += plain + 1e-60
            energies[1, eighth] += bright + 1e-60
    product = 1.0
    for kind in range(2):
        mean = 0.0
        for eighth in range(10):
            mean += energies[kind, eighth] / 5
        for eighth in range(9):
            product *= (energies[kind, eighth] + energies[kind, eighth + 1]) / mean + 1e-3
    unevenness = -keenness * math.log2(product) / 18
    return min((unevenness > _UNEVEN) + (unevenness > _ABRUPT), max_split)


@reordered
def _mean(samples: np.ndarray) -> float:
    total = 0.0
    for at in range(len(samples)):
        total += samples[at]
    return total / max(len(samples), 1)


@reordered
def _energies(samples: np.ndarray, dc: float) -> tuple[float, float]:
    """Those of all but the first sample, and of their differences."""
    plain, bright, later = 0.0, 0.0, samples[1:]
    for at in range(len(later)):
        value, change = later[at] - dc, np.float64(later[at] - samples[at])
        plain, bright = plain + value * value, bright + change * change
    return plain, bright


@kernel
def code(coder: np.ndarray, decoding: bool, splits: np.ndarray, max_split: int) -> None:
    """Encode `splits`, or decode into it. A split tends to repeat the one before."""
    cumulative = np.empty(max_split + 2, np.int64)
    last = 0
    for frame in range(len(splits)):
        change = _CHANGE if last or not frame else _CHANGE // 4
        for split in range(max_split + 2):
            above = rc.TOTAL - change * (max_split + 1 - split)
            cumulative[split] = above if split > last else change * split
        if decoding:
            splits[frame] = rc.get_symbol(coder, cumulative)
        else:
            rc.put_symbol(coder, cumulative, splits[frame])
        last = splits[frame]
