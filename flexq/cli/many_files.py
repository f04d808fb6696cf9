"""Encoding or decoding folders and lists of files, with progress and a summary."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click

import flexq
from flexq.cli.compiling import announce_compiling
from flexq.cli.terminal import progress_bar, remark, say
from flexq.files import endings
from flexq.files.jobs import batch
from flexq.files.jobs.folders import Copy, Plan, Task, plan, refuse_replacing, whole_copy
from flexq.files.jobs.journal import Journal
from flexq.files.report import GROWN
from flexq.files.sources import stamp

_CHANGE_A_DECODE = ("start", "duration", "law", "rate", "mono", "channel")


def convert_many(
    action: str,
    settings: dict[str, Any],
    inputs: list[Path],
    output: Path | None,
    jobs: int,
    force: bool,
    scheduler: str | None,
    copy_rest: bool,
) -> None:
    """Name each file that fails, carry on, and exit with 1 if any did."""
    ending = endings.output_ending(action, settings.get("format"))
    is_whole = action == "encode" or not any(map(settings.get, _CHANGE_A_DECODE))
    work = plan(inputs, output, ending, copy_rest, _is_made_from if is_whole else None)
    model = settings["model"]
    protected = [*(task.source for task in work.tasks), *filter(None, [model])]
    refuse_replacing(protected, [task.target for task in work.tasks])
    coding = {name: value for name, value in settings.items() if name != "salvage"}
    journal = Journal(output or Path(), (action, coding), model and flexq.Model.load(model).hash)
    job = batch.Job(action, {**settings, "model": model and model.absolute()}, force, Path.cwd())
    run = partial(
        batch.run, job, journal=journal, jobs=jobs, scheduler=scheduler, setup=announce_compiling
    )

    tally = _Tally(action, work, copy_rest)
    with progress_bar(total=len(work.tasks), unit="file", delay=1) as bar:
        for tasks in work.tasks, tally.wanted_whole:  # the first round fills the second list
            if tasks is tally.wanted_whole:
                refuse_replacing(protected, [task.target for task in tasks])
                bar.total += len(tasks)
            with closing(run(tasks)) as outcomes:
                for outcome in outcomes:
                    tally.add(outcome)
                    bar.update()
    if tally.wanted_whole and settings.get("tags"):
        copies = _some([task.target for task in tally.wanted_whole])
        say(f"flexq: {copies}: a copy of an original keeps its old tags, whatever --tag says")
    tally.tell()
    if not tally.counts["converted"]:
        if not tally.counts["failed"]:
            hint = "; streams in the output folder are not coded again" * bool(work.outputs)
            say(f"flexq: there is nothing to {action}{hint}")
        raise click.exceptions.Exit(1)
    if tally.counts["failed"]:
        raise click.exceptions.Exit(1)


def _is_made_from(stream: Path, recording: Path) -> bool:
    from flexq.files import audit  # a parent that only hands out work needs no numba

    return audit.is_made_from(stream, recording)


class _Tally:
    """Tells of each outcome, and of them all. `wanted_whole` are the originals to copy too."""

    def __init__(self, action: str, work: Plan, copy_rest: bool) -> None:
        self._action, self._work, self._copy_rest = action, work, copy_rest
        self._began = time.monotonic()
        self.counts = Counter(failed=len(work.errors))
        self.wanted_whole: list[Task] = []
        self._done: list[Task] = []
        self._copied: list[Task] = []
        self._grown: list[Path] = []
        self._alarms: dict[str, list[Path]] = defaultdict(list)
        self._changes: dict[str, list[Path]] = defaultdict(list)
        for error in work.errors:
            say(f"flexq: {error}")

    def add(self, outcome: batch.Outcome) -> None:
        task, skipped, failure, is_refused, report = outcome
        needs_copy = self._copy_rest and self._action == "encode"
        copy = whole_copy(task) if needs_copy and (is_refused or report.omissions) else None
        self.wanted_whole += filter(None, [copy])
        if failure is not None:
            say(f"flexq: {failure}" + ("; the file is copied as it is" if copy else ""))
            # A copy is the best that can be had of a file, unless it is a damaged recording.
            self.counts["failed"] += not copy or "--salvage" in failure
            return
        for repair in report.repairs:
            say(f"flexq: {task.source}: salvaged: {repair}")
        remedy = "; so the file is copied too" if copy else ""
        omitted = (f"not carried: {what}{remedy}" for what in report.omissions)
        for alarm in (*omitted, *report.warnings):
            self._alarms[alarm].append(task.source)
        for what in report.changes:
            self._changes[f"not carried, as asked: {what}"].append(task.source)
        self._grown += [task.source] * report.has_grown
        self.counts["converted"] += not isinstance(task, Copy)
        self.counts["skipped"] += skipped
        if not skipped:
            (self._copied if isinstance(task, Copy) else self._done).append(task)

    def tell(self) -> None:
        for tell, lines in (say, self._alarms), (remark, self._changes):
            for line, paths in lines.items():
                tell(f"flexq: {_some(paths)}: {line}")
        if self._grown:
            say(f"flexq: {_some(self._grown)}: {GROWN}")
        sources = [task.source for task in self._done]
        targets = [task.target for task in self._done]
        sizes = f"{_megabytes(_with_models(sources))} to {_megabytes(_with_models(targets))}"
        grown = f"{len(self._grown)} larger than a lossy source, " if self._grown else ""
        remark(
            f"{self._action}d {len(self._done)} ({sizes}) "
            f"in {time.monotonic() - self._began:.1f} s; {self.counts['skipped']} already done, "
            f"{self.counts['failed']} failed, {grown}{self._rest()}"
        )

    def _rest(self) -> str:
        if self._copy_rest:
            size = _megabytes(task.target for task in self._copied)
            return f"{len(self._copied)} copied" + (f" ({size})" if self._copied else "")
        others = self._work.others
        kinds = [f"{n} {ending or 'without an ending'}" for ending, n in others.most_common()]
        what = "audio" if self._action == "encode" else "streams"
        listed = f" ({', '.join(kinds)})" if kinds else ""
        return f"{others.total()} not {what} and so not carried over{listed}"


def _some(paths: list[Path]) -> str:
    return f"{min(paths)}" + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")


def _with_models(paths: list[Path]) -> list[Path]:
    """And the copies of models beside the streams among them, which are a part of their cost."""
    folders = {path.parent for path in paths if endings.ending_of(path) == endings.STREAM}
    return paths + [copy for folder in folders for copy in folder.glob(endings.MODEL_COPIES)]


def _megabytes(paths: Iterable[Path]) -> str:
    return f"{sum(known.size for known in map(stamp, paths) if known) / 1e6:.2f} MB"
