"""WAV, with its relatives RIFX, RF64 and Wave64, from a file or a pipe."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import BinaryIO, NamedTuple

from flexq.bitstream.metadata import MAX_METADATA_BYTES, Metadata
from flexq.errors import AudioError
from flexq.files.audio import av_in, pcm, sndfile_in
from flexq.files.audio.containers import chunks, sizes
from flexq.files.audio.containers.trailers import TRIVIAL_BYTES, read_trailer
from flexq.files.audio.formats import id3_size
from flexq.files.audio.recording import Reading, Recording, Shape
from flexq.files.audio.span import Span
from flexq.files.audio.wav_metadata import Chunk, from_chunks
from flexq.files.audio.wrapper import Wrapper
from flexq.files.sources import read_some

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
COMPANDED = {6: "alaw", 7: "ulaw"}
_ADPCM = (0x02, 0x11, 0x38, 0x40)  # Microsoft's, IMA's, NMS's and G.721, which libsndfile reads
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


def read(span: Span, reading: Reading) -> Recording:
    """The first recording in a file."""
    dialect, before, start, stated, counted = _read_header(span.read, reading)
    extent = sizes.settle(span, start, stated, reading, dialect, counted)
    order = dialect.fields[0]
    tag, shape, metadata = _describe(before + extent.chunks, order, reading)
    if shape:
        plain = sizes.uncompressed(extent, shape, order, metadata)
        wrapper = partial(_wrapper, span, start, shape, plain.frames or 0)
        return plain if dialect is _WAVE64 else plain._replace(wrapper=wrapper)
    size, patches = len(extent.samples), {}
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
    return sizes.compressed(recording, extent, metadata)._replace(wrapper=lambda: None)


class Pipe:
    """A file that cannot seek, and in `held` what has been read of it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.held = file, bytearray()

    def read(self, at: int, size: int) -> bytes:
        """As `Span.read`, for the part of a file that a header may take."""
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
        if not shape:
            return None
        blocks = pcm.blocks(self._samples(header, reading), shape, "<")
        frames, partial_frame = divmod(header.stated, _frame_bytes(shape))
        padding = header.counted - header.start - header.stated
        if sizes.is_placeholder(header.stated) or partial_frame or padding not in (0, 1):
            return Recording(shape, blocks, None, metadata)
        wrapper = Wrapper(frames, bytes(self.held[: header.start]), bytes(padding))
        return Recording(shape, blocks, None, metadata, wrapper=lambda: wrapper)

    def _samples(self, header: _Header, reading: Reading) -> Iterator[bytes]:
        """A writer to a pipe can only guess the size, so samples may end early or go on."""
        del self.held[: header.start]
        yield from self._pieces(header.stated)
        is_live = sizes.is_placeholder(header.stated) and self.read(0, 4) != b"LIST"
        if is_live or not self._is_trailer(header, reading):
            yield from self._pieces(2**63)

    def _is_trailer(self, header: _Header, reading: Reading) -> bool:
        """Whether what follows the stated samples is something else, going by its start."""
        more = len(self.read(0, _PIECE_BYTES)) == _PIECE_BYTES
        span = Span(io.BytesIO(self.held))[header.stated % 2 :]
        heads, end = chunks.after_samples(span, 0, 0, _RIFF)
        trailer = read_trailer(span[end:], reading)
        if trailer.rest:
            raise AudioError("it holds several recordings in a row; save it to a file first")
        if not (heads or trailer.metadata.tags or id3_size(span.read(0, 10))):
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


def _wrapper(span: Span, start: int, shape: Shape, frames: int) -> Wrapper | None:
    stop = start + frames * _frame_bytes(shape)
    if start + len(span) - stop > MAX_METADATA_BYTES:
        return None
    return Wrapper(frames, span.read(0, start), span.read(stop, len(span)))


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
    coding = COMPANDED.get(tag)
    if tag in (PCM, FLOAT):
        # Writers often get a frame's size wrong, so it counts only if the byte rate bears it out.
        if 16 < bits <= 24 and frame == 4 * channels and byte_rate == frame * rate:
            raise AudioError(f"it has {bits} bits in 4 bytes, and does not say which bits")
        coding = pcm.coding_of("int" if tag == PCM else "float", bits).replace("int8", "uint8")
    metadata = replace(from_chunks(found, reading.omit, order), channel_mask=mask)
    return tag, Shape(rate, channels, coding) if coding else None, metadata
