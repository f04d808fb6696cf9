"""The command `python -m benchmarks.quality`."""

import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.clips import FOLDER, OUTPUT, load
from benchmarks.codecs import opus
from benchmarks.codecs.catalogue import CODECS, codec_option, label, numbers
from benchmarks.markdown import machine
from benchmarks.quality import plots, tables
from benchmarks.quality.measure import METRICS, measure
from flexq.metrics import SPEECH_RATE

Choice = tuple[str, tuple[float, ...]]
NARROWBAND = ("pesq-nb", "zimtohrli", "distillmos")
WIDEBAND = ("pesq", "visqol", "zimtohrli", "distillmos")
FULL_BAND = ("visqol", "zimtohrli")


@click.command(epilog=f"Codecs: {', '.join(CODECS)}.")
@click.argument("corpus", type=FOLDER)
@codec_option("all that suit the corpus")
@click.option(
    "--rates",
    type=numbers,
    metavar="A,B...",
    help="Settings for the codecs that take any kb/s and were given none.",
)
@click.option(
    "-m",
    "--metric",
    "names",
    type=click.Choice(list(METRICS)),
    multiple=True,
    help="Repeatable. Default: those that suit the sample rate.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the tables and plots. Default: one under benchmarks/output.",
)
@click.option(
    "--resample", type=click.IntRange(8000), metavar="HZ", help="Convert the clips first."
)
@click.option("--jobs", type=click.IntRange(1), help="Processes. Default: one per core.")
def main(
    corpus: Path,
    choices: Sequence[Choice],
    rates: tuple[float, ...] | None,
    names: Sequence[str],
    output: Path | None,
    resample: int | None,
    jobs: int | None,
) -> None:
    """Compare flexq with other codecs on the WAV and FLAC files under CORPUS.

    A row that cannot be measured is named with its cause, and makes the exit status 1.
    """
    clips = [clip.at(resample or clip.rate) for clip in load(corpus)]
    highest = max(clip.rate for clip in clips)
    wideband = highest <= SPEECH_RATE
    usual = NARROWBAND if highest < SPEECH_RATE else WIDEBAND if wideband else FULL_BAND
    names = list(dict.fromkeys(names or usual))
    output = output or OUTPUT / "-".join(corpus.resolve().parts[1:][-2:])
    output.mkdir(parents=True, exist_ok=True)

    rows, failures = [], []
    with ProcessPoolExecutor(jobs) as pool:
        for codec, setting in _plan(choices, rates, wideband):
            title = f"{codec} at {label(codec, setting)}"
            click.echo(title, err=True)
            try:
                rows.append(measure(codec, setting, clips, names, pool))
            except Exception as error:  # whatever stops one codec must not cost the other rows
                failures.append(f"- Not measured: {title}: {error}")
            (output / "quality.tsv").write_text(tables.tsv(rows, names))

    peer = f", {opus.version()}" if any(row.codec.startswith("opus") for row in rows) else ""
    summary = f"{len(clips)} clips, {sum(clip.seconds for clip in clips):.0f} s. {machine()}{peer}."
    report = "\n".join([summary + "\n", *tables.markdown(rows, names), *failures])
    (output / "quality.md").write_text(report, encoding="utf-8")
    click.echo(report)
    for path in plots.draw(rows, names, output):
        click.echo(f"Wrote {str(path)!r}", err=True)
    sys.exit(1 if failures else 0)


def _plan(
    choices: Sequence[Choice], rates: tuple[float, ...] | None, wideband: bool
) -> list[tuple[str, float]]:
    """The rows to measure."""
    usual = {name: c.wideband if wideband else c.full_band for name, c in CODECS.items()}
    plan = []
    for name, settings in choices or [(name, ()) for name in CODECS if usual[name]]:
        if rates and not settings and CODECS[name].unit == "kb/s" and name != "amr-wb":
            settings = rates
        plan += [(name, setting) for setting in settings or usual[name] or CODECS[name].wideband]
    return plan


if __name__ == "__main__":
    main()
