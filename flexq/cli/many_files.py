"""Encoding or decoding folders and lists of files, with progress and a summary."""

import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import click

import flexq
from flexq.cli.terminal import announce_compiling, progress_bar, remark, say
from flexq.files import endings
from flexq.files.jobs import batch
from flexq.files.jobs.folders import Copy, plan, refuse_replacing
from flexq.files.jobs.journal import Journal
from flexq.files.sources import stamp


def convert_many(
    action: str,
    settings: dict[str, Any],
    inputs: list[Path],
    output: Path | None,
    jobs: int,
    force: bool,
    scheduler: str | None,
    copy_rest: bool,
) -> None:
    """Name each file that fails, carry on, and exit with 1 if any did."""
    began = time.monotonic()
    wanted = endings.is_recording if action == "encode" else endings.is_stream
    ending = endings.output_ending(action, settings.get("format"))
    work = plan(inputs, output, ending, wanted, copy_rest)
    sources = [task.source for task in work.tasks]
    model = settings["model"]
    refuse_replacing([*sources, *filter(None, [model])], [task.target for task in work.tasks])
    coding = {name: value for name, value in settings.items() if name != "salvage"}
    journal = Journal(output or Path(), (action, coding), model and flexq.Model.load(model).hash)
    job = batch.Job(action, {**settings, "model": model and model.absolute()}, force, Path.cwd())

    counts = Counter(failed=len(work.errors))
    omitted: dict[str, list[Path]] = {}
    for error in work.errors:
        say(f"flexq: {error}")
    outcomes = batch.run(
        job, work.tasks, journal, jobs=jobs, scheduler=scheduler, setup=announce_compiling
    )
    with closing(outcomes), progress_bar(total=len(sources), unit="file", delay=1) as bar:
        for task, skipped, failure, repairs, omissions in outcomes:
            for repair in repairs:
                say(f"flexq: {task.source}: salvaged: {repair}")
            for what in omissions:
                omitted.setdefault(what, []).append(task.source)
            done = "copied" if isinstance(task, Copy) else "done"
            if failure is not None:
                say(f"flexq: {failure}")
            elif not skipped and done == "done":
                for side, known_file in zip(("in", "out"), map(stamp, task), strict=True):
                    counts[side] += known_file.size if known_file else 0
            counts["failed" if failure else "skipped" if skipped else done] += 1
            bar.update()
    for what, paths in omitted.items():
        more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        say(f"flexq: {min(paths)}{more}: not carried: {what}")
    kinds = [
        f"{count} {ending or 'without an ending'}" for ending, count in work.others.most_common()
    ]
    rest = (
        f"{work.others.total()} not {'audio' if action == 'encode' else 'streams'} "
        "and so not carried over" + (f" ({', '.join(kinds)})" if kinds else "")
    )
    remark(
        f"{action}d {counts['done']} ({counts['in'] / 1e6:.2f} MB to {counts['out'] / 1e6:.2f} MB) "
        f"in {time.monotonic() - began:.1f} s; {counts['skipped']} already done, "
        f"{counts['failed']} failed, " + (f"{counts['copied']} copied" if copy_rest else rest)
    )
    if not sources:
        say(f"flexq: there is nothing to {action}")
    if counts["failed"] or not sources:
        raise click.exceptions.Exit(1)
