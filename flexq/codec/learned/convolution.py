"""Networks that run over many rows at once, in the arithmetic of `network`.

In a convolution the rows are a block's frames. A layer with several taps also sees the frames
before and after, and zeros past the block's ends. The last layer is a bypass, from the first inputs
straight to the first outputs.

`convolve` skips zeros, which are 70 to 95% of texture's hidden activations. Restoration's inputs
are dense, so `evaluate_rows` takes them as one matrix product.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned.network import (
    MAX_ACTIVATION,
    MAX_LAYERS,
    MAX_WEIGHT,
    WEIGHT_BITS,
    sums_fit,
)
from flexq.codec.model.file import Model
from flexq.jit import inline, kernel
from flexq.vectors.lanes import WIDTH, Lanes, aligned, clip, load, store
from flexq.vectors.shorts import multiply_pair, pair_at, pairs_in_use

MAX_WIDTH = 512

ROWS = 4
"""`evaluate_rows` takes a multiple of this many rows."""

_TILE = 2 * WIDTH  # outputs whose weights lie together
_HEADER = _TILE  # the number of layers, then the outputs, taps and inputs of each

# For each byte from `pairs_in_use`: where those pairs start, and how many they are.
_BITS = np.arange(256)[:, None] >> np.arange(WIDTH) & 1
_PLACES = 2 * np.argsort(-_BITS, kind="stable").astype(np.int16)
_COUNTS = _BITS.sum(axis=1, dtype=np.uint8)


class _Sparse(NamedTuple):
    """A layer's inputs (frames, n), with a list of the pairs among them that are not 0."""

    inputs: np.ndarray
    places: np.ndarray  # of those pairs, modulo 2**16
    firsts: np.ndarray  # (frames + 1,): where each frame starts in that list


def read_convolution(model: Model, name: str, inputs: int, outputs: int) -> np.ndarray:
    """The network `name`, checked and packed for `convolve`."""
    count, width = model.integer(f"{name}.layers", 2, MAX_LAYERS + 1) - 1, inputs
    layers = []
    for at in range(count + 1):
        weights = model.array(f"{name}.weights{at}", np.int16, (None,) * 3, -MAX_WEIGHT, MAX_WEIGHT)
        size, taps, seen = weights.shape
        fits = (seen <= inputs and size <= width == outputs) if at == count else seen == width
        is_whole = all(count in range(WIDTH, MAX_WIDTH + 1, WIDTH) for count in (size, seen))
        model.require(fits and is_whole and taps in (1, 3, 5), f"{name!r} has a bad shape")
        model.require(sums_fit(weights.reshape(size, -1)), f"sums in {name!r} could overflow")
        biases = model.array(
            f"{name}.biases{at}", np.int16, (size,), -MAX_ACTIVATION, MAX_ACTIVATION
        )
        layers.append((weights, biases))
        width = size
    return pack(layers)


