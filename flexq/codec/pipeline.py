"""The steps of the modes that code MLT spectra, in order, each with its inverse beside it.

    samples -- transform --> spectra -- analyse, quantize --> indices -- write --> payload
    samples <-- synthesize -- spectra <--- reconstruct ------ indices <-- read --- payload

Data moves forward only. A target may run the steps several times, to find the step that meets it.
"""

from typing import Any, NamedTuple

import numpy as np

from flexq.bitstream.header import Header
from flexq.codec.control.quality import Quality
from flexq.codec.control.rate import Rate
from flexq.codec.control.snr import Snr
from flexq.codec.control.target import Target
from flexq.codec.modes import payload
from flexq.codec.modes.interface import FixedRateScheme, VariableRateScheme
from flexq.codec.modes.payload import QuantizedBlock, Side
from flexq.codec.samples import as_float, to_grid
from flexq.codec.settings import Settings
from flexq.codec.transform.channels import Rotation, amplitudes_left
from flexq.codec.transform.span import Span, SpanCutter
from flexq.codec.transform.synthesis import Segment, Stitcher, synthesize
from flexq.errors import StreamError
from flexq.quantization.constants import STEPS_PER_OCTAVE

SPAN_BLOCKS, SPARE_BLOCKS = 13, 2
SPAN_SAMPLES = 3 << 19  # over all channels; bounds memory at high rates


class AnalysedBlock(NamedTuple):
    """For each rotated channel, the scheme's analysis, and what `amplitudes_left` says of it."""

    side: Side
    channels: list[Any]
    amplitudes: list[float]


class _Lapped:
    """What the modes that code frames of `k` samples share."""

    def __init__(self, header: Header, k: int) -> None:
        self.header, self._k = header, k
        self._block_frames, rest = divmod(header.block_length, k)
        if rest:
            raise StreamError("the stream's blocks do not hold whole frames of its model")

    def admit(self, samples: np.ndarray) -> np.ndarray:
        """float32 samples, rounded to the stream's format."""
        floats, sample_format = as_float(samples), self.header.sample_format
        is_on_grid = samples.dtype.kind != "f" and samples.itemsize <= 2
        return floats if is_on_grid else to_grid(floats, sample_format)

    def joiner(self) -> Stitcher:
        """What undoes the overlap of the blocks."""
        return Stitcher(self.header.rate, self.header.channels, self._k, self.header.sample_format)

    def _blocks(self, frames: int) -> list[slice]:
        """Which of a span's `frames` each block holds."""
        size = self._block_frames
        return [slice(first, first + size) for first in range(0, frames, size)]


