"""Writes decoded audio as WAV (RF64 past 4 GiB) or FLAC."""

import shutil
import struct
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from flexq.bitstream.header import Header
from flexq.codec.samples import to_integers
from flexq.files.audio import flac_metadata
from flexq.files.audio.pcm import WIDTHS, to_pcm
from flexq.files.audio.wav_in import EXTENSIBLE, FLOAT, GUID_TAIL, PCM
from flexq.files.audio.wav_metadata import Chunk, chunk, to_chunks

RIFF_LIMIT = 0xFFFFFFFF
_UNKNOWN = 0xFFFFFFFF
_DS64 = struct.Struct("<QQQI")


def write_wav(
    file: BinaryIO, header: Header, blocks: Iterable[np.ndarray], frames: int | None, rewind: bool
) -> None:
    """Write blocks (n, channels). Unknown sizes are filled in afterwards if `rewind` allows."""
    patch = frames is None and rewind
    file.write(wav_header(header, frames, keep_room=patch))
    written = size = 0
    for block in blocks:
        size += file.write(to_pcm(block, header.sample_format))
        written += len(block)
        file.flush()
    if size % 2 and (patch or frames is not None):
        file.write(b"\0")
    if patch:
        file.seek(0)
        file.write(wav_header(header, written, keep_room=True))


def wav_header(header: Header, frames: int | None, keep_room: bool = False) -> bytes:
    """Everything before the samples. With `keep_room`, its size does not depend on `frames`."""
    width = WIDTHS[header.sample_format]
    frame = width * header.channels
    coding = FLOAT if header.sample_format.startswith("float") else PCM
    mask = header.metadata.channel_mask
    layout = (header.channels, header.rate, header.rate * frame, frame, 8 * width)
    fields = struct.pack("<HHIIHH", EXTENSIBLE if mask else coding, *layout)
    if mask:
        fields += struct.pack("<HHIH", 22, 8 * width, mask, coding) + GUID_TAIL
    elif coding == FLOAT:
        fields += b"\0\0"
    chunks = [(b"JUNK", bytes(_DS64.size))] if keep_room else []
    chunks += [(b"fmt ", fields)]
    chunks += [(b"fact", struct.pack("<I", min(frames or 0, _UNKNOWN)))] if coding == FLOAT else []
    chunks += to_chunks(header.metadata)
    if frames is None:
        return _riff(b"RIFF", _UNKNOWN, chunks, _UNKNOWN)

    size = frames * frame
    riff_size = len(_riff(b"RIFF", 0, chunks, 0)) - 8 + size + size % 2
    if riff_size < RIFF_LIMIT:
        return _riff(b"RIFF", riff_size, chunks, size)
    sizes = _DS64.pack(riff_size + (0 if keep_room else 8 + _DS64.size), size, frames, 0)
    # libsndfile loses its way in RF64 after a chunk of odd size.
    even = [(name, data + bytes(len(data) % 2)) for name, data in chunks if name != b"JUNK"]
    return _riff(b"RF64", _UNKNOWN, [(b"ds64", sizes), *even], _UNKNOWN)


def _riff(signature: bytes, riff_size: int, chunks: list[Chunk], data_size: int) -> bytes:
    body = b"".join(chunk(*entry) for entry in chunks) + struct.pack("<4sI", b"data", data_size)
    return struct.pack("<4sI4s", signature, riff_size, b"WAVE") + body


def write_flac(file: BinaryIO, header: Header, blocks: Iterable[np.ndarray], folder: Path) -> None:
    """Write 16-bit audio as it is, and every other format as 24 bits.

    libsndfile codes the frames into a temporary file in `folder`, and the metadata is ours.
    """
    import soundfile  # WAV does without its import time

    bits = 16 if header.sample_format == "int16" else 24
    with tempfile.TemporaryFile(dir=folder) as coded:
        try:
            with soundfile.SoundFile(
                coded.fileno(),
                "w",
                header.rate,
                header.channels,
                f"PCM_{bits}",
                format="FLAC",
                closefd=False,
            ) as sound:
                for block in blocks:
                    sound.write(to_integers(block, bits) << (32 - bits))
        except (soundfile.LibsndfileError, AssertionError) as error:  # it asserts a whole write
            raise OSError("FLAC could not be written; is the disk full?") from error
        coded.seek(0)
        if sound.frames:
            stream_info, *_ = (content for _, content in flac_metadata.blocks(coded))
        else:  # libsndfile has written nothing
            kind = header.rate << 44 | (header.channels - 1) << 41 | (bits - 1) << 36
            stream_info = struct.pack(">HH6xQ16x", 4096, 4096, kind)
        file.write(flac_metadata.pack(stream_info, header.metadata))
        shutil.copyfileobj(coded, file)
