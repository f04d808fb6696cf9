"""The four records of a stream, each beside its inverse: opening, metadata, block, end mark."""

from typing import NamedTuple
from zlib import crc32

from flexq.bitstream.fields import CRC_BYTES, Cursor, CutShort, sealed, sized, varint
from flexq.bitstream.header import Header, unpack_settings
from flexq.bitstream.metadata import MAX_PACKED_BYTES, Metadata, unpack_metadata
from flexq.errors import StreamError

MAGIC = b"FXQ"
FORMAT_VERSION = 1
BLOCK_SYNC, END_SYNC = b"\xf9\xb1", b"\xf9\xe1"
ID_BYTES = 3
MAX_BLOCKS = 1 << 32
MAX_LENGTH = 1 << 48
SMALLEST_BLOCK = 8
LONGEST_FIELDS = 64
"""No record is longer than this, apart from its payload or metadata."""

_OPENING_CHECK_BYTES = 2  # enough, as every block's CRC-32 covers the same fields again


class NewerFormat(StreamError):
    """A stream of a later format than this reader knows."""


class Identity(NamedTuple):
    """A stream's settings, and the CRC-32 of their bytes and its id, which seeds its checksums."""

    header: Header
    seed: int


class Block(NamedTuple):
    """`length` samples of each channel, starting `number` whole blocks into the stream."""

    number: int
    length: int
    payload: bytes
    checksum: bytes


class EndMark(NamedTuple):
    """The stream's identity again, its samples per channel, and a CRC-32 of all block checksums."""

    identity: Identity
    length: int
    checksum: int


def damage(problem: str) -> StreamError:
    """The error for damage that leaves the rest of a stream readable."""
    return StreamError(f"{problem}; --salvage decodes what is intact")


def pack_opening(identity: bytes, metadata_size: int) -> bytes:
    """The first record. `identity` is the packed settings followed by the stream id."""
    fields = MAGIC + bytes([FORMAT_VERSION]) + identity + varint(metadata_size)
    return sealed(fields, size=_OPENING_CHECK_BYTES)


def unpack_opening(cursor: Cursor) -> tuple[Identity, int]:
    """The inverse of `pack_opening`."""
    if cursor.take(len(MAGIC)) != MAGIC:
        raise StreamError("not a flexq stream")
    (version,) = cursor.take(1)
    if version > FORMAT_VERSION:
        raise NewerFormat(f"stream format {version} is newer; upgrade flexq to read it")
    try:
        identity = _unpack_identity(cursor)
        metadata_size = cursor.varint(0, MAX_PACKED_BYTES)
        cursor.seal(size=_OPENING_CHECK_BYTES)
        if version != FORMAT_VERSION:
            raise StreamError("there is no format 0")
    except CutShort:
        raise
    except StreamError as error:
        raise StreamError("the header is damaged") from error
    return identity, metadata_size


def pack_metadata_record(packed: bytes, seed: int) -> bytes:
    """The record that follows the opening, unless there is no metadata."""
    return sealed(packed, seed) if packed else b""


def unpack_metadata_record(cursor: Cursor, size: int, seed: int) -> Metadata:
    """The inverse of `pack_metadata_record`, for `size` > 0 packed bytes."""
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


def pack_end_mark(identity: bytes, length: int, checksum: int) -> bytes:
    """The last record."""
    return sealed(END_SYNC + identity + varint(length) + checksum.to_bytes(CRC_BYTES, "little"))


def unpack_end_mark(cursor: Cursor) -> EndMark:
    """The inverse of `pack_end_mark`."""
    if cursor.take(len(END_SYNC)) != END_SYNC:
        raise StreamError("no sync mark")
    identity = _unpack_identity(cursor)
    length = cursor.varint(0, MAX_LENGTH)
    checksum = int.from_bytes(cursor.take(CRC_BYTES), "little")
    cursor.seal()
    return EndMark(identity, length, checksum)


def _unpack_identity(cursor: Cursor) -> Identity:
    start = cursor.at
    header = unpack_settings(cursor)
    cursor.take(ID_BYTES)
    return Identity(header, crc32(cursor.data[start : cursor.at]))
