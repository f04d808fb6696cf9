"""The splits of frames and the turns between channels: "Payloads" in docs/format.md."""

import math
from itertools import accumulate


def read_splits(decoder, frames, largest):
    if largest == 0:
        return [0] * frames
    splits, last = [], 0
    for f in range(frames):
        other = 2**21 if last > 0 or f == 0 else 2**19
        counts = [2**24 - largest * other if s == last else other for s in range(largest + 1)]
        last = decoder.symbol([0, *accumulate(counts)])
        splits.append(last)
    return splits


def read_turns(decoder, channels, bits):
    """A list of (channel, partner, angle)."""
    turns = []
    for c in range(1, channels):
        partner = min(decoder.bits((c - 1).bit_length()), c - 1)
        turns.append((c, partner, math.pi * decoder.bits(bits) / 2**bits))
    return turns


def undo_turns(x, turns):
    """In place, on spectra (channels, frames, k)."""
    for c, p, angle in reversed(turns):
        cos, sin = math.cos(angle), math.sin(angle)
        x[p], x[c] = cos * x[p] - sin * x[c], sin * x[p] + cos * x[c]
