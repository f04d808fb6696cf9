"""Recordings whose level, talker and content change, put together from short, level clips."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import soxr

from benchmarks.clips import Clip, to_pcm

SECONDS = 60
USUAL_DB = -26.0


class Recording(NamedTuple):
    """`gains` (seconds, channels) is the programme's amplitude, or 0 in a second not to score."""

    clip: Clip
    gains: np.ndarray


def amplitude(decibels: float | np.ndarray) -> np.ndarray:
    """Of a level in dBFS."""
    return 10 ** (np.asarray(decibels) / 20)


def build(
    wideband: Sequence[Clip], full_band: Sequence[Clip], music: Sequence[Clip]
) -> dict[str, Recording]:
    """The set, by name. The same clips always give the same samples."""
    time, near = np.arange(SECONDS), amplitude(USUAL_DB)
    first, second = (_joined(wideband[at:], 16000) for at in (0, len(wideband) // 2))
    phone = soxr.resample(np.hstack([first, second]), 16000, 8000)
    is_first = time // 5 % 2 == 0
    turns = np.stack([is_first, ~is_first], axis=1)
    alternating = np.where(is_first.repeat(16000)[:, None], first, second)
    is_music = (time >= 20) & (time < 45)
    show = np.where(
        is_music.repeat(48000)[:, None], _joined(music, 48000), _joined(full_band, 48000)
    )
    return {
        "Call with line noise, 8 kHz": _mixed(phone, 8000, near * turns, -62),
        "Two talkers at once, 30 dB apart": _mixed(
            np.hstack([first, second]), 16000, amplitude(np.tile([-20, -50], (SECONDS, 1)))
        ),
        "Near and far talkers, 25 dB apart": _mixed(
            alternating, 16000, amplitude(np.where(is_first, -20, -45)), -75
        ),
        "Quiet speech with bangs": _mixed(
            first, 16000, amplitude(np.full(SECONDS, -56)), bangs=(1, 17, 38)
        ),
        "Long pauses in room noise": _mixed(second, 16000, near * (time % 50 < 10), -62),
        "Hiss, speech, music, speech, 48 kHz": _mixed(show, 48000, near * (time >= 4), -80),
    }


def _joined(clips: Sequence[Clip], rate: int) -> np.ndarray:
    """`SECONDS` of mono (n, 1): up to 6 s of each clip in turn, at a root mean square of 1."""
    pieces: list[np.ndarray] = []
    for clip in islice(cycle(clips), 10 * SECONDS):
        piece = soxr.resample(clip.pcm[: 6 * clip.rate].mean(axis=1), clip.rate, rate)
        pieces.append(piece / (piece.std() or 1))
        if sum(map(len, pieces)) >= SECONDS * rate:
            break
    return np.resize(np.concatenate(pieces), (SECONDS * rate, 1))


def _mixed(
    sound: np.ndarray,
    rate: int,
    gains: np.ndarray,
    noise_db: float = -np.inf,
    bangs: Sequence[int] = (),
) -> Recording:
    """`sound` at each second's gain, in white noise, with 0.3 s at full scale in some seconds."""
    rng, gains = np.random.default_rng(0), gains.reshape(SECONDS, -1).astype(float)
    samples = sound * gains.repeat(rate, axis=0)
    samples += amplitude(noise_db) * rng.standard_normal(samples.shape)
    for second in bangs:
        bang = samples[second * rate + rate // 3 :][: 3 * rate // 10]
        bang[:] = rng.uniform(-1, 1, bang.shape)
        gains[second] = 0
    return Recording(Clip(to_pcm(samples), rate), gains)
