"""Tags, pictures and a recorder's chunks as the chunks of a WAV file, and back."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator

from flexq.bitstream.metadata import Metadata, decode_text, encode_text
from flexq.files.audio import id3

Chunk = tuple[bytes, bytes]

NOT_CARRIED = {b"fmt ", b"data", b"ds64", b"fact", b"PEAK", b"MD5 ", b"levl"}
NOT_CARRIED |= {b"JUNK", b"junk", b"PAD ", b"FLLR", b"filr"}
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
    "source": b"ISRC",
    "tracknumber": b"ITRK",
}
_TAG_NAMES = {info_id: name for name, info_id in _INFO_IDS.items()} | {b"IPRT": "tracknumber"}


def chunk(name: bytes, content: bytes) -> bytes:
    """A chunk, padded to an even size."""
    return name + struct.pack("<I", len(content)) + content + b"\0" * (len(content) % 2)


def chunk_name(name: bytes) -> str:
    """The name of a chunk or a box, as a message gives it."""
    return name.decode("latin-1").strip()


def from_chunks(chunks: Iterable[Chunk], omit: Callable[[str], None], order: str = "<") -> Metadata:
    """INFO lists and ID3 chunks become tags and pictures. Other chunks are kept as they are."""
    entries: list[tuple[str, str]] = []
    tags, kept = [], []
    for name, content in chunks:
        if name == b"LIST" and content.startswith(b"INFO"):
            entries += _read_info(content, order)
        elif name.lower() == id3.CHUNK:
            tags.append(id3.read(content, omit))
        elif name in NOT_CARRIED or (name == b"LIST" and not re.match(b"[ -~]{8}", content)):
            continue  # a list that does not start with its type and a chunk's name is filler
        elif order == "<":
            kept.append((name, content))
        else:
            omit(f"its big-endian chunk {name.decode().strip()}")
    info, tagged = id3.gathered(entries), id3.together(tags, omit)
    for tag in [tag for tag in _INFO_IDS if tag in info and tag in tagged.tags]:
        if info[tag] != tagged.tags[tag] and info_alias(tag) != tag:  # keep both
            info[info_alias(tag)], info[tag] = info[tag], tagged.tags[tag]
    return id3.together([Metadata(info, chunks=tuple(kept)), tagged], omit)


def to_chunks(metadata: Metadata) -> list[Chunk]:
    """The inverse of `from_chunks`. Tags go in both INFO and ID3, as programs read only one."""
    tags = metadata.tags
    info_only = [name for name in tags if re.fullmatch("i[a-z0-9]{3}", name) and name != "isrc"]
    info = {_INFO_IDS[name]: value for name, value in tags.items() if name in _INFO_IDS}
    info |= {name.upper().encode(): tags[name] for name in info_only}
    texts = {name: value for name, value in tags.items() if name not in info_only}
    chunks, others = [], b""
    for name, content in metadata.chunks:
        if name == id3.CHUNK and not others and _has_only_other_frames(content):
            others = content
        elif name not in NOT_CARRIED:
            chunks.append((name, content))
    if any(name.lower() == id3.CHUNK for name, _ in chunks):  # format 1 stored such chunks whole
        texts = {name: value for name, value in texts.items() if name not in _INFO_IDS}
    if info:
        entries = (chunk(info_id, encode_text(value) + b"\0") for info_id, value in info.items())
        chunks.append((b"LIST", b"INFO" + b"".join(entries)))
    if texts.keys() - {"software"} or metadata.pictures or others:
        chunks.append((id3.CHUNK, id3.pack(texts, metadata.pictures, others)))
    return chunks


def info_alias(tag: str) -> str:
    """The name under which `from_chunks` keeps INFO's value of a tag, where ID3's differs."""
    return _INFO_IDS[tag].decode().lower() if tag in _INFO_IDS and tag != "source" else tag


def _has_only_other_frames(tag: bytes) -> bool:
    return id3.read(tag, lambda _: None) == Metadata(chunks=((id3.CHUNK, tag),))


def _read_info(content: bytes, order: str) -> Iterator[tuple[str, str]]:
    at = 4
    while at + 8 <= len(content) and re.match(b"[ -~]{4}", content[at : at + 4]):
        info_id, size = struct.unpack_from(order + "4sI", content, at)
        text = content[at + 8 : at + 8 + size].split(b"\0")[0]
        at += 8 + size
        at += size % 2 and content[at : at + 1] == b"\0"  # some writers leave the padding out
        if text:
            yield _TAG_NAMES.get(info_id) or info_id.decode().lower(), decode_text(text)
