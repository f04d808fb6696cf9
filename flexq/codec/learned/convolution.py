"""Networks that run over many rows at once, in the arithmetic of `network`.

In a convolution the rows are a block's frames. A layer with several taps also sees the frames
before and after, and zeros past the block's ends. The last layer is a bypass, from the first inputs
straight to the first outputs.

`convolve` skips zeros, which are 70 to 95% of texture's hidden activations. Restoration's inputs
are dense, so `evaluate_rows` takes them as one matrix product.
"""

from collections.abc import Sequence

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
from flexq.vectors.shorts import multiply_pair, pair_at

MAX_WIDTH = 512

ROWS = 4
"""`evaluate_rows` takes a multiple of this many rows."""

_TILE = 2 * WIDTH  # outputs whose weights lie together
_HEADER = _TILE  # the number of layers, then the outputs, taps and inputs of each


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
    """The outputs, int16 (frames, outputs), for `inputs` (frames, inputs) within ±2047.

    Most activations are 0, so each layer first lists the pairs of its inputs that are not.
    """
    frames, bypass, start, rows = len(inputs), network[0] - 1, _HEADER, inputs
    listed = np.empty((2, frames * MAX_WIDTH // 2), np.int32)
    pairs, places, firsts = listed[0], listed[1], np.zeros(frames + 1, np.uint64)
    for layer in range(bypass + 1):
        size, taps, seen = _shape(network, layer)
        source, count = rows if layer < bypass else inputs, uint64(0)
        for frame in range(frames):
            for at in range(0, seen, 2):
                both = pair_at(source, frame * source.shape[1] + at)
                pairs[count], places[count] = both, (frame * seen + at) * _TILE
                count += uint64(both != 0)
            firsts[frame + 1] = count
        if layer < bypass:
            rows = np.zeros((frames, size + -size % _TILE), np.int16)
        lowest, reach = 0 if layer < bypass - 1 else -MAX_ACTIVATION, taps >> 1
        for column in range(0, size, _TILE):
            for frame in range(frames):
                low, high = _bias(network, start), _bias(network, start + WIDTH)
                origin = start + _TILE * (1 - (frame - reach) * seen)
                first, last = firsts[max(frame - reach, 0)], firsts[min(frame + reach + 1, frames)]
                for n in range(first, last):
                    low = low + multiply_pair(network, origin + places[n], pairs[n])
                    high = high + multiply_pair(network, origin + places[n] + _TILE, pairs[n])
                at = frame * rows.shape[1] + column
                for sums in (low, high):
                    outputs = load(rows, at) + (sums >> WEIGHT_BITS)
                    store(rows, at, clip(outputs, lowest, MAX_ACTIVATION))
                    at += WIDTH
            start += _TILE * (1 + taps * seen)
    return rows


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
