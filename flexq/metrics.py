"""Objective measures of coded audio against its original.

Each takes two arrays of one shape, (frames,) or (frames, channels), that are aligned in time.
The SNRs need nothing more. The perceptual scores need the `metrics` extra; they predict listening
tests and do not replace them.
"""

import importlib
import logging
import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from flexq.codec.samples import as_float, shaped
from flexq.errors import AudioError, FlexqError
from flexq.tally import Energies, Pair, Worst, WorstBand, WorstSecond

SPEECH_RATE = 16000
AUDIO_RATE = 48000
PESQ_MAX_SECONDS = 20
"""The pesq package writes past its table of 50 utterances, each of which takes at least 0.4 s."""


def channel_snrs(original: ArrayLike, coded: ArrayLike) -> NDArray[np.float64]:
    """Signal-to-noise ratio of each channel in dB, shape (channels,); infinite without error.

    A channel's mean is not signal, but an error in the mean is noise.
    """
    return Energies(as_pair(original, coded)).channel_snrs()


def snr(original: ArrayLike, coded: ArrayLike) -> float:
    """Signal-to-noise ratio in dB, with the energies of `channel_snrs` summed over channels."""
    return Energies(as_pair(original, coded)).snr()


def worst_band(original: ArrayLike, coded: ArrayLike, rate: int) -> Worst | None:
    """The lowest SNR in the tiles that `band_snr` guarantees: half seconds by thirds of an octave.

    Tiles whose error is about that of rounding do not count. With no others, the result is None.
    """
    lowest = WorstBand(rate)
    lowest.push(as_pair(original, coded))
    return lowest.finish()


def worst_second(original: ArrayLike, coded: ArrayLike, rate: int) -> Worst | None:
    """The lowest SNR of any channel in any whole second. A last part joins the second before.

    As in `worst_band`, an error about that of rounding does not count.
    """
    lowest = WorstSecond(rate)
    lowest.push(as_pair(original, coded))
    return lowest.finish()


def pesq(original: ArrayLike, coded: ArrayLike, rate: int, *, narrowband: bool = False) -> float:
    """Wideband PESQ (ITU-T P.862.2) of the mono mix at 16 kHz, from about 1 to 4.64.

    With `narrowband` it is P.862.1 at 8 kHz, for telephone speech, which ends at 4.55.
    Audio longer than `PESQ_MAX_SECONDS` gets the mean over equal parts that hold speech.
    """
    package = _import_extra("pesq")
    meter_rate, band = (SPEECH_RATE // 2, "nb") if narrowband else (SPEECH_RATE, "wb")
    pair = mono_pair(original, coded, rate, meter_rate)
    parts = math.ceil(pair.shape[1] / (PESQ_MAX_SECONDS * meter_rate))
    scores = []
    for reference, degraded in np.array_split(pair, parts, axis=1):
        if reference.any():
            # The package raises ValueError when its score is NaN, as for a silent `degraded`.
            with suppress(package.PesqError, ValueError):
                scores.append(package.pesq(meter_rate, reference, degraded, band))
    if not scores:
        raise AudioError("PESQ found no speech to compare")
    return float(np.mean(scores))


def visqol(original: ArrayLike, coded: ArrayLike, rate: int) -> float:
    """ViSQOL of the mono mix, from 1 to 5: speech mode up to 16 kHz, audio mode at 48 kHz above."""
    speech = rate <= SPEECH_RATE
    meter, meter_rate = _visqol_meter(speech), SPEECH_RATE if speech else AUDIO_RATE
    reference, degraded = mono_pair(original, coded, rate, meter_rate)
    try:
        return float(meter.measure_from_arrays(reference, degraded, meter_rate).moslqo)
    except (IndexError, ValueError) as error:
        raise AudioError("ViSQOL needs about 1 s of sound") from error


def stoi(original: ArrayLike, coded: ArrayLike, rate: int) -> float:
    """Short-time objective intelligibility of the mono mix, from 0 to 1."""
    package = _import_extra("pystoi")
    reference, degraded = mono_pair(original, coded, rate, rate)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            return float(package.stoi(reference, degraded, rate))
        except (RuntimeWarning, ValueError) as error:
            raise AudioError("STOI needs about 0.4 s of sound") from error


PERCEPTUAL: dict[str, Callable[[ArrayLike, ArrayLike, int], float]] = {
    "pesq": pesq,
    "visqol": visqol,
    "stoi": stoi,
}


def perceptual_scores(original: ArrayLike, coded: ArrayLike, rate: int) -> dict[str, float]:
    """The scores "pesq", "visqol" and "stoi", less those for which the audio is too short or quiet.

    PESQ and STOI mean something for speech only.
    """
    as_pair(original, coded)
    scores = {}
    for name, measure in PERCEPTUAL.items():
        with suppress(AudioError):
            scores[name] = measure(original, coded, rate)
    return scores


def as_pair(original: ArrayLike, coded: ArrayLike) -> Pair:
    """Both signals at full scale 1, shape (2, frames, channels)."""
    first, second = (as_float(shaped(audio), np.float64) for audio in (original, coded))
    if first.shape != second.shape:
        raise AudioError(f"cannot compare audio of shapes {first.shape} and {second.shape}")
    return np.array([first, second], dtype=np.float64)


def mono_pair(
    original: ArrayLike, coded: ArrayLike, rate: int, new_rate: int
) -> NDArray[np.float64]:
    """Both mono mixes at `new_rate`, shape (2, frames)."""
    pair = as_pair(original, coded).mean(axis=2)
    if rate != new_rate:
        pair = np.array([soxr.resample(signal, rate, new_rate, "VHQ") for signal in pair])
    if not pair[0].any():
        raise AudioError("silence has no perceptual score")
    return pair


@cache
def _visqol_meter(speech: bool) -> Any:
    meter = _import_extra("visqol").VisqolApi()
    _import_extra("ai_edge_litert")
    logging.getLogger("visqol").addHandler(logging.NullHandler())
    with _muted_stderr():  # LiteRT announces itself from C++
        meter.create(mode="speech" if speech else "audio", use_lattice_model=speech)
    return meter


@contextmanager
def _muted_stderr() -> Iterator[None]:
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _import_extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise FlexqError(
            f"perceptual scores need the metrics extra: pip install 'flexq[metrics]' ({error})"
        ) from error
