"""`flexq compare`."""

import json
import math
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

import click

from flexq.cli import options
from flexq.cli.compiling import announce_compiling
from flexq.cli.inspection import describe_totals, totals
from flexq.cli.terminal import progress_bar, say, show
from flexq.errors import FlexqError, UsageError
from flexq.files.atomic import refuse_existing

if TYPE_CHECKING:
    from flexq.files.measuring import Comparison

_SCORE_NAMES = {"pesq": "PESQ", "visqol": "ViSQOL", "stoi": "STOI"}


@click.command()
@click.argument("original", type=options.FILE)
@click.argument("coded", type=options.FILE)
@click.option("--plot", type=options.FILE, metavar="PNG", help="Draw both and their difference.")
@click.option(
    "--scores/--no-scores",
    default=None,
    help="Add PESQ, ViSQOL and STOI, which are slow. Default: for a file, and not for folders.",
)
@options.as_json
@options.model
@options.jobs
@options.force
def compare(original: Path, coded: Path, plot: Path | None, force: bool, **settings: Any) -> None:
    """Measure a file against its original, or a folder against another.

    Either side may hold streams or any other audio. Folders are listed with the worst files first.
    Perceptual scores and --plot need the metrics extra.
    """
    if not (original.is_dir() or coded.is_dir()):
        _compare_files(original, coded, plot, force, **settings)
    elif plot is not None:
        raise UsageError("--plot draws one file, and not a folder")
    else:
        _compare_folders(original, coded, **settings)


def _compare_files(
    original: Path,
    coded: Path,
    plot: Path | None,
    force: bool,
    scores: bool | None,
    as_json: bool,
    model: Path | None,
    jobs: int,
) -> None:
    from flexq import metrics
    from flexq.cli.spectrograms import Spectrograms
    from flexq.files import measuring
    from flexq.files.jobs.folders import refuse_replacing

    if plot is not None:
        refuse_replacing(filter(None, [original, coded, model]), [plot])
        if not force:
            refuse_existing(plot)
    announce_compiling()
    notice = None
    if scores is None:
        try:
            metrics.perceptual_scores([0.0], [0.0], metrics.SPEECH_RATE)  # only imports
            scores = True
        except FlexqError as error:  # the extra is missing
            notice = f"flexq: {error}"
    picture = Spectrograms()
    also = picture.push if plot else None
    result = measuring.compare(model, bool(scores), (original, coded), jobs, also)
    if notice:  # only now, so that a failure is one line
        say(notice)
    if as_json:
        click.echo(json.dumps(_plain(vars(result))))
    else:
        show(_rows(result))
    if plot is not None:
        picture.draw((original.name, coded.name), plot, force)


def _compare_folders(
    originals: Path, coded: Path, scores: bool | None, as_json: bool, model: Path | None, jobs: int
) -> None:
    from flexq.files import endings, measuring
    from flexq.files.jobs.inspection import each
    from flexq.files.pairing import pair

    work = pair(originals, coded, lambda p: endings.is_stream(p) or endings.is_recording(p))
    errors = work.errors + [f"{a}: missing from {coded}" for a, b in work.pairs if b is None]
    pairs = [(first, second) for first, second in work.pairs if second is not None]
    look, results = partial(measuring.compare, model, bool(scores)), []
    with closing(each(look, pairs, [b for _, b in pairs], jobs, announce_compiling)) as outcomes:
        for outcome in progress_bar(iterable=outcomes, total=len(pairs), unit="file", delay=1):
            if isinstance(outcome, FlexqError):
                errors.append(str(outcome))
            else:
                results.append(outcome)
    results.sort(key=lambda result: (result.scores.get("visqol", math.inf), result.snr))
    total = totals(list(map(vars, results))) | _summary(results)
    if as_json:
        files, unpaired = list(map(vars, results)), list(map(str, work.unpaired))
        report = {"errors": errors, "files": files, "without_original": unpaired, "total": total}
        click.echo(json.dumps(_plain(report)))
    else:
        for line in [*errors, *(f"{path}: has no original" for path in work.unpaired)]:
            say(f"flexq: {line}")
        _show_table(results, total)
    if errors:
        raise click.exceptions.Exit(1)


def _summary(results: list[Comparison]) -> dict[str, Any]:
    snrs = [result.snr for result in results] or [math.inf]
    scores = {name: [r.scores[name] for r in results if name in r.scores] for name in _SCORE_NAMES}
    return {
        "exact": sum(result.exact for result in results),
        "lowest_snr": min(snrs),
        "median_snr": median(snrs),
        "mean_scores": {name: fmean(values) for name, values in scores.items() if values},
    }


def _show_table(results: list[Comparison], total: dict[str, Any]) -> None:
    means = total["mean_scores"]
    rows = [["SNR", "worst second", "worst band", *map(_SCORE_NAMES.get, means), "kb/s", "file"]]
    for result in results:
        places = result.worst_second, result.worst_band
        numbers = [result.snr, *(place.snr if place else math.inf for place in places)]
        numbers += [*(result.scores.get(name, math.nan) for name in means), result.bitrate]
        rows.append([*(f"{number:.2f}" for number in numbers), result.coded])
    if results:
        show(rows)
        snrs = f"SNR from {total['lowest_snr']:.2f} dB, median {total['median_snr']:.2f} dB"
        scores = "".join(f"; mean {_SCORE_NAMES[name]} {mean:.3f}" for name, mean in means.items())
        click.echo(f"total: {describe_totals(total)}; {total['exact']} exact; {snrs}{scores}")


def _rows(result: Comparison) -> list[tuple[str, str]]:
    channels = len(result.channel_snrs)
    rows = [("bitrate", f"{result.bitrate:.2f} kb/s"), ("SNR", f"{result.snr:.2f} dB")]
    if channels > 1:
        rows.append(("by channel", f"{', '.join(f'{snr:.2f}' for snr in result.channel_snrs)} dB"))
    if second := result.worst_second:
        rows.append(("worst second", _place(second, channels)))
    if band := result.worst_band:
        rows.append(
            ("worst band", f"{_place(band, channels)}, {band.low:.0f} to {band.high:.0f} Hz")
        )
    return rows + [(_SCORE_NAMES[name], f"{score:.3f}") for name, score in result.scores.items()]


def _place(worst: Any, channels: int) -> str:
    channel = f" of channel {worst.channel + 1}" if channels > 1 else ""
    return f"{worst.snr:.2f} dB at {worst.start:.2f} to {worst.end:.2f} s{channel}"


def _plain(value: Any) -> Any:
    """As JSON holds it: named tuples become objects, and what is not finite becomes null."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
