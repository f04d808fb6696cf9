"""Samples as the bytes of a WAV file. "The wrapper" in docs/format-lossless.md restores one."""

import struct

import numpy as np

from reference.container import LATER, Header, require
from reference.lossless import unwrap

BYTES = {"uint8": 1, "ulaw": 1, "alaw": 1, "int16": 2, "int24": 3, "int32": 4}
BYTES |= {"float32": 4, "float64": 8}
FORMAT_TAGS = {"float32": 3, "float64": 3, "alaw": 6, "ulaw": 7}  # integers have 1
INFO = {"title": b"INAM", "artist": b"IART", "album": b"IPRD", "comment": b"ICMT"}
INFO |= {"copyright": b"ICOP", "date": b"ICRD", "genre": b"IGNR", "tracknumber": b"ITRK"}
INFO |= {"software": b"ISFT", "source": b"ISRC"}
UNKNOWN = 2**32 - 1  # in a size that only RF64's own chunk can hold


def coding_of(header: Header) -> str:
    """How the file holds a sample."""
    if header["mode"] != "lossless" or header["variant"] == 0:
        return header["sample_format"]
    is_known = header["sample_format"] == "int16" and header["variant"] <= 3
    require(is_known, LATER)
    return ["uint8", "ulaw", "alaw"][header["variant"] - 1]


def head_and_tail(header: Header, length: int) -> tuple[bytes, bytes]:
    """The bytes before and after `length` frames: the source's own, if the stream has those."""
    coding = coding_of(header)
    if header["mode"] == "lossless" and header["wrapper"] and not header["trim"]:
        wrapper = unwrap(header, coding)
        if wrapper is not None and wrapper[0] == length:
            return wrapper[1:]
    size = length * header["channels"] * BYTES[coding]
    chunks, tail = chunks_of(header, coding, length), bytes(size % 2)
    total = 4 + len(chunks) + 8 + size + len(tail)
    if total < UNKNOWN:
        return b"RIFF" + word(total) + b"WAVE" + chunks + b"data" + word(size), tail
    sizes = chunk(b"ds64", struct.pack("<QQQI", total + 36, size, length, 0))
    return b"RF64" + word(UNKNOWN) + b"WAVE" + sizes + chunks + b"data" + word(UNKNOWN), tail


def chunks_of(header: Header, coding: str, length: int) -> bytes:
    rate, channels, mask = header["rate"], header["channels"], header["channel_mask"]
    tag, frame, bits = FORMAT_TAGS.get(coding, 1), channels * BYTES[coding], 8 * BYTES[coding]
    fields = struct.pack("<HIIHH", channels, rate, rate * frame, frame, bits)
    if mask:  # WAVE_FORMAT_EXTENSIBLE, with the tag at the start of a GUID
        fields = b"\xfe\xff" + fields + struct.pack("<HHIH", 22, bits, mask, tag)
        fields += bytes.fromhex("000000001000800000aa00389b71")
    else:
        fields = struct.pack("<H", tag) + fields + (b"" if tag == 1 else bytes(2))
    chunks = [chunk(b"fmt ", fields)]
    chunks += [] if tag == 1 else [chunk(b"fact", word(min(length, UNKNOWN)))]
    chunks += [chunk(*each) for each in header["chunks"] if each[0] not in (b"fmt ", b"data")]
    info = [
        chunk(INFO[name], value.encode(errors="surrogateescape") + b"\0")
        for name, value in header["tags"].items()
        if name in INFO
    ]
    return b"".join(chunks) + (chunk(b"LIST", b"INFO" + b"".join(info)) if info else b"")


def chunk(name: bytes, content: bytes) -> bytes:
    return name + word(len(content)) + content + bytes(len(content) % 2)


def word(value: int) -> bytes:
    return value.to_bytes(4, "little")


def to_bytes(samples: np.ndarray, coding: str, is_big_endian: bool) -> bytes:
    """Samples (n, channels) at full scale 1, which are already on the coding's grid."""
    samples, size = samples.ravel(), BYTES[coding]
    if coding in ("ulaw", "alaw"):
        return to_codes(samples, coding).tobytes()
    if coding.startswith("float"):
        words = samples.astype(f"<f{size}")
    else:
        words = (samples * 2.0 ** (8 * size - 1) + 128 * (coding == "uint8")).astype("<i8")
    columns = words.view("u1").reshape(len(words), words.itemsize)[:, :size]
    return (columns[:, ::-1] if is_big_endian else columns).tobytes()


def to_codes(samples: np.ndarray, law: str) -> np.ndarray:
    """The bytes of ITU-T G.711. Its two zeros differ in their sign, and A-law has none."""
    segment, step = np.divmod(np.arange(128), 16)
    if law == "ulaw":
        sizes, inversion = ((8 * step + 132) << segment) - 132, 0xFF
    else:
        sizes, inversion = np.where(segment, (8 * step + 132) << segment, 16 * step + 8), 0xD5
    codes = np.minimum(np.searchsorted(sizes, 32768 * np.abs(samples)), 127)
    return ((codes + 128 * np.signbit(samples)) ^ inversion).astype("u1")
