"""The steps of the modes that code MLT spectra, in order, each with its inverse beside it.

    samples -- transform --> spectra -- analyse, quantize --> indices -- write --> payload
    samples <-- synthesize -- spectra <--- reconstruct ------ indices <-- read --- payload

Data moves forward only. A target may run the middle steps, which `steps.py` has, several times, to
find the step that meets it.
"""

import math

import numpy as np

from flexq.bitstream.header import Header
from flexq.codec.control.meter import Meter
from flexq.codec.control.quality import Quality
from flexq.codec.control.rate import Rate
from flexq.codec.control.snr import Snr
from flexq.codec.control.target import Target
from flexq.codec.samples import as_float, to_grid
from flexq.codec.schemes import payload
from flexq.codec.schemes.interface import FixedRateScheme, VariableRateScheme
from flexq.codec.settings import Settings
from flexq.codec.steps import BlockSteps, block_frames, unrotated
from flexq.codec.transform.span import Span, SpanCutter
from flexq.codec.transform.synthesis import Segment, Stitcher, synthesize
from flexq.errors import StreamError

BLOCK_SECONDS = 2
SPAN_BLOCKS, SPARE_BLOCKS = 13, 2  # of that length
DC_BYTES = 4  # for each channel of a fixed-rate block
SPAN_SAMPLES = 3 << 19  # over all channels; bounds memory at high rates


class Lapped:
    """What the modes that code frames of `k` samples share."""

    def __init__(self, header: Header, k: int, keeps_doubles: bool = False) -> None:
        self.header, self.k, self._keeps_doubles = header, k, keeps_doubles
        self._block_frames, rest = divmod(header.block_length, k)
        if rest:
            raise StreamError("the stream's blocks do not hold whole frames of its model")

    def admit(self, samples: np.ndarray) -> np.ndarray:
        """Floats, rounded to the stream's format. An SNR is measured against all their bits."""
        sample_format = self.header.sample_format
        is_wide = samples.itemsize > (4 if samples.dtype.kind == "f" else 2)
        is_kept = self._keeps_doubles and is_wide and sample_format not in ("int16", "int24")
        floats = as_float(samples, np.float64 if is_kept else np.float32)
        is_on_grid = samples.dtype.kind != "f" and samples.itemsize <= 2
        return floats if is_on_grid else to_grid(floats, sample_format)

    def cutter(self) -> SpanCutter:
        """What cuts the audio into spans."""
        return SpanCutter(self.header.channels, self.k, *self.spans())

    def spans(self) -> tuple[int, int, int, float]:
        """The `frames`, `spare`, `live_split` and `keenness` of a `SpanCutter`."""
        raise NotImplementedError

    def joiner(self) -> Stitcher:
        """What undoes the overlap of the blocks."""
        return Stitcher(self.header.rate, self.header.channels, self.k, self.header.sample_format)

    def _frames_under(self, heard: range, frames: int) -> slice:
        """Those of a block's `frames` whose windows reach the samples `heard`, or the nearest."""
        half = self.k // 2
        first = min(max((heard.start - half) // self.k, 0), frames - 1)
        return slice(first, min(max(-(-(heard.stop + half) // self.k), first + 1), frames))


class VariableRate(Lapped):
    """The `Mode` of `vbr` and `ce`."""

    def __init__(self, header: Header, scheme: VariableRateScheme, settings: Settings) -> None:
        super().__init__(header, scheme.frame_length, keeps_doubles=settings.snr is not None)
        self._scheme, self._settings = scheme, settings

    def encode(self, span: Span, budget: float | None) -> list[bytes]:
        """Take DC out of a span and transform it. The target then has the rest done to it."""
        centred = span.centred(self._block_frames)
        target, max_split = self._target(span, centred, budget), self._scheme.max_split
        rough_steps = target.rough_steps() if max_split else None
        spectra, splits = centred.transform(max_split, rough_steps, target.struck)
        return target.fit(BlockSteps(self.header, self._scheme, centred.dc), spectra, splits)

    def decode(self, data: bytes, length: int, heard: range) -> Segment:
        """Read a payload, reconstruct its spectra, and synthesize them."""
        frames = -(-length // self.k)
        wanted = self._frames_under(heard, frames)
        with np.errstate(over="ignore", invalid="ignore"):
            side, rotated = payload.read(self.header, self._scheme, data, frames, wanted)
            spectra = unrotated(side, rotated)
        return synthesize(spectra, side.splits, length, side.dc)._replace(side=side)

    def spans(self) -> tuple[int, int, int, float]:
        """Spans of many blocks, over which a target shares out the bits."""
        header = self.header
        fitting = SPAN_SAMPLES // (header.block_length * header.channels)
        more = max(round(BLOCK_SECONDS * header.rate / header.block_length), 1)
        blocks = min(max(fitting - more * SPARE_BLOCKS, 1), more * SPAN_BLOCKS)
        spare = header.block_length * min(2 * more * SPARE_BLOCKS, blocks) // 2
        return blocks * self._block_frames, spare, 0, 1.0

    def _target(self, source: Span, span: Span, budget: float | None) -> Target:
        header, snr = self.header, self._settings.snr
        if snr is not None:
            meter = Meter(source, span, self._block_frames, snr, header.sample_format)
            return Snr(span, header.rate, snr, meter)
        if budget is None:
            return Quality(span, header.rate, self._settings.quality, self._scheme.max_split)
        return Rate(span, header.rate, budget, self._scheme.max_split, is_flat=header.mode == "ce")


class FixedRate(Lapped):
    """The `Mode` of `cbr` and `cr`, whose schemes analyse, quantize and write frame by frame."""

    def __init__(self, header: Header, scheme: FixedRateScheme) -> None:
        super().__init__(header, scheme.frame_length)
        self._scheme = scheme

    def encode(self, span: Span, budget: float | None) -> list[bytes]:
        """Take DC out of a span, transform it, and code its frames."""
        centred = span.centred(self._block_frames)
        spectra, splits = centred.transform()
        return [
            (centred.dc[at.start].astype("<f4").tobytes() if self.header.version > 1 else b"")
            + self._scheme.encode(spectra[:, at], splits[at], np.zeros(1))
            for at in block_frames(self.header, self.k, len(splits))
        ]

    def decode(self, data: bytes, length: int, heard: range) -> Segment:
        """Decode a block's frames and synthesize them."""
        frames, size = -(-length // self.k), DC_BYTES * self.header.channels
        bits, wanted = self._scheme.frame_bits, self._frames_under(heard, frames)
        if self.header.version == 1:
            data = bytes(size) + data
        if len(data) != size + -(-frames * bits // 8):
            raise StreamError("a block has the wrong size for its frames")
        first, stop = wanted.start & -(8 // math.gcd(bits, 8)), wanted.stop  # starts on a byte
        part = data[size + first * bits // 8 : size + -(-stop * bits // 8)]
        spectra = np.zeros((self.header.channels, frames, self.k), np.float32)
        splits = np.zeros(frames, np.int8)
        with np.errstate(over="ignore", invalid="ignore"):
            spectra[:, first:stop], splits[first:stop] = self._scheme.decode(part, stop - first)
        return synthesize(spectra, splits, length, np.frombuffer(data[:size], "<f4").copy())

    def spans(self) -> tuple[int, int, int, float]:
        """Spans of one block, with splits chosen as in live coding."""
        return self._block_frames, 0, self._scheme.max_split, self._scheme.keenness
