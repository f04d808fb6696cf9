"""Compressed formats, which FFmpeg decodes.

FFmpeg passes over damage and stops at a cut without a word, and takes joined recordings for one.
So flexq first walks a file's framing, to find where its first recording ends and that it is whole.
"""

import re
import struct
import zlib

from flexq.errors import AudioError
from flexq.files.audio import av_in, flac_metadata
from flexq.files.audio.av_track import LARGEST_FRAME
from flexq.files.audio.containers.trailers import TRIVIAL_BYTES, read_trailer, without_last_tags
from flexq.files.audio.recording import Reading, Recording, Shape
from flexq.files.audio.span import Span

_TAKEN = "what can be decoded was taken"
_NEXT_FLAC = rb'fLaC[\0\x80]\0\0"'
_NEXT_MP3 = rb"ID3[\x02-\x04]\0[\0\x10\x40\x80][\0-\x7f]{4}(?:[A-Z][A-Z0-9]{2}|\0\0\0)"
_NEXT = {
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "flv": rb"FLV\x01.\0\0\0\x09",
    "avi": rb"RIFF....AVI LIST",
    "tta": rb"TTA1\x01\0",
    "ape": rb"MAC .\x0f\0\0",
    "amr": rb"#!AMR(-WB)?\n",
}
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_EBML, _SEGMENT, _CLUSTER = "1a45dfa3", "18538067", "1f43b675"
# The other elements that a segment or a cluster holds.
_ELEMENTS = {"114d9b74", "1549a966", "1654ae6b", "1c53bb6b", "1941a469", "1043a770", "1254c367"}
_ELEMENTS |= {_EBML, "e7", "5854", "a7", "ab", "a3", "a0", "af", "ec", "bf"}


def read(span: Span, demuxer: str, reading: Reading) -> Recording:
    """The first recording in a file of a format that FFmpeg calls `demuxer`."""
    if demuxer == "flac":
        return _read_flac(span, reading)
    if demuxer in ("mp3", "aac"):
        return _read_mpeg(span, demuxer, reading)
    walk = {"ogg": _ogg_end, "matroska": _matroska_end, "mov": _mp4_end}.get(demuxer)
    end = walk(span, reading) if walk else len(span)
    end = span.find(_NEXT[demuxer], 1) if demuxer in _NEXT else end
    trailer = read_trailer(span[end:], reading)
    if trailer.unknown > TRIVIAL_BYTES:
        cause = f"its last {trailer.unknown} bytes are damaged or no part of it"
        reading.doubt(cause, "they were left out")
    recording = av_in.read(span[:end], demuxer, reading, {})
    return recording._replace(metadata=trailer.metadata | recording.metadata, rest=trailer.rest)


def _read_flac(span: Span, reading: Reading) -> Recording:
    metadata, first = flac_metadata.read(span, reading)
    end = span.find(_NEXT_FLAC, first)
    part, last = without_last_tags(span[:end], reading)
    fields = int.from_bytes(span.read(18, 8))
    frames, bits = fields & (1 << 36) - 1, (fields >> 36 & 31) + 1
    if len(part) == first and not frames:  # FFmpeg does not open a file without a frame
        shape = Shape(fields >> 44, (fields >> 41 & 7) + 1, "int16" if bits <= 16 else "int24")
        return Recording(shape, iter(()), 0, metadata, span[end:])
    recording = av_in.read(part, "flac", reading, {}, frames, with_metadata=False)
    return recording._replace(metadata=last | metadata, rest=span[end:])


def _read_mpeg(span: Span, demuxer: str, reading: Reading) -> Recording:
    """MP3 or AAC frames. Of the two demuxers, only AAC's steps over a tag between frames."""
    end = span.find(_NEXT_MP3, 1) if demuxer == "mp3" else len(span)
    part, last = without_last_tags(span[:end], reading)
    head, frames = part.read(0, 64), 0
    if count := re.search(
        rb"(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\t\v\r\x0f](.{4})|VBRI.{10}(.{4})", head, re.S
    ):
        frames = int.from_bytes(count[1] or count[2]) * (1152 if head[1] & 0x08 else 576)
    recording = av_in.read(part, demuxer, reading, {}, frames)
    trailer = read_trailer(span[end:], reading)
    rest = span[end:] if trailer.unknown > TRIVIAL_BYTES else trailer.rest
    return recording._replace(metadata=last | trailer.metadata | recording.metadata, rest=rest)


