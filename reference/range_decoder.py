"""The range decoder in plain Python."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

TOTAL = 1 << 24


class RangeDecoder:
    """Reads big-endian 32-bit words from `data`, and zeros past its end.

    `symbols` lists every symbol and every piece of raw bits read so far.
    """

    def __init__(self, data: Iterable[int]) -> None:
        self.data, self.position = bytes(data), 0
        self.symbols: list[int] = []
        self.offset = self._word() << 32 | self._word()
        self.range = (1 << 64) - 1

    def _word(self) -> int:
        word = self.data[self.position : self.position + 4].ljust(4, b"\0")
        self.position += 4
        return int.from_bytes(word, "big")

    def peek(self) -> int:
        """The point of [0, TOTAL) that lies in the next symbol's interval."""
        return min(self.offset // (self.range >> 24), TOTAL - 1)

    def take(self, start: int, count: int) -> None:
        """Consume the interval [start, start + count), which holds that point."""
        scale = self.range >> 24
        self.range = scale * count
        self.offset = min(self.offset - scale * start, self.range - 1)
        if self.range < 1 << 32:
            self.offset = self.offset << 32 | self._word()
            self.range <<= 32

    def symbol(self, cumulative: Sequence[int]) -> int:
        """A symbol under counts that rise from 0 to TOTAL."""
        return self.symbol_under(lambda s: int(cumulative[s]), len(cumulative) - 1)

    def symbol_under(self, below: Callable[[int], int], size: int) -> int:
        """One of `size` symbols, where `below(s)` is the count of all symbols lower than s."""
        symbol = bisect_right(range(size), self.peek(), key=below) - 1
        start = below(symbol)
        self.take(start, below(symbol + 1) - start)
        self.symbols.append(symbol)
        return symbol

    def bits(self, n: int) -> int:
        """`n` raw bits, the most significant first, in pieces of at most 16."""
        value = 0
        while n:
            piece = min(n, 16)
            n -= piece
            count = TOTAL >> piece
            part = self.peek() // count
            self.take(part * count, count)
            self.symbols.append(part)
            value = value << piece | part
        return value

    def inset(self, most: int) -> "RangeDecoder":
        """A decoder of the bytes that follow, which are `most` at most."""
        size = min(16 * self.gamma() + self.bits(4), most)
        inset = RangeDecoder([self.bits(8) for _ in range(size)])
        inset.symbols = self.symbols
        return inset

    def gamma(self) -> int:
        """A value in Elias's gamma code of value + 1."""
        length = 0
        while length < 40 and self.bits(1):
            length += 1
        return (1 << length | self.bits(length)) - 1
