"""The attributes of WMA files. FFmpeg reads one value of each name, and few that are binary."""

import struct
from collections.abc import Iterator
from itertools import islice

from flexq.bitstream.metadata import MAX_ENTRIES
from flexq.files.audio.recording import Reading
from flexq.files.audio.region import Region

# Each object is named by a GUID, and these are its first four bytes.
_DESCRIPTION, _MORE_DESCRIPTION = b"\x33\x26\xb2\x75", b"\x40\xa4\xd0\xd2"
_EXTENSION, _LIBRARIES = b"\xb5\x03\xbf\x5f", (b"\xea\xcb\xf8\xc5", b"\x94\x1c\x23\x44")
_DESCRIBED = ("Title", "Author", "Copyright", "Description", "Rating")
_TEXT, _BYTES, _GUID = 0, 1, 6
_NO_LOSS = ("WM/Picture", "ID3", "ASFLeakyBucketPairs")  # FFmpeg reads two; one is about packets
_COMPARED_BYTES = 1 << 12


def name_unread_attributes(region: Region, reading: Reading) -> None:
    """Name those that are binary, or have several values."""
    header = region[30 : int.from_bytes(region.read(16, 8), "little")]
    first: dict[tuple[int, str], bytes] = {}
    for stream, name, kind, content in islice(_attributes(header), MAX_ENTRIES):
        value = content.read(0, _COMPARED_BYTES).rstrip(b"\0")
        if not value or name in _NO_LOSS:
            continue
        if kind in (_BYTES, _GUID):
            reading.omit(f"its attribute {name}")
        elif first.setdefault((stream, name.lower()), value) != value:
            reading.omit(f"all but one value of its attribute {name}")


def _attributes(header: Region) -> Iterator[tuple[int, str, int, Region]]:
    """The stream, name, kind of value and value of each."""
    for guid, body in _objects(header):
        if guid == _DESCRIPTION:
            at = 10
            for name, size in zip(_DESCRIBED, _numbers("<5H", body, 0), strict=True):
                yield 0, name, _TEXT, body[at : (at := at + size)]
        elif guid == _MORE_DESCRIPTION:
            at = 2
            for _ in range(*_numbers("<H", body, 0)):
                name = _name(body, at + 2, length := _numbers("<H", body, at)[0])
                kind, size = _numbers("<2H", body, at := at + 2 + length)
                yield 0, name, kind, body[at + 4 : (at := at + 4 + size)]
        elif guid == _EXTENSION:
            for library in (part for guid, part in _objects(body[22:]) if guid in _LIBRARIES):
                at = 2
                for _ in range(*_numbers("<H", library, 0)):
                    stream, length, kind, size = _numbers("<2x3HI", library, at)
                    name = _name(library, at + 12, length)
                    at += 12 + length + size
                    yield stream, name, kind, library[at - size : at]


def _objects(region: Region) -> Iterator[tuple[bytes, Region]]:
    at = 0
    while (size := _numbers("<16xQ", region, at)[0]) >= 24:
        yield region.read(at, 4), region[at + 24 : at + size]
        at += size


def _numbers(fields: str, region: Region, at: int) -> tuple[int, ...]:
    size = struct.calcsize(fields)
    return struct.unpack(fields, region.read(at, size).ljust(size, b"\0"))


def _name(region: Region, at: int, size: int) -> str:
    return region.read(at, size).decode("utf-16-le", "replace").rstrip("\0")
