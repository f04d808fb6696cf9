"""The orthonormal DCT-IV of eight rows side by side, by a complex FFT of half their length.

A *point* is one complex number of each row: the bits of eight real and eight imaginary float32s,
in the lanes of `lanes`. Rows never mix and no product is fused with a sum, so a row's result
depends neither on its companions nor on the processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, types, uint64
from numba.extending import intrinsic

from flexq.codec.learned.integer.lanes import LANES, WIDTH, Lanes, load, shuffler, splat, store
from flexq.jit import inline
from flexq.jit.simd import operation, pointer, repeated, shuffle

ROWS = WIDTH // 2

_I32 = ir.IntType(32)
_FLOATS, _BITS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_I32, WIDTH)
_ROW = ir.VectorType(_I32, ROWS)
_IN_ORDER = np.arange(ROWS) * ROWS
_CROSSED = [*range(ROWS), *range(WIDTH + ROWS, 2 * WIDTH)]  # re a + i im b


def twiddles(length: int) -> np.ndarray:
    """(4, length / 2): cosines and sines around the FFT, and then those of its roots of unity."""
    places = np.arange(length // 2)
    outer = np.exp(-1j * np.pi * (places + 1 / 8) / length) * (2 / length) ** 0.25
    roots = np.exp(-4j * np.pi * places / length)
    return np.array([outer.real, outer.imag, roots.real, roots.imag])


def _arithmetic(arity: int, emit: Any) -> Any:
    """An operation on points, in which `emit` sees each argument as sixteen floats."""

    def as_floats(builder: Any, value: Any) -> Any:
        return builder.bitcast(repeated(builder, value, _FLOATS), _FLOATS)

    def on_bits(builder: Any, *values: Any) -> Any:
        return builder.bitcast(emit(builder, *(as_floats(builder, v) for v in values)), _BITS)

    return operation(LANES, arity)(on_bits)


def _join(builder: Any, real: Any, imaginary: Any) -> Any:
    return shuffle(builder, real, imaginary, _CROSSED)


def _add_turned(builder: Any, a: Any, b: Any) -> Any:
    swapped = shuffle(builder, b, b, np.arange(WIDTH) ^ ROWS)
    return _join(builder, builder.fsub(a, swapped), builder.fadd(a, swapped))


_plus = _arithmetic(2, lambda builder, a, b: builder.fadd(a, b))
_minus = _arithmetic(2, lambda builder, a, b: builder.fsub(a, b))
_scaled = _arithmetic(2, lambda builder, a, factor: builder.fmul(a, factor))
_plus_i = _arithmetic(2, _add_turned)  # a + i b
_minus_i = _arithmetic(2, lambda builder, a, b: _add_turned(builder, a, builder.fneg(b)))
_times = _arithmetic(  # a (cos + i sin)
    3, lambda builder, a, cos, sin: _add_turned(builder, builder.fmul(a, cos), builder.fmul(a, sin))
)
_crossed = shuffler(_CROSSED)
_crossed_back = _arithmetic(2, lambda builder, a, b: _join(builder, a, builder.fneg(b)))


@intrinsic
def _transpose(
    _: Any, target: Any, rows: Any, at: Any, source: Any, others: Any, start: Any
) -> Any:
    """Set `target[rows[i] + at + j]` to the bits of `source[others[j] + start + i]`, i, j < 8."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def places(first: int) -> list[Any]:
            data, starts = (
                context.make_array(signature.args[n])(context, builder, arguments[n]).data
                for n in (first, first + 1)
            )
            starts = [builder.load(builder.gep(starts, [_I32(row)])) for row in range(ROWS)]
            offset = arguments[first + 2]
            return [pointer(builder, data, builder.add(row, offset), _ROW) for row in starts]

        targets, values = places(0), [builder.load(place, align=4) for place in places(3)]
        # Two rounds transpose the quarters and the last swaps two of them, as AVX2 does best.
        zipped, halves = np.array([0, 8, 1, 9, 4, 12, 5, 13]), np.array([0, 1, 2, 3, 8, 9, 10, 11])
        for apart, low, high in (2, zipped, 2), (1, zipped, 2), (4, halves, 4):
            values = [
                shuffle(
                    builder, values[n & ~apart], values[n | apart], low + high * bool(n & apart)
                )
                for n in range(ROWS)
            ]
        for value, place in zip(values, targets, strict=True):
            builder.store(value, place, align=4)
        return context.get_dummy_value()

    return types.none(target, rows, int64, source, others, int64), generate


