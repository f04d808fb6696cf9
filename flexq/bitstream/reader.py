"""Reads a stream in order as its bytes arrive, and stops at the first damage."""

from dataclasses import replace

from flexq.bitstream import records
from flexq.bitstream.fields import Cursor, CutShort
from flexq.bitstream.header import Header
from flexq.bitstream.records import Block
from flexq.errors import StreamError


class StreamReader:
    """Turns chunks of any size into checked blocks. `header` and `end` start as None."""

    def __init__(self) -> None:
        self.header: Header | None = None
        self.end: records.EndMark | None = None
        self._pending = bytearray()
        self._tally = records.Tally()

    def push(self, data: bytes) -> list[Block]:
        """The blocks that `data` completes."""
        self._pending += data
        blocks: list[Block] = []
        used = 0
        try:
            while used < len(self._pending):
                cursor = Cursor(self._pending, used)
                if self.header is None:
                    self._read_header(cursor)
                elif self.end is not None:
                    raise records.damage("there are stray bytes after the end of the stream")
                elif self._pending.startswith(records.BLOCK_SYNC, used):
                    blocks.append(self._read_block(cursor))
                else:
                    self._read_end(cursor)
                used = cursor.at
        except CutShort:
            pass
        del self._pending[:used]
        return blocks

    def finish(self) -> Header:
        """The header, if the stream was complete."""
        if self.header is None:
            known = self._pending.startswith(records.MAGIC)
            raise StreamError("the header is cut short" if known else "not a flexq stream")
        if self.end is None:
            raise self._damage("cut short or damaged")
        return self.header

    def _read_header(self, cursor: Cursor) -> None:
        self._identity, metadata_size = records.unpack_opening(cursor)
        header, _, seed = self._identity
        if metadata_size:
            metadata = records.unpack_metadata_record(cursor, metadata_size, seed)
            header = replace(header, metadata=metadata)
        self.header = header

    def _read_block(self, cursor: Cursor) -> Block:
        try:
            block = records.unpack_block(cursor, self._identity)
        except CutShort:
            raise
        except StreamError as error:
            raise self._damage("damaged") from error
        if block.number * self._identity.header.block_length != self._tally.length:
            raise self._damage("damaged (a block is missing or out of place)")
        self._tally.add(block.length, block.checksum)
        return block

    def _read_end(self, cursor: Cursor) -> None:
        header = self._identity.header
        size = records.index_size(header, self._tally.length)
        try:
            sync = records.INDEX_SYNC if size else records.END_SYNCS[header.version]
            if Cursor(cursor.data, cursor.at).take(len(sync)) != sync:
                raise StreamError("no sync mark")
            index = cursor.take(size)
            cursor.start = cursor.at
            end = records.unpack_end_mark(cursor, header.version)
        except CutShort:
            raise
        except StreamError as error:
            raise self._damage("damaged") from error
        if end != self._tally.end_mark(self._identity, end.source_hash):
            raise self._damage("damaged (its end mark does not match its blocks)")
        if size and index != self._tally.index():
            raise self._damage("damaged (its index does not match its blocks)")
        self.end = end

    def _damage(self, problem: str) -> StreamError:
        header = self._identity.header
        seconds = max(self._tally.length - header.trim, 0) / header.rate
        return records.damage(f"the stream is {problem} at {seconds:.2f} s")
