"""The level that the error follows: the ambient sound under a call, as far as that is cheap."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

EXTRA_BITS = 0.08
"""What a sample may cost on average, beyond an error that follows the calls themselves."""

_GAUSSIAN_BIAS = 1.833  # a Gaussian's log2 power less the mean log2 of its square
_LIFT = 1.0  # octaves of power by which the error may rise where calls leave a tile room
_TILE = 16  # frames in half a second
_STEADY = 48  # coefficients in the estimate of a cell's own level


def levels(spectra: np.ndarray, edges: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The log2 power (frames, bands) that the error follows: mostly a running median.

    A cell far below that median keeps its own level. One far above it is followed in part, if
    the extra bits would be too many. No level is below `least` (frames, 1).
    """
    widths = np.diff(edges)
    logs = np.log2(np.square(spectra) + 0.01 * least)
    cells = np.add.reduceat(logs, edges[:-1], axis=1) / widths + _GAUSSIAN_BIAS
    own = np.empty_like(cells)
    reaches = np.minimum(_STEADY // widths, _TILE) | 1
    for reach in np.unique(reaches):
        own[:, reaches == reach] = uniform_filter1d(cells[:, reaches == reach], reach, axis=0)
    ambient = median_filter(own, (2 * _TILE + 1, 1), mode="mirror")
    ambient, own = (np.maximum(level, np.log2(least)) for level in (ambient, own))

    above = own - ambient
    chance = 7 / np.sqrt(widths * reaches)  # a little over two deviations of `own`
    for depth in (16, 12, 8, 6, 4, 3, 2, 1, 0.5):
        change = np.where(above < -chance - 0.5, above + 0.5, np.maximum(above - depth - chance, 0))
        if np.average((above - change).mean(axis=0), weights=widths) / 2 < EXTRA_BITS:
            break
    powers = np.add.reduceat(np.square(spectra), edges[:-1], axis=1) / widths
    mean = np.log2(np.maximum(uniform_filter1d(powers, _TILE // 2 + 1, axis=0), least))
    level = ambient + change
    return level + np.clip(mean - level, 0, _LIFT)
