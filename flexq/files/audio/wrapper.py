"""The bytes of a WAV file around its samples, kept so that a lossless stream decodes to that file.

"The wrapper" in docs/format-lossless.md gives the layout. A wrapper holds only while the stream's
length and other metadata are unchanged, so an excerpt or a new tag gets a header of flexq's own.
"""

from dataclasses import replace
from typing import NamedTuple
from zlib import crc32

from flexq.bitstream.fields import CRC_BYTES, Cursor, sized, varint
from flexq.bitstream.header import Header
from flexq.bitstream.metadata import MAX_METADATA_BYTES, Metadata, plain_metadata
from flexq.bitstream.records import MAX_LENGTH
from flexq.errors import StreamError

_WORTH_SHARING = 64  # bytes


class Wrapper(NamedTuple):
    """A file is `head`, then `frames` frames of samples, then `tail`."""

    frames: int
    head: bytes
    tail: bytes


def attach(metadata: Metadata, wrapper: Wrapper, rate: int, channels: int, coding: str) -> Metadata:
    """`metadata` with `wrapper`, whose chunks and pictures are not stored a second time."""
    parts = [varint(wrapper.frames), _seal(metadata, rate, channels, coding)]
    shared = dict(enumerate(_shared(metadata), 1))
    for side in wrapper.head, wrapper.tail:
        at = 0
        for number, content in list(shared.items()):
            if len(content) >= _WORTH_SHARING and (place := side.find(content, at)) >= 0:
                parts += [sized(side[at:place]), varint(number)]
                at = place + len(shared.pop(number))
        parts += [sized(side[at:]), varint(0)]
    return replace(metadata, wrapper=b"".join(parts))


def find(header: Header) -> Wrapper | None:
    """A lossless stream's wrapper, if it has one that still belongs to its metadata."""
    metadata, cursor = header.metadata, Cursor(header.metadata.wrapper)
    if header.mode != "lossless" or header.trim or not metadata.wrapper:
        return None
    shared = dict(enumerate(_shared(metadata), 1))
    try:
        frames = cursor.varint(0, MAX_LENGTH)
        if cursor.take(CRC_BYTES) != _seal(metadata, header.rate, header.channels, header.coding):
            return None
        sides = []
        for _ in range(2):
            pieces = [cursor.sized(MAX_METADATA_BYTES)]
            while number := cursor.varint(0, MAX_METADATA_BYTES):
                pieces += [shared.pop(number), cursor.sized(MAX_METADATA_BYTES)]
            sides.append(b"".join(pieces))
    except (StreamError, KeyError) as error:
        raise StreamError("the stored WAV header is damaged") from error
    return Wrapper(frames, *sides)


def _shared(metadata: Metadata) -> list[bytes]:
    return [content for _, content in metadata.chunks] + [image.data for image in metadata.pictures]


def _seal(metadata: Metadata, rate: int, channels: int, coding: str) -> bytes:
    described = varint(rate) + varint(channels) + coding.encode()
    described += plain_metadata(replace(metadata, wrapper=b""))
    return crc32(described).to_bytes(CRC_BYTES, "little")
