"""Each selection criterion in modes `ce` and `cr`, with the built-in dictionaries."""

import time
from pathlib import Path

import numpy as np

import flexq
from benchmarks.markdown import table
from flexq.codec.settings import PAPER_MODES
from flexq.metrics import snr
from flexq.quantization.constants import CRITERIA
from flexq.training.corpus import Corpus

BITRATES = (16, 32, 64)


def measure(corpus: Path) -> dict:
    """By mode, criterion and bitrate: mean SNR, and CPU nanoseconds to encode a sample."""
    test = Corpus(corpus / "test")
    clips = [test.read(path)[:, 0] for path in test.paths]

    def run(**options) -> tuple[float, float]:
        flexq.encode(clips[0], test.rate, **options)
        start = time.process_time()
        streams = [flexq.encode(clip, test.rate, **options) for clip in clips]
        seconds = time.process_time() - start
        snrs = [snr(clip, flexq.decode(data)[0]) for clip, data in zip(clips, streams, strict=True)]
        return np.mean(snrs), 1e9 * seconds / sum(map(len, clips))

    return {
        f"{mode}, {criterion}": [run(mode=mode, criterion=criterion, bitrate=b) for b in BITRATES]
        for mode in PAPER_MODES
        for criterion in CRITERIA
    }


def report(results: dict) -> str:
    """One row for each mode and criterion."""
    return table(
        ["Mode, criterion", *(f"{bitrate} kb/s" for bitrate in BITRATES)],
        ([name, *(f"{db:.2f} dB, {ns:.0f} ns" for db, ns in row)] for name, row in results.items()),
    )
