"""Works out which blocks of a damaged stream are intact, and where they belong in time."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from flexq.bitstream.fields import CRC_BYTES
from flexq.bitstream.records import SMALLEST_BLOCK, Block, Tally
from flexq.bitstream.stored import Found, StoredStream
from flexq.errors import StreamError

SPARE_BLOCKS = 1024
"""A salvaged stream has at most this many blocks more than its bytes could hold."""


class Gap(NamedTuple):
    """Stands in for a block that is lost."""

    number: int
    length: int


class Assessment:
    """One pass over a stream, or over the first of several that were joined.

    Attributes:
        stream: The stream that was surveyed.
        length: The samples per channel in its blocks, as far as that is known.
        ends: Whether it has an end mark.
        is_all_lost: Whether it had audio, or may have had, and no block is left.
        doubtful: The numbers of intact blocks that the index does not know.
        faults: The damage that has no place in time.
        left_out: The fault that another stream follows, if one does.
    """

    def __init__(self, whole: StoredStream) -> None:
        stream = self.stream = _first_of_joined(whole)
        # By number: each block's first byte, its length, or 0 if it is lost, and its checksum.
        self._starts, self._lengths, self._checksums = array("q"), array("i"), array("I")
        block_length, end = stream.header.block_length, stream.end
        most = stream.size // SMALLEST_BLOCK + SPARE_BLOCKS
        tally, at, in_order, unknown, reached = Tally(), stream.blocks_start, True, [], 0
        for start, stop, block in stream.scan(stream.blocks_start, stream.blocks_stop):
            in_order &= start == at and block.number == tally.count
            reached = max(reached, block.number * block_length + block.length)
            if block.number < most and self._note(start, block):
                unknown += (
                    [] if stream.index_allows(block.number, block.checksum) else [block.number]
                )
            tally.add(block.length, block.checksum)
            at = stop
        self.length = reached if end is None else end.length
        self.count = -(-self.length // block_length)
        if self.count > most:
            raise StreamError("too little of the stream is left to salvage")
        self.ends = end is not None
        self.is_all_lost = not self._starts and (self.length > 0 or not self.ends)
        self.doubtful = sorted(filter(self.has, unknown))

        self.faults = list(stream.faults)
        if end is not None and not self.faults and all(map(self.has, range(self.count))):
            if not in_order or at != stream.blocks_stop or reached != self.length:
                self.faults.append("there are stray bytes or misplaced blocks, but none is lost")
            elif tally.end_mark(end.identity, end.source_hash) != end:
                self.faults.append("some block is from another stream that starts the same")
            elif self.doubtful:
                self.doubtful = []
                self.faults.append("the index is damaged")
        self.left_out: list[str] = []
        if stream is not whole:
            self.left_out.append(
                f"another stream starts at byte {stream.size}; "
                f"the {whole.size - stream.size} bytes from there on are left out"
            )
        self.faults += self.left_out

    def has(self, number: int) -> bool:
        """Whether this block is intact."""
        return number < len(self._starts) and 0 < self._lengths[number] == self.length_of(number)

    def checksum(self, number: int) -> bytes | None:
        """That of a block, if it is intact."""
        return self._checksums[number].to_bytes(CRC_BYTES) if self.has(number) else None

    def find(self, number: int) -> Found | None:
        """A block, if it is intact."""
        return self.stream.block_at(self._starts[number]) if self.has(number) else None

    def blocks(self, wanted: range) -> Iterator[Block | Gap]:
        """The blocks with these numbers, with a Gap for each that is lost."""
        for number in range(wanted.start, min(wanted.stop, self.count)):
            found = self.find(number)
            yield Gap(number, self.length_of(number)) if found is None else found.block

    def _note(self, start: int, block: Block) -> bool:
        """Remember a block, unless there was one of its number before."""
        number = block.number
        for column in self._starts, self._lengths, self._checksums:
            column.extend([0] * (number + 1 - len(column)))
        if self._lengths[number]:
            return False
        self._starts[number], self._lengths[number] = start, block.length
        self._checksums[number] = int.from_bytes(block.checksum)
        return True

    def length_of(self, number: int) -> int:
        """The samples that a block should have."""
        block_length = self.stream.header.block_length
        return min(block_length, self.length - number * block_length)


def _first_of_joined(whole: StoredStream) -> StoredStream:
    """The bytes before a second opening, unless they hold no audio or it goes on after that."""
    join = whole.second_opening()
    if join is not None:
        with suppress(StreamError):
            first = whole.before(join)
            goes_on = whole.end is not None or any(whole.scan(join, whole.size))
            if (first.end is not None or not goes_on) and any(first.scan(0, first.size)):
                return first
    return whole
