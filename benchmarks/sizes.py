"""How the commands grow, from a clip of 0.3 s to 10 hours and from 1 file to 50,000.

Each runs on ever larger input, until the next run would take more CPU time than is allowed. The
figure for the full size is then extrapolated from the last two. This needs Linux, a warm kernel
cache, the extras serve and mount, and FUSE.
"""

import json
import math
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import click
import numpy as np
import soundfile

import flexq
from benchmarks import markdown
from benchmarks.mending import SPEECH, Cost, cost, damage
from benchmarks.opening import repeated, running

RATE, CLIP = 16000, 0.3
SECONDS, FILES = (CLIP, 9, 72, 576, 4500, 36_000), (1, 100, 800, 6250, 50_000)
# A word in capitals stands for an input of the size in question, which `_input` makes.
COMMANDS = (
    *("encode WAV", "encode WAV --quality 3", "encode WAV --snr 30", "encode WAV --rate 8000"),
    *(f"encode WAV --effort {effort}" for effort in ("fast", "normal", "best")),
    *("encode STEREO --mono", "encode STEREO --channel 2", "encode STREAM --bitrate 8"),
    *("decode STREAM", "decode STREAM --rate 48000", "decode STEREOSTREAM --mono"),
    *("decode STEREOSTREAM --channel 2", "verify CODED --against WAV"),
    *("serve STREAM", "mount STREAM"),
)
OF_ONE_FILE = (
    *("mute STREAM 0.1-0.2", "mute STREAM every-2-minutes"),
    *("repair DAMAGED", "repair DAMAGED --from STREAM"),
    *("listen WAV", "listen WAV STREAM", "reference STREAM out.wav"),
)
_CALLS = 30


@cache
def _samples(channels: int) -> np.ndarray:
    speech = soundfile.read(SPEECH, dtype="int16")[0][RATE:]
    return np.stack([speech, speech[::-1]][:channels], axis=1)


def _input(kind: str, seconds: float, files: int) -> Path:
    """A file, or a folder of so many `files` if that is not 0. The inputs lie in the cwd."""
    is_wav, samples = kind in ("WAV", "STEREO"), _samples(1 + kind.startswith("STEREO"))
    folder = Path(f"{kind}-{seconds}-{files}")
    path = folder / ("0.wav" if is_wav else "0.fxq")
    if not folder.exists():
        folder.mkdir()
        if files:
            data = _input(kind, seconds, 0).read_bytes()
            for number in range(files):
                path.with_stem(str(number)).write_bytes(data)
        elif is_wav:
            frames = round(seconds * RATE)
            with soundfile.SoundFile(path, "w", RATE, samples.shape[1]) as file:
                for at in range(0, frames, len(samples)):
                    file.write(samples[: frames - at])
        elif kind == "DAMAGED":
            shutil.copy(_input("STREAM", seconds, 0), path)
            damage(path, 0.98 if seconds == CLIP else 0.5)  # the clip must keep its one block
        elif kind == "CODED" or seconds == CLIP:
            wav = _input("STEREO" if samples.shape[1] == 2 else "WAV", seconds, 0)
            flexq.convert(wav, path, effort="fast")
        else:
            repeated(flexq.encode(samples, RATE), seconds, path)
    return folder if files else path


def _run(command: str, seconds: float, files: int) -> Cost:
    ranges = " ".join(f"{at}.1-{at}.2" for at in range(0, math.ceil(seconds), 120))
    command = command.replace("every-2-minutes", ranges)
    name, *words = (_input(w, seconds, files) if w.isupper() else w for w in command.split())
    if name in ("serve", "mount", "listen"):
        return _visit(str(name), words, files)
    if name == "reference":
        Path("out.wav").unlink(missing_ok=True)
        return cost(*words, module="reference")
    output = "out" if files else "out.wav" if name == "decode" else "out.fxq"
    shutil.rmtree("out", ignore_errors=True)
    words += [] if name in ("mute", "repair") else ["--jobs", "1"]
    return cost(name, *words, "--quiet", *([] if name == "verify" else ["-o", output, "--force"]))


