"""The code length of examples: the differentiable twin of `codec.learned.distribution`."""

from typing import Any

import jax
import jax.numpy as jnp

from flexq.codec.learned import distribution as dist
from flexq.codec.learned.network import ONE
from flexq.training.networks import mlp
from flexq.vectors.lanes import WIDTH

_LEAST = 2.0**-24


def envelope_bits(layers: mlp.Layers, examples: Any) -> Any:
    """The bits of each of the envelope's examples (n, length)."""
    outputs = mlp.forward(layers, examples[:, : -WIDTH - 1])
    gates = jnp.clip(outputs[:, :WIDTH], -dist.MAX_GATE, dist.MAX_GATE)
    mean = (gates * examples[:, -WIDTH - 1 : -1]).sum(axis=1)
    index = examples[:, -1].astype(jnp.float32)
    return bits(index, mean, outputs[:, WIDTH], outputs[:, WIDTH + 1 : WIDTH + 5])


def bits(index: Any, mean: Any, scale: Any, shape: Any) -> Any:
    """The bits of indices under `distribution.mixture`. `shape` has a last axis of four."""
    spread, weight, zero, one = jnp.moveaxis(shape, -1, 0)
    narrow = clip(scale, dist.NARROWEST, dist.WIDEST)
    wide = narrow + clip(spread, 0, dist.MAX_SPREAD)
    zero_edge = clip(dist.UNIT / 2 + zero, dist.MIN_CELL, dist.MAX_CELL)
    one_edge = zero_edge + clip(dist.UNIT + one, dist.MIN_CELL, dist.MAX_CELL)

    # Mirror negative indices, so that both edges lie in the tail where sigmoids are precise.
    size, mean = jnp.abs(index), jnp.where(index < 0, -mean, mean)
    upper = jnp.where(size == 0, zero_edge, one_edge + (size - 1) * dist.UNIT) - mean
    lower = (
        jnp.where(size <= 1, (2 * size - 1) * zero_edge, one_edge + (size - 2) * dist.UNIT) - mean
    )

    def mass(log_scale: Any) -> Any:
        inverse = jnp.exp2(-log_scale / ONE) / dist.UNIT
        return jax.nn.sigmoid(-lower * inverse) - jax.nn.sigmoid(-upper * inverse)

    share = jax.nn.sigmoid(weight / ONE)
    return -jnp.log2(jnp.maximum(share * mass(narrow) + (1 - share) * mass(wide), 0) + _LEAST)


@jax.jit
@jax.value_and_grad
def loss_and_slopes(layers: mlp.Layers, batch: Any) -> Any:
    """The mean bits of a batch of the envelope's examples, and its gradient."""
    return envelope_bits(layers, batch).mean()


@jax.custom_vjp
def clip(value: Any, low: float, high: float) -> Any:
    """`clip` whose gradient still pulls a value back into the range."""
    return jnp.clip(value, low, high)


clip.defvjp(
    lambda value, low, high: (jnp.clip(value, low, high), (value < low, value > high)),
    lambda outside, slope: (
        jnp.where((outside[0] & (slope > 0)) | (outside[1] & (slope < 0)), 0, slope),
        None,
        None,
    ),
)
