"""The scheme for the ear: pitch, envelope, shaped steps, trellis search, context model, texture.

Restoration does for the bands above 8 kHz what texture does below. A part of the first generation
has neither pitch nor texture, and restores all bands. `learned/chain.py` runs the stages.

The encoder does not enhance. At 8 kb/s, sharpening formants gains about 0.01 in Distill-MOS and
costs 0.02 in Zimtohrli, and lowering the background gains 0.05 and costs 0.08.
"""

from functools import cache

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.learned import chain, convolution, estimate
from flexq.codec.learned.chain import Analysis, Chain, Quantized
from flexq.codec.learned.offset import NO_OFFSET, Offset
from flexq.codec.learned.part import Part
from flexq.codec.learned.pitch_search import PitchSearch
from flexq.codec.learned.restoration import Restoration
from flexq.codec.learned.texture import stage as texture
from flexq.codec.learned.texture import voice
from flexq.codec.schemes.interface import ALL, MOST_BITS, Wanted
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.vectors.fixed_point import OCTAVE

BIT_WEIGHT = 0.22
"""The squared error, in steps, that the trellis search gives for one bit."""

_MOST_DETAIL_BYTES = 256  # for each frame
_BITS_PER_BAND = 1.5  # of the envelope, in the estimate
_SIDE_BITS = (-5, -2, 0, 2, 12), (1.8, 1.25, 1.1, 0.92, 0.9)  # with texture: by octaves of the step


class Ear:
    """A `VariableRateScheme` for spectra whose loudness is about 1.

    With `keep_ultrasound`, bands above hearing get the steps of the most audible ones.
    A `frugal` encoder sends details of 0, as the smallest packets cannot pay for others.
    """

    def __init__(self, part: Part, keep_ultrasound: bool = False, frugal: bool = False) -> None:
        self.frame_length, self.max_split = part.frame_length, part.max_split
        self.edges, self.envelope, self.shaping = part.edges, part.envelope, part.shaping
        self.context, self.restoration = part.context, part.restoration
        self.texture = part.texture if "texture" in part.stages else None
        self.pitch = part.pitch if self.texture else None
        self._part, self._frugal = part, frugal
        self._reach = 1  # in frames; restoration sees one on each side
        if self.texture and self.pitch:
            longest = self.pitch.periods.item(-1)
            self._reach = max(convolution.reach_of(self.texture.mixer), voice.reach_of(longest))
        if keep_ultrasound:
            is_audible, tilt = self.edges[:-1] < part.ultrasound_bin, self.shaping.tilt
            self.shaping = self.shaping._replace(tilt=np.where(is_audible, tilt, tilt.min()))

    @property
    def chain(self) -> Chain:
        """The stages, as kernels take them."""
        stages = self.pitch, self.envelope, self.shaping, self._part.rates, BIT_WEIGHT
        return Chain(*stages, self.context, self.texture, self._frugal)

    @property
    def search(self) -> PitchSearch | None:
        """What finds the pitch. Its tables are made when an encoder first asks."""
        return self._part.pitch_search if self.pitch else None

    @property
    def restorer(self) -> Restoration | None:
        """The restoration, unless texture leaves it nothing to do."""
        return self.restoration if self.restoration.lowest < self.frame_length else None

    def analyse(self, spectra: np.ndarray, splits: np.ndarray) -> Analysis:
        """Take out DC, and measure the envelope and the pitch."""
        offset = Offset.find(spectra, splits)
        return self.analyse_frames(offset.added_to(spectra, splits, -1), splits, offset)

    def analyse_frames(
        self, spectra: np.ndarray, splits: np.ndarray, offset: Offset = NO_OFFSET
    ) -> Analysis:
        """Measure spectra from which `offset` has been taken."""
        return chain.analyse(spectra, splits, offset, self.chain, self.search)

    def estimate(self, analysis: Analysis, step: int) -> float:
        """Roughly the bits at this step."""
        side = _side_bits(step) if self.texture else _BITS_PER_BAND
        bits = estimate.index_bits(analysis.energies, self.edges, float(step))
        return bits + side * analysis.measured.size

    def quantize(self, analysis: Analysis, step: int) -> Quantized:
        """Quantize the envelope, shape the steps, search the trellis, and choose the details."""
        return chain.quantize(analysis, step, 1.0, self.chain)

    def reconstruct(self, quantized: Quantized) -> np.ndarray:
        """The spectra that the decoder will give."""
        encoder = rc.encoder(MOST_BITS * (len(quantized.splits) + 1) * self.frame_length)
        self.write(encoder, quantized)
        step = quantized.grid.step * (STEPS_PER_OCTAVE // OCTAVE)
        return self.read(rc.decoder(rc.finish(encoder)), quantized.splits, step)

    def write(self, encoder: np.ndarray, quantized: Quantized) -> None:
        """Append offset, details, pitch, envelope and indices.

        Details are parsed last. They have a coder of their own, so that a crop needs no more of
        the indices than it hears.
        """
        quantized.offset.write(encoder)
        if self.texture:
            details = rc.encoder(8 * _MOST_DETAIL_BYTES * len(quantized.splits))
            texture.write(details, quantized.details, self.texture)
            rc.put_inset(encoder, details)
        self.write_frames(encoder, quantized)

    def write_frames(self, encoder: np.ndarray, quantized: Quantized) -> np.ndarray:
        """`write`, without offset or details. Returns all values (frames, k) in steps."""
        return chain.write(encoder, quantized, self.chain)

    def read(
        self, decoder: np.ndarray, splits: np.ndarray, step: int, wanted: Wanted = ALL
    ) -> np.ndarray:
        """The inverse of `write` and `quantize`: spectra."""
        offset, details = Offset.read(decoder), decoder
        if self.texture:
            details = rc.get_inset(decoder, _MOST_DETAIL_BYTES * len(splits))
        crop = texture.Crop(*wanted.frames.indices(len(splits))[:2], self._reach)
        spectra = chain.read(
            (decoder, details), splits, step, crop, wanted.is_last, self.chain, self.restorer
        )
        return offset.added_to(spectra, splits[wanted.frames])


@cache
def _side_bits(step: int) -> float:
    return float(np.interp(step / STEPS_PER_OCTAVE, *_SIDE_BITS))
