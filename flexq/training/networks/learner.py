"""Gradient descent on one network."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from flexq.training.networks import mlp

_ADAM = optax.chain(optax.clip_by_global_norm(2.0), optax.scale_by_adam(0.9, 0.99))


class Learner:
    """Adam on `layers`, given a function from layers and a batch to the loss and its gradient."""

    def __init__(self, layers: mlp.Layers, loss_and_slopes: Callable[..., tuple[Any, Any]]) -> None:
        self.layers, self._moments = layers, _ADAM.init(layers)
        self._loss_and_slopes = loss_and_slopes

    def learn(self, batches: Iterable[Any], rate: float) -> float:
        """Take a step of size `rate` on each batch, and return the mean loss."""
        values = []
        for batch in batches:
            value, slopes = self._loss_and_slopes(self.layers, batch)
            self.layers, self._moments = _step(self.layers, self._moments, slopes, rate)
            values.append(float(value))
        return float(np.mean(values)) if values else 0.0


@jax.jit
def _step(layers: mlp.Layers, moments: Any, slopes: mlp.Layers, rate: float) -> tuple[Any, Any]:
    directions, moments = _ADAM.update(jax.tree.map(jnp.nan_to_num, slopes), moments)

    def moved(weights: Any, direction: Any) -> Any:
        return jnp.clip(weights - rate * direction, -mlp.WEIGHT_LIMIT, mlp.WEIGHT_LIMIT)

    return jax.tree.map(moved, layers, directions), moments
