"""Wraps payloads as a stream. It never goes back, so a stream can be written to a pipe."""

from collections.abc import Iterator
from itertools import chain, islice
from zlib import crc32

from flexq.bitstream import records
from flexq.bitstream.fields import CRC_BYTES
from flexq.bitstream.header import Header, pack_settings
from flexq.bitstream.metadata import pack_metadata
from flexq.errors import LimitError

BLOCK_OVERHEAD = 11
"""The bytes around a typical block: sync mark 2, number 1, size 2, checksum 4, index entry 2."""

# Of a clip of some seconds: the opening's and end mark's own fields, and the last block's length.
_FIXED_FIELDS = 7 + 11 + records.SOURCE_HASH_BYTES + 2
_ID_BLOCKS = 4  # whose payloads give the id of a stream that is made from another

Coded = Iterator[tuple[bytes, int]]
"""Payloads, each with the length of its block."""


class StreamWriter:
    """Call `start`, then `block` for each payload, then `end`, and join what they return.

    A stream takes about `fixed_bytes` and `metadata_bytes` besides its blocks.
    """

    def __init__(self, header: Header) -> None:
        self.header = header
        self._settings = pack_settings(header)
        self._metadata = pack_metadata(header.metadata)
        self._tally = records.Tally()
        self.fixed_bytes = _FIXED_FIELDS + 2 * (len(self._settings) + records.ID_BYTES)
        self.metadata_bytes = len(self._metadata) + CRC_BYTES if self._metadata else 0

    def start(self, first_payloads: list[bytes]) -> bytes:
        """The header. The stream id comes from the audio alone, so tags leave no trace in it."""
        stream_id = crc32(b"".join(first_payloads)).to_bytes(CRC_BYTES, "little")
        self._identity = records.Identity.of(
            self.header, self._settings + stream_id[: records.ID_BYTES]
        )
        return records.pack_start(self._identity, self._metadata)

    def block(self, payload: bytes, length: int) -> bytes:
        """The next block, of `length` > 0 samples. Only the last may be short."""
        limit = records.payload_limit(self.header)
        if len(payload) > limit:
            raise LimitError(f"the rate is too high: a block holds at most {limit} bytes")
        record = records.pack_block(self._identity, self._tally.count, length, payload)
        self._tally.add(length, record[-CRC_BYTES:])
        return record

    def end(self, source_hash: bytes | None = None) -> bytes:
        """The index and the end mark."""
        mark = self._tally.end_mark(self._identity, source_hash)
        return self._tally.index() + records.pack_end_mark(mark)


def wrapped(header: Header, coded: Coded, source_hash: bytes | None = None) -> Iterator[bytes]:
    """The bytes of a whole stream."""
    writer, opening = StreamWriter(header), list(islice(coded, _ID_BLOCKS))
    yield writer.start([payload for payload, _ in opening])
    yield from (writer.block(*block) for block in chain(opening, coded))
    yield writer.end(source_hash)
