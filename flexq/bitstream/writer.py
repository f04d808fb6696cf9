"""Frames payloads as a stream. It never goes back, so a stream can be written to a pipe."""

from zlib import crc32

from flexq.bitstream import records
from flexq.bitstream.fields import CRC_BYTES
from flexq.bitstream.header import Header, pack_settings
from flexq.bitstream.metadata import pack_metadata
from flexq.errors import LimitError

BLOCK_OVERHEAD = 9
"""Framing bytes of a typical block: sync mark 2, number 1, size 2, checksum 4."""

# Of a clip of some seconds: the opening's and end mark's own fields, and the last block's length.
_FIXED_FIELDS = 7 + 13 + 2


class StreamWriter:
    """Call `start`, then `block` for each payload, then `end`, and join what they return."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self._settings = pack_settings(header)
        self._metadata = pack_metadata(header.metadata)
        self._blocks = self._length = self._checksum = 0
        self.fixed_bytes = (
            _FIXED_FIELDS
            + 2 * (len(self._settings) + records.ID_BYTES)
            + (len(self._metadata) + CRC_BYTES if self._metadata else 0)
        )

    def start(self, first_payloads: list[bytes]) -> bytes:
        """The header. The stream id comes from the content, so equal input gives equal bytes."""
        stream_id = crc32(self._metadata)
        for payload in first_payloads:
            stream_id = crc32(payload, stream_id)
        self._packed = self._settings + stream_id.to_bytes(CRC_BYTES, "little")[: records.ID_BYTES]
        self._identity = records.Identity(self.header, crc32(self._packed))
        opening = records.pack_opening(self._packed, len(self._metadata))
        return opening + records.pack_metadata_record(self._metadata, self._identity.seed)

    def block(self, payload: bytes, length: int) -> bytes:
        """The next block, of `length` > 0 samples. Only the last may be short."""
        limit = records.payload_limit(self.header)
        if len(payload) > limit:
            raise LimitError(f"the rate is too high: a block holds at most {limit} bytes")
        record = records.pack_block(self._identity, self._blocks, length, payload)
        self._blocks += 1
        self._length += length
        self._checksum = crc32(record[-CRC_BYTES:], self._checksum)
        return record

    def end(self) -> bytes:
        """The end mark."""
        return records.pack_end_mark(self._packed, self._length, self._checksum)
