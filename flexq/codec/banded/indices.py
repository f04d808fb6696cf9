"""Trellis-coded indices under a small context model that learns as it goes.

Once divided by steps that follow the ambient level, most coefficients are noise of one size. A
trained network would save little on them, and would take ten times as long.
"""

from functools import cache

import numpy as np
from numba import int64, uint64
from scipy.ndimage import uniform_filter

from flexq.bitstream import range_coder as rc
from flexq.codec import trellis
from flexq.codec.lossless.numbers import decide
from flexq.codec.trellis import MAX_INDEX
from flexq.jit import kernel
from flexq.vectors.fixed_point import log

STATES = 256

_CLASSES, _LONGEST = 16, 14  # of the expected size; decisions before a magnitude escapes
_PAD = 2
_BIT_WEIGHT = 0.29  # the squared error, in steps, that the search gives for one bit


def search(scaled: np.ndarray) -> np.ndarray:
    """The indices, int32 (frames, k), for spectra `scaled`, in steps."""
    scaled = np.clip(scaled, -MAX_INDEX, MAX_INDEX).astype(np.float32)
    sizes = uniform_filter(np.minimum(np.abs(scaled), 64), (3, 9))
    levels = np.clip(4 * np.log2(np.maximum(sizes, 1e-9)) + 12, 0, trellis.LEVELS - 1)
    path = trellis.search(
        STATES, scaled.ravel(), levels.astype(np.uint8).ravel(), _rates(), _BIT_WEIGHT
    )
    return path.reshape(scaled.shape)


def values(indices: np.ndarray) -> np.ndarray:
    """What `indices` (frames, k) stand for, in steps."""
    return trellis.points(STATES, indices.ravel()).reshape(indices.shape)


@cache
def _rates() -> np.ndarray:
    """The bits that the search expects of each magnitude at each level; see `trellis.search`."""
    variances = np.pi / 2 * 4.0 ** ((np.arange(trellis.LEVELS)[:, None] - 11.5) / 4)
    points = np.append(np.arange(trellis.ODD_ZERO), 0)
    variances = np.maximum(variances - 0.25, 0.2 * variances + 0.03)  # less what the search drops
    odds = (1 + points**2 / (30 * variances)) ** -15.5
    odds[:, 1] *= 0.75  # the odd quantizer's cells of 1 and 0 are narrower than the rest
    odds[:, -1] *= 0.5
    odds[:, 0:-1:2] /= 2 * odds[:, 0:-1:2].sum(axis=1, keepdims=True) - odds[:, :1]
    odds[:, 1::2] /= 2 * odds[:, 1::2].sum(axis=1, keepdims=True) - odds[:, -1:]
    return np.minimum(-np.log2(odds), 24).astype(np.float32)


@kernel
def code(coder: np.ndarray, decoding: bool, indices: np.ndarray) -> None:
    """Encode `indices` (frames, k), or decode into them."""
    frames, k = indices.shape
    counts = np.zeros((_CLASSES * 2 * _LONGEST, 2), np.int32)
    # log2(1 + magnitude) in 1/256: of this frame, of the last, and their running mean.
    sizes, last, usual = np.zeros((3, k + 2 * _PAD), np.int64)
    state = int64(0)
    for frame in range(frames):
        near = wide = usual[_PAD]
        for place in range(k):
            at = place + _PAD
            before = last[at - 1] + 2 * last[at] + last[at + 1]
            long_ago = usual[at - 1] + 2 * usual[at] + usual[at + 1]
            expected = (6 * near + 2 * wide + before + long_ago) >> 4 if frame else near
            raw = max((expected >> 8) - 2, 0)
            size_class = 12 + ((expected >> 6) & 3) if raw else expected >> 6
            first = (2 * size_class + (state & 1)) * _LONGEST

            index = int64(indices[frame, uint64(place)])
            wanted, coarse = abs(index) >> raw, int64(0)
            while coarse < _LONGEST and decide(
                coder, decoding, counts, first + coarse, coarse < wanted
            ):
                coarse += 1
            if decoding:
                if coarse == _LONGEST:
                    coarse = min(coarse + rc.get_gamma(coder), MAX_INDEX)
                index = min(coarse << raw | rc.get_bits(coder, raw), MAX_INDEX) if raw else coarse
                if index and rc.get_bits(coder, int64(1)):
                    index = -index
                indices[frame, uint64(place)] = index
            else:
                if coarse == _LONGEST:
                    rc.put_gamma(coder, wanted - _LONGEST)
                if raw:
                    rc.put_bits(coder, abs(index), raw)
                if index:
                    rc.put_bits(coder, int64(index < 0), int64(1))

            sizes[at] = size = 4 * log(1 + abs(trellis.point(state, index)))
            state = trellis.next_state(STATES, state, index)
            near, wide = near + ((size - near) >> 2), wide + ((size - wide + 8) >> 4)
        for at in range(_PAD, _PAD + k):
            last[at] = sizes[at]
            usual[at] += (sizes[at] - usual[at] + 2) >> 2 if frame else sizes[at]
