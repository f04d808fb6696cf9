"""Sets up the mode of a stream. A scheme is imported on first use, as each has its own kernels."""

import math
from dataclasses import replace
from functools import lru_cache

from flexq.bitstream.header import (
    ARCHIVE_MODES,
    MAX_BLOCK_LENGTH,
    MAX_BLOCK_SAMPLES,
    MAX_VARIANT,
    NO_MODEL,
    ONE_BYTE_CODINGS,
    SNR_VARIANT,
    Header,
)
from flexq.bitstream.writer import BLOCK_OVERHEAD
from flexq.codec.model.file import Model
from flexq.codec.modes.interface import FixedRateScheme, Mode, VariableRateScheme
from flexq.codec.pipeline import SPAN_SAMPLES, FixedRate, VariableRate
from flexq.codec.settings import FIXED_RATE_MODES, Settings
from flexq.errors import LimitError, StreamError, UsageError
from flexq.quantization.constants import MAX_BITS_PER_SAMPLE

BLOCK_SECONDS = 2
EAR_VARIANT, WAVEFORM_VARIANT, ULTRASOUND_VARIANT = range(3)
"""The variants of `vbr`: for a bitrate, for an SNR in format 1, and for the default quality."""


def choose_mode(settings: Settings, model: Model | None) -> str:
    """The mode that was asked for, or else the best that the model and criterion allow."""
    if settings.archive_mode:
        if model is not None:
            raise UsageError("lossless coding and a band SNR use no model")
        return settings.archive_mode
    has_networks = model is None or model.has("ear")
    return settings.mode or ("vbr" if has_networks and settings.criterion is None else "ce")


def for_encoding(layout: Header, settings: Settings, model: Model | None) -> Mode:
    """The mode for audio described by `layout`, a header whose coding fields are not yet set."""
    mode, rate, channels = layout.mode, layout.rate, layout.channels
    bits_per_second = settings.bits_per_second(mode, rate, channels) or 0
    if bits_per_second > MAX_BITS_PER_SAMPLE * rate * channels:
        limit = MAX_BITS_PER_SAMPLE * rate * channels / 1000
        raise LimitError(f"{settings.bitrate:g} kb/s is over the limit here, {limit:g} kb/s")
    longest = min(BLOCK_SECONDS * rate, SPAN_SAMPLES // channels, MAX_BLOCK_LENGTH)
    if model is None:
        return _archive_mode(_archive_header(layout, settings, longest), settings)

    def header(k: int, variant: int) -> Header:
        block_length = max(longest // k, 1) * k
        return replace(layout, model_hash=model.hash, block_length=block_length, variant=variant)

    if mode in FIXED_RATE_MODES:
        k = fixed_frame_length(mode, model, rate)
        bits = bits_per_second * k / rate - 8 * BLOCK_OVERHEAD / max(longest // k, 1)
        frame_bits = max(int(bits) if mode == "cr" else 8 * round(bits / 8), 0)
        if frame_bits > MAX_VARIANT:
            limit = MAX_VARIANT * rate // k // 1000
            raise LimitError(f"mode {mode} takes at most {limit} kb/s for this audio")
        fixed = fixed_rate_scheme(mode, model, rate, channels, frame_bits, settings.criterion)
        return FixedRate(header(k, frame_bits), fixed)
    variant = ULTRASOUND_VARIANT if mode == "vbr" and settings.bitrate is None else EAR_VARIANT
    if settings.snr is not None:
        variant = SNR_VARIANT + math.ceil(settings.snr)
    scheme = _variable_rate_scheme(replace(layout, variant=variant), model, settings.criterion)
    return VariableRate(header(scheme.frame_length, variant), scheme, settings)


def for_decoding(header: Header, model: Model | None) -> Mode:
    """The mode that a stream's header asks for."""
    mode, rate, variant = header.mode, header.rate, header.variant
    if mode in ARCHIVE_MODES:
        return _archive_mode(header, Settings())
    assert model is not None
    if mode not in FIXED_RATE_MODES:
        return VariableRate(header, _variable_rate_scheme(header, model), Settings())
    try:
        return FixedRate(header, fixed_rate_scheme(mode, model, rate, header.channels, variant))
    except LimitError as error:
        raise StreamError(f"the header gives frames of {variant} bits: {error}") from error


def fixed_frame_length(mode: str, model: Model, rate: int) -> int:
    """The samples in a frame of a fixed-rate mode."""
    if mode == "cr":
        from flexq.codec.model.dictionary import Dictionary

        return Dictionary.from_model(model).frame_length
    from flexq.codec.learned.part import PACKET, Part

    return model.cached(Part, PACKET, rate).frame_length


@lru_cache(maxsize=16)
def fixed_rate_scheme(
    mode: str, model: Model, rate: int, channels: int, frame_bits: int, criterion: str | None = None
) -> FixedRateScheme:
    """The scheme of `cr` or `cbr`."""
    if mode == "cr":
        from flexq.codec.modes.cr import Cr

        return Cr(model, channels, frame_bits, criterion)
    from flexq.codec.modes.cbr import Cbr

    return Cbr(model, rate, channels, frame_bits)


def _archive_header(layout: Header, settings: Settings, longest: int) -> Header:
    """The header of `lossless` or `band`. A layout's sample format may be a one-byte coding."""
    layout = replace(layout, model_hash=NO_MODEL, block_length=longest // 2 * 2)
    if layout.sample_format in ONE_BYTE_CODINGS:
        variant = 1 + ONE_BYTE_CODINGS.index(layout.sample_format)
        return replace(layout, sample_format="int16", variant=variant)
    if settings.band_snr is None:
        return layout
    from flexq.codec.banded.tiles import HOPS_PER_SECOND

    second = layout.rate // HOPS_PER_SECOND * HOPS_PER_SECOND
    if second * layout.channels > MAX_BLOCK_SAMPLES:
        raise LimitError(
            f"a band SNR takes at most {MAX_BLOCK_SAMPLES:,} samples a second over all channels"
        )
    variant = math.floor(round(100 * settings.band_snr, 6))
    return replace(layout, block_length=max(longest // second, 1) * second, variant=variant)


def _archive_mode(header: Header, settings: Settings) -> Mode:
    if header.mode == "band":
        from flexq.codec.modes.band import Band

        return Band(header, settings.band_snr or 0)
    from flexq.codec.modes.lossless import Lossless

    if header.variant and header.coding == header.sample_format:
        raise StreamError(
            f"variant {header.variant} of mode lossless is newer; upgrade flexq to read it"
        )
    return Lossless(header)


def _variable_rate_scheme(
    header: Header, model: Model, criterion: str | None = None
) -> VariableRateScheme:
    rate, variant = header.rate, header.variant
    if header.mode == "ce":
        from flexq.codec.modes.ce import Ce

        return model.cached(Ce, criterion)
    from flexq.codec.learned.part import EAR, WAVEFORM, Part
    from flexq.codec.modes.ear import Ear
    from flexq.codec.modes.waveform import Waveform

    if variant == WAVEFORM_VARIANT or header.snr is not None:
        return Waveform(model.cached(Part, WAVEFORM, rate))
    if variant not in (EAR_VARIANT, ULTRASOUND_VARIANT):
        raise StreamError(f"variant {variant} of mode vbr is newer; upgrade flexq to read it")
    return Ear(model.cached(Part, EAR, rate), keep_ultrasound=variant == ULTRASOUND_VARIANT)
