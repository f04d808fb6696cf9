"""An integer under a table of counts: "Reading an index" in docs/format-groups.md."""

from collections.abc import Callable

from reference.index import counter
from reference.networks import Part
from reference.notation import clip, sign
from reference.range_decoder import RangeDecoder


def table_row(part: Part, kind: int, level: int, m: int) -> Callable[[int], int]:
    """The row, as a function that gives its entry j."""
    share = 2 * (level % 8) + 1
    lower, upper = part.shapes[kind][level // 8 : level // 8 + 2]
    shape = [(a * (16 - share) + b * share) >> 4 for a, b in zip(lower, upper, strict=True)]
    below = counter(part, 16 * m, 16 * level - 632, shape, 0, 0)
    first = (16 * m + 128) >> 8
    return lambda j: {0: 0, 31: 65535}.get(j, (((below(j - 15) - first) * 65504) >> 24) + j)


def look_up(decoder: RangeDecoder, part: Part, mean: int, scale: int, odd: int) -> int:
    level = (clip(scale, -640, 3072) + 640) >> 4
    raw = max((level >> 3) - 5, 0)
    x = abs(mean) + 8
    plain = raw > 0 or x >= 256
    if plain and odd:
        x += min(x, 256) >> 1
    x -= 128 * (2**raw - 1)
    counts = table_row(part, 2 if plain else odd, level - 8 * raw, (x & 255) >> (raw + 4))
    cell = decoder.symbol_under(lambda j: 256 * counts(j), 31) - 15
    if abs(cell) == 15:
        cell += sign(cell) * min(decoder.gamma(), 2**26)
    q = clip((x >> 8) + cell * 2**raw + decoder.bits(raw), -(2**24), 2**24)
    return -q if mean < 0 else q
