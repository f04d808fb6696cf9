"""A channel's quantized values in generation 2: "The values" in docs/format-groups.md."""

from itertools import groupby

from reference.counts import look_up
from reference.index import predict
from reference.networks import Part
from reference.notation import Grid, antilog, at, change, clip, log, resample, span
from reference.pitch import close, height, sine
from reference.range_decoder import RangeDecoder
from reference.steps import Layout
from reference.values import step_trellis


class GroupReader:
    """Its attributes are the variables of the page, under the same names."""

    def __init__(self, decoder: RangeDecoder, part: Part, layout: Layout) -> None:
        self.decoder, self.part, self.layout = decoder, part, layout
        self.T = layout.periods or [0] * len(layout.splits)
        self.state = 0

    def read_frame(self, f: int) -> Grid:
        layout, s = self.layout, self.layout.splits[f]
        self.f, self.s, length = f, s, self.part.k >> s
        bands = range(len(layout.bands))
        self.band_of = [b for b in bands for _ in layout.bins(f, b)]
        self.energy = [
            layout.width(b) * antilog(2 * max(layout.ratio(f, b), -128) + 256) for b in bands
        ]
        ratios = [max(layout.ratio(f, b), -256) if layout.coded[f][b] else -256 for b in bands]
        self.r = [ratios[b] for b in self.band_of]
        self.r += [ratios[-1]] * (length + 6 - len(self.r))
        if f == 0:
            self.last_m = self.older_m = self.usual_m = [max(r, 0) for r in self.r[:length]]
        if f == 0 or s != layout.splits[f - 1]:
            self.last_m = resample(self.last_m, length)
            self.older_m = resample(self.older_m, length)
            self.usual_m = resample(self.usual_m, length)
            self.last = self.older = [0] * length
            self.trusts, self.depth = [0] * length, 0
            self.memory = [[0] * 16 for _ in range(0, length, 4)]
        return [self.read_row(row) for row in range(2**s)]

    def read_row(self, row: int) -> list[int]:
        self.row, length = row, len(self.last)
        self.values, self.v, self.m = [0] * length, [0] * length, [0] * length
        self.likeness, self.fit, self.trust = [0] * 16, 0, 0
        i = 0
        for coded, bins in groupby(self.layout.coded[self.f][b] for b in self.band_of):
            end = i + len(list(bins))
            if coded:
                self.read_stretch(i, end)
            i = end
        self.usual_m = [
            usual + ((m - usual) >> (2 if self.f > 0 else 0))
            for usual, m in zip(self.usual_m, self.m, strict=True)
        ]
        self.older_m, self.last_m = self.last_m, self.m
        self.older, self.last = self.last, self.v
        self.depth += 1
        return self.values

    def read_stretch(self, i: int, end: int) -> None:
        s, (small, large), singles = self.s, self.part.groups, 0
        while i < end:
            before, m = sum(span(self.last_m, i, i + 3)), span(self.m, i - 4, i - 1)
            base = (2 * before + (m[0] + m[1] + 2 * m[2] + 4 * m[3] if i else 2 * before)) >> 4
            if singles == 0 and s == 0 and base >= large:
                singles = 4
            if singles > 0:
                chosen_set, size, singles = 0, 1, singles - 1
            elif base < small and self.r[i] <= 0 and (i << s) >= 32:
                chosen_set, size = 1 + min(s, 1), 8
            else:
                chosen_set, size = 3 + s, 4
            bins, waves = range(i, min(i + size, end)), self.waves(i, size)
            o = self.part.context(self.inputs(bins, base, waves), chosen_set)
            agreement = self.read_group(bins, size, base, o)
            self.learn(bins, size, base, waves, agreement)
            i = bins.stop

    def neighbours(self, i: int) -> list[int]:
        rows = [
            (at(self.last, j) * (-1) ** (j % 2), at(self.older, j)) for j in range(i - 2, i + 3)
        ]
        return [*(x for pair in rows for x in pair), *span(self.v, i - 6, i - 1)]

    def spare(self, a: int, i: int, base: int) -> tuple[int, int]:
        bins = self.layout.bins(self.f, a)
        left = log(bins.stop - max(i, bins.start) + (2**self.s - 1 - self.row) * len(bins))
        return max(((log(max(self.energy[a], 1)) - left - 256) >> 1) - base, -192), left >> 1

    def inputs(self, bins: range, base: int, waves: list[int]) -> list[int]:
        layout, f, s, row, i = self.layout, self.f, self.s, self.row, bins[0]
        b, c, banded = self.band_of[i], self.band_of[bins[-1]], len(layout.bands) > 1
        magnitudes = [
            *span(self.m, i - 16, i - 1),
            *span(self.last_m, i - 5, i + 10),
            *span(self.older_m, i - 2, i + 5),
            *span(self.usual_m, i, i + 7),
        ]
        return [
            *[m - base for m in magnitudes],
            *[x >> 1 for x in self.likeness],
            *[banded * (self.r[i + j] - base) for j in (0, 1, 3, 6)],
            *[banded * x for a in (b, c) for x in self.spare(a, i, base)],
            min(base, 320),
            128 * (self.state & 1),
            log(2 + (i << s)) - 384,
            64 * s,
            (128 * row) >> s,
            128 * (row == 0),
            64 * min(self.depth, 2),
            128 * (f == 0 and row == 0),
            change(layout.levels, f, c, 0, 1),
            change(layout.steps, f, c, -1, 0),
            *[change(layout.levels, f, b, *d) for d in [(0, -1), (-1, 0), (1, 0)]],
            *[change(layout.steps, f, b, *d) for d in [(0, -1), (-1, 0), (-2, 0)]],
            min(self.r[i], 256),
            self.fit,
            self.trust,
            self.trusts[i],
            *[(wave * clip(self.fit, 0, 512)) >> 7 for wave in waves[:4]],
            *(waves if layout.periods else [x >> 1 for x in self.memory[i >> 2]]),
        ]

    def period(self) -> int:
        now, before = self.T[self.f], at(self.T, self.f - 1)
        return (now + before) >> 1 if close(now, before) else now

    def distance(self, x: int) -> int:
        period = self.period()
        return (((((x * period) >> 2) + 2**15) % 2**16 - 2**15) * (2**25 // period)) >> 16

    def waves(self, i: int, size: int) -> list[int]:
        now, period, s = self.T[self.f], self.period(), self.s
        if not now:
            return [0] * 16
        middle = 2 * i + min(size, 4)
        d = self.distance(middle << s) >> s
        harmonic = ((middle << s) * period + 2**17) >> 18
        clarity = clip(2**25 // ((3 * now) << s) - 128, 0, 128)
        kept = 256 - min(8 * harmonic + (max(abs(d) - 512, 0) >> 1), 256)
        return [
            *[
                (sine((middle + j) * now * 2 ** (14 + s) + q) * 2 * clarity) >> 8
                for j, q in [(-3, 2**30), (-1, 2**30), (1, 2**30), (3, 2**30), (0, 0)]
            ],
            *[(sine(n * d * 2**22 + q) * kept) >> 8 for n in (1, 2, 4) for q in (2**30, 0)],
            128,
            height(now) + 128 * s,
            clip(d >> 2, -256, 256),
            clip((middle * (4096 * (now - period) // now)) >> 6, -256, 256),
            log(1 + harmonic),
        ]

    def read_group(self, bins: range, size: int, base: int, o: list[int]) -> int:
        """Returns the group's `agreement`."""
        scales, nears, fars = (o, o[8:], o[16:]) if size == 8 else (o[16:], o[20:], o[24:])
        near = far = agreement = 0
        for t, j in enumerate(bins):
            mean = predict(self.gates(o, bins[0], t), self.neighbours(j)) if size < 8 else 0
            odd = self.state & 1
            scale = 2 * base + scales[t] + odd * nears[0] + ((nears[t] * near + fars[t] * far) >> 6)
            q = look_up(self.decoder, self.part, mean, scale, odd)
            self.values[j], self.state = step_trellis(self.part, self.state, q)
            self.v[j], self.m[j] = clip(self.values[j], -2047, 2047), log(1 + abs(self.values[j]))
            far, near = far + near, self.m[j] - base
            agreement += self.v[j] * mean
            self.energy[self.band_of[j]] -= 16 * self.v[j] ** 2
        return agreement

    def gates(self, o: list[int], i: int, t: int) -> list[int]:
        if not (self.T[self.f] > 0 and self.s == 0 and i < 64):
            return o[:16]
        shape = self.part.harmonics[clip((self.distance(2 * (i + t) + 1) >> 4) + 48, 0, 95)]
        return [o[n] + ((shape[n] * o[28 + t]) >> 7) for n in range(16)]

    def learn(self, bins: range, size: int, base: int, waves: list[int], agreement: int) -> None:
        i = bins[0]
        if self.layout.periods:
            match = sum((self.m[j] - base) * waves[t] for t, j in enumerate(bins[:4]))
            self.fit += (match >> 8) - (self.fit >> 2)
        if size == 8:
            return
        xs = [clip(self.v[j], -127, 127) for j in bins]
        for n, column in enumerate(zip(*map(self.neighbours, bins), strict=True)):
            pairs = [(x, clip(y, -127, 127)) for x, y in zip(xs, column, strict=True)]
            power = 4 + sum(x * x + y * y for x, y in pairs)
            alike = int(256 * sum(x * y for x, y in pairs) / power)
            self.likeness[n] += alike - (self.likeness[n] >> 2)
            self.memory[i >> 2][n] += alike - (self.memory[i >> 2][n] >> 2)
        success = clip(agreement >> (log(4 + sum(self.v[j] ** 2 for j in bins)) >> 6), -128, 256)
        self.trust = (self.trust >> 1) + success
        self.trusts[i] = (self.trusts[i] >> 1) + success
