"""Passing a tuple of many arrays to a kernel at the cost of one pointer.

numba takes about 10 µs to check and unpack a model's stages, which a packet cannot afford.
"""

from typing import Any

from numba import types
from numba.experimental import structref

from flexq.jit import kernel


@structref.register
class _PinnedType(types.StructRef):
    pass


class Pinned(structref.StructRefProxy):
    """Holds a tuple, which a kernel gets as `pinned.value`."""

    def __new__(cls, value: tuple[Any, ...]) -> Any:
        pinned = _pin(value)
        pinned._value = value
        return pinned

    def __reduce__(self) -> Any:
        return Pinned, (self._value,)  # a copy has other addresses


structref.define_proxy(Pinned, _PinnedType, ["value"])


@kernel
def _pin(value: tuple[Any, ...]) -> Any:
    return Pinned(value)
