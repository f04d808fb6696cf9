"""Looks at many files, on all cores if that pays, and carries on past those that fail."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path

from flexq.errors import FlexqError
from flexq.files.jobs.batch import is_little
from flexq.files.jobs.workers import most_processes, workers
from flexq.files.sources import stamp

_MOST_IN_A_BATCH = 16


def each[Item, Result](
    look: Callable[[Item, int], Result],
    items: Sequence[Item],
    decoded: Sequence[Path],
    jobs: int,
    setup: Callable[[], None],
) -> Generator[Result | FlexqError]:
    """`look(item, threads)` or its error, in order. The work is to decode the files `decoded`."""
    sizes = [known.size if known else 0 for known in map(stamp, decoded)]
    processes = 1 if is_little("decode", sizes) else min(most_processes(jobs), len(items))
    task = partial(_caught, look, jobs // processes)
    if processes == 1:
        setup()
        yield from map(task, items)
        return
    batch = min(len(items) // (8 * processes) + 1, _MOST_IN_A_BATCH)
    with workers(processes, process_setup=setup) as executor:
        try:
            yield from executor.map(task, items, chunksize=batch)
        except BrokenExecutor as error:
            raise FlexqError("a worker has stopped; run the command again") from error


def _caught[Item, Result](
    look: Callable[[Item, int], Result], threads: int, item: Item
) -> Result | FlexqError:
    try:
        return look(item, threads)
    except FlexqError as error:
        return error
