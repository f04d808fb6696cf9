"""The coder for the ear: envelope, shaped steps, trellis search, context model, restoration."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.coder import STEPS_PER_OCTAVE
from flexq.codec.learned import context, envelope, restoration, shaping, stages
from flexq.codec.learned.fixed_point import OCTAVE
from flexq.codec.learned.offset import NO_OFFSET, Offset
from flexq.codec.learned.toolset import NO_EXAMPLES, Toolset
from flexq.jit import kernel

BIT_WEIGHT = 0.22
"""The squared error, in steps, that the trellis search gives for one bit."""

_BITS_PER_BAND = 1.5  # of the envelope, in the estimate


class ShapedCoder:
    """Codes spectra whose loudness is about 1. See `coder.VariableRateCoder`.

    With `keep_ultrasound`, bands above hearing get the steps of the most audible ones.
    """

    def __init__(self, tools: Toolset, keep_ultrasound: bool = False) -> None:
        self.tools = tools
        self.frame_length, self.max_split = tools.frame_length, tools.max_split
        self.edges, rule = tools.edges, tools.shaping
        self.widths = np.diff(self.edges)
        if keep_ultrasound:
            is_audible = self.edges[:-1] < tools.ultrasound_bin
            rule = rule._replace(tilt=np.where(is_audible, rule.tilt, rule.tilt.min()))
        self.kit = stages.Kit(
            self.edges, rule, tools.envelope, tools.tables, tools.states, tools.rates
        )

    def analyse(self, spectra: np.ndarray, splits: np.ndarray) -> "ShapedAnalysis":
        """Take out DC and measure the envelope."""
        offset = Offset.find(spectra, splits)
        return self.analyse_frames(offset.added_to(spectra, splits, -1), splits, offset)

    def analyse_frames(
        self, spectra: np.ndarray, splits: np.ndarray, offset: Offset = NO_OFFSET
    ) -> "ShapedAnalysis":
        """Measure the envelope of spectra from which `offset` has been taken."""
        measured = envelope.measure(spectra, splits, self.edges)
        return ShapedAnalysis(self, offset, spectra, splits, measured)

    def read(self, decoder: np.ndarray, splits: np.ndarray, step: int) -> np.ndarray:
        """Decode and restore spectra."""
        offset = Offset.read(decoder)
        return offset.added_to(self.read_frames(decoder, splits, step), splits)

    def read_frames(self, decoder: np.ndarray, splits: np.ndarray, step: int) -> np.ndarray:
        """`read`, without an offset."""
        unused = np.empty((len(splits), len(self.edges) - 1), np.float32)
        grid = stages.code_envelope(decoder, True, self.kit, unused, splits, step, NO_EXAMPLES)
        values = self.code_indices(decoder, True, np.empty(0, np.int32), splits, grid)
        return self.restore(values, splits, grid)

    def code_indices(
        self,
        coder: np.ndarray,
        decoding: bool,
        indices: np.ndarray,
        splits: np.ndarray,
        grid: stages.Grid,
        examples: np.ndarray = NO_EXAMPLES,
    ) -> np.ndarray:
        """Encode or decode the coded bands, and return all values (frames, k) in steps."""
        return context.code(
            coder, decoding, indices, self.frame_length, splits, self.edges, grid.levels,
            grid.steps, grid.ratios, self.tools.states, self.tools.context, self.tools.tables,
            examples,
        )  # fmt: skip

    def restore(
        self,
        values: np.ndarray,
        splits: np.ndarray,
        grid: stages.Grid,
        examples: np.ndarray = NO_EXAMPLES,
    ) -> np.ndarray:
        """Spectra from values in steps."""
        return restoration.restore(
            values, splits, self.edges, grid.levels, grid.steps, grid.resolution,
            self.tools.restoration, examples,
        )  # fmt: skip


@dataclass
class ShapedAnalysis:
    """A block and its measured envelope. See `coder.Analysis`."""

    coder: ShapedCoder
    offset: Offset
    spectra: np.ndarray
    splits: np.ndarray
    measured: np.ndarray

    @cached_property
    def _energies(self) -> np.ndarray:
        """Each band's mean square over its squared step, at step 0."""
        levels = self.measured - shaping.rough_steps(
            self.measured, self.splits, self.coder.kit.rule
        )
        return np.exp2(levels * (2 / OCTAVE))

    def estimate(self, step: int) -> float:
        """Roughly the bits at this step."""
        bits = _index_bits(self._energies, self.coder.widths, 4 ** (-step / STEPS_PER_OCTAVE))
        return bits + _BITS_PER_BAND * self.measured.size

    def quantize(self, step: int) -> "ShapedQuantized":
        """Fix the step. The search runs while writing, since it needs the envelope's real costs."""
        return ShapedQuantized(self, step)

    def search(
        self,
        encoder: np.ndarray,
        step: int,
        bit_weight: float = BIT_WEIGHT,
        examples: np.ndarray = NO_EXAMPLES,
    ) -> tuple[stages.Grid, np.ndarray, np.ndarray, float]:
        """Append the envelope and find the indices: see `stages.quantize`."""
        return stages.quantize(
            encoder, self.coder.kit, self.spectra, self.splits, self.measured, step, bit_weight,
            examples,
        )  # fmt: skip


@dataclass
class ShapedQuantized:
    """A block at one step. See `coder.Quantized`."""

    block: ShapedAnalysis
    step: int

    def write(self, encoder: np.ndarray) -> None:
        """Append offset, envelope and indices."""
        block = self.block
        block.offset.write(encoder)
        grid, indices, _, _ = block.search(encoder, self.step)
        block.coder.code_indices(encoder, False, indices, block.splits, grid)

    def spectra(self) -> np.ndarray:
        """What the decoder will restore."""
        encoder = rc.encoder(128 * self.block.spectra.size)
        self.write(encoder)
        return self.block.coder.read(rc.decoder(rc.finish(encoder)), self.block.splits, self.step)


@kernel
def _index_bits(energies: np.ndarray, widths: np.ndarray, scale: float) -> float:
    """A Gaussian's rate at each band's energy, fitted to what the trellis spends on speech."""
    bits = 0.0
    for frame in range(len(energies)):
        for band, width in enumerate(widths):
            ratio = 4 * scale * energies[frame, band]
            if ratio > 0.05:
                bits += width * math.log2(np.float32(1 + ratio * ratio / (ratio + 1.1))) / 2
    return bits
