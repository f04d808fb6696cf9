"""Integer logarithms: 64 units to the octave, linear within each octave."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from flexq.jit import inline

OCTAVE = 64

_GAINS = (2 ** (np.arange(OCTAVE) / OCTAVE)).astype(np.float32)
_OCTAVES = (2.0 ** np.arange(-100, 100)).astype(np.float32)


@intrinsic
def _leading_zeros(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


@inline
def log(value: int) -> int:
    """About 64 log2(value), for 1 <= value < 2**63."""
    zeros = _leading_zeros(value)
    return ((63 - zeros) << 6) + (((value << zeros) >> 57) & 63)


@inline
def antilog(level: int) -> int:
    """About 2 ** (level / 64), for 0 <= level < 56 * 64."""
    return ((OCTAVE + (level & 63)) << (level >> 6)) >> 6


@inline
def bound(value: int, low: int, high: int) -> int:
    """`value` clipped to [low, high]."""
    return min(max(value, low), high)


@inline
def amplitude(level: int) -> np.float32:
    """2 ** (level / 64), as a float: for reconstruction, never for parsing."""
    return _GAINS[np.uint64(level & 63)] * _OCTAVES[np.uint64(bound(level >> 6, -100, 99) + 100)]
