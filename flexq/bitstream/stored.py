"""Reads a stream in a seekable file: its ends, any block by a search, and past damage."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from flexq.bitstream import records
from flexq.bitstream.fields import CRC_BYTES, Cursor, sealed, varint
from flexq.bitstream.header import Header
from flexq.bitstream.pages import PAGE, Pages
from flexq.bitstream.records import LONGEST_FIELDS, Block, EndMark, Identity
from flexq.errors import StreamError

_WINDOW = 1 << 14
_GUESSES = 4
# A false sync mark costs a checksum over the size that it claims. Chance stays far below this
# multiple of the file's size, and a file made of nothing else is refused in linear time.
_WASTE_RATIO = 64


class Found(NamedTuple):
    """An intact block, at the bytes [start, stop) of the stream."""

    start: int
    stop: int
    block: Block


class StoredStream:
    """The stream that fills `file` from its present position, or the first `size` bytes of it.

    `faults` describes damage to the header, index and end mark. Header and end mark stand in for
    each other, and the identity of another copy, `assumed`, stands in for both.
    """

    header: Header
    identity: Identity

    def __init__(
        self, file: BinaryIO, size: int | None = None, assumed: Identity | None = None
    ) -> None:
        self._file, self._assumed = file, assumed
        self._origin = file.tell()
        self.size = file.seek(0, os.SEEK_END) - self._origin if size is None else size
        self._read = Pages(file, self._origin, self.size).read
        self._waste = 0
        self.faults: list[str] = []
        self.blocks_start, self._has_metadata = 0, False
        self._index_start: int | None = None
        self._ending = "the stream is cut short, or its end is damaged"
        self.end, self.blocks_stop = self._find_end_mark()
        self._read_header()
        if self.end is None:
            self.faults.append(self._ending)
        else:
            self._find_index(self.end)

    def require_intact_ends(self) -> EndMark:
        """The end mark, if there is no fault."""
        if self.faults or self.end is None:
            raise records.damage(self.faults[0])
        return self.end

    def blocks(self, wanted: range) -> Iterator[Block]:
        """The blocks with these numbers, read without the rest of the stream."""
        length, block_length = self.require_intact_ends().length, self.header.block_length
        count = -(-length // block_length)
        found = None
        for number in range(wanted.start, min(wanted.stop, count)):
            found = self.block_at(found.stop) if found else self._search(number, count)
            place = (number, min(block_length, length - number * block_length))
            if (
                found is None
                or found.block[:2] != place
                or not self.index_allows(number, found.block.checksum)
            ):
                seconds = max(number * block_length - self.header.trim, 0) / self.header.rate
                raise records.damage(f"the stream is damaged at {seconds:.2f} s")
            yield found.block

    def index_allows(self, number: int, checksum: bytes) -> bool:
        """False if the index has another checksum for this block's number."""
        if self._index_start is None or not number:
            return True
        at = self._index_start + records.ENTRY_BYTES * (number - 1)
        return checksum.startswith(self._read(at, records.ENTRY_BYTES))

    @property
    def has_index(self) -> bool:
        """Whether `index_allows` has anything to go by."""
        return self._index_start is not None

    def ends_at(self, at: int) -> bool:
        """Whether an index or an end mark seems to start at this byte."""
        syncs = records.INDEX_SYNC, records.END_SYNCS[self.header.version]
        return self._read(at, len(records.INDEX_SYNC)) in syncs

    def packed_metadata(self, first_block: int | None) -> bytes | None:
        """The metadata as it is stored, or None if that is damaged.

        If the opening is, the record is looked for between it and the byte `first_block`.
        """
        fixed = len(records.pack_start(self.identity, b""))
        stop = self.blocks_start or first_block or 0
        if not self._has_metadata and stop == fixed:
            return b""
        if stop <= fixed + records.MAX_PACKED_BYTES + LONGEST_FIELDS:
            data = self._read(0, stop)
            for start in range(fixed, fixed + len(varint(stop))):  # by the bytes of its size
                packed = data[start:-CRC_BYTES]
                if packed and data[start:] == sealed(packed, self.identity.seed):
                    return packed
        return None

    def second_opening(self) -> int | None:
        """The byte at which another stream's intact opening lies, if there is one."""
        for at in self._marks(records.MAGIC, max(self.blocks_start, 1), self.size):
            with suppress(StreamError):
                records.unpack_opening(Cursor(self._read(at, LONGEST_FIELDS)))
                return at
        return None

    def before(self, stop: int) -> StoredStream:
        """The stream in the bytes before `stop`."""
        self._file.seek(self._origin)
        return StoredStream(self._file, stop, self._assumed)

    def scan(self, start: int, stop: int) -> Iterator[Found]:
        """Every intact block that starts in the bytes [start, stop)."""
        while True:
            marks = self._marks(records.BLOCK_SYNC, start, stop)
            if (found := next(filter(None, map(self.block_at, marks)), None)) is None:
                return
            while found:  # as a rule the next one follows at once
                yield found
                start = found.stop + 1
                found = self.block_at(found.stop) if found.stop < stop else None

    def block_at(self, start: int) -> Found | None:
        """The block at this byte, if an intact one starts there."""
        if self._waste > _WASTE_RATIO * (self.size + _WINDOW):
            raise StreamError("the stream is too damaged to search")
        with suppress(StreamError):
            fields = Cursor(self._read(start, LONGEST_FIELDS))
            *_, payload_size = records.unpack_block_fields(fields, self.header)
            size = fields.at + payload_size + CRC_BYTES
            if start + size <= self.size:
                self._waste += size
                block = records.unpack_block(Cursor(self._read(start, size)), self.identity)
                self._waste -= size
                return Found(start, start + size, block)
        return None

    def _marks(self, mark: bytes, start: int, stop: int) -> Iterator[int]:
        """Each byte in [start, stop) at which `mark` begins. The further it looks, the faster."""
        first = start
        while first < stop:
            size = min(PAGE + first - start, _WINDOW, stop - first)
            window, at = self._read(first, size + len(mark) - 1), -1
            while (at := window.find(mark, at + 1)) >= 0:
                yield first + at
            first += size

    def _search(self, number: int, count: int) -> Found | None:
        """One of `count` blocks. Their sizes are alike, so its number tells about where it lies.

        Where they are not, every other try is a bisection.
        """
        low, high, first, stop = self.blocks_start, self.blocks_stop, 0, count
        tries = 0
        while low < high:
            tries += 1
            middle = low + (high - low) * max(2 * (number - first) - 1, 0) // (2 * (stop - first))
            if tries > _GUESSES and tries % 2:
                middle = (low + high) // 2
            found = next(self.scan(middle, high), None)
            if found is None or found.block.number > number:
                high, stop = middle, found.block.number if found else stop
            elif found.block.number < number:
                low, first = found.stop, found.block.number + 1
            else:
                return found
        return None

    def _find_end_mark(self) -> tuple[EndMark | None, int]:
        tail_start = max(0, self.size - LONGEST_FIELDS)
        tail = self._read(tail_start, LONGEST_FIELDS)
        for version, sync in reversed(records.END_SYNCS.items()):
            at = len(tail)
            while (at := tail.rfind(sync, 0, at)) >= 0:
                with suppress(StreamError):
                    cursor = Cursor(tail, at)
                    end = records.unpack_end_mark(cursor, version)
                    if cursor.at < len(tail):
                        self.faults.append("there are stray bytes after the end of the stream")
                    return end, tail_start + at
        return None, self.size

    def _find_index(self, end: EndMark) -> None:
        size = records.index_size(self.header, end.length)
        start, sync = self.blocks_stop - size, records.INDEX_SYNC
        if size and start >= self.blocks_start and self._read(start, len(sync)) == sync:
            self.blocks_stop, self._index_start = start, start + len(sync)
        elif size:
            self.faults.append("the index is damaged")

    def _read_header(self) -> None:
        cursor = Cursor(self._read(0, LONGEST_FIELDS))
        try:
            identity, metadata_size = records.unpack_opening(cursor)
        except StreamError as error:
            if (known := self.end.identity if self.end else self._assumed) is None:
                raise
            doubt = f", or {error}" if isinstance(error, records.NewerFormat) else ""
            self._fall_back_on(known, doubt)
            return
        self._adopt(identity)
        self.blocks_start = cursor.at + (metadata_size + CRC_BYTES if metadata_size else 0)
        if self.end is not None and self.end.identity != identity:
            if next(self.scan(self.blocks_start, self.blocks_stop), None) is None:
                self._fall_back_on(self.end.identity)
                return
            self.end, self.blocks_stop = None, self.size
            self._ending = "the stream lacks its end, or another stream is joined to it"
        self._has_metadata = metadata_size > 0
        if metadata_size:
            try:
                record = Cursor(self._read(cursor.at, metadata_size + CRC_BYTES))
                metadata = records.unpack_metadata_record(record, metadata_size, identity.seed)
                self.header = replace(self.header, metadata=metadata)
            except StreamError:
                self.faults.append("the metadata is damaged")
                self.blocks_start = cursor.at

    def _fall_back_on(self, identity: Identity, doubt: str = "") -> None:
        self.faults.append(f"the header is damaged{doubt}")
        self._adopt(identity)
        self.blocks_start = 0

    def _adopt(self, identity: Identity) -> None:
        self.identity = identity
        self.header = identity.header
