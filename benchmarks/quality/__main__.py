"""The command `python -m benchmarks.quality`."""

import sys
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.clips import OUTPUT, Clip, excerpts, load
from benchmarks.codecs import opus
from benchmarks.codecs.catalogue import CODECS, codec_option, label, numbers
from benchmarks.markdown import machine
from benchmarks.quality import plots, tables
from benchmarks.quality.measure import METRICS, Row, measure
from flexq.metrics import SPEECH_RATE

Choice = tuple[str, tuple[float, ...]]
NARROWBAND = ("pesq-nb", "zimtohrli", "distillmos")
WIDEBAND = ("pesq", "visqol", "zimtohrli", "features", "distillmos")
FULL_BAND = ("zimtohrli",)  # ViSQOL's audio mode ranks flexq at 16 kb/s above any peer at any rate


@click.command(epilog=f"Codecs: {', '.join(CODECS)}.")
@click.argument("corpora", metavar="CORPUS...", type=Path, nargs=-1, required=True)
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
    default=OUTPUT,
    help="Folder for the tables and plots. Default: benchmarks/output.",
)
@click.option(
    "--resample", type=click.IntRange(8000), metavar="HZ", help="Convert the clips first."
)
@click.option("--seconds", type=click.FloatRange(1), help="Take about this much of each corpus.")
@click.option("--jobs", type=click.IntRange(1), help="Processes. Default: one per core.")
def main(
    corpora: Sequence[Path],
    choices: Sequence[Choice],
    rates: tuple[float, ...] | None,
    names: Sequence[str],
    output: Path,
    resample: int | None,
    seconds: float | None,
    jobs: int | None,
) -> None:
    """Compare flexq with other codecs on the WAV and FLAC files under each CORPUS.

    A CORPUS is a folder, or a pattern for several such as 'test/libri_*'. Each is reported on its
    own, and the last tables give the worst corpus and judge.

    A row that cannot be measured is named with its cause, and makes the exit status 1.
    """
    sets = {_title(corpus): _clips(corpus, seconds, resample) for corpus in corpora}
    if len(sets) < len(corpora):
        raise click.UsageError("corpora must differ in the last two parts of their paths")
    highest = max(clip.rate for clips in sets.values() for clip in clips)
    wideband = highest <= SPEECH_RATE
    usual = NARROWBAND if highest < SPEECH_RATE else WIDEBAND if wideband else FULL_BAND
    names, plan = list(dict.fromkeys(names or usual)), _plan(choices, rates, wideband)

    with ProcessPoolExecutor(jobs) as pool:
        measured = {
            title: _report(title, clips, plan, names, output / title, pool)
            for title, clips in sets.items()
        }
    summary = "\n".join([*tables.worst(measured, names), *tables.savings(measured, names)])
    (output / "worst.md").write_text(summary, encoding="utf-8")
    click.echo(summary)
    sys.exit(any(len(rows) < len(plan) for rows in measured.values()))


def _title(corpus: Path) -> str:
    return "-".join(corpus.resolve().parts[1:][-2:]).rstrip("*_")


def _clips(corpus: Path, seconds: float | None, rate: int | None) -> list[Clip]:
    clips = excerpts(load(corpus), seconds) if seconds else load(corpus)
    return [clip.at(rate or clip.rate) for clip in clips]


def _report(
    title: str,
    clips: Sequence[Clip],
    plan: Sequence[tuple[str, float]],
    names: Sequence[str],
    folder: Path,
    pool: Executor,
) -> list[Row]:
    """Measure one corpus, print its tables, and write them and its plots to `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    rows, failures = [], []
    for codec, setting in plan:
        what = f"{codec} at {label(codec, setting)}"
        click.echo(f"{title}: {what}", err=True)
        try:
            rows.append(measure(codec, setting, clips, names, pool))
        except Exception as error:  # whatever stops one codec must not cost the other rows
            failures.append(f"- Not measured: {what}: {error}")
        (folder / "quality.tsv").write_text(tables.tsv(rows, names))

    peer = f", {opus.version()}" if any(row.codec.startswith("opus") for row in rows) else ""
    summary = f"{len(clips)} clips, {sum(clip.seconds for clip in clips):.0f} s. {machine()}{peer}."
    report = "\n".join([f"# {title}\n", summary + "\n", *tables.markdown(rows, names), *failures])
    (folder / "quality.md").write_text(report, encoding="utf-8")
    click.echo(report)
    for path in plots.draw(rows, names, folder):
        click.echo(f"Wrote {str(path)!r}", err=True)
    return rows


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
