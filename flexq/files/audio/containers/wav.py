"""WAV, with its relatives RIFX, RF64 and Wave64, from a file or a pipe."""

import hashlib
import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import BinaryIO, NamedTuple

from flexq.bitstream.metadata import MAX_METADATA_BYTES, Metadata
from flexq.errors import AudioError
from flexq.files.audio import av_in, pcm, sndfile_in, timing
from flexq.files.audio.containers import chunks, sizes
from flexq.files.audio.containers.trailers import TRIVIAL_BYTES, read_trailer
from flexq.files.audio.formats import id3_size
from flexq.files.audio.recording import ALL_TAKEN, WRONG_SUM, Reading, Recording, Shape
from flexq.files.audio.region import Region
from flexq.files.audio.wav_metadata import Chunk, from_chunks
from flexq.files.audio.wrapper import Wrapper
from flexq.files.sources import read_some

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
COMPANDED = {6: "alaw", 7: "ulaw"}
GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")
_MS_ADPCM, _IMA_ADPCM, _GSM = 0x02, 0x11, 0x31
_ADPCM = (_MS_ADPCM, _IMA_ADPCM, 0x38, 0x40)  # with NMS's and G.721, which libsndfile reads
_SHORT_BLOCK = 160  # samples, of those two at most
_COOL_EDIT_FLOATS = b"\x20\0\2\0\1\0"  # how a format ends that calls its floats integers
_RIFF, _RIFX = chunks.Dialect("<4sI", 2), chunks.Dialect(">4sI", 2)
_WAVE64 = chunks.Dialect("<4s12xQ", 8, bias=24)
_PIECE_BYTES = 1 << 18


class _Header(NamedTuple):
    """All before the samples. `counted` is the size of the whole file, as it states that."""

    dialect: chunks.Dialect
    chunks: list[Chunk]
    start: int
    stated: int
    counted: int


