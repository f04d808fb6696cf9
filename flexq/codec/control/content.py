"""Telling speech from music, block by block: music gains from frames twice as long.

Drums gain nothing from those frames, so they go with speech. Struck notes gain the most, as they
ring between their attacks.
"""

import math

import numpy as np

from flexq.codec.control import timbre
from flexq.codec.control.loudness import Loudness
from flexq.codec.transform import mlt, splitting

_SPEECH_PENALTY = 0.015  # speech needs at least this share more bits in the longer frames
_MOST = 0.05  # the evidence that one block can give
_MOST_FOR_MUSIC = 0.15  # an attack can look like speech, but speech never looks like a held note
_CONVINCING = 0.09
_FAINT, _CLEAR = 0.1, 0.03  # a block this far below the others counts only with this much evidence
_VOICE_FRAMES = 3
_LEAN = 0.02  # to speech, where the bits leave it open: the ear prefers drums in the shorter frames
_DRUMS_VOICED = 0.3  # of the time, at most, drums seem to have a pitch
_BASS_HZ = 150  # a bass drum rings, and would hide the attacks above it
_UNDER_BASS = 1 / 16  # of the loudness; anything fainter does not count on its own
_LOW_HZ, _MOSTLY = 250, 0.9  # a sound with this share of its energy so low
_DRUM_FALL = 30  # is a drum if it dies by so many dB a second, though it rings like a note
_RINGING = -0.06  # the usual penalty of struck notes is below this, and that of speech above -0.03
_RINGS_TO, _RINGING_SHARE = 0.03, 0.4  # of the loudest frame's amplitude, and of the frames
_USUAL_STEP = 0.03  # of the loudness
_FADING = 0.95  # of the remembered loudness, from one block to the next
_HEARD_RATE = 11_000  # at least; higher rates are thinned out, to save time


