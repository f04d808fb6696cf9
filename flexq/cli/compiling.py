"""`flexq compile`, and what the other commands do while they wait for the compiler."""

import time
from concurrent.futures import as_completed
from typing import Any

import click

from flexq.cli import options
from flexq.cli.terminal import printable, progress_bar, remark

_BAR = "compiling {percentage:3.0f}%|{bar}| {elapsed}"


@click.command("compile", short_help="Fill the kernel cache, as for a container image.")
@options.jobs
def compile_kernels(jobs: int) -> None:
    """Fill the kernel cache for every mode and built-in model, as for a container image."""
    from flexq import rehearsal
    from flexq.files.jobs.workers import workers
    from flexq.jit import cache

    began, families = time.monotonic(), range(len(rehearsal.families()))
    with workers(min(jobs, len(families)), process_setup=_nothing if jobs > 1 else None) as pool:
        running = as_completed([pool.submit(rehearsal.rehearse, each) for each in families])
        for done in progress_bar(
            iterable=running, total=len(families), bar_format=_BAR, leave=False
        ):
            done.result()
    seconds = time.monotonic() - began
    click.echo(printable(f"the kernels are in {cache.folder} ({seconds:.0f} s)"))


def announce_compiling() -> None:
    """Show progress if numba starts to compile. Of a pool's processes, only the first does."""
    import multiprocessing

    from numba.core import event

    from flexq import jit

    command = click.get_current_context(silent=True)

    class Progress(event.Listener):
        def __init__(self) -> None:
            self.bar: Any = None
            self.depth, self.started, self.is_helped = 0, set[Any](), False

        def on_start(self, started: Any) -> None:
            function, self.depth = started.data["dispatcher"].py_func, self.depth + 1
            if self.bar is None:
                remark("flexq: compiling kernels for this machine; later runs reuse them")
                self.bar = progress_bar(total=1, leave=False, bar_format=_BAR)
            if not self.is_helped and str(function.__module__).startswith("flexq.codec.learned"):
                self.is_helped = True
                _help(command)
            if function in jit.declared - self.started:
                self.started.add(function)
                self.bar.total = len(jit.declared)  # a mode imports little that it does not need
                self.bar.update()

        def on_end(self, _: object) -> None:
            self.depth -= 1
            if not self.depth:
                self.bar.clear()

    if command:
        command.with_resource(event.install_listener("numba:compile", Progress()))
    elif multiprocessing.current_process().name == "SpawnProcess-1":
        event.register("numba:compile", Progress())


def _nothing() -> None:
    """A process that only compiles needs no setting up."""


def _help(command: click.Context | None) -> None:
    """Give an encoder a second process that compiles the decoder, until the command ends.

    That has most of the kernels that the encoder needs last.
    """
    from flexq import rehearsal
    from flexq.files.jobs.workers import workers

    if command and command.info_name == "encode" and command.params["jobs"] > 1:
        command.with_resource(workers(1, process_setup=_nothing)).submit(rehearsal.read_blocks)
