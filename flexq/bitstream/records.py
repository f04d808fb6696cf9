"""The records of a stream, each beside its inverse: opening, metadata, block, index, end mark."""

from typing import NamedTuple
from zlib import crc32

from flexq.bitstream.fields import CRC_BYTES, Cursor, CutShort, sealed, sized, varint
from flexq.bitstream.header import FORMAT_VERSION, Header, unpack_settings
from flexq.bitstream.metadata import MAX_PACKED_BYTES, Metadata, unpack_metadata
from flexq.errors import StreamError

MAGIC = b"FXQ"
BLOCK_SYNC, INDEX_SYNC = b"\xf9\xb1", b"\xf9\xd1"
END_SYNCS = {version: bytes([0xF9, 0xE0 + version]) for version in range(1, FORMAT_VERSION + 1)}
ID_BYTES = 3
ENTRY_BYTES = 2
SOURCE_HASH_BYTES = 8
MAX_BLOCKS = 1 << 32
MAX_LENGTH = 1 << 48
SMALLEST_BLOCK = 8
LONGEST_FIELDS = 256
"""No record is longer than this, apart from its payload, metadata or entries."""

_OPENING_CHECK_BYTES = 2  # enough, as every block's CRC-32 covers the same fields again
_STREAM_CHECKSUM_BYTES = {1: 4, 2: 2}  # by version; the index has 16 more bits for each block


class NewerFormat(StreamError):
    """A stream of a later format than this reader knows."""


class Identity(NamedTuple):
    """A stream's settings, their bytes with its id, and the seed of its checksums."""

    header: Header
    packed: bytes
    seed: int

    @classmethod
    def of(cls, header: Header, packed: bytes) -> Identity:
        """The identity whose settings and id take these bytes."""
        return cls(header, packed, crc32(packed))


class Block(NamedTuple):
    """`length` samples of each channel, starting `number` whole blocks into the stream."""

    number: int
    length: int
    payload: bytes
    checksum: bytes


class EndMark(NamedTuple):
    """The identity again, the blocks' total length and checksum, and the hash of the source."""

    identity: Identity
    length: int
    checksum: bytes
    source_hash: bytes | None


class Tally:
    """What the index and the end mark must say of the blocks so far."""

    def __init__(self) -> None:
        self.count = self.length = self._checksum = 0
        self._entries = bytearray()

    def add(self, length: int, checksum: bytes) -> None:
        """Count in a block."""
        if self.count:  # the stream id already vouches for the first block
            self._entries += checksum[:ENTRY_BYTES]
        self.count += 1
        self.length += length
        self._checksum = crc32(checksum, self._checksum)

    def index(self) -> bytes:
        """The record before the end mark, by which any block can be told from a foreign one."""
        return INDEX_SYNC + self._entries if self._entries else b""

    def end_mark(self, identity: Identity, source_hash: bytes | None) -> EndMark:
        """The end mark of a stream of these blocks."""
        size = _STREAM_CHECKSUM_BYTES[identity.header.version]
        checksum = self._checksum.to_bytes(CRC_BYTES, "little")[:size]
        return EndMark(identity, self.length, checksum, source_hash)


