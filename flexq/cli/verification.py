"""`flexq verify`."""

import json
import math
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click

from flexq.cli import options
from flexq.cli.compiling import announce_compiling
from flexq.cli.inspection import streams_in
from flexq.cli.terminal import printable, progress_bar, say
from flexq.errors import FlexqError, UsageError


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--against",
    type=options.FILE,
    metavar="ORIGINALS",
    help="Also require that deleting these originals loses nothing but what coding gives up.",
)
@click.option(
    "--accept-losses",
    is_flag=True,
    help="Pass although videos' pictures, tags, channels or other files would be lost.",
)
@click.option("--salvage", is_flag=True, help="Read damaged originals as encode --salvage did.")
@options.as_json
@options.model
@options.max_samples
@options.jobs
def verify(
    files: tuple[str, ...],
    against: Path | None,
    accept_losses: bool,
    salvage: bool,
    as_json: bool,
    jobs: int,
    **settings: Any,
) -> None:
    """Check streams, and name the damaged time ranges.

    FILE may be a folder. The exit status is 0 only if every stream is intact.
    """
    if against is None and (salvage or accept_losses):
        option = "--salvage" if salvage else "--accept-losses"
        raise UsageError(f"{option} is about the originals, so it needs --against")
    if against is not None and (len(files) > 1 or options.PIPE in files):
        raise UsageError("--against goes with one stream or one folder of streams")
    if against is None:
        report = _check_streams(files, settings, jobs, as_json)
    else:
        report = _audit(Path(files[0]), against, settings, salvage, jobs, accept_losses)
        for line in () if as_json else _audit_lines(report, files[0]):
            click.echo(printable(line))
    if as_json:
        click.echo(json.dumps(report))
    if not report["ok"]:
        raise click.exceptions.Exit(1)


def _check_streams(
    arguments: tuple[str, ...], settings: dict[str, Any], jobs: int, as_json: bool
) -> dict[str, Any]:
    from flexq.files.jobs.inspection import each

    names, errors = streams_in(arguments)
    for error in () if as_json else errors:
        say(f"flexq: {error}")
    files, look = [], partial(_check_stream, settings)
    paths = [] if options.PIPE in names else list(map(Path, names))  # only this process has a pipe
    for found in each(look, names, paths, jobs, announce_compiling):
        if isinstance(found, FlexqError):
            errors.append(str(found))
            if not as_json:
                say(f"flexq: {found}")
            continue
        files.append(found)
        findings = [damage["text"] for damage in found["damage"]] or ["ok"]
        for finding in () if as_json else findings + found["history"]:
            click.echo(printable(f"{found['path']}: {finding}"))
    passed = not errors and all(file["ok"] for file in files)
    return {"ok": passed, "errors": errors, "files": files}


def _check_stream(settings: dict[str, Any], name: str, jobs: int) -> dict[str, Any]:
    from flexq.files.stream_in import DecodedStream

    with DecodedStream(options.source(name), salvage=True, jobs=jobs, **settings) as stream:
        damage = [
            vars(found) | {"end": None if found.end == math.inf else found.end, "text": str(found)}
            for found in stream.verify()
        ]
    return {"path": name, "ok": not damage, "damage": damage, "history": stream.header.history}


def _audit(
    coded: Path,
    originals: Path,
    settings: dict[str, Any],
    salvage: bool,
    jobs: int,
    accept_losses: bool,
) -> dict[str, Any]:
    """What is wrong, and what deleting the originals would lose besides their samples."""
    from flexq.files import audit
    from flexq.files.endings import is_stream
    from flexq.files.jobs.inspection import each
    from flexq.files.pairing import pair

    work = pair(originals, coded, is_stream)
    # A link to any of the originals would lead nowhere once they are deleted.
    doomed = {path.resolve(): path for path in [*dict(work.pairs), *work.rest] if path.exists()}

    def place_for_copy(original: Path) -> Path | None:
        place = coded / original.relative_to(originals) if coded.is_dir() else coded
        return None if place.resolve() in doomed else place

    for _, stream in work.pairs:
        if stream and (same := doomed.get(stream.resolve())):
            raise UsageError(f"{stream} and {same} are one file, which proves nothing")
    items = [audit.Files(path, stream, place_for_copy(path)) for path, stream in work.pairs]
    items += [audit.Files(None, stream, None) for stream in work.unpaired]
    look = partial(audit.examine, settings, salvage)
    decoded = [item.stream for item in items if item.stream]
    everything = []
    with closing(each(look, items, decoded, jobs, announce_compiling)) as results:
        for found in progress_bar(iterable=results, total=len(items), unit="file", delay=1):
            if isinstance(found, FlexqError):
                raise found
            everything.append(found)
    files = [
        {
            "path": found.stream and str(found.stream),
            "original": found.original and str(found.original),
            "ok": not problems and (accept_losses or not found.losses),
            "proven": found.is_proven,
            "lossy": found.is_lossy,
            "copied": found.is_copied,
            "problems": problems,
            "losses": found.losses,
            "history": found.history,
        }
        for found, problems in audit.verdicts(everything)
    ]
    uncopied = [str(path) for path in work.rest if not audit.is_copy(path, place_for_copy(path))]
    passed = not work.errors and all(file["ok"] for file in files)
    passed &= accept_losses or not uncopied
    return {"ok": passed, "errors": work.errors, "files": files, "not_copied": uncopied}


def _audit_lines(report: dict[str, Any], coded: str) -> list[str]:
    files, uncopied = report["files"], report["not_copied"]
    recordings = [file for file in files if file["original"]]
    losses = [f"{f['original']}: not carried: {what}" for f in files for what in f["losses"]]
    losses += [f"{path}: not audio, and {coded} has no exact copy of it" for path in uncopied]
    history = [f"{f['path']}: {told}" for f in files if not f["problems"] for told in f["history"]]
    problems = report["errors"] + [problem for file in files for problem in file["problems"]]
    advice = []
    if losses and not problems and not report["ok"]:
        advice = ["`encode --copy-rest` copies what streams cannot hold; or give --accept-losses"]

    proven = sum(file["proven"] for file in recordings)
    streams = {file["path"]: file["lossy"] for file in files if file["path"]}
    lossy = sum(streams.values())
    summary = f"{proven} of {len(recordings)} recordings have an intact stream of their samples"
    counts = {
        "recordings have an exact copy": sum(file["copied"] for file in files),
        "streams have no original there": len(files) - len(recordings),
        "recordings hold more than is carried over": sum(bool(file["losses"]) for file in files),
        "other files are not carried over": len(uncopied),
    }
    summary += "".join(f"; {count} {what}" for what, count in counts.items() if count)
    if lossy:
        summary += f"; {lossy} of {len(streams)} streams are lossy"
    elif not problems:
        summary += "; every stream is lossless"
    verdict = "ok" if report["ok"] else "FAILED"
    return [*history, *losses, *problems, *advice, f"{verdict}: {summary}"]
