"""Writing a file so that its name never holds a part of it."""

import filecmp
import os
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from flexq.errors import FileError

_unfinished: set[Path] = set()


@contextmanager
def file_errors(name: object) -> Iterator[None]:
    """Report what the operating system refuses as a FileError about the file `name`."""
    try:
        yield
    except OSError as error:
        raise FileError(f"{name}: {error.strerror or error}") from error


def refuse_existing(path: Path) -> None:
    """Raise FileError if anything has this name."""
    if os.path.lexists(path):
        raise FileError(f"{path}: already exists, and is replaced only with --force")


@contextmanager
def atomic_write(
    path: str | os.PathLike[str], *, force: bool = False, accept_same: bool = False
) -> Iterator[BinaryIO]:
    """A binary file that takes the name `path` once it is complete and on disk.

    Without `force`, an existing file is an error, unless `accept_same` is set and it turns out to
    hold the same bytes. A device or named pipe is written in place.
    """
    target = Path(path)
    with file_errors(path):
        if target.exists() and not target.is_file():
            with target.open("wb") as file:
                yield file
            return
        if not force and not accept_same:
            refuse_existing(target)
        target = Path(os.path.realpath(target))
        partial = target.with_name(f"{_partial_stem(target.name)}.{os.urandom(4).hex()}.part")
        _unfinished.add(partial)
        try:
            with partial.open("x+b") as file:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if accept_same and target.exists() and filecmp.cmp(partial, target, shallow=False):
                partial.unlink()
                return
            if accept_same and target.exists():
                raise FileError(
                    f"{path}: already exists, but not from this input and these settings; "
                    "it is replaced only with --force"
                )
            if not force:
                refuse_existing(target)
            partial.replace(target)
        except BaseException:
            with suppress(OSError):
                partial.unlink()
            raise
        finally:
            _unfinished.discard(partial)


def remove_unfinished() -> None:
    """Remove what this process is writing. For a process about to exit without unwinding."""
    for partial in list(_unfinished):
        partial.unlink(missing_ok=True)


def remove_leftovers(folder: Path, names: Collection[str]) -> None:
    """Remove what a killed process had written towards these files of `folder`."""
    stems = {_partial_stem(name) for name in names}
    for partial in folder.glob(".flexq-*.part"):
        if partial.name.rsplit(".", 2)[0] in stems:
            partial.unlink(missing_ok=True)


def _partial_stem(name: str) -> str:
    """Of one length, as `name` may be as long as the file system allows."""
    return f".flexq-{zlib.crc32(os.fsencode(name)):08x}"
