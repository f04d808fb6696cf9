"""Gains, DC, the splits of frames and the turns between channels: "Payloads" in docs/format.md."""

import math
import struct
from itertools import accumulate
from typing import Any

import numpy as np

from reference.container import require
from reference.range_decoder import RangeDecoder

Turn = tuple[int, int, Any]  # a channel, its partner, and one angle or an array of them


def read_gains(decoder: RangeDecoder, frames: int, may_change: bool) -> list[int]:
    gains, last = [min(decoder.bits(13) - 4032, 2048)] * frames, 0
    while may_change and decoder.bits(1):
        f = decoder.bits((frames - 1).bit_length())
        require(last < f < frames, "gains out of order")
        gains[f:], last = [min(decoder.bits(13) - 4032, 2048)] * (frames - f), f
    return gains


def read_dc(decoder: RangeDecoder) -> float:
    word = 0
    if decoder.bits(1):
        word = decoder.bits(16) << 16
        word += decoder.bits(16) if decoder.bits(1) else 0
    return struct.unpack(">f", word.to_bytes(4, "big"))[0]


def read_splits(decoder: RangeDecoder, frames: int, largest: int) -> list[int]:
    if largest == 0:
        return [0] * frames
    splits, last = [], 0
    for f in range(frames):
        other = 2**21 if last > 0 or f == 0 else 2**19
        counts = [2**24 - largest * other if s == last else other for s in range(largest + 1)]
        last = decoder.symbol([0, *accumulate(counts)])
        splits.append(last)
    return splits


def read_turns(decoder: RangeDecoder, channels: int, bits: int) -> list[Turn]:
    """A list of (channel, partner, angle)."""
    turns = []
    for c in range(1, channels):
        partner = min(decoder.bits((c - 1).bit_length()), c - 1)
        turns.append((c, partner, math.pi * decoder.bits(bits) / 2**bits))
    return turns


def undo_turns(x: np.ndarray, turns: list[Turn]) -> None:
    """In place, on spectra (channels, frames, k)."""
    for c, p, angle in reversed(turns):
        cos, sin = np.cos(angle), np.sin(angle)
        x[p], x[c] = cos * x[p] - sin * x[c], sin * x[p] + cos * x[c]


def read_band_turns(decoder: RangeDecoder, channels: int, k: int, may_differ: bool) -> list[Turn]:
    """A list of (channel, partner, the angle of each bin)."""
    starts = [0, *sorted(n << j for n in (8, 24) for j in range(13) if n << j < k)]
    turns = []
    for c in range(1, channels):
        partner = min(decoder.bits((c - 1).bit_length()), c - 1)
        usual = decoder.bits(10)
        codes = np.full(k, usual)
        if may_differ and decoder.bits(1):
            for start in starts:
                codes[start:] = decoder.bits(10) if decoder.bits(1) else usual
        turns.append((c, partner, math.pi * codes / 2**10))
    return turns


def undo_band_turns(x: np.ndarray, splits: list[int], turns: list[Turn]) -> None:
    """In place, on spectra (channels, frames, k)."""
    k = x.shape[2]
    for f, split in enumerate(splits):
        bins = (np.arange(k) << split) % k
        undo_turns(x[:, f], [(c, p, angles[bins]) for c, p, angles in turns])
