"""An integer under a network's prediction: "Reading an index" in docs/format-networks.md."""

from collections.abc import Callable

from reference.networks import Part
from reference.notation import clip, sign
from reference.range_decoder import RangeDecoder


def read_index(
    decoder: RangeDecoder, part: Part, o: list[int], neighbours: list[int], base: int
) -> int:
    mean = predict(o, neighbours)
    narrow = clip(2 * base + o[16], -640, 3072)
    raw = max((narrow >> 7) - 2, 0)
    origin = ((mean + 128) >> 8) - (2**raw >> 1)
    below = counter(part, mean, narrow, o[17:21], raw, origin)
    cell = decoder.symbol_under(lambda symbol: below(symbol - 255), 511) - 255
    if abs(cell) == 255:
        cell += sign(cell) * min(decoder.gamma(), 2**26)
    return clip(origin + cell * 2**raw + decoder.bits(raw), -(2**24), 2**24)


def predict(gates: list[int], neighbours: list[int]) -> int:
    return sum(clip(gates[j], -511, 511) * neighbours[j] for j in range(16))


def counter(
    part: Part, mean: int, narrow: int, shape: list[int], raw: int, origin: int
) -> Callable[[int], int]:
    """The page's `below`, where `shape` is o[17 .. 20]."""
    wide = narrow + clip(shape[0], 0, 448)
    weight = part.logistic[shape[1] + 2048] >> 12
    zero = clip(128 + shape[2], 16, 768)
    one = zero + clip(256 + shape[3], 16, 768)

    def share(d: int, scale: int) -> int:
        x = (d * part.powers[scale & 127]) >> (16 + (scale >> 7))
        return part.logistic[clip(x + 2048, 0, 4095)]

    def below(cell: int) -> int:
        if cell == -255:
            return 0
        if cell == 256:
            return 2**24
        n = origin + cell * 2**raw
        m = max(n, 1 - n)
        edge = zero if m == 1 else one + (m - 2) * 256
        d = (edge if n > 0 else -edge) - mean
        return ((weight * share(d, narrow) + (4096 - weight) * share(d, wide)) >> 12) + cell + 255

    return below
