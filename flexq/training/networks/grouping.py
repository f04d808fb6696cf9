"""The code length of coefficients: the differentiable twin of `codec.learned.context.grouped`."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from flexq.codec.learned import distribution as dist
from flexq.codec.learned import pitch
from flexq.codec.learned.context import counts, grouped
from flexq.codec.learned.network import MAX_ACTIVATION, ONE
from flexq.training.networks import likelihood, mlp
from flexq.vectors.lanes import WIDTH

Weights = dict[str, Any]
"""The layers of "context", and the tables "shapes" and "harmonics", in real numbers."""

_LIMITS = {"shapes": MAX_ACTIVATION, "harmonics": dist.MAX_GATE}


def new_tables(has_pitch: bool, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The tables before training, as a model stores them."""
    shapes = np.zeros((len(counts.KINDS), counts.KNOTS, counts.SHAPE), np.int16)
    shapes[..., 0] = ONE // 2
    harmonics = rng.integers(-20, 20, (pitch.DISTANCES, WIDTH), np.int16)
    return {"shapes": shapes} | ({"harmonics": harmonics} if has_pitch else {})


def from_arrays(part: str, arrays: Mapping[str, np.ndarray]) -> Weights:
    """What a model's part has of this stage."""
    names = [name for name in _LIMITS if f"{part}.{name}" in arrays]
    tables = {name: arrays[f"{part}.{name}"] / np.float32(ONE) for name in names}
    return {"context": mlp.from_arrays(f"{part}.context", arrays), **tables}


def to_arrays(part: str, weights: Weights) -> dict[str, np.ndarray]:
    """The inverse of `from_arrays`."""
    arrays = mlp.to_arrays(f"{part}.context", weights["context"])
    for name in _LIMITS.keys() & weights.keys():
        table = np.clip(ONE * np.asarray(weights[name]), -_LIMITS[name], _LIMITS[name])
        arrays[f"{part}.{name}"] = np.rint(table).astype(np.int16)
    return arrays


def width_of(chosen: int) -> int:
    """The bins in a group of the set `chosen`."""
    if chosen >= grouped.USUAL_SET:
        return grouped.USUAL
    return grouped.SINGLE if chosen == grouped.SINGLE_SET else grouped.QUIET


def bits(weights: Weights, examples: Any, chosen: int) -> Any:
    """The bits of each bin (n, width) of `examples` for the set `chosen`."""
    outputs, width = (
        mlp.forward(weights["context"], examples[:, : grouped.INPUTS], chosen),
        width_of(chosen),
    )
    facts = examples[:, grouped.INDEX : grouped.BASE].astype(jnp.float32)
    index, quantizer, size, distance = (fact[:, :width] for fact in jnp.split(facts, 4, axis=1))
    base, odd = examples[:, grouped.BASE, None].astype(jnp.float32), quantizer == 2

    mean, first, step = jnp.zeros_like(index), 0, grouped.QUIET
    if width < grouped.QUIET:
        gates, first, step = outputs[:, None, :WIDTH], WIDTH, grouped.USUAL
        if "harmonics" in weights:
            table = jnp.pad(weights["harmonics"], ((1, 0), (0, 0)))[distance.astype(jnp.int32)]
            gates += table * outputs[:, grouped.HARMONIC : grouped.HARMONIC + width, None]
        neighbours = examples[:, grouped.NEIGHBOURS :][:, : width * WIDTH].reshape(-1, width, WIDTH)
        mean = (jnp.clip(gates, -dist.MAX_GATE, dist.MAX_GATE) * neighbours).sum(axis=-1)
    scales, near, far = (outputs[:, first + at * step :][:, :width] for at in range(3))
    last, earlier = ((size - base) @ x for x in (np.eye(width, k=1), np.tri(width, k=-2).T))
    scale = 2 * base + scales + odd * near[:, :1] + (near * last + far * earlier) / 64

    octaves = jnp.maximum(scale - dist.NARROWEST, 0) / ONE
    raw_bits = jnp.maximum(jnp.floor(octaves) - (counts.KNOTS - 2), 0)
    is_plain = (raw_bits > 0) | (jnp.abs(mean) >= dist.UNIT)
    mean += (odd & is_plain) * jnp.clip(mean, -dist.UNIT, dist.UNIT) / 2
    knots = jnp.maximum(1 - jnp.abs((octaves - raw_bits)[..., None] - np.arange(counts.KNOTS)), 0)
    even_shape, odd_shape, plain_shape = (knots @ shapes for shapes in ONE * weights["shapes"])
    shape = jnp.where(odd[..., None], odd_shape, even_shape)
    shape = jnp.where(is_plain[..., None], plain_shape * np.array([1, 1, 0, 0]), shape)
    return likelihood.bits(index, mean, scale, shape) * (quantizer > 0)


@jax.jit
@jax.value_and_grad
def loss_and_slopes(weights: Weights, batches: Sequence[Any]) -> Any:
    """The mean bits of a bin over one batch of examples for each set, and its gradient."""
    total = sum(bits(weights, batch, chosen).sum() for chosen, batch in enumerate(batches))
    return total / sum(len(batch) * width_of(chosen) for chosen, batch in enumerate(batches))
