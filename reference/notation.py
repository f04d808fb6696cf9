"""The functions that the pseudocode of docs/format-networks.md takes as given."""

from typing import Any

Grid = list[list[int]]  # such as [frame][band], or [row][bin]


def clip(x: int, low: int, high: int) -> int:
    return low if x < low else high if x > high else x


def sign(x: int) -> int:
    return (x > 0) - (x < 0)


def log(x: int) -> int:
    e = x.bit_length() - 1
    return 64 * e + (((x * 64) >> e) & 63)


def antilog(x: int) -> int:
    return ((64 + (x & 63)) << (x >> 6)) >> 6


def change(grid: Grid, f: int, b: int, df: int, db: int) -> int:
    """How much higher a neighbour is than `grid[f][b]`, in a grid of frames and bands."""
    other = grid[clip(f + df, 0, len(grid) - 1)][clip(b + db, 0, len(grid[0]) - 1)]
    return clip(other - grid[f][b], -320, 320)


def at(array: Any, i: int) -> Any:
    """`array[i]`, or 0 outside its range."""
    return array[i] if 0 <= i < len(array) else 0


def span(array: list[int], first: int, last: int) -> list[int]:
    """`array[first .. last]`, with both ends, and zeros outside its range."""
    if first >= 0 and last < len(array):
        return array[first : last + 1]
    return [at(array, i) for i in range(first, last + 1)]


def resample(magnitudes: list[int], length: int) -> list[int]:
    while len(magnitudes) < length:
        magnitudes = [m for m in magnitudes for _ in range(2)]
    while len(magnitudes) > length:
        magnitudes = [(a + b) >> 1 for a, b in zip(magnitudes[::2], magnitudes[1::2], strict=True)]
    return magnitudes
