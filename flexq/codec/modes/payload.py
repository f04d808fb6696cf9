"""The payload of a variable-rate block: step, gains, splits, rotation, then each channel.

Both directions take the stream's header, whose version says which layout holds.
"""

from typing import Any, NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.bitstream.header import Header
from flexq.codec.modes.interface import MIN_STEP, VariableRateScheme
from flexq.codec.transform import splitting
from flexq.codec.transform.channels import Rotation

GAINS_PER_OCTAVE = 32
MIN_GAIN, MAX_GAIN = -126 * GAINS_PER_OCTAVE, 64 * GAINS_PER_OCTAVE
ANGLE_BITS = 10
_GAIN_BITS = _STEP_BITS = 13
_MOST_BITS = 160  # per coefficient, escapes and side information included


class Side(NamedTuple):
    """What a block sends ahead of its channels, apart from the step."""

    gains: np.ndarray  # codes, int64 (channels,)
    splits: np.ndarray
    rotation: Rotation


class QuantizedBlock(NamedTuple):
    """A block at one step. A channel is what the scheme made of it, or None if it holds nothing."""

    side: Side
    step: int
    channels: list[Any]


def gain_codes(levels: np.ndarray) -> np.ndarray:
    """For each amplitude, the code of the least gain that is no smaller."""
    codes = np.ceil(GAINS_PER_OCTAVE * np.log2(np.maximum(levels, 1e-300, dtype=np.float64)))
    return np.clip(codes, MIN_GAIN, MAX_GAIN).astype(np.int64)


def amplitudes(gains: np.ndarray) -> np.ndarray:
    """The inverse of `gain_codes`, as factors for spectra (channels, frames, k)."""
    return np.exp2(gains / GAINS_PER_OCTAVE).astype(np.float32)[:, None, None]


def write(header: Header, scheme: VariableRateScheme, block: QuantizedBlock) -> bytes:
    """A block's payload."""
    gains, splits, rotation = block.side
    encoder = rc.encoder(_MOST_BITS * (header.channels * len(splits) * scheme.frame_length + 8))
    rc.put_bits(encoder, block.step - MIN_STEP, _STEP_BITS)
    for gain in gains.tolist():
        rc.put_bits(encoder, gain - MIN_GAIN, _GAIN_BITS)
    if scheme.max_split:
        splitting.code(encoder, False, splits, scheme.max_split)
    rotation.write(encoder)
    for channel in block.channels:
        rc.put_bits(encoder, int(channel is not None), 1)
        if channel is not None:
            scheme.write(encoder, channel)
    return rc.finish(encoder)


def read(
    header: Header, scheme: VariableRateScheme, payload: bytes, frames: int
) -> tuple[Side, np.ndarray]:
    """The inverse of `write`: the side information, and rotated spectra (channels, frames, k)."""
    decoder, channels = rc.decoder(payload), header.channels
    step = rc.get_bits(decoder, _STEP_BITS) + MIN_STEP
    gains = np.array(
        [min(rc.get_bits(decoder, _GAIN_BITS) + MIN_GAIN, MAX_GAIN) for _ in range(channels)]
    )
    splits = np.zeros(frames, np.int8)
    if scheme.max_split:
        splitting.code(decoder, True, splits, scheme.max_split)
    rotation = Rotation.read(decoder, channels, ANGLE_BITS)
    spectra = np.zeros((channels, frames, scheme.frame_length), np.float32)
    for channel in spectra:
        if rc.get_bits(decoder, 1):
            channel[:] = scheme.read(decoder, splits, step)
    return Side(gains, splits, rotation), spectra
