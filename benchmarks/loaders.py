"""A corpus's size, and the random crops that one core reads from it, beside FLAC and Opus."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import soundfile

import flexq
from benchmarks import clips, markdown

_OPUS_KBPS = 24
_OPUS_LEVEL = 1 - (_OPUS_KBPS - 6) / 250  # libsndfile spreads its levels over 256 to 6 kb/s
_OPUS = {"format": "OGG", "subtype": "OPUS", "compression_level": _OPUS_LEVEL}
OPUS, DEFAULT = f"Opus, {_OPUS_KBPS} kb/s", "flexq, default"
CODECS: dict[str, tuple[Callable[..., None], Callable[..., Any]]] = {
    "FLAC": (partial(soundfile.write, format="FLAC"), soundfile.SoundFile),
    OPUS: (partial(soundfile.write, **_OPUS), soundfile.SoundFile),
    DEFAULT: (flexq.write, flexq.open),
    "flexq, `--bitrate 12`": (partial(flexq.write, bitrate=12), flexq.open),
    "flexq, `--mode ce`": (partial(flexq.write, mode="ce"), flexq.open),
    "flexq, `--lossless`": (partial(flexq.write, lossless=True), flexq.open),
}


def crops_a_second(paths: list[Path], open_file: Callable[..., Any], seconds: float) -> float:
    """Each crop opens a file, seeks and reads, as a loader does. The best of three passes."""
    rng, times = np.random.default_rng(0), []
    for _ in range(3):
        began = time.process_time()
        for path in paths:
            with open_file(path) as file:
                length = min(round(seconds * file.samplerate), file.frames)
                file.seek(int(rng.integers(file.frames - length + 1)))
                assert len(file.read(length, "float32")) == length
        times.append(time.process_time() - began)
    return len(paths) / min(times)


@click.command(help=__doc__)
@click.argument("corpus", type=clips.FOLDER)
@click.option("--seconds", type=float, multiple=True, default=(1, 4), help="A crop's length.")
def main(corpus: Path, seconds: tuple[float, ...]) -> None:
    audio, rows = clips.load(corpus), []
    duration = sum(clip.seconds for clip in audio)
    for name, (write, open_file) in CODECS.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, str(number)) for number in range(len(audio))]
            for path, clip in zip(paths, audio, strict=True):
                write(path, clip.pcm, clip.rate)
            size = sum(path.stat().st_size for path in paths)
            speeds = [crops_a_second(paths, open_file, length) for length in seconds]
        sizes = [markdown.number(size / duration / 125, 1), f"{size / duration * 3.6e-3:.1f}"]
        rows.append([name, *sizes, *(markdown.number(speed, 0) for speed in speeds)])
    header = ["", "kb/s", "GB for 1,000 hours", *(f"Crops of {s:g} s a second" for s in seconds)]
    click.echo(f"{len(audio)} files, {duration / 60:.1f} minutes; {markdown.machine()}\n")
    click.echo(markdown.table(header, rows))


if __name__ == "__main__":
    main()
