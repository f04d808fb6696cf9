"""Whether training paid: a new model against the built-in ones, on audio that it has not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flexq.codec.encoder import Encoder
from flexq.codec.model.file import Model
from flexq.training.dictionary import Progress

SNR = 25
"""In dB. Every candidate is coded to it, so their sizes can be compared."""


class Trial(NamedTuple):
    """The kb/s that the new model, or else the built-in ones, need in a mode."""

    is_new: bool
    mode: str
    kbps: float


class Verdict(NamedTuple):
    """The `trials` on so many `seconds` at `snr` dB, the smallest first.

    There are none if the corpus was too small to hold any back.
    """

    seconds: float
    snr: float
    trials: list[Trial]


def judge(model: Model, excerpts: Sequence[np.ndarray], progress: Progress) -> Verdict:
    """Code `excerpts` (frames, channels), at the model's rate, in each mode that takes an SNR."""
    seconds = sum(map(len, excerpts)) / model.rate
    candidates = [(None, "vbr"), (None, "ce"), (model, "ce")] + [(model, "vbr")] * model.has("ear")
    trials: list[Trial] = []
    for chosen, mode in candidates if excerpts else ():
        progress("measuring", len(trials), len(candidates))
        size = 0
        for samples in excerpts:
            encoder = Encoder(model.rate, samples.shape[1], model=chosen, mode=mode, snr=SNR)
            size += len(encoder.push(samples) + encoder.finish())
        trials.append(Trial(chosen is not None, mode, 8 * size / seconds / 1000))
        progress("measuring", len(trials), len(candidates))
    return Verdict(seconds, SNR, sorted(trials, key=lambda trial: trial.kbps))
