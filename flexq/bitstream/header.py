"""The header of a stream: what a decoder must know before the first block."""

from dataclasses import dataclass, field

MODES = ("vbr", "cbr", "ce", "cr")
SAMPLE_FORMATS = ("int16", "int24", "int32", "float32", "float64")
MIN_RATE, MAX_RATE = 1000, 384_000
MAX_CHANNELS = 8


@dataclass(frozen=True)
class Metadata:
    """What an audio file holds besides its samples."""

    tags: dict[str, str] = field(default_factory=dict)
    channel_mask: int = 0
    chunks: tuple[tuple[bytes, bytes], ...] = ()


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