class Follower:
    """Follows the content of blocks of `size` samples, and changes only on good evidence.

    `content` is that of the first block, if it is settled.
    """

    def __init__(self, rate: int, size: int, content: str | None = None) -> None:
        self._rate, self._size, self._content = rate, size, content
        self._heard: list[tuple[float, float, float]] = []  # `_hear` of each block, and its weight
        self._loudest = self._doubt = 0.0

    def contents(self, waiting: np.ndarray, is_end: bool) -> list[str]:
        """For each block of the `waiting` samples (n, channels), "speech" or "music".

        At the stream's end a part of a block counts too, but goes with the block before.
        """
        whole = max(len(waiting) // self._size, min(len(waiting), 1))
        for at in range(len(self._heard), -(-len(waiting) // self._size) if is_end else whole):
            block = waiting[at * self._size :][: self._size]
            self._heard.append((*_hear(block, self._rate), len(block) / self._size))
        evidence = self._evidence()
        totals = np.cumsum([0, *evidence])
        first = totals[np.argmax(np.abs(totals) > _CONVINCING) or -1]
        content = self._content or ("speech" if first >= 0 else "music")
        contents, doubt, since = [content] * whole, self._doubt, 1
        for at, weight in enumerate(evidence):
            doubt = max(doubt + (weight if contents[-1] == "music" else -weight), 0)
            since = since if doubt else at + 1
            if doubt > _CONVINCING and since < whole:
                other = "speech" if contents[-1] == "music" else "music"
                contents[since:], doubt, since = [other] * (whole - since), 0, at + 1
        return contents

    def advance(self, blocks: int, following: str) -> None:
        """Forget the first waiting `blocks`, and settle the content of the one after them."""
        for weight, (_, level, _) in zip(self._evidence()[:blocks], self._heard, strict=False):
            self._doubt = max(self._doubt + (weight if self._content == "music" else -weight), 0)
            self._loudest = max(_FADING * self._loudest, level)
        self._doubt *= following == self._content
        self._heard, self._content = self._heard[blocks:], following

    def _evidence(self) -> list[float]:
        """For speech in each waiting block, or if negative for music. Faint hiss is neither."""
        faint = _FAINT * max([self._loudest, *(level for _, level, _ in self._heard)])
        evidence = []
        for penalty, level, weight in self._heard:
            least = -_MOST_FOR_MUSIC if level > faint else -_MOST
            counts = level > faint or abs(penalty) > _CLEAR
            evidence.append(min(max(penalty - _SPEECH_PENALTY, least), _MOST) * weight * counts)
        return evidence


def content_of(samples: np.ndarray, rate: int) -> str:
    """Whether audio (n, channels) as a whole is "speech" or "music"."""
    return "speech" if _hear(samples, rate)[0] >= _SPEECH_PENALTY else "music"


def _hear(samples: np.ndarray, rate: int) -> tuple[float, float]:
    """The share of bits that frames of 40 ms take over those of 20 ms, and the loudness."""
    thinning = 1 << max(int(math.log2(rate / _HEARD_RATE)), 0)
    k = (2 << round(math.log2(rate / 94))) // thinning
    length = len(samples) // (2 * k * thinning) * 2 * k
    if not length:
        return _SPEECH_PENALTY, 0.0
    glance = np.ascontiguousarray(samples[:: 16 * thinning].T, np.float64)
    channel = samples[: length * thinning, glance.var(axis=1).argmax()]
    signal = sum(channel[at::thinning] for at in range(thinning)) - thinning * channel[0]
    signal -= signal.mean()
    short, long = mlt.transform(signal, k), mlt.transform(signal, 2 * k)
    if not short.any():
        return _SPEECH_PENALTY, 0.0
    level = Loudness(short[None]).level
    penalty = _penalty(short, long, level / math.sqrt(thinning))
    powers = np.square(short, dtype=np.float64)
    low = 2 * _LOW_HZ * k * thinning // rate
    if powers[:, :low].sum() < _MOSTLY * powers.sum():
        over_hum = short[:, 2 * low :], long[:, 4 * low :]
        if _usual_penalty(*over_hum, level / math.sqrt(thinning)) < _RINGING:
            return min(penalty, -_MOST), level
    elif _fall(powers.sum(axis=1)) * rate / (k * thinning) > _DRUM_FALL:
        return max(penalty, _MOST), level
    if penalty >= _MOST:
        return penalty, level
    over_bass = Loudness(short[None, :, 2 * _BASS_HZ * k * thinning // rate :].copy()).level
    as_drums = _penalty(short, long, max(over_bass, _UNDER_BASS * level) / math.sqrt(thinning))
    if max(penalty, as_drums) > -_MOST:  # drums and rumble leave it open, and then a voice decides
        voiced = timbre.count_voiced(short, rate // thinning, _VOICE_FRAMES)
        share = voiced * _VOICE_FRAMES / len(short)
        penalty += _MOST * share * (penalty > -_MOST)
        if share < _DRUMS_VOICED:
            penalty = max(penalty, as_drums + _LEAN)
    return penalty, level


def _penalty(short: np.ndarray, long: np.ndarray, level: float) -> float:
    """The share of bits that the `long` frames take over the `short` ones, at a loudness."""
    steps = np.full(len(short), 0.1 * level)
    short_bits, long_bits = (splitting.proxy_bits(x, steps).sum() for x in (short, long))
    return float(long_bits / short_bits - 1) if short_bits else 0.0


def _usual_penalty(short: np.ndarray, long: np.ndarray, level: float) -> float:
    """The median of each long frame's penalty. That leaves out attacks, where it would split.

    Faint frames do not count, as the hum in a pause rings too, nor do a few alone.
    """
    amplitudes = np.sqrt(np.square(long, dtype=np.float64).mean(axis=1))
    is_heard = amplitudes > _RINGS_TO * amplitudes.max()
    if is_heard.mean() < _RINGING_SHARE:
        return 0.0
    steps = _USUAL_STEP * amplitudes[is_heard] ** 0.6 * level**0.4
    short_bits, long_bits = (
        splitting.proxy_bits(x.reshape(long.shape)[is_heard], steps) for x in (short, long)
    )
    return float(np.median((long_bits + 1) / (short_bits + 1))) - 1


def _fall(energies: np.ndarray) -> float:
    """The dB by which the sound usually falls from one frame to the next."""
    levels = 10 * np.log10(energies + 1e-9 * energies.max())
    falls = (levels[:-3] - levels[3:])[levels[:-3] > levels.max() - 30] / 3
    return float(np.median(falls)) if len(falls) else 0.0
