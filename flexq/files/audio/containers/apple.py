"""AIFF and CAF."""

import math
import re
import struct
from collections.abc import Iterator

from flexq.bitstream.metadata import Metadata, decode_text
from flexq.errors import AudioError
from flexq.files.audio import av_in, id3, pcm, sndfile_in
from flexq.files.audio.containers import chunks, sizes
from flexq.files.audio.recording import Reading, Recording, Shape
from flexq.files.audio.region import Region
from flexq.files.audio.wav_metadata import Chunk

_AIFF, _CAF = chunks.Dialect(">4sI", 2, b"SSND"), chunks.Dialect(">4sQ", 1)
# A compression type's coding and byte order. "int" has as many bits as the header says.
_AIFF_CODINGS = {
    **dict.fromkeys([b"", b"none", b"twos"], ("int", ">")),
    b"sowt": ("int", "<"),
    b"in24": ("int24", ">"),
    b"in32": ("int32", ">"),
    b"42n1": ("int24", "<"),
    b"42ni": ("int24", "<"),
    b"23ni": ("int32", "<"),
    b"fl32": ("float32", ">"),
    b"fl64": ("float64", ">"),
    b"raw ": ("uint8", ">"),
    b"ulaw": ("ulaw", ">"),
    b"alaw": ("alaw", ">"),
}
_TEXT_CHUNKS = {b"NAME": "title", b"AUTH": "artist", b"(c) ": "copyright", b"ANNO": "comment"}
_CAF_NAMES = {"comments": "comment", "recorded date": "date", "track number": "tracknumber"}
_OF_THE_SAMPLES = (b"comm", b"fver", b"peak", b"desc", b"kuki", b"pakt", b"wave")
_BY_BITMAP = 1 << 16  # the layout whose speakers are given as in WAV


def read_aiff(region: Region, reading: Reading) -> Recording:
    """The first recording in an AIFF or AIFF-C file."""
    before, sound = chunks.before_samples(region.read, 12, _AIFF, reading)
    skipped = 8 + int.from_bytes(region.read(sound.start, 4))
    counted = 8 + int.from_bytes(region.read(4, 4))
    start, stated = sound.start + skipped, sound.size - skipped
    extent = sizes.settle(region, start, stated, reading, _AIFF, counted)
    found = before + extent.chunks
    common = dict(found).get(b"COMM", b"")
    if len(common) < 18:
        raise AudioError("the AIFF header has no format")
    channels, frames, bits, exponent, fraction = struct.unpack_from(">HIHHQ", common)
    rate = round(math.ldexp(fraction, min(exponent - 16383, 40) - 63))
    compression = common[18:22].lower() if region.read(8, 4) == b"AIFC" else b""
    metadata = metadata_of(found, channels, reading)
    if compression in _AIFF_CODINGS:
        coding, order = _AIFF_CODINGS[compression]
        shape = Shape(rate, channels, pcm.coding_of(coding, bits) if coding == "int" else coding)
        if len(extent.samples) == frames * pcm.frame_bytes(shape) + 1:
            extent = extent._replace(samples=extent.samples[:-1])  # the size counts the padding
        return sizes.uncompressed(extent, shape, order, metadata)
    size = min(len(extent.samples) + skipped, 2**32 - 1)
    patches = {sound.start - 4: size.to_bytes(4)} if size != sound.size else {}
    if compression == b"dwvw":
        return sizes.compressed(sndfile_in.read(extent.whole, reading, patches), extent, metadata)
    return sizes.compressed(av_in.read(extent.whole, "aiff", reading, patches), extent, metadata)


def read_caf(region: Region, reading: Reading) -> Recording:
    """The first recording in a CAF file."""
    before, data = chunks.before_samples(region.read, 8, _CAF, reading)
    extent = sizes.settle(region, data.start + 4, data.size - 4, reading, _CAF, len(region))
    description = dict(before).get(b"desc", b"")
    if len(description) < 32:
        raise AudioError("the CAF header has no format")
    hertz, kind, flags, frame, _, channels, _ = struct.unpack_from(">d4s5I", description)
    rate = round(hertz) if math.isfinite(hertz) else 0
    metadata = metadata_of(before + extent.chunks, channels, reading)
    if kind in (b"ulaw", b"alaw"):
        return sizes.uncompressed(extent, Shape(rate, channels, kind.decode()), ">", metadata)
    if kind == b"lpcm":
        coding = pcm.coding_of("float" if flags & 1 else "int", 8 * frame // max(channels, 1))
        order = "<" if flags & 2 else ">"
        return sizes.uncompressed(extent, Shape(rate, channels, coding), order, metadata)
    size = len(extent.samples) + 4
    patches = {data.start - 8: size.to_bytes(8)} if size != data.size else {}
    table = dict(before + extent.chunks).get(b"pakt", b"")
    if kind == b"alac" and table[20:24] == description[20:24]:  # no padding, told as a whole packet
        patches[region.find(re.escape(table[:24])) + 20] = bytes(4)
    recording = av_in.read(extent.whole, "caf", reading, patches)
    return sizes.compressed(recording, extent, metadata)


def metadata_of(found: list[Chunk], channels: int, reading: Reading) -> Metadata:
    entries, tagged = [], []
    for name, content in found:
        if name in _TEXT_CHUNKS:
            entries.append((_TEXT_CHUNKS[name], decode_text(content.rstrip(b"\0"))))
        elif name == b"COMT":  # SoX writes one into every file
            entries += [("comment", decode_text(text)) for text in _comments(content)]
        elif name == b"info":
            texts = [decode_text(text) for text in content[4:].split(b"\0")]
            for key, value in zip(texts[::2], texts[1::2], strict=False):
                entries.append((_CAF_NAMES.get(key) or av_in.tag_name(key), value))
        elif name.lower() == id3.CHUNK:
            tagged.append(id3.read(content, reading.omit))
        elif name.lower() == b"chan":
            if int.from_bytes(content[:4]) == _BY_BITMAP:
                tagged.append(Metadata(channel_mask=int.from_bytes(content[4:8])))
            elif channels > 2:
                reading.omit("its speaker layout")
        elif name.lower() not in _OF_THE_SAMPLES:
            reading.omit(f"its chunk {name.decode().strip()}")
    return reading.together(Metadata(id3.gathered(entry for entry in entries if entry[1])), *tagged)


def _comments(content: bytes) -> Iterator[bytes]:
    """Behind their count, each has a time, a marker's number, a size and its text."""
    at = 2
    while at + 8 <= len(content):
        size = int.from_bytes(content[at + 6 : at + 8])
        yield content[at + 8 : at + 8 + size].rstrip(b"\0 ")
        at += 8 + size + size % 2
