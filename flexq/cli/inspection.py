"""`flexq info`."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from flexq.bitstream.metadata import SPEAKERS
from flexq.cli import options
from flexq.cli.terminal import printable, say, show
from flexq.errors import FlexqError
from flexq.files import describe


@click.command(short_help="Describe a stream or a model, or list streams.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.as_json
def info(files: tuple[str, ...], as_json: bool) -> None:
    """Describe a stream or a model, or list streams and folders of them with their totals.

    A list starts with the streams that cannot be read, and then has the highest bitrates first.
    """
    if len(files) > 1 or (files[0] != options.PIPE and Path(files[0]).is_dir()):
        _list(files, as_json)
        return
    about = describe.info(options.source(files[0]))
    if as_json:
        click.echo(json.dumps(asdict(about)))
        return
    origin = f"built in: {about.built_in}" if about.built_in else "not built in"
    rows: list[tuple[str, object]] = [("format", about.format)]
    rows += [("model", f"{about.model} ({origin})")] if about.model else []
    if isinstance(about, describe.StreamInfo) and about.second_model:
        rows += [("second model", about.second_model)]
    rows += [("rate", f"{about.rate} Hz"), ("size", f"{about.size} bytes")]
    if isinstance(about, describe.StreamInfo):
        rows += _stream_rows(about)
    else:
        rows += [(part, f"{count} numbers") for part, count in about.parts.items()]
        rows += about.settings.items()
    show(rows)


def streams_in(arguments: Iterable[str]) -> tuple[list[str], list[str]]:
    """The files among `arguments` and the streams in their folders, and what went wrong."""
    from flexq.files.endings import is_stream
    from flexq.files.jobs.folders import find

    names: list[str] = []
    problems: list[str] = []
    for argument in arguments:
        if argument != options.PIPE and Path(argument).is_dir():
            found = list(map(str, find(Path(argument), is_stream, problems)))
            problems += [] if found else [f"{argument}: no streams in this folder"]
            names += found
        else:
            names.append(argument)
    return names, problems


def totals(files: list[dict[str, Any]]) -> dict[str, Any]:
    """The count, duration, size and bitrate of files that each have a duration and a size."""
    duration, size = (sum(file[field] for file in files) for field in ("duration", "size"))
    bitrate = 8 * size / duration / 1000 if duration else None
    return {"files": len(files), "duration": duration, "size": size, "bitrate": bitrate}


def describe_totals(total: dict[str, Any]) -> str:
    """`totals` for a reader."""
    minutes, seconds = divmod(round(total["duration"]), 60)
    time = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    size = f"{total['size'] / 1e6:.2f} MB, {total['bitrate'] or 0:.2f} kb/s"
    return f"{total['files']} files, {time}, {size}"


def _list(arguments: tuple[str, ...], as_json: bool) -> None:
    names, errors = streams_in(arguments)
    files = []
    for name in names:
        try:
            files.append({"path": name, **vars(describe.stream_info(options.source(name)))})
        except FlexqError as error:
            errors.append(str(error))
    files.sort(key=lambda file: -(file["bitrate"] or float("inf")))
    total = totals(files)
    if as_json:
        click.echo(json.dumps({"errors": errors, "files": files, "total": total}))
    else:
        for problem in errors:
            say(f"flexq: {problem}")
        rows = [("kb/s", "seconds", "rate", "channels", "mode", "file")]
        for file in files:
            numbers = f"{file['bitrate'] or 0:.2f}", f"{file['duration']:.2f}"
            rows.append((*numbers, file["rate"], file["channels"], file["mode"], file["path"]))
        show(rows)
        for line in (f"{file['path']}: {told}" for file in files for told in file["history"]):
            click.echo(printable(line))
        formats = sorted(Counter(file["format"] for file in files).items())
        counts = [f"{count} of format {format}" for format, count in formats]
        counts += [f"{len(errors)} failed"] if errors else []
        click.echo(f"total: {describe_totals(total)}; {', '.join(counts)}")
    if errors:
        raise click.exceptions.Exit(1)


def _stream_rows(about: describe.StreamInfo) -> list[tuple[str, object]]:
    layout = [name for bit, name in enumerate(SPEAKERS) if about.channel_mask >> bit & 1]
    source = f" (from {about.law})" if about.law not in (None, about.sample_format) else ""
    rows: list[tuple[str, object]] = [
        ("mode", about.mode),
        ("channels", f"{about.channels} ({' '.join(layout)})" if layout else about.channels),
        ("samples", about.sample_format + source),
        ("duration", f"{about.duration:.3f} s ({about.frames} frames)"),
    ]
    rows += [("bitrate", f"{about.bitrate:.2f} kb/s")] if about.bitrate else []
    rows += [("SNR", f"{about.snr} dB")] if about.snr else []
    rows += [("band SNR", f"{about.band_snr:g} dB")] if about.band_snr else []
    rows += [("history", told) for told in about.history]
    rows += [("chunks", ", ".join(map(str.strip, about.chunks)))] if about.chunks else []
    rows += [("picture", picture) for picture in about.pictures]
    rows += [(f"bext {name}", value) for name, value in about.bext.items()]
    rows += [(f"GUANO {name}", value) for name, value in about.guano.items()]
    return rows + [(f"tag {name}", value) for name, value in about.tags.items()]
