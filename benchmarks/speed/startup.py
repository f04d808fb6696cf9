"""Wall time of short commands."""

import os
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import soundfile

from benchmarks.markdown import line, number
from benchmarks.speed.command import flags, run
from benchmarks.speed.material import SPEECH, Material

HEADER = ("Command", "First run, no kernels cached (s)", "Later runs, median (s)")
RUNS = 5


def rows(material: Material, modes: Sequence[str], folder: Path) -> Iterator[str]:
    """Every first run has an empty cache of its own, as if it were the first after installing."""
    clip, coded = folder / "clip.wav", folder / "clip.fxq"
    soundfile.write(clip, material.pieces(5, 1)[0], SPEECH.rate)
    commands: dict[str, list[Any]] = {"`--help`": ["--help"]}
    for mode in modes:
        settings = flags(SPEECH.settings(mode))
        commands[f"`encode` of 5 s, `{mode}`"] = ["encode", clip, "--force", *settings]
        commands[f"`decode` of 5 s, `{mode}`"] = [
            "decode",
            coded,
            "--force",
            "-o",
            folder / "b.wav",
        ]
    commands["`info`"] = ["info", coded]
    for index, (title, arguments) in enumerate(commands.items()):
        env = {**os.environ, "NUMBA_CACHE_DIR": str(folder / f"kernels{index}")}
        first, *later = (run(*arguments, env=env).wall for _ in range(1 + RUNS))
        yield line([title, number(first, 2), number(statistics.median(later), 2)])
