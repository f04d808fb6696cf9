"""Which output each input goes to. Clashes are refused here, before any work starts."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from flexq.errors import FileError, UsageError
from flexq.files.endings import is_model_copy


class Task(NamedTuple):
    """One file to convert."""

    source: Path
    target: Path


@dataclass
class Plan:
    """`strays` counts the files in folders that are no input. `errors` name unreadable folders."""

    tasks: list[Task] = field(default_factory=list)
    strays: int = 0
    errors: list[str] = field(default_factory=list)


def plan(
    inputs: Sequence[Path], output: Path | None, ending: str, wanted: Callable[[Path], bool]
) -> Plan:
    """Files go beside themselves or into the folder `output`; a folder's tree goes under it."""
    result = Plan()
    if output is not None and output.exists() and not output.is_dir():
        raise UsageError(f"{output}: is a file, but these inputs need a folder")
    for source in inputs:
        if not source.is_dir():
            target = (output or source.parent) / source.with_suffix(ending).name
            result.tasks.append(Task(source, target))
        elif output is None:
            raise UsageError(f"{source}: a folder needs -o")
        else:
            for path in walk(source, result.errors):
                if wanted(path) and (path.is_file() or not path.exists()):
                    target = output / path.relative_to(source).with_suffix(ending)
                    result.tasks.append(Task(path, target))
                elif not is_model_copy(path):
                    result.strays += 1
    _refuse_shared_targets(result.tasks)
    return result


def refuse_replacing(inputs: Iterable[Path | int], targets: Iterable[Path | int]) -> None:
    """Refuse a target that is an input under any name. Numbers are open file descriptors."""
    protected = set(map(_file_id, inputs)) - {None}
    for target in targets:
        if _file_id(target) in protected:
            name = "standard output" if isinstance(target, int) else target
            raise FileError(f"{name}: is an input, and inputs are never replaced")


def _file_id(file: Path | int) -> tuple[int, int] | None:
    if not os.path.isfile(file):  # noqa: PTH113
        return None
    status = os.stat(file)  # noqa: PTH116
    return status.st_dev, status.st_ino


def _refuse_shared_targets(tasks: Sequence[Task]) -> None:
    sources: dict[str, Path] = {}
    for source, target in tasks:
        place = os.path.realpath(target)
        if place in sources:
            raise UsageError(f"{sources[place]} and {source} would both become {target}")
        sources[place] = source


def walk(root: Path, errors: list[str]) -> Iterator[Path]:
    """Every file under `root` in sorted order, through links but not round a loop of them.

    Folders that cannot be read are named in `errors`.
    """

    def note(error: OSError) -> None:
        errors.append(f"{error.filename}: {error.strerror}")

    ancestors = {str(root): {os.path.realpath(root)}}
    for folder, subfolders, names in os.walk(root, onerror=note, followlinks=True):
        above = ancestors.pop(folder)
        paths = {name: os.path.join(folder, name) for name in subfolders}  # noqa: PTH118
        subfolders[:] = sorted(n for n in subfolders if os.path.realpath(paths[n]) not in above)
        ancestors |= {paths[n]: above | {os.path.realpath(paths[n])} for n in subfolders}
        yield from (Path(folder, name) for name in sorted(names))
