"""Times `mute`, `repair` and the reference decoder: `python -m benchmarks.mending`."""

import shutil
import subprocess
import sys
import tempfile
import time
from io import BytesIO
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import click
import soundfile

import flexq
from benchmarks import markdown
from flexq.bitstream.stored import StoredStream
from flexq.bitstream.writer import wrapped
from reference.__main__ import convert

SPEECH = Path(__file__).parents[1] / "samples" / "speech.flac"
KINDS: dict[str, dict[str, Any]] = {
    "default": {},
    "--snr 25": {"snr": 25},
    "--mode cbr": {"mode": "cbr"},
    "--mode ce": {"mode": "ce"},
    "--mode cr": {"mode": "cr"},
    "--band-snr 20": {"band_snr": 20},
    "--lossless": {"lossless": True},
}
# A small process starts the command, as a child's peak memory counts that of its parent.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    """CPU time and peak memory."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def _write_long(path: Path, clip: bytes, hours: float) -> None:
    """A stream that repeats the whole blocks of another."""
    stream = StoredStream(BytesIO(clip))
    size = stream.header.block_length
    blocks = [(b.payload, size) for b in stream.blocks(range(1000)) if b.length == size]
    coded = islice(cycle(blocks), round(3600 * hours * stream.header.rate / size))
    with path.open("wb") as file:
        file.writelines(wrapped(stream.header, coded))


def damage(path: Path, share: float) -> None:
    with path.open("r+b") as file:
        file.seek(int(share * path.stat().st_size))
        file.write(b"rot")


def cost(*arguments: object, module: str = "flexq") -> Cost:
    """Of a command."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", module, *map(str, arguments)]
    return Cost(*map(float, subprocess.check_output(command).split()))


def _long_rows(folder: Path, kind: str, clip: bytes, hours: float) -> list[str]:
    first, second, output = (folder / f"{name}.fxq" for name in "abc")
    _write_long(first, clip, hours)
    shutil.copy(first, second)
    writing = "-o", output, "--force", "--quiet"
    costs = [cost("mute", first, "1:05-1:12.5", "4:00-5:30", *writing)]
    damage(first, 0.3)
    damage(second, 0.6)
    costs += [cost("repair", first, *writing), cost("repair", first, "--from", second, *writing)]
    return [kind, f"{hours:g}", f"{first.stat().st_size / 1e6:.0f}", *map(str, costs)]


@click.command()
@click.option("--hours", type=float, multiple=True, default=[1, 10], help="Of the long streams.")
def main(hours: tuple[float, ...]) -> None:
    """Print the costs for 16 kHz mono speech. It needs Linux, and a warm kernel cache."""
    samples, rate = soundfile.read(SPEECH, dtype="int16")
    clips = {kind: flexq.encode(samples, rate, **options) for kind, options in KINDS.items()}
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        for kind in "default", "--lossless":
            rows += [_long_rows(folder, kind, clips[kind], length) for length in hours]
        columns = ["Stream", "Hours", "MB", "`mute`", "`repair`", "`repair --from`"]
        click.echo(markdown.table(columns, rows))
        rows = []
        for number, (kind, clip) in enumerate(clips.items()):
            (folder / "clip.fxq").write_bytes(clip)
            start = time.process_time()
            convert(folder / "clip.fxq", folder / f"{number}.wav", [])
            rows.append([kind, f"{(time.process_time() - start) * rate / len(samples):.2f}"])
        click.echo(markdown.table(["Stream", "The reference's CPU seconds for a second"], rows))
    click.echo(markdown.machine())


if __name__ == "__main__":
    main()
