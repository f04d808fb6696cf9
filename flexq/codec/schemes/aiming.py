"""Aiming off, so that what texture adds to a packet's values brings them to the original.

Texture moves each value by up to a step or two, by a filter over its neighbours. That sharpens the
harmonics of a small packet. But it does the same to values that were coded well, and in the lowest
bands that triples their error. The move hardly depends on how the values were rounded, so the
encoder can foresee it and take it off beforehand.
"""

import numpy as np

from flexq.codec.learned import chain
from flexq.codec.learned.chain import Analysis, Chain
from flexq.codec.learned.selection import place
from flexq.codec.learned.texture import detail, mixing
from flexq.codec.learned.texture.layout import step_of
from flexq.codec.learned.texture.stage import Texture
from flexq.codec.learned.texture.survey import survey
from flexq.jit import kernel
from flexq.vectors.fixed_point import OCTAVE

_LOW_BANDS = 7  # up to 1.5 kHz. Above, small values are moved towards what they stand for.
_AMPLE = OCTAVE  # a band whose level is this far above its step has few small values
_ROUNDING = 0.4  # the trellis leans towards zero
_FORESEEN = 0.9  # the share of a move that survives other roundings and details


@kernel
def aimed(analysis: Analysis, step: int, stages: Chain, texture: Texture | None) -> Analysis:
    """The `analysis` of one frame, less the moves that `texture` will make at about this step."""
    offset, spectra, splits, measured, codes, periods, energies = analysis
    if texture is not None:
        _, grid, inverse, scaled, _ = chain.lay_out(analysis, step, stages)
        rounded, k, edges = np.empty(len(scaled), np.int32), spectra.shape[1], texture.layout.edges
        for at, value in enumerate(scaled):
            rounded[at] = value + np.copysign(_ROUNDING, value)
        values, moved = place(rounded, k, splits, edges, inverse), np.empty_like(spectra)
        seen = survey(values, splits, grid, texture.layout)
        controls = mixing.controls(texture.mixer, np.zeros((1, detail.COUNT), np.int16), seen.known)
        no_voice = np.empty(0, np.float32)
        mixing.mix(values, splits, grid, texture.layout, seen, no_voice, 0, controls, moved)
        spectra, split = spectra.copy(), splits[0]
        for band in range(min(len(edges), len(texture.layout.bands)) - 1):
            if inverse[0, band] and (band < _LOW_BANDS or grid.ratios[0, band] >= _AMPLE):
                size = step_of(grid, 0, band)
                for row in range(0, k, k >> split):
                    for at in range(row + (edges[band] >> split), row + (edges[band + 1] >> split)):
                        spectra[0, at] -= _FORESEEN * (moved[0, at] - values[0, at] * size)
    return Analysis(offset, spectra, splits, measured, codes, periods, energies)
