"""The loss of the texture stage: the differentiable twin of `codec.learned.texture`."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from flexq.codec.learned.network import ONE
from flexq.codec.learned.texture import detail, mixing, voice
from flexq.codec.learned.texture.layout import BANDS, CELLS, Layout
from flexq.codec.transform import mlt
from flexq.training.networks import critic, hearing, mlp
from flexq.training.networks.learner import Learner
from flexq.training.networks.likelihood import clip
from flexq.vectors.fixed_point import OCTAVE

Networks = dict[str, mlp.Layers]
"""The networks "detail", "prior" and "mixer"."""

_WAVEFORM_WEIGHT = 0.02  # keeps nonzero values near the original where the ear would not care
_CRITIC_WEIGHTS = (0.15, 0.45)  # with no freedom, and with all
_CRITIC_RATE, _CRITIC_MOMENTUM = 1.5e-3, 0.7
_RAMP = 300  # steps over which a new critic, or the price of new details, comes to count in full
_SOFTER = 0.05  # added to a detail's scale where noise stands in for rounding


class Excerpts(NamedTuple):
    """Coded excerpts. Arrays are (excerpts, frames, places) unless noted."""

    inputs: Any  # (excerpts, frames, LOST + KNOWN)
    values: Any
    sizes: Any
    ripples: Any
    noise: Any
    voiced: Any  # (excerpts, frames, SIGNALS, places), and 0 without a pitch
    coded: Any  # spectra
    original: Any
    units: Any  # (excerpts, frames, BANDS)
    splits: Any  # (excerpts, frames)
    prices: Any  # (excerpts, frames): the distance that one bit of detail is worth
    freedoms: Any  # (excerpts, frames): from 0 to 1, how far sounding real counts over being right


class Shape(NamedTuple):
    """What is fixed for a part, in a form that JAX can compile for."""

    bands: tuple[int, ...]
    cells: tuple[int, ...]
    max_split: int
    is_live: bool


class TextureLoss:
    """The loss and gradient for a `Learner`. Each call also teaches a critic of its own.

    New networks first learn for `plain_steps` without the critic.
    """

    def __init__(
        self, layout: Layout, rate: int, max_split: int, is_live: bool, plain_steps: int
    ) -> None:
        bands, cells = tuple(layout.bands.tolist()), tuple(layout.cells.tolist())
        self._shape, self._rate = Shape(bands, cells, max_split, is_live), rate
        self._plain_steps, self._steps = plain_steps, 0
        self._critic: Learner | None = None

    def __call__(self, networks: Networks, batch: Excerpts) -> tuple[Any, Networks]:
        self._steps += 1
        thrift = min(0.1 + self._steps / _RAMP, 1) if self._plain_steps else 1
        (spectra, _), pull_back = _forward(networks, batch, float(thrift), self._shape)
        order = row_order(batch.splits, spectra.shape[-1])
        original, coded = (_signals(x, order, batch.splits) for x in (batch.original, spectra))
        value, slopes = self._distance_and_slopes(original, coded, batch.freedoms.mean(axis=1))
        pairs = zip(np.array(slopes), batch.splits, strict=True)
        # The MLT is orthonormal, so the transpose of its inverse is the transform itself.
        pull = np.stack([mlt.transform(slope, order.shape[-1], splits) for slope, splits in pairs])
        return value, _backward(pull_back, np.take_along_axis(pull, order, -1))

    def _distance_and_slopes(
        self, original: np.ndarray, coded: np.ndarray, freedoms: np.ndarray
    ) -> tuple[Any, Any]:
        if self._steps <= self._plain_steps:
            return _heard(original, coded, self._rate)
        if self._critic is None:
            spectra = hearing.spectra(original, self._rate, hearing.TEXTURE)
            weights = critic.new_critic(spectra, np.random.default_rng(0))
            self._critic = Learner(weights, momentum=_CRITIC_MOMENTUM)
        weight = np.interp(freedoms, (0, 1), _CRITIC_WEIGHTS).astype(np.float32)
        weight *= min((self._steps - self._plain_steps) / _RAMP, 1.0)
        value, slopes, lesson = _judged(original, coded, self._critic.layers, weight, self._rate)
        self._critic.step(lesson, _CRITIC_RATE)
        return value, slopes


def row_order(splits: np.ndarray, width: int, k: int | None = None) -> np.ndarray:
    """The index of each of `width` places in frames of `k` bins with these `splits`."""
    places, shifts = np.arange(width), splits[..., None].astype(np.intp)
    return (places & ((1 << shifts) - 1)) * ((k or width) >> shifts) + (places >> shifts)


def mix(outputs: Any, batch: Excerpts, shape: Shape) -> Any:
    """The twin of `mixing.mix`, from the mixer's `outputs`, with rows interleaved."""
    width, splits = batch.values.shape[-1], batch.splits[..., None].astype(jnp.int32)
    in_band, in_cell = (_members(edges, width) for edges in (shape.bands, shape.cells))
    by_band = outputs[..., CELLS : CELLS + mixing.CONTROLS * BANDS] / ONE
    control = [part @ in_band for part in jnp.split(by_band, mixing.CONTROLS, axis=-1)]
    values, ripples = batch.values.astype(jnp.float32), batch.ripples / ONE
    zeros, units = (values == 0).astype(jnp.float32), batch.units @ in_band

    def beside(array: Any, distance: int = 1) -> Any:
        reach, total = distance << shape.max_split, jnp.zeros(())
        padded = jnp.pad(array, ((0, 0), (0, 0), (reach, reach)))
        for split in range(shape.max_split + 1):
            low, high = reach - (distance << split), reach + (distance << split)
            pair = padded[..., low : low + width] + padded[..., high : high + width]
            total = jnp.where(splits == split, pair, total)
        return total

    sign, pulses = jnp.where(batch.noise > 0, 1.0, -1.0), batch.voiced[:, :, voice.PULSES]
    raw = sign + control[mixing.PEAKY] * (2.6 * batch.noise**3 - sign)
    raw += 3 * control[mixing.PULSED] * pulses
    ramp = (2 * (jnp.arange(width) & ((1 << splits) - 1)) + 1) / (1 << splits) - 1
    padded = jnp.pad(raw, ((0, 0), (0, 0), (1, 1)))
    slanted = jnp.where(splits == 0, (padded[..., :-2] + padded[..., 2:]) / 2, ramp * raw)
    fill = (raw + control[mixing.SLANT] * slanted) * zeros
    fill *= jnp.square(1 + control[mixing.HARMONIC] * ripples / 2)
    least = 0.01 * np.maximum(in_band.sum(axis=1), 1)
    fill *= jnp.sqrt((zeros @ in_band.T + least) / (jnp.square(fill) @ in_band.T + least)) @ in_band

    sizes = batch.sizes / OCTAVE
    weight = 1 + control[mixing.BESIDE] * jnp.minimum(beside(sizes), 3) / 4
    if not shape.is_live:
        around = mlp.shifted(sizes, -1) + mlp.shifted(sizes, 1)
        weight += control[mixing.AROUND] * (around + beside(around) / 2) / 8
    cells = jnp.exp2((outputs[..., :CELLS] / 2 + mixing.FILL_BIAS) / OCTAVE) @ in_cell
    change = fill * jnp.minimum(cells * jnp.square(weight), mixing.MAX_FILL)

    small = jnp.clip(values, -mixing.MAX_CHANGE, mixing.MAX_CHANGE)
    change += (
        control[mixing.MOVE] * jnp.sign(values) / 2 + control[mixing.COMB] * ripples * small / 4
    )
    change += control[mixing.FIRST_TAP] * beside(small) / 4
    change += control[mixing.SECOND_TAP] * beside(small, 2) / 4
    if not shape.is_live:
        has_pitch = jnp.abs(batch.voiced).max(axis=(2, 3))[..., None] > 0
        past, following, distant = (
            has_pitch
            * jnp.clip((batch.voiced[:, :, at] - batch.coded) / (units + 1e-30), -2, 2)
            / 2
            for at in (voice.PAST, voice.NEXT, voice.DISTANT)
        )
        change += (control[mixing.BOTH] + control[mixing.BOTH_AT_ZEROS] * zeros) * (
            past + following
        )
        change += control[mixing.LEAN] * (past - following) + control[mixing.FURTHER] * distant
    return batch.coded + change * units


