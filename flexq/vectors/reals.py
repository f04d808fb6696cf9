"""Sixteen float32s as one value: for synthesis and search, never for parsing.

`+ - * /` work on it. Wherever reals are expected, a number stands for itself in every lane and
integer lanes are converted, but those must not be an operator's left side.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from flexq.jit import inline
from flexq.vectors.emit import Vector, as_vector, call, operation, read, shuffle
from flexq.vectors.fixed_point import OCTAVE
from flexq.vectors.lanes import LANES, WIDTH, Lanes, emit_head, store

_F32 = ir.FloatType()
_FLOATS, _INTEGERS = ir.VectorType(_F32, WIDTH), LANES.kind

Reals = Any
"""The annotation for a value of sixteen floats. `lanes.store` puts it in a float32 array."""

REALS = Vector("Reals", _FLOATS)


def on_reals(result: Any, arity: int) -> Callable[[Callable[..., Any]], Any]:
    """`operation`, for an `emit` that takes all its arguments as reals."""
    return lambda emit: operation(result, arity)(
        lambda builder, *values: emit(
            builder, *(as_vector(builder, value, _FLOATS) for value in values)
        )
    )


@operation(REALS, 2, [WIDTH])
def fetch(builder: Any, data: Any, at: Any) -> Any:
    """`fetch(array, at)`: elements at to at + 15 of a contiguous float32, int16 or int32 array."""
    kind = ir.VectorType(data.type.pointee, WIDTH)
    return as_vector(builder, read(builder, data, at, kind), _FLOATS)


@on_reals(REALS, 1)
def reals(_: Any, x: Any) -> Any:
    """`reals(x)`: a number in every lane, or integer lanes converted."""
    return x


@on_reals(LANES, 1)
def whole(builder: Any, x: Any) -> Any:
    """`whole(x)`: integer lanes, rounded towards zero."""
    return builder.fptosi(x, _INTEGERS)


@on_reals(REALS, 1)
def magnitude(builder: Any, x: Any) -> Any:
    """`magnitude(x)`, lane by lane."""
    return call(builder, "fabs.v16f32", _FLOATS, x)


@on_reals(REALS, 1)
def root(builder: Any, x: Any) -> Any:
    """`root(x)`: the square root, lane by lane."""
    return call(builder, "sqrt.v16f32", _FLOATS, x)


@on_reals(REALS, 3)
def clamp(builder: Any, x: Any, low: Any, high: Any) -> Any:
    """`clamp(x, low, high)`, lane by lane. A NaN becomes `low`."""
    x = builder.select(builder.fcmp_ordered(">", x, low), x, low)
    return builder.select(builder.fcmp_ordered("<", x, high), x, high)


@on_reals(REALS, 3)
def if_positive(builder: Any, test: Any, x: Any, otherwise: Any) -> Any:
    """`if_positive(test, x, otherwise)`, lane by lane."""
    return builder.select(builder.fcmp_ordered(">", test, _FLOATS(None)), x, otherwise)


@on_reals(types.float32, 1)
def summed(builder: Any, x: Any) -> Any:
    """`summed(x)`: the sum of the lanes."""
    return call(builder, "vector.reduce.fadd.v16f32", _F32, _F32(-0.0), x, fastmath=("reassoc",))


@on_reals(REALS, 1)
def backwards(builder: Any, x: Any) -> Any:
    """`backwards(x)`: the lanes in reverse order."""
    return shuffle(builder, x, x, reversed(range(WIDTH)))


only = operation(REALS, 2)(emit_head)
"""`only(x, count)`: the first `count` lanes, and then zeros."""

_bits = on_reals(LANES, 1)(lambda builder, x: builder.bitcast(x, _INTEGERS))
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
