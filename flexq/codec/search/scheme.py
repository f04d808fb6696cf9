"""The scheme for the ear, with an encoder that listens to the decoder's output."""

import math

import numpy as np

from flexq.codec.learned.chain import Analysis, Quantized
from flexq.codec.learned.part import Part
from flexq.codec.schemes.ear import Ear
from flexq.codec.search import details, indices
from flexq.codec.search.draft import Draft
from flexq.codec.search.hearing import Hearing, Resolution, scale_for

# The first scale hears harmonics, and the second timing.
_SPEECH = (Resolution(parts=1, shifts=2, erbs=0.65, weight=1.0, tilt=0.0, added=1.5),)
_THOROUGH_SPEECH = (
    Resolution(parts=1, shifts=2, erbs=0.45, weight=1.0, tilt=0.3, added=1.35),
    Resolution(parts=2, shifts=1, erbs=0.8, weight=0.5, tilt=0.3, added=1.35),
)
_MUSIC = (
    Resolution(parts=1, shifts=2, erbs=1.0, weight=1.0, tilt=0.3, added=1.0),
    Resolution(parts=2, shifts=2, erbs=1.0, weight=2.0, tilt=0.3, added=1.0),
)

_FEWEST_LARGE = 20  # coefficients above a step; a block with fewer has no typical curvature
_LOUDEST = 16.0  # a louder frame was scaled up against pre-echo, which the measure would mishear
_FIRST_WEIGHTS, _LATER_WEIGHTS = 0.25, 0.85  # exponents of the curvature, in the trellis
_MOST_WEIGHT = 8.0
_DEARER = 1.05  # bits are in the weighted trellis, which keeps the size near that of "fast"
_DETAIL_PRICE = 0.1  # of a bit, in squared steps
_THOROUGH_UNIT = 0.8  # with rounds, the measure counts more against bits and plain errors
_GUESSING_ROUNDS = 5  # the first ones, which change too much for details to be worth a search
_DETAILS_EVERY = 4  # rounds


class ListeningEar(Ear):
    """`Ear` at the effort "normal", or with `is_thorough` at "best". It writes and reads alike."""

    def __init__(self, part: Part, keep_ultrasound: bool, rate: int, is_thorough: bool) -> None:
        super().__init__(part, keep_ultrasound)
        resolutions = (_THOROUGH_SPEECH if is_thorough else _SPEECH) if self.texture else _MUSIC
        self._scales = [scale_for(each, self.frame_length, rate) for each in resolutions]
        self._effects = details.effects_of(self.texture) if self.texture else None
        self._is_thorough = is_thorough

    def quantize(self, analysis: Analysis, step: int) -> Quantized:
        """Weight the trellis by the measure, and then improve the indices and the details."""
        draft = Draft(analysis, step, self.chain, self.restorer)
        original, is_large = draft.scaled, np.abs(draft.scaled) > 1
        no_fills, price = np.zeros_like(original), self.chain.bit_weight
        has_strike = np.square(analysis.spectra).mean(axis=1).max() > _LOUDEST**2
        if has_strike or np.count_nonzero(is_large) < _FEWEST_LARGE:
            draft.quantize(original, np.ones_like(original), no_fills, price)
            draft.guess_details()
            return draft.finished()

        # The step says what a bit is worth in squared steps. A typical large coefficient's
        # curvature says what that is in the measure, so the size still follows the step.
        hearing = Hearing(analysis.spectra, analysis.splits, self._scales)
        logs = np.log(draft.coded(hearing.curvatures(is_alone=True)) * np.square(draft.steps))
        typical = float(logs[is_large].mean())
        unit = math.exp(typical) / 2 * (_THOROUGH_UNIT if self._is_thorough else 1)

        def weights(exponent: float) -> np.ndarray:
            return np.exp((logs - typical) * exponent).clip(1 / _MOST_WEIGHT, _MOST_WEIGHT)

        def improve_details() -> None:
            if self._effects is not None:
                details.improve(draft, hearing, self._effects, unit * _DETAIL_PRICE)

        draft.quantize(original, weights(_FIRST_WEIGHTS), no_fills, _DEARER * price)
        draft.guess_details()
        if self._is_thorough:
            for done in indices.rounds(draft, hearing, weights(_LATER_WEIGHTS), unit):
                if done <= _GUESSING_ROUNDS:
                    draft.guess_details()
                elif done % _DETAILS_EVERY == 0:
                    improve_details()
        improve_details()
        return draft.finished()
