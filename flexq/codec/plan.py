"""How one stream is coded: its header, its coder, and the way from a span to payloads."""

from dataclasses import replace

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.writer import BLOCK_OVERHEAD, StreamWriter
from flexq.codec import modes, rate_control, snr_control
from flexq.codec.loudness import loudness, typical_steps
from flexq.codec.model import Model
from flexq.codec.payload import cut_blocks, gain_codes
from flexq.codec.settings import FIXED_RATE_MODES, MAX_BITS_PER_SAMPLE, Settings
from flexq.codec.span import Span, SpanCutter
from flexq.errors import LimitError

BLOCK_SECONDS = 2
SPAN_BLOCKS, SPARE_BLOCKS = 13, 2
SPAN_SAMPLES = 3 << 19  # over all channels; bounds memory at high rates
DEFAULT_STEP = -1140
"""The step of `vbr` when no rate is given."""


class Plan:
    """The coding of audio described by `layout`, a header whose model fields are not yet set."""

    def __init__(self, layout: Header, settings: Settings, model: Model) -> None:
        mode, rate, channels = layout.mode, layout.rate, layout.channels
        self.settings, self.model = settings, model
        self.bits_per_second = settings.bits_per_second(mode, rate, channels)
        if (self.bits_per_second or 0) > MAX_BITS_PER_SAMPLE * rate * channels:
            limit = MAX_BITS_PER_SAMPLE * rate * channels / 1000
            raise LimitError(f"{settings.bitrate:g} kb/s is over the limit here, {limit:g} kb/s")
        longest_block = min(BLOCK_SECONDS * rate, SPAN_SAMPLES // channels)
        if mode in FIXED_RATE_MODES:
            assert self.bits_per_second is not None
            self.k = modes.frame_length(mode, model, rate)
            self.block_frames = max(longest_block // self.k, 1)
            bits = self.bits_per_second * self.k / rate - 8 * BLOCK_OVERHEAD / self.block_frames
            variant = max(int(bits) if mode == "cr" else 8 * round(bits / 8), 0)
            self._fixed = modes.fixed_rate_coder(
                mode, model, rate, channels, variant, settings.criterion
            )
        else:
            variant = modes.FOR_THE_EAR
            if mode == "vbr" and settings.bitrate is None:
                variant = modes.FOR_ALL_BANDS if settings.snr is None else modes.FOR_THE_WAVEFORM
            self._coder = modes.variable_rate_coder(mode, model, rate, variant, settings.criterion)
            self.k = self._coder.frame_length
            self.block_frames = max(longest_block // self.k, 1)
        block_length = self.block_frames * self.k
        self.header = replace(
            layout, model_hash=model.hash, block_length=block_length, variant=variant
        )
        self.writer = StreamWriter(self.header)

    def cutter(self) -> SpanCutter:
        """What cuts the audio into this plan's spans."""
        header = self.header
        if header.mode in FIXED_RATE_MODES:
            return SpanCutter(header.channels, self.k, self.block_frames, 0, self._fixed.max_split)
        fitting = SPAN_SAMPLES // (header.block_length * header.channels)
        blocks = min(max(fitting - SPARE_BLOCKS, 1), SPAN_BLOCKS)
        spare = header.block_length * min(2 * SPARE_BLOCKS, blocks) // 2
        return SpanCutter(header.channels, self.k, blocks * self.block_frames, spare)

    def nominal_bytes(self, length: int) -> float:
        """What the bitrate allows for `length` samples."""
        return (self.bits_per_second or 0) / 8 * length / self.header.rate

    def code(self, span: Span, deduction: float) -> list[bytes]:
        """The payloads of a span's blocks. A bitrate's budget is lowered by `deduction` bytes."""
        header, frames = self.header, self.block_frames
        if header.mode in FIXED_RATE_MODES:
            spectra, splits = span.transform()
            blocks_at = (slice(first, first + frames) for first in range(0, span.frames, frames))
            return [self._fixed.encode(spectra[:, at], splits[at]) for at in blocks_at]
        if self.settings.snr is not None:
            return snr_control.fit(
                span, self._coder, frames, self.settings.snr, header.sample_format
            )

        spectra, splits = span.transform(self._coder.max_split, typical_steps)
        if header.mode == "vbr":
            level = loudness(span.unsplit)
        else:
            level = max(span.samples.max(), -span.samples.min())
        gains = gain_codes(np.full(header.channels, level))
        blocks = cut_blocks(self._coder, spectra, splits, gains, frames)
        if self.bits_per_second is None:
            return [block.quantize(DEFAULT_STEP).payload() for block in blocks]
        budget = self.nominal_bytes(span.length) - deduction - BLOCK_OVERHEAD * len(blocks)
        return rate_control.fit(blocks, budget)
