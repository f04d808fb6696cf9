"""The payload of a variable-rate block: step, gains and DC, splits, rotation, then each channel.

Format 1 has one gain for each channel, no DC or background, and one angle for all bands.
"""

from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.bitstream.header import Header
from flexq.codec.schemes.interface import MIN_STEP, MOST_BITS, VariableRateScheme, Wanted
from flexq.codec.transform import dc, splitting
from flexq.codec.transform.background import Background
from flexq.codec.transform.band_rotation import BandRotation
from flexq.errors import StreamError

GAINS_PER_OCTAVE = 32
MIN_GAIN, MAX_GAIN = -126 * GAINS_PER_OCTAVE, 64 * GAINS_PER_OCTAVE
_GAIN_BITS = _STEP_BITS = 13


class Side(NamedTuple):
    """What a block sends ahead of its channels, apart from the step."""

    gains: np.ndarray  # codes, int64 (channels, frames)
    dc: np.ndarray  # float32 (channels,)
    splits: np.ndarray
    rotation: BandRotation
    backgrounds: list[Background | None]  # of each rotated channel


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
    return np.exp2(gains / GAINS_PER_OCTAVE).astype(np.float32)[:, :, None]


def write(header: Header, scheme: VariableRateScheme, block: QuantizedBlock) -> bytes:
    """A block's payload. In format 1 the block must have only what that format can hold."""
    (gains, offsets, splits, rotation, backgrounds), is_old = block.side, header.version == 1
    encoder = rc.encoder(MOST_BITS * (header.channels * len(splits) * scheme.frame_length + 8))
    rc.put_bits(encoder, block.step - MIN_STEP, _STEP_BITS)
    for channel_gains, offset in zip(gains, offsets, strict=True):
        rc.put_bits(encoder, channel_gains.item(0) - MIN_GAIN, _GAIN_BITS)
        if not is_old:
            _write_changes(encoder, channel_gains)
            dc.write(encoder, offset)
    if scheme.max_split:
        splitting.code(encoder, False, splits, scheme.max_split)
    rotation.write(encoder, has_bands=not is_old)
    for channel, background in zip(block.channels, backgrounds, strict=True):
        if not is_old:
            rc.put_bits(encoder, int(background is not None), 1)
        if background is not None:
            background.write(encoder)
        rc.put_bits(encoder, int(channel is not None), 1)
        if channel is not None:
            scheme.write(encoder, channel)
    return rc.finish(encoder)


def read(
    header: Header, scheme: VariableRateScheme, payload: bytes, frames: int, wanted: slice
) -> tuple[Side, np.ndarray]:
    """The inverse of `write`: the side information, and rotated spectra (channels, frames, k).

    Only the frames `wanted` are right.
    """
    decoder, channels, is_old = rc.decoder(payload), header.channels, header.version == 1
    step = rc.get_bits(decoder, _STEP_BITS) + MIN_STEP
    gains, offsets = np.empty((channels, frames), np.int64), np.zeros(channels, np.float32)
    for at in range(channels):
        gains[at] = _read_gain(decoder)
        if not is_old:
            _read_changes(decoder, gains[at])
            offsets[at] = dc.read(decoder)
    splits = np.zeros(frames, np.int8)
    if scheme.max_split:
        splitting.code(decoder, True, splits, scheme.max_split)
    rotation = BandRotation.read(decoder, channels, scheme.frame_length, has_bands=not is_old)
    spectra = np.zeros((channels, frames, scheme.frame_length), np.float32)
    backgrounds: list[Background | None] = [None] * channels
    for at, channel in enumerate(spectra):
        if not is_old and rc.get_bits(decoder, 1):
            backgrounds[at] = Background.read(decoder, frames, scheme.frame_length)
        if rc.get_bits(decoder, 1):
            channel[wanted] = scheme.read(decoder, splits, step, Wanted(wanted, at == channels - 1))
        if background := backgrounds[at]:
            background.add_to(channel, splits, crc32(payload) + at * channel.size)
    return Side(gains, offsets, splits, rotation, backgrounds), spectra


def _write_changes(encoder: np.ndarray, gains: np.ndarray) -> None:
    """Each frame at which the gain changes, with the new one."""
    for last in (gains[1:] != gains[:-1]).nonzero()[0].tolist():
        rc.put_bits(encoder, 1, 1)
        rc.put_bits(encoder, last + 1, (len(gains) - 1).bit_length())
        rc.put_bits(encoder, gains.item(last + 1) - MIN_GAIN, _GAIN_BITS)
    rc.put_bits(encoder, 0, 1)


def _read_gain(decoder: np.ndarray) -> int:
    return min(rc.get_bits(decoder, _GAIN_BITS) + MIN_GAIN, MAX_GAIN)


def _read_changes(decoder: np.ndarray, gains: np.ndarray) -> None:
    last = 0
    while rc.get_bits(decoder, 1):
        frame = rc.get_bits(decoder, (len(gains) - 1).bit_length())
        if not last < frame < len(gains):
            raise StreamError("a block's gains are out of order")
        gains[frame:], last = _read_gain(decoder), frame
