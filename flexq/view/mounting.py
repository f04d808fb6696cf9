"""A tree as a read-only file system, through FUSE."""

import errno
import os
import signal
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from flexq.errors import FileError, FlexqError, UsageError
from flexq.view.tree import Entry, Tree
from flexq.view.warming import warm_up
from flexq.view.wav_file import open_wav, wav_size

_INSTALL = (
    "install the package fuse3 on Linux (as with: apt install fuse3), or macFUSE or FUSE-T on macOS"
)

try:
    import mfusepy
except ImportError as error:
    raise FlexqError("mounting needs the mount extra: pip install 'flexq[mount]'") from error
except OSError as error:
    raise FlexqError(f"mounting needs FUSE: {_INSTALL}") from error

type Tell = Callable[[str], None]

_KEPT_SIZES = 1 << 16


def mount(folder: Path, mountpoint: Path, ready: Callable[[], None], warn: Tell) -> None:
    """Show `folder` at `mountpoint` until it is unmounted, or a signal asks to stop.

    Without the option allow_other, the kernel lets in only the user who mounts.
    """
    for path in folder, mountpoint:
        if not path.is_dir():
            raise FileError(f"{path}: {'not a' if path.exists() else 'no such'} folder")
    place = mountpoint.resolve()
    if folder.resolve().is_relative_to(place):
        raise UsageError(f"{mountpoint}: a mount there would cover {folder}; use an empty folder")
    if any(place.iterdir()):
        raise FileError(f"{mountpoint}: not empty, and a mount would cover its files")
    tree = Tree(folder, confined=False, barred=place)
    warm_up(tree)
    system = _FileSystem(tree, ready, warn)
    for request in signal.Signals:  # libfuse unmounts on those that have no handler yet
        if request.name in ("SIGTERM", "SIGHUP") and callable(signal.getsignal(request)):
            signal.signal(request, signal.SIG_DFL)
    # Some releases of libfuse 3 print a warning about their own default, and 2 lacks the option.
    options = {"max_idle_threads": 10} if mfusepy.fuse_version_major == 3 else {}
    options["attr_timeout"] = 0  # a stream that has just been replaced must not have its old size
    try:
        mfusepy.FUSE(system, str(place), foreground=True, ro=True, fsname="flexq", **options)
    except RuntimeError as error:
        if not system.has_started:  # otherwise the status only tells of the signal
            raise FileError(
                f"{mountpoint}: FUSE could not mount it; {_INSTALL}, "
                "and give a container the device /dev/fuse"
            ) from error


class _Open(NamedTuple):
    """An open file. Threads take turns at it."""

    file: Any
    lock: threading.Lock
    stack: ExitStack
    path: Path
    status: os.stat_result

    def require_current(self) -> None:
        """The kernel keeps one size and cache for a name, so it would mix a file with its heir."""
        if not os.path.samestat(self.status, self.path.stat()):
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))


class _FileSystem(mfusepy.Operations):
    use_ns = True

    def __init__(self, tree: Tree, ready: Callable[[], None], warn: Tell) -> None:
        self._tree, self._ready, self.has_started = tree, ready, False
        self._warn = lru_cache(1024)(warn)  # once, though the kernel tries a read again
        self._size = lru_cache(_KEPT_SIZES)(self._wav_size)
        self._open: dict[int, _Open] = {}
        self._handles = count(1)

    def init_with_config(self, connection: Any, _: Any) -> None:
        # Reads that overtake each other would make the decoder start again.
        connection.disable_capability(mfusepy.FuseCapability.ASYNC_READ)
        connection.disable_capability(mfusepy.FuseCapability.AUTO_INVAL_DATA)  # a stat at each read
        self.has_started = True
        self._ready()

    def getattr(self, path: str, fh: int | None = None) -> dict[str, int]:
        if fh:
            self._open[fh].require_current()
        entry = self._tree.find(path)
        status = Path(entry.path).stat()
        size = status.st_size
        if entry.kind == "stream":
            with self._as_errno():
                size = self._size(entry, status.st_ino, size, status.st_ctime_ns)
        return {
            "st_mode": status.st_mode,
            "st_nlink": 1,
            "st_uid": status.st_uid,
            "st_gid": status.st_gid,
            "st_size": size,
            "st_blocks": -(-size // 512),  # with fewer, cp and tar would look for holes
            "st_atime": status.st_atime_ns,
            "st_mtime": status.st_mtime_ns,
            "st_ctime": status.st_ctime_ns,
        }

    def readdir(self, path: str, fh: int) -> Iterator[tuple[str, int, int]]:
        yield from ((name, stat.S_IFDIR, 0) for name in (".", ".."))
        for entry in self._tree.listing(path):
            yield entry.name, stat.S_IFDIR if entry.kind == "folder" else stat.S_IFREG, 0

    def open(self, path: str, flags: int) -> int:
        entry = self._tree.find(path)
        with self._as_errno(), ExitStack() as stack:
            file: Any = stack.enter_context(self._tree.open(entry))
            origin = Path(entry.path), os.fstat(file.fileno())
            if entry.kind == "stream":
                jobs = 1 if self._open else None  # threads take memory, so one reader has them
                file = stack.enter_context(open_wav(file, jobs=jobs))
            handle = next(self._handles)
            self._open[handle] = _Open(file, threading.Lock(), stack.pop_all(), *origin)
        return handle

    def read(self, path: str, size: int, offset: int, fh: int) -> bytes:
        opened = self._open[fh]
        opened.require_current()
        with self._as_errno(), opened.lock:
            opened.file.seek(offset)
            return opened.file.read(size)

    def release(self, path: str, fh: int) -> int:
        self._open.pop(fh).stack.close()
        return 0

    def _wav_size(self, entry: Entry, *state: int) -> int:
        with self._tree.open(entry) as file:
            return wav_size(file)

    @contextmanager
    def _as_errno(self) -> Iterator[None]:
        """A program learns only "Input/output error", so the cause is told here."""
        try:
            yield
        except FlexqError as error:
            self._warn(str(error))
            raise OSError(errno.EIO, os.strerror(errno.EIO)) from error
