"""Which output each input goes to. Clashes are refused here, before any work starts."""

import os
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from flexq.errors import FileError, UsageError
from flexq.files.atomic import file_errors, is_partial
from flexq.files.endings import (
    STREAM,
    ending_of,
    has_sound,
    is_headerless,
    is_model_copy,
    is_stream,
    with_ending,
)
from flexq.files.sources import stamp


class Task(NamedTuple):
    """One file to convert."""

    source: Path
    target: Path


class Copy(Task):
    """One file to carry over as it is."""


@dataclass
class Plan:
    """`others` counts the files that are no input, by ending. `errors` name unreadable folders.

    `outputs` counts the recordings and streams that are left alone as the work of an earlier run.
    """

    tasks: list[Task] = field(default_factory=list)
    others: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    outputs: int = 0


def plan(
    inputs: Sequence[Path],
    output: Path | None,
    ending: str,
    copy_rest: bool = False,
    is_made_from: Callable[[Path, Path], bool] | None = None,
) -> Plan:
    """Files go beside themselves or into the folder `output`; a folder's tree goes under it.

    With `copy_rest`, a folder's other files go too, but for those that already lie in `output`.
    A stream gives way to a recording with the same target, if it `is_made_from` that.
    """
    result = Plan()
    if output is not None and output.exists() and not output.is_dir():
        raise UsageError(f"{output}: is a file, but these inputs need a folder")
    for source in inputs:
        if not source.is_dir():
            target = (output or source.parent) / with_ending(source, ending).name
            result.tasks.append(Task(source, target))
        elif output is None:
            raise UsageError(f"{source}: a folder needs -o")
        else:
            rest: list[Path] = []
            wanted = has_sound if ending == STREAM else is_stream
            found = list(find(source, wanted, result.errors, rest))
            paths = not_made_by_encode(output, source, found) if ending == STREAM else found
            result.outputs += len(found) - len(paths)
            targets = [with_ending(output / path.relative_to(source), ending) for path in paths]
            claims = Counter(targets)
            for path, target in zip(paths, targets, strict=True):
                if claims[target] > 1 and is_headerless(path):  # it would be refused anyway
                    rest.append(path)
                else:
                    result.tasks.append(Task(path, target))
            rest = [path for path in rest if not is_model_copy(path)]
            if copy_rest:
                outside = not_in(output, source, rest)
                result.tasks += [Copy(path, output / path.relative_to(source)) for path in outside]
            else:
                result.others.update(map(ending_of, rest))
    if is_made_from:
        result.tasks = _without_twins(result.tasks, is_made_from)
    _refuse_shared_targets(result.tasks)
    return result


def whole_copy(task: Task) -> Copy | None:
    """The task that puts an original beside its stream, unless that place is taken by either."""
    copy = Copy(task.source, task.target.with_name(task.source.name))
    is_there = task.source.parent.resolve() == task.target.parent.resolve()
    return None if is_there or is_stream(task.source) else copy


def not_in(output: Path, source: Path, paths: list[Path]) -> list[Path]:
    """Of `paths` under `source`, those that an `output` inside that tree does not hold."""
    inner = _inside(output, source)
    return [path for path in paths if not (inner and path.is_relative_to(inner))]


def not_made_by_encode(output: Path, source: Path, paths: list[Path]) -> list[Path]:
    """Of `paths` under `source`, all but the streams and copies in an `output` inside that tree."""
    inner, known = _inside(output, source), set(paths)

    def is_made(path: Path) -> bool:
        if inner is None or not path.is_relative_to(inner):
            return False
        original = source / path.relative_to(inner)
        is_copy = original != path and original in known and _size(original) == _size(path)
        return is_copy or is_stream(path)

    return [path for path in paths if not is_made(path)]


def _size(path: Path) -> int | None:
    return known.size if (known := stamp(path)) else None


def _inside(output: Path, source: Path) -> Path | None:
    """`output` as a walk through `source` names it, if it lies there."""
    inner, outer = output.resolve(), source.resolve()
    return source / inner.relative_to(outer) if inner.is_relative_to(outer) else None


