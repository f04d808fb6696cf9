"""The probability of an integer, from a network's outputs, in exact arithmetic.

It is a mixture of two logistics around a mean, integrated over the integer's cell. Outputs 0 to 15
are gates: the mean is their product with sixteen neighbours. The next five give the narrow scale,
the wide scale, the mixture weight, and the widths of the cells of 0 and ±1, which a
rate-distortion search stretches.
"""

import math

import numpy as np
from numba import int64

from flexq.bitstream import range_coder as rc
from flexq.codec.learned.network import ONE
from flexq.codec.model.file import Model
from flexq.codec.trellis import MAX_INDEX
from flexq.jit import inline
from flexq.vectors.fixed_point import bound
from flexq.vectors.lanes import WIDTH, Lanes, clip, load, store, total

MAX_GATE = 511
MAX_NEIGHBOUR = 2047
UNIT = 256  # means and cell edges count in 1/256 of an index
NARROWEST, WIDEST, MAX_SPREAD = -5 * ONE, 24 * ONE, 7 * ONE // 2  # log2 scales
MIN_CELL, MAX_CELL = 16, 768
QUEUE, ENTRY = 32, 4 * WIDTH  # entries that `defer` keeps, and the int16s in each

_REACH = 255  # cells on each side of the mean; the outermost are escapes
_LOGISTIC = 4096  # entries, ONE to the unit
_CEILING = rc.TOTAL - 2 * (_REACH + 1)  # leaves every cell a count of its own
_WEIGHT_BITS = 12

Distribution = tuple[int, ...]
SYMBOL = 11
"""The int32s in which `keep` holds an index with its distribution."""


