"""Ogg's pages: whether they are whole, and what FFmpeg passes over or puts in a wrong place."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from flexq.bitstream.metadata import MAX_METADATA_BYTES
from flexq.files.audio.recording import SOME_TAKEN, Reading
from flexq.files.audio.region import Region

_HEAD = struct.Struct("<5xBqII4xB")  # flags, granule position, stream, page number, segments
_CONTINUED, _FIRST = 1, 2
_FULL_SEGMENT = 255  # a shorter one ends its packet
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# How each coding's first packet starts, and the bytes before the comments in its second.
_CODINGS = {b"OpusHead": 8, b"\1vorbis": 7, b"\x7fFLAC": 4, b"Speex   ": 0}
# The sample rate that holds an Opus packet's bandwidth, by its first five bits (RFC 6716, 3.1).
_OPUS_RATES = [8000] * 4 + [12000] * 4 + [16000] * 4 + [24000] * 2 + [48000] * 2
_OPUS_RATES += [8000] * 4 + [16000] * 4 + [24000] * 4 + [48000] * 4


class Findings(NamedTuple):
    """Of a file's first recording, which stops at `end`.

    `comments` are its audio's Vorbis comments, and `patches` take out the empty packets at which
    FFmpeg would stop. If it is Opus, its header has `stated_rate`, and `opus_rate` holds the widest
    band that any packet can have.
    """

    end: int
    comments: bytes
    patches: dict[int, bytes]
    stated_rate: int
    opus_rate: int


def survey(region: Region, reading: Reading) -> Findings:
    """Check the pages' checksums and numbers, up to where a chained stream begins."""
    audio, setup, comments, packets = None, b"", bytearray(), 0
    end, patches, opus_rate = 0, {}, 0
    for at, page in _pages(region, reading):
        end = at + len(page)
        if not page:
            continue
        flags, _, stream, _, count = _HEAD.unpack_from(page)
        place, sizes = _HEAD.size + count, page[_HEAD.size : _HEAD.size + count]
        if audio is None and page.startswith(tuple(_CODINGS), place):
            audio, setup = stream, page[place:]
        if stream != audio:
            continue
        is_opus, begins, kept = setup.startswith(b"OpusHead"), not flags & _CONTINUED, bytearray()
        for size in sizes:
            if packets == 1 and len(comments) <= 2 * MAX_METADATA_BYTES:
                comments += page[place : place + size]
            elif packets > 1 and begins and size and is_opus:
                opus_rate = max(opus_rate, _OPUS_RATES[page[place] >> 3])
            if size or not (begins and is_opus):
                kept.append(size)
            place, begins = place + size, size < _FULL_SEGMENT
            packets += begins
        if len(kept) < count:
            mended = page[: _HEAD.size - 1] + bytes([len(kept)]) + kept + page[_HEAD.size + count :]
            patches[at] = sealed(mended).ljust(len(page), b"\0")
    if opus_rate and setup[18:19] != b"\0":  # a packet then has several, of which we saw the first
        opus_rate = _OPUS_RATES[-1]
    skipped = next((size for start, size in _CODINGS.items() if setup.startswith(start)), 0)
    stated_rate = int.from_bytes(setup[12:16], "little") if opus_rate else 0
    return Findings(end, bytes(comments[skipped:]), patches, stated_rate, opus_rate)


def timed(packets: Iterable[Any], region: Region, delay: int) -> Iterator[Any]:
    """PyAV's packets, moved so that each page's last one ends at the page's granule position.

    FFmpeg counts on from the page before, and so shows a gap one page late, or never.
    """
    for place, group in groupby(packets, attrgetter("pos")):
        page = list(group)
        head = region.read(place, _HEAD.size) if place is not None else b""
        if len(head) == _HEAD.size and all(packet.pts is not None for packet in page):
            gap = _HEAD.unpack(head)[1] - delay - page[-1].pts - (page[-1].duration or 0)
            for packet in page if 0 < gap < 2**62 and page[-1].duration else ():
                packet.pts = min(packet.pts + gap, 2**62)
        yield from page


def untrimmed(packets: Iterable[Any]) -> Iterator[Any]:
    """PyAV's packets. Those of the first page no longer tell a decoder to drop their end."""
    import av

    first = None
    for packet in packets:
        first = first or packet.pos
        is_trimmed = packet.pos == first and packet.has_sidedata("skip_samples")
        is_trimmed = is_trimmed and any(bytes(packet.get_sidedata("skip_samples"))[4:8])
        yield av.Packet(bytes(packet)) if is_trimmed else packet


def sealed(page: bytes) -> bytes:
    """With its checksum, which is zlib's with the bits in reverse order and nothing inverted."""
    mirrored = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS)
    checksum = zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return page[:22] + checksum.to_bytes(4).translate(_REVERSED_BITS) + page[26:]


def _pages(region: Region, reading: Reading) -> Iterator[tuple[int, bytes]]:
    """Each page behind its place. Where damage ends, there is one without bytes."""
    expected: dict[int, int] = {}  # of each stream that is past its headers, its next page
    at, begun = 0, False
    while at < len(region):
        page = _page(region, at)
        if page is None:
            following = region.find(rb"OggS\0", at + 1)
            if following == len(region) and region.read(at, 4) != b"OggS":
                return
            fault = "damaged" if following < len(region) else "cut short or damaged"
            reading.doubt(f"{fault} at byte {region.start + at}", SOME_TAKEN)
            yield (at := following), b""
            continue
        flags, position, stream, number, _ = _HEAD.unpack_from(page)
        if flags & _FIRST and begun:
            return
        begun |= not flags & _FIRST
        if number > expected.get(stream, number):
            reading.doubt(f"pages are missing before byte {region.start + at}", SOME_TAKEN)
        if position > 0 or stream in expected:  # a recorded broadcast jumps after its headers
            expected[stream] = number + 1
        yield at, page
        at += len(page)


def _page(region: Region, at: int) -> bytes | None:
    head = region.read(at, _HEAD.size + _FULL_SEGMENT)
    if len(head) < _HEAD.size or not head.startswith(b"OggS"):
        return None
    count = head[_HEAD.size - 1]
    size = _HEAD.size + count + sum(head[_HEAD.size : _HEAD.size + count])
    page = region.read(at, size)
    return page if len(page) == size and sealed(page) == page else None
