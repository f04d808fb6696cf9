"""Writes decoded audio as WAV, or as RF64 past 4 GiB."""

import struct
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

import numpy as np

from flexq.bitstream.header import Header
from flexq.errors import StreamError
from flexq.files.audio import wrapper
from flexq.files.audio.containers.wav import COMPANDED, EXTENSIBLE, FLOAT, GUID_TAIL, PCM
from flexq.files.audio.pcm import CODINGS, to_pcm
from flexq.files.audio.wav_metadata import Chunk, chunk, to_chunks

RIFF_LIMIT = 0xFFFFFFFF
_UNKNOWN = 0xFFFFFFFF
_TAGS = {coding: tag for tag, coding in COMPANDED.items()}
_DS64 = struct.Struct("<QQQI")


class WavLayout(NamedTuple):
    """A file is `head`, then samples in the byte order "<" or ">", then `tail`."""

    head: bytes
    tail: bytes
    order: str = "<"


def wav_layout(header: Header, frames: int) -> WavLayout:
    """All of a file but its samples. A whole lossless stream of a WAV file gives that very file."""
    around = wrapper.find(header)
    if around is not None and frames == around.frames:
        return WavLayout(around.head, around.tail, ">" if around.head.startswith(b"RIFX") else "<")
    size = frames * header.channels * CODINGS[header.coding].width
    return WavLayout(b"".join(wav_header(header, frames)), bytes(size % 2))


def write_wav(
    file: BinaryIO, header: Header, blocks: Iterable[np.ndarray], frames: int | None, rewind: bool
) -> None:
    """Write blocks (n, channels). Unknown sizes are filled in afterwards if `rewind` allows."""
    around = wrapper.find(header) if frames is None else None
    frames = around.frames if around else frames
    if frames is None:
        layout = WavLayout(b"".join(wav_header(header, None, keep_room=rewind)), b"")
    else:
        layout = wav_layout(header, frames)
    file.write(layout.head)
    written = size = 0
    for block in blocks:
        size += file.write(to_pcm(block, header.coding, layout.order))
        written += len(block)
        file.flush()
    if around and written != frames:
        raise StreamError("its source's header stated another length; decode it from a file")
    file.write(layout.tail)
    if frames is None and rewind:
        file.write(bytes(size % 2))
        file.seek(0)
        file.write(b"".join(wav_header(header, written, keep_room=True)))


def is_plain(around: wrapper.Wrapper, rate: int, channels: int, coding: str) -> bool:
    """Whether a file has just the usual header of 44 bytes, which needs no storing."""
    header = Header("lossless", rate, channels, coding, b"", 0, 0)
    if len(around.head) != 44 or rate * channels * CODINGS[coding].width > RIFF_LIMIT:
        return False
    padding = bytes(around.frames * channels * CODINGS[coding].width % 2)
    return (around.head, around.tail) == (b"".join(wav_header(header, around.frames)), padding)


def wav_header(header: Header, frames: int | None, keep_room: bool = False) -> list[bytes]:
    """All before the samples, chunk by chunk. With `keep_room`, its size is fixed."""
    width = CODINGS[header.coding].width
    frame = width * header.channels
    coding = FLOAT if header.sample_format.startswith("float") else _TAGS.get(header.coding, PCM)
    mask = header.metadata.channel_mask
    layout = (header.channels, header.rate, header.rate * frame, frame, 8 * width)
    fields = struct.pack("<HHIIHH", EXTENSIBLE if mask else coding, *layout)
    if mask:
        fields += struct.pack("<HHIH", 22, 8 * width, mask, coding) + GUID_TAIL
    elif coding != PCM:
        fields += b"\0\0"
    chunks = [(b"JUNK", bytes(_DS64.size))] if keep_room else []
    chunks += [(b"fmt ", fields)]
    chunks += [(b"fact", struct.pack("<I", min(frames or 0, _UNKNOWN)))] if coding != PCM else []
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
