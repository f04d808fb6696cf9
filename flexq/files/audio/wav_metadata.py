"""Tags and a recorder's chunks as the chunks of a WAV file, and back."""

import re
import struct
from collections.abc import Iterable
from dataclasses import replace

from flexq.bitstream.metadata import Metadata

Chunk = tuple[bytes, bytes]

NOT_CARRIED = {b"fmt ", b"data", b"ds64", b"fact", b"PEAK", b"MD5 ", b"levl"}
NOT_CARRIED |= {b"JUNK", b"junk", b"PAD ", b"FLLR"}
"""Chunks that describe the old samples, and padding."""

_INFO_IDS = {
    "title": b"INAM",
    "artist": b"IART",
    "album": b"IPRD",
    "comment": b"ICMT",
    "copyright": b"ICOP",
    "date": b"ICRD",
    "genre": b"IGNR",
    "software": b"ISFT",
    "tracknumber": b"ITRK",
}
_TAG_NAMES = {info_id: name for name, info_id in _INFO_IDS.items()} | {b"IPRT": "tracknumber"}
_BEXT_TIME = slice(338, 346)  # samples since midnight at the first sample


def chunk(name: bytes, content: bytes) -> bytes:
    """A chunk, padded to an even size."""
    return name + struct.pack("<I", len(content)) + content + b"\0" * (len(content) % 2)


def from_chunks(chunks: Iterable[Chunk], channel_mask: int) -> Metadata:
    """INFO lists become tags. Other chunks are kept as they are."""
    tags: dict[str, str] = {}
    kept = []
    for name, content in chunks:
        if name == b"LIST" and content.startswith(b"INFO"):
            tags |= _read_info(content)
        elif name not in NOT_CARRIED:
            kept.append((name, content))
    return Metadata(tags, channel_mask, tuple(kept))


def to_chunks(metadata: Metadata) -> list[Chunk]:
    """The inverse of `from_chunks`. Tags that INFO has no name for go in an ID3 chunk."""
    info, others = [], {}
    for name, value in metadata.tags.items():
        if name in _INFO_IDS or re.fullmatch("i[a-z0-9]{3}", name):
            info.append(chunk(_INFO_IDS.get(name, name.upper().encode()), value.encode() + b"\0"))
        else:
            others[name] = value
    chunks = [(name, content) for name, content in metadata.chunks if name not in NOT_CARRIED]
    chunks += [(b"LIST", b"INFO" + b"".join(info))] if info else []
    return chunks + ([(b"id3 ", _id3(others))] if others else [])


def excerpt(metadata: Metadata, start: int) -> Metadata:
    """Metadata for a part that begins `start` samples in: `bext`'s time moves, and cues go."""
    chunks = []
    for name, content in metadata.chunks:
        if name == b"bext" and len(content) >= _BEXT_TIME.stop:
            time = (int.from_bytes(content[_BEXT_TIME], "little") + start) % 2**64
            before, after = content[: _BEXT_TIME.start], content[_BEXT_TIME.stop :]
            chunks.append((name, before + time.to_bytes(8, "little") + after))
        elif name not in (b"cue ", b"smpl", b"plst") and name + content[:4] != b"LISTadtl":
            chunks.append((name, content))
    return replace(metadata, chunks=tuple(chunks))


def _read_info(content: bytes) -> dict[str, str]:
    tags = {}
    at = 4
    while at + 8 <= len(content):
        info_id, size = struct.unpack_from("<4sI", content, at)
        text = content[at + 8 : at + 8 + size].split(b"\0")[0]
        at += 8 + size
        at += size % 2 and content[at : at + 1] == b"\0"  # some writers leave the padding out
        if text:
            tags[_TAG_NAMES.get(info_id) or info_id.decode("latin-1").lower()] = _text(text)
    return tags


def _text(data: bytes) -> str:
    """INFO names no encoding: new files use UTF-8, and old ones Latin-1."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _id3(tags: dict[str, str]) -> bytes:
    """An ID3v2.4 tag of user-defined text frames in UTF-8."""

    def size(data: bytes) -> bytes:
        return bytes(len(data) >> shift & 0x7F for shift in (21, 14, 7, 0))

    texts = [f"\3{name}\0{value}".encode() for name, value in tags.items()]
    frames = b"".join(b"TXXX" + size(text) + b"\0\0" + text for text in texts)
    return b"ID3\4\0\0" + size(frames) + frames
