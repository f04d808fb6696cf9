"""Gradient descent on the weights of one or more networks."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from flexq.training.networks import mlp

LossAndSlopes = Callable[[Any, Any], tuple[Any, Any]]
"""From weights and a batch to the loss and its gradient."""


class Learner:
    """Adam on `layers`, which is any tree of arrays."""

    def __init__(self, layers: Any, momentum: float = 0.9) -> None:
        self.layers, self._momentum = layers, momentum
        self._moments = _adam(momentum).init(layers)

    def learn(self, loss_and_slopes: LossAndSlopes, batches: Iterable[Any], rate: float) -> float:
        """Take a step of size `rate` on each batch, and return the mean loss."""
        values = []
        for batch in batches:
            value, slopes = loss_and_slopes(self.layers, batch)
            self.step(slopes, rate)
            values.append(float(value))
        return float(np.mean(values)) if values else 0.0

    def step(self, slopes: Any, rate: float) -> None:
        """Take one step against a gradient."""
        self.layers, self._moments = _step(self.layers, self._moments, slopes, rate, self._momentum)


def _adam(momentum: float) -> Any:
    return optax.chain(optax.clip_by_global_norm(2.0), optax.scale_by_adam(momentum, 0.99))


@partial(jax.jit, static_argnums=4)
def _step(layers: Any, moments: Any, slopes: Any, rate: float, momentum: float) -> tuple[Any, Any]:
    directions, moments = _adam(momentum).update(jax.tree.map(jnp.nan_to_num, slopes), moments)

    def moved(weights: Any, direction: Any) -> Any:
        return jnp.clip(weights - rate * direction, -mlp.WEIGHT_LIMIT, mlp.WEIGHT_LIMIT)

    return jax.tree.map(moved, layers, directions), moments
