"""`flexq encode` and `flexq decode`."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from flexq.bitstream.header import LAWS, MAX_RATE, MIN_RATE, MODEL_MODES
from flexq.cli import options
from flexq.codec.settings import EFFORTS, Settings
from flexq.errors import UsageError
from flexq.files import tagging
from flexq.files.endings import OUTPUT_FORMATS, STREAM, ending_of, is_audio
from flexq.quantization.constants import CRITERIA

_inputs = click.argument("inputs", metavar="IN...", nargs=-1, required=True)
_output = click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="A file, a folder or -. Default: beside each input file, or standard output for -.",
)
_copy_rest = click.option(
    "--copy-rest",
    is_flag=True,
    help="Copy a folder's other files too. encode also copies those that no stream holds whole.",
)
_rate = click.option(
    "--rate", type=click.IntRange(MIN_RATE, MAX_RATE), metavar="HZ", help="Resample to this rate."
)
_mono = click.option("--mono", is_flag=True, help="Take the mean of the channels.")
_channel = click.option(
    "--channel", type=click.IntRange(1), metavar="N", help="Take one channel, counted from 1."
)


@click.command()
@_inputs
@_output
@click.option("--quality", type=float, metavar="Q", help="From 0 to 10. Default: 5.")
@click.option("--bitrate", type=float, metavar="KBPS", help="kb/s of the whole file.")
@click.option(
    "--effort",
    type=click.Choice(EFFORTS),
    help="How long vbr searches for the best sound. best is much slower. Default: normal.",
)
@click.option("--snr", type=float, metavar="DB", help="A floor on each channel's SNR.")
@click.option("--band-snr", type=float, metavar="DB", help="A floor in every band and half second.")
@click.option("--lossless", is_flag=True, help="Keep every sample, and a WAV file's every byte.")
@click.option(
    "--mode",
    type=click.Choice(MODEL_MODES),
    help="vbr varies its rate, cbr has packets of one size, and ce and cr are the paper's codecs. "
    "Default: vbr.",
)
@click.option("--criterion", type=click.Choice(CRITERIA), help="How ce and cr pick a pattern.")
@_rate
@_mono
@_channel
@options.model
@click.option("--salvage", is_flag=True, help="Take all the audio that a damaged input has.")
@click.option("--tag", "tags", multiple=True, metavar="NAME=VALUE", help="NAME= removes a tag.")
@_copy_rest
@options.max_samples
@options.jobs
@options.force
@options.scheduler
def encode(
    quality: float | None,
    bitrate: float | None,
    effort: str | None,
    snr: float | None,
    band_snr: float | None,
    lossless: bool,
    mode: str | None,
    criterion: str | None,
    salvage: bool,
    tags: tuple[str, ...],
    **rest: Any,
) -> None:
    """Code audio as .fxq streams.

    IN is an audio file, a stream, a folder or - for standard input. Use --quality or --bitrate to
    code for the ear, --snr to keep the waveform, --band-snr to keep faint sounds too, or
    --lossless. With none of these, the quality is 5.
    """
    settings: dict[str, Any] = {
        "quality": quality,
        "bitrate": bitrate,
        "effort": effort,
        "snr": snr,
        "band_snr": band_snr,
        "lossless": lossless,
        "mode": mode,
        "criterion": criterion,
    }
    Settings(**settings)
    if rest["model"] and (lossless or band_snr is not None):
        raise UsageError("--lossless and --band-snr use no model")
    settings |= {"salvage": salvage, "max_samples": rest.pop("max_samples")}
    _convert("encode", {**settings, "tags": tagging.parse(tags)}, **rest)


@click.command()
@_inputs
@_output
@click.option("--format", type=click.Choice(OUTPUT_FORMATS), help="Default: OUT's ending, or wav.")
@click.option(
    "--law",
    type=click.Choice((*LAWS, "source")),
    help="Write WAV as a telephone does. With source, calls come back as they went in.",
)
@options.start
@options.duration
@_rate
@_mono
@_channel
@_copy_rest
@options.model
@click.option("--salvage", is_flag=True, help="Conceal and report damage, and do not stop at it.")
@options.max_samples
@options.jobs
@options.force
@options.scheduler
def decode(**given: Any) -> None:
    """Turn .fxq streams back into audio.

    IN is a file, a folder or - for standard input.
    """
    names = ("format", "law", "start", "duration", "salvage", "max_samples")
    if given["law"] and given["format"] not in (None, "wav"):
        raise UsageError("--law is for WAV")
    _convert("decode", {name: given.pop(name) for name in names}, **given)


def _convert(
    action: str,
    settings: dict[str, Any],
    inputs: tuple[str, ...],
    output: str | None,
    model: Path | None,
    jobs: int,
    force: bool,
    scheduler: str | None,
    copy_rest: bool,
    **remix: Any,
) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # --jobs alone decides the cores in use
    settings |= {"model": model, **remix}
    if remix["mono"] and remix["channel"]:
        raise UsageError("give --mono or --channel, not both")
    into_folder = output is not None and options.is_folder(output)
    is_one = len(inputs) == 1 and not into_folder and not options.is_folder(inputs[0])
    if copy_rest and (is_one or output is None):
        raise UsageError("--copy-rest copies files into a folder, so it needs one after -o")
    if is_one:
        from flexq.cli.live import listening

        if scheduler is not None:
            raise UsageError("--scheduler shares out files, so it needs a folder or several inputs")
        is_recorded = action == "encode"
        with listening(options.source(inputs[0])) if is_recorded else nullcontext() as live:
            from flexq.cli.one_file import convert_one  # slow, so a recorder is heard first

            convert_one(action, settings, inputs[0], output, jobs, force, live)
    else:
        from flexq.cli.many_files import convert_many

        if options.PIPE in (*inputs, output):
            raise UsageError("- stands for one file, and does not go with folders or other inputs")
        if output and not into_folder and (is_audio(output) or ending_of(Path(output)) == STREAM):
            raise UsageError(
                f"{output}: names one file, but each input gets a file of its own; "
                f"to make a folder of that name, write {output}/"
            )
        folder = None if output is None else Path(output)
        paths = list(map(Path, inputs))
        convert_many(action, settings, paths, folder, jobs, force, scheduler, copy_rest)
