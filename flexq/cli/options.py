"""Options and arguments that several commands share."""

import functools
import math
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from flexq.errors import FileError
from flexq.files.ranges import duration_of
from flexq.files.sources import Source

PIPE = "-"
FILE = click.Path(readable=False, path_type=Path)


class _Time(click.ParamType[float]):
    """Seconds, or [h:]m:s, as a number of seconds."""

    name = "time"
    _CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:\.\d*)?)")

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if clock := self._CLOCK.fullmatch(str(value)):
            hours, minutes, seconds = map(float, clock.groups("0"))
            return 3600 * hours + 60 * minutes + seconds
        with suppress(ValueError):
            if 0 <= float(value) < math.inf:
                return float(value)
        self.fail(f"{value!r} is not a time such as 65.5 or 1:05.5", param, ctx)


TIME = _Time()


def _all_cores() -> int:
    from flexq.codec.threads import cores  # `--help` and `info` do without its imports

    return min(cores(), 1024)


model = click.option(
    "--model", type=FILE, metavar="FILE", help="A model file, in place of the built-in models."
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    default=_all_cores,
    help="Cores to use. Default: all. The output does not depend on it.",
)
max_samples = click.option(
    "--max-samples",
    type=click.FloatRange(0),
    metavar="N",
    help="Refuse a stream of more samples, over all channels. The default goes by its size.",
)
start = click.option("--start", type=TIME, help="Start here: seconds, or [h:]m:s.")
host = click.option(
    "--host",
    default="127.0.0.1",
    metavar="HOST",
    help="The address to listen on. Default: 127.0.0.1, which only this machine reaches.",
)
port = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="PORT",
    help="Default: 0, which takes a free one.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
force = click.option("--force", is_flag=True, help="Replace existing outputs.")
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work on a Dask cluster whose workers see the same paths.",
)


def duration(command: Callable[..., None]) -> Callable[..., None]:
    """Add --duration and --end, beside `start`. The command gets either of them as `duration`."""

    @click.option("--duration", type=TIME, help="Take this much.")
    @click.option("--end", type=TIME, help="Stop here.")
    @functools.wraps(command)
    def with_duration(end: float | None, **given: Any) -> None:
        given["duration"] = duration_of(given["start"], given["duration"], end)
        command(**given)

    return with_duration


def source(argument: str) -> Source:
    """A path, or standard input for "-"."""
    if argument != PIPE:
        return Path(argument)
    if sys.stdin is None:
        raise FileError("standard input is closed")
    return sys.stdin.buffer


def is_folder(argument: str) -> bool:
    """Whether an argument names a folder, or ends as one does."""
    return argument != PIPE and (argument.endswith(("/", os.sep)) or os.path.isdir(argument))  # noqa: PTH112
