"""Paths, binary file objects and bytes, treated alike."""

import io
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from flexq.errors import FlexqError, UsageError
from flexq.files.atomic import file_errors

Source = str | os.PathLike[str] | BinaryIO
Input = Source | bytes | bytearray | memoryview


def path_of(source: Input) -> Path | None:
    """The path that `source` is, or that it was opened from."""
    if isinstance(source, str | os.PathLike):
        return Path(source)
    name = getattr(source, "name", None)
    return Path(name) if isinstance(name, str) and Path(name).is_file() else None


def name_of(source: Input) -> str:
    """What to call `source` in a message."""
    return str(source if isinstance(source, str | os.PathLike) else getattr(source, "name", "data"))


def require_binary(file: object, method: str) -> None:
    """Refuse what is not a binary file object with this method."""
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise UsageError(f"expected a path or a binary file, not {type(file).__name__}")


def opened(source: Input) -> AbstractContextManager[BinaryIO]:
    """`source` for reading. A file object is left open."""
    if isinstance(source, str | os.PathLike):
        return Path(source).open("rb")
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    require_binary(source, "read")
    return nullcontext(source)


def can_seek(file: BinaryIO) -> bool:
    """Use in place of `file.seekable()`: Windows's pipes say yes, and a streamed tar's fails."""
    with suppress(AttributeError, OSError):  # a file in memory or in an archive has no descriptor
        mode = os.fstat(file.fileno()).st_mode
        return (stat.S_ISREG(mode) or stat.S_ISBLK(mode)) and file.seekable()
    with suppress(AttributeError, OSError):
        if file.seekable():
            origin, end = file.tell(), file.seek(0, os.SEEK_END)
            file.seek(origin)
            return end != origin
    return False


def is_pipe(source: Source) -> bool:
    """Whether what is read of `source` cannot be read again."""
    if isinstance(source, str | os.PathLike):
        with file_errors(source):
            return Path(source).is_fifo() or Path(source).is_char_device()
    return not can_seek(source)


def read_some(file: BinaryIO, size: int) -> bytes:
    """Up to `size` bytes, without waiting for more than a live pipe has. Empty only at the end."""
    return getattr(file, "read1", file.read)(size)


@contextmanager
def spooled(file: BinaryIO, head: bytes = b"") -> Iterator[BinaryIO]:
    """A temporary file of `head` and the rest of `file`, for readers that must seek."""
    with tempfile.TemporaryFile() as copy:
        copy.write(head)
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy


@contextmanager
def seekable(source: Input) -> Iterator[BinaryIO]:
    """`source` for reading anywhere. A pipe is copied to a temporary file."""
    with opened(source) as file, nullcontext(file) if can_seek(file) else spooled(file) as copy:
        yield copy


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a file's name before the message of every error."""
    with file_errors(name):
        try:
            yield
        except FlexqError as error:
            if not str(error).startswith(f"{name}: "):
                error.args = (f"{name}: {error}",)
            raise


class Stamp(NamedTuple):
    """Changes whenever a file does."""

    size: int
    inode: int
    modified: int
    changed: int


def stamp(path: Path) -> Stamp | None:
    """The stamp of a file, if there is one."""
    try:
        status = path.stat()
    except OSError:
        return None
    return Stamp(status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
