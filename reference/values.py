"""A channel's quantized values in generation 1: "The values" in docs/format-networks.md."""

from reference.index import read_index
from reference.networks import Part
from reference.notation import Grid, antilog, change, clip, log, resample, sign, span
from reference.range_decoder import RangeDecoder
from reference.steps import Layout


def step_trellis(part: Part, state: int, q: int) -> tuple[int, int]:
    """The value that index `q` stands for, and the next state."""
    h, odd = part.states // 2, state & 1
    return 2 * q - odd * sign(q), (state >> 1) ^ ((h + 166 % h) * odd) ^ ((121 % h) * (q & 1))


class ValueReader:
    """Its attributes are the variables of the page, under the same names."""

    def __init__(self, decoder: RangeDecoder, part: Part, layout: Layout) -> None:
        self.decoder, self.part, self.layout = decoder, part, layout
        self.state = 0

    def read_frame(self, f: int) -> Grid:
        layout, s = self.layout, self.layout.splits[f]
        length = self.part.k >> s
        ratios = [
            max(layout.ratio(f, b), -128) if coded else -128
            for b, coded in enumerate(layout.coded[f])
        ]
        self.energy = [layout.width(b) * antilog(2 * r + 256) for b, r in enumerate(ratios)]
        if f == 0:
            expected = [max(r, 0) for b, r in enumerate(ratios) for _ in layout.bins(f, b)]
            self.last_m = self.older_m = self.usual_m = span(expected, 0, length - 1)
        if f == 0 or s != layout.splits[f - 1]:
            self.last_m = resample(self.last_m, length)
            self.older_m = resample(self.older_m, length)
            self.usual_m = resample(self.usual_m, length)
            self.last = self.older = [0] * length
            self.comb, self.depth = [0] * 16, 0
        return [self.read_row(f, row) for row in range(2**s)]

    def read_row(self, f: int, row: int) -> list[int]:
        values = [0] * len(self.last)
        self.below = self.below_m = self.ripples = self.likeness = [0] * 16
        self.recent = self.trend = self.last_m[0]
        for b, coded in enumerate(self.layout.coded[f]):
            if coded:
                for i in self.layout.bins(f, b):
                    values[i] = self.read_value(f, row, b, i)
            else:
                self.below = self.below_m = self.ripples = [0] * 16
                self.recent = self.trend = 0
        magnitudes = [log(1 + abs(value)) for value in values]
        self.usual_m = [
            usual + ((m - usual) >> (2 if f > 0 else 0))
            for usual, m in zip(self.usual_m, magnitudes, strict=True)
        ]
        self.older_m, self.last_m = self.last_m, magnitudes
        self.older, self.last = self.last, [clip(value, -2047, 2047) for value in values]
        self.depth += 1
        return values

    def read_value(self, f: int, row: int, b: int, i: int) -> int:
        base = (self.recent + self.last_m[i]) >> 1
        neighbours = [
            *(-x if i % 2 else x for x in span(self.last, i - 2, i + 2)),
            *span(self.older, i - 2, i + 2),
            *self.below[-6:],
        ]
        o = self.part.context(self.inputs(f, row, b, i, base), self.layout.splits[f])
        q = read_index(self.decoder, self.part, o, neighbours, base)
        value, self.state = step_trellis(self.part, self.state, q)
        self.energy[b] -= 16 * min(abs(value), 2**20) ** 2
        self.remember(value, neighbours)
        return value

    def inputs(self, f: int, row: int, b: int, i: int, base: int) -> list[int]:
        layout, s = self.layout, self.layout.splits[f]
        bins, ratio, banded = layout.bins(f, b), layout.ratio(f, b), len(layout.bands) > 1
        left = log(bins.stop - i + (2**s - 1 - row) * len(bins))
        spare = (log(max(self.energy[b], 1)) - left - 256) >> 1
        return [
            *[m - base for m in self.below_m + span(self.last_m, i - 7, i + 8)],
            *[x >> 2 for x in self.likeness],
            *[(c * r) >> 10 for c, r in zip(self.comb, self.ripples, strict=True)],
            *[m - base for m in span(self.older_m, i - 2, i + 2)],
            *[m - base for m in span(self.usual_m, i - 2, i + 2)],
            min(base, 320),
            128 * (self.state & 1),
            log(1 + (i << s)) - 384,
            banded * max(spare - base, -192),
            banded * (left >> 1),
            banded * (ratio - base),
            *[change(layout.levels, f, b, *d) for d in [(0, -1), (0, 1), (-1, 0), (1, 0)]],
            *[change(layout.steps, f, b, *d) for d in [(0, -1), (-1, 0), (-2, 0)]],
            min(ratio, 256),
            (128 * row) >> s,
            128 * (row == 0),
            64 * min(self.depth, 2),
            128 * (f == 0 and row == 0),
            self.trend - base,
            *[0] * 3,
            *[m - base for m in span(self.usual_m, i - 7, i + 8)],
        ]

    def remember(self, value: int, neighbours: list[int]) -> None:
        m, x = log(1 + abs(value)), clip(value, -127, 127)
        self.likeness = [
            old + agreement(x, clip(y, -127, 127)) - (old >> 3)
            for old, y in zip(self.likeness, neighbours, strict=True)
        ]
        ripple = clip(m - self.trend, -128, 128)
        self.comb = [
            old + ((r * ripple) >> 6) - (old >> 5)
            for old, r in zip(self.comb, self.ripples, strict=True)
        ]
        self.ripples = [*self.ripples[1:], ripple]
        self.below = [*self.below[1:], clip(value, -2047, 2047)]
        self.below_m = [*self.below_m[1:], m]
        self.recent = (self.recent + m) >> 1
        self.trend += (m - self.trend) >> 3


def agreement(x: int, y: int) -> int:
    return int(256 * x * y / (x * x + y * y + 4))
