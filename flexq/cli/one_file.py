"""Encoding or decoding one file or pipe."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

from flexq.cli import options
from flexq.cli.compiling import announce_compiling
from flexq.cli.live import LiveInput
from flexq.cli.terminal import progress_bar, remark, say
from flexq.errors import FileError, UsageError
from flexq.files import endings
from flexq.files.convert import Progress, decode_file, encode_file
from flexq.files.cutting import cut_file
from flexq.files.jobs.folders import refuse_replacing
from flexq.files.one_file import check_name
from flexq.files.report import Report
from flexq.files.sources import Source, name_of

_STDIN, _STDOUT = 0, 1
_ACTIONS: dict[str, Callable[..., Report]] = {
    "encode": encode_file,
    "decode": decode_file,
    "cut": cut_file,
}


def convert_one(
    action: str,
    settings: dict[str, Any],
    argument: str,
    output: str | None,
    jobs: int,
    force: bool,
    live: LiveInput | None = None,
) -> None:
    """Run "encode", "decode" or "cut". Without `output`, a file's goes beside it.

    `live` is the input, if that is a pipe which is already being read.
    """
    source = options.source(argument)
    target = target_of(action, [source, settings["model"]], output, settings.get("format"))
    name, convert = name_of(source), _ACTIONS[action]
    if live is not None:
        source, convert = cast(BinaryIO, live), partial(encode_file, is_stopped=live.is_stopped)
    announce_compiling()
    try:
        with _progress() as progress:
            report = convert(source, target, {**settings, "jobs": jobs}, progress, force=force)
    except FileError:
        if not isinstance(target, Path):  # or Python would try the same bytes again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)
        raise
    for alarm in report.alarms():
        say(f"flexq: {name}: {alarm}")
    if report.changes:
        remark(f"flexq: {name}: not carried, as asked: {'; '.join(report.changes)}")
    if live is not None and live.is_stopped():
        say(f"flexq: stopped; {name_of(target)} is finished, with all that arrived")
    if action != "decode" and settings["model"] and not isinstance(target, Path):
        say(f"flexq: keep {settings['model']}, as this stream cannot be decoded without it")


def target_of(
    action: str, inputs: list[Source | None], output: str | None, format: str | None = None
) -> Source:
    """The path or pipe that `output` names, if `action` may write such a file. It is no input."""
    if output is not None and options.is_folder(output):
        raise UsageError(f"{output}: is a folder; name the file to write")
    target = _named(action, inputs[0], output, format)
    read = [each if isinstance(each, Path) else _STDIN for each in inputs if each]
    refuse_replacing(read, [target if isinstance(target, Path) else _STDOUT])
    if isinstance(target, Path):
        check_name(action, target, format)
    return target


def _named(action: str, source: Source | None, output: str | None, format: str | None) -> Source:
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
    return Path(output)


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
