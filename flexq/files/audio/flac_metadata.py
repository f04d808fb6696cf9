"""The metadata blocks of a FLAC file."""

import hashlib
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

from flexq.bitstream.metadata import (
    MAX_ENTRIES,
    MAX_METADATA_BYTES,
    Metadata,
    Picture,
    decode_text,
)
from flexq.errors import AudioError
from flexq.files.audio import id3, pcm
from flexq.files.audio.recording import ALL_TAKEN, WRONG_SUM, Block, Reading
from flexq.files.audio.region import Region
from flexq.files.audio.wav_metadata import from_chunks

DEFAULT_MASKS = {3: 0x7, 4: 0x33, 5: 0x37, 6: 0x3F, 7: 0x70F, 8: 0x63F}
"""The layout that FLAC assumes for a number of channels."""

_STREAM_INFO, _PADDING, _APPLICATION, _SEEK_TABLE, _COMMENTS, _CUE_SHEET, _PICTURE = range(7)
_LAST = 0x80
_MASK_TAG = "waveformatextensible_channel_mask"
_LISTS = {"artist", "albumartist", "performer", "composer", "conductor", "lyricist", "remixer"}
_LISTS |= {"arranger", "author", "producer", "engineer", "genre"}  # each value is a comment
_WAV_PART = b"riff"  # the application id that the flac tool keeps a WAV file's chunks under


def read(region: Region, reading: Reading) -> tuple[Metadata, int]:
    """The metadata of a file, and where its first frame starts."""
    entries: list[tuple[str, str]] = []
    chunks, pictures = [], []
    channels, held, blocks = 0, 0, _blocks(region)
    for kind, block in blocks:
        if kind in (_PADDING, _SEEK_TABLE):
            continue
        held += len(block)
        content = block.read(0, len(block)) if held <= 2 * MAX_METADATA_BYTES else b""
        if kind == _STREAM_INFO:
            channels = (int.from_bytes(content[12:13]) >> 1 & 7) + 1
        elif kind == _COMMENTS and content:
            entries += comments(content)
        elif kind == _PICTURE and (picture := _picture(content)):
            pictures.append(picture)
        elif kind == _APPLICATION and content.startswith(_WAV_PART):
            if content[4:8] not in (b"RIFF", b"RF64"):
                size = int.from_bytes(content[8:12], "little")
                chunks.append((content[4:8].ljust(4), content[12 : 12 + size]))
        else:
            reading.omit("its cue sheet" if kind == _CUE_SHEET else f"a FLAC block of type {kind}")
    of_wav = from_chunks(chunks, reading.omit)
    tags = id3.gathered(entries)
    # A comment must be UTF-8, so only the WAV chunks have the bytes of text in a code page.
    tags = {name: value for name, value in tags.items() if of_wav.tags.get(name) != value}
    stated = re.fullmatch("0[xX]([0-9a-fA-F]{1,8})", tags.pop(_MASK_TAG, ""))
    mask = int(stated[1], 16) if stated else DEFAULT_MASKS.get(channels, 0)
    metadata = reading.together(of_wav, Metadata(tags, mask, pictures=tuple(pictures)))
    return metadata, blocks[-1][1].stop - region.start


def checked(blocks: Iterable[Block], stream_info: bytes, reading: Reading) -> Iterator[Block]:
    """`blocks`, and then a doubt if they have the stated length but not the stated MD5 sum."""
    fields, stated = int.from_bytes(stream_info[10:18]), stream_info[18:34]
    if not any(stated):
        yield from blocks
        return
    frames, bits = fields & (1 << 36) - 1, (fields >> 36 & 31) + 1
    digest, count, width = hashlib.md5(usedforsecurity=False), 0, (bits + 7) // 8
    for shape, samples in blocks:
        yield shape, samples
        values = samples >> max(8 * pcm.CODINGS[shape.coding].width - bits, 0)
        digest.update(pcm.packed(values, width))
        count += len(samples)
    if frames in (0, count) and digest.digest() != stated and not reading.repairs:
        reading.doubt(WRONG_SUM, ALL_TAKEN)


def pack(stream_info: bytes, channels: int, metadata: Metadata, wav: Iterable[bytes]) -> bytes:
    """The inverse of `read`. `wav` is the header of the same audio as WAV, chunk by chunk."""
    tags = {re.sub("[^ -<>-}]", "_", name.upper()): value for name, value in metadata.tags.items()}
    if metadata.channel_mask or channels in DEFAULT_MASKS:
        tags[_MASK_TAG.upper()] = f"0x{metadata.channel_mask:04X}"
    lines = [
        _sized(f"{name}={value}".encode(), "<")
        for name, text in tags.items()
        for value in (text.split("; ") if name.lower() in _LISTS else [text])
    ]
    parts = [(_STREAM_INFO, stream_info), *((_APPLICATION, _WAV_PART + part) for part in wav)]
    for kind, mime, description, data in metadata.pictures:
        labels = _sized(mime.encode(), ">") + _sized(description.encode(), ">")
        parts.append((_PICTURE, kind.to_bytes(4) + labels + bytes(16) + _sized(data, ">")))
    count = struct.pack("<I", len(lines))
    parts.append((_COMMENTS | _LAST, _sized(b"flexq", "<") + count + b"".join(lines)))
    if any(len(content) >= 1 << 24 for _, content in parts):
        raise AudioError("the metadata is too large for FLAC; decode to WAV")
    return b"fLaC" + b"".join(bytes([kind]) + len(part).to_bytes(3) + part for kind, part in parts)


def _blocks(region: Region) -> list[tuple[int, Region]]:
    blocks, at = [], 4
    for _ in range(2 * MAX_ENTRIES):
        fields = region.read(at, 4)
        start, at = at + 4, at + 4 + int.from_bytes(fields[1:])
        if at > len(region):
            break
        blocks.append((fields[0] & ~_LAST, region[start:at]))
        if fields[0] & _LAST:
            return blocks
    raise AudioError("the FLAC header is damaged or cut short")


def _sized(data: bytes, order: str) -> bytes:
    return struct.pack(order + "I", len(data)) + data


def _take(content: bytes, at: int, order: str) -> tuple[bytes, int]:
    """The inverse of `_sized`, and where it ends."""
    end = at + 4 + struct.unpack_from(order + "I", content, at)[0]
    return content[at + 4 : end], end


def comments(content: bytes) -> Iterator[tuple[str, str]]:
    """The names, in lower case, and values of Vorbis comments, which Ogg has too."""
    with suppress(struct.error):
        _, at = _take(content, 0, "<")  # the vendor's name
        (count,) = struct.unpack_from("<I", content, at)
        at += 4
        for _ in range(min(count, MAX_ENTRIES + 1)):
            comment, at = _take(content, at, "<")
            name, _, value = comment.partition(b"=")
            yield decode_text(name).lower(), decode_text(value)


def _picture(content: bytes) -> Picture | None:
    with suppress(struct.error):
        mime, at = _take(content, 4, ">")
        description, at = _take(content, at, ">")
        data, _ = _take(content, at + 16, ">")  # past sizes that the image itself also states
        return Picture(content[3], decode_text(mime), decode_text(description), data)
    return None
