"""From the envelope to each band's step: "Steps" in docs/format-networks.md."""

from dataclasses import dataclass, field

from reference.networks import Part
from reference.notation import Grid, clip


@dataclass
class Layout:
    """What is known of a channel before its values. Grids are indexed [frame][band]."""

    splits: list[int]
    bands: list[tuple[int, int]]  # the edges (low, high) of each
    levels: Grid = field(default_factory=list)
    steps: Grid = field(default_factory=list)
    coded: list[list[bool]] = field(default_factory=list)
    periods: list[int] = field(default_factory=list)  # of each frame, if the part has a pitch stage

    def ratio(self, f: int, b: int) -> int:
        return self.levels[f][b] - self.steps[f][b]

    def width(self, b: int) -> int:
        low, high = self.bands[b]
        return high - low

    def bins(self, f: int, b: int) -> range:
        """The bins of a band in each row of a frame."""
        low, high = self.bands[b]
        return range(low >> self.splits[f], high >> self.splits[f])


def flat_layout(splits: list[int], bandwidth: int) -> Layout:
    zeros = [[0] for _ in splits]
    return Layout(splits, [(0, bandwidth)], zeros, zeros, [[True] for _ in splits])


def envelope_resolution(part: Part, step: int) -> int:
    p = part.shaping
    return clip(p["resolution"] + ((step // 4 * p["resolution_slope"]) >> 8), 12, 64)


def shaped_layout(part: Part, splits: list[int], step: int, envelope: Grid) -> Layout:
    p, u, resolution = part.shaping, step // 4, envelope_resolution(part, step)
    bottom = max(p["floor"] + 2 * min(u, 0), -2047)
    layout = Layout(splits, part.bands)
    for f, e in enumerate(envelope):
        before, after = envelope[max(f - 1, 0)], envelope[min(f + 1, len(envelope) - 1)]
        heights = [min(bottom + index * resolution, 2048) for index in e]
        loudest = max(bottom, *heights)
        levels, steps, coded = [], [], []
        for b, mask in enumerate(masks(heights, bottom, p["upward"], p["downward"])):
            follows = (
                p["own"] * heights[b]
                + p["masking"] * mask
                + p["gain"] * loudest
                + p["onset"] * clip((before[b] - e[b]) * resolution, -320, 0)
                + p["decay"] * clip((after[b] - e[b]) * resolution, -320, 0)
            )
            wanted = u + part.tilt[b] + p["split"] * splits[f] + (follows >> 8)
            steps.append(clip(wanted, heights[b] - 1280, 2048))
            levels.append(heights[b] if e[b] > 0 else -2048)
            coded.append(e[b] > 0 and heights[b] - steps[b] >= p["threshold"])
        layout.levels.append(levels)
        layout.steps.append(steps)
        layout.coded.append(coded)
    return layout


def masks(heights: list[int], bottom: int, upward: int, downward: int) -> list[int]:
    mask, spread = bottom, list(heights)
    for b in range(len(spread)):
        spread[b] = mask = max(spread[b], mask - upward)
    for b in reversed(range(len(spread))):
        spread[b] = mask = max(spread[b], mask - downward)
    return spread