def index_size(header: Header, length: int) -> int:
    """The bytes of the index of a stream whose blocks have this total length."""
    entries = -(-length // header.block_length) - 1 if header.version > 1 else 0
    return len(INDEX_SYNC) + ENTRY_BYTES * entries if entries > 0 else 0


def damage(problem: str) -> StreamError:
    """The error for damage that leaves the rest of a stream readable."""
    return StreamError(f"{problem}; --salvage decodes what is intact")


def pack_start(identity: Identity, metadata: bytes) -> bytes:
    """The opening, and the record of the packed `metadata` if there is any.

    Nothing else in a stream depends on the metadata, so this is all that a change of tags rewrites.
    """
    fields = MAGIC + bytes([identity.header.version]) + identity.packed + varint(len(metadata))
    opening = sealed(fields, size=_OPENING_CHECK_BYTES)
    return opening + (sealed(metadata, identity.seed) if metadata else b"")


def unpack_opening(cursor: Cursor) -> tuple[Identity, int]:
    """A stream's identity, and the size of its packed metadata."""
    if cursor.take(len(MAGIC)) != MAGIC:
        raise StreamError("not a flexq stream")
    (version,) = cursor.take(1)
    if version > FORMAT_VERSION:
        raise NewerFormat(f"stream format {version} is newer; upgrade flexq to read it")
    try:
        identity, news = _unpack_identity(cursor, version)
        metadata_size = cursor.varint(0, MAX_PACKED_BYTES)
        cursor.seal(size=_OPENING_CHECK_BYTES)
        if not version:
            raise StreamError("there is no format 0")
    except CutShort:
        raise
    except StreamError as error:
        raise StreamError("the header is damaged") from error
    _refuse_news(news)
    return identity, metadata_size


def unpack_metadata_record(cursor: Cursor, size: int, seed: int) -> Metadata:
    """The record after the opening, for `size` > 0 packed bytes."""
    record = cursor.take(size + CRC_BYTES)
    if record != sealed(record[:size], seed):
        raise StreamError("the metadata is damaged")
    return unpack_metadata(record[:size])


def payload_limit(header: Header) -> int:
    """The most bytes that a block's payload may have."""
    return 8 * header.channels * header.block_length + (1 << 16)


def pack_block(identity: Identity, number: int, length: int, payload: bytes) -> bytes:
    """A block. Only a short one, which is the stream's last, states its length."""
    short = length < identity.header.block_length
    place = varint(2 * number + 1) + varint(length) if short else varint(2 * number)
    return sealed(BLOCK_SYNC + place + sized(payload), identity.seed)


def unpack_block_fields(cursor: Cursor, header: Header) -> tuple[int, int, int]:
    """A block's number, length and payload size, none of them checked by a checksum yet."""
    if cursor.take(len(BLOCK_SYNC)) != BLOCK_SYNC:
        raise StreamError("no sync mark")
    number, short = divmod(cursor.varint(0, 2 * MAX_BLOCKS - 1), 2)
    length = cursor.varint(1, header.block_length - 1) if short else header.block_length
    return number, length, cursor.varint(0, payload_limit(header))


def unpack_block(cursor: Cursor, identity: Identity) -> Block:
    """The inverse of `pack_block`."""
    number, length, size = unpack_block_fields(cursor, identity.header)
    return Block(number, length, cursor.take(size), cursor.seal(identity.seed))


def pack_end_mark(mark: EndMark) -> bytes:
    """The last record."""
    version = mark.identity.header.version
    length = mark.length if version == 1 else 2 * mark.length + (mark.source_hash is not None)
    fields = mark.identity.packed + varint(length) + mark.checksum + (mark.source_hash or b"")
    return sealed(END_SYNCS[version] + fields)


def unpack_end_mark(cursor: Cursor, version: int) -> EndMark:
    """The inverse of `pack_end_mark`."""
    if cursor.take(len(END_SYNCS[version])) != END_SYNCS[version]:
        raise StreamError("no sync mark")
    identity, news = _unpack_identity(cursor, version)
    trim = identity.header.trim
    if version == 1:
        length, has_hash = cursor.varint(0, MAX_LENGTH), 0
    else:
        length, has_hash = divmod(cursor.varint(2 * trim, 2 * MAX_LENGTH - 1), 2)
    checksum = cursor.take(_STREAM_CHECKSUM_BYTES[version])
    source_hash = cursor.take(SOURCE_HASH_BYTES) if has_hash else None
    cursor.seal()
    _refuse_news(news)
    return EndMark(identity, length, checksum, source_hash)


def _unpack_identity(cursor: Cursor, version: int) -> tuple[Identity, str | None]:
    start = cursor.at
    header, news = unpack_settings(cursor, version)
    cursor.take(ID_BYTES)
    return Identity.of(header, bytes(cursor.data[start : cursor.at])), news


def _refuse_news(news: str | None) -> None:
    if news is not None:
        raise NewerFormat(f"the stream's {news} is newer; upgrade flexq to read it")
