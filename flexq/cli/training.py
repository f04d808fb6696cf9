"""`flexq train`."""

from pathlib import Path
from typing import Any

import click

import flexq
from flexq.cli import options
from flexq.cli.terminal import announce_compiling, progress_bar, say
from flexq.errors import UsageError
from flexq.quantization.constants import TRAINING_CRITERIA


@click.command()
@click.argument("corpus", type=options.FILE)
@click.option("-o", "--output", type=options.FILE, metavar="MODEL", required=True, help="An .fxm.")
@click.option("--rate", type=int, metavar="HZ", help="Resample to this. Default: the corpus's.")
@click.option("--patterns", type=int, metavar="Q", help="Size of the dictionary. Default: 64.")
@click.option("--shape", type=float, metavar="NU", help="From 0.5 to 2; 1 is Laplace, 2 Gauss.")
@click.option("--frame", type=int, metavar="K", help="Coefficients in a frame.")
@click.option(
    "--criterion",
    type=click.Choice(TRAINING_CRITERIA),
    help="What the dictionary is trained to minimise. Default: ml.",
)
@click.option("--networks", is_flag=True, help="Also train what modes vbr and cbr need.")
@click.option("--seed", type=int, metavar="N", help="Default: 0.")
@options.force
@options.scheduler
def train(corpus: Path, output: Path, **settings: Any) -> None:
    """Train a model on the audio under the folder CORPUS."""
    from flexq.files.endings import is_audio

    if is_audio(output):
        raise UsageError(f"{output}: train writes a model, which ends in .fxm")
    announce_compiling()
    bars: dict[str, Any] = {}

    def show(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            close()
            bars[stage] = progress_bar(desc=stage, total=total)
        bars[stage].total = total
        bars[stage].update(done - bars[stage].n)

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    given = {name: value for name, value in settings.items() if value is not None}
    try:
        model = flexq.train(corpus, output, progress=show, **given)
    finally:
        close()
    say(f"wrote {output}: model {model.hash.hex()} for {model.rate} Hz, {len(model.data)} bytes")
