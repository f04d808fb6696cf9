"""A *point* is one complex number of each of eight rows: eight real and eight imaginary `reals`.

Unlike the operators of `reals`, these never fuse a product with a sum. So their results are the
same on every processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from flexq.vectors.emit import I32, WIDTH, operation, read, shuffle, write
from flexq.vectors.reals import REALS, on_reals

ROWS = WIDTH // 2

_ROW = ir.VectorType(ir.FloatType(), ROWS)


def _crossed(builder: Any, a: Any, b: Any) -> Any:
    return shuffle(builder, a, b, [*range(ROWS), *range(WIDTH + ROWS, 2 * WIDTH)])


def _plus_i(builder: Any, a: Any, b: Any) -> Any:
    swapped = shuffle(builder, b, b, np.arange(WIDTH) ^ ROWS)
    return _crossed(builder, builder.fsub(a, swapped), builder.fadd(a, swapped))


_of_two = on_reals(REALS, 2)

plus = _of_two(lambda builder, a, b: builder.fadd(a, b))
minus = _of_two(lambda builder, a, b: builder.fsub(a, b))
scaled = _of_two(lambda builder, a, factor: builder.fmul(a, factor))
plus_i = _of_two(_plus_i)  # a + i b
minus_i = _of_two(lambda builder, a, b: _plus_i(builder, a, builder.fneg(b)))
crossed = _of_two(_crossed)  # re a + i im b
crossed_back = _of_two(lambda builder, a, b: _crossed(builder, a, builder.fneg(b)))


@on_reals(REALS, 3)
def times(builder: Any, a: Any, cos: Any, sin: Any) -> Any:
    """`times(a, cos, sin)`: a (cos + i sin)."""
    return _plus_i(builder, builder.fmul(a, cos), builder.fmul(a, sin))


@operation(types.none, 6, [0] * 4)
def transpose(
    builder: Any, target: Any, rows: Any, at: Any, source: Any, others: Any, start: Any
) -> None:
    """Set `target[rows[i] + at + j]` to `source[others[j] + start + i]`, for i and j below 8."""

    def places(starts: Any, offset: Any) -> list[Any]:
        each = (builder.load(builder.gep(starts, [I32(row)])) for row in range(ROWS))
        return [builder.add(row, offset) for row in each]

    targets = places(rows, at)
    values = [read(builder, source, place, _ROW) for place in places(others, start)]
    # Two rounds transpose the quarters and the last swaps two of them, as AVX2 does best.
    zipped, halves = np.array([0, 8, 1, 9, 4, 12, 5, 13]), np.array([0, 1, 2, 3, 8, 9, 10, 11])
    for apart, low, high in (2, zipped, 2), (1, zipped, 2), (4, halves, 4):
        values = [
            shuffle(builder, values[n & ~apart], values[n | apart], low + high * bool(n & apart))
            for n in range(ROWS)
        ]
    for value, place in zip(values, targets, strict=True):
        write(builder, target, place, value)
