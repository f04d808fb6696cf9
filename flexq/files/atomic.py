"""Writing a file so that its name never holds a part of it."""

import filecmp
import io
import os
import shutil
import stat
import sys
import threading
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, BinaryIO

from flexq.errors import FileError

if sys.platform != "win32":
    import fcntl

_PARTIAL = ".flexq-{0}.{0}.part".format("[0-9a-f]" * 8)
_unfinished: dict[Path, io.BufferedRandom | None] = {}
_starting = threading.RLock()  # a signal's handler may need it in the thread that holds it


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


def have_same_bytes(first: Path, second: Path) -> bool:
    """Whether both are plain files that can be read, and are equal."""
    filecmp.clear_cache()  # it goes by size and time, which a change of tags may keep
    with suppress(OSError):
        return filecmp.cmp(first, second, shallow=False)
    return False


def is_device(path: Path) -> bool:
    """Whether something other than a plain file has this name."""
    return path.exists() and not path.is_file()


@contextmanager
def atomic_write(
    path: str | os.PathLike[str],
    *,
    force: bool = False,
    accept_same: bool = False,
    like: os.stat_result | None = None,
    are_same: Callable[[Path, Path], bool] = have_same_bytes,
) -> Iterator[BinaryIO]:
    """A binary file that takes the name `path` once it is complete and on disk.

    Without `force`, an existing file is an error, unless `accept_same` is set and the new file and
    the old turn out to be the same. The file gets the permissions and times of `like`, or else the
    permissions of the one that it replaces. A device or named pipe is written in place.
    """
    target = Path(path)
    with file_errors(path):
        if is_device(target):
            with target.open("wb") as file:
                yield file
            return
        if not force and not accept_same:
            refuse_existing(target)
        target = Path(os.path.realpath(target))
        access = like or (target.stat() if target.exists() else None)
        with _partial_file(target, private=access is not None) as (partial, file):
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if not force and os.path.lexists(target):
                if not accept_same:
                    refuse_existing(target)
                if are_same(partial, target):
                    return
                raise FileError(
                    f"{path}: already exists, but not from this input and these settings; "
                    "it is replaced only with --force"
                )
            if like:
                with suppress(OSError):  # some network disks keep their own times
                    os.utime(partial, ns=(like.st_atime_ns, like.st_mtime_ns))
            publish(partial, target, access)


def publish(partial: Path, target: Path, access: os.stat_result | None) -> None:
    """Give a finished file its name, with the owner and permissions of `access`."""
    if access:
        _grant(partial, access)
    _make_removable(target)
    partial.replace(target)


def copy_file(source: Path, target: Path, **overwrite: Any) -> None:
    """Copy a plain file with its permissions and times. `overwrite` is as in `atomic_write`."""
    with file_errors(source):
        status = source.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FileError(f"{source}: not a plain file, so it is not copied")
        with source.open("rb") as file, atomic_write(target, like=status, **overwrite) as copy:
            shutil.copyfileobj(file, copy)


def is_partial(path: Path) -> bool:
    """Whether a file is named as an output is while it is written."""
    return fnmatch(path.name, _PARTIAL)


@contextmanager
def unfinished_removed() -> Iterator[None]:
    """Remove what this process is writing, and start no more. For an exit without unwinding."""
    with _starting:
        for partial, file in list(_unfinished.items()):
            with suppress(OSError):
                if file is not None:
                    file.raw.close()  # Windows removes no open file
                partial.unlink()
        yield


def remove_leftovers(folder: Path, names: Collection[str]) -> None:
    """Remove what a killed process had written towards these files of `folder`.

    A living writer holds a lock on its file, or on Windows has it open, which is enough.
    """
    stems = {_partial_stem(name) for name in names}
    for partial in folder.glob(_PARTIAL):
        if partial.name.rsplit(".", 2)[0] in stems:
            with suppress(OSError), ExitStack() as lock:
                if sys.platform != "win32":
                    file = lock.enter_context(partial.open("rb"))
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                partial.unlink()


@contextmanager
def _partial_file(target: Path, private: bool) -> Iterator[tuple[Path, BinaryIO]]:
    """A new hidden file beside `target`, locked until the end, and removed unless renamed."""

    def create(name: str, flags: int) -> int:
        return os.open(name, flags, 0o600 if private else 0o666)

    while True:
        partial = target.with_name(f"{_partial_stem(target.name)}.{os.urandom(4).hex()}.part")
        with ExitStack() as stack:
            stack.callback(_discard, partial)
            with _starting:
                _unfinished[partial] = None  # for a signal that comes as the file is made
                file = stack.enter_context(open(partial, "x+b", opener=create))
                _unfinished[partial] = file
            if sys.platform != "win32":
                lock = os.dup(file.fileno())  # it outlasts the file's closing
                stack.callback(os.close, lock)
                with suppress(OSError):  # on a disk without locks, nobody removes leftovers
                    fcntl.flock(lock, fcntl.LOCK_EX)
            if partial.exists():  # or another job took it for a leftover before it was locked
                yield partial, file
                return


def _discard(partial: Path) -> None:
    _unfinished.pop(partial, None)
    with suppress(OSError):
        _make_removable(partial)
        partial.unlink()


def _grant(path: Path, like: os.stat_result) -> None:
    """Give `path` the owner and permissions of `like`, as far as the user and the disk allow."""
    mode, own = like.st_mode & 0o777, path.stat()
    if own.st_gid != like.st_gid:
        try:
            os.chown(path, -1, like.st_gid)
        except OSError:  # another group gets no more than everybody has
            mode &= 0o707 | mode << 3
    with suppress(OSError):
        path.chmod(mode)
        if own.st_uid != like.st_uid:  # or a job run by root would lock users out of their audio
            os.chown(path, like.st_uid, -1)


def _make_removable(path: Path) -> None:
    """Windows neither removes nor replaces a read-only file."""
    if sys.platform == "win32" and path.exists():
        path.chmod(stat.S_IREAD | stat.S_IWRITE)


def _partial_stem(name: str) -> str:
    """Of one length, as `name` may be as long as the file system allows."""
    return f".flexq-{zlib.crc32(os.fsencode(name)):08x}"
