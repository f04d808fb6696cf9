"""`flexq info` and `flexq verify`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import flexq
from flexq.bitstream.metadata import SPEAKERS
from flexq.cli import options
from flexq.cli.terminal import announce_compiling, printable, say
from flexq.files import describe


@click.command()
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def info(file: str, as_json: bool) -> None:
    """Describe a stream or a model."""
    about = describe.info(options.source(file))
    if as_json:
        click.echo(json.dumps(asdict(about)))
        return
    origin = f"built in: {about.built_in}" if about.built_in else "not built in"
    rows: list[tuple[str, object]] = [("format", about.format)]
    rows += [("model", f"{about.model} ({origin})")] if about.model else []
    rows += [("rate", f"{about.rate} Hz"), ("size", f"{about.size} bytes")]
    if isinstance(about, describe.StreamInfo):
        rows += _stream_rows(about)
    else:
        rows += [(part, f"{count} numbers") for part, count in about.parts.items()]
        rows += about.settings.items()
    show(rows)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.model
@options.max_samples
@options.jobs
def verify(files: tuple[str, ...], **settings: Any) -> None:
    """Check streams, and name the damaged time ranges.

    FILE may be a folder. The exit status is 0 only if every stream is intact.
    """
    from flexq.files.endings import is_stream
    from flexq.files.jobs.folders import find

    announce_compiling()
    problems: list[str] = []
    names: list[str] = []
    for argument in files:
        if Path(argument).is_dir():
            found = list(map(str, find(Path(argument), is_stream, problems)))
            problems += [] if found else [f"{argument}: no streams in this folder"]
            names += found
        else:
            names.append(argument)
    for problem in problems:
        say(f"flexq: {problem}")
    intact = not problems
    for name in names:
        try:
            damage = flexq.verify(options.source(name), **settings)
        except flexq.FlexqError as error:
            say(f"flexq: {error}")
            intact = False
            continue
        for finding in [*map(str, damage)] or ["ok"]:
            click.echo(printable(f"{name}: {finding}"))
        intact &= not damage
    if not intact:
        raise click.exceptions.Exit(1)


def show(rows: list[tuple[str, object]]) -> None:
    """Print names and values in two columns."""
    width = min(max(len(name) for name, _ in rows), 32)
    for name, value in rows:
        click.echo(printable(f"{name:{width}}  {value}"))


def _stream_rows(about: describe.StreamInfo) -> list[tuple[str, object]]:
    layout = [name for bit, name in enumerate(SPEAKERS) if about.channel_mask >> bit & 1]
    rows: list[tuple[str, object]] = [
        ("mode", about.mode),
        ("channels", f"{about.channels} ({' '.join(layout)})" if layout else about.channels),
        ("samples", about.sample_format),
        ("duration", f"{about.duration:.3f} s ({about.frames} frames)"),
    ]
    rows += [("bitrate", f"{about.bitrate:.2f} kb/s")] if about.bitrate else []
    rows += [("band SNR", f"{about.band_snr:g} dB")] if about.band_snr else []
    rows += [("chunks", ", ".join(map(str.strip, about.chunks)))] if about.chunks else []
    rows += [("picture", picture) for picture in about.pictures]
    return rows + [(f"tag {name}", value) for name, value in about.tags.items()]
