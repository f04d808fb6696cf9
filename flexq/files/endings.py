"""What a file is, going by its name. Folder jobs and corpora choose their files this way."""

import os
from pathlib import Path

STREAM = ".fxq"
OUTPUT = {"encode": STREAM, "decode": ".wav"}
WRITABLE_AUDIO = (".wav", ".wave", ".bwf", ".rf64", ".flac")
# libsndfile reads none of the last group, but a message serves better than calling them not audio.
_AUDIO = {
    *WRITABLE_AUDIO,
    *(".w64", ".aif", ".aiff", ".aifc", ".caf", ".au", ".snd", ".sph", ".nist", ".voc"),
    *(".ogg", ".oga", ".opus", ".mp2", ".mp3"),
    *(".m4a", ".m4b", ".aac", ".wma", ".wv", ".ape", ".amr", ".ac3", ".mka", ".shn", ".wv1"),
}


def is_audio(path: str | os.PathLike[str]) -> bool:
    """Whether a file is named as audio is, in either case."""
    return _ending(Path(path)) in _AUDIO


def is_stream(path: Path) -> bool:
    """Whether a file is named as a stream is."""
    return _ending(path) == STREAM


def model_copy_name(model_hash: bytes) -> str:
    """The name of the copy of a user's model that lies beside its streams."""
    return f"flexq-{model_hash.hex()}.fxm"


def is_model_copy(path: Path) -> bool:
    """Whether a file has such a name."""
    return path.match("flexq-*.fxm")


def _ending(path: Path) -> str:
    """A name that starts with "._" holds macOS's attributes of another file."""
    return "" if path.name.startswith("._") else path.suffix.lower()
