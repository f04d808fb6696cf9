"""What a stream says of its own past: where it was muted, and where audio was lost.

The marks are extras of the header, which has room for about a dozen ranges. More are joined.
"""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from flexq.bitstream.fields import Cursor, varint

_LONGEST = 1 << 48  # samples


class Mark(NamedTuple):
    """Stretches of samples, in order and apart, counted from the start of the audio.

    If it `is_rough`, some were joined for lack of room, and so also cover untouched audio.
    """

    ranges: tuple[range, ...] = ()
    is_rough: bool = False

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __or__(self, other: Mark) -> Mark:
        return Mark(merged(self.ranges + other.ranges), self.is_rough or other.is_rough)

    def within(self, part: range) -> Mark:
        """The mark of an excerpt that holds the samples `part`."""
        moved = (
            range(max(at.start - part.start, 0), min(at.stop, part.stop) - part.start)
            for at in self.ranges
        )
        ranges = tuple(filter(None, moved))
        return Mark(ranges, self.is_rough and bool(ranges))

    def scaled(self, rate: int, new_rate: int) -> Mark:
        """The same times at another rate, rounded outwards."""
        moved = (
            range(at.start * new_rate // rate, -(-at.stop * new_rate // rate)) for at in self.ranges
        )
        return Mark(merged(moved), self.is_rough)

    def joined(self, most: int) -> Mark:
        """With `most` ranges at most, by closing the shortest gaps."""
        if len(self.ranges) <= most:
            return self
        gaps = [range(a.stop, b.start) for a, b in pairwise(self.ranges)]
        return Mark(merged([*self.ranges, *sorted(gaps, key=len)[: len(self.ranges) - most]]), True)

    def seconds(self, rate: int) -> list[tuple[float, float]]:
        """The start and end of each range."""
        return [(at.start / rate, at.stop / rate) for at in self.ranges]

    def text(self, rate: int) -> str:
        """Such as "from 1.00 s to 2.50 s, from 7.00 s to 8.00 s", rounded outwards."""
        times = ", ".join(
            f"from {100 * at.start // rate / 100:.2f} s "
            f"to {math.ceil(100 * at.stop / rate) / 100:.2f} s"
            for at in self.ranges
        )
        return f"in places {times}" if self.is_rough else times


def merged(ranges: Iterable[range]) -> tuple[range, ...]:
    """The same samples, as ranges in order that neither touch nor are empty."""
    result: list[range] = []
    for at in sorted(filter(None, ranges), key=lambda at: at.start):
        if result and at.start <= result[-1].stop:
            result[-1] = range(result[-1].start, max(result[-1].stop, at.stop))
        else:
            result.append(at)
    return tuple(result)


def pack_mark(mark: Mark) -> bytes:
    """A flag, and then how far each edge lies from the one before."""
    edges = [0, *(edge for at in mark.ranges for edge in (at.start, at.stop))]
    return bytes([mark.is_rough]) + b"".join(varint(b - a) for a, b in pairwise(edges))


def unpack_mark(data: bytes) -> Mark:
    """The inverse of `pack_mark`."""
    cursor, ranges, stop = Cursor(data), [], 0
    is_rough = bool(cursor.take(1)[0] & 1)
    while cursor.at < len(data):
        start = stop + cursor.varint(0, _LONGEST)
        stop = start + cursor.varint(1, _LONGEST)
        ranges.append(range(start, stop))
    return Mark(tuple(ranges), is_rough)
