"""One way to run tasks: on threads, on processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection

from flexq.codec.threads import cores
from flexq.errors import FileError, UsageError
from flexq.files.atomic import unfinished_removed

_CONNECT_SECONDS = 10
_WINDOWS_PROCESSES = 61  # the most that it can wait for


def workers(
    jobs: int | None = None,
    scheduler: str | None = None,
    *,
    process_setup: Callable[[], None] | None = None,
) -> AbstractContextManager[Executor]:
    """An executor of `jobs` threads (default: one per core), or the cluster at `scheduler`.

    With `process_setup` the local workers are processes, and each calls it first. They take a
    moment to start, but do not share the GIL. Leaving the context cancels what has not started.
    """
    if scheduler is not None:
        return _cluster(scheduler)
    jobs = jobs or cores()
    return _threads(jobs) if process_setup is None else _processes(jobs, process_setup)


def most_processes(jobs: int) -> int:
    """`jobs`, or as many processes as this system can run in one pool."""
    return min(jobs, _WINDOWS_PROCESSES) if sys.platform == "win32" else jobs


@contextmanager
def _threads(jobs: int) -> Iterator[Executor]:
    executor = ThreadPoolExecutor(jobs)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _processes(jobs: int, setup: Callable[[], None]) -> Iterator[Executor]:
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    executor = ProcessPoolExecutor(most_processes(jobs), context, _start_process, (lifeline, setup))
    with lifeline, executor, held:
        yield executor


def _start_process(lifeline: Connection, setup: Callable[[], None]) -> None:
    """A worker ends, leaving no partial file, as soon as its parent lets go or dies."""

    def follow() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        leave()

    def leave(*_: object) -> None:
        with ExitStack() as stack:
            try:
                stack.enter_context(unfinished_removed())
            finally:
                os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, leave)
    if sys.platform != "win32":  # like Ctrl-C, a hangup reaches the parent too
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
    setup()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        import distributed
    except ImportError as error:
        raise UsageError("a scheduler needs the dask extra: pip install 'flexq[dask]'") from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FileError(f"{address}: no Dask scheduler answers there") from error
    with client:
        yield client.get_executor(pure=False)
