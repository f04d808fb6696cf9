"""The installed `flexq` command as a whole process."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import soundfile

from benchmarks.clips import Pcm
from benchmarks.codecs import Trip
from benchmarks.codecs.programs import children_seconds
from flexq.errors import FlexqError

FLEXQ = Path(sys.executable).with_name("flexq")


class Times(NamedTuple):
    wall: float  # seconds
    cpu: float


def run(*arguments: Any, env: Mapping[str, str] | None = None) -> Times:
    """Run `flexq` with these arguments."""
    start = _now()
    result = subprocess.run(
        [FLEXQ, *map(str, arguments)], env=env, stdin=subprocess.DEVNULL, capture_output=True
    )
    times = Times(*(end - begin for begin, end in zip(start, _now(), strict=True)))
    check(result.returncode, result.stderr)
    return times


def check(status: int, stderr: bytes) -> None:
    """Raise if the command failed."""
    if status:
        raise FlexqError(f"flexq exited with {status}: {stderr.decode().strip()[-300:]!r}")


def flags(settings: Mapping[str, Any]) -> list[str]:
    """The options of `flexq.encode` as those of the command."""
    names = (f"--{name.replace('_', '-')}" for name in settings)
    pairs = zip(names, settings.values(), strict=True)
    return [name if value is True else f"{name}={value}" for name, value in pairs]


def round_trip(pcm: Pcm, rate: int, **settings: Any) -> Trip:
    """From a WAV file to a WAV file with one job, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        original, coded, decoded = (Path(folder, name) for name in ("a.wav", "a.fxq", "b.wav"))
        soundfile.write(original, pcm, rate)
        encode = run("encode", original, *flags(settings), "--jobs", 1)
        decode = run("decode", coded, "-o", decoded, "--jobs", 1)
        samples, _ = soundfile.read(decoded, dtype="float32", always_2d=True)
        return Trip(coded.stat().st_size, samples, encode.cpu, decode.cpu)


def _now() -> Times:
    return Times(time.perf_counter(), children_seconds())
