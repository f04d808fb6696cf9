"""Tags, channel layout and a recorder's chunks, as a stream stores them."""

import zlib
from dataclasses import dataclass, field

from flexq.bitstream.fields import Cursor, sized, varint
from flexq.errors import AudioError, StreamError

MAX_METADATA_BYTES = 16 << 20
MAX_PACKED_BYTES = MAX_METADATA_BYTES + (1 << 16)  # deflate can add a little
MAX_ENTRIES = 4096
_MAX_MASK = 0xFFFFFFFF
_RAW_DEFLATE = -15


@dataclass(frozen=True)
class Metadata:
    """What an audio file holds besides its samples.

    `tags` have lower-case names such as "title". `channel_mask` is WAV's set of speaker positions,
    or 0. `chunks` are WAV chunks as (four-byte name, content).
    """

    tags: dict[str, str] = field(default_factory=dict)
    channel_mask: int = 0
    chunks: tuple[tuple[bytes, bytes], ...] = ()


def pack_metadata(metadata: Metadata) -> bytes:
    """No bytes for no metadata. It is deflated, as recorders pad their chunks with kilobytes."""
    tags, mask, chunks = metadata.tags, metadata.channel_mask, metadata.chunks
    if not (tags or mask or chunks):
        return b""
    if not all(isinstance(text, str) for tag in tags.items() for text in tag):
        raise AudioError("the names and values of tags must be strings")
    if not 0 <= mask <= _MAX_MASK or any(len(name) != 4 for name, _ in chunks):
        raise AudioError("a channel mask has 32 bits, and a chunk's name has 4 bytes")
    parts = [varint(mask), varint(len(tags))]
    parts += [sized(text.encode(errors="replace")) for tag in tags.items() for text in tag]
    parts += [varint(len(chunks)), *(name + sized(content) for name, content in chunks)]
    plain = b"".join(parts)
    if len(plain) > MAX_METADATA_BYTES or max(len(tags), len(chunks)) > MAX_ENTRIES:
        raise AudioError(
            f"too much metadata: the limits are {MAX_METADATA_BYTES >> 20} MiB, "
            f"{MAX_ENTRIES} tags and {MAX_ENTRIES} chunks"
        )
    return zlib.compress(plain, 9, _RAW_DEFLATE)


def unpack_metadata(packed: bytes) -> Metadata:
    """The inverse of `pack_metadata`, for one byte or more."""
    inflater = zlib.decompressobj(_RAW_DEFLATE)
    try:
        cursor = Cursor(inflater.decompress(packed, MAX_METADATA_BYTES))
        mask = cursor.varint(0, _MAX_MASK)
        texts = [
            cursor.sized(MAX_METADATA_BYTES).decode()
            for _ in range(2 * cursor.varint(0, MAX_ENTRIES))
        ]
        chunks = tuple(
            (cursor.take(4), cursor.sized(MAX_METADATA_BYTES))
            for _ in range(cursor.varint(0, MAX_ENTRIES))
        )
    except (zlib.error, UnicodeDecodeError, StreamError) as error:
        raise StreamError("the metadata is damaged") from error
    return Metadata(dict(zip(texts[::2], texts[1::2], strict=True)), mask, chunks)
