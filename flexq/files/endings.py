"""What a file is, going by its name, or by its first bytes where the name does not settle it."""

import os
import re
from fnmatch import fnmatch
from pathlib import Path

from flexq.bitstream.header import MODEL_HASH_BYTES
from flexq.bitstream.records import MAGIC
from flexq.files.audio import formats
from flexq.files.audio.region import Region

STREAM = ".fxq"
MODEL_COPIES = f"flexq-{'[0-9a-f]' * 2 * MODEL_HASH_BYTES}.fxm"
_ENDING = re.compile(r"\.\d?[a-z][a-z0-9]{0,6}")
_OF_ANY_DATA = (".dat", ".bin", ".ts", ".mts")
OUTPUT_FORMATS = ("wav", "flac", "opus", "mp3", "m4a")
FORMAT_OF = {f".{name}": name for name in OUTPUT_FORMATS}
FORMAT_OF |= {".wave": "wav", ".bwf": "wav", ".rf64": "wav", ".ogg": "opus"}
"""What decoding writes for each ending."""


def output_ending(action: str, format: str | None = None) -> str:
    """The ending that "encode" or "decode" gives to an output."""
    return STREAM if action == "encode" else f".{format or 'wav'}"


def is_audio(path: str | os.PathLike[str]) -> bool:
    """Whether a file is named as audio of another format than a stream's, in either case."""
    ending = ending_of(Path(path))
    return ending != STREAM and (ending in formats.BY_ENDING or ending in formats.HEADERLESS)


def is_recording(path: Path) -> bool:
    """Whether a file is named as audio or starts as audio does, and is no stream.

    One that is unreadable may be.
    """
    if is_audio(path):
        return True
    if ending_of(path) == formats.CORRECTION:
        return False
    try:
        with path.open("rb") as file:
            return formats.identify(Region(file), "")[0] not in (None, formats.STREAM)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)  # a link that leads nowhere


def is_stream(path: Path) -> bool:
    """Whether a file is named as a stream, or starts as one does."""
    if ending_of(path) == STREAM:
        return True
    try:
        with path.open("rb") as file:
            return re.match(MAGIC + rb"[\1-\x08]", file.read(len(MAGIC) + 1)) is not None
    except OSError:
        return False


def has_sound(path: Path) -> bool:
    """Whether a file is a recording or a stream."""
    return is_recording(path) or is_stream(path)


def is_headerless(path: Path) -> bool:
    """Whether a file is named as bare samples are."""
    return ending_of(path) in formats.HEADERLESS


def ending_of(path: Path) -> str:
    """In lower case. What follows the dot in "call.2024-05-17" or "take.01" is no ending.

    A name that starts with "._" holds macOS's attributes of another file.
    """
    ending = path.suffix.lower()
    return ending if _ENDING.fullmatch(ending) and not path.name.startswith("._") else ""


def with_ending(path: Path, ending: str) -> Path:
    """`path` with `ending` in place of a known one. "Mr.Smith" has none, and stays whole."""
    own = path.suffix.lower()
    is_known = own in _OF_ANY_DATA or own in formats.BY_ENDING or own in formats.HEADERLESS
    return path.with_name((path.stem if is_known else path.name) + ending)


def model_copy_name(model_hash: bytes) -> str:
    """The name of the copy of a user's model that lies beside its streams."""
    return f"flexq-{model_hash.hex()}.fxm"


def is_model_copy(path: Path) -> bool:
    """Whether a file has such a name."""
    return fnmatch(path.name, MODEL_COPIES)
