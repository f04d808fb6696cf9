"""The metadata blocks of a FLAC file, of which libsndfile knows only ten tags."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

from flexq.bitstream.metadata import MAX_ENTRIES, MAX_METADATA_BYTES, Metadata
from flexq.errors import AudioError
from flexq.files.audio.wav_metadata import chunk, from_chunks

DEFAULT_MASKS = {3: 0x7, 4: 0x33, 5: 0x37, 6: 0x3F, 7: 0x70F, 8: 0x63F}
"""The layout that FLAC and Ogg assume for a number of channels."""

_STREAM_INFO, _APPLICATION, _COMMENTS, _LAST = 0, 2, 4, 0x80
_MASK_TAG = "waveformatextensible_channel_mask"
_WAV_CHUNK = b"riff"  # the application id that the flac tool keeps WAV chunks under


def read(file: BinaryIO) -> Metadata:
    """From a file that stands at its signature. A repeated tag's values are joined by "; "."""
    values: dict[str, list[str]] = {}
    chunks = []
    for kind, content in blocks(file):
        if kind == _COMMENTS:
            for comment in _comments(content):
                name, _, value = comment.partition("=")
                values.setdefault(name.lower(), []).append(value)
        elif content.startswith(_WAV_CHUNK) and content[4:8] not in (b"RIFF", b"RF64"):
            size = int.from_bytes(content[8:12], "little")
            chunks.append((content[4:8].ljust(4), content[12 : 12 + size]))
    tags = {name: "; ".join(texts) for name, texts in values.items()}
    mask = re.fullmatch("0[xX]([0-9a-fA-F]{1,8})", tags.pop(_MASK_TAG, ""))
    metadata = from_chunks(chunks, int(mask[1], 16) if mask else 0)
    return replace(metadata, tags=metadata.tags | tags)


def pack(stream_info: bytes, metadata: Metadata) -> bytes:
    """The inverse of `read`: everything before the first audio frame."""
    tags = dict(metadata.tags)
    if metadata.channel_mask:
        tags[_MASK_TAG] = f"0x{metadata.channel_mask:04X}"
    comments = [_sized(f"{name.upper()}={value}".encode()) for name, value in tags.items()]
    parts = [
        (_STREAM_INFO, stream_info),
        *((_APPLICATION, _WAV_CHUNK + chunk(*entry)) for entry in metadata.chunks),
        (_COMMENTS | _LAST, _sized(b"flexq") + struct.pack("<I", len(tags)) + b"".join(comments)),
    ]
    if any(len(content) >= 1 << 24 for _, content in parts):
        raise AudioError("the metadata is too large for FLAC; decode to WAV")
    return b"fLaC" + b"".join(bytes([kind]) + len(part).to_bytes(3) + part for kind, part in parts)


def blocks(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The kind and content of the blocks that flexq uses. The file is left at the first frame."""
    file.read(4)
    held = 0
    for _ in range(MAX_ENTRIES):
        fields = file.read(4)
        if len(fields) < 4:
            raise AudioError("the FLAC header is cut short")
        kind, content = fields[0] & ~_LAST, file.read(int.from_bytes(fields[1:]))
        if kind in (_STREAM_INFO, _APPLICATION, _COMMENTS):
            held += len(content)
            if held > MAX_METADATA_BYTES:
                break
            yield kind, content
        if fields[0] & _LAST:
            return
    raise AudioError(f"over {MAX_METADATA_BYTES >> 20} MiB or {MAX_ENTRIES} blocks of metadata")


def _sized(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def _comments(content: bytes) -> Iterator[str]:
    """After the vendor's name and a count, each comment stands behind its size."""
    with suppress(struct.error):
        at = 4 + struct.unpack_from("<I", content)[0]
        (count,) = struct.unpack_from("<I", content, at)
        at += 4
        for _ in range(min(count, MAX_ENTRIES + 1)):
            (size,) = struct.unpack_from("<I", content, at)
            yield content[at + 4 : at + 4 + size].decode(errors="replace")
            at += 4 + size
