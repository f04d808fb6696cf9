"""Writes decoded audio as WAV, or as RF64 past 4 GiB."""

import struct
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from flexq.bitstream.header import Header
from flexq.files.audio.containers.wav import EXTENSIBLE, FLOAT, PCM
from flexq.files.audio.pcm import CODINGS, to_pcm
from flexq.files.audio.wav_metadata import Chunk, chunk, to_chunks

RIFF_LIMIT = 0xFFFFFFFF
_UNKNOWN = 0xFFFFFFFF
_GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")
_DS64 = struct.Struct("<QQQI")


def write_wav(
    file: BinaryIO, header: Header, blocks: Iterable[np.ndarray], frames: int | None, rewind: bool
) -> None:
    """Write blocks (n, channels). Unknown sizes are filled in afterwards if `rewind` allows."""
    patch = frames is None and rewind
    file.write(b"".join(wav_header(header, frames, keep_room=patch)))
    written = size = 0
    for block in blocks:
        size += file.write(to_pcm(block, header.sample_format))
        written += len(block)
        file.flush()
    if size % 2 and (patch or frames is not None):
        file.write(b"\0")
    if patch:
        file.seek(0)
        file.write(b"".join(wav_header(header, written, keep_room=True)))


def wav_header(header: Header, frames: int | None, keep_room: bool = False) -> list[bytes]:
    """All before the samples, chunk by chunk. With `keep_room`, its size is fixed."""
    width = CODINGS[header.sample_format].width
    frame = width * header.channels
    coding = FLOAT if header.sample_format.startswith("float") else PCM
    mask = header.metadata.channel_mask
    layout = (header.channels, header.rate, header.rate * frame, frame, 8 * width)
    fields = struct.pack("<HHIIHH", EXTENSIBLE if mask else coding, *layout)
    if mask:
        fields += struct.pack("<HHIH", 22, 8 * width, mask, coding) + _GUID_TAIL
    elif coding == FLOAT:
        fields += b"\0\0"
    chunks = [(b"JUNK", bytes(_DS64.size))] if keep_room else []
    chunks += [(b"fmt ", fields)]
    chunks += [(b"fact", struct.pack("<I", min(frames or 0, _UNKNOWN)))] if coding == FLOAT else []
    chunks += to_chunks(header.metadata)
    if frames is None:
        return _riff(b"RIFF", _UNKNOWN, chunks, _UNKNOWN)

    size = frames * frame
    riff_size = sum(map(len, _riff(b"RIFF", 0, chunks, 0))) - 8 + size + size % 2
    if riff_size < RIFF_LIMIT:
        return _riff(b"RIFF", riff_size, chunks, size)
    sizes = _DS64.pack(riff_size + (0 if keep_room else 8 + _DS64.size), size, frames, 0)
    # libsndfile loses its way in RF64 after a chunk of odd size.
    even = [(name, data + bytes(len(data) % 2)) for name, data in chunks if name != b"JUNK"]
    return _riff(b"RF64", _UNKNOWN, [(b"ds64", sizes), *even], _UNKNOWN)


def _riff(signature: bytes, riff_size: int, chunks: list[Chunk], data_size: int) -> list[bytes]:
    first = struct.pack("<4sI4s", signature, riff_size, b"WAVE")
    return [first, *(chunk(*entry) for entry in chunks), struct.pack("<4sI", b"data", data_size)]
