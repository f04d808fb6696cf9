"""Options and arguments that several commands share."""

import os
import sys
from pathlib import Path

import click

from flexq.files.sources import Source

PIPE = "-"
FILE = click.Path(readable=False, path_type=Path)

model = click.option(
    "--model", type=FILE, metavar="FILE", help="A model file, in place of the built-in models."
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    default=lambda: min(os.cpu_count() or 1, 1024),
    help="Cores to use. Default: all. The output does not depend on it.",
)
force = click.option("--force", is_flag=True, help="Replace existing outputs.")
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work on a Dask cluster whose workers see the same paths.",
)


def source(argument: str) -> Source:
    """A path, or standard input for "-"."""
    return sys.stdin.buffer if argument == PIPE else Path(argument)