def pack(layers: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Weights (outputs, taps, inputs) and biases, in tiles: biases, then (pair, output, 2)."""
    header = np.array([len(layers), *(size for weights, _ in layers for size in weights.shape)])
    pieces = [np.pad(header.astype(np.int16), (0, _HEADER - len(header)))]
    for weights, biases in layers:
        spare = (0, -len(biases) % _TILE)
        biases, weights = np.pad(biases, spare), np.pad(weights, (spare, (0, 0), (0, 0)))
        tiles = weights.reshape(len(biases) // _TILE, _TILE, -1, 2).transpose(0, 2, 1, 3)
        pieces.append(np.hstack([biases.reshape(-1, _TILE), tiles.reshape(len(tiles), -1)]).ravel())
    return aligned(np.concatenate(pieces))


def reach_of(network: np.ndarray) -> int:
    """No output of a convolution depends on a frame that is further away than this."""
    return int(np.sum(network[2 : 3 * network[0] : 3] >> 1))


@kernel
def convolve(network: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The outputs, int16 (frames, outputs), for `inputs` (frames, inputs) within ±2047."""
    frames, bypass, start, rows = len(inputs), network[0] - 1, _HEADER, inputs
    places, firsts = np.empty(frames * MAX_WIDTH, np.int16), np.zeros(frames + 1, np.uint64)
    for layer in range(bypass + 1):
        size, taps, seen = _shape(network, layer)
        if layer < bypass:
            source, rows = rows, np.zeros((frames, size), np.int16)
        else:
            source = np.empty((frames, seen), np.int16)
            for frame in range(frames):
                for at in range(0, seen, WIDTH):
                    store(source, frame * seen + at, load(inputs, frame * inputs.shape[1] + at))
        sparse, tile = _Sparse(source, places, firsts), _TILE * (1 + taps * seen)
        _list_pairs(sparse)
        lowest = 0 if layer < bypass - 1 else -MAX_ACTIVATION
        for column in range(0, size, 2 * _TILE):
            parts = min(size - column, 2 * _TILE) // WIDTH
            _add_columns(network[start:], taps, sparse, rows, column, parts, lowest)
            start += tile * ((parts + 1) >> 1)
    return rows


@inline
def _list_pairs(sparse: _Sparse) -> None:
    (inputs, places, firsts), count = sparse, uint64(0)
    for frame in range(len(inputs)):
        for at in range(frame * inputs.shape[1], (frame + 1) * inputs.shape[1], WIDTH):
            used = pairs_in_use(inputs, at)
            store(places, count, load(_PLACES, WIDTH * used) + at)
            count += _COUNTS[uint64(used)]
        firsts[frame + 1] = count


@inline
def _add_columns(
    tiles: np.ndarray,
    taps: int,
    sparse: _Sparse,
    rows: np.ndarray,
    column: int,
    parts: int,
    lowest: int,
) -> None:
    """Add `parts` times sixteen outputs, which take one or two `tiles`, from `column` on."""
    (inputs, places, firsts), reach = sparse, taps >> 1
    frames, seen = inputs.shape
    second = _TILE * (1 + taps * seen) * (parts > 2)
    for frame in range(frames):
        a, b = _bias(tiles, 0), _bias(tiles, WIDTH)
        c, d = _bias(tiles, second), _bias(tiles, second + WIDTH)
        origin = (frame - reach) * seen
        for n in range(firsts[max(frame - reach, 0)], firsts[min(frame + reach + 1, frames)]):
            place = (places[n] - origin) & 0xFFFF
            both, at = pair_at(inputs, origin + place), _TILE * (1 + place)
            a, b = a + multiply_pair(tiles, at, both), b + multiply_pair(tiles, at + _TILE, both)
            if second:
                c = c + multiply_pair(tiles, second + at, both)
                d = d + multiply_pair(tiles, second + at + _TILE, both)
        for part in range(parts):
            at = frame * rows.shape[1] + column + WIDTH * part
            store(rows, at, clip(load(rows, at) + (a >> WEIGHT_BITS), lowest, MAX_ACTIVATION))
            a, b, c = b, c, d


@kernel
def evaluate_rows(network: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The outputs, and a spare row, of layers of one tap and no bypass, for dense inputs."""
    count, start = len(rows), _HEADER
    for layer in range(network[0]):
        size, _, seen = _shape(network, layer)
        source, stride, rows = rows, rows.shape[1], np.empty((count + 1, size), np.int16)
        lowest = 0 if layer < network[0] - 1 else -MAX_ACTIVATION
        for first in range(0, count, ROWS):
            for column in range(0, size, WIDTH):
                tile, half = start + (column & -_TILE) * (1 + seen), column & WIDTH
                a = b = c = d = _bias(network, tile + half)
                for pair in range(0, seen, 2):
                    at, place = tile + _TILE * (1 + pair) + 2 * half, first * stride + pair
                    a = a + multiply_pair(network, at, pair_at(source, place))
                    b = b + multiply_pair(network, at, pair_at(source, place + stride))
                    c = c + multiply_pair(network, at, pair_at(source, place + 2 * stride))
                    d = d + multiply_pair(network, at, pair_at(source, place + 3 * stride))
                at = first * size + column
                for sums in (a, b, c, d):
                    store(rows, at, clip(sums >> WEIGHT_BITS, lowest, MAX_ACTIVATION))
                    at += size
        start += (size + -size % _TILE) * (1 + seen)
    return rows


@inline
def _shape(network: np.ndarray, layer: int) -> tuple[int, int, int]:
    at = 3 * layer
    return int64(network[at + 1]), int64(network[at + 2]), int64(network[at + 3])


@inline
def _bias(network: np.ndarray, at: int) -> Lanes:
    return load(network, at) * (1 << WEIGHT_BITS) + (1 << (WEIGHT_BITS - 1))
