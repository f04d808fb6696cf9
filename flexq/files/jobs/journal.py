"""Remembers which outputs came from which inputs and settings, so that a rerun can skip them.

The journal only saves time. An output that it does not vouch for is made again and compared.
"""

import hashlib
import importlib.metadata
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from flexq.files.endings import model_copy_name
from flexq.files.jobs.folders import Task
from flexq.files.sources import stamp


class Journal:
    """The entries for one output folder. They are kept with the user's state, outside the tree."""

    def __init__(self, folder: Path, settings: object, model_hash: bytes | None) -> None:
        self._settings = (importlib.metadata.version("flexq"), settings, model_hash)
        self._model_copy = None if model_hash is None else model_copy_name(model_hash)
        name = _digest(os.path.realpath(folder))
        self._path = Path(platformdirs.user_state_dir("flexq"), "journals", name)
        self._entries: set[str] = set()
        with suppress(OSError):
            self._entries = set(self._path.read_text("ascii", errors="replace").split())

    def vouches_for(self, task: Task) -> bool:
        """Whether the output was made from this input with these settings, and neither changed."""
        return self._entry(task, stamp(task.source)) in self._entries

    def _entry(self, task: Task, source_stamp: object) -> str:
        """`source_stamp` is that of the input before it was read."""
        paths = [str(path.absolute()) for path in task]
        copy = self._model_copy and stamp(task.target.with_name(self._model_copy))
        return _digest((self._settings, paths, source_stamp, stamp(task.target), copy))

    def record(self, task: Task, source_stamp: object) -> None:
        """Note a finished output."""
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(self._entry(task, source_stamp) + "\n")


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]
