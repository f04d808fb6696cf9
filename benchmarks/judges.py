"""The judges of quality: those of `flexq.metrics`, and four that only the benchmarks use.

Each takes the original and the decoded audio, (frames, channels), and their rate.
"""

import contextlib
import io
import sys
import types
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flexq import metrics
from flexq.codec.samples import shaped
from flexq.errors import AudioError
from flexq.metrics import AUDIO_RATE, SPEECH_RATE, mono_pair

RECOGNIZER = "facebook/wav2vec2-base-960h"
_LAYER = 6  # of its 12; the middle ones know most about sounds and words


class Judge(NamedTuple):
    title: str
    score: Callable[[ArrayLike, ArrayLike, int], float]


def narrowband_pesq(original: ArrayLike, coded: ArrayLike, rate: int) -> float:
    """PESQ for telephone speech (ITU-T P.862.1), up to 4.55."""
    return metrics.pesq(original, coded, rate, narrowband=True)


def zimtohrli(original: ArrayLike, coded: ArrayLike, rate: int) -> float:
    """Zimtohrli's opinion score at 48 kHz, up to 5: the mean over the channels that sound."""
    from zimtohrli import mos_from_signals

    channels = zip(shaped(original).T, shaped(coded).T, strict=True)
    pairs = [mono_pair(*pair, rate, AUDIO_RATE) for pair in channels if pair[0].any()]
    if not pairs:
        raise AudioError("silence has no perceptual score")
    return float(np.mean([mos_from_signals(*pair.astype(np.float32)) for pair in pairs]))


def recognizer_features(original: ArrayLike, coded: ArrayLike, rate: int) -> float:
    """How alike the two are inside a speech recognizer: the mean cosine of its features, in %."""
    import torch

    speech = mono_pair(original, coded, rate, SPEECH_RATE).astype(np.float32)
    wanted, found = (_features(signal.tobytes()) for signal in speech)
    return 100 * float(torch.cosine_similarity(wanted, found, dim=-1).mean())


@lru_cache(maxsize=256)  # an original is compared with many codings
def _features(speech: bytes) -> Any:
    import torch

    extractor, model = _recognizer()
    samples = np.frombuffer(speech, np.float32)
    with torch.inference_mode():
        inputs = extractor(samples, sampling_rate=SPEECH_RATE, return_tensors="pt")
        return model(inputs.input_values).last_hidden_state


@cache
def _recognizer() -> tuple[Any, Any]:
    import torch
    import transformers

    torch.set_num_threads(1)  # the benchmark runs a process on each core
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.Wav2Vec2Model.from_pretrained(RECOGNIZER, num_hidden_layers=_LAYER)
    return transformers.Wav2Vec2FeatureExtractor.from_pretrained(RECOGNIZER), model.eval()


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
    stand_in = types.ModuleType("torchaudio")  # which only its command uses
    sys.modules.setdefault("torchaudio", stand_in)
    import distillmos

    if sys.modules["torchaudio"] is stand_in:  # it would break a later import of transformers
        del sys.modules["torchaudio"]
    with contextlib.redirect_stdout(io.StringIO()):
        return distillmos.ConvTransformerSQAModel().eval().to(memory_format=torch.channels_last)


JUDGES = {
    "pesq": Judge("PESQ", metrics.pesq),
    "pesq-nb": Judge("Narrowband PESQ", narrowband_pesq),
    "visqol": Judge("ViSQOL", metrics.visqol),
    "zimtohrli": Judge("Zimtohrli", zimtohrli),
    "features": Judge("Recognizer's features", recognizer_features),
    "distillmos": Judge("Distill-MOS", distill_mos),
    "stoi": Judge("STOI", metrics.stoi),
}
