"""`flexq tag` and `flexq cut`."""

import os
from pathlib import Path
from typing import Any

import click

from flexq.cli import options
from flexq.cli.terminal import printable, say
from flexq.errors import FlexqError
from flexq.files import describe, tagging
from flexq.files.endings import STREAM, ending_of


@click.command()
@click.argument("arguments", metavar="FILE... [NAME=VALUE]...", nargs=-1, required=True)
@click.option(
    "--remove",
    multiple=True,
    metavar="NAME",
    help="Remove a tag, a chunk such as bext, or every picture.",
)
@click.option(
    "--force",
    is_flag=True,
    help="Go on even if a lossless stream then loses text that only its stored WAV header holds.",
)
def tag(arguments: tuple[str, ...], remove: tuple[str, ...], force: bool) -> None:
    """Set, remove or list the tags of streams. The audio is not touched."""
    names = [arguments[0], *filter(_is_file, arguments[1:])]
    tags = tagging.parse(argument for argument in arguments[1:] if not _is_file(argument))
    files, failed = list(map(Path, names)), False
    tagging.require_present(remove, files)
    for file in files:
        try:
            if tags or remove:
                for note in tagging.retag(file, tags, remove, force):
                    say(f"flexq: {file}: {note}")
            else:
                prefix = f"{file}: " if len(files) > 1 else ""
                for name, value in describe.stream_info(file).tags.items():
                    click.echo(printable(f"{prefix}{name}={value}"))
        except FlexqError as error:
            say(f"flexq: {error}")
            failed = True
    if failed:
        raise click.exceptions.Exit(1)


def _is_file(argument: str) -> bool:
    """A file's name may hold "=", and a tag's value may end in ".fxq"."""
    is_named_so = "=" not in argument and ending_of(Path(argument)) == STREAM
    return is_named_so or os.path.lexists(argument)


@click.command()
@click.argument("stream", metavar="IN")
@click.option("-o", "--output", metavar="OUT", required=True, help="A file, or -.")
@options.start
@options.duration
@options.model
@options.force
def cut(stream: str, output: str, force: bool, **settings: Any) -> None:
    """Make a stream of a part of another, exact to the sample.

    Only the edges are coded again, and no sound from outside the range remains.
    """
    from flexq.cli.one_file import convert_one

    convert_one("cut", settings, stream, output, 1, force)