def details(networks: Networks, batch: Excerpts, shape: Shape) -> tuple[Any, Any]:
    """The mixer's outputs, and each frame's bits of detail."""
    known = batch.inputs[..., detail.LOST :].astype(jnp.float32)
    exact = mlp.convolve(networks["detail"], batch.inputs) / ONE
    rounded = jax.lax.stop_gradient(
        jnp.clip(jnp.rint(exact), -detail.MAX_DETAIL, detail.MAX_DETAIL)
    )
    sizes = ONE * jnp.minimum(jnp.abs(rounded), detail.REMEMBERED) * (not shape.is_live)
    earlier = jnp.concatenate([known, mlp.shifted(sizes, -1), mlp.shifted(sizes, -2)], axis=-1)
    scales = clip(mlp.forward(networks["prior"], earlier), detail.NARROWEST, detail.WIDEST)
    scales = jnp.exp2(scales / ONE)

    # The prior learns from the rounded numbers. Rounding has no slope, so the network that makes
    # them learns from their bits with noise in its place.
    dither = jnp.resize(batch.noise, exact.shape) / 2
    soft = _bits(exact + dither, jax.lax.stop_gradient(scales) + _SOFTER)
    bits = _bits(rounded, scales) + soft - jax.lax.stop_gradient(soft)
    passed = rounded + exact - jax.lax.stop_gradient(exact)
    return mlp.convolve(networks["mixer"], jnp.concatenate([passed * ONE / 2, known], -1)), bits


