"""Each frame's period and the inputs that follow: "The pitch" in docs/format-texture.md."""

from reference.networks import Part
from reference.notation import log
from reference.range_decoder import RangeDecoder


def read_periods(decoder: RangeDecoder, part: Part, frames: int) -> list[int]:
    periods, last, glide = [], 0, 0
    for _ in range(frames):
        symbol = decoder.symbol(part.pitch[min(last, 1)])
        guess = last + (glide >> 1) if last else 1
        code = (symbol + guess - 2) % len(part.periods) + 1 if symbol else 0
        glide = code - last if last and abs(code - last) <= 8 else 0
        periods.append(part.periods[code - 1] if code else 0)
        last = code
    return periods


def sine(phase: int) -> int:
    turn = ((phase + 2**31) % 2**32 - 2**31) >> 16
    return (turn * (32768 - abs(turn))) >> 21


def close(a: int, b: int) -> bool:
    return 8 * abs(a - b) < min(a, b)


def height(period: int) -> int:
    return 2 * (log(period) - 960) if period else 0


def envelope_inputs(periods: list[int], f: int, bands: list[tuple[int, int]], b: int) -> list[int]:
    now, before = periods[f], periods[f - 1] if f else 0
    after = periods[f + 1] if f + 1 < len(periods) else 0
    (low, high), lower = bands[b], bands[max(b - 1, 0)][0]
    share = 2**21 // max((high - low) * now, 2**17) if now else 0
    return [
        *((sine(e * p * 2**15) * share) >> 4 for p in (now, before) for e in (low, high, lower)),
        *(128 * (p > 0) for p in (now, before, after)),
        height(now),
        8 * (height(now) - height(before)) * close(now, before),
        8 * share,
        *[0] * 4,
    ]
