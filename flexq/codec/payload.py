"""The payload of a variable-rate block: step, gains, splits, rotation, then each channel."""

from dataclasses import dataclass

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec import splitting
from flexq.codec.channels import Rotation, carry_signal, residues
from flexq.codec.coder import MIN_STEP, STEPS_PER_OCTAVE, Analysis, Quantized, VariableRateCoder

GAINS_PER_OCTAVE = 32
MIN_GAIN, MAX_GAIN = -126 * GAINS_PER_OCTAVE, 64 * GAINS_PER_OCTAVE
_GAIN_BITS = _STEP_BITS = 13
_ANGLE_BITS = 10
_MOST_BITS = 160  # per coefficient, escapes and side information included


def gain_codes(levels: np.ndarray) -> np.ndarray:
    """For each amplitude, the code of the least gain that is no smaller."""
    codes = np.ceil(GAINS_PER_OCTAVE * np.log2(np.maximum(levels, 1e-300, dtype=np.float64)))
    return np.clip(codes, MIN_GAIN, MAX_GAIN).astype(np.int64)


class Block:
    """A block's spectra (channels, frames, k), divided by `gains`, rotated and analysed."""

    def __init__(
        self, coder: VariableRateCoder, spectra: np.ndarray, splits: np.ndarray, gains: np.ndarray
    ) -> None:
        self.coder, self.splits, self.gains, self.shape = coder, splits, gains, spectra.shape
        scaled = spectra * _amplitudes(-gains)
        self.rotation = Rotation.find(scaled, _ANGLE_BITS)
        rotated = self.rotation.apply(scaled)
        self._residues = residues(scaled, rotated)
        self._analyses = [
            coder.analyse(channel, splits) if is_used else None
            for channel, is_used in zip(rotated, carry_signal(rotated), strict=True)
        ]

    def estimate(self, step: int) -> float:
        """Roughly the payload's bits at this step."""
        return 32 + sum(
            analysis.estimate(step) for analysis in self._worth_coding(step) if analysis
        )

    def quantize(self, step: int) -> "QuantizedBlock":
        """Quantize every channel at this step."""
        channels = [
            analysis.quantize(step) if analysis else None for analysis in self._worth_coding(step)
        ]
        return QuantizedBlock(self, step, channels)

    def _worth_coding(self, step: int) -> list[Analysis | None]:
        """Each channel's analysis, or None if it is silent or a residue far below the step."""
        faint = 2 ** (step / STEPS_PER_OCTAVE - 5)
        pairs = zip(self._analyses, self._residues, strict=True)
        return [analysis if residue > faint else None for analysis, residue in pairs]


@dataclass
class QuantizedBlock:
    """A block at one step. A channel that holds nothing is None."""

    block: Block
    step: int
    channels: list[Quantized | None]

    def payload(self) -> bytes:
        """The coded block."""
        block = self.block
        encoder = rc.encoder(_MOST_BITS * (int(np.prod(block.shape)) + 8))
        rc.put_bits(encoder, self.step - MIN_STEP, _STEP_BITS)
        for gain in block.gains.tolist():
            rc.put_bits(encoder, gain - MIN_GAIN, _GAIN_BITS)
        if block.coder.max_split:
            splitting.code(encoder, False, block.splits, block.coder.max_split)
        block.rotation.write(encoder)
        for channel in self.channels:
            rc.put_bits(encoder, int(channel is not None), 1)
            if channel:
                channel.write(encoder)
        return rc.finish(encoder)

    def spectra(self) -> np.ndarray:
        """What `read` will return."""
        spectra = np.zeros(self.block.shape, np.float32)
        for at, channel in enumerate(self.channels):
            if channel:
                spectra[at] = channel.spectra()
        return _restored(spectra, self.block.rotation, self.block.gains)


def read(
    coder: VariableRateCoder, payload: bytes, channels: int, frames: int
) -> tuple[np.ndarray, np.ndarray]:
    """The spectra (channels, frames, k) and splits in a payload."""
    decoder = rc.decoder(payload)
    step = rc.get_bits(decoder, _STEP_BITS) + MIN_STEP
    gains = np.array(
        [min(rc.get_bits(decoder, _GAIN_BITS) + MIN_GAIN, MAX_GAIN) for _ in range(channels)]
    )
    splits = np.zeros(frames, np.int8)
    if coder.max_split:
        splitting.code(decoder, True, splits, coder.max_split)
    rotation = Rotation.read(decoder, channels, _ANGLE_BITS)
    spectra = np.zeros((channels, frames, coder.frame_length), np.float32)
    for channel in spectra:
        if rc.get_bits(decoder, 1):
            channel[:] = coder.read(decoder, splits, step)
    return _restored(spectra, rotation, gains), splits


def _restored(spectra: np.ndarray, rotation: Rotation, gains: np.ndarray) -> np.ndarray:
    restored = rotation.apply(spectra, undo=True)
    restored *= _amplitudes(gains)
    return restored


def _amplitudes(gains: np.ndarray) -> np.ndarray:
    return np.exp2(gains / GAINS_PER_OCTAVE).astype(np.float32)[:, None, None]


def cut_blocks(
    coder: VariableRateCoder,
    spectra: np.ndarray,
    splits: np.ndarray,
    gains: np.ndarray,
    frames: int,
) -> list[Block]:
    """A span's spectra as blocks of `frames` frames."""
    return [
        Block(coder, spectra[:, first : first + frames], splits[first : first + frames], gains)
        for first in range(0, len(splits), frames)
    ]
