"""A range of a file's bytes, which can be sliced and searched without reading all of it."""

import io
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

_PIECE_BYTES = 1 << 18
_LONGEST_MATCH = 64
_HELD_IN_MEMORY = 16 << 20


class Region:
    """The bytes [start, stop) of a file that can seek. Positions count from `start`."""

    def __init__(self, file: BinaryIO, start: int = 0, stop: int | None = None) -> None:
        self._file, self.start = file, start
        self.stop = file.seek(0, os.SEEK_END) if stop is None else stop

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, part: slice) -> Region:
        start, stop, _ = part.indices(len(self))
        return Region(self._file, self.start + start, self.start + max(start, stop))

    def read(self, at: int, size: int) -> bytes:
        """`size` bytes, or as many as there are."""
        if at >= len(self):
            return b""
        origin = self._file.tell()  # a library may be reading the file too
        self._file.seek(self.start + at)
        data = self._file.read(min(size, len(self) - at))
        self._file.seek(origin)
        return data

    def pieces(self) -> Iterator[bytes]:
        """All the bytes, in bounded memory."""
        return (self.read(at, _PIECE_BYTES) for at in range(0, len(self), _PIECE_BYTES))

    def find(self, pattern: bytes, start: int = 0) -> int:
        """Where a short regular expression first matches from `start` on, or else the length."""
        for at in range(start, len(self), _PIECE_BYTES):
            if found := re.search(pattern, self.read(at, _PIECE_BYTES + _LONGEST_MATCH), re.DOTALL):
                return at + found.start()
        return len(self)

    @contextmanager
    def as_file(self, patches: Mapping[int, bytes]) -> Iterator[BinaryIO]:
        """A file of just these bytes for a C library, with `patches` written over them.

        It is a copy where need be, and never a view written in Python: Ctrl-C inside a view's
        methods would be swallowed by the library's callback, and pass for the end of the file.
        A small file is always copied to memory, where no seek fails, as PyAV prints such failures.
        """
        is_small = len(self) <= _HELD_IN_MEMORY
        if not (is_small or patches or self.start) and self.stop == self._file.seek(0, os.SEEK_END):
            self._file.seek(0)
            yield getattr(self._file, "file", self._file)  # Windows wraps its temporary files
            return
        with io.BytesIO() if is_small else tempfile.TemporaryFile() as copy:
            copy.writelines(self.pieces())
            for at, data in patches.items():
                copy.seek(at)
                copy.write(data)
            copy.seek(0)
            yield getattr(copy, "file", copy)


@contextmanager
def file_errors_as_they_are() -> Iterator[None]:
    """PyAV wraps what a file object raises, so a bad disk would pass for bad audio."""
    import av

    try:
        yield
    except av.error.PyAVCallbackError as error:
        first: BaseException = error  # closing a file then fails too, and gives no cause
        while isinstance(first, av.FFmpegError) and (
            before := first.__cause__ or first.__context__
        ):
            first = before
        raise first from None
