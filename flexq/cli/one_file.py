"""Encoding or decoding one file or pipe."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flexq.cli import options
from flexq.cli.terminal import announce_compiling, progress_bar, say
from flexq.errors import FileError, UsageError
from flexq.files import endings
from flexq.files.convert import Progress, decode_file, encode_file
from flexq.files.cutting import cut_file
from flexq.files.jobs.folders import refuse_replacing
from flexq.files.sources import Source, name_of

_STDIN, _STDOUT = 0, 1
_ACTIONS = {"encode": encode_file, "decode": decode_file, "cut": cut_file}


def convert_one(
    action: str, settings: dict[str, Any], argument: str, output: str | None, jobs: int, force: bool
) -> None:
    """Run "encode", "decode" or "cut". Without `output`, a file's goes beside it."""
    source = options.source(argument)
    target = _target(action, source, output, settings.get("format"))
    inputs = [source if isinstance(source, Path) else _STDIN, *filter(None, [settings["model"]])]
    refuse_replacing(inputs, [target if isinstance(target, Path) else _STDOUT])
    if (
        action == "decode"
        and isinstance(target, Path)
        and endings.ending_of(target) == endings.STREAM
    ):
        raise UsageError(f"{target}: decode writes audio; `flexq cut` makes a stream of a part")
    announce_compiling()
    convert = _ACTIONS[action]
    try:
        with _progress() as progress:
            report = convert(source, target, {**settings, "jobs": jobs}, progress, force=force)
    except FileError:
        if not isinstance(target, Path):  # or Python would try the same bytes again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)
        raise
    for repair in report.repairs:
        say(f"flexq: {name_of(source)}: salvaged: {repair}")
    if report.omissions:
        say(f"flexq: {name_of(source)}: not carried: {'; '.join(report.omissions)}")
    if action != "decode" and settings["model"] and not isinstance(target, Path):
        say(f"flexq: keep {settings['model']}, as this stream cannot be decoded without it")


def _target(action: str, source: Source, output: str | None, format: str | None) -> Source:
    if output is None and isinstance(source, Path):
        if not source.name:
            raise UsageError("an input needs a name")
        return endings.with_ending(source, endings.output_ending(action, format))
    if output is None or output == options.PIPE:
        if sys.stdout is None:
            raise FileError("standard output is closed")
        if sys.stdout.isatty():
            raise UsageError("standard output is a terminal; name a file with -o")
        return sys.stdout.buffer
    target = Path(output)
    named = endings.FORMAT_OF.get(target.suffix.lower())
    if endings.is_audio(target) and (action != "decode" or named is None):
        audio = "WAV, FLAC, Opus, MP3 or M4A"
        kinds = audio if action == "decode" else "a stream, which ends in .fxq"
        raise UsageError(f"{target}: {action} writes {kinds}")
    if named and format and named != format:
        raise UsageError(f"{target}: its ending does not go with --format {format}")
    return target


@contextmanager
def _progress() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    with progress_bar(unit="s", delay=1, leave=False) as bar:

        def show(seconds: float, total: float | None) -> None:
            bar.total = total and round(total)
            bar.update(round(seconds) - bar.n)

        yield show
