"""Compressed formats, which FFmpeg decodes.

FFmpeg passes over damage and stops at a cut without a word, and takes joined recordings for one.
So flexq first walks a file's framing, to find where its first recording ends and that it is whole.
"""

import re
import struct
from functools import partial

from flexq.files.audio import av_in, flac_metadata, opus
from flexq.files.audio.containers import asf, legacy, matroska, mp4, ogg, wavpack
from flexq.files.audio.containers.trailers import (
    TRIVIAL_BYTES,
    ape_lists,
    name_last_text,
    read_behind,
    read_trailer,
    without_last_tags,
)
from flexq.files.audio.recording import SOME_TAKEN, Reading, Recording, Shape
from flexq.files.audio.region import Region

_NEXT_FLAC = rb'fLaC[\0\x80]\0\0"'
_NEXT_MP3 = rb"ID3[\x02-\x04]\0[\0\x10\x40\x80][\0-\x7f]{4}(?:[A-Z][A-Z0-9]{2}|\0\0\0)"
_NEXT = {
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "flv": rb"FLV\x01.\0\0\0\x09",
    "avi": rb"RIFF....AVI LIST",
    "tta": rb"TTA1\x01\0",
    "ape": rb"MAC .\x0f\0\0",
}


def read(region: Region, demuxer: str, reading: Reading) -> Recording:
    """The first recording in a file of a format that FFmpeg calls `demuxer`."""
    if demuxer == "flac":
        return _read_flac(region, reading)
    if demuxer in ("mp3", "aac"):
        return _read_mpeg(region, demuxer, reading)
    pages = ogg.survey(region, reading) if demuxer == "ogg" else None
    walks = {"matroska": matroska.end, "mov": mp4.end, "flv": _flv_end, "amr": legacy.amr_end}
    if pages:
        end = pages.end
    elif walk := walks.get(demuxer):
        end = walk(region, reading)
    else:
        end = region.find(_NEXT[demuxer], 1) if demuxer in _NEXT else len(region)
    trailer, part = read_behind(region[end:], reading), region[:end]
    if demuxer not in ("ogg", "matroska", "mov", "amr"):
        name_last_text(part, reading)
    recording = _read_ogg(part, pages, reading) if pages else av_in.read(part, demuxer, reading, {})
    recording.metadata.tags.update(av_in.as_tags(ape_lists(part)))
    if demuxer == "wv":
        recording = wavpack.completed(recording, part, reading)
    elif demuxer == "asf":
        asf.name_unread_attributes(part, reading)
    elif demuxer == "ape" and _has_wav_chunks(part.read(0, 36)):
        reading.omit("the chunks of the WAV file that it was made from")
    metadata = reading.together(trailer.metadata, recording.metadata)
    return recording._replace(metadata=metadata, rest=trailer.rest)


def _read_ogg(region: Region, pages: ogg.Findings, reading: Reading) -> Recording:
    """FFmpeg keeps only one of DESCRIPTION and COMMENT, so the comments are read here."""
    tags = av_in.as_tags(flac_metadata.comments(pages.comments))
    if "description" in tags and "comment" not in tags:  # as FFmpeg writes a comment
        tags["comment"] = tags.pop("description")
    read = partial(av_in.read, region, "ogg", reading, pages.patches, tags=tags or None)
    return opus.at_own_rate(read, pages.stated_rate, pages.opus_rate)


def _read_flac(region: Region, reading: Reading) -> Recording:
    metadata, first = flac_metadata.read(region, reading)
    end = region.find(_NEXT_FLAC, first)
    part, last = without_last_tags(region[:end], reading)
    name_last_text(part[first:], reading)
    fields = int.from_bytes(region.read(18, 8))
    frames, bits = fields & (1 << 36) - 1, (fields >> 36 & 31) + 1
    if len(part) == first and not frames:  # FFmpeg does not open a file without a frame
        shape = Shape(fields >> 44, (fields >> 41 & 7) + 1, "int16" if bits <= 16 else "int24")
        return Recording(shape, iter(()), 0, metadata, region[end:])
    recording = av_in.read(part, "flac", reading, {}, frames, tags={})
    return recording._replace(metadata=reading.together(last, metadata), rest=region[end:])


def _read_mpeg(region: Region, demuxer: str, reading: Reading) -> Recording:
    """MP3 or AAC frames. Of the two demuxers, only AAC's steps over a tag between frames."""
    end = region.find(_NEXT_MP3, 1) if demuxer == "mp3" else len(region)
    part, last = without_last_tags(region[:end], reading)
    name_last_text(part, reading)
    head, frames = part.read(0, 64), 0
    if count := re.search(
        rb"(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\t\v\r\x0f](.{4})|VBRI.{10}(.{4})", head, re.S
    ):
        frames = int.from_bytes(count[1] or count[2]) * (1152 if head[1] & 0x08 else 576)
    recording = av_in.read(part, demuxer, reading, {}, frames)
    trailer = read_trailer(region[end:], reading)
    rest = region[end:] if trailer.unknown > TRIVIAL_BYTES else trailer.rest
    metadata = reading.together(last, trailer.metadata, recording.metadata)
    return recording._replace(metadata=metadata, rest=rest)


def _flv_end(region: Region, reading: Reading) -> int:
    """Step over the tags, each of which has a kind, a size, a time and three zeros."""
    at = int.from_bytes(region.read(5, 4)) + 4
    while tag := re.match(rb"[\x08\t\x12](...)....\0\0\0", region.read(at, 11), re.DOTALL):
        at += 11 + int.from_bytes(tag[1]) + 4
    following = region.find(_NEXT["flv"], max(at - 4, 1))
    if following - at > TRIVIAL_BYTES:
        reading.doubt(f"damaged at byte {region.start + at}", SOME_TAKEN)
    return following


def _has_wav_chunks(head: bytes) -> bool:
    """Whether Monkey's Audio keeps more of a WAV file than a plain header."""
    version, before, behind = struct.unpack("<4xH14xI8xI", head.ljust(36, b"\0"))
    return version >= 3980 and (before > TRIVIAL_BYTES or behind > 1)
