"""Small dense networks in exact integer arithmetic.

Activations are int16 with ONE standing for 1.0, and weights are int16 with 10 fractional bits.
The limits below keep every sum inside an int32, so results are the same on every machine.
"""

from collections.abc import Collection, Sequence

import numpy as np

from flexq.codec.model.file import Model
from flexq.jit import inline
from flexq.vectors.lanes import WIDTH, aligned, clip, load, splat, store
from flexq.vectors.shorts import multiply

ONE = 128
WEIGHT_BITS = 10
MAX_ACTIVATION = 2047
MAX_WEIGHT = 8191
OUTPUTS = 32
MAX_WIDTH = 256
MAX_LAYERS = 4
SCRATCH = MAX_WIDTH * (MAX_LAYERS + 1)
"""The length of the int16 array that holds a network's inputs and activations."""

NO_EXAMPLES = np.empty((0, 0), np.int16)
"""A stage's `examples` in coding. Training gives it rows, which it fills with what it sees."""

_GROUP = 2 * WIDTH  # outputs computed together; also the length of a packed network's header
_HALF = 1 << (WEIGHT_BITS - 1)

Layer = tuple[np.ndarray, np.ndarray]
"""Weights (sets, outputs, inputs) and biases (sets, outputs). A set is one whole network."""


def read_network(model: Model, name: str, inputs: Collection[int], sets: int = 1) -> np.ndarray:
    """The network `name`, checked and packed for `evaluate`: int16 (sets, size).

    `inputs` lists the numbers of inputs that it may take.
    """
    layers: list[Layer] = []
    width = None
    for at in range(model.integer(f"{name}.layers", 1, MAX_LAYERS)):
        weights = model.array(
            f"{name}.weights{at}", np.int16, (sets, None, width), -MAX_WEIGHT, MAX_WEIGHT
        )
        model.require(at > 0 or weights.shape[2] in inputs, f"{name!r} takes other inputs")
        width = weights.shape[1]
        model.require(width in range(_GROUP, MAX_WIDTH + 1, _GROUP), f"{name!r} has a bad width")
        biases = model.array(
            f"{name}.biases{at}", np.int16, (sets, width), -MAX_ACTIVATION, MAX_ACTIVATION
        )
        model.require(sums_fit(weights), f"sums in {name!r} could overflow")
        layers.append((weights, biases))
    model.require(width == OUTPUTS, f"{name!r} has the wrong number of outputs")
    return _pack(layers)


def sums_fit(weights: np.ndarray) -> bool:
    """Whether the worst-case sum of a layer, bias and rounding included, fits an int32."""
    worst = np.abs(weights.astype(np.int64)).sum(axis=-1).max() + (1 << WEIGHT_BITS) + 1
    return bool(worst * (MAX_ACTIVATION + 1) < 1 << 31)


def _pack(layers: Sequence[Layer]) -> np.ndarray:
    """The layer count and widths, then each group's biases and weights in the order of use."""
    sets, _, inputs = layers[0][0].shape
    header = np.zeros((sets, _GROUP), np.int16)
    header[:, : len(layers) + 2] = [len(layers), inputs, *(len(b[0]) for _, b in layers)]
    pieces = [header]
    for weights, biases in layers:
        for first in range(0, biases.shape[1], _GROUP):
            tiles = weights[:, first : first + _GROUP].reshape(sets, 2, WIDTH, -1, WIDTH // 2, 2)
            pieces.append(biases[:, first : first + _GROUP])
            pieces.append(tiles.transpose(0, 3, 1, 4, 2, 5).reshape(sets, -1))
    return aligned(np.concatenate(pieces, axis=1))


@inline
def feed(scratch: np.ndarray, slot: int, values: int) -> None:
    """Set inputs 16 * slot to 16 * slot + 15 from sixteen lanes."""
    store(scratch, WIDTH * slot, clip(values, -MAX_ACTIVATION, MAX_ACTIVATION))


@inline
def evaluate(network: np.ndarray, scratch: np.ndarray, backwards: int) -> int:
    """Run a packed network on the inputs at the start of `scratch`; return its outputs' offset.

    `backwards` changes only the order of the work. Alternating it keeps most of a network in the
    processor's cache when the whole does not fit.
    """
    layers = network[0]
    start, source = _GROUP, 0
    for layer in range(layers):
        target = source + network[1 + layer]
        lowest = -MAX_ACTIVATION if layer == layers - 1 else 0
        groups, size = network[2 + layer] >> 5, _GROUP * (1 + network[1 + layer])
        for turn in range(groups):
            group = groups - 1 - turn if backwards else turn
            at = start + group * size
            low = load(network, at) * (1 << WEIGHT_BITS) + _HALF
            high = load(network, at + WIDTH) * (1 << WEIGHT_BITS) + _HALF
            at += _GROUP
            # Four separate sums seldom wait for each other, and still fit the registers of AVX2.
            low1 = high1 = splat(0)
            first = source
            while first < target:
                low = low + multiply(network, at, scratch, first)
                high = high + multiply(network, at + 256, scratch, first)
                low1 = low1 + multiply(network, at + 64, scratch, first + 4)
                high1 = high1 + multiply(network, at + 320, scratch, first + 4)
                low = low + multiply(network, at + 128, scratch, first + 8)
                high = high + multiply(network, at + 384, scratch, first + 8)
                low1 = low1 + multiply(network, at + 192, scratch, first + 12)
                high1 = high1 + multiply(network, at + 448, scratch, first + 12)
                at += _GROUP * WIDTH
                first += WIDTH
            low, high = low + low1, high + high1
            place = target + _GROUP * group
            store(scratch, place, clip(low >> WEIGHT_BITS, lowest, MAX_ACTIVATION))
            store(scratch, place + WIDTH, clip(high >> WEIGHT_BITS, lowest, MAX_ACTIVATION))
        start, source = start + groups * size, target
    return source
