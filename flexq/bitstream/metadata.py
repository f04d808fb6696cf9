"""Tags, pictures, channel layout and a recorder's chunks, as a stream stores them."""

import operator
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from flexq.bitstream.fields import Cursor, sized, varint
from flexq.errors import AudioError, StreamError

MAX_METADATA_BYTES = 16 << 20
MAX_PACKED_BYTES = MAX_METADATA_BYTES + (1 << 16)  # deflate can add a little
MAX_ENTRIES = 4096
SPEAKERS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR".split()  # noqa: SIM905
"""The bits of a channel mask, from the lowest."""

_MAX_MASK = 0xFFFFFFFF
_RAW_DEFLATE = -15


class ForeignText(str):
    """Text whose file named no encoding. It reads as Windows-1252, and `data` has its bytes."""

    data: bytes


def decode_text(data: bytes) -> str:
    """UTF-8, or else ForeignText."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        # The five bytes that Windows-1252 lacks stand for themselves, as they do on Windows.
        gaps = {0xDC00 + byte: byte for byte in range(0x80, 0xA0)}
        text = ForeignText(data.decode("cp1252", "surrogateescape").translate(gaps))
        text.data = data
        return text


def encode_text(text: str) -> bytes:
    """The inverse of `decode_text`. A file name that is not UTF-8 keeps its bytes too."""
    return text.data if isinstance(text, ForeignText) else text.encode(errors="surrogateescape")


class Picture(NamedTuple):
    """An image file. `kind` is as in ID3 and FLAC, where 3 is the front cover."""

    kind: int
    mime: str
    description: str
    data: bytes


@dataclass(frozen=True)
class Metadata:
    """What an audio file holds besides its samples.

    `tags` have lower-case names such as "title". `channel_mask` is WAV's set of speaker positions,
    or 0. `chunks` are WAV chunks as (four-byte name, content). `pictures` are covers and the like.
    `wrapper` is what a lossless stream keeps to restore a WAV file byte for byte.
    """

    tags: dict[str, str] = field(default_factory=dict)
    channel_mask: int = 0
    chunks: tuple[tuple[bytes, bytes], ...] = ()
    pictures: tuple[Picture, ...] = ()
    wrapper: bytes = field(default=b"", repr=False)

    def __or__(self, other: Metadata) -> Metadata:
        """Both together. Where they differ, `other` holds."""
        return Metadata(
            self.tags | other.tags,
            other.channel_mask or self.channel_mask,
            self.chunks + other.chunks,
            tuple(dict.fromkeys(self.pictures + other.pictures)),
        )


def pack_metadata(metadata: Metadata) -> bytes:
    """No bytes for no metadata. It is deflated, as recorders pad their chunks with kilobytes."""
    plain = plain_metadata(metadata)
    return plain and zlib.compress(plain, 9, _RAW_DEFLATE)


def plain_metadata(metadata: Metadata) -> bytes:
    """What `pack_metadata` deflates."""
    tags, mask, chunks = metadata.tags, metadata.channel_mask, metadata.chunks
    if not (tags or mask or chunks or metadata.pictures or metadata.wrapper):
        return b""
    with _shaped_as("a channel mask is a whole number of 32 bits"):
        parts = [varint(int.from_bytes(operator.index(mask).to_bytes(4)))]
    with _shaped_as("tags are a dictionary whose names and values are strings"):
        parts += [varint(len(tags)), *(_text(text) for tag in tags.items() for text in tag)]
    with _shaped_as("a chunk is (a name of 4 bytes, bytes)"):
        parts.append(varint(len(chunks)))
        parts += [struct.pack("4B", *name) + sized(content) for name, content in chunks]
    with _shaped_as("a picture is (a number up to 255, two strings, bytes)"):
        parts += [varint(len(metadata.pictures))] if metadata.pictures or metadata.wrapper else []
        for kind, mime, description, data in metadata.pictures:
            parts += [bytes([kind]), _text(mime), _text(description), sized(data)]
    parts += [sized(metadata.wrapper)] if metadata.wrapper else []
    plain = b"".join(parts)
    entries = max(len(tags), len(chunks), len(metadata.pictures))
    if len(plain) > MAX_METADATA_BYTES or entries > MAX_ENTRIES:
        raise AudioError(
            f"too much metadata: the limits are {MAX_METADATA_BYTES >> 20} MiB, "
            f"and {MAX_ENTRIES} each of tags, chunks and pictures"
        )
    return plain


@contextmanager
def _shaped_as(rule: str) -> Iterator[None]:
    """Turn whatever a value of the wrong kind raises into an error that states the rule."""
    try:
        yield
    except (TypeError, ValueError, AttributeError, OverflowError, struct.error) as error:
        raise AudioError(rule) from error


def _text(text: str) -> bytes:
    return sized(encode_text(text))


def unpack_metadata(packed: bytes) -> Metadata:
    """The inverse of `pack_metadata`, for one byte or more."""

    def string() -> bytes:
        return cursor.sized(MAX_METADATA_BYTES)

    def entries() -> range:
        return range(cursor.varint(0, MAX_ENTRIES))

    try:
        plain = zlib.decompressobj(_RAW_DEFLATE).decompress(packed, MAX_METADATA_BYTES)
        cursor = Cursor(plain)
        mask = cursor.varint(0, _MAX_MASK)
        tags = {decode_text(string()): decode_text(string()) for _ in entries()}
        chunks = tuple((cursor.take(4), string()) for _ in entries())
        pictures = tuple(
            Picture(cursor.take(1)[0], decode_text(string()), decode_text(string()), string())
            for _ in (entries() if cursor.at < len(plain) else ())
        )
        wrapper = string() if cursor.at < len(plain) else b""
    except (zlib.error, StreamError) as error:
        raise StreamError("the metadata is damaged") from error
    return Metadata(tags, mask, chunks, pictures, wrapper)
