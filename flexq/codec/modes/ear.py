"""The scheme for the ear: pitch, envelope, shaped steps, trellis search, context model, texture.

Restoration does for the bands above 8 kHz what texture does below. A part of the first generation
has neither pitch nor texture, and restores all bands.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.learned import (
    context,
    envelope,
    pitch,
    pitch_search,
    quantizer,
    restoration,
    shaping,
)
from flexq.codec.learned.integer.fixed_point import OCTAVE
from flexq.codec.learned.offset import NO_OFFSET, Offset
from flexq.codec.learned.part import Part
from flexq.codec.learned.pitch import NO_PERIODS
from flexq.codec.learned.shaping import Grid
from flexq.codec.learned.texture import stage as texture
from flexq.codec.learned.texture.stage import Details
from flexq.codec.modes.interface import MOST_BITS
from flexq.jit import kernel
from flexq.quantization.constants import STEPS_PER_OCTAVE

BIT_WEIGHT = 0.22
"""The squared error, in steps, that the trellis search gives for one bit."""

_BITS_PER_BAND = 1.5  # of the envelope, in the estimate
_SIDE_BITS = (-5, -2, 0, 2, 12), (1.8, 1.25, 1.1, 0.92, 0.9)  # with texture: by octaves of the step


@dataclass
class EarAnalysis:
    """Spectra without their DC, their `measured` levels (frames, bands), and their pitch."""

    offset: Offset
    spectra: np.ndarray
    splits: np.ndarray
    measured: np.ndarray
    codes: np.ndarray
    periods: np.ndarray
    energies: np.ndarray | None = None  # each band's over its squared step at step 0, once needed


class EarQuantized(NamedTuple):
    """One channel of a block at one step."""

    offset: Offset
    splits: np.ndarray
    codes: np.ndarray  # of the pitch
    symbols: np.ndarray  # of the envelope
    grid: Grid
    indices: np.ndarray
    local_levels: np.ndarray
    details: Details | None


class Ear:
    """A `VariableRateScheme` for spectra whose loudness is about 1.

    With `keep_ultrasound`, bands above hearing get the steps of the most audible ones.
    A `frugal` encoder sends details of 0, as the smallest packets cannot pay for others.
    """

    def __init__(self, part: Part, keep_ultrasound: bool = False, frugal: bool = False) -> None:
        self.frame_length, self.max_split = part.frame_length, part.max_split
        self.edges, self.widths = part.edges, np.diff(part.edges)
        self.envelope, self.shaping, self.rates = part.envelope, part.shaping, part.rates
        self.context, self._frugal = part.context, frugal
        self.texture = part.texture if "texture" in part.stages else None
        self.restoration = part.restoration
        if self.texture:
            self.pitch, self._search = part.pitch, part.pitch_search
        if keep_ultrasound:
            is_audible, tilt = self.edges[:-1] < part.ultrasound_bin, self.shaping.tilt
            self.shaping = self.shaping._replace(tilt=np.where(is_audible, tilt, tilt.min()))

    def analyse(self, spectra: np.ndarray, splits: np.ndarray) -> EarAnalysis:
        """Take out DC, and measure the envelope and the pitch."""
        offset = Offset.find(spectra, splits)
        return self.analyse_frames(offset.added_to(spectra, splits, -1), splits, offset)

    def analyse_frames(
        self, spectra: np.ndarray, splits: np.ndarray, offset: Offset = NO_OFFSET
    ) -> EarAnalysis:
        """Measure spectra from which `offset` has been taken."""
        measured = envelope.measure(spectra, splits, self.edges)
        codes = periods = NO_PERIODS
        if self.texture:
            codes = pitch_search.find(spectra, splits, measured, self._search)
            periods = self.pitch.periods[codes]
        return EarAnalysis(offset, spectra, splits, measured, codes, periods)

    def estimate(self, analysis: EarAnalysis, step: int) -> float:
        """Roughly the bits at this step."""
        measured = analysis.measured
        if analysis.energies is None:
            ratios = measured - shaping.rough_steps(measured, analysis.splits, self.shaping)
            analysis.energies = np.exp2(ratios * (2 / OCTAVE))
        bits = _index_bits(analysis.energies, self.widths, 4 ** (-step / STEPS_PER_OCTAVE))
        side = _BITS_PER_BAND
        if self.texture:
            side = float(np.interp(step / STEPS_PER_OCTAVE, *_SIDE_BITS))
        return bits + side * measured.size

    def quantize(self, analysis: EarAnalysis, step: int, dearer: float = 1.0) -> EarQuantized:
        """Quantize the envelope, shape the steps, search the trellis, and choose the details.

        `dearer` multiplies the price of a bit in the trellis.
        """
        spectra, splits = analysis.spectra, analysis.splits
        symbols, grid, indices, levels = quantizer.quantize(
            spectra, splits, analysis.measured, analysis.periods, step,
            self.envelope, self.shaping, self.context.states, self.rates, BIT_WEIGHT * dearer,
        )  # fmt: skip
        details = None
        if self.texture:
            values = quantizer.values_of(self.context.states, indices, splits, self.edges, grid)
            details = texture.analyse(spectra, values, splits, grid, self.texture)
            if self._frugal:
                details.numbers.fill(0)
        return EarQuantized(
            analysis.offset, splits, analysis.codes, symbols, grid, indices, levels, details
        )

    def trial(self, counter: np.ndarray, analysis: EarAnalysis, step: int) -> tuple[float, int]:
        """Quantize, and write only the envelope, to `counter`.

        Returns the bits that the trellis search expects of the indices, and how many are not 0.
        """
        return quantizer.trial(
            counter, analysis.spectra, analysis.splits, analysis.measured, analysis.periods, step,
            self.envelope, self.shaping, self.context.states, self.rates, BIT_WEIGHT,
        )  # fmt: skip

    def reconstruct(self, quantized: EarQuantized) -> np.ndarray:
        """The spectra that the decoder will give."""
        encoder = rc.encoder(MOST_BITS * (len(quantized.splits) + 1) * self.frame_length)
        self.write(encoder, quantized)
        step = quantized.grid.step * (STEPS_PER_OCTAVE // OCTAVE)
        return self.read(rc.decoder(rc.finish(encoder)), quantized.splits, step)

    def write(self, encoder: np.ndarray, quantized: EarQuantized) -> None:
        """Append offset, pitch, envelope, indices and details."""
        quantized.offset.write(encoder)
        self.write_frames(encoder, quantized)

    def read(self, decoder: np.ndarray, splits: np.ndarray, step: int) -> np.ndarray:
        """The inverse of `write` and `quantize`: spectra."""
        offset = Offset.read(decoder)
        return offset.added_to(self.read_frames(decoder, splits, step), splits)

    def write_frames(self, encoder: np.ndarray, quantized: EarQuantized) -> np.ndarray:
        """`write`, without an offset. Returns all values (frames, k) in steps."""
        _, splits, codes, symbols, grid, indices, _, details = quantized
        if self.texture:
            pitch.code(encoder, False, codes, self.pitch)
        envelope.write(encoder, symbols, self.envelope.tables)
        values = context.code(encoder, False, indices, splits, self.edges, grid, self.context)
        if self.texture and details:
            texture.write(encoder, details, self.texture)
        return values

    def read_frames(self, decoder: np.ndarray, splits: np.ndarray, step: int) -> np.ndarray:
        """`read`, without an offset."""
        grid, blank = self.read_grid(decoder, splits, step), np.empty(0, np.int32)
        values = context.code(decoder, True, blank, splits, self.edges, grid, self.context)
        spectra = self.restore(values, splits, grid)
        if self.texture:
            texture.read(decoder, values, splits, grid, self.texture, spectra)
        return spectra

    def read_grid(self, decoder: np.ndarray, splits: np.ndarray, step: int) -> Grid:
        """Decode the pitch and the envelope, and shape the steps."""
        blank, periods = np.empty((len(splits), len(self.widths)), np.float32), NO_PERIODS
        if self.texture:
            codes = np.empty(len(splits), np.int32)
            pitch.code(decoder, True, codes, self.pitch)
            periods = self.pitch.periods[codes]
        return quantizer.find_grid(
            decoder, True, blank, splits, periods, step, self.envelope, self.shaping
        )[1]

    def restore(self, values: np.ndarray, splits: np.ndarray, grid: Grid) -> np.ndarray:
        """Spectra from values in steps, but for the bands that texture sets."""
        if self.restoration.lowest == self.frame_length:
            return np.empty(values.shape, np.float32)
        return restoration.restore(values, splits, self.edges, grid, self.restoration)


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
