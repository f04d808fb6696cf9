from .api import decode, encode, open, read, verify, write
from .bitstream.metadata import Metadata
from .codec.decoder import Decoder
from .codec.encoder import Encoder
from .codec.model.file import Model
from .codec.packets import PacketDecoder, PacketEncoder
from .errors import (
    AudioError,
    FileError,
    FlexqError,
    LimitError,
    ModelError,
    StreamError,
    UsageError,
)
from .files.describe import info
from .files.one_file import convert
from .files.stream_file import StreamFile
from .training.train import train
from .view.wav_file import open_wav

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
    "StreamFile",
    "UsageError",
    "convert",
    "decode",
    "encode",
    "info",
    "open",
    "open_wav",
    "read",
    "train",
    "verify",
    "write",
]
