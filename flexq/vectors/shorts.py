"""Operations on 32 int16s: a network's products, a filter's step, a table's search."""

from typing import Any

from llvmlite import ir
from numba import types

from flexq.vectors.emit import (
    I16,
    I32,
    I64,
    Vector,
    as_vector,
    call,
    operation,
    read,
    shuffle,
    write,
)
from flexq.vectors.lanes import LANES, WIDTH

TAPS = 2 * WIDTH
"""The int16s in a *row*: one value, which holds part of a filter's weights or history."""

_SHORTS, _PRODUCTS = ir.VectorType(I16, TAPS), ir.VectorType(I32, TAPS)
_ROW = Vector("Row", _SHORTS)


def _paired_products(builder: Any, a: Any, b: Any) -> Any:
    """Emit the products of two vectors, summed in pairs, which x86 does in one step."""
    products = builder.mul(builder.sext(a, _PRODUCTS), builder.sext(b, _PRODUCTS))
    even, odd = (shuffle(builder, products, products, range(lane, TAPS, 2)) for lane in (0, 1))
    return builder.add(even, odd)


@operation(types.int64, 2, [2])
def pair_at(builder: Any, data: Any, at: Any) -> Any:
    """`pair_at(array, at)`: two int16s as one number."""
    return builder.sext(read(builder, data, at, I32), I64)


@operation(types.int64, 2, [WIDTH])
def pairs_in_use(builder: Any, data: Any, at: Any) -> Any:
    """`pairs_in_use(array, at)`: a byte whose bit i says if pair i from `at` on is not all 0."""
    pairs = ir.VectorType(I32, WIDTH // 2)
    is_used = builder.icmp_signed("!=", read(builder, data, at, pairs), pairs(None))
    return builder.zext(builder.bitcast(is_used, ir.IntType(pairs.count)), I64)


def _emit_pair(builder: Any, weights: Any, start: Any, both: Any) -> Any:
    pairs = builder.bitcast(as_vector(builder, both, LANES.kind), _SHORTS)
    return _paired_products(builder, read(builder, weights, start, _SHORTS), pairs)


multiply_pair = operation(LANES, 3, [TAPS])(_emit_pair)
"""`multiply_pair(weights, start, both)`: a 16 x 2 matrix times two inputs from `pair_at`."""


@operation(LANES, 4, [2 * TAPS, 4])
def multiply(builder: Any, weights: Any, start: Any, inputs: Any, first: Any) -> Any:
    """`multiply(weights, start, inputs, first)`: a matrix (input pair, 16, 2) times 4 inputs."""
    sums = []
    for pair in range(2):
        both = read(builder, inputs, builder.add(first, I64(2 * pair)), I32)
        sums.append(_emit_pair(builder, weights, builder.add(start, I64(TAPS * pair)), both))
    return builder.add(*sums)


@operation(_ROW, 2, [TAPS])
def load_row(builder: Any, data: Any, at: Any) -> Any:
    """`load_row(array, at)`: elements at to at + 31 of a contiguous int16 array."""
    return read(builder, data, at, _SHORTS)


store_row = operation(types.none, 3, [TAPS])(write)
"""`store_row(array, at, row)`: the inverse of `load_row`."""


@operation(_ROW, 2)
def pushed(builder: Any, row: Any, value: Any) -> Any:
    """`pushed(row, value)`: `value`, and then all of `row` but its last column."""
    moved = shuffle(builder, row, row, [0, *range(TAPS - 1)])
    return builder.insert_element(moved, builder.trunc(value, I16), I32(0))


@operation(_ROW, 1)
def twice_each(builder: Any, lanes: Any) -> Any:
    """`twice_each(lanes)`: the row that has each of sixteen lanes twice running."""
    halves = builder.bitcast(lanes, _SHORTS)
    return shuffle(builder, halves, halves, [tap & ~1 for tap in range(TAPS)])


@operation(_ROW, 3)
def nudged(builder: Any, weights: Any, inputs: Any, gains: Any) -> Any:
    """`nudged(weights, inputs, gains)`: weights + inputs * gains / 2**17, rounded and saturated."""
    products = builder.mul(builder.sext(inputs, _PRODUCTS), builder.sext(gains, _PRODUCTS))
    doubled = builder.trunc(builder.lshr(products, _PRODUCTS([16] * TAPS)), _SHORTS)
    one = _SHORTS([1] * TAPS)
    change = builder.ashr(builder.add(doubled, one), one)
    return call(builder, "sadd.sat.v32i16", _SHORTS, weights, change)


paired_products = operation(LANES, 2)(_paired_products)
"""`paired_products(a, b)`: the products of two rows, summed in pairs."""


@operation(types.int64, 3, [TAPS])
def count_up_to(builder: Any, data: Any, at: Any, limit: Any) -> Any:
    """`count_up_to(array, at, limit)`: how many of the 32 from `at` on are at most that."""
    limits = as_vector(builder, limit, _SHORTS)
    above = builder.icmp_signed(">", read(builder, data, at, _SHORTS), limits)
    return builder.sub(I64(TAPS), builder.zext(builder.ctpop(builder.bitcast(above, I32)), I64))
