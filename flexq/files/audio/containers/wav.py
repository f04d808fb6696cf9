"""WAV, with its relatives RIFX, RF64 and Wave64."""

import hashlib
import struct
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from flexq.bitstream.metadata import MAX_METADATA_BYTES, Metadata
from flexq.errors import AudioError
from flexq.files.audio import av_in, pcm, sndfile_in, timing
from flexq.files.audio.containers import chunks, sizes
from flexq.files.audio.containers.trailers import read_trailer
from flexq.files.audio.recording import ALL_TAKEN, WRONG_SUM, Reading, Recording, Shape
from flexq.files.audio.region import Region
from flexq.files.audio.wav_metadata import Chunk, from_chunks
from flexq.files.audio.wrapper import Wrapper

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
COMPANDED = {6: "alaw", 7: "ulaw"}
GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")
_MS_ADPCM, _IMA_ADPCM, _GSM = 0x02, 0x11, 0x31
_ADPCM = (_MS_ADPCM, _IMA_ADPCM, 0x38, 0x40)  # with NMS's and G.721, which libsndfile reads
_SHORT_BLOCK = 160  # samples, of those two at most
_COOL_EDIT_FLOATS = b"\x20\0\2\0\1\0"  # how a format ends that calls its floats integers
RIFF, _RIFX = chunks.Dialect("<4sI", 2), chunks.Dialect(">4sI", 2)
_WAVE64 = chunks.Dialect("<4s12xQ", 8, bias=24)


class WavHeader(NamedTuple):
    """All before the samples. `counted` is the size of the whole file, as it states that."""

    dialect: chunks.Dialect
    chunks: list[Chunk]
    start: int
    stated: int
    counted: int


def read(region: Region, reading: Reading) -> Recording:
    """The first recording in a file."""
    dialect, before, start, stated, counted = read_header(region.read, reading)
    extent = sizes.settle(region, start, stated, reading, dialect, counted)
    order = dialect.fields[0]
    found = before + extent.chunks
    tag, shape, metadata = describe(found, order, reading)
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
    header = read_header(head.read, reading)
    tail = tail[header.stated % 2 if tail.read(0, 1) == b"\0" else 0 :]
    heads, end = chunks.after_samples(tail, 0, len(tail), header.dialect)
    trailer = read_trailer(tail[end:], reading)
    if trailer.unknown or trailer.rest:
        reading.omit(sizes.STRAY_BYTES)
    found = header.chunks + chunks.contents(tail.read, heads, reading)
    return reading.together(trailer.metadata, describe(found, header.dialect.fields[0], reading)[2])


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


def _wrapper(region: Region, start: int, shape: Shape, frames: int) -> Wrapper | None:
    stop = start + frames * pcm.frame_bytes(shape)
    if start + len(region) - stop > MAX_METADATA_BYTES:
        return None
    return Wrapper(frames, region.read(0, start), region.read(stop, len(region)))


def read_header(read: chunks.Read, reading: Reading) -> WavHeader:
    signature = read(0, 4)
    dialect = {b"riff": _WAVE64, b"RIFX": _RIFX}.get(signature, RIFF)
    before, data = chunks.before_samples(read, 40 if dialect is _WAVE64 else 12, dialect, reading)
    _, counted = struct.unpack(dialect.fields, read(0, dialect.head_bytes))
    stated, wide_sizes = data.size, dict(before).get(b"ds64", b"")
    if signature in (b"RF64", b"BW64") and len(wide_sizes) >= 16:
        counted, stated = struct.unpack_from("<QQ", wide_sizes)
        stated = stated or data.size
    counted += dialect.head_bytes - dialect.bias
    return WavHeader(dialect, before, data.start, stated, counted)


def describe(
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
