"""What the commands show: tables, messages and progress bars."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import click

STOP_REQUESTS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_LOG_SECONDS = 5
_QUIET = "_FLEXQ_QUIET"  # in the environment, so that worker processes see it


def prepare_streams() -> None:
    """Escape what the output's encoding lacks, and give a closed standard error a sink.

    Otherwise the next file to be opened would take its descriptor, and get libraries' messages.
    """
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w", errors="replace")  # noqa: PTH123, SIM115
        os.set_inheritable(sys.stderr.fileno(), True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def printable(text: str) -> str:
    """Tags and file names may hold control characters, which a terminal would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(message: str) -> None:
    """Write one line, above any progress bar."""
    try:
        if "tqdm" in sys.modules and sys.stderr.isatty():
            sys.modules["tqdm"].tqdm.write(printable(message), file=sys.stderr)
        else:
            print(printable(message), file=sys.stderr)
    except OSError:  # the terminal has hung up, which must not end the work
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def hush(ctx: click.Context, _: click.Parameter, quiet: bool) -> None:
    """The callback of --quiet: no progress and no remarks until the command ends."""
    if quiet:
        os.environ[_QUIET] = "1"
        ctx.find_root().call_on_close(lambda: os.environ.pop(_QUIET, None))


def is_quiet() -> bool:
    """Whether the command was given --quiet."""
    return _QUIET in os.environ


def remark(message: str) -> None:
    """Say what is neither an error nor a warning, such as a summary, unless told to be quiet."""
    if not is_quiet():
        say(message)


def show(rows: Sequence[Sequence[object]]) -> None:
    """Print rows in columns, on standard output."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 32) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join([*map(str.ljust, row[:-1], widths, strict=False), row[-1]]))


def progress_bar(**options: Any) -> Any:
    """A tqdm bar on a terminal, and a line now and then in a log."""
    from tqdm import tqdm

    class Lines(tqdm):
        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            if msg is None:
                say(str(self))

        def clear(self, nolock: bool = False) -> None:
            pass

    if sys.stderr.isatty() or is_quiet():
        return tqdm(**options, disable=is_quiet())
    return Lines(**options | {"mininterval": _LOG_SECONDS, "leave": False, "position": 0})
