"""ML against CR-MDL through the `flexq` command: mode `cr` at 8 kHz, shape 2 and 64 kb/s."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.markdown import table
from benchmarks.papers.material import RATE, Speech
from benchmarks.speed.command import run
from flexq.metrics import snr


def measure(corpus: Path) -> dict:
    """For each criterion, the CPU seconds of `flexq train` and each test file's SNR."""
    train, test = Speech(corpus, "train"), Speech(corpus, "test")
    results = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for split, speech in ("train", train), ("test", test):
            (folder / split).mkdir()
            for at, signal in enumerate(speech.signals.values()):
                soundfile.write(folder / split / f"{at}.wav", signal, RATE, "FLOAT")
        for criterion in "ml", "cr-mdl":
            model, streams, decoded = (folder / f"{criterion}.{x}" for x in ("fxm", "in", "out"))
            chosen = ["--criterion", criterion]
            seconds = run("train", folder / "train", "-o", model, "--shape", 2, *chosen).cpu
            options = ["--mode", "cr", "--bitrate", 64, "--model", model, *chosen]
            run("encode", folder / "test", "-o", streams, *options)
            run("decode", streams, "-o", decoded)
            snrs = [
                snr(x, soundfile.read(decoded / f"{at}.wav")[0])
                for at, x in enumerate(test.signals.values())
            ]
            results[criterion] = {"seconds": seconds, "minutes": train.minutes, "snrs": snrs}
    return results


def report(results: dict) -> str:
    """Training time, and SNR over the test files."""
    best = np.max([result["snrs"] for result in results.values()], 0)
    rows = (
        [
            criterion,
            f"{result['seconds']:.1f} s on {result['minutes']:.1f} minutes",
            f"{np.mean(result['snrs']):.2f}",
            f"{np.min(result['snrs']):.2f}",
            f"{np.sum(result['snrs'] == best)} of {len(best)}",
        ]
        for criterion, result in results.items()
    )
    return table(["Criterion", "Training", "Mean SNR", "Worst SNR", "Files won"], rows)
