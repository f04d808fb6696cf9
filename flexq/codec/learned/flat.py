"""The coder for the waveform: one step for all, trellis search and the context model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec import splitting
from flexq.codec.coder import STEPS_PER_OCTAVE
from flexq.codec.learned import context, trellis
from flexq.codec.learned.offset import Offset
from flexq.codec.learned.selection import select
from flexq.codec.learned.toolset import FRAME_GRAIN, NO_EXAMPLES, Toolset

BIT_WEIGHT = 0.29
"""The squared error, in steps, that the trellis search gives for one bit."""

_SMALLEST_CODED = 1.5  # in steps; the bandwidth ends after the last bin that reaches this


class FlatCoder:
    """Codes spectra for the least squared error. See `coder.VariableRateCoder`."""

    def __init__(self, tools: Toolset) -> None:
        self.tools = tools
        self.frame_length, self.max_split = tools.frame_length, tools.max_split
        self.bandwidth_bits = (self.frame_length // FRAME_GRAIN).bit_length()

    def analyse(self, spectra: np.ndarray, splits: np.ndarray) -> "FlatAnalysis":
        """Take out DC."""
        offset = Offset.find(spectra, splits)
        return FlatAnalysis(self, offset, offset.added_to(spectra, splits, -1), splits)

    def read(self, decoder: np.ndarray, splits: np.ndarray, step: int) -> np.ndarray:
        """Decode spectra."""
        offset = Offset.read(decoder)
        bandwidth = min(rc.get_bits(decoder, self.bandwidth_bits) * FRAME_GRAIN, self.frame_length)
        values = self.code_indices(decoder, True, np.empty(0, np.int32), splits, bandwidth)
        return offset.added_to(_scaled(values, step), splits)

    def code_indices(
        self,
        coder: np.ndarray,
        decoding: bool,
        indices: np.ndarray,
        splits: np.ndarray,
        bandwidth: int,
        examples: np.ndarray = NO_EXAMPLES,
    ) -> np.ndarray:
        """Encode or decode the bins below `bandwidth`; return all values (frames, k) in steps."""
        flat = np.zeros((len(splits), 1), np.int32)
        return context.code(
            coder, decoding, indices, self.frame_length, splits, np.array([0, bandwidth]),
            flat, flat, flat, self.tools.states, self.tools.context, self.tools.tables, examples,
        )  # fmt: skip


@dataclass
class FlatAnalysis:
    """A block without its DC. See `coder.Analysis`."""

    coder: FlatCoder
    offset: Offset
    spectra: np.ndarray
    splits: np.ndarray

    @cached_property
    def _peaks(self) -> np.ndarray:
        """The largest magnitude in each stretch of FRAME_GRAIN bins."""
        peaks = []
        for split in range(self.splits.max() + 1):
            rows = np.abs(self.spectra[self.splits == split]).max(axis=0, initial=0)
            peaks.append(rows.reshape(1 << split, -1, FRAME_GRAIN >> split).max(axis=(0, 2)))
        return np.max(peaks, axis=0)

    def estimate(self, step: int) -> float:
        """Roughly the bits at this step."""
        steps = np.full(len(self.splits), 2 ** (step / STEPS_PER_OCTAVE - 1.7))
        return float(splitting.proxy_bits(self.spectra, steps).sum())

    def quantize(self, step: int) -> "FlatQuantized":
        """Search the trellis."""
        tools, size = self.coder.tools, 2 ** (step / STEPS_PER_OCTAVE)
        coded = np.flatnonzero(self._peaks > _SMALLEST_CODED * size)
        bandwidth = int(coded.max(initial=-1) + 1) * FRAME_GRAIN
        inverse = np.full((len(self.splits), 1), 1 / size, np.float32)
        scaled, levels = select(self.spectra, self.splits, np.array([0, bandwidth]), inverse)
        indices = trellis.search(tools.states, scaled, levels, tools.rates, BIT_WEIGHT)
        return FlatQuantized(self, step, bandwidth, indices, levels)


@dataclass
class FlatQuantized:
    """A block's indices at one step, and their local levels. See `coder.Quantized`."""

    block: FlatAnalysis
    step: int
    bandwidth: int
    indices: np.ndarray
    levels: np.ndarray

    def write(self, encoder: np.ndarray, examples: np.ndarray = NO_EXAMPLES) -> None:
        """Append offset, bandwidth and indices."""
        block, coder = self.block, self.block.coder
        block.offset.write(encoder)
        rc.put_bits(encoder, self.bandwidth // FRAME_GRAIN, coder.bandwidth_bits)
        coder.code_indices(encoder, False, self.indices, block.splits, self.bandwidth, examples)

    def spectra(self) -> np.ndarray:
        """What the decoder will read."""
        block, tools = self.block, self.block.coder.tools
        values = trellis.place(
            tools.states, self.indices, tools.frame_length, block.splits, self.bandwidth
        )
        return block.offset.added_to(_scaled(values, self.step), block.splits)


def _scaled(values: np.ndarray, step: int) -> np.ndarray:
    return np.multiply(values, 2 ** (step / STEPS_PER_OCTAVE), dtype=np.float32)
