"""`flexq verify`."""

import filecmp
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

import flexq
from flexq.cli import options
from flexq.cli.inspection import streams_in
from flexq.cli.terminal import announce_compiling, printable, progress_bar, say
from flexq.errors import FlexqError, UsageError


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--against",
    type=options.FILE,
    metavar="ORIGINALS",
    help="Also require a stream made from exactly the samples of each recording here.",
)
@click.option("--salvage", is_flag=True, help="Read damaged originals as encode --salvage did.")
@options.model
@options.max_samples
@options.jobs
def verify(
    files: tuple[str, ...], against: Path | None, salvage: bool, jobs: int, **settings: Any
) -> None:
    """Check streams, and name the damaged time ranges.

    FILE may be a folder. The exit status is 0 only if every stream is intact.
    """
    if against is None and salvage:
        raise UsageError("--salvage is about the originals, so it needs --against")
    if against is not None and (len(files) > 1 or options.PIPE in files):
        raise UsageError("--against goes with one stream or one folder of streams")
    if against is None:
        passed = _check_streams(files, settings, jobs)
    else:
        passed = _audit(Path(files[0]), against, settings, salvage, jobs)
    if not passed:
        raise click.exceptions.Exit(1)


def _check_streams(arguments: tuple[str, ...], settings: dict[str, Any], jobs: int) -> bool:
    from flexq.files.jobs.inspection import each

    names, problems = streams_in(arguments)
    for problem in problems:
        say(f"flexq: {problem}")
    passed, look = not problems, partial(_damage, settings)
    paths = [] if options.PIPE in names else list(map(Path, names))  # only this process has a pipe
    for name, damage in zip(names, each(look, names, paths, jobs, announce_compiling), strict=True):
        if isinstance(damage, FlexqError):
            say(f"flexq: {damage}")
        else:
            for finding in damage or ["ok"]:
                click.echo(printable(f"{name}: {finding}"))
        passed &= damage == []
    return passed


def _damage(settings: dict[str, Any], name: str, jobs: int) -> list[str]:
    return list(map(str, flexq.verify(options.source(name), jobs=jobs, **settings)))


def _audit(
    coded: Path, originals: Path, settings: dict[str, Any], salvage: bool, jobs: int
) -> bool:
    """Print what is wrong, and what deleting the originals would lose besides their samples."""
    from flexq.files import audit
    from flexq.files.endings import is_stream
    from flexq.files.jobs.inspection import each
    from flexq.files.pairing import pair

    work = pair(originals, coded, is_stream)
    items: list[tuple[Path | None, Path | None]] = [*work.pairs]
    items += [(None, stream) for stream in work.unpaired]
    look = partial(audit.examine, settings, salvage)
    decoded = [stream for _, stream in items if stream]
    everything = []
    with closing(each(look, items, decoded, jobs, announce_compiling)) as results:
        for found in progress_bar(iterable=results, total=len(items), unit="file", delay=1):
            if isinstance(found, FlexqError):
                raise found
            everything.append(found)
    problems, notes, matched = list(work.errors), [], 0
    for found, own_problems in audit.verdicts(everything):
        problems += own_problems
        matched += found.original is not None and not own_problems
        notes += [f"{found.original}: not carried: {what}" for what in found.omissions]
    uncopied = [path for path, copy in work.rest if not _are_same(path, copy)]
    notes += [f"{path}: not audio, and {coded} has no exact copy of it" for path in uncopied]
    for line in [*notes, *problems]:
        click.echo(printable(line))
    summary = f"{matched} of {len(work.pairs)} recordings have an intact stream of their samples"
    summary += f"; {len(work.unpaired)} streams have no original there" if work.unpaired else ""
    summary += f"; {len(uncopied)} other files are not carried over" if uncopied else ""
    click.echo(f"{'FAILED' if problems else 'ok'}: {summary}")
    return not problems


def _are_same(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return filecmp.cmp(first, second, shallow=False)
    return False
