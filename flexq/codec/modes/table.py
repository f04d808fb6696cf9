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
    Header,
    hundredths,
    snr_variant,
)
from flexq.bitstream.writer import BLOCK_OVERHEAD
from flexq.codec.model.choice import second_model
from flexq.codec.model.file import Model
from flexq.codec.modes.interface import Mode
from flexq.codec.modes.switching import Switching
from flexq.codec.pipeline import BLOCK_SECONDS, DC_BYTES, SPAN_SAMPLES, FixedRate, VariableRate
from flexq.codec.schemes.interface import FixedRateScheme, VariableRateScheme
from flexq.codec.settings import DEFAULT_QUALITY, FIXED_RATE_MODES, Settings
from flexq.errors import LimitError, StreamError, UsageError
from flexq.quantization.constants import MAX_BITS_PER_SAMPLE

EAR_VARIANT, WAVEFORM_VARIANT, ULTRASOUND_VARIANT = range(3)
"""The variants of `vbr`: for a bitrate, for an SNR in format 1, and for a quality."""

_SHORT_BLOCKS_RATES = range(12_000, 16_001)
_MOST_NORMAL_RATE = 16_000  # above it, listening would take longer than the effort "normal" may


def choose_mode(settings: Settings, model: Model | None) -> str:
    """The mode that was asked for, or else the best that the model and criterion allow."""
    if settings.archive_mode:
        if model is not None:
            raise UsageError("lossless coding and a band SNR use no model")
        return settings.archive_mode
    has_networks = model is None or model.has("ear")
    if settings.quality is not None and not has_networks:
        raise UsageError("a quality is for mode vbr, which this model does not have")
    return settings.mode or ("vbr" if has_networks and settings.criterion is None else "ce")


def for_encoding(layout: Header, settings: Settings, model: Model | None) -> Mode:
    """The mode for audio described by `layout`, a header whose coding fields are not yet set."""
    mode, rate, channels = layout.mode, layout.rate, layout.channels
    if (
        settings.bits_per_second(mode, rate, channels) or 0
    ) > MAX_BITS_PER_SAMPLE * rate * channels:
        limit = MAX_BITS_PER_SAMPLE * rate * channels / 1000
        raise LimitError(f"{settings.bitrate:g} kb/s is over the limit here, {limit:g} kb/s")
    if model is None:
        return _archive_mode(
            _archive_header(layout, settings, _longest_block(layout)), settings.band_snr or 0
        )
    return _lapped_mode(_lapped_header(layout, settings, model), settings, model)


def for_switching(layout: Header, settings: Settings, models: dict[str, Model]) -> Mode | None:
    """`for_encoding` with two `models` by content, or None if no block suits the frames of both."""
    first, second = models.values()
    headers = [_lapped_header(layout, settings, model) for model in (first, second)]
    lengths = [
        _lapped_mode(h, settings, m).k for h, m in zip(headers, (first, second), strict=True)
    ]
    block_length = _longest_block(layout) // math.lcm(*lengths) * math.lcm(*lengths)
    if not block_length or (layout.mode in FIXED_RATE_MODES and lengths[0] != lengths[1]):
        return None
    header = replace(headers[0], block_length=block_length, second_model_hash=second.hash)
    modes = [_lapped_mode(header, settings, model) for model in (first, second)]
    return Switching(modes, list(models))


def for_decoding(header: Header, model: Model | None, snr: float | None = None) -> Mode:
    """The mode that a stream's header asks for.

    It can also code more blocks for that stream: to `snr` or a budget, or in an archive exactly.
    """
    if header.mode in ARCHIVE_MODES:
        return _archive_mode(header, math.inf)
    assert model is not None
    settings = Settings(snr=snr, effort="fast")  # such blocks get bits to spare
    try:
        modes = [_lapped_mode(header, settings, m) for m in (model, second_model(header)) if m]
    except LimitError as error:
        raise StreamError(f"the header gives frames of {header.variant} bits: {error}") from error
    return Switching(modes) if len(modes) > 1 else modes[0]


