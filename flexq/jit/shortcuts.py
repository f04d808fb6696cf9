"""Indexing, allocation, `range`, `len`, `min` and `max` in few LLVM instructions.

They make up most of a kernel, and compiling takes time by the instruction. numba copies a whole
array to the stack to read one field, and leaves it to the optimizer to undo that.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed

_MEMINFO, _PARENT, ITEMS, DATA, _SHAPE, _STRIDES = 0, 1, 2, 4, 5, 6  # fields of an array
_ALIGNMENT = 32
_INDEX = cgutils.intp_t
_ELEMENTS = types.number_domain | {types.boolean}

Emitter = Callable[[Any, Any, Any, Any], Any]


def find(function: Any, kinds: tuple[Any, ...]) -> Emitter | None:
    """What emits a call to `function` with arguments of these types, if there is a shortcut."""
    first = kinds[0] if kinds else None
    if isinstance(first, types.Array) and first.aligned and first.dtype in _ELEMENTS:
        if function is len:
            return _length
        if function == "array.view" and _has_same_size(first, kinds[1]):
            return _view
        if function is operator.getitem and _is_plain(kinds[1]):
            return _get
        if function is operator.setitem and _is_element(first, kinds[1]):
            return _set
    if function in (min, max) and _are_numbers(kinds):
        return partial(_extreme, operator.lt if function is min else operator.gt)
    if function in (np.empty, np.zeros) and _is_allocation(kinds):
        return partial(_allocate, function is np.zeros)
    if function is range and all(kind == types.int64 for kind in kinds):
        return _range
    if function == "getiter" and first == types.range_state64_type:
        return _start
    if function == "iternext" and first == types.range_iter64_type:
        return _advance
    return None


def signature_of(context: Any, function: Any, kinds: Any) -> Any:
    """The signature of a call, where numba would compile a function just to learn it."""
    if function in (min, max) and _are_numbers(kinds):
        return context.unify_types(*kinds)(*kinds)
    if function in (np.empty, np.zeros) and _is_allocation(kinds):
        element = kinds[1].dtype if len(kinds) > 1 else types.float64
        return types.Array(element, len(_parts(kinds[0])), "C")(*kinds)
    return None


def _is_allocation(kinds: Any) -> bool:
    """Whether these are a shape and at most a type of number."""
    sizes = _parts(kinds[0]) if len(kinds) in (1, 2) else ()
    is_shape = bool(sizes) and all(isinstance(size, types.Integer) for size in sizes)
    return is_shape and all(
        isinstance(kind, types.DTypeSpec) and kind.dtype in _ELEMENTS for kind in kinds[1:]
    )


def _has_same_size(array: Any, other: Any) -> bool:
    return getattr(other, "dtype", None) in _ELEMENTS and _item_size(array) == _item_size(other)


def _are_numbers(kinds: Any) -> bool:
    return len(kinds) > 1 and all(isinstance(kind, types.Integer | types.Float) for kind in kinds)


def _parts(index: Any) -> tuple[Any, ...]:
    return tuple(index) if isinstance(index, types.BaseTuple) else (index,)


def _is_plain(index: Any) -> bool:
    parts = _parts(index)
    return bool(parts) and all(
        isinstance(part, types.Integer) or part == types.slice2_type for part in parts
    )


def _is_element(array: Any, index: Any) -> bool:
    parts = _parts(index)
    return len(parts) == array.ndim > 0 and all(isinstance(part, types.Integer) for part in parts)


def _struct(builder: Any, kind: Any, *fields: Any) -> Any:
    value = kind(ir.Undefined)
    for at, field in enumerate(fields):
        value = builder.insert_value(value, field, at)
    return value


def _unpacked(builder: Any, kind: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    """The type and value of each part of an index or a shape."""
    values = cgutils.unpack_tuple(builder, value) if isinstance(kind, types.BaseTuple) else [value]
    return zip(_parts(kind), values, strict=True)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed(">", a, b), a, b)


def _wrapped(builder: Any, at: Any, size: Any) -> Any:
    return builder.select(builder.icmp_signed("<", at, _INDEX(0)), builder.add(size, at), at)


def _bound(builder: Any, at: Any, size: Any) -> Any:
    at = _larger(builder, _wrapped(builder, at, size), _INDEX(0))
    return builder.select(builder.icmp_signed("<", at, size), at, size)


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, dict[int, Any]]:
    """A pointer to the first element of `array[index]`, and the length of each axis that stays."""
    kind, array = signature.args[0], values[0]
    shape = [builder.extract_value(array, [_SHAPE, axis]) for axis in range(kind.ndim)]
    starts, kept = [], dict(enumerate(shape))
    for axis, (part, value) in enumerate(_unpacked(builder, signature.args[1], values[1])):
        if isinstance(part, types.Integer):
            at = context.cast(builder, value, part, types.intp if part.signed else types.uintp)
            starts.append(_wrapped(builder, at, shape[axis]) if part.signed else at)
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, starts[-1], shape[axis], axis)
            del kept[axis]
        else:
            start, stop = (
                _bound(builder, builder.extract_value(value, end), shape[axis]) for end in (0, 1)
            )
            starts.append(start)
            kept[axis] = _larger(builder, builder.sub(stop, start), _INDEX(0))
    strides = None
    if kind.layout == "A":
        strides = [builder.extract_value(array, [_STRIDES, axis]) for axis in range(len(starts))]
    data = builder.extract_value(array, DATA)
    if kind.layout == "C" and kind.ndim == 1:
        return builder.gep(data, starts), kept
    pointer = cgutils.get_item_pointer2(context, builder, data, shape, strides, kind.layout, starts)
    return pointer, kept


def _item_size(kind: Any) -> Any:
    return _INDEX(np.dtype(str(kind.dtype)).itemsize)


def _array(
    context: Any, builder: Any, kind: Any, owners: Any, data: Any, shape: Any, strides: Any
) -> Any:
    items = reduce(partial(builder.mul, flags=["nsw"]), shape)
    sizes = (cgutils.pack_array(builder, each) for each in (shape, strides))
    fields = (*owners, items, _item_size(kind), data, *sizes)
    return _struct(builder, context.get_value_type(kind), *fields)


def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer, kept = _locate(context, builder, signature, values)
    if not kept:
        return context.unpack_value(builder, signature.return_type, pointer)
    owners = [builder.extract_value(values[0], field) for field in (_MEMINFO, _PARENT)]
    strides = [builder.extract_value(values[0], [_STRIDES, axis]) for axis in kept]
    kind = signature.return_type
    view = _array(context, builder, kind, owners, pointer, list(kept.values()), strides)
    return impl_ret_borrowed(context, builder, kind, view)


def _set(context: Any, builder: Any, signature: Any, values: Any) -> None:
    kind, _, value_kind = signature.args
    pointer, _ = _locate(context, builder, signature, values)
    value = context.cast(builder, values[2], value_kind, kind.dtype)
    context.pack_value(builder, kind.dtype, value, pointer)


def _allocate(is_zeroed: bool, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, parts = signature.return_type, _unpacked(builder, signature.args[0], values[0])
    shape = [context.cast(builder, size, part, types.intp) for part, size in parts]
    element = context.get_data_type(kind.dtype)
    strides, is_wrong = [_item_size(kind)], cgutils.false_bit
    for size in reversed(shape):
        product, overflows = cgutils.unpack_tuple(
            builder, builder.smul_with_overflow(strides[0], size), 2
        )
        is_wrong = builder.or_(is_wrong, builder.or_(overflows, cgutils.is_neg_int(builder, size)))
        strides.insert(0, product)
    with cgutils.if_unlikely(builder, is_wrong):
        context.call_conv.return_user_exc(builder, ValueError, ("an array cannot have this size",))
    size = strides.pop(0)
    owner = context.nrt.meminfo_alloc_aligned(builder, size, _ALIGNMENT)
    data = context.nrt.meminfo_data(builder, owner)
    if is_zeroed:
        cgutils.memset(builder, data, size, 0)
    data = builder.bitcast(data, element.as_pointer())
    return _array(context, builder, kind, (owner, cgutils.voidptr_t(None)), data, shape, strides)


def _view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = context.get_value_type(signature.return_type)
    fields = cgutils.unpack_tuple(builder, values[0])
    fields[DATA] = builder.bitcast(fields[DATA], kind.elements[DATA])
    view = _struct(builder, kind, *fields)
    return impl_ret_borrowed(context, builder, signature.return_type, view)


def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_value(values[0], [_SHAPE, 0])


def _extreme(is_beyond: Any, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.return_type
    best, *others = (
        context.cast(builder, value, own, kind)
        for value, own in zip(values, signature.args, strict=True)
    )
    compare = context.get_function(is_beyond, types.boolean(kind, kind))
    for other in others:
        best = builder.select(compare(builder, (other, best)), other, best)
    return best


def _range(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start, stop = values[:2] if len(values) > 1 else (_INDEX(0), *values)
    step = values[2] if len(values) > 2 else _INDEX(1)
    if len(values) > 2:
        with cgutils.if_unlikely(builder, builder.icmp_signed("==", step, _INDEX(0))):
            context.call_conv.return_user_exc(builder, ValueError, ("a range's step is zero",))
    return _struct(builder, context.get_value_type(signature.return_type), start, stop, step)


def _start(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """An iterator over a range: its next value, stop, step, and how many values are left."""
    start, stop, step = cgutils.unpack_tuple(builder, values[0], 3)
    sign = builder.select(builder.icmp_signed(">", step, _INDEX(0)), _INDEX(1), _INDEX(-1))
    count = builder.sdiv(builder.add(builder.sub(stop, start), builder.sub(step, sign)), step)
    at, left = (cgutils.alloca_once_value(builder, value) for value in (start, count))
    return _struct(builder, context.get_value_type(signature.return_type), at, stop, step, left)


def _advance(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The next value of a range, and whether there was one."""
    at, step, left = (builder.extract_value(values[0], field) for field in (0, 2, 3))
    value, count = builder.load(at), builder.load(left)
    builder.store(builder.add(value, step, flags=["nsw"]), at)
    builder.store(builder.sub(count, _INDEX(1), flags=["nsw"]), left)
    is_valid = builder.icmp_signed(">", count, _INDEX(0))
    return _struct(builder, context.get_value_type(signature.return_type), value, is_valid)
