"""The vector operations that the predictor needs beyond those of `lanes`.

*Wide* lanes are sixteen integers below 2**53, held in float64 because processors have no fast
vector product of int64. Sums and products within that bound are exact, in any order and whether
or not they are fused, so every machine gets the same integers.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from flexq.codec.learned.integer.lanes import LANES, WIDTH
from flexq.jit.simd import Vector, call, operation, pointer, repeated, shuffle

TAPS = 2 * WIDTH
"""The taps of a filter that one call of `adapt` covers."""

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_SHORTS, _PRODUCTS = ir.VectorType(_I16, TAPS), ir.VectorType(_I32, TAPS)
_WIDE = Vector("WideLanes", _DOUBLES)


@operation(_WIDE, 2, [WIDTH])
def load_wide(builder: Any, data: Any, at: Any) -> Any:
    """`load_wide(array, at)`: elements at to at + 15 of a contiguous float64 array."""
    return builder.load(pointer(builder, data, at, _DOUBLES), align=8)


@operation(types.none, 3, [WIDTH])
def store_wide(builder: Any, data: Any, at: Any, lanes: Any) -> None:
    """`store_wide(array, at, lanes)`: the inverse of `load_wide`."""
    builder.store(lanes, pointer(builder, data, at, _DOUBLES), align=8)


@operation(_WIDE, 1)
def floor(builder: Any, lanes: Any) -> Any:
    """`floor(lanes)`. `floor(a / b)` is exactly a // b for integers with |a| + b < 2**53."""
    return call(builder, "floor.v16f64", _DOUBLES, lanes)


@operation(types.float64, 1)
def total_wide(builder: Any, lanes: Any) -> Any:
    """`total_wide(lanes)`: the sum of the lanes."""
    for half in (8, 4, 2, 1):
        low, high = (shuffle(builder, lanes, lanes, range(at, at + half)) for at in (0, half))
        lanes = builder.fadd(low, high)
    return builder.extract_element(lanes, _I32(0))


@operation(LANES, 5, [TAPS, TAPS + 1])
def adapt(builder: Any, weights: Any, at: Any, history: Any, first: Any, gain: Any) -> Any:
    """`adapt(weights, at, history, first, gain)`: one step of 32 taps of an int16 LMS filter.

    Each weight gains its sample of history times gain / 2**17, rounded, and saturates. The result
    holds, summed in pairs, the products of the new weights with the history one sample on.
    """
    place = pointer(builder, weights, at, _SHORTS)
    old, new = (
        builder.sext(builder.load(pointer(builder, history, start, _SHORTS), align=2), _PRODUCTS)
        for start in (first, builder.add(first, _I64(1)))
    )
    gains = builder.sext(repeated(builder, gain, _SHORTS), _PRODUCTS)
    change = builder.trunc(builder.lshr(builder.mul(old, gains), _PRODUCTS([16] * TAPS)), _SHORTS)
    change = builder.ashr(builder.add(change, _SHORTS([1] * TAPS)), _SHORTS([1] * TAPS))
    updated = call(builder, "sadd.sat.v32i16", _SHORTS, builder.load(place, align=2), change)
    builder.store(updated, place, align=2)
    products = builder.mul(builder.sext(updated, _PRODUCTS), new)
    even, odd = (shuffle(builder, products, products, range(lane, TAPS, 2)) for lane in (0, 1))
    return builder.add(even, odd)


def _define_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def typing(_: Any) -> Any:
        return lambda a, b: _WIDE if a == _WIDE else None

    @lower_builtin(function, _WIDE, _WIDE)
    @lower_builtin(function, _WIDE, types.float64)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = arguments
        flags = () if instruction == "fdiv" else ("contract",)
        return getattr(builder, instruction)(a, repeated(builder, b, _DOUBLES), flags=flags)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
