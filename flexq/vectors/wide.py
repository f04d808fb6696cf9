"""Integers below 2**53 as vectors, for the lossless predictor, which runs four channels at once.

A *quad* has one number for each of those four *lanes*. A *wide* is four quads, which as a rule are
neighbours in an array. Operators take two values of one kind, or one and a plain number.

The integers are held in float64, because processors have no fast vector product of int64. Sums and
products within that bound are exact, in any order and whether or not they are fused, and so is
scaling by a power of two. `floor(a / b)` is exactly a // b for |a| + b < 2**53. So every machine
gets the same integers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from flexq.vectors.emit import I64, WIDTH, Vector, as_vector, call, operation, read, shuffle, write

LANES = 4
QUADS = WIDTH // LANES
"""The quads in a wide."""

QUAD = np.dtype([("lanes", np.float64, LANES)])
"""The element of an array of quads. A quad on its own is stored as float64 (LANES,)."""

type Quad = Any
type Wide = Any

_QUAD = Vector("Quad", ir.VectorType(ir.DoubleType(), LANES))
_WIDE = Vector("Wide", ir.VectorType(ir.DoubleType(), WIDTH))

get = operation(_QUAD, 1, [0])(lambda builder, data: read(builder, data, I64(0), _QUAD.kind))
"""`get(stored)`: the quad in a float64 (LANES,)."""

put = operation(types.none, 2, [0])(lambda builder, data, quad: write(builder, data, I64(0), quad))
"""`put(stored, quad)`: the inverse of `get`."""

load_quad = operation(_QUAD, 2, [1])(lambda builder, data, at: read(builder, data, at, _QUAD.kind))
"""`load_quad(quads, at)`: one element of an array of QUAD."""

load_wide = operation(_WIDE, 2, [QUADS])(
    lambda builder, data, at: read(builder, data, at, _WIDE.kind)
)
"""`load_wide(quads, at)`: elements at to at + 3."""

store_quad, store_wide = (operation(types.none, 3, [reach])(write) for reach in (1, QUADS))
"""`store_quad(quads, at, quad)` and `store_wide(quads, at, wide)`: the inverses of those."""


@operation(_WIDE, 1)
def repeated(builder: Any, quad: Any) -> Any:
    """`repeated(quad)`: the wide that has it four times."""
    return shuffle(builder, quad, quad, [*range(LANES)] * QUADS)


@operation(_QUAD, 1)
def summed(builder: Any, wide: Any) -> Any:
    """`summed(wide)`: the sum of its quads."""
    a, b, c, d = (shuffle(builder, wide, wide, part) for part in np.split(np.arange(WIDTH), QUADS))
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


@operation(_QUAD, 3)
def if_positive(builder: Any, test: Any, x: Any, otherwise: Any) -> Any:
    """`if_positive(test, x, otherwise)`, lane by lane."""
    return builder.select(builder.fcmp_ordered(">", test, test.type(None)), x, otherwise)


@operation(_QUAD, 2)
def within(builder: Any, x: Any, most: Any) -> Any:
    """`within(quad, most)`: each lane clipped to ±`most`."""
    most = as_vector(builder, most, x.type)
    for comparison, limit in (">", builder.fneg(most)), ("<", most):
        x = builder.select(builder.fcmp_ordered(comparison, x, limit), x, limit)
    return x
