"""Reads WAV and RF64 files.

libsndfile trusts the sizes in the header, which a writer to a pipe or a recorder that lost power
leaves wrong, and it drops the chunks that recorders add. So flexq walks the chunks itself.
"""

import os
import re
import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from flexq.bitstream.metadata import MAX_ENTRIES, MAX_METADATA_BYTES, Metadata
from flexq.errors import AudioError
from flexq.files.audio.pcm import WIDTHS, from_pcm
from flexq.files.audio.wav_metadata import NOT_CARRIED, Chunk, from_chunks
from flexq.files.sources import read_some

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")
SIGNATURE = re.compile(rb"(RIFF|RF64|BW64)....WAVE", re.DOTALL)
REPAIR = "repair it with: ffmpeg -ignore_length 1 -i IN -c:a copy -rf64 auto OUT.wav"

_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_APPENDED_TAG = re.compile(rb"\0?(ID3[\2\3\4]|TAG|APETAGEX|LIST|id3 )")
_JOINED = "it holds several recordings, one after another; split it first"
_READ_BYTES = 1 << 18


def _is_placeholder(size: int) -> bool:
    """Whether a writer that did not know the size may have put this: 0, or near 2 or 4 GiB."""
    return size == 0 or abs(size - 2**31) <= 1 << 16 or 0 < 2**32 - size <= 1 << 16


class WavReader:
    """Reads a header through `read`, which stands just past the file's first 12 bytes, `head`.

    `sample_format` is None for a coding that is left to libsndfile.
    """

    def __init__(self, head: bytes, read: Callable[[int], bytes]) -> None:
        self._chunks: list[Chunk] = []
        self._held = 0
        self._start = len(head)
        while True:
            fields = read(8)
            if len(fields) < 8 or not _CHUNK_NAME.match(fields):
                raise AudioError("the WAV header is damaged or cut short")
            name, size = struct.unpack("<4sI", fields)
            self._start += 8
            if name == b"data":
                break
            self._make_room(size)
            self._chunks.append((name, read(size + size % 2)[:size]))
            self._start += size + size % 2
        named = dict(self._chunks)
        self._read_format(named.get(b"fmt ", b""))
        (riff_size,) = struct.unpack_from("<I", head, 4)
        if len(named.get(b"ds64", b"")) >= 16 and size == 0xFFFFFFFF:
            riff_size, size = struct.unpack_from("<QQ", named[b"ds64"])
        self._riff_end = 8 + riff_size
        self.stated_size: int = size
        self.size: int | None = None  # bytes of samples, once `survey` has found out

    @property
    def metadata(self) -> Metadata:
        """What the chunks read so far hold."""
        return from_chunks(self._chunks, self._channel_mask)

    def streams(self) -> bool:
        """Whether one pass can read the file: plain samples, and no chunk after them."""
        chunks_follow = self._riff_end > self._start + self.stated_size + 8
        return self.sample_format is not None and (not chunks_follow or self._riff_end >= 2**31)

    def survey(self, file: BinaryIO) -> None:
        """Check the stated size against a seekable file, and read the chunks after the samples."""
        end = file.seek(0, os.SEEK_END)
        size, present = self.stated_size, end - self._start
        if size > present and not _is_placeholder(size):
            raise AudioError(f"cut short: it has {present} of its {size} bytes of samples")
        if size > present:
            size = present
        elif (rest := self._read_last_chunks(file, self._start + size, end)) < end:
            if _is_placeholder(size) and rest <= self._start + size + 1:
                size = present
            elif abs(self._riff_end - end) > 8 and not is_harmless(file, rest):
                raise AudioError(f"its header does not count its last {end - rest} bytes; {REPAIR}")
        self.size = size
        file.seek(self._start)

    def blocks(self, file: BinaryIO) -> Iterator[np.ndarray]:
        """The samples, float32 (n, channels), from a file that stands at the first."""
        assert self.sample_format is not None
        frame = self.channels * WIDTHS[self.sample_format]
        pending = b""
        for data in pieces(file, self.size) if self.size is not None else self._piped(file):
            pending += data
            whole = len(pending) - len(pending) % frame
            if whole:
                yield from_pcm(pending[:whole], self.sample_format).reshape(-1, self.channels)
            pending = pending[whole:]

    def _piped(self, file: BinaryIO) -> Iterator[bytes]:
        """A writer to a pipe can only guess the size, so samples may end early or go on."""
        yield from pieces(file, self.stated_size)
        following = b"".join(pieces(file, 16))
        if SIGNATURE.search(following):
            raise AudioError(_JOINED)
        if len(following) > self.stated_size % 2 and not _APPENDED_TAG.match(following):
            yield following
            yield from pieces(file, 2**63)

    def _read_format(self, content: bytes) -> None:
        if len(content) < 16:
            raise AudioError("the WAV header has no format")
        coding, self.channels, self.rate, _, frame, bits = struct.unpack_from("<HHIIHH", content)
        self._channel_mask = 0
        if coding == EXTENSIBLE and content[26:40] == GUID_TAIL:
            self._channel_mask, coding = struct.unpack_from("<IH", content, 20)
        width = (bits + 7) // 8
        if coding in (PCM, FLOAT) and (frame != width * self.channels or not frame):
            raise AudioError("the WAV header's sample sizes contradict each other")
        name = {PCM: "int", FLOAT: "float"}.get(coding, "") + str(8 * width)
        self.sample_format = name if name in WIDTHS else None

    def _make_room(self, size: int) -> None:
        self._held += size
        if self._held > MAX_METADATA_BYTES or len(self._chunks) >= MAX_ENTRIES:
            raise AudioError(f"over {MAX_METADATA_BYTES >> 20} MiB or {MAX_ENTRIES} WAV chunks")

    def _read_last_chunks(self, file: BinaryIO, at: int, end: int) -> int:
        """Read whole chunks from `at`, and return where they stop."""
        while at < end:
            file.seek(at)
            fields = file.read(9)
            if at % 2 and not _CHUNK_NAME.match(fields):  # padding, which some writers leave out
                at, fields = at + 1, fields[1:]
            if len(fields) < 8 or not _CHUNK_NAME.match(fields):
                break
            name, size = struct.unpack_from("<4sI", fields)
            if at + 8 + size > end:
                break
            if name == b"data" or (name == b"RIFF" and size > 4):
                raise AudioError(_JOINED)
            wanted = 0 if name in NOT_CARRIED else size
            self._make_room(wanted)
            file.seek(at + 8)
            self._chunks.append((name, file.read(wanted)))
            at += 8 + size
        return at


def pieces(file: BinaryIO, size: int) -> Iterator[bytes]:
    """The next `size` bytes, or as many as there are."""
    while data := read_some(file, min(size, _READ_BYTES)):
        size -= len(data)
        yield data


def is_harmless(file: BinaryIO, at: int) -> bool:
    """Whether the bytes from `at` on are a tag or zeros."""
    file.seek(at)
    if _APPENDED_TAG.match(file.read(9)):
        return True
    file.seek(at)
    return not any(data.strip(b"\0") for data in pieces(file, 2**63))
