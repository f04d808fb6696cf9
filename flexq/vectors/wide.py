"""Integers below 2**53 as vectors, for the lossless predictor, which runs four channels at once.

A *quad* has one number for each of those four *lanes*. A *wide* is four quads, which as a rule are
neighbours in an array. Operators take two values of one kind, or one and a plain number. The number
of lanes is part of an array's type, so the same kernel also compiles for a single lane.

The integers are held in float64, because processors have no fast vector product of int64. Sums and
products within that bound are exact, in any order and whether or not they are fused, and so is
scaling by a power of two. `floor(a / b)` is exactly a // b for |a| + b < 2**53. So every machine
gets the same integers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from flexq.vectors.emit import I64, Vector, as_vector, call, operation, read, shuffle, write
from flexq.vectors.lanes import CACHE_LINE

LANES = 4
QUADS = 4
"""The quads in a wide."""

type Quad = Any
type Wide = Any


def quad_type(lanes: int) -> np.dtype:
    """The element of an array of quads. A quad on its own is stored as float64 (lanes,)."""
    return np.dtype([("lanes", np.float64, (lanes,))])


def record_type(*fields: tuple[Any, ...]) -> np.dtype:
    """A structured type of whole cache lines, so that the one after it stays aligned."""
    size = np.dtype([*fields]).itemsize
    return np.dtype([*fields, ("padding", np.uint8, (CACHE_LINE - size % CACHE_LINE,))])


def _doubles(count: int) -> Vector:
    return Vector(f"Doubles{count}", ir.VectorType(ir.DoubleType(), count))


@intrinsic
def get(_: Any, stored: Any) -> Any:
    """`get(stored)`: the quad in a record's field of float64 (lanes,)."""
    result = _doubles(stored.shape[0])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(stored)(context, builder, arguments[0]).data
        return read(builder, data, I64(0), result.kind)

    return result(stored), generate


put = operation(types.none, 2, [0])(lambda builder, data, quad: write(builder, data, I64(0), quad))
"""`put(stored, quad)`: the inverse of `get`."""


def _loader(count: int) -> Any:
    """An array's elements reach `emit` as bytes, eight to a lane."""

    def emit(builder: Any, data: Any, at: Any) -> Any:
        return read(builder, data, at, _doubles(count * data.type.pointee.count // 8).kind)

    return operation(lambda a, at: _doubles(count * a.dtype.size // 8)(a, at), 2, [count])(emit)


load_quad, load_wide = _loader(1), _loader(QUADS)
"""`load_quad(quads, at)` is one element of an array, and `load_wide` is it and the next three."""

store_quad, store_wide = (operation(types.none, 3, [reach])(write) for reach in (1, QUADS))
"""`store_quad(quads, at, quad)` and `store_wide(quads, at, wide)`: the inverses of those."""


@operation(lambda quad: _doubles(quad.kind.count * QUADS)(quad), 1)
def repeated(builder: Any, quad: Any) -> Any:
    """`repeated(quad)`: the wide that has it four times."""
    return shuffle(builder, quad, quad, [*range(quad.type.count)] * QUADS)


@operation(lambda wide: _doubles(wide.kind.count // QUADS)(wide), 1)
def summed(builder: Any, wide: Any) -> Any:
    """`summed(wide)`: the sum of its quads."""
    parts = np.split(np.arange(wide.type.count), QUADS)
    a, b, c, d = (shuffle(builder, wide, wide, part) for part in parts)
    return builder.fadd(builder.fadd(a, b), builder.fadd(c, d))


def _like_first(*kinds: Any) -> Any:
    """The signature of an operation whose result is of its first argument's kind."""
    return kinds[0](*kinds)


def _function(name: str) -> Any:
    return operation(_like_first, 1)(
        lambda builder, x: call(builder, f"{name}.v{x.type.count}f64", x.type, x)
    )


def _choice(comparison: str) -> Any:
    def emit(builder: Any, x: Any, other: Any) -> Any:
        other = as_vector(builder, other, x.type)
        return builder.select(builder.fcmp_ordered(comparison, x, other), x, other)

    return operation(_like_first, 2)(emit)


floor, magnitude, square_root = map(_function, ("floor", "fabs", "sqrt"))
"""Functions of a quad or a wide, number by number."""

smaller, larger = map(_choice, "<>")
"""`smaller(x, other)` and `larger(x, other)`, number by number. A NaN in `x` gives `other`."""


@operation(_like_first, 3)
def if_positive(builder: Any, test: Any, x: Any, otherwise: Any) -> Any:
    """`if_positive(test, x, otherwise)`, lane by lane."""
    return builder.select(builder.fcmp_ordered(">", test, test.type(None)), x, otherwise)


@operation(_like_first, 2)
def within(builder: Any, x: Any, most: Any) -> Any:
    """`within(quad, most)`: each lane clipped to ±`most`."""
    most = as_vector(builder, most, x.type)
    for comparison, limit in (">", builder.fneg(most)), ("<", most):
        x = builder.select(builder.fcmp_ordered(comparison, x, limit), x, limit)
    return x
