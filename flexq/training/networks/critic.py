"""A critic that learns to tell coded audio from originals, by patches of their log spectra.

A distance alone asks for the mean of all the sounds that a stream could stand for, which is too
smooth. The critic asks for one of them.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from flexq.training.networks.hearing import Spectra

# The seconds of a window: the windows and bins of a tile, and the tiles of a patch each way.
_PATCHES = {0.004: (4, 8, 3, 1), 0.016: (2, 16, 2, 2), 0.064: (1, 32, 2, 1)}
_WIDTH = 64
_FLOOR, _HEARD = 1e-7, -6.0  # an energy, and the log amplitude below which verdicts hardly count

Critic = dict[float, dict[str, Any]]


def new_critic(spectra: Spectra, rng: np.random.Generator) -> Critic:
    """Random weights, for spectra of this size."""
    critic = {}
    for seconds, patches in _patches(spectra).items():
        places, size = patches.shape[-2:]
        shapes = {"first": (size, _WIDTH), "second": (2 * _WIDTH, _WIDTH), "last": (_WIDTH, 1)}
        weights = {name: rng.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
        weights |= {"place": rng.normal(0, 0.1, (places, _WIDTH)), "bias": np.zeros(_WIDTH + 1)}
        weights["level"] = rng.normal(0, 0.3, _WIDTH)
        critic[seconds] = {name: np.float32(array) for name, array in weights.items()}
    return critic


def losses(critic: Critic, original: Spectra, coded: Spectra) -> tuple[Any, Any]:
    """How much more real each original seems than its coded audio, and the critic's own error."""
    lead = error = jnp.zeros(())
    real, fake = _patches(original), _patches(coded)
    for seconds, weights in critic.items():
        ours, theirs = _verdicts(weights, fake[seconds]), _verdicts(weights, real[seconds])
        heard = jax.nn.sigmoid(real[seconds][:, 1:].mean(axis=-1) - _HEARD)
        lead += (heard * jax.nn.softplus(2 * (theirs - ours))).mean(axis=(1, 2))
        error += (jnp.square(theirs - 1) + jnp.square(ours + 1)).mean() / 2
    return lead / len(critic), error / len(critic)


def _patches(spectra: Spectra) -> dict[float, Any]:
    """Log amplitudes (batch, times, places, size), for each window that has enough bins."""
    result = {}
    for seconds, (windows, bins, along, across) in _PATCHES.items():
        batch, count, height = spectra[seconds].shape
        times, places = count // windows, (height - 1) // bins
        if places >= across:
            tiles = jnp.log(spectra[seconds][:, : times * windows, : places * bins] + _FLOOR) / 2
            tiles = tiles.reshape(batch, times, windows, places, bins).transpose(0, 1, 3, 2, 4)
            tiles = tiles.reshape(batch, times, places, -1)
            shifted = [
                tiles[:, time : times - along + 1 + time, place : places - across + 1 + place]
                for time in range(along)
                for place in range(across)
            ]
            result[seconds] = jnp.concatenate(shifted, axis=-1)
    return result


def _verdicts(weights: dict[str, Any], patches: Any) -> Any:
    """About 1 for real and -1 for coded, from two patches in a row and all frequencies' mean."""
    level = patches.mean(axis=-1, keepdims=True)
    where = weights["place"] + (level / 3 + 1) * weights["level"]
    local = jax.nn.leaky_relu((patches - level) @ weights["first"] + where, 0.1)
    pairs, overall = (local[:, 1:] + local[:, :-1]) / 2, local[:, 1:].mean(axis=2, keepdims=True)
    hidden = pairs @ weights["second"][:_WIDTH] + overall @ weights["second"][_WIDTH:]
    hidden = jax.nn.leaky_relu(hidden + weights["bias"][1:], 0.1)
    return (hidden @ weights["last"])[..., 0] / 3 + weights["bias"][0]
