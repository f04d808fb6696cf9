"""A packet's rotation: for each channel after the first, an earlier partner and one angle.

`turns` are int64 (channels, 2): the partner and the angle's code. The first row is unused.
"""

import math

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.transform import channels
from flexq.jit import in_place, kernel

_ANGLE_BITS = 5
_RADIANS = math.pi / (1 << _ANGLE_BITS)
_BAND = 8  # bins
_LEAST_BITS = 12  # unrelated channels seem to save up to this many by chance
_FOLLOWS, _FLOOR = channels.Noise(0.6, 2.0**-5)


@kernel
def gather(spectra: np.ndarray, split: np.ndarray) -> np.ndarray:
    """Turn each channel of a frame (channels, 1, k), in place, against its likest if that pays."""
    turns, edges = np.zeros((len(spectra), 2), np.int64), np.arange(0, spectra.shape[2] + 1, _BAND)
    for at in range(1, len(spectra)):
        turns[at, 0] = partner = channels.likest(spectra[:at], spectra[at])
        moments = channels.moments(spectra[partner], spectra[at], split, edges)
        code = channels.principal(moments[0].sum(), moments[1].sum(), moments[2].sum(), _ANGLE_BITS)
        angles = np.full(len(edges) - 1, code * _RADIANS)
        if (
            code
            and channels.bits_saved(moments, edges, angles, _FOLLOWS, _FLOOR).sum() > _LEAST_BITS
        ):
            turns[at, 1] = code
            _turn(spectra[partner], spectra[at], split, code)
    return turns


@in_place
def undo(spectra: np.ndarray, frame: int, split: np.ndarray, turns: np.ndarray) -> None:
    """The inverse of `gather`, for one frame of `spectra` (channels, frames, k)."""
    for at in range(len(spectra) - 1, 0, -1):
        first, second = spectra[turns[at, 0]], spectra[at]
        _turn(first[frame : frame + 1], second[frame : frame + 1], split, -turns[at, 1])


@in_place
def code(coder: np.ndarray, decoding: bool, turns: np.ndarray) -> None:
    """Encode `turns`, or decode into it."""
    bits = 0
    for at in range(1, len(turns)):
        bits += (at - 1) >> bits
        if decoding:
            turns[at, 0] = min(rc.get_bits(coder, bits), at - 1)
            turns[at, 1] = rc.get_bits(coder, _ANGLE_BITS)
        else:
            rc.put_bits(coder, turns[at, 0], bits)
            rc.put_bits(coder, turns[at, 1], _ANGLE_BITS)


@kernel
def _turn(first: np.ndarray, second: np.ndarray, split: np.ndarray, angle: int) -> None:
    k = first.shape[1]
    channels.turn(first, second, split, np.arange(0, k + 1, k), np.full(1, angle * _RADIANS))
