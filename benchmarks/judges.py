"""The judges of quality: those of `flexq.metrics`, and three that only the benchmarks use.

Each takes the original and the decoded audio, (frames, channels), and their rate.
"""

import contextlib
import io
import sys
import types
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flexq import metrics
from flexq.metrics import AUDIO_RATE, SPEECH_RATE, mono_pair


class Judge(NamedTuple):
    title: str
    score: Callable[[ArrayLike, ArrayLike, int], float]


def narrowband_pesq(original: ArrayLike, coded: ArrayLike, rate: int) -> float:
    """PESQ for telephone speech (ITU-T P.862.1), up to 4.55."""
    return metrics.pesq(original, coded, rate, narrowband=True)


def zimtohrli(original: ArrayLike, coded: ArrayLike, rate: int) -> float:
    """Zimtohrli's opinion score of the mono mix at 48 kHz, up to 5."""
    from zimtohrli import mos_from_signals

    return float(mos_from_signals(*mono_pair(original, coded, rate, AUDIO_RATE).astype(np.float32)))


def distill_mos(original: ArrayLike, coded: ArrayLike, rate: int) -> float:
    """How natural the decoded speech alone sounds to Distill-MOS, at 16 kHz, from 1 to 5."""
    import torch

    speech = mono_pair(original, coded, rate, SPEECH_RATE)[1:].astype(np.float32)
    with torch.inference_mode():
        return float(_distill_mos_model()(torch.from_numpy(speech)))


@cache
def _distill_mos_model() -> Any:
    import torch

    torch.set_num_threads(1)  # the benchmark runs a process on each core
    sys.modules.setdefault("torchaudio", types.ModuleType("torchaudio"))  # only its command uses it
    import distillmos

    with contextlib.redirect_stdout(io.StringIO()):
        return distillmos.ConvTransformerSQAModel().eval().to(memory_format=torch.channels_last)


JUDGES = {
    "pesq": Judge("PESQ", metrics.pesq),
    "pesq-nb": Judge("Narrowband PESQ", narrowband_pesq),
    "visqol": Judge("ViSQOL", metrics.visqol),
    "zimtohrli": Judge("Zimtohrli", zimtohrli),
    "distillmos": Judge("Distill-MOS", distill_mos),
    "stoi": Judge("STOI", metrics.stoi),
}
