"""The steps that a target runs on a span's spectra, in order, each with its inverse beside it.

spectra -- analyse, quantize --> indices -- write --> payload
spectra <---- reconstruct ------ indices <-- read --- payload
"""

import math
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from flexq.bitstream.header import Header
from flexq.codec.control.target import Bands
from flexq.codec.schemes import payload
from flexq.codec.schemes.interface import VariableRateScheme
from flexq.codec.schemes.payload import QuantizedBlock, Side
from flexq.codec.transform import peaks
from flexq.codec.transform.background import Background
from flexq.codec.transform.band_rotation import BandRotation
from flexq.codec.transform.channels import Noise, amplitudes_left, energies, gathered
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.vectors.fixed_point import OCTAVE

if TYPE_CHECKING:
    from flexq.codec.schemes.ear import Ear

# Of a block's amplitude, speech has over 0.4 in frames with a pitch, and most drums under 0.25.
_VOICED_SHARES = 0.25, 0.4
_FAINT = 0.02  # of the level; a block this faint is taken for a gap in speech
_BASS_HZ = 250  # a bass drum has a pitch too, so only the amplitude above this counts


class AnalysedBlock(NamedTuple):
    """For each rotated channel, the scheme's analysis, and what `amplitudes_left` says of it."""

    side: Side
    channels: list[Any]
    amplitudes: list[float]


class BlockSteps:
    """The `Steps` that a target runs on a span, whose frames have lost `dc` (frames, channels)."""

    def __init__(self, header: Header, scheme: VariableRateScheme, dc: np.ndarray) -> None:
        self._header, self._scheme, self._dc = header, scheme, dc

    def analyse(
        self,
        spectra: np.ndarray,
        splits: np.ndarray,
        levels: np.ndarray,
        noise: Noise,
        pauses: np.ndarray | None = None,
    ) -> list[AnalysedBlock]:
        """Cut a span into blocks, scale and rotate their channels, and take out pauses' noise.

        `levels` and `pauses` are (channels, frames).
        """
        all_gains, blocks, is_old = payload.gain_codes(levels), [], self._header.version == 1
        if is_old:  # a block for an old stream, which has one gain for a channel and no background
            all_gains[:], pauses = all_gains.max(axis=1, keepdims=True), None
        for frames in block_frames(self._header, self._scheme.frame_length, len(splits)):
            rotated, gains, rotation, amplitudes = _rotated(
                spectra[:, frames], splits[frames], all_gains[:, frames], noise, not is_old
            )
            side = Side(
                gains, self._dc[frames.start], splits[frames], rotation, [None] * len(gains)
            )
            if pauses is not None and pauses[:, frames].any():
                _take_backgrounds(rotated, side, pauses[:, frames], amplitudes)
            channels = [
                self._scheme.analyse(channel, side.splits) if amplitude else None
                for channel, amplitude in zip(rotated, amplitudes, strict=True)
            ]
            blocks.append(AnalysedBlock(side, channels, amplitudes))
        return blocks

    def frames(self, block: AnalysedBlock) -> int:
        """How many frames a block holds."""
        return len(block.side.splits)

    def voiceless(self, block: AnalysedBlock) -> float | None:
        """From 0 for a block with a voice to 1 for one without. None if no pitch was sought."""
        sought = [each for each in block.channels if len(getattr(each, "periods", ()))]
        if not sought:
            return None
        voiced = total = _FAINT * self.frames(block)
        for analysis in sought:
            amplitudes = _over_bass(analysis.spectra, analysis.splits, self._header.rate)
            amplitudes = np.minimum(amplitudes, 1)  # the frame of a strike has been scaled up
            voiced += amplitudes[analysis.periods > 0].sum()
            total += amplitudes.sum()
        return float(np.interp(voiced / total, _VOICED_SHARES, (1, 0)))

    def bands(self, block: AnalysedBlock) -> Bands:
        """What a scheme for the ear has measured in the channels that hold anything."""
        analyses, ear = [each for each in block.channels if each], cast("Ear", self._scheme)
        return Bands(
            ear.edges * self._header.rate / (2 * ear.frame_length),
            np.exp2([each.measured * (2 / OCTAVE) for each in analyses], dtype=np.float64),
            np.array([each.energies for each in analyses], np.float64),
        )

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
        """The inverse of `analyse` and `quantize`: what a decoder gets, but for a background."""
        rotated = np.zeros(
            (len(block.channels), len(block.side.splits), self._scheme.frame_length), np.float32
        )
        for at, channel in enumerate(block.channels):
            if channel is not None:
                rotated[at] = self._scheme.reconstruct(channel)
        return unrotated(block.side, rotated)

    def write(self, block: QuantizedBlock) -> bytes:
        """A block's payload."""
        return payload.write(self._header, self._scheme, block)