def _longest_block(layout: Header) -> int:
    return min(BLOCK_SECONDS * layout.rate, SPAN_SAMPLES // layout.channels, MAX_BLOCK_LENGTH)


def _lapped_header(layout: Header, settings: Settings, model: Model) -> Header:
    mode, rate, channels, longest = (
        layout.mode,
        layout.rate,
        layout.channels,
        _longest_block(layout),
    )
    if mode in FIXED_RATE_MODES:
        k = fixed_frame_length(mode, model, rate)
        framing = 8 * (BLOCK_OVERHEAD + DC_BYTES * channels) / max(longest // k, 1)
        bits = (settings.bits_per_second(mode, rate, channels) or 0) * k / rate - framing
        variant = max(int(bits) if mode == "cr" else 8 * round(bits / 8), 0)
        if variant > MAX_VARIANT:
            limit = MAX_VARIANT * rate // k // 1000
            raise LimitError(f"mode {mode} takes at most {limit} kb/s for this audio")
    else:
        variant = ULTRASOUND_VARIANT if mode == "vbr" and settings.bitrate is None else EAR_VARIANT
        if settings.snr is not None:
            variant = snr_variant(settings.snr)
        k = _variable_rate_scheme(replace(layout, variant=variant), model, settings).frame_length
    frames = -(-rate // k) if _has_short_blocks(layout, settings) else max(longest // k, 1)
    return replace(layout, model_hash=model.hash, block_length=frames * k, variant=variant)


def _has_short_blocks(layout: Header, settings: Settings) -> bool:
    """Blocks of 1 s make crops faster, and cost few of the bits of wideband speech by default.

    A crop of 1 s is about 25% faster, for 0.45% more bits at equal SNR (1.1% at 20 kb/s).
    Above these sample rates, blocks are also the stretches by which a model is chosen.
    """
    is_default = layout.mode == "vbr" and settings.snr is None and settings.bitrate is None
    is_low = settings.quality is not None and settings.quality < DEFAULT_QUALITY
    return is_default and not is_low and layout.rate in _SHORT_BLOCKS_RATES


def _lapped_mode(header: Header, settings: Settings, model: Model) -> FixedRate | VariableRate:
    if header.mode in FIXED_RATE_MODES:
        layout = header.rate, header.channels, header.variant
        return FixedRate(header, fixed_rate_scheme(header.mode, model, *layout, settings.criterion))
    return VariableRate(header, _variable_rate_scheme(header, model, settings), settings)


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
        from flexq.codec.schemes.cr import Cr

        return Cr(model, channels, frame_bits, criterion)
    from flexq.codec.schemes.cbr import Cbr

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
    variant = hundredths(settings.band_snr)
    return replace(layout, block_length=max(longest // second, 1) * second, variant=variant)


def _archive_mode(header: Header, band_snr: float) -> Mode:
    if header.mode == "band":
        from flexq.codec.modes.band import Band

        return Band(header, band_snr)
    from flexq.codec.modes.lossless import Lossless

    if header.variant and header.coding == header.sample_format:
        raise StreamError(
            f"variant {header.variant} of mode lossless is newer; upgrade flexq to read it"
        )
    return Lossless(header)


def _variable_rate_scheme(header: Header, model: Model, settings: Settings) -> VariableRateScheme:
    rate, variant = header.rate, header.variant
    if header.mode == "ce":
        from flexq.codec.schemes.ce import Ce

        return model.cached(Ce, settings.criterion)
    from flexq.codec.learned.part import WAVEFORM, Part
    from flexq.codec.schemes.waveform import Waveform

    if variant == WAVEFORM_VARIANT or header.snr is not None:
        return Waveform(model.cached(Part, WAVEFORM, rate))
    if variant not in (EAR_VARIANT, ULTRASOUND_VARIANT):
        raise StreamError(f"variant {variant} of mode vbr is newer; upgrade flexq to read it")
    return model.cached(_ear, rate, variant == ULTRASOUND_VARIANT, settings.effort or "normal")


def _ear(model: Model, rate: int, keep_ultrasound: bool, effort: str) -> VariableRateScheme:
    from flexq.codec.learned.part import EAR, Part
    from flexq.codec.schemes.ear import Ear

    part = model.cached(Part, EAR, rate)
    is_cheap = "texture" in part.stages and rate <= _MOST_NORMAL_RATE
    if effort == "best" or (effort == "normal" and is_cheap):
        from flexq.codec.search.scheme import ListeningEar

        return ListeningEar(part, keep_ultrasound, rate, is_thorough=effort == "best")
    return Ear(part, keep_ultrasound)
