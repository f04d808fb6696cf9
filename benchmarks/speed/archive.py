"""Hours of audio: peak memory through pipes, and the time to read one second from the middle."""

import statistics
import subprocess
import sys
import time
import wave
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import flexq
from benchmarks.clips import Pcm
from benchmarks.markdown import line, number
from benchmarks.speed import command
from benchmarks.speed.material import SPEECH, Material
from flexq.errors import FlexqError

HEADER = (
    "Hours",
    "`encode -` (s)",
    "Peak (MB)",
    "`decode -o -` (s)",
    "Peak (MB)",
    "`read` of 1 s, first (ms)",
    "Median (ms)",
)
READS = 9

# A child starts out with its parent's peak memory, so a small process stands in between.
_WATCH = """
import pathlib, resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
pathlib.Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)
"""


def rows(material: Material, mode: str, hours: Sequence[float], folder: Path) -> Iterator[str]:
    """Wall time and peak resident memory with the default number of jobs and cached kernels."""
    clip = material.pieces(5, 1)[0]
    flexq.write(folder / "clip.fxq", clip, SPEECH.rate, **SPEECH.settings(mode))
    flexq.read(folder / "clip.fxq", start=2, duration=1)
    minutes = material.pieces(60, 10)
    for index, length in enumerate(hours):
        pieces = [minutes[i % len(minutes)] for i in range(max(1, round(60 * length)))]
        yield _row(pieces, mode, folder / f"{index}.fxq")


def _row(pieces: Sequence[Pcm], mode: str, coded: Path) -> str:
    def write(process: Any) -> None:
        # If the command stops early, its own message says more than the broken pipe.
        with suppress(OSError), process.stdin, wave.open(process.stdin, "wb") as wav:
            wav.setparams((1, 2, SPEECH.rate, sum(map(len, pieces)), "NONE", ""))
            for piece in pieces:
                wav.writeframesraw(piece.tobytes())

    def read(process: Any) -> None:
        size = sum(map(len, iter(lambda: process.stdout.read(1 << 20), b"")))
        if size < sum(piece.nbytes for piece in pieces) and not process.wait():
            raise FlexqError(f"decoding gave only {size} bytes")

    settings = command.flags(SPEECH.settings(mode))
    encode = _piped(["encode", "-", "-o", coded, *settings], write, coded.parent)
    decode = _piped(["decode", coded, "-o", "-"], read, coded.parent)
    middle = 30 * len(pieces)
    reads = [_read_milliseconds(coded, middle + 2.3 * index) for index in range(READS)]
    figures = *encode, *decode, reads[0], statistics.median(reads)
    return line([f"{len(pieces) / 60:.3g}", *(number(figure, 1) for figure in figures)])


def _piped(arguments: list[Any], serve: Callable[[Any], None], folder: Path) -> tuple[float, float]:
    """Wall seconds and peak megabytes of a command, while `serve` works its pipes."""
    peak, messages = folder / "peak", folder / "messages"
    watched: list[Any] = [sys.executable, "-c", _WATCH, peak, command.FLEXQ, *arguments]
    start = time.perf_counter()
    with (
        messages.open("wb") as stderr,
        subprocess.Popen(
            watched, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr
        ) as process,
    ):
        serve(process)
    seconds = time.perf_counter() - start
    command.check(process.returncode, messages.read_bytes())
    return seconds, int(peak.read_text()) * 1024 / 1e6  # Linux counts KiB


def _read_milliseconds(path: Path, start: float) -> float:
    begin = time.perf_counter()
    flexq.read(path, start=start, duration=1)
    return 1000 * (time.perf_counter() - begin)
