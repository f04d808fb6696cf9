"""Works out which blocks of a damaged stream are intact, and where they belong in time."""

from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from flexq.bitstream.records import SMALLEST_BLOCK, Block
from flexq.bitstream.stored import StoredStream
from flexq.errors import StreamError

SPARE_BLOCKS = 1024
"""A salvaged stream has at most this many blocks more than its bytes could hold."""


class Gap(NamedTuple):
    """Stands in for a block that is lost."""

    number: int
    length: int


class Survey:
    """One pass over a stream. `length` is its samples per channel, as far as that is known.

    `ends` is whether it has an end mark, and `faults` is the damage that is not a lost block.
    """

    def __init__(self, stream: StoredStream) -> None:
        self._stream = stream
        self._places: dict[int, tuple[int, int]] = {}  # number: (first byte, length)
        block_length = stream.header.block_length
        checksum, at, in_order = 0, stream.blocks_start, True
        for start, stop, block in stream.scan(stream.blocks_start, stream.blocks_stop):
            in_order &= start == at and block.number == len(self._places)
            self._places.setdefault(block.number, (start, block.length))
            checksum, at = crc32(block.checksum, checksum), stop
        ends = (number * block_length + length for number, (_, length) in self._places.items())
        reached = max(ends, default=0)
        self.length = reached if stream.end is None else stream.end.length
        self.count = -(-self.length // block_length)
        if self.count > stream.size // SMALLEST_BLOCK + SPARE_BLOCKS:
            raise StreamError("too little of the stream is left to salvage")
        self.ends = stream.end is not None
        self.is_all_lost = not self._places and (self.length > 0 or not self.ends)
        self.faults = list(stream.faults)
        if stream.end is not None and not self.faults and all(map(self.has, range(self.count))):
            if not in_order or at != stream.blocks_stop or reached != self.length:
                self.faults.append("there are stray bytes or misplaced blocks, but none is lost")
            elif checksum != stream.end.checksum:
                self.faults.append("some block is from another stream that starts the same")

    def has(self, number: int) -> bool:
        """Whether this block is intact."""
        return number in self._places and self._places[number][1] == self._length_of(number)

    def blocks(self, wanted: range) -> Iterator[Block | Gap]:
        """The blocks with these numbers, with a Gap for each that is lost."""
        for number in range(wanted.start, min(wanted.stop, self.count)):
            found = self._stream.block_at(self._places[number][0]) if self.has(number) else None
            yield Gap(number, self._length_of(number)) if found is None else found.block

    def _length_of(self, number: int) -> int:
        block_length = self._stream.header.block_length
        return min(block_length, self.length - number * block_length)
