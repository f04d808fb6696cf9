"""Files made of named and sized chunks: WAV, Wave64, AIFF and CAF."""

import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from flexq.bitstream.metadata import MAX_ENTRIES, MAX_METADATA_BYTES
from flexq.errors import AudioError
from flexq.files.audio.containers.trailers import TOO_LARGE
from flexq.files.audio.formats import by_content
from flexq.files.audio.recording import Reading
from flexq.files.audio.region import Region
from flexq.files.audio.wav_metadata import Chunk

Read = Callable[[int, int], bytes]
"""Gives the bytes at a position, of a size."""

# Samples can look like a chunk's name, but hardly like one of these.
_COMMON = re.compile(
    b"fmt |data|LIST|id3 |ID3 |bext|iXML|axml|_PMX|cue |smpl|guan|wamd|JUNK|PEAK|fact"
    b"|COMM|SSND|MARK|NAME|ANNO|info|pakt|free"
)
_NAME = re.compile(b"[ -~]{4}")
_PADDING = (b"JUNK", b"junk", b"PAD ", b"FLLR", b"filr", b"free")
_SEARCHED_BYTES = 1 << 16


class Dialect(NamedTuple):
    """`fields` is the struct of a chunk's name and size, which may count `bias` bytes too many."""

    fields: str
    alignment: int
    samples_name: bytes = b"data"
    bias: int = 0

    @property
    def head_bytes(self) -> int:
        return struct.calcsize(self.fields)


class Head(NamedTuple):
    """A chunk's name, where its content starts, and its stated size."""

    name: bytes
    start: int
    size: int


def before_samples(
    read: Read, at: int, dialect: Dialect, reading: Reading
) -> tuple[list[Chunk], Head]:
    """The chunks from `at` on, and the head of the one that has the samples."""
    heads: list[Head] = []
    while len(heads) <= MAX_ENTRIES and (head := _head(read, at, dialect)):
        if head.name == dialect.samples_name:
            return contents(read, heads, reading), head
        heads.append(head)
        at = head.start + head.size
    raise AudioError("its header is damaged or cut short")


def after_samples(
    region: Region, at: int, counted: int, dialect: Dialect
) -> tuple[list[Head], int]:
    """The chunks from `at` on, and where they end. The file's header counts `counted` bytes."""
    heads: list[Head] = []
    while len(heads) <= MAX_ENTRIES and (head := _head(region.read, at, dialect)):
        end = head.start + head.size
        fits = end <= min(counted + 1, len(region)) or 0 <= len(region) - end < dialect.alignment
        is_common = _COMMON.match(head.name) and head.size <= MAX_METADATA_BYTES
        begins_audio = by_content(region[head.start - dialect.head_bytes :], weak=False)
        if begins_audio or head.name == dialect.samples_name or not (fits or is_common):
            break
        heads.append(head)
        at = min(end, len(region))
    padding = region.read(at, -at % dialect.alignment)
    return heads, at + (len(padding) if not any(padding) or at + len(padding) == len(region) else 0)


def at_the_end(region: Region, first: int, dialect: Dialect) -> tuple[list[Head], int]:
    """The chunks that end a file whose samples have no size to go by, and where they start."""
    first = max(first, len(region) - _SEARCHED_BYTES)
    for found in _COMMON.finditer(region.read(first, _SEARCHED_BYTES)):
        heads, end = after_samples(region, first + found.start(), len(region), dialect)
        if heads and end == len(region) >= heads[-1].start + heads[-1].size:
            return heads, first + found.start()
    return [], len(region)


def contents(read: Read, heads: list[Head], reading: Reading) -> list[Chunk]:
    """The chunks with these heads, but for padding and what is too large to hold."""
    chunks, held = [], 0
    for name, start, size in (head for head in heads if head.name not in _PADDING):
        if held + size > MAX_METADATA_BYTES:
            reading.omit(TOO_LARGE)
        else:
            chunks.append((name, read(start, size)))
            held += size
    return chunks


def _head(read: Read, at: int, dialect: Dialect) -> Head | None:
    """Of the chunk after one that ends at `at`. Some writers leave out the padding between."""
    padded = at + -at % dialect.alignment
    if padded > at and not _COMMON.match(read(at, 4)) and _NAME.match(read(padded, 4)):
        at = padded
    fields = read(at, dialect.head_bytes)
    if len(fields) < dialect.head_bytes or not _NAME.match(fields):
        return None
    name, size = struct.unpack(dialect.fields, fields)
    return Head(name, at + len(fields), max(size - dialect.bias, 0))