def _bits(numbers: Any, scales: Any) -> Any:
    upper, lower = ((edge - jnp.abs(numbers)) / scales for edge in (0.5, -0.5))
    nats = jax.nn.log_sigmoid(upper) + jax.nn.log_sigmoid(-lower) + jnp.log(-jnp.expm1(-1 / scales))
    return -nats.sum(axis=-1) / np.log(2)


def _members(edges: tuple[int, ...], width: int) -> np.ndarray:
    """(groups, width): 1 where a place lies in a band or cell."""
    low, high = np.array(edges[:-1])[:, None], np.array(edges[1:])[:, None]
    return ((low <= np.arange(width)) & (np.arange(width) < high)).astype(np.float32)


def _signals(spectra: Any, order: np.ndarray, splits: np.ndarray) -> np.ndarray:
    rows = np.empty(order.shape, np.float32)
    np.put_along_axis(rows, order, np.asarray(spectra), -1)
    return np.stack([mlt.inverse(*pair) for pair in zip(rows, splits, strict=True)])


@partial(jax.jit, static_argnums=3)
def _forward(networks: Networks, batch: Excerpts, thrift: float, shape: Shape) -> Any:
    def spectra_and_cost(networks: Networks) -> tuple[Any, Any]:
        outputs, bits = details(networks, batch, shape)
        spectra = mix(outputs, batch, shape)
        units = batch.units @ _members(shape.bands, spectra.shape[-1])
        error = jnp.clip((spectra - batch.original) / (units + 1e-12), -4, 4) * (batch.values != 0)
        cost = _WAVEFORM_WEIGHT * jnp.square(error).mean() + thrift * (batch.prices * bits).mean()
        return spectra, cost

    return jax.vjp(spectra_and_cost, networks)


@jax.jit
def _backward(pull_back: Any, pull: Any) -> Networks:
    return pull_back((pull, jnp.ones(())))[0]


_heard = jax.jit(
    jax.value_and_grad(partial(hearing.distance, scales=hearing.TEXTURE), 1), static_argnums=2
)


@partial(jax.jit, static_argnums=4)
def _judged(original: Any, coded: Any, weights: critic.Critic, weight: Any, rate: int) -> Any:
    """The distance, its slopes with the critic's verdict added, and the critic's own gradient."""
    wanted = hearing.spectra(original, rate, hearing.TEXTURE)
    found, pull_back = jax.vjp(lambda x: hearing.spectra(x, rate, hearing.TEXTURE), coded)

    def loss(found: hearing.Spectra) -> tuple[Any, Any]:
        distance = hearing.spectral_distance(wanted, found, rate, hearing.TEXTURE)
        return distance + (weight * critic.losses(weights, wanted, found)[0]).mean(), distance

    slopes, distance = jax.grad(loss, has_aux=True)(found)
    lesson = jax.grad(lambda weights: critic.losses(weights, wanted, found)[1])(weights)
    return distance, pull_back(slopes)[0], lesson
