"""The rate of Opus, which decodes at 48 kHz whatever the audio that it was made from."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from flexq.files.audio import pcm
from flexq.files.audio.recording import Block, Recording

_LOW_RATES = (8000, 12000, 16000, 24000)
_EDGE = 1.1  # an encoder's resampler lets a little through above half its input's rate
_FAINT, _SMALL_SHARE = 10**-9, 10**-4.5  # powers, of full scale and of the whole


def at_own_rate(read: Callable[[], Recording], stated: int, widest: int) -> Recording:
    """The recording at the rate that its header has `stated`, unless that would lose sound.

    The packets have a bandwidth that the rate `widest` holds. Encoders often choose a wider one
    than their input has, so where it is wider than stated, a first pass listens.
    """
    if stated not in _LOW_RATES:
        return read()
    is_wider = widest > stated and _has_sound_above(read().blocks, _EDGE * stated / 2)
    recording, rate = read(), widest if is_wider else stated
    shape = recording.shape._replace(rate=rate, coding="float32")
    return recording._replace(shape=shape, blocks=_resampled(recording.blocks, rate))


def _has_sound_above(blocks: Iterable[Block], hertz: float) -> bool:
    for shape, samples in blocks:
        high, whole = pcm.energy_above(pcm.to_float(samples, shape.coding), hertz / shape.rate)
        if (high > np.maximum(_SMALL_SHARE * whole, _FAINT * len(samples))).any():
            return True
    return False


def _resampled(blocks: Iterator[Block], rate: int) -> Iterator[Block]:
    for shape, run in groupby(blocks, itemgetter(0)):
        floats = (pcm.to_float(samples, shape.coding) for _, samples in run)
        for samples in pcm.resampled(floats, shape.rate, rate, shape.channels):
            yield shape._replace(rate=rate, coding="float32"), samples