def read(region: Region, reading: Reading) -> Recording:
    """The first recording in a file."""
    dialect, before, start, stated, counted = _read_header(region.read, reading)
    extent = sizes.settle(region, start, stated, reading, dialect, counted)
    order = dialect.fields[0]
    found = before + extent.chunks
    tag, shape, metadata = _describe(found, order, reading)
    _check_sum(dict(found).get(b"MD5 ", b""), extent.samples, reading)
    if shape:
        plain = sizes.uncompressed(extent, shape, order, metadata)
        wrapper = partial(_wrapper, region, start, shape, plain.frames or 0)
        return plain if dialect is _WAVE64 else plain._replace(wrapper=wrapper)
    fields, size = dict(found)[b"fmt "], len(extent.samples)
    channels, block_bytes, block_frames = struct.unpack_from(order + "2xH8xH4xH", fields + bytes(4))
    has_blocks = tag in (_MS_ADPCM, _IMA_ADPCM, _GSM) and block_bytes and block_frames
    patches, frames = {}, None
    if has_blocks:
        whole, left = divmod(size, block_bytes)
        frames = whole * block_frames + _frames_in(left // channels, tag)
        if left and tag != _GSM:  # libsndfile drops a short block, or fills it with old bytes
            patches[start + size] = bytes(block_bytes - left)
            size += block_bytes - left
    if size != stated:
        largest = 2**63 - 1 if dialect is _WAVE64 else 2**32 - 1
        field = struct.pack(order + dialect.fields[-1], min(size + dialect.bias, largest))
        patches[start - len(field)] = field
    if tag in _ADPCM:
        recording = sndfile_in.read(extent.whole, reading, patches)
    else:
        recording = av_in.read(
            extent.whole, "w64" if dialect is _WAVE64 else "wav", reading, patches
        )
    if frames := frames or (recording.frames if tag in _ADPCM else None):
        (fact,) = struct.unpack_from(order + "I", dict(found).get(b"fact", b"") + bytes(4))
        # Writers get this count wrong too, so it may only take off the last block's padding.
        is_halved = channels > 1 and fact == frames // channels  # as by libsndfile
        if (
            fact
            and 0 < frames - fact < (block_frames if has_blocks else _SHORT_BLOCK)
            and not is_halved
        ):
            frames = fact
        blocks = timing.within(recording.blocks, [range(frames)])
        recording = recording._replace(blocks=blocks, frames=frames)
    return sizes.compressed(recording, extent, metadata)._replace(wrapper=lambda: None)


def metadata_around(head: Region, tail: Region, reading: Reading) -> Metadata:
    """That of a WAV file of which all before the samples, and all behind, was stored elsewhere."""
    header = _read_header(head.read, reading)
    tail = tail[header.stated % 2 if tail.read(0, 1) == b"\0" else 0 :]
    heads, end = chunks.after_samples(tail, 0, len(tail), header.dialect)
    trailer = read_trailer(tail[end:], reading)
    if trailer.unknown or trailer.rest:
        reading.omit(sizes.STRAY_BYTES)
    found = header.chunks + chunks.contents(tail.read, heads, reading)
    return reading.together(
        trailer.metadata, _describe(found, header.dialect.fields[0], reading)[2]
    )


def _frames_in(size: int, tag: int) -> int:
    """Those of a block that ends after `size` bytes a channel. Its head has one or two."""
    if tag == _IMA_ADPCM and size >= 4:
        return 1 + (size - 4) // 4 * 8
    return 2 + (size - 7) * 2 if tag == _MS_ADPCM and size >= 7 else 0


def _check_sum(stated: bytes, samples: Region, reading: Reading) -> None:
    """An archive's tools store the MD5 sum of the samples, in either order of its bytes."""
    if len(stated) == 16 and any(stated) and not reading.repairs:
        digest = hashlib.md5(usedforsecurity=False)
        for piece in samples.pieces():
            digest.update(piece)
        if digest.digest() not in (stated, stated[::-1]):
            reading.doubt(WRONG_SUM, ALL_TAKEN)


class Pipe:
    """A file that cannot seek, and in `held` what has been read of it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.held = file, bytearray()

    def read(self, at: int, size: int) -> bytes:
        """As `Region.read`, for the part of a file that a header may take."""
        wanted = min(at + size, 2 * MAX_METADATA_BYTES)
        while len(self.held) < wanted and (data := read_some(self._file, wanted - len(self.held))):
            self.held += data
        return bytes(self.held[at : at + size])

    def stream(self, reading: Reading) -> Recording | None:
        """The recording, if one pass can read it: plain samples in WAV, with no chunk behind."""
        if not re.match(rb"(RIFF|RF64|BW64)....WAVE", self.read(0, 12), re.DOTALL):
            return None
        header = _read_header(self.read, reading)
        if header.start + header.stated + 8 < header.counted < 2**31:
            return None
        _, shape, metadata = _describe(header.chunks, "<", reading)
        if not shape or b"MD5 " in dict(header.chunks):
            return None
        blocks = pcm.blocks(self._samples(header, reading), shape, "<")
        frames, partial_frame = divmod(header.stated, _frame_bytes(shape))
        padding = header.counted - header.start - header.stated
        if sizes.is_placeholder(header.stated) or partial_frame or padding not in (0, 1):
            return Recording(shape, blocks, None, metadata)
        wrapper = Wrapper(frames, bytes(self.held[: header.start]), bytes(padding))
        return Recording(shape, blocks, None, metadata, wrapper=lambda: wrapper)

    def _samples(self, header: _Header, reading: Reading) -> Iterator[bytes]:
        """A writer to a pipe may only have guessed the size, so samples can go on past it."""
        del self.held[: header.start]
        present = 0
        for data in self._pieces(header.stated):
            present += len(data)
            yield data
        sizes.require_all(header.stated, present, header.start + present, reading)
        is_live = sizes.is_placeholder(header.stated) and self.read(0, 4) != b"LIST"
        if is_live or not self._is_trailer(header, reading):
            yield from self._pieces(2**63)

    def _is_trailer(self, header: _Header, reading: Reading) -> bool:
        """Whether what follows the stated samples is something else, going by its start."""
        more = len(self.read(0, _PIECE_BYTES)) == _PIECE_BYTES
        region = Region(io.BytesIO(self.held))[header.stated % 2 :]
        heads, end = chunks.after_samples(region, 0, 0, _RIFF)
        trailer = read_trailer(region[end:], reading)
        if trailer.rest:
            raise AudioError("it holds several recordings in a row; save it to a file first")
        if not (heads or trailer.metadata.tags or id3_size(region.read(0, 10))):
            return not more and sizes.is_no_audio(trailer.unknown, header.start, reading)
        if more or trailer.unknown > TRIVIAL_BYTES:
            raise AudioError("much follows its samples that may be audio; save it to a file first")
        reading.omit("the tags that follow the samples in a pipe")
        return True

    def _pieces(self, size: int) -> Iterator[bytes]:
        while data := bytes(self.held[:size]) or read_some(self._file, min(size, _PIECE_BYTES)):
            del self.held[:size]
            size -= len(data)
            yield data


def _frame_bytes(shape: Shape) -> int:
    return shape.channels * pcm.CODINGS[shape.coding].width


def _wrapper(region: Region, start: int, shape: Shape, frames: int) -> Wrapper | None:
    stop = start + frames * _frame_bytes(shape)
    if start + len(region) - stop > MAX_METADATA_BYTES:
        return None
    return Wrapper(frames, region.read(0, start), region.read(stop, len(region)))


def _read_header(read: chunks.Read, reading: Reading) -> _Header:
    signature = read(0, 4)
    dialect = {b"riff": _WAVE64, b"RIFX": _RIFX}.get(signature, _RIFF)
    before, data = chunks.before_samples(read, 40 if dialect is _WAVE64 else 12, dialect, reading)
    _, counted = struct.unpack(dialect.fields, read(0, dialect.head_bytes))
    stated, wide_sizes = data.size, dict(before).get(b"ds64", b"")
    if signature in (b"RF64", b"BW64") and len(wide_sizes) >= 16:
        counted, stated = struct.unpack_from("<QQ", wide_sizes)
        stated = stated or data.size
    counted += dialect.head_bytes - dialect.bias
    return _Header(dialect, before, data.start, stated, counted)


def _describe(
    found: list[Chunk], order: str, reading: Reading
) -> tuple[int, Shape | None, Metadata]:
    """The format's tag, the shape of the samples if they are plain, and the metadata."""
    fields = dict(found).get(b"fmt ", b"")
    if len(fields) < 16:
        raise AudioError("the WAV header has no format")
    tag, channels, rate, byte_rate, frame, bits = struct.unpack_from(order + "HHIIHH", fields)
    if not channels or not rate:
        raise AudioError("its header states no channels or no sample rate")
    mask = 0
    if tag == EXTENSIBLE and len(fields) >= 28:
        mask, tag = struct.unpack_from(order + "II", fields, 20)
        if order == "<" and tag in (PCM, FLOAT) and fields[28:40].strip(b"\0") not in GUID_TAIL:
            reading.omit("the mark that says what its channels are, such as B-format")
    coding = COMPANDED.get(tag)
    if tag == FLOAT or (tag == PCM and fields[14:] != _COOL_EDIT_FLOATS):
        # Writers often get a frame's size wrong, so it counts only if the byte rate bears it out.
        if 16 < bits <= 24 and frame == 4 * channels and byte_rate == frame * rate:
            raise AudioError(f"it has {bits} bits in 4 bytes, and does not say which bits")
        coding = pcm.coding_of("int" if tag == PCM else "float", bits).replace("int8", "uint8")
    metadata = replace(from_chunks(found, reading.omit, order), channel_mask=mask)
    return tag, Shape(rate, channels, coding) if coding else None, metadata
