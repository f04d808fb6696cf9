"""WAV in one pass, from a file that cannot seek."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from flexq.bitstream.metadata import MAX_METADATA_BYTES
from flexq.errors import AudioError
from flexq.files.audio import pcm
from flexq.files.audio.containers import chunks, sizes
from flexq.files.audio.containers.trailers import TRIVIAL_BYTES, read_trailer
from flexq.files.audio.containers.wav import RIFF, WavHeader, describe, read_header
from flexq.files.audio.formats import id3_size
from flexq.files.audio.recording import Reading, Recording
from flexq.files.audio.region import Region
from flexq.files.audio.wrapper import Wrapper
from flexq.files.sources import read_some

_PIECE_BYTES = 1 << 18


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
        header = read_header(self.read, reading)
        if header.start + header.stated + 8 < header.counted < 2**31:
            return None
        _, shape, metadata = describe(header.chunks, "<", reading)
        if not shape or b"MD5 " in dict(header.chunks):
            return None
        blocks = pcm.blocks(self._samples(header, reading), shape, "<")
        frames, partial_frame = divmod(header.stated, pcm.frame_bytes(shape))
        padding = header.counted - header.start - header.stated
        if sizes.is_placeholder(header.stated) or partial_frame or padding not in (0, 1):
            return Recording(shape, blocks, None, metadata)
        wrapper = Wrapper(frames, bytes(self.held[: header.start]), bytes(padding))
        return Recording(shape, blocks, None, metadata, wrapper=lambda: wrapper)

    def _samples(self, header: WavHeader, reading: Reading) -> Iterator[bytes]:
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

    def _is_trailer(self, header: WavHeader, reading: Reading) -> bool:
        """Whether what follows the stated samples is something else, going by its start."""
        more = len(self.read(0, _PIECE_BYTES)) == _PIECE_BYTES
        region = Region(io.BytesIO(self.held))[header.stated % 2 :]
        heads, end = chunks.after_samples(region, 0, 0, RIFF)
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
