"""Running independent pieces of work at once, and getting their results in order."""

import numbers
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any

from flexq.errors import UsageError


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_jobs(jobs: int | None) -> int:
    """`jobs`, if it is a number of threads. None stands for one per core."""
    if jobs is None:
        return cores()
    if not (isinstance(jobs, numbers.Integral) and jobs > 0):
        raise UsageError(f"jobs must be a whole number from 1 up, not {jobs!r}")
    return int(jobs)


def pool(jobs: int) -> Executor | None:
    """`jobs` threads, or None if the caller's own is enough."""
    return ThreadPoolExecutor(jobs) if jobs > 1 else None


class Relay:
    """Carries one value from a task to the next, which may be running at the same time.

    Tasks must start in order, and each must end with `send`, or the next would wait for ever.
    """

    def __init__(self, before: Relay | None = None) -> None:
        self._incoming = before._outgoing if before else None
        self._outgoing: SimpleQueue[Any] = SimpleQueue()
        self._received = None

    def receive(self) -> Any:
        """What the task before sent, or None if there was none. This waits for it."""
        if self._incoming:
            self._received, self._incoming = self._incoming.get(), None
        return self._received

    def send(self, value: Any = None) -> None:
        """Pass a value on. Only the first counts."""
        self._outgoing.put(value)


class OrderedWork[Result]:
    """Runs tasks on an executor, or at once without one, and hands their results back in order.

    At most `backlog` tasks wait or run, which bounds memory.
    """

    def __init__(self, executor: Executor | None, backlog: int) -> None:
        self._executor, self._backlog = executor, backlog
        self._running: deque[Future[Result]] = deque()

    def add(self, task: Callable[[], Result]) -> list[Result]:
        """Start `task`, and return the oldest result if that is needed to bound the backlog."""
        if self._executor is None:
            return [task()]
        self._running.append(self._executor.submit(task))
        return [self._running.popleft().result()] if len(self._running) > self._backlog else []

    def ready(self) -> Iterator[Result]:
        """The oldest results, as far as they need no waiting."""
        while self._running and self._running[0].done():
            yield self._running.popleft().result()

    def drain(self) -> Iterator[Result]:
        """Wait for the rest."""
        while self._running:
            yield self._running.popleft().result()

    def map[Item](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """`map` that reads only the backlog ahead. An error in `items` waits its turn too."""
        failures: list[Exception] = []

        def until_failure() -> Iterator[Item]:
            try:
                yield from items
            except Exception as error:
                failures.append(error)

        for item in until_failure():
            yield from self.add(partial(function, item))
        yield from self.drain()
        if failures:
            raise failures.pop()
