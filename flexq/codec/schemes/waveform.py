"""The scheme for the waveform: one step for all, trellis search and the context model.

It has no texture or restoration. Added noise would lower the SNR, and the best linear correction of
the values gains under 0.04 dB.
"""

from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec import trellis
from flexq.codec.learned import context
from flexq.codec.learned.offset import Offset
from flexq.codec.learned.part import FRAME_GRAIN, Part
from flexq.codec.learned.selection import place, select
from flexq.codec.learned.shaping import Grid
from flexq.codec.schemes.interface import ALL, Wanted
from flexq.codec.transform import splitting
from flexq.quantization.constants import STEPS_PER_OCTAVE

BIT_WEIGHT = 0.29
"""The squared error, in steps, that the trellis search gives for one bit."""

_SMALLEST_CODED = 1.5  # in steps; the bandwidth ends after the last bin that reaches this


class WaveformAnalysis(NamedTuple):
    """Spectra without their DC, and the largest magnitude in each stretch of FRAME_GRAIN bins."""

    offset: Offset
    spectra: np.ndarray
    splits: np.ndarray
    peaks: np.ndarray


class WaveformQuantized(NamedTuple):
    """One channel of a block at one step."""

    offset: Offset
    splits: np.ndarray
    step: int
    bandwidth: int
    indices: np.ndarray
    local_levels: np.ndarray


class Waveform:
    """A `VariableRateScheme` for the least squared error."""

    def __init__(self, part: Part) -> None:
        self.frame_length, self.max_split = part.frame_length, part.max_split
        self.rates, self.context = part.rates, part.context
        self._bandwidth_bits = (self.frame_length // FRAME_GRAIN).bit_length()

    def analyse(self, spectra: np.ndarray, splits: np.ndarray) -> WaveformAnalysis:
        """Take out DC, and find how far up the spectra reach."""
        offset = Offset.find(spectra, splits)
        spectra, peaks = offset.added_to(spectra, splits, -1), []
        for split in range(splits.max() + 1):
            rows = np.abs(spectra[splits == split]).max(axis=0, initial=0)
            peaks.append(rows.reshape(1 << split, -1, FRAME_GRAIN >> split).max(axis=(0, 2)))
        return WaveformAnalysis(offset, spectra, splits, np.max(peaks, axis=0))

    def estimate(self, analysis: WaveformAnalysis, step: int) -> float:
        """Roughly the bits at this step."""
        steps = np.full(len(analysis.splits), 2 ** (step / STEPS_PER_OCTAVE - 1.7))
        return float(splitting.proxy_bits(analysis.spectra, steps).sum())

    def quantize(self, analysis: WaveformAnalysis, step: int) -> WaveformQuantized:
        """Search the trellis."""
        offset, spectra, splits, peaks = analysis
        size = 2 ** (step / STEPS_PER_OCTAVE)
        coded = np.flatnonzero(peaks > _SMALLEST_CODED * size)
        bandwidth = int(coded.max(initial=-1) + 1) * FRAME_GRAIN
        inverse = np.full((len(splits), 1), 1 / size, np.float32)
        scaled, levels = select(spectra, splits, np.array([0, bandwidth]), inverse)
        indices = trellis.search(self.context.states, scaled, levels, self.rates, BIT_WEIGHT)
        return WaveformQuantized(offset, splits, step, bandwidth, indices, levels)

    def reconstruct(self, quantized: WaveformQuantized) -> np.ndarray:
        """The spectra that the decoder will read."""
        offset, splits, step, bandwidth, indices, _ = quantized
        points, coded = (
            trellis.points(self.context.states, indices),
            np.ones((len(splits), 1), "f4"),
        )
        values = place(points, self.frame_length, splits, np.array([0, bandwidth]), coded)
        return offset.added_to(_scaled(values, step), splits)

    def write(self, encoder: np.ndarray, quantized: WaveformQuantized) -> None:
        """Append offset, bandwidth and indices."""
        offset, splits, _, bandwidth, indices, _ = quantized
        offset.write(encoder)
        rc.put_bits(encoder, bandwidth // FRAME_GRAIN, self._bandwidth_bits)
        self._code_indices(encoder, False, indices, splits, bandwidth)

    def read(
        self, decoder: np.ndarray, splits: np.ndarray, step: int, wanted: Wanted = ALL
    ) -> np.ndarray:
        """Decode spectra."""
        offset = Offset.read(decoder)
        bandwidth = min(rc.get_bits(decoder, self._bandwidth_bits) * FRAME_GRAIN, self.frame_length)
        parsed = splits[: wanted.frames.stop] if wanted.is_last else splits
        values = self._code_indices(decoder, True, np.empty(0, np.int32), parsed, bandwidth)
        return offset.added_to(_scaled(values[wanted.frames], step), splits[wanted.frames])

    def _code_indices(
        self,
        coder: np.ndarray,
        decoding: bool,
        indices: np.ndarray,
        splits: np.ndarray,
        bandwidth: int,
    ) -> np.ndarray:
        """Encode or decode the bins below `bandwidth`; return all values (frames, k) in steps."""
        flat = np.zeros((len(splits), 1), np.int32)
        edges, grid = np.array([0, bandwidth]), Grid(flat, flat, flat, 0)
        return context.code(coder, decoding, indices, splits, edges, grid, self.context)


def _scaled(values: np.ndarray, step: int) -> np.ndarray:
    return np.multiply(values, 2 ** (step / STEPS_PER_OCTAVE), dtype=np.float32)
