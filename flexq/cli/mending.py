"""`flexq mute` and `flexq repair`."""

import math
from pathlib import Path
from typing import Any

import click

from flexq.cli import options
from flexq.cli.compiling import announce_compiling
from flexq.cli.terminal import remark, say
from flexq.errors import UsageError
from flexq.files.sources import name_of


class _Range(click.ParamType[tuple[float, float]]):
    """START-END, as seconds. Without END it runs to the end."""

    name = "range"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[float, float]:
        first, dash, last = value.partition("-")
        if not dash:
            self.fail(f"{value!r} is not a range such as 1:05-1:12.5", param, ctx)
        start = options.TIME.convert(first, param, ctx)
        end = options.TIME.convert(last, param, ctx) if last else math.inf
        if end <= start:
            self.fail(f"{value!r} does not end after it starts", param, ctx)
        return start, end


@click.command()
@click.argument("file")
@click.argument("ranges", metavar="START-END...", nargs=-1, required=True, type=_Range())
@click.option("-o", "--output", metavar="OUT", help="A file, or -.")
@click.option("--in-place", is_flag=True, help="Replace FILE. This cannot be undone.")
@click.option(
    "--channel", type=click.IntRange(1), metavar="N", help="Mute only this one, counted from 1."
)
@options.model
@options.force
def mute(
    file: str,
    ranges: tuple[tuple[float, float], ...],
    output: str | None,
    in_place: bool,
    channel: int | None,
    model: Path | None,
    force: bool,
) -> None:
    """Silence ranges of a stream for good, such as 1:05-1:12.5.

    Nothing of them remains in the file. It keeps its length and tags.
    """
    from flexq.cli.one_file import target_of
    from flexq.files.muting import mute_file

    if in_place == (output is not None):
        raise UsageError("muting cannot be undone: give either -o OUT or --in-place")
    source = options.source(file)
    target = None if output is None else target_of("mute", [source, model], output)
    announce_compiling()
    for note in mute_file(source, target, ranges, channel, model, force):
        say(f"flexq: {name_of(source)}: {note}")


@click.command()
@click.argument("file")
@click.option(
    "--from",
    "copies",
    multiple=True,
    type=options.FILE,
    metavar="COPY",
    help="Another copy of the stream, which may be damaged too.",
)
@click.option("-o", "--output", metavar="OUT", required=True, help="A file, or -.")
@options.model
@options.force
def repair(
    file: str, copies: tuple[Path, ...], output: str, model: Path | None, force: bool
) -> None:
    """Make an intact stream of a damaged or unfinished one.

    Each block comes from a copy in which it is sound. What none has becomes silence, and stays
    marked.
    """
    from flexq.cli.one_file import target_of
    from flexq.files.repairing import repair_file

    source = options.source(file)
    target = target_of("repair", [source, *copies, model], output)
    announce_compiling()
    outcome = repair_file(source, copies, target, model, force)
    for step in outcome.done:
        remark(f"flexq: {name_of(source)}: {step}")
    for loss in outcome.losses:
        say(f"flexq: {name_of(source)}: {loss}")
    if not outcome.losses:
        remark(f"flexq: {name_of(source)}: nothing is lost")
