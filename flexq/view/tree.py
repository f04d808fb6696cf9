"""A folder as `mount` and `serve` show it: each stream as NAME.wav, and the rest as it is.

A name is only ever looked up in its folder's listing, so what is not listed cannot be reached.
"""

# Paths are strings here, as Path objects would slow a search by half.
# ruff: noqa: PTH112, PTH113, PTH114, PTH115, PTH116, PTH118, PTH120

import errno
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from flexq.files.atomic import file_errors
from flexq.files.endings import STREAM

_KEPT_FOLDERS = 256
_SETTLED_SECONDS = 3  # a second change this soon may leave a folder's times as they were
_MOST_STEPS = 4096  # in following one link; more means a loop
_STREAM_NAME = re.compile(rf"(?!\._)(.+){re.escape(STREAM)}", re.IGNORECASE | re.DOTALL)

type Kind = Literal["folder", "stream", "file"]


class Entry(NamedTuple):
    """What is shown as `name`, and lies at `path`."""

    name: str
    path: str
    kind: Kind
    is_link: bool = False


class Tree:
    """A folder, or one file. Names have "/" between their parts, and "" is the top.

    A `confined` tree has no hidden names, and no links that lead to one or out of the folder.
    The folder `barred` is never touched, not even to follow a link.
    """

    def __init__(self, path: Path, *, confined: bool, barred: Path | None = None) -> None:
        with file_errors(path):
            given = path.resolve(strict=True)
            self.name, self._given = given.name, str(given)
            self._only = None if given.is_dir() else given.name
            self._root = str(given.parent if self._only else given)
            self._confined, self._barred = confined, barred and str(barred)
            self._memory: Callable[[str], dict] = lru_cache(_KEPT_FOLDERS)(lambda folder: {})
            self.listing("")

    def find(self, name: str) -> Entry:
        """The entry with this name. Like all else here, it raises OSError."""
        return self._descend(name)[0]

    def listing(self, name: str) -> list[Entry]:
        """What a folder holds: folders first, and then by name, with numbers in their order."""
        return self._children(*self._descend(name))

    def walk(self, name: str) -> Iterator[tuple[str, Entry]]:
        """All under a folder, each with the way to it, as in "2024/may/". A folder comes once."""
        waiting, seen = [("", *self._descend(name))], set()
        while waiting:
            way, folder, above = waiting.pop()
            if folder.path not in seen:
                seen.add(folder.path)
                with suppress(OSError):  # its name has been given, and opening it says why
                    entries = self._children(folder, above)
                    yield from ((way, entry) for entry in entries)
                    inner = [entry for entry in reversed(entries) if entry.kind == "folder"]
                    waiting += [(f"{way}{e.name}/", e, [*above, folder.path]) for e in inner]

    def open(self, entry: Entry) -> BinaryIO:
        """A file's own bytes. Where it lies is checked once it is open, as links can change."""
        no_waiting = getattr(os, "O_NONBLOCK", 0)  # for a pipe that has taken its place
        file = open(entry.path, "rb", opener=lambda p, flags: os.open(p, flags | no_waiting))  # noqa: SIM115
        status = os.fstat(file.fileno())
        with suppress(OSError):
            if stat.S_ISREG(status.st_mode) and (
                not self._confined or os.path.samestat(status, os.lstat(self._real(entry.path)))
            ):
                return file
        file.close()
        raise _absent()

    def _descend(self, name: str) -> tuple[Entry, list[str]]:
        """An entry, and the paths of the folders on the way to it."""
        entry, above = Entry("", self._root, "folder"), []
        for part in filter(None, name.split("/")):
            above.append(entry.path)
            listed = self._listed(entry).get(part)
            if listed is None or (followed := self._followed(listed, above)) is None:
                raise _absent()
            entry = followed
        return entry, above

    def _children(self, folder: Entry, above: list[str]) -> list[Entry]:
        above = [*above, folder.path]
        entries = filter(None, (self._followed(e, above) for e in self._listed(folder).values()))
        return sorted(entries, key=lambda entry: entry.kind != "folder")

    def _followed(self, entry: Entry, above: list[str]) -> Entry | None:
        """`entry`, unless it is a link to nothing that may be shown, or back up the tree."""
        if not entry.is_link:
            return entry
        with suppress(OSError):
            real = self._real(entry.path)
            if os.path.isfile(real):
                return entry
            if os.path.isdir(real) and not any(Path(path).is_relative_to(real) for path in above):
                return Entry(entry.name, real, "folder")
        return None

    def _real(self, path: str) -> str:
        """`os.path.realpath` would enter the barred folder, where a mount would wait for itself."""
        parts, real = list(reversed(Path(path).parts)), ""
        for _ in range(_MOST_STEPS):
            if not parts:
                if self._confined and not self._holds(real):
                    break
                return real
            part = parts.pop()
            step = os.path.dirname(real) if part == ".." else os.path.join(real, part)
            if step == self._barred:
                break
            if os.path.islink(step) or os.path.isjunction(step):
                parts += reversed(Path(os.readlink(step)).parts)
            else:
                real = step
        raise _absent()

    def _holds(self, real: str) -> bool:
        """Whether a path lies in what was given, and under no hidden name there."""
        top, inner = os.path.join(self._given, ""), os.path.join(real, "")
        return inner.startswith(top) and f"{os.sep}." not in inner[len(top) - 1 :]

    def _listed(self, folder: Entry) -> dict[str, Entry]:
        """A folder's entries by name, read again only after it has changed."""
        if folder.kind != "folder":
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
        status, now = os.stat(folder.path), time.time()
        second = int(now) if abs(now - status.st_mtime) < _SETTLED_SECONDS else None
        state = status.st_ino, status.st_mtime_ns, status.st_ctime_ns, second
        memory = self._memory(folder.path)
        known, entries = memory.get("listing", (None, {}))
        if known != state:
            entries = _named(self._scan(folder.path))
            memory["listing"] = state, entries
        return entries

    def _scan(self, folder: str) -> Iterator[Entry]:
        """Entries under their own names. Devices, pipes and sockets are left out."""
        with os.scandir(folder) as found:
            for item in found:
                is_hidden = self._confined and item.name.startswith(".")
                if item.name != self._only and (self._only or is_hidden):
                    continue
                if item.path == self._barred:
                    continue
                is_link = item.is_symlink() or item.is_junction()
                if is_link or item.is_file():
                    kind: Kind = "stream" if _STREAM_NAME.fullmatch(item.name) else "file"
                    yield Entry(item.name, item.path, kind, is_link)
                elif item.is_dir():
                    yield Entry(item.name, item.path, "folder")


def _named(entries: Iterator[Entry]) -> dict[str, Entry]:
    """Other files keep their names. A stream takes a.wav, or else a.fxq.wav, a.2.wav and on."""
    named, streams = {}, []
    for entry in entries:
        if entry.kind == "stream":
            streams.append(entry)
        else:
            named[entry.name] = entry
    for own, path, kind, is_link in sorted(streams, reverse=True):  # a.fxq before a.FXQ
        stem = own[: -len(STREAM)]
        name = f"{stem}.wav"
        if name in named:
            others = chain([f"{own}.wav"], (f"{stem}.{number}.wav" for number in count(2)))
            name = next(other for other in others if other not in named)
        named[name] = Entry(name, path, kind, is_link)
    return {name: named[name] for name in sorted(named, key=_natural)}


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())


def _absent() -> OSError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
