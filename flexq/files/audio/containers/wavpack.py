"""What a WavPack file has that FFmpeg does not tell: its source's chunks, and a lossy coding."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from flexq.bitstream.metadata import MAX_METADATA_BYTES
from flexq.errors import AudioError
from flexq.files.audio.containers import wav
from flexq.files.audio.containers.trailers import TRIVIAL_BYTES
from flexq.files.audio.recording import Reading, Recording
from flexq.files.audio.region import Region

_BLOCK = struct.Struct("<4sI16xI4x")  # signature, size, flags
_HYBRID = 8
_WAV_HEAD, _WAV_TAIL, _OTHER_HEAD, _OTHER_TAIL = 0x21, 0x22, 0x23, 0x24
_KIND, _ODD, _LARGE = 0x3F, 0x40, 0x80


def completed(recording: Recording, region: Region, reading: Reading) -> Recording:
    """`recording`, which FFmpeg has read from `region`."""
    is_hybrid = bool(int.from_bytes(region.read(24, 1)) & _HYBRID)
    if is_hybrid and (path := reading.path):
        for beside in {path.with_suffix(".wvc"), path.with_suffix(".WVC")}:
            if beside.is_file():
                reading.omit("its .wvc correction file, so only the lossy part is read")
    stored = {kind: bytearray() for kind in (_WAV_HEAD, _WAV_TAIL, _OTHER_HEAD, _OTHER_TAIL)}
    for kind, content in _parts(region):
        if kind in stored and len(stored[kind]) <= MAX_METADATA_BYTES:
            stored[kind] += content.read(0, len(content))
    if len(stored[_OTHER_HEAD]) + len(stored[_OTHER_TAIL]) > TRIVIAL_BYTES:
        reading.omit("the header of the file that it was made from")
    metadata = recording.metadata
    with suppress(AudioError):  # as where there is no such header
        head, tail = (Region(io.BytesIO(stored[kind])) for kind in (_WAV_HEAD, _WAV_TAIL))
        of_wav = replace(wav.metadata_around(head, tail, reading), channel_mask=0)
        metadata = reading.together(of_wav, metadata)
    return recording._replace(metadata=metadata, is_lossy=is_hybrid)


def _parts(region: Region) -> Iterator[tuple[int, Region]]:
    """The kind and content of each part of each block."""
    stop = 0
    while (head := region.read(stop, _BLOCK.size)).startswith(b"wvpk") and len(head) == _BLOCK.size:
        at, stop = stop + _BLOCK.size, stop + 8 + _BLOCK.unpack(head)[1]
        while at < stop and (fields := region.read(at, 4)):
            kind, width = fields[0], 4 if fields[0] & _LARGE else 2
            start, at = at + width, at + width + 2 * int.from_bytes(fields[1:width], "little")
            yield kind & _KIND, region[start : at - bool(kind & _ODD)]
