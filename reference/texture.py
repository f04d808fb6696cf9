"""From values to coefficients: "The survey", "Details" and "Mixing" in docs/format-texture.md."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from reference.index import read_index
from reference.networks import Part
from reference.notation import Grid, at, clip, log
from reference.pitch import height, sine
from reference.range_decoder import RangeDecoder
from reference.steps import Layout
from reference.voice import voice

CELLS_IN_BAND = [1, 2, 2, 2, 2, 2, 3, 3, 4, 4, 4, 4, 4, 3, 3, 3, 2]


def read_texture(
    decoder: RangeDecoder,
    part: Part,
    layout: Layout,
    values: list[Grid],
    step: int,
    resolution: int,
    spectra: np.ndarray,
) -> None:
    """Set the first 17 bands of `spectra` (frames, k)."""
    edges = [0, *(high for _, high in part.bands)]
    edges = [edges[min(b, len(edges) - 1)] for b in range(18)]
    width, low_width = (16 * math.ceil(edges[b] / 16) for b in (17, 12))
    frames = [Frame(layout, f, rows, edges, width) for f, rows in enumerate(values)]
    known = [frame.known(step // 4, resolution) for frame in frames]
    details = read_details(decoder, part, known)
    controls = part.mixer([[64 * x for x in d] + k for d, k in zip(details, known, strict=True)])
    signals = voice(layout, values, width, low_width) if part.name == "ear" else None
    for f, frame in enumerate(frames):
        around = [frames[g].m for g in (f - 1, f + 1) if 0 <= g < len(frames)]
        own = [frame.placed(signal[f]) for signal in signals] if signals and frame.period else None
        rows = frame.mix(controls[f], np.sum([[0] * width, *around], axis=0), own)
        spectra[f].reshape(len(rows), -1)[:, : rows.shape[1]] = rows


def read_details(decoder: RangeDecoder, part: Part, known: Grid) -> Grid:
    details, last, older = [], [0] * 32, [0] * 32
    for inputs in known:
        scales = part.prior(inputs + last + older)
        outputs = ([0] * 16 + [clip(scale, -640, 256), 0, 0, 0, 0] for scale in scales)
        details.append([clip(read_index(decoder, part, o, [0] * 16, 0), -15, 15) for o in outputs])
        last, older = [128 * min(abs(x), 4) for x in details[-1]], last
    return details


class Frame:
    """Its attributes are the variables of the page, under the same names."""

    def __init__(self, layout: Layout, f: int, rows: Grid, edges: list[int], width: int) -> None:
        self.f, self.s, self.width = f, layout.splits[f], width
        self.levels, self.steps, self.period = layout.levels[f], layout.steps[f], layout.periods[f]
        self.bands = list(pairwise(edges))
        self.cells = [
            (low + (high - low) * j // n, low + (high - low) * (j + 1) // n)
            for (low, high), n in zip(self.bands, CELLS_IN_BAND, strict=True)
            for j in range(n)
        ]
        self.v = self.placed(rows)
        self.c = [clip(x, -7, 7) * (p < edges[17]) for p, x in enumerate(self.v)]
        self.m = [log(1 + abs(x)) for x in self.c]
        s, period = self.s, self.period
        clarity = clip(2**25 // ((3 * period) << s) - 128, 0, 128) if period else 0
        phases = ((((2 * (p >> s) + 1) * period) << (14 + s)) + 2**30 for p in range(width))
        self.ripple = [(sine(phase) * clarity) >> 7 for phase in phases]
        self.ramp = [((8 * (2 * (p % 2**s) + 1)) >> s) - 8 for p in range(width)]

    def placed(self, rows: Sequence[Any]) -> list[Any]:
        return [rows[p % 2**self.s][p >> self.s] for p in range(self.width)]

    def known(self, u: int, resolution: int) -> list[int]:
        present = min(17, len(self.levels))
        levels = self.levels[:present] + [-2048] * (17 - present)
        ratios = [self.levels[b] - self.steps[b] if b < present else -2048 for b in range(17)]
        small, slants, fits = [clip(x, -2, 2) for x in self.c], [], []
        for low, high in self.bands:
            places = range(low, high)
            later = [self.ramp[p] * small[p] if self.s else 8 * at(small, p + 1) for p in places]
            slant = sum(small[p] * x for p, x in zip(places, later, strict=True))
            slants.append(16 * slant // (sum(small[p] ** 2 for p in places) + 4))
            fits.append(sum(self.m[p] * self.ripple[p] for p in places) // (64 * len(places) or 1))
        return [
            *((max(level - max(levels), -768) >> 1) + 128 for level in levels),
            *(clip(ratio, -256, 256) for ratio in ratios),
            *slants,
            *fits,
            *(2 * sum(self.m[low:high]) // max(high - low, 1) for low, high in self.cells),
            *(128, 128 * (self.period > 0), height(self.period)),
            *(128 * (self.s == 1), 128 * (self.s > 1), clip(u, -512, 256) + 128),
            *(4 * resolution - 256, clip(max(levels), -768, 256) >> 1, 0, 0, 0, 0),
        ]

    def noise(self) -> list[float]:
        seed, result = self.f, []
        for level in self.levels:
            seed = seed * 1000003 + level + 2048
        for p in range(self.width):
            x = (seed + p) * 0x9E3779B1 % 2**32
            x = (x ^ (x >> 15)) * 0x85EBCA6B % 2**32
            x = (x ^ (x >> 13)) * 0xC2B2AE35 % 2**32
            result.append(((x >> 16) - 32767.5) / 32768)
        return result

    def mix(
        self, o: list[int], around: np.ndarray, signals: list[list[float]] | None
    ) -> np.ndarray:
        s, width = self.s, self.width
        present, noise = min(17, len(self.levels)), self.noise()
        band = [max(b for b in range(present) if self.bands[b][0] <= p) for p in range(width)]
        g = [np.array([o[48 + 17 * j + b] / 128 for b in band]) for j in range(14)]
        step = 2 ** (np.array(self.steps)[band] / 64)
        level = np.array(self.levels)[band]
        unit = np.minimum(step, 2 ** (level / 64 + 1)) * (level > -2048)
        v, c, m, x = (np.array(a, float) for a in (self.v, self.c, self.m, noise))
        ripple, zero = np.array(self.ripple) / 128, c == 0

        def pair(a: np.ndarray, distance: int) -> np.ndarray:
            return np.array([at(a, p - distance) + at(a, p + distance) for p in range(width)])

        raw = np.sign(x) + g[0] * (2.6 * x**3 - np.sign(x))
        raw += 3 * g[1] * np.array(signals[3]) if signals else 0
        fill = raw + g[2] * (raw * np.array(self.ramp) / 8 if s else pair(raw, 1) / 2)
        fill *= (1 + g[3] * ripple / 2) ** 2 * zero
        for low, high in self.bands[:present]:
            least, energy = 0.01 * (high - low), (fill[low:high] ** 2).sum()
            fill[low:high] *= math.sqrt((zero[low:high].sum() + least) / (energy + least))
        weight = 1 + g[4] * np.minimum(pair(m, 2**s), 192) / 256
        weight += g[5] * (around + pair(around, 2**s) / 2) / 512
        for j, (low, high) in enumerate(self.cells):
            size = 2 ** (((o[j] >> 1) - 77) / 64)
            fill[low:high] *= np.minimum(size * weight[low:high] ** 2, 2.8)
        small = np.clip(c, -2, 2)
        fill += g[6] * np.sign(c) / 2 + g[13] * ripple * small / 4
        fill += (g[11] * pair(small, 2**s) + g[12] * pair(small, 2 * 2**s)) / 4
        if signals:
            past, following, distant = (
                np.clip((np.array(y) - v * step) / (unit + 1e-30), -2, 2) / 2 for y in signals[:3]
            )
            fill += (g[7] + g[8] * zero) * (past + following)
            fill += g[9] * (past - following) + g[10] * distant
        return (v * step + fill * unit)[: self.bands[-1][1]].reshape(-1, 2**s).T
