"""The context model: a network gives each coefficient's distribution from those before it.

Coefficients go row by row and bin by bin. Values are in their own band's steps, and magnitudes
are log(1 + |value|) at 64 to the octave, taken relative to a local base so that the network sees
the same inputs at any precision.

The first generation of models runs its network for every coefficient (`single`). The second runs
it once for four (`grouped`), and looks their probabilities up in a table (`counts`).
"""

from typing import Any

import numpy as np
from numba.extending import overload

from flexq.codec.learned.context import grouped, single

Context = single.Single | grouped.Grouped

_KERNELS = {single.Single: single.code, grouped.Grouped: grouped.code}


def code(*arguments: Any) -> np.ndarray:
    """Encode the `indices` (n,) of the coded bands, or decode them; return values (frames, k).

    The arguments are those of `grouped.code`, and the type of the last one chooses the kernel.
    A decoder may stop early: it gives the `splits` of the first frames, and the whole `grid`.
    """
    return _KERNELS[type(arguments[-1])](*arguments)


@overload(code, strict=False)
def _code_in_kernels(*arguments: Any) -> Any:
    """A kernel that calls `code` compiles only the form that its model has."""
    chosen = _KERNELS[arguments[-1].instance_class]
    return lambda *arguments: chosen(*arguments)
