"""Remembers which outputs came from which inputs and settings, so that a rerun can skip them.

The journal only saves time. An output that it does not vouch for is made again and compared.
"""

import hashlib
import importlib.metadata
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from flexq.bitstream.reader import StreamReader
from flexq.errors import StreamError
from flexq.files.endings import STREAM, model_copy_name
from flexq.files.jobs.folders import Task
from flexq.files.sources import stamp

_TAIL_BYTES = 24  # of a stream: its length, its checksums and its source hash


class _Entry(NamedTuple):
    """Digests of what an output was made from, of its stamp and of its end, and what it lacks."""

    origin: str
    stamp: str
    tail: str
    omissions: list[str]


class Journal:
    """The entries for one output folder. They are kept with the user's state, outside the tree."""

    def __init__(self, folder: Path, settings: object, model_hash: bytes | None) -> None:
        self._settings = (importlib.metadata.version("flexq"), settings, model_hash)
        self._model_copy = None if model_hash is None else model_copy_name(model_hash)
        name = _digest(os.path.realpath(folder))
        self._path = Path(platformdirs.user_state_dir("flexq"), "journals", name)
        self._entries: dict[str, _Entry] = {}
        with suppress(OSError), self._path.open(encoding="ascii", errors="replace") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # a line that a kill has cut short
                    output, *fields = json.loads(line)
                    self._entries[output] = _Entry(*fields)

    def omissions_of(self, task: Task) -> list[str] | None:
        """What the output lacks, if it is known to come from this input and these settings.

        Neither may have changed since, but for a stream's tags.
        """
        entry = self._entries.get(_digest(str(task.target.absolute())))
        if entry is None or entry.origin != self._origin(task, stamp(task.source)):
            return None
        if entry.stamp == _digest(stamp(task.target)):
            return entry.omissions
        return entry.omissions if entry.tail == _tail(task) and _is_intact(task.target) else None

    def record(self, task: Task, source_stamp: object, omissions: tuple[str, ...]) -> None:
        """Note a finished output. `source_stamp` is that of the input before it was read."""
        origin = self._origin(task, source_stamp)
        entry = _Entry(origin, _digest(stamp(task.target)), _tail(task), list(omissions))
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(json.dumps([_digest(str(task.target.absolute())), *entry]) + "\n")

    def _origin(self, task: Task, source_stamp: object) -> str:
        copy = self._model_copy and stamp(task.target.with_name(self._model_copy))
        return _digest((self._settings, str(task.source.absolute()), source_stamp, copy))


def _tail(task: Task) -> str:
    if task.target.suffix == STREAM and task.target.is_file():
        with suppress(OSError), task.target.open("rb") as file:
            file.seek(-_TAIL_BYTES, os.SEEK_END)
            return _digest(file.read())
    return ""


def _is_intact(path: Path) -> bool:
    """Whether a file is a stream whose checksums are all right."""
    reader = StreamReader()
    if path.is_file():
        with suppress(OSError, StreamError), path.open("rb") as file:
            while data := file.read(1 << 20):
                reader.push(data)
            return reader.end is not None
    return False


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]
