"""The orthonormal DCT-IV of eight rows side by side, by a complex FFT of half their length.

Rows never mix and no product is fused with a sum, so a row's result depends neither on its
companions nor on the processor.
"""

import numpy as np
from numba import int64, uint64

from flexq.jit import inline
from flexq.vectors.lanes import WIDTH, store
from flexq.vectors.points import (
    ROWS,
    crossed,
    crossed_back,
    minus,
    minus_i,
    plus,
    plus_i,
    scaled,
    times,
    transpose,
)
from flexq.vectors.reals import Reals, fetch, reals

_IN_ORDER = np.arange(ROWS) * ROWS


def twiddles(length: int) -> np.ndarray:
    """(4, length / 2): cosines and sines around the FFT, and then those of its roots of unity."""
    places = np.arange(length // 2)
    outer = np.exp(-1j * np.pi * (places + 1 / 8) / length) * (2 / length) ** 0.25
    roots = np.exp(-4j * np.pi * places / length)
    return np.array([outer.real, outer.imag, roots.real, roots.imag])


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

    Both are flat float32 arrays, and may be one. `table` holds the `twiddles`,
    and `work` is float32 (2 * ROWS * length or more,).
    """
    whole, half = length & -ROWS, length >> 1
    for at in range(0, whole, ROWS):
        transpose(work, _IN_ORDER, ROWS * at, source, rows, at)
    for at in range(ROWS * whole, ROWS * length):
        work[at] = source[rows[at & (ROWS - 1)] + (at >> 3)]
    for at in range((half + 1) >> 1):
        mirror = half - 1 - at
        a, b = fetch(work, WIDTH * at), fetch(work, WIDTH * mirror)
        store(work, WIDTH * at, _twisted(crossed(a, b), table, at))
        store(work, WIDTH * mirror, _twisted(crossed(b, a), table, mirror))
    start = fourier(work, half, table)
    for at in range((half + 1) >> 1):
        mirror = half - 1 - at
        a = _twisted(fetch(work, start + WIDTH * at), table, at)
        b = _twisted(fetch(work, start + WIDTH * mirror), table, mirror)
        store(work, WIDTH * at, crossed_back(a, b))
        store(work, WIDTH * mirror, crossed_back(b, a))
    for at in range(0, whole, ROWS):
        transpose(target, rows, at, work, _IN_ORDER, ROWS * at)
    for at in range(ROWS * whole, ROWS * length):
        target[rows[at & (ROWS - 1)] + (at >> 3)] = work[at]


@inline
def _twisted(point: Reals, table: np.ndarray, at: int) -> Reals:
    return times(point, table[0, uint64(at)], table[1, uint64(at)])


@inline
def _turned(point: Reals, table: np.ndarray, root: int) -> Reals:
    return times(point, table[2, uint64(root)], table[3, uint64(root)])


@inline
def fourier(work: np.ndarray, count: int, table: np.ndarray) -> int:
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
                a, b = fetch(work, at), fetch(work, at + far)
                if radix == 4:
                    c, d = fetch(work, at + 2 * far), fetch(work, at + 3 * far)
                    a, b, c, d = plus(a, c), plus(b, d), minus(a, c), minus(b, d)
                    store(work, to, plus(a, b))
                    store(work, to + near, _turned(minus_i(c, d), table, turn))
                    store(work, to + 2 * near, _turned(minus(a, b), table, 2 * turn))
                    store(work, to + 3 * near, _turned(plus_i(c, d), table, 3 * turn))
                elif radix == 2:
                    store(work, to, plus(a, b))
                    store(work, to + near, _turned(minus(a, b), table, turn))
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
    first = total = fetch(work, at)
    for output in range(1, (radix + 1) >> 1):
        total = plus(total, fetch(work, at + output * far))
        total = plus(total, fetch(work, at + (radix - output) * far))
        even, odd, angle = first, reals(0), 0
        for other in range(1, (radix + 1) >> 1):
            angle += output - (radix if angle + output >= radix else 0)
            a, b = fetch(work, at + other * far), fetch(work, at + (radix - other) * far)
            even = plus(even, scaled(plus(a, b), table[2, uint64(angle * root)]))
            odd = plus(odd, scaled(minus(a, b), table[3, uint64(angle * root)]))
        mirror = radix - output
        store(work, to + output * near, _turned(plus_i(even, odd), table, output * turn))
        store(work, to + mirror * near, _turned(minus_i(even, odd), table, mirror * turn))
    store(work, to, total)
