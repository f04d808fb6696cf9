"""One codec at one setting on a whole corpus."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.clips import Clip, cached
from benchmarks.codecs.catalogue import CODECS
from benchmarks.judges import JUDGES
from flexq import metrics
from flexq.errors import AudioError

METRICS = {"snr": "SNR (dB)"} | {name: judge.title for name, judge in JUDGES.items()}

_warm: set[tuple[str, int, int]] = set()


class Row(NamedTuple):
    codec: str
    setting: float
    kbps: float  # all bytes over all seconds
    scores: dict[str, float]  # means over clips
    encode_speed: float  # seconds of audio per CPU second
    decode_speed: float


def measure(
    codec: str, setting: float, clips: Sequence[Clip], names: Sequence[str], pool: Executor
) -> Row:
    """Code every clip, and score it by the metrics `names`."""
    results = np.array(list(pool.map(partial(_measure_clip, codec, setting, names), clips)))
    size, encode_seconds, decode_seconds = results[:, :3].sum(axis=0)
    scores = dict(zip(names, np.nanmean(results[:, 3:], axis=0).tolist(), strict=True))
    seconds = sum(clip.seconds for clip in clips)
    speeds = seconds / encode_seconds, seconds / decode_seconds
    return Row(codec, setting, size / 125 / seconds, scores, *speeds)


def _measure_clip(codec: str, setting: float, names: Sequence[str], clip: Clip) -> list[float]:
    """Bytes, CPU seconds to encode and to decode, and then the scores."""
    round_trip = partial(CODECS[codec].round_trip, clip.pcm, clip.rate, setting)
    if (kind := (codec, clip.rate, clip.pcm.shape[1])) not in _warm:
        round_trip()  # loads kernels and models, which is start-up and not coding
        _warm.add(kind)
    trip = round_trip()
    scores = [_score(name, clip, trip.samples) for name in names]
    return [trip.size, trip.encode_seconds, trip.decode_seconds, *scores]


def _score(name: str, clip: Clip, decoded: NDArray[Any]) -> float:
    """NaN for a clip that has no score even against itself, so that every codec omits it."""
    if name == "snr":
        return metrics.snr(clip.pcm, decoded) if np.ptp(clip.pcm, axis=0).any() else math.nan
    metric = JUDGES[name].score
    try:
        return float(cached(name, metric, clip.pcm, decoded, rate=clip.rate))
    except AudioError:
        try:
            metric(clip.pcm, clip.pcm, clip.rate)
        except AudioError:
            return math.nan
        raise
