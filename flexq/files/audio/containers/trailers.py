"""What stands behind a recording in its file: tags, filler, another recording, or the unknown."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flexq.bitstream.metadata import MAX_METADATA_BYTES, Metadata, decode_text
from flexq.files.audio import id3
from flexq.files.audio.formats import by_content, id3_size, seven_bit_number
from flexq.files.audio.recording import Reading
from flexq.files.audio.region import Region

TRIVIAL_BYTES = 128
"""A size that is wrong by no more than a header's worth of bytes is a slip, and not a loss."""

TOO_LARGE = f"metadata past the limit of {MAX_METADATA_BYTES >> 20} MiB"
_TEXT = "the text after its audio"
_SHORTEST_TEXT, _LONGEST_TEXT = 16, 1 << 16
_APE_ENTRY = re.compile(rb"(....)(....)([ -~]+)\0", re.DOTALL)  # size, flags, name
_APE_NO_TEXT = 0b110
_MOST_TAGS = 64  # in a row; joining one to the others takes time for each of those


class Trailer(NamedTuple):
    """`unknown` counts the bytes that may be audio, and `rest` is a recording with a header."""

    metadata: Metadata
    unknown: int = 0
    rest: Region | None = None


def read_trailer(region: Region, reading: Reading) -> Trailer:
    """Account for the bytes after a recording."""
    if not region:
        return Trailer(Metadata())
    behind, metadata = without_first_tags(region, reading)
    is_tagged = len(behind) < len(region)
    for audio in (behind, behind[behind[:TRIVIAL_BYTES].find(rb"[^\0]") :]):
        if by_content(audio, weak=is_tagged):
            return Trailer(Metadata(), rest=region if is_tagged else audio)
    behind, last = without_last_tags(behind, reading)
    metadata = reading.together(last, metadata)
    if behind.find(rb"[^\0]") < len(behind):
        if len(behind) > _LONGEST_TEXT or not _is_text(behind.read(0, len(behind))):
            return Trailer(metadata, len(behind))
        reading.omit(_TEXT)
    return Trailer(metadata)


def read_behind(region: Region, reading: Reading) -> Trailer:
    """`read_trailer` after a recording of frames, where unknown bytes cannot be more samples."""
    trailer = read_trailer(region, reading)
    if trailer.unknown > TRIVIAL_BYTES:
        cause = f"its last {trailer.unknown} bytes are damaged or no part of it"
        reading.doubt(cause, "they were left out")
    return trailer


def without_first_tags(region: Region, reading: Reading) -> tuple[Region, Metadata]:
    """`region` from behind the ID3 tags at its start, and what they hold."""
    metadata, at, count = Metadata(), 0, 0
    while size := id3_size(region.read(at, 10)):
        count += 1
        if at + size <= 2 * MAX_METADATA_BYTES and count <= _MOST_TAGS:
            metadata = reading.together(id3.read(region.read(at, size), reading.omit), metadata)
        else:
            reading.omit(TOO_LARGE)
        at += size
    return region[at:], metadata


def without_last_tags(region: Region, reading: Reading) -> tuple[Region, Metadata]:
    """`region` up to the ID3, APE and Lyrics3 tags at its end, and what the first of these hold."""
    metadata = Metadata()
    for _ in range(_MOST_TAGS):
        end = region[-id3.V1_BYTES :].read(0, id3.V1_BYTES)
        if end[-32:].startswith(b"APETAGEX"):
            size = int.from_bytes(end[-20:-16], "little") + (32 if end[-9] & 0x80 else 0)
            reading.omit("its APE tag")
        elif lyrics := re.fullmatch(rb"(\d{6})LYRICS200", end[-15:]):
            size = int(lyrics[1]) + 15
            reading.omit("its Lyrics3 tag")
        elif end[-10:].startswith(b"3DI\4"):
            size = seven_bit_number(end[-4:]) + 20
            metadata = reading.together(metadata, without_first_tags(region[-size:], reading)[1])
        elif len(end) == id3.V1_BYTES and end.startswith(b"TAG"):
            size = len(end)
            metadata = reading.together(id3.read_v1(end), metadata)
        else:
            size = 0
        if not 0 < size <= len(region):
            break
        region = region[:-size]
    return region, metadata


def ape_lists(region: Region) -> Iterator[tuple[str, str]]:
    """The entries of a final APE tag that have several values, of which FFmpeg reads one."""
    footer = region[-32:].read(0, 32)
    size = int.from_bytes(footer[12:16], "little") if footer.startswith(b"APETAGEX") else 0
    tag, at = region[-size:].read(0, min(size, MAX_METADATA_BYTES)), 0
    while entry := _APE_ENTRY.match(tag, at):
        at = entry.end() + int.from_bytes(entry[1], "little")
        values = tag[entry.end() : at].split(b"\0")
        if len(values) > 1 and not entry[2][0] & _APE_NO_TEXT:
            yield from ((entry[3].decode(), decode_text(value)) for value in values if value)


def name_last_text(region: Region, reading: Reading) -> None:
    """Where only a decoder knows the end of the last frame, it passes over a note behind that."""
    end = region[-_SHORTEST_TEXT:].read(0, _SHORTEST_TEXT).lstrip(bytes(range(0x80, 0xC0)))
    is_padding = re.search(rb"UU|LAME|\((alpha|beta)|\0", end)  # as MP3's encoder fills a frame
    if len(end) > _SHORTEST_TEXT - 4 and not is_padding and _is_text(end):
        reading.omit(_TEXT)


def _is_text(data: bytes) -> bool:
    """Quiet 8-bit audio can be all letters, so text must also have a separator."""
    text = data.strip(b"\0").decode(errors="surrogateescape")
    return "".join(text.split()).isprintable() and re.search("[ \n=<:]", text) is not None
