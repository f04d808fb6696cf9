"""Coded frames as the texture stage meets them, laid out for its differentiable twin."""

import numpy as np

from flexq.codec.learned.shaping import SILENT, Grid
from flexq.codec.learned.texture import detail
from flexq.codec.learned.texture.layout import BANDS, PAD
from flexq.codec.learned.texture.stage import Texture
from flexq.codec.learned.texture.survey import survey
from flexq.codec.learned.texture.voice import SIGNALS, voice
from flexq.training.networks.texturing import Excerpts, row_order
from flexq.vectors.fixed_point import OCTAVE


def block_of(grid: Grid, frames: slice) -> Grid:
    """The grid of some frames, as if they were a block."""
    arrays = {
        name: getattr(grid, name)[frames] for name in ("levels", "steps", "ratios", "periods")
    }
    return grid._replace(**arrays)


def lay_out(
    texture: Texture,
    spectra: np.ndarray,
    aim: np.ndarray,
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    gain: float,
    terms: tuple[float, float],
    rng: np.random.Generator,
) -> Excerpts:
    """One block as an excerpt without its first axis.

    `spectra`, and the `aim` that they should come out as, were divided by `gain`. The `terms` are
    the excerpt's price and freedom.
    """
    layout, (frames, k) = texture.layout, values.shape
    width, seen = layout.width, survey(values, splits, grid, layout)
    voiced = np.zeros((frames, SIGNALS, width), np.float32)
    if texture.has_voice:
        signals = voice(values, splits, grid, layout, texture.transforms)
        signals = signals.reshape(SIGNALS, frames, width).transpose(1, 0, 2)
        order = row_order(splits[grid.periods > 0], width)[:, None]
        voiced[grid.periods > 0] = np.take_along_axis(signals[grid.periods > 0], order, -1)
    places = (np.arange(frames)[:, None], row_order(splits, width, k))
    bands = np.searchsorted(layout.edges, np.arange(width), "right") - 1
    original, coded = aim[places], values[places] * np.exp2(grid.steps / OCTAVE)[:, bands]
    units = np.zeros((frames, BANDS), np.float32)
    levels = np.minimum(grid.steps, grid.levels + OCTAVE)
    units[:, : levels.shape[1]] = (np.exp2(levels / OCTAVE) * (grid.levels > SILENT))[:, :BANDS]
    return Excerpts(
        detail.measure(spectra, splits, grid, layout, seen),
        seen.values[:, PAD:-PAD],
        seen.sizes[:, PAD:-PAD],
        seen.ripples[:, PAD:-PAD],
        2 * rng.random((frames, width), np.float32) - 1,
        voiced,
        np.float32(gain) * np.where(bands < BANDS, coded, original).astype(np.float32),
        np.float32(gain) * original,
        np.float32(gain) * units,
        splits,
        *(np.full(frames, term, np.float32) for term in terms),
    )
