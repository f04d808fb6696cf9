"""Sixteen int32s as one value. `+ - * >> & ^` work on it, with the same results on any machine."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from flexq.vectors.emit import (
    I16,
    I32,
    I64,
    WIDTH,
    Vector,
    as_vector,
    call,
    operation,
    read,
    shuffle,
    write,
)

LANE = np.arange(WIDTH, dtype=np.int32)
"""`load(LANE, 0)` numbers the lanes."""

CACHE_LINE = 64
_VECTOR = ir.VectorType(I32, WIDTH)

Lanes = Any
"""The annotation for a value of sixteen lanes."""

LANES = Vector("Lanes", _VECTOR)


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line. Loads that straddle two lines take twice as long."""
    spare = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    copy = spare[-spare.ctypes.data % CACHE_LINE :][: array.nbytes].view(array.dtype)
    copy[:] = array.ravel()
    return copy.reshape(array.shape)


def _stored_type(data: Any) -> Any:
    return ir.VectorType(data.type.pointee, WIDTH)


@operation(LANES, 1)
def splat(builder: Any, value: Any) -> Any:
    """`splat(n)`: n in every lane."""
    return as_vector(builder, value, _VECTOR)


@operation(LANES, 2, [WIDTH])
def load(builder: Any, data: Any, at: Any) -> Any:
    """`load(array, at)`: elements at to at + 15 of a contiguous int16 or int32 array."""
    return builder.sext(read(builder, data, at, _stored_type(data)), _VECTOR)


@operation(types.none, 3, [WIDTH])
def store(builder: Any, data: Any, at: Any, lanes: Any) -> None:
    """`store(array, at, lanes)`: the inverse of `load`."""
    write(builder, data, at, builder.trunc(lanes, _stored_type(data)))


@intrinsic
def replace(_: Any, lanes: Any, first: Any, values: Any) -> Any:
    """`replace(lanes, first, (a, b, ...))`: `lanes` with a, b, ... from lane `first` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, start, items = arguments
        for offset, kind in enumerate(signature.args[2]):
            value = context.cast(builder, builder.extract_value(items, offset), kind, types.int32)
            result = builder.insert_element(result, value, builder.add(start, start.type(offset)))
        return result

    return LANES(lanes, first, values), generate


def shuffler(order: Iterable[int]) -> Any:
    """A function of (a, b) whose lane i is lane `order[i]` of a and b laid end to end."""
    lanes = list(order)
    return operation(LANES, 2)(lambda builder, a, b: shuffle(builder, a, b, lanes))


@operation(LANES, 2)
def minimum(builder: Any, lanes: Any, other: Any) -> Any:
    """`minimum(lanes, other)`, lane by lane."""
    other = as_vector(builder, other, _VECTOR)
    return builder.select(builder.icmp_signed("<", lanes, other), lanes, other)


@operation(LANES, 3)
def clip(builder: Any, lanes: Any, low: Any, high: Any) -> Any:
    """`clip(lanes, low, high)`, lane by lane."""
    for comparison, bound in (">", low), ("<", high):
        limit = as_vector(builder, bound, _VECTOR)
        lanes = builder.select(builder.icmp_signed(comparison, lanes, limit), lanes, limit)
    return lanes


@operation(types.int64, 2)
def less(builder: Any, lanes: Any, other: Any) -> Any:
    """`less(a, b)`: an integer whose bit i says whether lane i of a is below that of b."""
    return builder.zext(builder.bitcast(builder.icmp_signed("<", lanes, other), I16), I64)


def _reduced(builder: Any, how: str, lanes: Any) -> Any:
    return builder.sext(call(builder, f"vector.reduce.{how}.v16i32", I32, lanes), I64)


@operation(types.int64, 1)
def total(builder: Any, lanes: Any) -> Any:
    """`total(lanes)`: the sum of the lanes, which must fit an int32."""
    return _reduced(builder, "add", lanes)


@operation(types.int64, 1)
def least(builder: Any, lanes: Any) -> Any:
    """`least(lanes)`: the smallest lane."""
    return _reduced(builder, "smin", lanes)


def emit_head(builder: Any, lanes: Any, count: Any) -> Any:
    """`head(lanes, count)`: the first `count` lanes, and then zeros."""
    is_kept = builder.icmp_signed(
        "<", _VECTOR(list(range(WIDTH))), as_vector(builder, count, _VECTOR)
    )
    return builder.select(is_kept, lanes, lanes.type(None))


head = operation(LANES, 2)(emit_head)


@operation(LANES, 2)
def quotient(builder: Any, top: Any, bottom: Any) -> Any:
    """`quotient(a, b)`: a / b rounded towards zero, for b > 0 and |a| + b < 2**24.

    Within that bound one IEEE division cannot round across an integer, so the result is exact.
    """
    floats = ir.VectorType(ir.FloatType(), WIDTH)
    ratio = builder.fdiv(builder.sitofp(top, floats), builder.sitofp(bottom, floats))
    return builder.fptosi(ratio, _VECTOR)