def _without_twins(tasks: list[Task], is_made_from: Callable[[Path, Path], bool]) -> list[Task]:
    """An archive may hold an original beside its stream, and a shell's * names a run's outputs."""
    rivals = defaultdict(list)
    for task in tasks:
        rivals[task.target].append(task)
    twins = set()
    for both in (both for both in rivals.values() if len(both) == 2):
        recording, stream = sorted((task.source for task in both), key=is_stream)
        if is_stream(recording) or not is_stream(stream):
            continue
        if stream.resolve() == both[0].target.resolve() or is_made_from(stream, recording):
            twins.add(stream)
    return [task for task in tasks if task.source not in twins]


def refuse_replacing(inputs: Iterable[Path | int], targets: Iterable[Path | int]) -> None:
    """Refuse a target that is an input under any name. Numbers are open file descriptors."""
    protected = set(map(_file_id, inputs)) - {None}
    for target in targets:
        if _file_id(target) in protected:
            name = "standard output" if isinstance(target, int) else target
            raise FileError(f"{name}: is an input, and inputs are never replaced")


def _file_id(file: Path | int) -> tuple[int, int] | str | None:
    if not os.path.isfile(file):  # noqa: PTH113
        return None
    status = os.stat(file)  # noqa: PTH116
    if status.st_ino:
        return status.st_dev, status.st_ino
    # Some network and cloud disks number no files.
    return None if isinstance(file, int) else os.path.normcase(os.path.realpath(file))


def _refuse_shared_targets(tasks: Sequence[Task]) -> None:
    alike: dict[str, list[tuple[Path, str]]] = {}
    for source, target in tasks:
        place = os.path.realpath(target)
        earlier = alike.setdefault(unicodedata.normalize("NFD", place).casefold(), [])
        for other_source, other_place in earlier:
            if place == other_place or _are_one_name(Path(place), Path(other_place)):
                raise UsageError(f"{other_source} and {source} would both become {target}")
        earlier.append((source, place))


def _are_one_name(first: Path, second: Path) -> bool:
    """Try out whether their disk ignores how these paths differ, in case or in accents' coding."""
    folder = next(parent for parent in first.parents if parent.is_dir())
    depth = len(folder.parts)
    twin = Path(*second.parts[:depth])
    if not twin.is_dir() or not twin.samefile(folder):
        return False
    with file_errors(folder), tempfile.TemporaryDirectory(prefix=".flexq-", dir=folder) as trial:
        Path(trial, *first.parts[depth:]).mkdir(parents=True)
        return Path(trial, *second.parts[depth:]).exists()


def find(
    root: Path,
    wanted: Callable[[Path], bool],
    errors: list[str],
    others: list[Path] | None = None,
) -> Iterator[Path]:
    """The wanted files under `root`. Folders that cannot be read are named in `errors`.

    The remaining files are added to `others`, but for the unfinished outputs of a job.
    """
    for path in _walk(root, errors):
        if is_partial(path):
            continue
        if not is_model_copy(path) and (path.is_file() or not path.exists()) and wanted(path):
            yield path
        elif others is not None:
            others.append(path)


def _walk(root: Path, errors: list[str]) -> Iterator[Path]:
    """Every file under `root` in sorted order, through links but not round a loop of them."""

    def note(error: OSError) -> None:
        errors.append(f"{error.filename}: {error.strerror}")

    ancestors = {str(root): {os.path.realpath(root)}}
    for folder, subfolders, names in os.walk(root, onerror=note, followlinks=True):
        above = ancestors.pop(folder)
        paths = {name: os.path.join(folder, name) for name in subfolders}  # noqa: PTH118
        subfolders[:] = sorted(n for n in subfolders if os.path.realpath(paths[n]) not in above)
        ancestors |= {paths[n]: above | {os.path.realpath(paths[n])} for n in subfolders}
        yield from (Path(folder, name) for name in sorted(names))
