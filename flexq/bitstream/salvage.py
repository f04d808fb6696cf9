"""Works out which blocks of a damaged stream are intact, and where they belong in time."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from flexq.bitstream.records import SMALLEST_BLOCK, Block, Tally
from flexq.bitstream.stored import StoredStream
from flexq.errors import StreamError

SPARE_BLOCKS = 1024
"""A salvaged stream has at most this many blocks more than its bytes could hold."""


class Gap(NamedTuple):
    """Stands in for a block that is lost."""

    number: int
    length: int


class Survey:
    """One pass over a stream, or over the first of several that were joined.

    Attributes:
        stream: The stream that was surveyed.
        length: The samples per channel in its blocks, as far as that is known.
        ends: Whether it has an end mark.
        is_all_lost: Whether it had audio, or may have had, and no block is left.
        doubtful: The numbers of intact blocks that the index does not know.
        faults: The damage that has no place in time.
    """

    def __init__(self, whole: StoredStream) -> None:
        stream = self.stream = _first_of_joined(whole)
        self._places: dict[int, tuple[int, int]] = {}  # number: (first byte, length)
        block_length, end = stream.header.block_length, stream.end
        tally, at, in_order, unknown = Tally(), stream.blocks_start, True, []
        for start, stop, block in stream.scan(stream.blocks_start, stream.blocks_stop):
            in_order &= start == at and block.number == len(self._places)
            if block.number not in self._places:
                self._places[block.number] = start, block.length
                unknown += [] if stream.index_allows(block) else [block.number]
            tally.add(block.length, block.checksum)
            at = stop
        ends = (number * block_length + length for number, (_, length) in self._places.items())
        reached = max(ends, default=0)
        self.length = reached if end is None else end.length
        self.count = -(-self.length // block_length)
        if self.count > stream.size // SMALLEST_BLOCK + SPARE_BLOCKS:
            raise StreamError("too little of the stream is left to salvage")
        self.ends = end is not None
        self.is_all_lost = not self._places and (self.length > 0 or not self.ends)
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
        if stream is not whole:
            self.faults.append(
                f"another stream starts at byte {stream.size}; "
                f"the {whole.size - stream.size} bytes from there on are left out"
            )

    def has(self, number: int) -> bool:
        """Whether this block is intact."""
        return number in self._places and self._places[number][1] == self._length_of(number)

    def blocks(self, wanted: range) -> Iterator[Block | Gap]:
        """The blocks with these numbers, with a Gap for each that is lost."""
        for number in range(wanted.start, min(wanted.stop, self.count)):
            found = self.stream.block_at(self._places[number][0]) if self.has(number) else None
            yield Gap(number, self._length_of(number)) if found is None else found.block

    def _length_of(self, number: int) -> int:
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
