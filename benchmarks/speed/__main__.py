"""The command `python -m benchmarks.speed`."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import click

from benchmarks.clips import FOLDER, load
from benchmarks.codecs import PeerError, opus
from benchmarks.markdown import machine, table
from benchmarks.speed import archive, scaling, startup, throughput
from benchmarks.speed.material import FORMATS, MODES, SPEECH, Format, Material
from benchmarks.speed.throughput import INTERFACES

POSITIVE = click.FloatRange(0, min_open=True)


class Grid(NamedTuple):
    """Every combination of these gets a row."""

    formats: Sequence[str]
    seconds: Sequence[float]
    modes: Sequence[str] = list(MODES)
    interfaces: Sequence[str] = INTERFACES


GRIDS = {
    "summary": [
        Grid(["16k-mono"], [5]),
        Grid(["16k-mono"], [600], ["vbr"]),
        Grid(["8k-mono", "8k-stereo", "16k-stereo"], [5], ["vbr", "cbr"], INTERFACES[:2]),
        Grid(["48k-mono", "48k-stereo"], [5], ["vbr", "cbr", "ce", "cr"], INTERFACES[:2]),
    ],
    "lengths": [Grid(["16k-mono"], [1, 5, 600])],
    "formats": [Grid(list(FORMATS), [5], interfaces=INTERFACES[:2])],
    "matrix": [Grid(list(FORMATS), [1, 5, 600, 3600])],
}
"""The rows of each section on speed."""

TITLES = {
    "summary": "Speed (times real time, by CPU time)",
    "lengths": "Speed by length (times real time, by CPU time)",
    "formats": "Speed by format (times real time, by CPU time)",
    "matrix": "Speed in all (times real time, by CPU time)",
    "startup": "Start-up (wall time)",
    "jobs": "Several cores (wall time)",
    "archive": "Long recordings (wall time)",
}


@dataclass
class Options:
    """What to measure. An empty sequence leaves the choice to the section."""

    corpus: Path
    full_band: Path | None
    modes: Sequence[str]
    formats: Sequence[str]
    seconds: Sequence[float]
    interfaces: Sequence[str]
    hours: Sequence[float]
    files: int

    def material(self, form: Format) -> Material:
        folder = self.full_band if self.full_band and form.rate > SPEECH.rate else self.corpus
        return Material(load(folder), form)


@click.command()
@click.argument("corpus", type=FOLDER)
@click.option("--full-band", type=FOLDER, help="Audio for 48 kHz. Default: CORPUS, resampled.")
@click.option(
    "-s",
    "--section",
    "sections",
    type=click.Choice(list(TITLES)),
    multiple=True,
    default=["summary"],
    show_default=True,
)
@click.option(
    "--mode",
    "modes",
    type=click.Choice(list(MODES)),
    multiple=True,
    help="Default: as each section has it. Jobs and archive take the first.",
)
@click.option("--format", "formats", type=click.Choice(list(FORMATS)), multiple=True)
@click.option("--seconds", type=POSITIVE, multiple=True, help="Length of the audio, for speed.")
@click.option("--interface", "interfaces", type=click.Choice(INTERFACES), multiple=True)
@click.option(
    "--hours",
    type=click.FloatRange(0, 36, min_open=True),
    multiple=True,
    default=[1],
    help="Length of the long file, for archive and (the first) for jobs. Default: 1.",
)
@click.option(
    "--files",
    type=click.IntRange(1),
    default=500,
    show_default=True,
    help="Number of short files, for jobs.",
)
def main(sections: Sequence[str], **given: Any) -> None:
    """Time flexq on audio cut from the WAV and FLAC files under CORPUS, and print Markdown.

    Every option but --full-band and --files can be repeated. What cannot be measured is named with
    its cause, and makes the exit status 1.
    """
    options = Options(**given)
    try:
        click.echo(f"{machine()}, {opus.version()}.")
    except PeerError as error:
        raise click.ClickException(str(error)) from error
    failed = False
    for section in sections:
        click.echo(f"\n## {TITLES[section]}\n")
        with tempfile.TemporaryDirectory() as folder:
            try:
                for text in _lines(section, options, Path(folder)):
                    click.echo(text)
                    failed |= throughput.FAILED in text
            except Exception as error:  # whatever stops one section must not cost the others
                click.echo(f"\nNot measured: {error}")
                failed = True
    sys.exit(int(failed))


def _narrowed(grids: Sequence[Grid], options: Options) -> list[Grid]:
    """The grids with what the options name in place of their own, each once."""
    named = {name: value for name in Grid._fields if (value := getattr(options, name))}
    narrowed = [grid._replace(**named) for grid in grids]
    return [grid for at, grid in enumerate(narrowed) if grid not in narrowed[:at]]


def _lines(section: str, options: Options, folder: Path) -> Iterator[str]:
    if section in GRIDS:
        yield table(throughput.HEADER, []).rstrip()
        for grid in _narrowed(GRIDS[section], options):
            for form in map(FORMATS.__getitem__, grid.formats):
                material = options.material(form)
                for seconds in grid.seconds:
                    yield from throughput.rows(material, form, seconds, grid.modes, grid.interfaces)
        if section == "summary":
            yield from throughput.crop_rows(options.material(SPEECH), folder)
        return
    material, modes = options.material(SPEECH), options.modes or ["vbr"]
    header: Sequence[str]
    if section == "startup":
        header, rows = startup.HEADER, startup.rows(material, modes, folder)
    elif section == "jobs":
        header, rows = (
            scaling.HEADER,
            scaling.rows(material, modes[0], options.hours[0], options.files, folder),
        )
    else:
        header, rows = archive.HEADER, archive.rows(material, modes[0], options.hours, folder)
    in_mode = "" if section == "startup" else f" in `{modes[0]}`"
    yield f"{SPEECH}{in_mode}, at {SPEECH.kbps} kb/s where a bitrate applies.\n"
    yield table(header, []).rstrip()
    yield from rows


if __name__ == "__main__":
    main()
