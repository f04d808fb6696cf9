"""Reads every other format through libsndfile, and refuses what it would silently cut short."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import soundfile

from flexq.bitstream.metadata import Metadata
from flexq.errors import AudioError
from flexq.files.audio import flac_metadata
from flexq.files.audio.wav_in import is_harmless

_BLOCK_SAMPLES = 1 << 17
_UNKNOWN_LENGTH = 2**63 - 1
_FORMATS = {
    **dict.fromkeys(["PCM_24", "ALAC_20", "ALAC_24", "DWVW_24"], "int24"),
    **dict.fromkeys(["PCM_32", "ALAC_32"], "int32"),
    "DOUBLE": "float64",
}
_SIXTEEN_BITS = re.compile("PCM|LAW|G72|ALAC|DWVW")
# For each channel in WAV's order, its place in an Ogg file.
_OGG_ORDER = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}
# libsndfile mentions a wrong size only in its log. Sizes this large are a pipe's placeholders.
_WRONG_SIZE = re.compile(r"(?:SSND|Data Size|riff|data) *: (\d+) \(should be (\d+)\)")
_PLACEHOLDER = 0x7F000000
# What may follow the last sample of a file that states its length: padding frames, an empty page.
_SPARE_BYTES = {"MP3": 4096, "OGG": 256, "FLAC": 256}


class _ForwardFile(soundfile.SoundFile):
    """soundfile seeks after each read, which fails in a FLAC file of unknown length."""

    def seekable(self) -> bool:
        return False


class SndfileReader:
    """Reads a file that has a descriptor, from its first byte."""

    def __init__(self, file: BinaryIO) -> None:
        # A buffered file would lose track of the offset that it shares with libsndfile.
        self._file = open(file.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115
        self._head = _read_head(self._file)
        flac = flac_metadata.read(self._file) if self._head.startswith(b"fLaC") else None
        self._file.seek(0)
        try:
            self._sound = sound = _ForwardFile(os.dup(file.fileno()))
        except soundfile.LibsndfileError as error:
            raise _unreadable(error) from error
        self.rate: int = sound.samplerate
        self.channels: int = sound.channels
        narrow = _SIXTEEN_BITS.search(sound.subtype)
        self.sample_format = _FORMATS.get(sound.subtype, "int16" if narrow else "float32")
        self.metadata = flac or Metadata(sound.copy_metadata())
        if sound.format in ("FLAC", "OGG") and not self.metadata.channel_mask:
            mask = flac_metadata.DEFAULT_MASKS.get(self.channels, 0)
            self.metadata = replace(self.metadata, channel_mask=mask)
        guessed = sound.format == "MP3" and not re.search(b"Xing|Info", self._head[:64])
        self.frames = None if guessed or sound.frames == _UNKNOWN_LENGTH else sound.frames

    def blocks(self) -> Iterator[np.ndarray]:
        """The samples, float32 (n, channels)."""
        sound = self._sound
        self._check_stated_size()
        order = _OGG_ORDER.get(self.channels) if sound.format == "OGG" else None
        done = 0
        try:
            while size := min(_BLOCK_SAMPLES // self.channels + 1, sound.frames - done):
                block = sound.read(size, "float32", always_2d=True)
                if not len(block):
                    break
                done += len(block)
                yield block if order is None else block[:, order]
        except soundfile.LibsndfileError as error:
            raise _unreadable(error) from error
        if done < (self.frames or 0):
            raise AudioError(f"cut short or damaged: it has {done} of its {self.frames} samples")
        self._check_unread_bytes()

    def close(self) -> None:
        self._sound.close()

    def _check_stated_size(self) -> None:
        sizes = [tuple(map(int, pair)) for pair in _WRONG_SIZE.findall(self._sound.extra_info)]
        cut = any(present + 8 < stated < _PLACEHOLDER for stated, present in sizes)
        if self._sound.format == "NIST" and (n := re.search(rb"sample_count -i (\d+)", self._head)):
            cut = int(n[1]) > self._sound.frames * self.channels  # some writers count all channels
        if cut:
            raise AudioError("cut short: it has fewer samples than its header says")

    def _check_unread_bytes(self) -> None:
        """libsndfile stops at a guessed or stale length, and after the first of chained streams."""
        sound = self._sound
        if sound.format in _SPARE_BYTES:
            spare = 0 if self.frames is None else _SPARE_BYTES[sound.format]
        elif sound.format != "WAV" and "(should be" in sound.extra_info:
            spare = 8
        else:
            return
        at = self._file.tell()
        another_file = sound.format == "MP3" and self._file.read(3) == b"ID3"
        unread = self._file.seek(0, os.SEEK_END) - at
        if unread > spare and (another_file or not is_harmless(self._file, at)):
            raise AudioError(f"libsndfile stops {unread} bytes before its end")


def _read_head(file: BinaryIO) -> bytes:
    """The first bytes after any ID3 tag. The file is left at them."""
    file.seek(0)
    tag = file.read(10)
    start = 0
    if tag.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
    file.seek(start)
    head = file.read(1024)
    file.seek(start)
    return head


def _unreadable(error: soundfile.LibsndfileError) -> AudioError:
    cause = error.error_string.removeprefix("Error : ").rstrip(".")
    return AudioError(f"libsndfile cannot read it ({cause})")
