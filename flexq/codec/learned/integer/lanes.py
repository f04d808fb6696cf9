"""Sixteen int32 lanes as one value inside kernels.

numba vectorises plain loops, but the context model and the trellis are serial from one coefficient
to the next and parallel only within one. These operations are generic LLVM vector code, so they
run on any CPU with the same integer results. `+ - * >> & ^` work lane by lane, and a plain integer
on the right stands for itself in every lane.
"""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from flexq.jit.simd import Vector, call, operation, pointer, repeated, shuffle

WIDTH = 16
LANE = np.arange(WIDTH, dtype=np.int32)
"""`load(LANE, 0)` numbers the lanes."""

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_I32, WIDTH)

Lanes = Any
"""The annotation for a value of sixteen lanes."""

LANES = Vector("Lanes", _VECTOR)


def _spread(builder: Any, value: Any) -> Any:
    """`value` if it is a vector, else the integer in every lane."""
    return repeated(builder, value, _VECTOR)


def _stored_type(data: Any) -> Any:
    return ir.VectorType(data.type.pointee, WIDTH)


@operation(LANES, 1)
def splat(builder: Any, value: Any) -> Any:
    """`splat(n)`: n in every lane."""
    return _spread(builder, value)


@operation(LANES, 2, [WIDTH])
def load(builder: Any, data: Any, at: Any) -> Any:
    """`load(array, at)`: elements at to at + 15 of a contiguous int16 or int32 array."""
    return builder.sext(
        builder.load(pointer(builder, data, at, _stored_type(data)), align=2), _VECTOR
    )


@operation(types.none, 3, [WIDTH])
def store(builder: Any, data: Any, at: Any, lanes: Any) -> None:
    """`store(array, at, lanes)`: the inverse of `load`."""
    kind = _stored_type(data)
    builder.store(builder.trunc(lanes, kind), pointer(builder, data, at, kind), align=2)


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
    other = _spread(builder, other)
    return builder.select(builder.icmp_signed("<", lanes, other), lanes, other)


@operation(LANES, 3)
def clip(builder: Any, lanes: Any, low: Any, high: Any) -> Any:
    """`clip(lanes, low, high)`, lane by lane."""
    for comparison, limit in ((">", _spread(builder, low)), ("<", _spread(builder, high))):
        lanes = builder.select(builder.icmp_signed(comparison, lanes, limit), lanes, limit)
    return lanes


@operation(types.int64, 2)
def less(builder: Any, lanes: Any, other: Any) -> Any:
    """`less(a, b)`: an integer whose bit i says whether lane i of a is below that of b."""
    return builder.zext(builder.bitcast(builder.icmp_signed("<", lanes, other), _I16), _I64)


def _reduced(builder: Any, how: str, lanes: Any) -> Any:
    return builder.sext(call(builder, f"vector.reduce.{how}.v16i32", _I32, lanes), _I64)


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
    is_kept = builder.icmp_signed("<", _VECTOR(list(range(WIDTH))), _spread(builder, count))
    return builder.select(is_kept, lanes, lanes.type(None))


head = operation(LANES, 2)(emit_head)


@operation(types.int64, 3, [2 * WIDTH])
def count_up_to(builder: Any, data: Any, at: Any, limit: Any) -> Any:
    """`count_up_to(array, at, limit)`: how many of the 32 int16s from `at` on are at most that."""
    kind = ir.VectorType(_I16, 2 * WIDTH)
    single = builder.insert_element(kind(None), builder.trunc(limit, _I16), _I32(0))
    limits = shuffle(builder, single, single, [0] * 2 * WIDTH)
    above = builder.icmp_signed(
        ">", builder.load(pointer(builder, data, at, kind), align=2), limits
    )
    return builder.sub(
        _I64(2 * WIDTH), builder.zext(builder.ctpop(builder.bitcast(above, _I32)), _I64)
    )


@operation(LANES, 2)
def quotient(builder: Any, top: Any, bottom: Any) -> Any:
    """`quotient(a, b)`: a / b rounded towards zero, for b > 0 and |a| + b < 2**24.

    Within that bound one IEEE division cannot round across an integer, so the result is exact.
    """
    floats = ir.VectorType(ir.FloatType(), WIDTH)
    ratio = builder.fdiv(builder.sitofp(top, floats), builder.sitofp(bottom, floats))
    return builder.fptosi(ratio, _VECTOR)


@operation(LANES, 4, [4 * WIDTH, 4])
def multiply(builder: Any, weights: Any, start: Any, inputs: Any, first: Any) -> Any:
    """`multiply(weights, start, inputs, first)`: a 16 x 4 int16 matrix times 4 int16 inputs.

    The matrix is laid out as (input pair, output, 2), which x86 multiplies and adds in one step.
    """
    sums = []
    for pair in range(2):
        both_at = builder.add(first, _I64(2 * pair))
        both = builder.load(pointer(builder, inputs, both_at, _I32), align=2)
        sums.append(_emit_pair(builder, weights, builder.add(start, _I64(2 * WIDTH * pair)), both))
    return builder.add(*sums)


def _emit_pair(builder: Any, weights: Any, start: Any, both: Any) -> Any:
    """`multiply_pair(weights, start, both)`: half of `multiply`, for two inputs from `pair_at`."""
    narrow, wide = ir.VectorType(_I16, 2 * WIDTH), ir.VectorType(_I32, 2 * WIDTH)
    column = builder.load(pointer(builder, weights, start, narrow), align=2)
    pairs = builder.bitcast(_spread(builder, both), narrow)
    products = builder.mul(builder.sext(column, wide), builder.sext(pairs, wide))
    even, odd = (shuffle(builder, products, products, range(at, 32, 2)) for at in (0, 1))
    return builder.add(even, odd)


@operation(types.int64, 2, [2])
def pair_at(builder: Any, data: Any, at: Any) -> Any:
    """`pair_at(array, at)`: two int16s as one number, which is 0 only if both are."""
    return builder.sext(builder.load(pointer(builder, data, at, _I32), align=2), _I64)


multiply_pair = operation(LANES, 3, [2 * WIDTH])(_emit_pair)


def _define_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def typing(_: Any) -> Any:
        return lambda a, b: LANES if a == LANES else None

    @lower_builtin(function, LANES, LANES)
    @lower_builtin(function, LANES, types.Integer)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = arguments
        if isinstance(signature.args[1], types.Integer):
            b = context.cast(builder, b, signature.args[1], types.int64)
        return getattr(builder, instruction)(a, _spread(builder, b))


_define_operator(operator.add, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.mul, "mul")
_define_operator(operator.rshift, "ashr")
_define_operator(operator.and_, "and_")
_define_operator(operator.xor, "xor")
