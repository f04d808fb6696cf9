"""Converts many files, here or on a cluster, carrying on past those that fail."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from flexq.errors import AudioError, FlexqError
from flexq.files.atomic import copy_file, file_errors, remove_leftovers
from flexq.files.jobs.folders import Copy, Task
from flexq.files.jobs.journal import Journal
from flexq.files.jobs.workers import most_processes, workers
from flexq.files.report import Report
from flexq.files.sources import stamp

# A worker process takes about as long to start as this much work takes.
_FEW_FILES, _FEW_BYTES = 64, {"encode": 16 << 20, "decode": 2 << 20}
_BATCH_FILES, _BATCH_BYTES = 16, 1 << 20
_BATCHES_IN_FLIGHT = 4096
_INTERRUPT_SECONDS = 0.2  # on Windows, Ctrl-C does not end a wait
_STOPPED = "a worker or the scheduler has stopped; run the command again to resume"


class Outcome(NamedTuple):
    """How a task ended. `skipped` means that the right output was already there.

    `is_refused` means that the error lies in the audio, and not in the disk or the options.
    """

    task: Task
    skipped: bool = False
    error: str | None = None
    is_refused: bool = False
    report: Report = Report()


@dataclass(frozen=True)
class Job:
    """What to do to each file: "encode" or "decode", with the options of that in `convert`."""

    action: str
    options: Mapping[str, Any]
    force: bool
    folder: Path  # relative paths start here, wherever the worker was started
    threads: int = 1

    def __call__(self, tasks: Sequence[Task]) -> list[Outcome]:
        return [self.convert(task) for task in tasks]

    def convert(self, task: Task) -> Outcome:
        from flexq.files import convert  # a parent that only hands out work needs no numba

        source, target = task if self.folder == Path.cwd() else (self.folder / p for p in task)
        function = convert.encode_file if self.action == "encode" else convert.decode_file
        options = {**self.options, "jobs": self.threads}
        try:
            with file_errors(target.parent):
                target.parent.mkdir(parents=True, exist_ok=True)
                existed = target.exists() and not self.force
            overwrite: dict[str, Any] = {"force": self.force, "accept_same": not self.force}
            if isinstance(task, Copy):
                copy_file(source, target, **overwrite)
                return Outcome(task, existed)
            report = function(source, target, options, None, **overwrite)
        except FlexqError as error:
            return Outcome(task, error=str(error), is_refused=isinstance(error, AudioError))
        except Exception as error:  # one file must not end a job of thousands
            return Outcome(task, error=f"{source}: {type(error).__name__}: {error}")
        return Outcome(task, existed, report=report)


def run(
    job: Job,
    tasks: Sequence[Task],
    journal: Journal,
    *,
    jobs: int,
    scheduler: str | None,
    setup: Callable[[], None],
) -> Generator[Outcome]:
    """An outcome for each task, as they finish. Each local process that codes calls `setup`."""
    stamps = {}
    for task in tasks:
        if not job.force and (omissions := journal.omissions_of(task)) is not None:
            yield Outcome(task, skipped=True, report=Report(omissions=tuple(omissions)))
        else:
            stamps[task] = stamp(task.source)
    _tidy(list(stamps))
    sizes = {task: known.size if known else 0 for task, known in stamps.items()}
    for outcome in _convert(job, sizes, jobs, scheduler, setup) if sizes else ():
        if outcome.error is None and not outcome.report.repairs:
            journal.record(outcome.task, stamps[outcome.task], outcome.report.omissions)
        yield outcome
    _tidy(list(stamps))  # a cluster's worker may have been killed meanwhile


def is_little(action: str, sizes: Sequence[int]) -> bool:
    """Whether to "encode" or "decode" files of these sizes is not worth starting processes."""
    return len(sizes) <= _FEW_FILES and sum(sizes) <= _FEW_BYTES[action]


def _tidy(tasks: Sequence[Task]) -> None:
    names = defaultdict(list)
    for task in tasks:
        names[task.target.parent].append(task.target.name)
    for folder, targets in names.items():
        with file_errors(folder):
            remove_leftovers(folder, targets)


def _convert(
    job: Job, sizes: dict[Task, int], jobs: int, scheduler: str | None, setup: Callable[[], None]
) -> Iterator[Outcome]:
    little = is_little(job.action, list(sizes.values()))
    batches = list(_batches(sizes))
    processes = 1 if little else min(most_processes(jobs), len(batches))
    if scheduler is None:
        job = replace(job, threads=jobs // processes)
    if scheduler is None and processes == 1:
        setup()
        yield from map(job.convert, sizes)
    else:
        with workers(processes, scheduler, process_setup=setup) as executor:
            yield from _finished(executor, job, iter(batches))


def _batches(sizes: dict[Task, int]) -> Iterator[list[Task]]:
    """Long files first, so that none is left to run alone at the end, and short ones in groups."""
    batch: list[Task] = []
    size = 0
    for task in sorted(sizes, key=lambda task: -sizes[task]):
        batch.append(task)
        size += sizes[task]
        if size >= _BATCH_BYTES or len(batch) == _BATCH_FILES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _finished(executor: Executor, job: Job, batches: Iterator[list[Task]]) -> Iterator[Outcome]:
    running: dict[Future[list[Outcome]], list[Task]] = {}
    done: SimpleQueue[Future[list[Outcome]]] = SimpleQueue()
    while True:
        for batch in islice(batches, _BATCHES_IN_FLIGHT - len(running)):
            try:
                future = executor.submit(job, batch)
            except Exception as error:  # each kind of executor has its own for being broken
                raise FlexqError(_STOPPED) from error
            running[future] = batch
            future.add_done_callback(done.put)
        if not running:
            return
        try:
            future = done.get(timeout=_INTERRUPT_SECONDS)
        except Empty:
            continue
        batch = running.pop(future)
        try:
            outcomes = future.result()
        except (BrokenExecutor, CancelledError) as error:
            raise FlexqError(_STOPPED) from error
        except Exception as error:  # a cluster gives up on a batch that kills several workers
            cause = f"its worker stopped ({type(error).__name__})"
            outcomes = [Outcome(task, error=f"{task.source}: {cause}") for task in batch]
        yield from outcomes
