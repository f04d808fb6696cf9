"""What `--jobs` gains, for one long file and for many short ones."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import soundfile

from benchmarks.markdown import line, number
from benchmarks.speed import command
from benchmarks.speed.material import SPEECH, Material

CORES = os.cpu_count() or 1
HEADER = ("Input", "Command", "1 job (s)", f"{CORES} jobs (s)", "Gain", "Same bytes")


def rows(material: Material, mode: str, hours: float, files: int, folder: Path) -> Iterator[str]:
    """Wall time of whole commands, on a file of `hours` and on `files` clips of 5 s."""
    command.round_trip(material.pieces(2, 1)[0], SPEECH.rate, **SPEECH.settings(mode))
    soundfile.write(folder / "long.wav", material.pieces(3600 * hours, 1)[0], SPEECH.rate)
    yield from _compare(f"one file of {hours:g} h", folder / "long.wav", mode)
    (folder / "short").mkdir()
    for index, piece in enumerate(material.pieces(5, files)):
        soundfile.write(folder / "short" / f"{index}.wav", piece, SPEECH.rate)
    yield from _compare(f"{files:,} files of 5 s", folder / "short", mode)


def _compare(title: str, source: Path, mode: str) -> Iterator[str]:
    encoding = command.flags(SPEECH.settings(mode))
    for verb, ending, settings in (("encode", ".fxq", encoding), ("decode", ".wav", [])):
        walls, digests = [], set()
        for run, jobs in enumerate((1, CORES)):
            target = source.with_name(f"{source.stem}-{run}{ending if source.is_file() else ''}")
            walls.append(command.run(verb, source, "-o", target, "--jobs", jobs, *settings).wall)
            digests.add(
                _digest([target] if target.is_file() else sorted(target.glob(f"*{ending}")))
            )
        times = [number(wall, 1) for wall in walls]
        same = "yes" if len(digests) == 1 else "no"
        yield line([title, f"`{verb}`", *times, number(walls[0] / walls[1], 2, "×"), same])
        source = target


def _digest(paths: list[Path]) -> bytes:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes())
    return digest.digest()
