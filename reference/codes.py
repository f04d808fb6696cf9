"""The adaptive codes of docs/format-lossless.md."""

from collections import defaultdict
from collections.abc import Callable

from reference.range_decoder import TOTAL, RangeDecoder


def unfold(u: int) -> int:
    return u // 2 if u % 2 == 0 else -(u + 1) // 2


def signed(decoder: RangeDecoder) -> int:
    return unfold(decoder.gamma())


def decider(decoder: RangeDecoder) -> Callable[..., int]:
    """`decide`, with new contexts."""
    counts: dict[object, list[int]] = defaultdict(lambda: [0, 0])

    def decide(*context: object) -> int:
        z, o = pair = counts[context]
        bit = decoder.symbol([0, (2 * z + 1) * 2**23 // (z + o + 1), TOTAL])
        pair[bit] += 1
        if min(z, o) > 30:
            pair[:] = pair[0] >> 1, pair[1] >> 1
        return bit

    return decide


def series(decoder: RangeDecoder, count: int) -> list[int]:
    decide, numbers = decider(decoder), []
    last = length = repeats = 0
    for _ in range(count):
        was = length
        if decide("same", was, repeats):
            repeats = min(repeats + 1, 3)
        else:
            length = repeats = 0
            while length < 53 and decide("length", was, length):
                length += 1
            last = min(length, 1)
            for digit in range(length - 2, -1, -1):
                last = 2 * last + decide("digit", length, digit)
        numbers.append(last)
    return numbers