def _visit(name: str, words: list[Any], files: int) -> Cost:
    """What a server has spent once it has listed its folder and given the first sound."""
    if name != "listen" and not files:
        words = [words[0].parent]
    Path("place").mkdir(exist_ok=True)
    more = {"serve": ["--quiet"], "mount": ["place"], "listen": ["--quiet", "--no-browser"]}[name]
    with running(name, *words, *more) as (pid, url):
        if name == "mount":
            assert all(path.stat().st_size for path in Path("place").iterdir())
            soundfile.read("place/0.wav", frames=RATE)
        elif name == "serve":
            json.load(urlopen(f"{url}?list"))
            urlopen(f"{url}0.wav").read(2 * RATE)
        else:
            urlopen(f"{url}excerpt/1?start=0&channel=0").read()
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return Cost(sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024)


def _row(command: str, run: Callable[[Any], Cost], sizes: Sequence[float], most: float) -> str:
    run(sizes[0])  # which may compile
    costs = [run(size) for size in sizes[:2]]
    while True:
        (before, last), (small, large) = costs[-2:], sizes[len(costs) - 2 : len(costs)]
        slope = max(last.seconds - before.seconds, 0) / (large - small)
        if large == sizes[-1] or last.seconds + slope * (sizes[len(costs)] - large) > most:
            break
        costs.append(run(sizes[len(costs)]))
    rest = slope * (sizes[-1] - large)
    whole = "measured" if large == sizes[-1] else f"about {last.seconds + rest:,.0f}"
    cells = [f"`{command}`", str(costs[0]), f"{small:g}: {before}", f"{large:g}: {last}", whole]
    return markdown.line(cells)


def _calls() -> list[list[str]]:
    """The CPU time of each function on the clip, in a process that has called it before."""
    wav, stereo, stream = (_input(kind, CLIP, 0) for kind in ("WAV", "STEREO", "STREAM"))
    encode = partial(flexq.encode, soundfile.read(wav, dtype="int16")[0], RATE)
    calls: dict[str, Callable[[], object]] = {
        "encode()": encode,
        "encode(quality=3)": partial(encode, quality=3),
        "encode(snr=30)": partial(encode, snr=30),
        **{f"encode(effort={e!r})": partial(encode, effort=e) for e in ("fast", "normal", "best")},
        "read()": partial(flexq.read, stream),
        "open_wav().read()": lambda: flexq.open_wav(stream).read(),
        "convert(wav, stream)": lambda: flexq.convert(wav, BytesIO()),
        "convert(wav, stream, rate=8000)": lambda: flexq.convert(wav, BytesIO(), rate=8000),
        "convert(wav, stream, mono=True)": lambda: flexq.convert(stereo, BytesIO(), mono=True),
        "convert(stream, stream)": lambda: flexq.convert(stream, BytesIO(), quality=3),
        "convert(stream, wav)": lambda: flexq.convert(stream, BytesIO()),
        "convert(stream, wav, rate=48000)": lambda: flexq.convert(stream, BytesIO(), rate=48000),
    }
    rows = []
    for name, call in calls.items():
        call()
        began = time.process_time()
        for _ in range(_CALLS):
            call()
        rows.append([f"`{name}`", f"{1000 * (time.process_time() - began) / _CALLS:.2f}"])
    return rows


@click.command(help=__doc__)
@click.option("--most", default=60.0, help="CPU seconds for one run.")
@click.option("--only", default="", help="A regular expression for rows, as in 'files: verify'.")
def main(most: float, only: str) -> None:
    def table(unit: str, whole: str, sizes: Sequence[float], commands: Sequence[str]) -> None:
        titles = ["Command", f"{sizes[0]} {unit}", *[f"So many {unit}"] * 2, f"{whole}, in s"]
        click.echo(markdown.table(titles, []).rstrip())
        for command in (each for each in commands if re.search(only, f"{whole}: {each}")):
            by_files = partial(_run, command, CLIP)
            run = by_files if sizes is FILES else partial(_run, command, files=0)
            click.echo(_row(command, run, sizes, most))
        click.echo()

    click.echo(f"CPU time and peak memory for 16 kHz speech; {markdown.machine()}\n")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # for the reference decoder
        click.echo(markdown.table(["On the clip", "ms"], _calls()))
        table("s", "10 hours", SECONDS, COMMANDS + OF_ONE_FILE)
        table("files", "50,000 files", FILES, COMMANDS)


if __name__ == "__main__":
    main()
