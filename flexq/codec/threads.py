"""Running independent pieces of one stream on several threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class OrderedWork(Generic[Result]):
    """Runs tasks on `jobs` threads and hands their results back in order."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._pool = ThreadPoolExecutor(jobs) if jobs > 1 else None
        self._running: deque[Future[Result]] = deque()

    def add(self, task: Callable[[], Result]) -> list[Result]:
        """Start `task`, and return the oldest result if that is needed to bound the backlog."""
        if self._pool is None:
            return [task()]
        self._running.append(self._pool.submit(task))
        return [self._running.popleft().result()] if len(self._running) > self._jobs else []

    def drain(self) -> Iterator[Result]:
        """Wait for the rest."""
        while self._running:
            yield self._running.popleft().result()


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """`map` on `jobs` threads that reads only a few items ahead."""
    work: OrderedWork[Result] = OrderedWork(jobs)
    for item in items:
        yield from work.add(partial(function, item))
    yield from work.drain()
