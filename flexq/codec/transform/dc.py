"""Each block's DC, which is taken from the samples before the MLT and added back after it.

So it costs the coefficients no precision, makes no step at a stream's ends, and is exact for a
constant.
"""

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.jit import in_place

_HALF_WORD = 16  # bits; the upper half of a float32 is often enough
_STEADY = 2  # DC counts from this many times the spread of the frames' means
_RAIL = 0.5  # standard deviations from the middle, past which a constant stretch is clipping
_ROUNDING = 1e-5  # of a mean in float32, at most


def find(samples: np.ndarray, k: int) -> np.float32:
    """The DC of one channel of a block (n,), or 0 if it has too little to be worth sending.

    A constant frame sets it, so that the frame costs nothing and digital silence stays silent.
    """
    k = min(k, len(samples))
    frames = samples[: len(samples) // k * k].reshape(-1, k)
    means = np.add.reduce(frames, axis=1) / np.float32(k)
    middle, constants = _median(means), _constants(frames)
    if len(constants):
        nearest = constants[np.abs(constants - middle).argmin()] * constants.all()
        reach = _RAIL * samples.std(dtype=np.float64) + _ROUNDING * abs(nearest)
        if not nearest or abs(nearest - middle) <= reach:
            return nearest + np.float32(0)  # never -0
    spread = _median(np.abs(means - middle)) if len(means) > 2 else samples.std(dtype=np.float64)
    if abs(middle) <= _STEADY * spread:
        return np.float32(0)
    short = _from_bits((_to_bits(middle) + (1 << _HALF_WORD - 1)) >> _HALF_WORD << _HALF_WORD)
    return short if abs(short - middle) < spread / 4 else middle


def _constants(frames: np.ndarray) -> np.ndarray:
    """The value of each of `frames` (n, k) that has only one."""
    firsts = frames[:, 0]
    is_flat = (firsts == frames[:, -1]) & (firsts == frames[:, frames.shape[1] // 2])
    if not np.count_nonzero(is_flat):
        return firsts[:0]
    flat = frames[is_flat]
    return flat[(flat == flat[:, :1]).all(axis=1), 0]


@in_place
def bridge(lapped: np.ndarray, at: int, tables: np.ndarray, fall: float) -> None:
    """Make the frames on each side of a boundary of `lapped` (n,) see their own DC alone.

    The DC before `at` is higher by `fall`, and `tables` are the MLT's for the length that is lapped
    there. With `-fall` this is its own inverse.
    """
    for distance in range(tables.shape[2] if fall else 0):
        reach = np.float32(fall) * tables[0, 1, distance]
        lapped[at + distance] += reach
        lapped[at - 1 - distance] += reach


def write(encoder: np.ndarray, value: np.float32) -> None:
    """Append a channel's DC to a range encoder."""
    upper, lower = divmod(_to_bits(value) if value else 0, 1 << _HALF_WORD)
    for half, is_needed in (upper, upper or lower), (lower, lower):
        rc.put_bits(encoder, int(bool(is_needed)), 1)
        if not is_needed:
            break
        rc.put_bits(encoder, half, _HALF_WORD)


def read(decoder: np.ndarray) -> np.float32:
    """The inverse of `write`."""
    if not rc.get_bits(decoder, 1):
        return np.float32(0)
    upper = rc.get_bits(decoder, _HALF_WORD)
    return _from_bits(
        upper << _HALF_WORD | rc.get_bits(decoder, _HALF_WORD * rc.get_bits(decoder, 1))
    )


def _median(values: np.ndarray) -> np.float32:
    return np.sort(values)[len(values) // 2]


def _to_bits(value: np.float32) -> int:
    return int(value.view(np.uint32))


def _from_bits(bits: int) -> np.float32:
    return np.uint32(bits).view(np.float32)