def _ogg_end(span: Span, reading: Reading) -> int:
    """Check the pages' checksums and numbers, up to where a chained stream begins."""
    expected: dict[int, int] = {}  # of each stream that is past its headers, its next page
    at, begun = 0, False
    while at < len(span):
        page = _ogg_page(span, at)
        if page is None:
            following = span.find(rb"OggS\0", at + 1)
            if following == len(span) and span.read(at, 4) != b"OggS":
                return at
            fault = "damaged" if following < len(span) else "cut short or damaged"
            reading.doubt(f"{fault} at byte {span.start + at}", _TAKEN)
            at = following
            continue
        flags, position, stream, number = struct.unpack_from("<BqII", page, 5)
        if flags & 2 and begun:
            break
        begun |= not flags & 2
        if number > expected.get(stream, number):
            reading.doubt(f"pages are missing before byte {span.start + at}", _TAKEN)
        if position > 0 or stream in expected:  # a recorded broadcast jumps after its headers
            expected[stream] = number + 1
        at += len(page)
    return at


def _ogg_page(span: Span, at: int) -> bytes | None:
    head = span.read(at, 27 + 255)
    if len(head) < 27 or not head.startswith(b"OggS"):
        return None
    page = span.read(at, 27 + head[26] + sum(head[27 : 27 + head[26]]))
    return page if ogg_checksum(page) == page[22:26] else None


def ogg_checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with the order of the bits reversed, and nothing inverted."""
    mirrored = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS)
    return (zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4).translate(_REVERSED_BITS)


def _matroska_end(span: Span, reading: Reading) -> int:
    """Step over the elements. A live recorder states no sizes, and may stop inside a block."""
    at = stated_end = 0
    while at < len(span):
        head = span.read(at, 16).ljust(16, b"\0")
        name_bytes = 9 - head[0].bit_length()
        name, size_bytes = head[:name_bytes].hex(), 9 - head[name_bytes].bit_length()
        all_ones = (1 << 7 * size_bytes) - 1
        size = int.from_bytes(head[name_bytes : name_bytes + size_bytes]) & all_ones
        start = at + name_bytes + size_bytes
        if name == _EBML and at:
            break
        if name in (_SEGMENT, _CLUSTER):
            stated_end = start + size if name == _SEGMENT and size < all_ones else stated_end
            at = start
        elif name in _ELEMENTS and size_bytes <= 8 and start + size <= len(span):
            at = start + size
        elif span.find(bytes.fromhex(_CLUSTER), at + 1) < len(span) or at < stated_end <= len(span):
            reading.doubt(f"damaged at byte {span.start + at}", _TAKEN)
            return span.find(bytes.fromhex(_EBML), at + 1)
        elif name in _ELEMENTS and len(span) - at <= LARGEST_FRAME:
            at = len(span)
        else:
            break
    if stated_end > len(span) + TRIVIAL_BYTES:
        reading.doubt(f"cut short: it has {len(span)} of its {stated_end} bytes", _TAKEN)
        return len(span)
    return min(at, len(span))


def _mp4_end(span: Span, reading: Reading) -> int:
    """Step over the boxes."""
    at, has_index = 0, False
    while len(head := span.read(at, 16)) >= 8:
        size, name = struct.unpack_from(">I4s", head)
        size = int.from_bytes(head[8:]) if size == 1 else size or len(span) - at
        is_cut = at + size > len(span)
        if size < 8 or not re.fullmatch(rb"[ -~\xa9]{4}", name) or (name == b"ftyp" and has_index):
            break
        if is_cut and name not in (b"mdat", b"moof", b"moov"):
            break
        has_index |= name == b"moov"
        if is_cut and has_index:
            reading.doubt(f"cut short: it has {len(span)} of its {at + size} bytes", _TAKEN)
        at = min(at + size, len(span))
    if not has_index:
        raise AudioError("cut short or never finished: it lacks the index that MP4 audio needs")
    return at
