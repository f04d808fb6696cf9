"""`flexq compile`."""

import time

import click

from flexq.cli.terminal import printable, progress_bar
from flexq.errors import FileError


@click.command("compile")
def compile_kernels() -> None:
    """Fill the kernel cache for every mode and built-in model, as for a container image."""
    from flexq.jit import cache
    from flexq.rehearsal import trials

    began, known = time.monotonic(), len(cache.unsaved)
    for trial in progress_bar(iterable=list(trials()), unit="trial", delay=1, leave=False):
        trial()
        for error in cache.unsaved[known:]:
            raise FileError(
                f"{cache.folder}: {error.strerror or error}; "
                "NUMBA_CACHE_DIR names another folder for the kernel cache"
            )
    seconds = time.monotonic() - began
    click.echo(printable(f"the kernels are in {cache.folder} ({seconds:.0f} s)"))
