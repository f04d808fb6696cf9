"""`flexq tag` and `flexq cut`."""

from pathlib import Path
from typing import Any

import click

from flexq.cli import options
from flexq.cli.terminal import printable, say
from flexq.errors import UsageError
from flexq.files import describe, tagging


@click.command()
@click.argument("file", type=options.FILE)
@click.argument("tags", metavar="[NAME=VALUE]...", nargs=-1)
@click.option(
    "--remove",
    multiple=True,
    metavar="NAME",
    help="Remove a tag, a chunk such as bext, or every picture.",
)
def tag(file: Path, tags: tuple[str, ...], remove: tuple[str, ...]) -> None:
    """Set, remove or list a stream's tags. The audio is not touched."""
    if tags or remove:
        for note in tagging.retag(file, tagging.parse(tags), remove):
            say(f"flexq: {file}: {note}")
    else:
        for name, value in describe.stream_info(file).tags.items():
            click.echo(printable(f"{name}={value}"))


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

    if output != options.PIPE and (Path(output).is_dir() or output.endswith(("/", "\\"))):
        raise UsageError(f"{output}: is a folder; name the file to write")
    convert_one("cut", settings, stream, output, 1, force)
