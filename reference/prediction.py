"""The predictor and the densities of docs/format-lossless.md, in integers."""

from bisect import bisect_right
from functools import cache
from itertools import accumulate, pairwise
from math import isqrt

import numpy as np

from reference.notation import Grid, antilog, at, clip, log
from reference.range_decoder import RangeDecoder

SHAPES = [
    (2, 631),
    (3, 1421),
    (4, 2221),
    (5, 3023),
    (7, 4629),
    (11, 7844),
    (19, 14276),
    (64, 50467),
]
PACE = np.repeat([91, 52, 40, 34, 30, 27, 25, 23, 22, 21, 20, 19, 18, 17, 17, 16], 64)
TOP = 2**24 - 256


@cache
def table(shape: int) -> list[int]:
    m, c = SHAPES[shape]
    heights = [2**40 * (4 * c) ** m // (4 * c + (2 * i - 1023) ** 2) ** m for i in range(1024)]
    sums = list(accumulate(heights, initial=0))
    return [(TOP - 4096) * part // sums[-1] + 4 * i for i, part in enumerate(sums)]


class Sampler:
    def __init__(
        self,
        decoder: RangeDecoder,
        shape: int,
        low: int,
        high: int,
        used: list[int],
        tilts: list[int],
    ) -> None:
        self.decoder, self.table, self.low, self.high = decoder, table(shape), low, high
        self.used, self.tilts, self.has_escaped = used, tilts, False

    def edge(self, v: int) -> int:
        j = bisect_right(self.used, v) - 1
        if not 0 <= j < len(self.tilts):
            return 256 * v + 128
        w = 2 ** (6 + self.tilts[j])
        return 256 * self.used[j] + 256 * (self.used[j + 1] - self.used[j]) * w // (w + 64)

    def __call__(self, prediction: int, scale: int) -> int:
        decoder, t, low, high = self.decoder, self.table, self.low, self.high

        def below(v: int) -> int:
            if v <= low or v > high:
                return 0 if v <= low else TOP
            distance = clip(self.edge(v - 1) - prediction, -33 * scale, 33 * scale)
            i, within = divmod(
                clip(((distance * (2**52 // scale)) >> 32) + 2**25, 0, 2**26 - 1), 2**16
            )
            return t[i] + (((t[i + 1] - t[i]) * within) >> 16)

        if decoder.peek() >= TOP:
            decoder.take(TOP, 256)
            self.has_escaped = True
            return min(low + decoder.bits((high - low + 1).bit_length()), high)
        raw = 0 if self.used else max(scale.bit_length() - 16, 0)
        first, count = low >> raw, (high >> raw) - (low >> raw) + 1
        v = (first + decoder.symbol_under(lambda s: below((first + s) << raw), count)) << raw
        return clip(v + decoder.bits(raw), low, high)


class Filter:
    def __init__(self, taps: int, pace: int) -> None:
        self.taps, self.pace, self.weights = taps, pace, np.zeros(taps, np.int64)
        self.out, self.energy, self.mix = 0, 0, 2**15

    def learn(self, h: np.ndarray, usual: int, miss: int, floor: int) -> None:
        """`h` runs backwards in time from now."""
        taps, newest = self.taps, int(h[0])
        inverse = self.pace * 2**32 // (self.energy + taps * floor)
        gain = (clip(newest - self.out, -2 * usual, 2 * usual) * inverse) >> 8
        push = (miss * 200) >> 10
        self.mix = clip(self.mix + (push if self.out > 0 else -push), 0, 2**17)
        self.energy += newest**2 - int(h[taps]) ** 2
        part = ((gain * PACE[:taps]) >> 6).clip(-32767, 32767)
        change = (((h[1 : taps + 1] * part) >> 16) + 1) >> 1
        self.weights = (self.weights + change).clip(-32768, 32767)
        self.out = ((int(self.weights @ h[:taps]) + 2**31) % 2**32 - 2**31) >> 15


def ratio(a: int, b: int, most: int) -> int:
    return (clip(a, -most * b, most * b) * (2**44 // b)) >> 34


def predict(
    sample: Sampler, n: int, extent: int, partner: list[int] | None, differences: int, memory: int
) -> list[int]:
    v = partner or []
    for _ in range(differences):
        v = [b - a for a, b in pairwise(v[:1] + v)]
    v = [clip(value, -(2**26), 2**26) for value in v]
    u: list[int] = []
    x: list[int] = []

    def regressors(t: int) -> list[int]:
        own = [at(u, t - lag) for lag in range(1, 19 if partner else 32)]
        return own + [at(v, t + 4 - lag) for lag in range(31 - len(own))]

    w = [0 if differences else 65536] + [0] * 30
    level = min(32 * extent + 32, 2**34)
    mean, share, lasts = [level] * 4, [2**18] * 4, [0] * differences
    slow, fast, h = Filter(1024, 80), Filter(128, 150), np.zeros(n + 1025, np.int64)
    covariance, ridge = np.zeros((32, 32), np.int64), 320
    for s in range(0, n, 16):
        age, total = (1 + (s >> 2)).bit_length(), 0
        for t in range(s, min(s + 16, n)):
            short = 256 * sum(lasts) + (dot(w, regressors(t)) >> 8)
            prediction = short + (
                (((slow.mix * slow.out + fast.mix * fast.out) >> 12) * level) >> 14
            )
            scale = min((dot(mean, share) >> 20) + 6, 2**34)
            x.append(sample(prediction, scale))
            *lasts, difference = accumulate(lasts, lambda a, b: a - b, initial=x[t])
            u.append(clip(difference, -(2**26), 2**26))

            left, error = (clip(256 * x[t] - p, -(2**36), 2**36) for p in (short, prediction))
            total += abs(left)
            h[n - t] = ratio(left, level, 15)
            surprise = ratio(abs(error), scale, 4) - 1024
            for i, its_memory in enumerate((2, 4, 6, 9)):
                share[i] = clip(share[i] + ((surprise * ratio(mean[i], scale, 3)) >> 9), 0, 2**21)
                mean[i] += (abs(error) - mean[i]) >> min(its_memory, age)
            usual, miss = ratio(scale, level, 15), ratio(error, scale, 2)
            slow.learn(h[n - t :], usual, miss, 15 * 2**16)
            fast.learn(h[n - t :], usual, miss, 2 * 2**16 + usual**2)
        size = min((total >> 4) + 26, 2**34)
        level += (size - level) >> clip(age - 4, 0, 5)
        if s < (48 if differences > 1 else 32):
            continue

        peak = max(
            1, *(abs(value) for t in range(s - 31, s + 16) for value in (at(u, t), at(v, t + 5)))
        )
        gain = min(antilog(max(2176 - ((3 * log(size) + log(level)) >> 2), 0)), 2**38 // peak)
        rows = (
            np.array([[*regressors(t), at(u, t)] for t in range(s, s + 16)]) * gain + 2**17
        ) >> 18
        covariance += rows.T @ rows - (covariance >> memory)
        if s <= 512 or s % max(2 ** (memory + 1), 32) == 0:
            factor = factorize(covariance.tolist(), ridge)
            ridge = max(ridge - 1, 320) if factor else min(ridge + 32, 640)
            w = solve(factor, min(s - 16, 16 * 2**memory)) if factor else w
    return x


def dot(a: list[int], b: list[int]) -> int:
    return sum(map(int.__mul__, a, b, strict=False))


def factorize(r: Grid, ridge: int) -> Grid | None:
    """The columns of F, each down to the diagonal, or None."""
    up = 2 ** (51 - max(1, *(r[i][i] for i in range(32))).bit_length())
    columns: Grid = [[] for _ in range(32)]
    for i in range(32):
        a = [r[i][j] * up - dot(columns[i], columns[j]) for j in range(i, 32)]
        pivot = a[0] + 2 ** (ridge >> 4)
        if pivot < 1:
            return None
        root = isqrt(pivot)
        for j in range(i, 32):
            columns[j].append(root if j == i else a[j - i] // root)
    return columns


def solve(columns: Grid, count: int) -> list[int]:
    chance, explained, w = columns[31][31] ** 2 // count * 7 // 4 + 1, 0, [0] * 31
    for i in range(30, -1, -1):
        part, root = columns[31][i], columns[i][i]
        explained += (3 * (part**2 - explained)) >> 4
        y = 256 * part * (256 - 256 * chance // (explained + chance))
        y -= sum(columns[j][i] * w[j] for j in range(i + 1, 31))
        w[i] = clip((y + (root >> 1)) // root, -(2**21), 2**21)
    return w
