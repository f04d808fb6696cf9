"""The restoration network's loss: the differentiable twin of `codec.learned.restoration`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from flexq.codec.learned import restoration as exact
from flexq.codec.transform import mlt
from flexq.training.networks import hearing, mlp
from flexq.vectors.fixed_point import OCTAVE

_WAVEFORM_WEIGHT = 0.02  # keeps nonzero values near the original where the ear would not care


class Excerpts(NamedTuple):
    """Coded excerpts. Arrays are (excerpts, frames, k) unless noted."""

    inputs: Any  # (excerpts, frames, k / 4, INPUTS)
    values: Any  # in steps
    steps: Any
    ceilings: Any  # the level, in steps, that the noise control is relative to
    signs: Any  # of the noise
    original: Any  # spectra
    splits: Any  # (excerpts, frames)


@jax.jit
def restore(layers: mlp.Layers, batch: Excerpts) -> Any:
    """The spectra that the network restores."""
    outputs = mlp.forward(layers, batch.inputs)
    values, k = batch.values, batch.values.shape[-1]
    length = (k >> batch.splits.astype(jnp.int32))[..., None]
    place = jnp.arange(k) % length

    def each(first: int) -> Any:
        return outputs[..., first : first + exact.GROUP].reshape(values.shape)

    def shared(at: int) -> Any:
        return jnp.repeat(outputs[..., at], exact.GROUP, axis=-1)

    def both_sides(array: Any, distance: int) -> Any:
        reach = jnp.clip(array, -exact.TAP_REACH, exact.TAP_REACH)
        padded = jnp.pad(reach, ((0, 0), (0, 0), (distance, distance)))
        below, above = padded[..., :k], padded[..., 2 * distance :]
        return below * (place >= distance) + above * (place < length - distance)

    def tap(at: int) -> Any:
        return jnp.clip(shared(at), -exact.MAX_TAP, exact.MAX_TAP) * exact.TAP_UNIT

    move = jnp.clip(each(exact.MOVES), -exact.MAX_MOVE, exact.MAX_MOVE) * exact.MOVE_UNIT
    level = jnp.where(both_sides(jnp.abs(values), 1) > 0, each(exact.SKIRTS), shared(exact.NOISE))
    noise = jnp.exp2((jnp.minimum(level / 2, exact.MAX_NOISE) + batch.ceilings) / OCTAVE)
    filled = jnp.where(values == 0, batch.signs * noise, values + jnp.sign(values) * move)
    spread = tap(exact.TILT) * both_sides(filled, 1) + tap(exact.FOCUS) * both_sides(values, 2)
    return (filled + spread) * batch.steps


def loss_and_slopes(layers: mlp.Layers, batch: Excerpts, rate: int) -> tuple[Any, mlp.Layers]:
    """The perceptual distance of the restored excerpts from the originals, and its gradient.

    The gradient passes through the codec's own MLT, which is orthonormal: the transpose of its
    inverse is the transform itself.
    """
    original, coded = (
        np.stack([mlt.inverse(*pair) for pair in zip(spectra, batch.splits, strict=True)])
        for spectra in (batch.original, np.array(restore(layers, batch)))
    )
    value, slopes = _distance_and_slope(original, coded, rate)
    k = batch.values.shape[-1]
    pairs = zip(np.array(slopes), batch.splits, strict=True)
    pull = np.stack([mlt.transform(slope, k, splits) for slope, splits in pairs])
    return value, _pull_back(layers, batch, pull)


_distance_and_slope = jax.jit(jax.value_and_grad(hearing.distance, 1), static_argnums=2)


@jax.jit
@jax.grad
def _pull_back(layers: mlp.Layers, batch: Excerpts, pull: Any) -> Any:
    spectra = restore(layers, batch)
    error = jnp.where(batch.values == 0, 0, (spectra - batch.original) / (batch.steps + 1e-12))
    return (spectra * pull).sum() + _WAVEFORM_WEIGHT * jnp.square(error).mean()
