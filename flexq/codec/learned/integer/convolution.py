"""Networks that run over all of a block's frames at once, in the arithmetic of `network`.

A layer with several taps also sees the frames before and after, and zeros past the block's ends.
The last layer is a bypass, from the first inputs straight to the first outputs.
"""

import numpy as np

from flexq.codec.learned.integer.lanes import WIDTH, Lanes, clip, load, multiply, splat, store
from flexq.codec.learned.integer.network import (
    MAX_ACTIVATION,
    MAX_LAYERS,
    MAX_WEIGHT,
    WEIGHT_BITS,
    aligned,
    sums_fit,
)
from flexq.codec.model.file import Model
from flexq.jit import inline, kernel

MAX_TAPS = 5
MAX_WIDTH = 512

_MARGIN = MAX_TAPS // 2  # rows of zeros at each end
_HEADER = 2 * WIDTH  # the number of layers, then the outputs, taps and inputs of each


def read_convolution(model: Model, name: str, inputs: int, outputs: int) -> np.ndarray:
    """The network `name`, checked and packed for `convolve`."""
    count, width = model.integer(f"{name}.layers", 2, MAX_LAYERS + 1) - 1, inputs
    header, pieces = [count], []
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
        tiles = weights.reshape(size // WIDTH, WIDTH, -1, 2).transpose(0, 2, 1, 3)
        pieces.append(np.hstack([biases.reshape(-1, WIDTH), tiles.reshape(len(tiles), -1)]).ravel())
        header, width = [*header, size, taps, seen], size
    return aligned(
        np.concatenate([np.pad(np.array(header, np.int16), (0, _HEADER - len(header))), *pieces])
    )


@kernel
def convolve(network: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The outputs, int16 (frames, outputs), for `inputs` (frames, inputs) within ±2047."""
    frames, width = inputs.shape
    first = np.zeros((frames + 2 * _MARGIN, width), np.int16)
    for frame in range(frames):
        for at in range(0, width, WIDTH):
            store(first[frame + _MARGIN], at, load(inputs[frame], at))
    layers, start, rows = network[0], np.int64(_HEADER), first
    for layer in range(layers + 1):
        size, taps, seen = network[1 + 3 * layer], network[2 + 3 * layer], network[3 + 3 * layer]
        source = rows if layer < layers else first
        if layer < layers:
            rows = np.zeros((len(first), size), np.int16)
        lowest = 0 if layer < layers - 1 else -MAX_ACTIVATION
        for column in range(0, size, WIDTH):
            _columns(network[start:], taps, seen, source, rows, column, lowest)
            start += WIDTH * (1 + taps * seen)
    return rows[_MARGIN : _MARGIN + frames]


@inline
def _columns(
    weights: np.ndarray,
    taps: int,
    seen: int,
    source: np.ndarray,
    target: np.ndarray,
    column: int,
    lowest: int,
) -> None:
    """Add sixteen outputs of a layer to each row of `target`."""
    bias = load(weights, 0) * (1 << WEIGHT_BITS) + (1 << (WEIGHT_BITS - 1))
    row, end, stride = _MARGIN, len(source) - _MARGIN, source.shape[1]
    while row < end:
        # Four frames share each load of the weights. A lone frame has four partial sums instead.
        is_four = row + 4 <= end
        a, at = bias, WIDTH
        b = c = d = bias if is_four else splat(0)
        for tap in range(taps):
            first = (row + tap - (taps >> 1)) * stride
            if is_four:
                for place in range(first, first + seen, 4):
                    a = a + multiply(weights, at, source, place)
                    b = b + multiply(weights, at, source, place + stride)
                    c = c + multiply(weights, at, source, place + 2 * stride)
                    d = d + multiply(weights, at, source, place + 3 * stride)
                    at += 4 * WIDTH
            else:
                for place in range(first, first + seen, WIDTH):
                    a = a + multiply(weights, at, source, place)
                    b = b + multiply(weights, at + 4 * WIDTH, source, place + 4)
                    c = c + multiply(weights, at + 8 * WIDTH, source, place + 8)
                    d = d + multiply(weights, at + 12 * WIDTH, source, place + 12)
                    at += 16 * WIDTH
        _add(target[row], column, a if is_four else (a + b) + (c + d), lowest)
        if is_four:
            _add(target[row + 1], column, b, lowest)
            _add(target[row + 2], column, c, lowest)
            _add(target[row + 3], column, d, lowest)
        row += 4 if is_four else 1


@inline
def _add(row: np.ndarray, column: int, sums: Lanes, lowest: int) -> None:
    store(row, column, clip(load(row, column) + (sums >> WEIGHT_BITS), lowest, MAX_ACTIVATION))
