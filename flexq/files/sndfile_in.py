"""Reads every other format through libsndfile, and refuses what it would silently cut short."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import soundfile

from flexq.bitstream.metadata import Metadata
from flexq.errors import AudioError

_BLOCK_SAMPLES = 1 << 17
_UNKNOWN_LENGTH = 2**63 - 1
_FORMATS = {
    **dict.fromkeys(["PCM_24", "ALAC_20", "ALAC_24", "DWVW_24"], "int24"),
    **dict.fromkeys(["PCM_32", "ALAC_32"], "int32"),
    "DOUBLE": "float64",
}
_SIXTEEN_BITS = re.compile("PCM|LAW|G72|ALAC|DWVW")


class _ForwardFile(soundfile.SoundFile):
    """soundfile seeks after each read, which fails in a FLAC file of unknown length."""

    def seekable(self) -> bool:
        return False


class SndfileReader:
    """Reads a file that has a descriptor, from its first byte."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        try:
            self._sound = _ForwardFile(os.dup(file.fileno()))
        except soundfile.LibsndfileError as error:
            raise _unreadable(error) from error
        self.rate: int = self._sound.samplerate
        self.channels: int = self._sound.channels
        subtype = self._sound.subtype
        narrow = _SIXTEEN_BITS.search(subtype)
        self.sample_format = _FORMATS.get(subtype, "int16" if narrow else "float32")
        self.metadata = Metadata(self._sound.copy_metadata())
        self.frames = None if self._sound.frames == _UNKNOWN_LENGTH else self._sound.frames

    def blocks(self) -> Iterator[np.ndarray]:
        """The samples, float32 (n, channels)."""
        try:
            size = _BLOCK_SAMPLES // self.channels
            while len(block := self._sound.read(size, "float32", always_2d=True)):
                yield block
        except soundfile.LibsndfileError as error:
            raise _unreadable(error) from error

    def close(self) -> None:
        self._sound.close()


def _unreadable(error: soundfile.LibsndfileError) -> AudioError:
    cause = error.error_string.removeprefix("Error : ").rstrip(".")
    return AudioError(f"libsndfile cannot read it ({cause})")
