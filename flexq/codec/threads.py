"""Running independent pieces of one stream on several threads."""

import numbers
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

from flexq.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")


def check_jobs(jobs: int) -> int:
    """`jobs`, if it is a number of threads."""
    if not (isinstance(jobs, numbers.Integral) and jobs > 0):
        raise UsageError(f"jobs must be a whole number from 1 up, not {jobs!r}")
    return int(jobs)


class OrderedWork(Generic[Result]):
    """Runs tasks on `jobs` threads and hands their results back in order.

    At most `backlog` tasks wait or run, which bounds memory.
    """

    def __init__(self, jobs: int, backlog: int) -> None:
        self._backlog = backlog
        self._pool = ThreadPoolExecutor(jobs) if jobs > 1 else None
        self._running: deque[Future[Result]] = deque()

    def add(self, task: Callable[[], Result]) -> list[Result]:
        """Start `task`, and return the oldest result if that is needed to bound the backlog."""
        if self._pool is None:
            return [task()]
        self._running.append(self._pool.submit(task))
        return [self._running.popleft().result()] if len(self._running) > self._backlog else []

    def drain(self) -> Iterator[Result]:
        """Wait for the rest."""
        while self._running:
            yield self._running.popleft().result()


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """`map` on `jobs` threads that reads only a few items ahead."""
    # The backlog keeps the threads busy while the caller uses a result.
    work: OrderedWork[Result] = OrderedWork(check_jobs(jobs), 3 * jobs)
    for item in items:
        yield from work.add(partial(function, item))
    yield from work.drain()
