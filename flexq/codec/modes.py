"""Which model and which coefficient coder a mode uses."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from flexq.codec import mlt, splitting
from flexq.codec.coder import FixedRateCoder, VariableRateCoder
from flexq.codec.loudness import loudness
from flexq.codec.model import Model, built_in
from flexq.codec.settings import PAPER_MODES, Settings
from flexq.errors import StreamError

FOR_THE_EAR, FOR_THE_WAVEFORM, FOR_ALL_BANDS = range(3)
"""The variants of `vbr`: by bitrate, by SNR, and at the default quality."""

WIDEBAND = 16_000
_SPEECH_PENALTY = 1.015  # speech needs at least this many times the bits in frames twice as long


def choose_mode(settings: Settings, model: Model | None) -> str:
    """The mode that was asked for, or else the best that the model and criterion allow."""
    has_networks = model is None or model.has("ear")
    return settings.mode or ("vbr" if has_networks and settings.criterion is None else "ce")


def candidates(mode: str, rate: int) -> list[Model]:
    """The built-in models that suit a rate: one for speech, and above 16 kHz one for music."""
    suffix = f"-{mode}" if mode in PAPER_MODES else ""
    speech = "speech8" if suffix and rate < 12_000 else "speech16"
    names = [speech] if rate <= WIDEBAND else ["speech48", "music48"]
    return [built_in(name + suffix) for name in names]


def is_music(samples: np.ndarray, rate: int) -> bool:
    """Whether audio (n, channels) codes about as well in 40 ms frames as in 20 ms ones."""
    signal = samples[:, np.einsum("nc,nc->c", samples, samples).argmax()]
    k = 2 << round(np.log2(rate / 94))  # about 20 ms
    short, long = mlt.transform(signal, k), mlt.transform(signal, 2 * k)
    if not len(short):
        return False
    steps = np.full(len(short), 0.1 * loudness(short[None]))
    short_bits, long_bits = (
        splitting.proxy_bits(spectra, steps).sum() for spectra in (short, long)
    )
    return bool(long_bits < _SPEECH_PENALTY * short_bits)


def frame_length(mode: str, model: Model, rate: int) -> int:
    """The samples in a frame of a fixed-rate mode."""
    if mode == "cr":
        from flexq.codec.dictionary import Dictionary

        return Dictionary.from_model(model).frame_length
    from flexq.codec.learned.toolset import PACKET, Toolset

    return model.part(Toolset, PACKET, rate).frame_length


def variable_rate_coder(
    mode: str, model: Model, rate: int, variant: int, criterion: str | None = None
) -> VariableRateCoder:
    """The coder of `ce` or `vbr`. Imports wait until here, as each mode loads its own kernels."""
    if mode == "ce":
        from flexq.codec.ce import CeCoder

        return model.part(CeCoder, criterion)
    from flexq.codec.learned.flat import FlatCoder
    from flexq.codec.learned.shaped import ShapedCoder
    from flexq.codec.learned.toolset import EAR, WAVEFORM, Toolset

    if variant == FOR_THE_WAVEFORM:
        return FlatCoder(model.part(Toolset, WAVEFORM, rate))
    if variant not in (FOR_THE_EAR, FOR_ALL_BANDS):
        raise StreamError(f"unknown variant {variant} of mode vbr")
    return ShapedCoder(model.part(Toolset, EAR, rate), variant == FOR_ALL_BANDS)


def fixed_rate_coder(
    mode: str, model: Model, rate: int, channels: int, frame_bits: int, criterion: str | None = None
) -> FixedRateCoder:
    """The coder of `cr` or `cbr`."""
    if mode == "cr":
        from flexq.codec.cr import CrCoder

        return _recent(CrCoder, model, channels, frame_bits, criterion)
    from flexq.codec.cbr import CbrCoder

    return _recent(CbrCoder, model, rate, channels, frame_bits)


@lru_cache(maxsize=16)
def _recent(coder: Callable[..., FixedRateCoder], *arguments: Any) -> FixedRateCoder:
    return coder(*arguments)
