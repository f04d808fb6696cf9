"""From values to coefficients: "Restoration" in docs/format-networks.md."""

from collections.abc import Iterable, Iterator
from typing import Any

from reference.networks import Part
from reference.notation import Grid, at, change, clip, log, resample, sign, span
from reference.steps import Layout

AROUND = [(0, -2), (0, -1), (0, 1), (0, 2), (-1, -1), (-1, 1), (1, -1), (1, 1), (-2, 0), (2, 0)]


def restore(part: Part, layout: Layout, values: list[Grid], resolution: int) -> list[list[float]]:
    """Coefficients [frame][k], from values [frame][row][bin]."""
    rows = [[min(log(1 + abs(x)), 320) for x in row] for frame in values for row in frame]
    around = [None, *rows, None]
    spectra, place = [], 0
    for f, frame in enumerate(values):
        restorer, spectrum = FrameRestorer(part, layout, f, frame, resolution), []
        for row, v in enumerate(frame):
            inputs = restorer.inputs(row, v, around[place], rows[place], around[place + 2])
            spectrum += restorer.coefficients(v, inputs)
            place += 1
        spectra.append(spectrum)
    return spectra


class FrameRestorer:
    def __init__(self, part: Part, layout: Layout, f: int, frame: Grid, resolution: int) -> None:
        self.part, self.layout, self.f, self.resolution = part, layout, f, resolution
        self.seed = f
        self.nonzero = []  # for each band
        self.band, self.traits = [], []  # for each bin of a row
        for b, level in enumerate(layout.levels[f]):
            bins, ratio = layout.bins(f, b), layout.ratio(f, b)
            values = [row[i] for row in frame for i in bins]
            energy = sum(min(abs(x), 2**20) ** 2 for x in values)
            self.nonzero.append(len(values) - values.count(0))
            self.seed = (self.seed * 1000003 + level + 2048 + energy) % 2**64
            found = (log(16 * energy + 1) - log(16 * layout.width(b))) >> 1
            traits = (
                clip(ratio, -320, 320),
                clip(found - max(ratio, -320), -192, 64) if energy > 0 else -192,
                change(layout.levels, f, b, -1, 0),
                change(layout.levels, f, b, 1, 0),
            )
            self.band += [b] * len(bins)
            self.traits += [traits] * len(bins)

    def inputs(
        self,
        row: int,
        v: list[int],
        previous: list[int] | None,
        m: list[int],
        following: list[int] | None,
    ) -> Iterator[list[int]]:
        """The network's inputs for each group of four bins. A row that does not exist is None."""
        layout, f, s, length = self.layout, self.f, self.layout.splits[self.f], len(v)
        before, after = resample(previous or m, length), resample(following or m, length)
        c = [clip(x, -3, 3) for x in v]
        power = 16 + sum(x * x for x in c)
        of_row = [
            512 * sum(c[j] * c[j - 1] for j in range(1, length)) // power,
            512 * sum(c[j] * c[j - 2] for j in range(2, length)) // power,
            log(((length - v.count(0)) << s) + 4) - log(sum(self.nonzero) + 4),
            64 * s,
            (128 * row) >> s,
            128 * (previous is not None),
            128 * (following is not None),
            4 * self.resolution,
        ]
        for i in range(0, length, 4):
            b = self.band[min(i + 1, length - 1)]
            low, width = layout.bands[b][0], layout.width(b)
            yield [
                *span(m, i - 6, i + 9),
                *span(before, i - 6, i + 9),
                *span(after, i - 6, i + 9),
                *[self.traits[min(i + t, length - 1)][n] for n in range(4) for t in range(4)],
                *[change(layout.levels, f, b, df, db) for df, db in AROUND],
                256 * (((i + 2) << s) - low) // width - 128,
                log(width) - 256,
                log(4 + (i << s)) - 384,
                max(layout.levels[f][b] >> 1, -512),
                128 - 128 * self.nonzero[b] // width,
                128 * (i + 4 >= length),
                *of_row,
                *[0] * 8,
            ]

    def coefficients(self, v: list[int], inputs: Iterable[list[int]]) -> list[float]:
        """One row's coefficients, from its values and the inputs of its groups."""
        outputs: Grid = []
        for i, group in zip(range(0, len(v), 4), inputs, strict=True):
            outputs.append(outputs[-1] if self.shares(v, i) else self.part.restoration(group))
        w = [self.estimate(v, j, outputs[j // 4]) for j in range(len(v))]
        row = []
        for j, b in enumerate(self.band):
            o = outputs[j // 4]
            tilt, focus = clip(o[9], -512, 512), clip(o[10], -512, 512)
            spread = tilt * near(w, j, 1) + focus * near(v, j, 2)
            level, step = self.layout.levels[self.f][b], self.layout.steps[self.f][b]
            scale = 0 if level == -2048 else 2 ** (min(step, level + 320) / 64)
            row.append((w[j] + spread / 1024) * scale)
        return row

    def shares(self, v: list[int], i: int) -> bool:
        """Whether the group from bin i takes the outputs of the group before."""
        if self.part.generation == 1 or i == 0 or (i + 4) % 32 == 0:
            return False
        return self.band[i + 1] == self.band[i - 3] and not any(span(v, i - 6, i + 5))

    def estimate(self, v: list[int], j: int, o: list[int]) -> float:
        """w[j]: a value moved within its cell, or noise in place of a zero."""
        self.seed = (self.seed * 6364136223846793005 + 1442695040888963407) % 2**64
        if v[j]:
            return v[j] + sign(v[j]) * clip(o[j % 4], -512, 512) / 512
        output = o[4 + j % 4] if at(v, j - 1) or at(v, j + 1) else o[8]
        noise = 2 ** ((min(output >> 1, 128) + min(self.traits[j][0], 0)) / 64)
        return -noise if self.seed < 2**63 else noise


def near(array: list[Any], j: int, distance: int) -> float:
    return clip(at(array, j - distance), -2, 2) + clip(at(array, j + distance), -2, 2)