class VariableRate(_Lapped):
    """The `Mode` of `vbr` and `ce`. Its methods are also the `Steps` that a target runs."""

    def __init__(self, header: Header, scheme: VariableRateScheme, settings: Settings) -> None:
        super().__init__(header, scheme.frame_length)
        self._scheme, self._settings = scheme, settings

    def encode(self, span: Span, budget: float | None) -> list[bytes]:
        """Transform a span. The target then has it analysed, quantized and written."""
        target, max_split = self._target(span, budget), self._scheme.max_split
        spectra, splits = span.transform(max_split, target.rough_steps() if max_split else None)
        return target.fit(self, spectra, splits)

    def decode(self, data: bytes, length: int) -> Segment:
        """Read a payload, reconstruct its spectra, and synthesize them."""
        with np.errstate(over="ignore", invalid="ignore"):
            side, rotated = payload.read(self.header, self._scheme, data, -(-length // self._k))
            spectra = _unrotated(side, rotated)
        return synthesize(spectra, side.splits, length)

    def analyse(
        self, spectra: np.ndarray, splits: np.ndarray, levels: np.ndarray
    ) -> list[AnalysedBlock]:
        """Cut a span's spectra into blocks, divide each channel by its level, and rotate them."""
        gains, blocks = payload.gain_codes(levels), []
        for frames in self._blocks(len(splits)):
            scaled = spectra[:, frames] * payload.amplitudes(-gains)
            side = Side(gains, splits[frames], Rotation.find(scaled, payload.ANGLE_BITS))
            rotated = side.rotation.apply(scaled)
            amplitudes = amplitudes_left(scaled, rotated)
            channels = [
                self._scheme.analyse(channel, side.splits) if amplitude else None
                for channel, amplitude in zip(rotated, amplitudes, strict=True)
            ]
            blocks.append(AnalysedBlock(side, channels, amplitudes))
        return blocks

    def estimate(self, block: AnalysedBlock, step: int) -> float:
        """Roughly the payload's bits at this step."""
        analyses = filter(None, _worth_coding(block, step))
        return 32 + sum(self._scheme.estimate(analysis, step) for analysis in analyses)

    def quantize(self, block: AnalysedBlock, step: int) -> QuantizedBlock:
        """Quantize every channel at this step."""
        channels = [
            analysis and self._scheme.quantize(analysis, step)
            for analysis in _worth_coding(block, step)
        ]
        return QuantizedBlock(block.side, step, channels)

    def reconstruct(self, block: QuantizedBlock) -> np.ndarray:
        """The inverse of `analyse` and `quantize`: the spectra that a decoder will get."""
        rotated = np.zeros((len(block.channels), len(block.side.splits), self._k), np.float32)
        for at, channel in enumerate(block.channels):
            if channel is not None:
                rotated[at] = self._scheme.reconstruct(channel)
        return _unrotated(block.side, rotated)

    def write(self, block: QuantizedBlock) -> bytes:
        """A block's payload."""
        return payload.write(self.header, self._scheme, block)

    def cutter(self) -> SpanCutter:
        """Spans of many blocks, over which a target shares out the bits."""
        header = self.header
        fitting = SPAN_SAMPLES // (header.block_length * header.channels)
        blocks = min(max(fitting - SPARE_BLOCKS, 1), SPAN_BLOCKS)
        spare = header.block_length * min(2 * SPARE_BLOCKS, blocks) // 2
        return SpanCutter(header.channels, self._k, blocks * self._block_frames, spare)

    def _target(self, span: Span, budget: float | None) -> Target:
        if self._settings.snr is not None:
            return Snr(span, self._settings.snr, self.header.sample_format)
        if budget is None:
            return Quality(span)
        return Rate(span, budget, by_peak=self.header.mode == "ce")


class FixedRate(_Lapped):
    """The `Mode` of `cbr` and `cr`, whose schemes analyse, quantize and write frame by frame."""

    def __init__(self, header: Header, scheme: FixedRateScheme) -> None:
        super().__init__(header, scheme.frame_length)
        self._scheme = scheme

    def encode(self, span: Span, budget: float | None) -> list[bytes]:
        """Transform a span and code its frames."""
        spectra, splits = span.transform()
        return [self._scheme.encode(spectra[:, at], splits[at]) for at in self._blocks(len(splits))]

    def decode(self, data: bytes, length: int) -> Segment:
        """Decode a block's frames and synthesize them."""
        frames = -(-length // self._k)
        if len(data) != -(-frames * self._scheme.frame_bits // 8):
            raise StreamError("a block has the wrong size for its frames")
        with np.errstate(over="ignore", invalid="ignore"):
            spectra, splits = self._scheme.decode(data, frames)
        return synthesize(spectra, splits, length)

    def cutter(self) -> SpanCutter:
        """Spans of one block, with splits chosen as in live coding."""
        channels, max_split = self.header.channels, self._scheme.max_split
        return SpanCutter(channels, self._k, self._block_frames, live_split=max_split)


def _worth_coding(block: AnalysedBlock, step: int) -> list[Any]:
    """Each channel's analysis, or None if it is silent or a residue far below the step."""
    faint = 2 ** (step / STEPS_PER_OCTAVE - 5)
    pairs = zip(block.channels, block.amplitudes, strict=True)
    return [analysis if amplitude > faint else None for analysis, amplitude in pairs]


def _unrotated(side: Side, rotated: np.ndarray) -> np.ndarray:
    spectra = side.rotation.apply(rotated, undo=True)
    spectra *= payload.amplitudes(side.gains)
    return spectra