def block_frames(header: Header, k: int, frames: int) -> list[slice]:
    """Which of a span's `frames` each block holds."""
    size = header.block_length // k
    return [slice(first, first + size) for first in range(0, frames, size)]


def _over_bass(spectra: np.ndarray, splits: np.ndarray, rate: int) -> np.ndarray:
    """The amplitude (frames,) of spectra (frames, k) without their bass."""
    (frames, k), energies = spectra.shape, np.empty(len(splits))
    for split in set(splits.tolist()):
        rows = spectra.reshape(frames, 1 << split, -1)[splits == split]
        rows = rows[..., math.ceil(2 * _BASS_HZ * rows.shape[2] / rate) :]
        energies[splits == split] = np.einsum("frk,frk->f", rows, rows)
    return np.sqrt(energies / k)


def _rotated(
    spectra: np.ndarray, splits: np.ndarray, gains: np.ndarray, noise: Noise, may_turn: bool
) -> tuple[np.ndarray, np.ndarray, BandRotation, list[float]]:
    """A block's scaled and rotated spectra, its final gains and rotation, and `amplitudes_left`."""
    scaled = spectra * payload.amplitudes(-gains)
    if len(scaled) == 1:
        return scaled, gains, BandRotation(()), [math.inf if peaks.of_all(scaled) else 0.0]
    before = energies(scaled)
    if may_turn:
        rotation = BandRotation.gather(scaled, splits, noise)
    else:
        rotation = BandRotation.none(len(scaled), scaled.shape[2])
    after = energies(scaled)
    if noise.follows and (more := payload.gain_codes(gathered(before, after))):
        scaled *= np.float32(2 ** (-more / payload.GAINS_PER_OCTAVE))  # as loud as one copy
        gains, after = gains + more, energies(scaled)
    return scaled, gains, rotation, amplitudes_left(before, after, scaled[0].size)


def _take_backgrounds(
    rotated: np.ndarray, side: Side, pauses: np.ndarray, amplitudes: list[float]
) -> None:
    """Move the noise of `pauses` from `rotated` to `side`. A channel may then hold nothing."""
    gains = side.gains[np.arange(len(pauses)), pauses.argmax(axis=1), None]
    for at, frames in enumerate(side.rotation.shared(pauses & (side.gains == gains))):
        if amplitudes[at] == math.inf:
            side.backgrounds[at] = Background.take(rotated[at], side.splits, frames)
            amplitudes[at] = math.inf if rotated[at].any() else 0.0


def _worth_coding(block: AnalysedBlock, step: int) -> list[Any]:
    """Each channel's analysis, or None if it is silent or a residue far below the step."""
    faint = 2 ** (step / STEPS_PER_OCTAVE - 5)
    pairs = zip(block.channels, block.amplitudes, strict=True)
    return [analysis if amplitude > faint else None for analysis, amplitude in pairs]


def unrotated(side: Side, rotated: np.ndarray) -> np.ndarray:
    """Undo a block's rotation and gains, in place."""
    side.rotation.undo(rotated, side.splits)
    rotated *= payload.amplitudes(side.gains)
    return rotated
