"""Options and arguments that several commands share."""

import sys
from pathlib import Path

import click

from flexq.errors import FileError
from flexq.files.sources import Source

PIPE = "-"
FILE = click.Path(readable=False, path_type=Path)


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
start = click.option(
    "--start", type=click.FloatRange(0), metavar="S", help="Start here, in seconds."
)
duration = click.option(
    "--duration", type=click.FloatRange(0), metavar="S", help="Take this many seconds."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
force = click.option("--force", is_flag=True, help="Replace existing outputs.")
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work on a Dask cluster whose workers see the same paths.",
)


def source(argument: str) -> Source:
    """A path, or standard input for "-"."""
    if argument != PIPE:
        return Path(argument)
    if sys.stdin is None:
        raise FileError("standard input is closed")
    return sys.stdin.buffer
