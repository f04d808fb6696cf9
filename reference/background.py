"""The noise of pauses: "Background" in docs/format.md."""

import numpy as np

from reference.container import require
from reference.range_decoder import RangeDecoder


def read_background(decoder: RangeDecoder, splits: list[int], k: int, seed: int) -> np.ndarray:
    """What to add to a channel's spectra (frames, k)."""
    frames = len(splits)
    is_noise, f, state = [False] * frames, decoder.gamma(), False
    while f < frames:
        state, run = not state, decoder.gamma()
        require(run > 0, "an empty run")
        is_noise[f:] = [state] * (frames - f)
        f += run
    edges = [0]
    while edges[-1] < k:
        edges.append(min(edges[-1] + max(edges[-1] // 8, 2), k))
    kept = min(decoder.bits(3), len(edges) - 2)
    amplitudes, level = np.zeros(k), decoder.bits(8)
    for band in range(kept, len(edges) - 1):
        if band > kept:
            g = decoder.gamma()
            level = (level + (-(g + 1) // 2 if g % 2 else g // 2)) % 256
        amplitudes[edges[band] : edges[band + 1]] = 2 ** ((level - 192) / 4)
    noise = np.zeros((frames, k))
    for f in np.flatnonzero(is_noise).tolist():
        for i in range(k):
            noise[f, i] = amplitudes[(i << splits[f]) % k] * uniform(seed + f * k + i)
    return noise


def uniform(w: int) -> float:
    for factor in (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35):
        w = w * factor % 2**32
        w ^= w >> 15
    return 3**0.5 * (w - 2**32 * (w >= 2**31)) / 2**31