@inline
def transform(
    source: np.ndarray,
    target: np.ndarray,
    rows: np.ndarray,
    length: int,
    table: np.ndarray,
    work: np.ndarray,
) -> None:
    """Transform the rows that start at the eight places `rows` of `source`, into `target`.

    Both are the int32 bits of flat float32 arrays, and may be one. `table` holds the `twiddles`,
    and `work` is int32 (2 * ROWS * length or more,).
    """
    whole, half = length & -ROWS, length >> 1
    for at in range(0, whole, ROWS):
        _transpose(work, _IN_ORDER, ROWS * at, source, rows, at)
    for at in range(ROWS * whole, ROWS * length):
        work[at] = source[rows[at & (ROWS - 1)] + (at >> 3)]
    for at in range((half + 1) >> 1):
        mirror = half - 1 - at
        a, b = load(work, WIDTH * at), load(work, WIDTH * mirror)
        store(work, WIDTH * at, _twisted(_crossed(a, b), table, at))
        store(work, WIDTH * mirror, _twisted(_crossed(b, a), table, mirror))
    start = _fourier(work, half, table)
    for at in range((half + 1) >> 1):
        mirror = half - 1 - at
        a = _twisted(load(work, start + WIDTH * at), table, at)
        b = _twisted(load(work, start + WIDTH * mirror), table, mirror)
        store(work, WIDTH * at, _crossed_back(a, b))
        store(work, WIDTH * mirror, _crossed_back(b, a))
    for at in range(0, whole, ROWS):
        _transpose(target, rows, at, work, _IN_ORDER, ROWS * at)
    for at in range(ROWS * whole, ROWS * length):
        target[rows[at & (ROWS - 1)] + (at >> 3)] = work[at]


@inline
def _twisted(point: Lanes, table: np.ndarray, at: int) -> Lanes:
    return _times(point, table[0, uint64(at)], table[1, uint64(at)])


@inline
def _turned(point: Lanes, table: np.ndarray, root: int) -> Lanes:
    return _times(point, table[2, uint64(root)], table[3, uint64(root)])


@inline
def _fourier(work: np.ndarray, count: int, table: np.ndarray) -> int:
    """Stockham's FFT of the first `count` points, to and fro. Returns where the result starts."""
    source, target, done, left = int64(0), WIDTH * count, 1, count
    while left > 1:
        radix = 4 if left & 3 == 0 else 2
        while left % radix:
            radix += 1
        left //= radix
        near, far = WIDTH * done, WIDTH * done * left  # between a butterfly's outputs, and inputs
        for group in range(left):
            turn, at, to = group * done, source + group * near, target + group * near * radix
            end = at + near
            while at < end:
                a, b = load(work, at), load(work, at + far)
                if radix == 4:
                    c, d = load(work, at + 2 * far), load(work, at + 3 * far)
                    a, b, c, d = _plus(a, c), _plus(b, d), _minus(a, c), _minus(b, d)
                    store(work, to, _plus(a, b))
                    store(work, to + near, _turned(_minus_i(c, d), table, turn))
                    store(work, to + 2 * near, _turned(_minus(a, b), table, 2 * turn))
                    store(work, to + 3 * near, _turned(_plus_i(c, d), table, 3 * turn))
                elif radix == 2:
                    store(work, to, _plus(a, b))
                    store(work, to + near, _turned(_minus(a, b), table, turn))
                else:
                    _odd(work, at, far, to, near, radix, done * left, turn, table)
                at, to = at + WIDTH, to + WIDTH
        source, target, done = target, source, done * radix
    return source


@inline
def _odd(
    work: np.ndarray,
    at: int,
    far: int,
    to: int,
    near: int,
    radix: int,
    root: int,
    turn: int,
    table: np.ndarray,
) -> None:
    """A butterfly of any odd `radix`, whose first root of unity is number `root` of the table."""
    first = total = load(work, at)
    for output in range(1, (radix + 1) >> 1):
        total = _plus(total, load(work, at + output * far))
        total = _plus(total, load(work, at + (radix - output) * far))
        even, odd, angle = first, splat(0), 0
        for other in range(1, (radix + 1) >> 1):
            angle += output - (radix if angle + output >= radix else 0)
            a, b = load(work, at + other * far), load(work, at + (radix - other) * far)
            even = _plus(even, _scaled(_plus(a, b), table[2, uint64(angle * root)]))
            odd = _plus(odd, _scaled(_minus(a, b), table[3, uint64(angle * root)]))
        mirror = radix - output
        store(work, to + output * near, _turned(_plus_i(even, odd), table, output * turn))
        store(work, to + mirror * near, _turned(_minus_i(even, odd), table, mirror * turn))
    store(work, to, total)
