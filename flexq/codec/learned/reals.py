"""Sixteen float32 lanes as one value inside kernels: for synthesis and search, never for parsing.

`+ - * /` work lane by lane. Wherever reals are expected, a number stands for itself in every lane
and integer lanes are converted, but those must not be an operator's left side.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from flexq.codec.learned.integer.fixed_point import OCTAVE
from flexq.codec.learned.integer.lanes import LANES, WIDTH, Lanes, emit_head, store
from flexq.jit import inline
from flexq.jit.simd import Vector, call, operation, pointer, repeated, shuffle

_F32, _I32 = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(_F32, WIDTH), ir.VectorType(_I32, WIDTH)

Reals = Any
"""The annotation for a value of sixteen floats. `lanes.store` puts it in a float32 array."""

REALS = Vector("Reals", _FLOATS)


def _converted(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return builder.sitofp(value, _FLOATS)
    convert = builder.sitofp if isinstance(value.type, ir.IntType) else builder.fptrunc
    return repeated(builder, convert(value, _F32), _FLOATS)


def _on_reals(result: Any, arity: int) -> Callable[[Callable[..., Any]], Any]:
    """`operation`, for an `emit` that takes all its arguments as reals."""
    return lambda emit: operation(result, arity)(
        lambda builder, *values: emit(builder, *(_converted(builder, value) for value in values))
    )


@operation(REALS, 2, [WIDTH])
def fetch(builder: Any, data: Any, at: Any) -> Any:
    """`fetch(array, at)`: elements at to at + 15 of a contiguous float32, int16 or int32 array."""
    kind = ir.VectorType(data.type.pointee, WIDTH)
    return _converted(builder, builder.load(pointer(builder, data, at, kind), align=2))


@_on_reals(REALS, 1)
def reals(_: Any, x: Any) -> Any:
    """`reals(x)`: a number in every lane, or integer lanes converted."""
    return x


@_on_reals(LANES, 1)
def whole(builder: Any, x: Any) -> Any:
    """`whole(x)`: integer lanes, rounded towards zero."""
    return builder.fptosi(x, _INTEGERS)


@_on_reals(REALS, 1)
def magnitude(builder: Any, x: Any) -> Any:
    """`magnitude(x)`, lane by lane."""
    return call(builder, "fabs.v16f32", _FLOATS, x)


@_on_reals(REALS, 3)
def clamp(builder: Any, x: Any, low: Any, high: Any) -> Any:
    """`clamp(x, low, high)`, lane by lane. A NaN becomes `low`."""
    x = builder.select(builder.fcmp_ordered(">", x, low), x, low)
    return builder.select(builder.fcmp_ordered("<", x, high), x, high)


@_on_reals(REALS, 3)
def if_positive(builder: Any, test: Any, x: Any, otherwise: Any) -> Any:
    """`if_positive(test, x, otherwise)`, lane by lane."""
    return builder.select(builder.fcmp_ordered(">", test, _FLOATS(None)), x, otherwise)


@_on_reals(types.float32, 1)
def summed(builder: Any, x: Any) -> Any:
    """`summed(x)`: the sum of the lanes."""
    return call(builder, "vector.reduce.fadd.v16f32", _F32, _F32(-0.0), x, fastmath=("reassoc",))


@_on_reals(REALS, 1)
def backwards(builder: Any, x: Any) -> Any:
    """`backwards(x)`: the lanes in reverse order."""
    return shuffle(builder, x, x, reversed(range(WIDTH)))


only = operation(REALS, 2)(emit_head)
"""`only(x, count)`: the first `count` lanes, and then zeros."""

_bits = _on_reals(LANES, 1)(lambda builder, x: builder.bitcast(x, _INTEGERS))
_from_bits = operation(REALS, 1)(lambda builder, bits: builder.bitcast(bits, _FLOATS))


@inline
def logs(values: Reals, bits: int) -> Lanes:
    """`log` in each lane, but with 2**bits units to the octave. It is exact below 2**24."""
    return (_bits(values) >> (23 - bits)) - (127 << bits)


@inline
def sizes_of(values: Reals) -> Lanes:
    """`log(1 + abs(value))` in each lane."""
    return logs(magnitude(values) + 1, 6)


@inline
def amplitudes(levels: Lanes) -> Reals:
    """`amplitude` in each lane, within 3e-7, for levels within ±126 octaves."""
    octaves = levels >> 6
    x = reals(levels & (OCTAVE - 1)) * (1 / OCTAVE)
    rest = 0.24016652 + x * (0.05578602 + x * (0.00904197 + x * 0.00185360))
    return (1 + x * (0.69315140 + x * rest)) * _from_bits((octaves + 127) * (1 << 23))


@inline
def spread(row: np.ndarray, low: int, high: int, value: float) -> None:
    """Set a stretch of a float32 `row`, and up to fifteen more, which the next call overwrites."""
    for at in range(low, high, WIDTH):
        store(row, at, reals(value))


def _define_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def typing(_: Any) -> Any:
        return lambda a, b: REALS if REALS in (a, b) else None

    @lower_builtin(function, REALS, types.Any)
    @lower_builtin(function, types.Number, REALS)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (_converted(builder, value) for value in arguments)
        return getattr(builder, instruction)(a, b, flags=("contract",))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
