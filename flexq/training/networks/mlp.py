"""The float twin of `codec.learned.network`, and the way between the two."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import jax.numpy as jnp
import numpy as np

from flexq.codec.learned.integer.network import MAX_ACTIVATION, MAX_WEIGHT, ONE, WEIGHT_BITS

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
