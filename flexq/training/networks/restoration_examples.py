"""Coded frames as restoration meets them, laid out for its differentiable twin."""

import numpy as np

from flexq.codec.learned import restoration, shaping
from flexq.training.networks.restoring import Excerpts
from flexq.vectors.fixed_point import OCTAVE


def lay_out(
    stage: restoration.Restoration,
    edges: np.ndarray,
    spectra: np.ndarray,
    values: np.ndarray,
    splits: np.ndarray,
    grid: shaping.Grid,
    gain: float,
    rng: np.random.Generator,
) -> Excerpts:
    """One block as an excerpt without its first axis. `spectra` were divided by `gain`."""
    frames, k = values.shape
    inputs = np.empty((values.size // restoration.GROUP, restoration.INPUTS), np.int16)
    restoration.restore(values, splits, edges, grid, stage._replace(lowest=0, examples=inputs), 0)
    bands = np.searchsorted(edges, (np.arange(k) << splits[:, None].astype(int)) % k, "right") - 1
    steps = np.exp2(np.minimum(grid.steps, grid.levels + restoration.LOUD) / OCTAVE)
    steps *= gain * (grid.levels > shaping.SILENT)
    ceilings = np.clip(grid.levels - grid.steps, -restoration.LOUD, 0)
    return Excerpts(
        inputs.reshape(frames, -1, restoration.INPUTS),
        values.astype(np.float32),
        np.take_along_axis(steps.astype(np.float32), bands, 1),
        np.take_along_axis(ceilings.astype(np.int16), bands, 1),
        rng.integers(0, 2, spectra.shape, np.int8) * 2 - 1,
        np.float32(gain) * spectra,
        splits,
    )
