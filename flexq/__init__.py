"""A speech and audio codec: any bitrate or a guaranteed SNR, with models you can train.

    data = flexq.encode(samples, rate, bitrate=16)
    samples, rate = flexq.decode(data)

Each name is imported when it is first used, so that `flexq info` and `--help` load no numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from flexq.errors import (
    AudioError,
    FileError,
    FlexqError,
    LimitError,
    ModelError,
    StreamError,
    UsageError,
)

if TYPE_CHECKING:
    from flexq.api import decode, encode, read, verify, write
    from flexq.bitstream.metadata import Metadata
    from flexq.codec.decoder import Decoder
    from flexq.codec.encoder import Encoder
    from flexq.codec.model import Model
    from flexq.codec.packets import PacketDecoder, PacketEncoder
    from flexq.files.describe import info
    from flexq.training.train import train

_HOMES = {
    **dict.fromkeys(["decode", "encode", "read", "verify", "write"], "api"),
    **dict.fromkeys(["PacketDecoder", "PacketEncoder"], "codec.packets"),
    "Decoder": "codec.decoder",
    "Encoder": "codec.encoder",
    "Metadata": "bitstream.metadata",
    "Model": "codec.model",
    "info": "files.describe",
    "train": "training.train",
}

__all__ = [
    "AudioError",
    "Decoder",
    "Encoder",
    "FileError",
    "FlexqError",
    "LimitError",
    "Metadata",
    "Model",
    "ModelError",
    "PacketDecoder",
    "PacketEncoder",
    "StreamError",
    "UsageError",
    "decode",
    "encode",
    "info",
    "read",
    "train",
    "verify",
    "write",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'flexq' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"flexq.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
