"""The speech that the experiments use, and the measure that they share."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np

from flexq.training.corpus import Corpus
from flexq.training.dictionary import spectra

RATE = 8000
FRAME = 128
MINUTES = {"train": 15, "test": 5}

SCENARIOS = {"CR-ML": ("ml", "cr"), "CR-OPT": ("cr-mdl", "cr"), "CE-OPT": ("ml", "ce")}
"""The paper's scenarios: criterion and constraint."""

COLOURS = {"CR-ML": "C0", "CR-OPT": "C3", "CE-OPT": "C2"}


class Speech:
    """Randomly chosen files of one split of a corpus, at 8 kHz."""

    def __init__(self, corpus: Path, split: str) -> None:
        audio = Corpus(corpus / split, RATE)
        self.signals: dict[Path, np.ndarray] = {}
        wanted = 60 * MINUTES[split] * RATE
        for at in np.random.default_rng(0).permutation(len(audio.paths)):
            if wanted > 0:
                path = audio.paths[at]
                self.signals[path] = audio.read(path)[:, 0]
                wanted -= len(self.signals[path])

    @property
    def minutes(self) -> float:
        """The length of all files."""
        return sum(map(len, self.signals.values())) / RATE / 60

    @cached_property
    def frames(self) -> np.ndarray:
        """MLT vectors (n, FRAME), each file at unit power."""
        return np.concatenate(list(spectra(self.signals, RATE, FRAME))).astype(np.float64)

    def blocks(self, k: int, count: int) -> np.ndarray:
        """`count` random runs of k samples, each file at unit power."""
        runs = [x[: len(x) // k * k].reshape(-1, k) / x.std() for x in self.signals.values()]
        return np.random.default_rng(0).permutation(np.concatenate(runs))[:count].astype(np.float64)


def decibels(power: float) -> float:
    """10 log10."""
    return 10 * math.log10(power)


def coded(model, vectors: np.ndarray, rate: float, *options) -> float:
    """D·4^R in dB, from the real bytes and what they decode to. At high rate it is constant."""
    data = model.encode(vectors, rate, *options)
    error = np.square(model.decode(data) - vectors).mean()
    return decibels(error) + decibels(4) * 8 * len(data) / vectors.size
