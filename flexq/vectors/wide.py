"""Sixteen integers below 2**53 as one value, for the lossless predictor.

They are held in float64, because processors have no fast vector product of int64. Sums and products
within that bound are exact, in any order and whether or not they are fused, so every machine gets
the same integers.
"""

from typing import Any

from llvmlite import ir
from numba import types

from flexq.vectors.emit import I32, WIDTH, Vector, call, operation, read, shuffle, write

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_WIDE = Vector("Wide", _DOUBLES)


@operation(_WIDE, 2, [WIDTH])
def load_wide(builder: Any, data: Any, at: Any) -> Any:
    """`load_wide(array, at)`: elements at to at + 15 of a contiguous float64 array."""
    return read(builder, data, at, _DOUBLES)


store_wide = operation(types.none, 3, [WIDTH])(write)
"""`store_wide(array, at, lanes)`: the inverse of `load_wide`."""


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
    return builder.extract_element(lanes, I32(0))
