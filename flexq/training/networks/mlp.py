"""The float twins of `integer.network` and `integer.convolution`, and the way between them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import jax.numpy as jnp
import numpy as np

from flexq.codec.learned.network import MAX_ACTIVATION, MAX_WEIGHT, ONE, WEIGHT_BITS

Layers = list[tuple[Any, Any]]
"""Weights (sets, outputs, inputs) and biases (sets, outputs), in real numbers."""

LIMIT = MAX_ACTIVATION / ONE
WEIGHT_LIMIT = MAX_WEIGHT / (1 << WEIGHT_BITS)


def new_layers(widths: Sequence[int], sets: int, rng: np.random.Generator) -> Layers:
    """Random layers whose outputs start near zero."""
    layers = []
    for at, (inputs, outputs) in enumerate(pairwise(widths), 2):
        spread = (0.01 if at == len(widths) else 1.0) / np.sqrt(inputs)
        weights = rng.normal(0, spread, (sets, outputs, inputs)).astype(np.float32)
        layers.append((weights, np.full((sets, outputs), 0.1 * (at < len(widths)), np.float32)))
    return layers


def forward(layers: Layers, inputs: Any, chosen: int = 0) -> Any:
    """The outputs of set `chosen` for integer `inputs` (..., n), in the codec's integer units."""
    activations = inputs.astype(jnp.float32) / ONE
    for at, (weights, biases) in enumerate(layers, 1):
        activations = activations @ weights[chosen].T + biases[chosen]
        activations = (
            activations if at == len(layers) else jnp.minimum(jnp.maximum(activations, 0), LIMIT)
        )
    return activations * ONE


def new_convolution(
    shapes: Sequence[tuple[int, int, int]], last_spread: float, rng: np.random.Generator
) -> Layers:
    """Random layers of (outputs, taps, inputs). `last_spread` scales the last and the bypass."""
    layers = []
    for at, (outputs, taps, inputs) in enumerate(shapes, 2):
        spread = (last_spread if at >= len(shapes) else 1.0) / np.sqrt(taps * inputs)
        weights = rng.normal(0, spread, (outputs, taps, inputs)).astype(np.float32)
        layers.append((weights, np.zeros(outputs, np.float32)))
    return layers


def convolve(layers: Layers, inputs: Any) -> Any:
    """`forward` for `convolution.convolve`, on inputs (excerpts, frames, n)."""

    def through(layer: tuple[Any, Any], source: Any) -> Any:
        (size, taps, seen), offsets = layer[0].shape, range(-2, 3)
        windows = [shifted(source[..., :seen], at) for at in offsets if 2 * abs(at) < taps]
        return jnp.concatenate(windows, axis=-1) @ layer[0].reshape(size, -1).T + layer[1]

    activations = first = inputs.astype(jnp.float32) / ONE
    for layer in layers[:-2]:
        activations = jnp.minimum(jnp.maximum(through(layer, activations), 0), LIMIT)
    outputs, bypass = through(layers[-2], activations), through(layers[-1], first)
    return ONE * (
        outputs + jnp.pad(bypass, ((0, 0), (0, 0), (0, outputs.shape[2] - bypass.shape[2])))
    )


def shifted(array: Any, frames: int) -> Any:
    """For each frame of (excerpts, frames, n), the one so many later, or zeros."""
    padded = jnp.pad(array, ((0, 0), (max(-frames, 0), max(frames, 0)), (0, 0)))
    return padded[:, max(frames, 0) :][:, : array.shape[1]]


def to_arrays(name: str, layers: Layers) -> dict[str, np.ndarray]:
    """A network as a model stores it."""
    arrays = {f"{name}.layers": np.array(len(layers), np.int64)}
    for at, (weights, biases) in enumerate(layers):
        weights = np.clip(np.asarray(weights), -WEIGHT_LIMIT, WEIGHT_LIMIT) * (1 << WEIGHT_BITS)
        biases = np.clip(np.asarray(biases), -LIMIT, LIMIT) * ONE
        arrays[f"{name}.weights{at}"] = np.rint(weights).astype(np.int16)
        arrays[f"{name}.biases{at}"] = np.rint(biases).astype(np.int16)
    return arrays


def from_arrays(name: str, arrays: Mapping[str, np.ndarray]) -> Layers:
    """The inverse of `to_arrays`."""
    return [
        (
            arrays[f"{name}.weights{at}"] / np.float32(1 << WEIGHT_BITS),
            arrays[f"{name}.biases{at}"] / np.float32(ONE),
        )
        for at in range(int(arrays[f"{name}.layers"]))
    ]
