"""`flexq train`."""

import math
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import flexq
from flexq.cli import options
from flexq.cli.compiling import announce_compiling
from flexq.cli.terminal import STOP_REQUESTS, printable, progress_bar, remark, show
from flexq.errors import UsageError
from flexq.quantization.constants import TRAINING_CRITERIA

if TYPE_CHECKING:
    from flexq.training.verdict import Verdict

_TICK_SECONDS = 5


@click.command(short_help="Train a model on your own audio.")
@click.argument("corpus", nargs=-1, required=True, type=options.FILE)
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="MODEL",
    required=True,
    help="The model file to write, which ends in .fxm.",
)
@click.option("--rate", type=int, metavar="HZ", help="Resample to this. Default: the corpus's.")
@click.option("--patterns", type=int, metavar="Q", help="Size of the dictionary. Default: 64.")
@click.option(
    "--shape",
    type=float,
    metavar="NU",
    help="From 0.5 to 2; 1 is Laplace, 2 Gauss. Default: by the criterion.",
)
@click.option("--frame", type=int, metavar="K", help="Coefficients in a frame. Default: 128.")
@click.option(
    "--criterion",
    type=click.Choice(TRAINING_CRITERIA),
    help="What the dictionary is trained to minimise. Default: ml.",
)
@click.option("--networks", is_flag=True, help="Also train what modes vbr and cbr need.")
@click.option("--seed", type=int, metavar="N", help="Default: 0.")
@options.force
@options.scheduler
def train(corpus: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Train a model on CORPUS: audio files, streams, or folders of them.

    Some of the audio is held back, to tell whether the model needs fewer bits than those built in.
    """
    from flexq.files.endings import STREAM, ending_of, is_audio

    if is_audio(output) or ending_of(output) == STREAM:
        raise UsageError(f"{output}: train writes a model, which ends in .fxm")
    announce_compiling()
    given = {name: value for name, value in settings.items() if value is not None}
    verdicts: list[Verdict] = []
    with _bars() as show_progress, _leaving_at_once() if given["networks"] else nullcontext():
        model = flexq.train(corpus, output, progress=show_progress, report=verdicts.append, **given)
    remark(f"wrote {output}: model {model.hash.hex()} for {model.rate} Hz, {len(model.data)} bytes")
    _tell(verdicts[0], corpus, output, len(model.data))


def _tell(verdict: Verdict, corpus: tuple[Path, ...], output: Path, model_bytes: int) -> None:
    if not verdict.trials:
        click.echo("There is too little audio to hold any back, so the model was not measured.")
        return
    click.echo(f"For an SNR of {verdict.snr} dB, on {verdict.seconds:.1f} s that were held back:")
    names = {True: output, False: "built-in"}
    show([(f"  {names[t.is_new]}", f"mode {t.mode}", f"{t.kbps:.2f} kb/s") for t in verdict.trials])
    new, usual = (next(t for t in verdict.trials if t.is_new == is_new) for is_new in (True, False))
    best, change = verdict.trials[0], abs(new.kbps / usual.kbps - 1)
    if best.is_new:
        minutes = math.ceil(8 * model_bytes / (1000 * (usual.kbps - new.kbps)) / 60)
        click.echo(
            f"Training paid: the new model needs {change:.1%} fewer bits. "
            f"That makes up for its own size within {minutes:,} min of audio."
        )
    else:
        click.echo(f"Training did not pay: the new model needs {change:.1%} more bits.")
    words = ["flexq", "encode", *corpus, "-o", "coded/", "--snr", verdict.snr]
    words += ["--model", output] * best.is_new + ["--mode", "ce"] * (best.mode == "ce")
    click.echo(printable(f"Best for this audio: {shlex.join(map(str, words))}"))


@contextmanager
def _bars() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage in turn. Its clock goes on while a long step reports nothing."""
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # its usual one is a semaphore, which a sudden exit leaks
    bars: dict[str, Any] = {}
    ended = threading.Event()

    def show_progress(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            close()
            bars[stage] = progress_bar(desc=stage, total=total)
        bars[stage].total = total
        bars[stage].update(done - bars[stage].n)

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def tick() -> None:
        while not ended.wait(_TICK_SECONDS):
            for bar in list(bars.values()):
                bar.refresh()

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield show_progress
    finally:
        ended.set()
        close()


@contextmanager
def _leaving_at_once() -> Iterator[None]:
    """Answer a request to stop without unwinding.

    JAX compiles in threads of its own, which crash if Python shuts down around them.
    """
    from flexq.files.atomic import unfinished_removed

    def leave(*_: object) -> None:
        with unfinished_removed(), suppress(OSError):
            line = "flexq: stopped; the same command goes on from the last finished round\n"
            os.write(sys.stderr.fileno(), ("\n" * sys.stderr.isatty() + line).encode())
        os._exit(1)

    requests = [r for r in STOP_REQUESTS if signal.getsignal(r) is signal.default_int_handler]
    for request in requests:
        signal.signal(request, leave)
    try:
        yield
    finally:
        for request in requests:
            signal.signal(request, signal.default_int_handler)
