"""The header of a stream: what a decoder must know before the first block."""

from dataclasses import dataclass, field

from flexq.bitstream.fields import Cursor, varint
from flexq.bitstream.metadata import Metadata
from flexq.errors import StreamError

MODES = ("vbr", "cbr", "ce", "cr")
SAMPLE_FORMATS = ("int16", "int24", "int32", "float32", "float64")
MIN_RATE, MAX_RATE = 1000, 384_000
MAX_CHANNELS = 8
MAX_BLOCK_LENGTH = 1 << 20
MAX_VARIANT = (1 << 24) - 1
MODEL_HASH_BYTES = 6


@dataclass(frozen=True)
class Header:
    """A stream's settings."""

    mode: str
    rate: int
    channels: int
    sample_format: str
    model_hash: bytes
    block_length: int  # samples per channel in every block but the last
    variant: int  # for `cr` and `cbr` the bits in a frame; for `vbr` the tuning; else 0
    metadata: Metadata = field(default_factory=Metadata)


def pack_settings(header: Header) -> bytes:
    """Every field but the metadata."""
    kinds = MODES.index(header.mode) << 6 | SAMPLE_FORMATS.index(header.sample_format) << 3
    numbers = varint(header.rate) + varint(header.block_length) + varint(header.variant)
    return bytes([kinds | header.channels - 1]) + numbers + header.model_hash


def unpack_settings(cursor: Cursor) -> Header:
    """The inverse of `pack_settings`."""
    (kinds,) = cursor.take(1)
    if (kinds >> 3 & 7) >= len(SAMPLE_FORMATS):
        raise StreamError("unknown sample format")
    return Header(
        mode=MODES[kinds >> 6],
        sample_format=SAMPLE_FORMATS[kinds >> 3 & 7],
        channels=(kinds & 7) + 1,
        rate=cursor.varint(MIN_RATE, MAX_RATE),
        block_length=cursor.varint(1, MAX_BLOCK_LENGTH),
        variant=cursor.varint(0, MAX_VARIANT),
        model_hash=cursor.take(MODEL_HASH_BYTES),
    )
