"""What texture aims at when bits are scarce: the original, with a little less between its formants.

Made-up noise sounds rougher than the real sound that it stands for, and most of all in the valleys
of the spectrum and in the background. So those are lowered by a decibel or two.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter

from flexq.training.networks.texturing import row_order

_FORMANT_HZ, _SLOPE_HZ = 95, 440  # the smoothing that leaves formants, and that which removes them
_SHARPENING = 0.055  # the exponent of the formants' energy
_BACKGROUND_DB, _QUIETEST, _ABOVE = 1.8, 15, 8.0  # within this factor of a percentile of the energy


def emphasised(spectra: np.ndarray, splits: np.ndarray, rate: int, share: float) -> np.ndarray:
    """`spectra` (frames, k) with a `share` of the emphasis."""
    k = spectra.shape[1]
    order, bins = row_order(splits, k), 2 * k / rate
    energies = np.square(np.take_along_axis(spectra, order, 1)) + np.float32(1e-14)
    formants = gaussian_filter1d(gaussian_filter1d(energies, _FORMANT_HZ * bins), 0.5, axis=0)
    peaks = np.log(formants) - gaussian_filter1d(np.log(formants), _SLOPE_HZ * bins)
    gains = np.exp(_SHARPENING * peaks)
    before, after = (
        gaussian_filter1d(x, _SLOPE_HZ * bins) for x in (formants, formants * gains**2)
    )
    gains *= np.sqrt(before / after)
    steady = np.maximum(uniform_filter(formants, (3, 1)), 1e-14)
    heights = np.minimum(steady / (_ABOVE * np.percentile(steady, _QUIETEST, axis=0)), 1e4)
    # Steady sound is all within that factor of its quietest part, but is nobody's background.
    has_foreground = np.minimum(np.log1p(heights.mean()) / 2, 1)
    gains *= 10 ** (-_BACKGROUND_DB / 20 * has_foreground / (1 + heights**2))
    in_rows = np.empty_like(spectra)
    np.put_along_axis(in_rows, order, gains**share, 1)
    return spectra * in_rows
