"""`flexq compare`."""

from pathlib import Path
from typing import Any

import click

import flexq
from flexq.bitstream.records import MAGIC
from flexq.cli import options
from flexq.cli.inspection import show
from flexq.cli.terminal import announce_compiling, say
from flexq.errors import AudioError, FlexqError
from flexq.files.atomic import file_errors, refuse_existing

_SCORE_NAMES = {"pesq": "PESQ", "visqol": "ViSQOL", "stoi": "STOI"}


@click.command()
@click.argument("original", type=options.FILE)
@click.argument("coded", type=options.FILE)
@click.option("--plot", type=options.FILE, metavar="PNG", help="Draw both and their difference.")
@options.model
@options.force
def compare(
    original: Path, coded: Path, plot: Path | None, model: Path | None, force: bool
) -> None:
    """Measure a stream, or any audio file, against its original.

    Perceptual scores and --plot need the metrics extra.
    """
    from flexq import metrics
    from flexq.files.jobs.folders import refuse_replacing

    if plot is not None:
        refuse_replacing(filter(None, [original, coded, model]), [plot])
        if not force:
            refuse_existing(plot)
    announce_compiling()
    (first, rate), (second, coded_rate) = _load(original, model), _load(coded, model)
    if (first.shape, rate) != (second.shape, coded_rate):
        raise AudioError(
            f"{original} has {_size(first, rate)}, but {coded} has {_size(second, coded_rate)}"
        )
    if not len(first):
        raise AudioError(f"{original}: there are no samples to compare")
    rows: list[tuple[str, object]] = [
        ("bitrate", f"{8 * coded.stat().st_size * rate / len(first) / 1000:.2f} kb/s"),
        ("SNR", f"{metrics.snr(first, second):.2f} dB"),
    ]
    if first.shape[1] > 1:
        each = ", ".join(f"{snr:.2f}" for snr in metrics.channel_snrs(first, second))
        rows.append(("by channel", f"{each} dB"))
    if second_at := metrics.worst_second(first, second, rate):
        rows.append(("worst second", _place(second_at, first.shape[1])))
    if band_at := metrics.worst_band(first, second, rate):
        hertz = f"{band_at.low:.0f} to {band_at.high:.0f} Hz"
        rows.append(("worst band", f"{_place(band_at, first.shape[1])}, {hertz}"))
    try:
        scores = metrics.perceptual_scores(first, second, rate)
        rows += [(_SCORE_NAMES[name], f"{score:.3f}") for name, score in scores.items()]
    except FlexqError as error:
        say(f"flexq: {error}")
    show(rows)
    if plot is not None:
        from flexq.cli.spectrograms import draw

        draw(first, second, rate, (original.name, coded.name), plot, force)


def _load(path: Path, model: Path | None) -> tuple[Any, int]:
    """Samples (frames, channels) and rate of a stream or an audio file."""
    import numpy as np

    from flexq.files.audio.reader import AudioReader

    with file_errors(path), path.open("rb") as file:
        is_stream = file.read(len(MAGIC)) == MAGIC
    if is_stream:
        samples, rate = flexq.read(path, model=model)
        return samples[:, None] if samples.ndim == 1 else samples, rate
    with AudioReader(path) as audio:
        is_wide = audio.coding in ("int32", "float64")
        nothing = np.zeros((0, audio.channels), np.float32)
        return np.concatenate(
            [nothing, *audio.blocks(np.float64 if is_wide else np.float32)]
        ), audio.rate


def _place(worst: Any, channels: int) -> str:
    channel = f" of channel {worst.channel + 1}" if channels > 1 else ""
    return f"{worst.snr:.2f} dB at {worst.start:.2f} to {worst.end:.2f} s{channel}"


def _size(samples: Any, rate: int) -> str:
    return f"{len(samples)} frames of {samples.shape[1]} channel(s) at {rate} Hz"