def make_tables() -> dict[str, np.ndarray]:
    """The tables that a new model stores, so that no decoder has to evaluate an exponential."""
    arguments = (np.arange(_LOGISTIC) - _LOGISTIC // 2 + 0.5) / ONE
    return {
        "logistic": np.rint(_CEILING / (1 + np.exp(-arguments))).astype(np.int32),
        "powers": np.rint(2 ** (15 - np.arange(ONE) / ONE)).astype(np.int32),
    }


def read_tables(model: Model) -> np.ndarray:
    """A model's tables, checked and joined."""
    logistic = model.array("logistic", np.int32, (_LOGISTIC,), 0, _CEILING)
    model.require(bool(np.all(np.diff(logistic) >= 0)), "'logistic' does not rise")
    return np.concatenate([logistic, model.array("powers", np.int32, (ONE,), 1 << 14, 1 << 15)])


@inline
def describe(
    tables: np.ndarray, scratch: np.ndarray, outputs: int, neighbours: Lanes, base: int
) -> Distribution:
    """The distribution that the outputs give. `base` is a first guess at the log scale."""
    mean = total(clip(load(scratch, outputs), -MAX_GATE, MAX_GATE) * neighbours)
    scale = 2 * base + scratch[np.uint64(outputs + WIDTH)]
    return mixture(tables, mean, scale, scratch[np.uint64(outputs + WIDTH + 1) :])


@inline
def mixture(tables: np.ndarray, mean: int, scale: int, shape: np.ndarray) -> Distribution:
    """The distribution with a log2 `scale`, and the spread, weight and cells that `shape` holds."""
    narrow = bound(scale, NARROWEST, WIDEST)
    wide = narrow + bound(shape[0], 0, MAX_SPREAD)
    weight = tables[np.uint64(shape[1] + _LOGISTIC // 2)]
    zero_edge = bound(UNIT // 2 + shape[2], MIN_CELL, MAX_CELL)
    one_edge = zero_edge + bound(UNIT + shape[3], MIN_CELL, MAX_CELL)
    raw_bits = max((narrow >> 7) - 2, 0)  # under a wide scale, low bits are as good as uniform
    return (
        ((mean + UNIT // 2) >> 8) - ((1 << raw_bits) >> 1),
        raw_bits,
        mean,
        zero_edge,
        one_edge,
        int64(weight >> (rc.PRECISION - _WEIGHT_BITS)),
        int64(tables[np.uint64(_LOGISTIC + (narrow & 127))]),
        16 + (narrow >> 7),
        int64(tables[np.uint64(_LOGISTIC + (wide & 127))]),
        16 + (wide >> 7),
    )


@inline
def centred(tables: np.ndarray, scale: int) -> Distribution:
    """One logistic around 0, for a log2 `scale` below 3."""
    power, shift = int64(tables[np.uint64(_LOGISTIC + (scale & 127))]), 16 + (scale >> 7)
    return 0, 0, 0, UNIT // 2, UNIT // 2 + UNIT, 0, power, shift, power, shift


@inline
def below(tables: np.ndarray, distribution: Distribution, cell: int) -> int:
    """The count of all cells below `cell`."""
    origin, raw_bits, mean, zero_edge, one_edge, weight, narrow, narrow_shift, wide, wide_shift = (
        distribution
    )
    index = origin + (cell << raw_bits)
    outer = max(index, 1 - index)
    edge = zero_edge if outer == 1 else one_edge + (outer - 2) * UNIT
    offset = (edge if index > 0 else -edge) - mean
    first = bound(((offset * narrow) >> narrow_shift) + _LOGISTIC // 2, 0, _LOGISTIC - 1)
    second = bound(((offset * wide) >> wide_shift) + _LOGISTIC // 2, 0, _LOGISTIC - 1)
    mixed = weight * tables[first] + ((1 << _WEIGHT_BITS) - weight) * tables[second]
    if cell <= -_REACH:
        return 0
    return rc.TOTAL if cell > _REACH else (mixed >> _WEIGHT_BITS) + cell + _REACH


@inline
def cost(tables: np.ndarray, distribution: Distribution, index: int) -> float:
    """The bits of `index`, without those of an escape."""
    cell = bound((index - distribution[0]) >> distribution[1], -_REACH, _REACH)
    count = below(tables, distribution, cell + 1) - below(tables, distribution, cell)
    return rc.PRECISION + distribution[1] - math.log2(count)


@inline
def put_index(
    coder: np.ndarray, tables: np.ndarray, distribution: Distribution, index: int
) -> None:
    """Encode `index`: its cell, and then the rest."""
    offset, raw_bits = index - distribution[0], distribution[1]
    cell = bound(offset >> raw_bits, -_REACH, _REACH)
    start = below(tables, distribution, cell)
    rc.put(coder, start, below(tables, distribution, cell + 1) - start)
    put_rest(coder, offset, _REACH, raw_bits)


@inline
def keep(symbol: np.ndarray, distribution: Distribution, index: int) -> None:
    """Hold the arguments of `put_index`, so that writing need not run the network again."""
    for at in range(SYMBOL - 1):
        symbol[at] = distribution[at]
    symbol[SYMBOL - 1] = index


@inline
def kept(symbol: np.ndarray) -> tuple[Distribution, int]:
    """The inverse of `keep`."""
    s = symbol
    return (s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9]), s[10]


@inline
def put_kept(coder: np.ndarray, tables: np.ndarray, symbol: np.ndarray) -> None:
    """Encode what `keep` held."""
    distribution, index = kept(symbol)
    put_index(coder, tables, distribution, index)


@inline
def defer(
    queue: np.ndarray, place: int, scratch: np.ndarray, outputs: int, neighbours: Lanes, base: int
) -> None:
    """Keep the arguments of `describe`, so that the encoder does not wait on each network."""
    at = place * ENTRY
    store(queue, at, load(scratch, outputs))
    store(queue, at + WIDTH, load(scratch, outputs + WIDTH))
    store(queue, at + 2 * WIDTH, neighbours)
    queue[np.uint64(at + 3 * WIDTH)] = base


@inline
def put_deferred(
    coder: np.ndarray, tables: np.ndarray, queue: np.ndarray, indices: np.ndarray
) -> None:
    """Encode `indices` under the first entries of `queue`."""
    for place in range(len(indices)):
        at = place * ENTRY
        neighbours, base = load(queue, at + 2 * WIDTH), queue[np.uint64(at + 3 * WIDTH)]
        put_index(coder, tables, describe(tables, queue, at, neighbours, base), indices[place])


@inline
def get_index(coder: np.ndarray, tables: np.ndarray, distribution: Distribution) -> int:
    """The inverse of `put_index`. It walks outwards from the mean, where the mass is."""
    point, cell = rc.peek(coder), 0
    start, end = below(tables, distribution, cell), below(tables, distribution, cell + 1)
    while point < start:
        cell -= 1
        start, end = below(tables, distribution, cell), start
    while point >= end:
        cell += 1
        start, end = end, below(tables, distribution, cell + 1)
    rc.take(coder, start, end - start)
    return get_rest(coder, distribution[0], cell, _REACH, distribution[1])


@inline
def put_rest(coder: np.ndarray, offset: int, reach: int, raw_bits: int) -> None:
    """Encode what its cell leaves open of an index: how far past `reach` it is, and raw bits."""
    if abs(offset >> raw_bits) >= reach:
        rc.put_gamma(coder, abs(offset >> raw_bits) - reach)
    if raw_bits:
        rc.put_bits(coder, offset, raw_bits)


@inline
def get_rest(coder: np.ndarray, origin: int, cell: int, reach: int, raw_bits: int) -> int:
    """The inverse of `put_rest`: the index."""
    if abs(cell) == reach:
        beyond = min(rc.get_gamma(coder), 4 * MAX_INDEX)
        cell += beyond if cell > 0 else -beyond
    offset = (cell << raw_bits) + (rc.get_bits(coder, raw_bits) if raw_bits else 0)
    return bound(origin + offset, -MAX_INDEX, MAX_INDEX)
