"""How fast `open_wav`, `serve` and `mount` give a long recording, and in how much memory.

CLIP is an audio file, which is coded by default and repeated for 10 hours. This needs the extras
serve and mount, and FUSE.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import urlopen

import click
import numpy as np
import soundfile

import flexq
from benchmarks import markdown
from flexq.bitstream.reader import StreamReader
from flexq.bitstream.writer import StreamWriter
from flexq.codec.threads import cores
from flexq.files.convert import decode_file

HOURS, LISTENERS = 10, 20
_SEEKS, _PASSES = 30, 3
_WHOLE_SAMPLES = 15_000_000  # in the stream that is read whole
_HEARD_BYTES = 8 << 20  # by each listener
_PIECE = 1 << 17

type Row = list[str]


def repeated(stream: bytes, seconds: float, path: Path) -> None:
    """Write a stream's whole blocks again and again, which is far quicker than coding as much."""
    reader = StreamReader()
    blocks, header = reader.push(stream), reader.finish()
    payloads = [block.payload for block in blocks if block.length == header.block_length]
    writer, count = StreamWriter(header), round(seconds * header.rate / header.block_length)
    with path.open("wb") as file:
        file.write(writer.start(payloads))
        for payload in islice(cycle(payloads), count):
            file.write(writer.block(payload, header.block_length))
        file.write(writer.end())


@contextmanager
def running(*arguments: object) -> Iterator[tuple[int, str]]:
    """A flexq command's process number, and the first line that it prints."""
    command = [sys.executable, "-m", "flexq", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            assert process.stdout is not None
            yield process.pid, process.stdout.readline().decode().strip()
        finally:
            process.terminate()


def from_file(opener: Callable[[], Any], at: int = 0) -> Any:
    file = opener()
    file.seek(at)
    return file


def from_url(url: str, at: int = 0) -> Any:
    """Without urlopen, whose first call takes longer than the server does."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    connection.request("GET", parts.path, headers={"Range": f"bytes={at}-", "Connection": "close"})
    response = connection.getresponse()
    assert response.status == 206
    return response


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def first_bytes(name: str, open_at: Callable[[int], Any], size: int) -> Row:
    """Each try opens the file anew, and reads one byte at a random place in its middle half."""
    times = []
    for at in np.random.default_rng(0).integers(size // 4, 3 * size // 4, _SEEKS):
        began = time.perf_counter()
        with open_at(int(at)) as file:
            assert file.read(1)
            times.append(1000 * (time.perf_counter() - began))
        time.sleep(0.3)  # for what was being read ahead
    figures = f"{statistics.median(times):.1f} ms; first {times[0]:.0f}, worst {max(times):.0f}"
    return [f"First byte from the middle of {HOURS} hours, {name}", figures, "50 ms"]


def whole_read(name: str, open_at: Callable[[int], Any], stream: Path, jobs: int) -> Row:
    """Beside what `flexq decode` does once it has started, without a disk. Best of some passes."""

    def read() -> None:
        with open_at(0) as file:
            while file.read(_PIECE):
                pass

    decode = partial(decode_file, stream, "/dev/null", {"jobs": jobs})
    ours, theirs = np.min([(timed(read), timed(decode)) for _ in range(_PASSES)], axis=0)
    return [f"Whole read, {name}, over `decode --jobs {jobs}`", f"{ours / theirs:.2f}", "1.2"]


def listeners(pid: int, url: str, size: int) -> Row:
    """All have a response open at once, and read as fast as they can, each at its own place."""
    together = threading.Barrier(LISTENERS)

    def listen(number: int) -> None:
        with from_url(url, number * size // LISTENERS) as response:
            together.wait()
            for _ in range(_HEARD_BYTES // _PIECE):
                assert len(response.read(_PIECE)) == _PIECE
            together.wait()

    with ThreadPoolExecutor(LISTENERS) as pool:
        list(pool.map(listen, range(LISTENERS)))
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return [
        f"The server's peak memory, {LISTENERS} listeners",
        f"{int(peak) * 1.024e-3:.0f} MB",
        "400 MB",
    ]


def large_folder(folder: Path, url: str, files: int) -> list[Row]:
    """The files are short and tagged, and all lie in one folder."""
    stream = flexq.encode(np.zeros(16000), 16000, metadata=flexq.Metadata({"title": "Refund"}))
    folder.mkdir()
    for number in range(files):
        (folder / f"call-{number}.fxq").write_bytes(stream)
    time.sleep(3)  # a folder that has just changed is read again

    def ask(query: str) -> Any:
        with urlopen(f"{url}{folder.name}/?list{query}") as response:
            return json.load(response)

    def search() -> None:
        while (part := ask("&find=refund"))["unread"]:
            pass
        assert part["total"] == files

    actions = {"A page of": partial(ask, ""), "A search of the tags of": search}
    return [
        [f"{name} {files:,} files", f"{timed(action):.2f} s; again {timed(action):.2f} s", ""]
        for name, action in actions.items()
    ]


@click.command(help=__doc__)
@click.argument("clip", type=click.Path(exists=True, dir_okay=False))
@click.option("--files", default=50_000, help="In the large folder, or 0 to leave that out.")
def main(clip: str, files: int) -> None:
    samples, rate = soundfile.read(clip, dtype="int16", always_2d=True)
    stream = flexq.encode(samples, rate)
    flexq.decode(stream)  # so that the kernels are compiled
    with tempfile.TemporaryDirectory() as top, tempfile.TemporaryDirectory() as place:
        long, whole = Path(top, "long.fxq"), Path(top, "whole.fxq")
        repeated(stream, 3600 * HOURS, long)
        repeated(stream, _WHOLE_SAMPLES / rate / samples.shape[1], whole)
        with flexq.open_wav(long) as wav:
            size = wav.size
        with running("serve", top) as (pid, url), running("mount", top, place):
            ways = {
                "`open_wav`": lambda name: partial(
                    from_file, partial(flexq.open_wav, f"{top}/{name}.fxq")
                ),
                "`serve`": lambda name: partial(from_url, f"{url}{name}.wav"),
                "`mount`": lambda name: partial(
                    from_file, partial(open, f"{place}/{name}.wav", "rb", 0)
                ),
            }
            rows = [first_bytes(name, way("long"), size) for name, way in ways.items()]
            for name, way in ways.items():
                jobs = 1 if name == "`open_wav`" else cores()  # as each does by default
                rows.append(whole_read(name, way("whole"), whole, jobs))
            rows.append(listeners(pid, f"{url}long.wav", size))
            rows += large_folder(Path(top, "many"), url, files) if files else []
    click.echo(f"{rate} Hz, {samples.shape[1]} channels; {markdown.machine()}\n")
    click.echo(markdown.table(["", "Measured", "Target"], rows))


if __name__ == "__main__":
    main()
