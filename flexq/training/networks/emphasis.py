"""What texture aims at when bits are scarce: the original, with a little less between its formants.

Made-up noise sounds rougher than the real sound that it stands for, and most of all in the valleys
of the spectrum and in the background. So those are lowered by a decibel or two.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from flexq.codec.learned import formants
from flexq.training.networks.texturing import row_order

_SHARPENING = 0.055  # the exponent of the formants' energy
_SMOOTHING = 3  # bins
_BACKGROUND_DB, _QUIETEST, _ABOVE = 1.8, 15, 8.0  # within this factor of a percentile of the energy


def emphasised(spectra: np.ndarray, splits: np.ndarray, width: int, share: float) -> np.ndarray:
    """`spectra` (frames, k) with a `share` of the emphasis, whose formants end at bin `width`."""
    order = row_order(splits, spectra.shape[1])
    energies = np.square(np.take_along_axis(spectra, order, 1))
    steady = np.maximum(uniform_filter1d(gaussian_filter1d(energies, _SMOOTHING), 3, axis=0), 1e-14)
    heights = np.minimum(steady / (_ABOVE * np.percentile(steady, _QUIETEST, axis=0)), 1e4)
    # Steady sound is all within that factor of its quietest part, but is nobody's background.
    has_foreground = np.minimum(np.log1p(heights.mean()) / 2, 1)
    decibels = -share * _BACKGROUND_DB * has_foreground / (1 + heights**2)
    gains = np.empty_like(spectra)
    np.put_along_axis(gains, order, 10 ** (decibels / 20), 1)
    return gains * formants.sharpened(spectra, splits, width, share * _SHARPENING)
