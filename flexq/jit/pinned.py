"""Passing a tuple of many arrays to a kernel at the cost of one pointer.

numba takes about 10 µs to check and unpack a model's stages, which a packet cannot afford.
"""

from typing import Any

import numba
import numpy as np
from numba.core import registry, types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from flexq.jit import kernel


class Pinned:
    """Holds `value`, which a kernel gets as `pinned[0]` and must not return any part of."""

    def __init__(self, value: tuple[Any, ...]) -> None:
        kind, context = numba.typeof(value), registry.cpu_target.target_context
        self._value, self._numba_type_ = value, _Pointer(kind)
        self._memory = np.empty(context.get_abi_sizeof(context.get_value_type(kind)), np.uint8)
        self.address = self._memory.ctypes.data
        _fill(self, value)

    def __reduce__(self) -> Any:
        return Pinned, (self._value,)  # a copy has other addresses


class _Pointer(types.CPointer):
    pass


@register_model(_Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, manager.lookup(kind.dtype).get_value_type().as_pointer())


@unbox(_Pointer)
def _unbox(kind: Any, pinned: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(pinned, "address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), c.context.get_value_type(kind))
    c.pyapi.decref(address)
    return NativeValue(pointer)


@intrinsic
def _borrowed(_: Any, value: Any) -> Any:
    """`value` with arrays that count no references. `Pinned` keeps their memory alive."""

    def borrow(context: Any, builder: Any, kind: Any, item: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, item)
            array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
            return array._getvalue()
        for at, part in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            inner = borrow(context, builder, part, builder.extract_value(item, at))
            item = builder.insert_value(item, inner, at)
        return item

    return value(value), lambda context, builder, _, items: borrow(context, builder, value, *items)


@kernel
def _fill(pinned: Any, value: Any) -> None:
    pinned[0] = _borrowed(value)
