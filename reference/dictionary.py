"""Modes `ce` and `cr` in plain Python, written from docs/format-dictionary.md."""

import math
from bisect import bisect_right
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from reference.codes import unfold
from reference.model_file import Arrays
from reference.range_decoder import RangeDecoder

LADDER = [*range(1, 16), *(m << e for e in range(35) for m in range(16, 32))]
CELLS = 8192


def fields(arrays: Arrays) -> dict[str, Any]:
    prefix = "dictionary."
    return {
        name.removeprefix(prefix): array.tolist()
        for name, array in arrays.items()
        if name.startswith(prefix)
    }


def read_ce(
    arrays: Arrays, decoder: RangeDecoder, frames: int, step: int
) -> tuple[np.ndarray, list[int]]:
    """Spectra (frames, k), and for each frame its flag and then any pattern, gain and indices."""
    d = fields(arrays)
    spectra, symbols = np.zeros((frames, len(d["patterns"][0]))), []
    coded, g = False, (step + 9216) // d["gain_step"]
    for frame in spectra:
        coded ^= decoder.symbol([0, 15 << 20, 1 << 24]) == 1
        symbols.append(int(coded))
        if not coded:
            continue
        q = decoder.symbol(d["pattern_table"])
        g += index(decoder, d["gain_table"], 0)
        if not 0 < g < 18432 // d["gain_step"]:
            raise ValueError("a gain is out of range")
        symbols += [q, g]
        for i, scale in enumerate(d["patterns"][q]):
            t = max((scale + g * d["gain_step"] - 9216 - step + 1296) // 32, 0)
            shift = min(max(t // 8 - 7, 0), 50)
            symbols.append(index(decoder, d["tables"][min(t - 8 * shift, 63)], shift))
            frame[i] = symbols[-1] * 2 ** (step / 256)
    return spectra, symbols


def index(decoder: RangeDecoder, table: list[int], shift: int) -> int:
    s = decoder.symbol(table)
    if s == 127:
        return unfold(decoder.bits(decoder.bits(6)))
    return unfold(s) * 2**shift + decoder.bits(shift) - 2**shift // 2


def read_cr(
    arrays: Arrays, payload: bytes, channels: int, frames: int, frame_bits: int
) -> tuple[np.ndarray, list[int]]:
    """Spectra (channels, frames, k), and the digits of each frame and channel in turn."""
    d = fields(arrays)
    patterns, gains = d["patterns"], 18432 // d["gain_step"]
    if len(payload) != (frames * frame_bits + 7) // 8:
        raise ValueError("the payload has the wrong size")
    whole = int.from_bytes(payload, "little")
    spectra, symbols = np.zeros((channels, frames, len(patterns[0]))), []

    @cache
    def levels_of(q: int, bits: int) -> list[int]:
        budget = 16384 * bits - cost(len(patterns)) - cost(gains)
        return levels(patterns[q], d["thresholds"], budget)

    for frame in range(frames):
        for channel in range(channels):
            start = frame_bits * channel // channels
            bits = frame_bits * (channel + 1) // channels - start
            v = (whole >> (frame * frame_bits + start)) % 2**bits
            v, q = divmod(v, len(patterns))
            v, g = divmod(v, gains)
            symbols += [q, g]
            for i, count in enumerate(levels_of(q, bits)):
                v, n = divmod(v, count)
                symbols.append(n)
                if g:
                    scale = 2 ** ((patterns[q][i] + g * d["gain_step"] - 9216) / 256)
                    x = expand(n, count, d["shape"])
                    spectra[channel, frame, i] = x * count / (count + d["loading"]) * scale
    return spectra, symbols


@cache
def cost(x: int) -> int:
    if x % 2 == 0:
        return 16384 + cost(x // 2)
    return (x**16384 - 1).bit_length()


def levels(pattern: list[int], thresholds: list[int], budget: int) -> list[int]:
    def rungs_at(water: int) -> list[int]:
        return [bisect_right(thresholds, water + scale) for scale in pattern]

    def total(rungs: list[int]) -> int:
        return sum(cost(LADDER[rung]) for rung in rungs)

    waters = range(-(2**15), 2**15)
    rungs = rungs_at(waters[bisect_right(waters, budget, key=lambda w: total(rungs_at(w))) - 1])
    spent = total(rungs)
    climbers = [i for i, rung in enumerate(rungs) if rung < len(thresholds)]
    for i in sorted(climbers, key=lambda i: thresholds[rungs[i]] - pattern[i]):
        price = cost(LADDER[rungs[i] + 1]) - cost(LADDER[rungs[i]])
        if spent + price <= budget:
            spent += price
            rungs[i] += 1
    return [LADDER[rung] for rung in rungs]


@cache
def compander(shape: float) -> tuple[float, list[float]]:
    alpha = math.sqrt(math.gamma(3 / shape) / math.gamma(1 / shape))
    weights = [math.exp(-30 * ((j + 0.5) / CELLS) ** shape) for j in range(CELLS)]
    sums = list(accumulate(reversed(weights), initial=0))[::-1]
    return 90 ** (1 / shape) / (CELLS * alpha), [part / sums[0] for part in sums]


def expand(n: int, count: int, shape: float) -> float:
    width, beyond = compander(shape)
    share = (2 * min(n, count - 1 - n) + 1) / count
    j = bisect_right(beyond, -share, key=lambda value: -value) - 1
    x = width * (j + (beyond[j] - share) / (beyond[j] - beyond[j + 1]))
    return -x if 2 * n < count else x
