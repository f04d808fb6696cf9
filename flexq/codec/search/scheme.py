"""The scheme for the ear, with an encoder that listens to the decoder's output."""

import math

import numpy as np

from flexq.codec.learned.chain import Analysis, Quantized
from flexq.codec.learned.part import Part
from flexq.codec.schemes.ear import Ear
from flexq.codec.search import details, envelopes, indices, plans
from flexq.codec.search.draft import Draft
from flexq.codec.search.hearing import Hearing, Ruler

_FEWEST_LARGE = 20  # coefficients above a step; a block with fewer has no typical curvature
_LOUDEST = 16.0  # a louder frame has a strike, and was scaled up against pre-echo
_TONE_BINS, _TONE_SHARE = 8, 0.99  # a tone has this share of its energy in so few bins
_FIRST_WEIGHTS = 0.4  # the exponent of the curvature in the first trellis, which hears no output
_MOST_WEIGHT = 8.0
_DEARER = 1.05  # bits are in the first trellis, which keeps the size near that of "fast"
_DETAIL_PRICE, _ENVELOPE_PRICE = 0.11, 0.25  # of a bit, in squared steps
_DETAILS_EVERY = 3  # rounds


class ListeningEar(Ear):
    """`Ear` at the effort "normal", or with `is_thorough` at "best". It writes and reads alike."""

    def __init__(self, part: Part, keep_ultrasound: bool, rate: int, is_thorough: bool) -> None:
        super().__init__(part, keep_ultrasound)
        self._plan = plans.plan_for(rate, self.texture is not None, is_thorough)
        self._rulers = [Ruler(each, self.frame_length, rate) for each in self._plan.resolutions]
        self._effects = details.effects_of(self.texture) if self.texture else None

    def quantize(self, analysis: Analysis, step: int) -> Quantized:
        """Weight the trellis by the measure. Then improve the envelope, indices and details."""
        if _would_be_misheard(analysis.spectra):
            return super().quantize(analysis, step)
        draft, plan = Draft(analysis, step, self.chain, self.restorer), self._plan
        is_large = np.abs(draft.scaled) > 1
        if np.count_nonzero(is_large) < _FEWEST_LARGE:
            return super().quantize(analysis, step)

        # The step says what a bit is worth in squared steps. A typical large coefficient's
        # curvature says what that is in the measure, so the size still follows the step.
        hearing = Hearing(analysis.spectra, analysis.splits, self._rulers)
        curvatures = hearing.curvatures(is_alone=True)
        logs = _log_curvatures(draft, curvatures)
        typical = float(logs[is_large].mean())
        unit = math.exp(typical) / 2 * plan.unit
        self._start(draft, logs - typical)

        if plan.envelopes > 1:
            price = unit * _ENVELOPE_PRICE
            draft = draft.with_levels(envelopes.best_levels(draft, hearing, plan.envelopes, price))
            logs = _log_curvatures(draft, curvatures)
            self._start(draft, logs - typical)
        if plan.rounds:
            for done in indices.rounds(draft, hearing, _weights(logs - typical), unit, plan):
                if done == 1:  # which changes too much for the details to be worth keeping
                    draft.guess_details()
                elif done % _DETAILS_EVERY == 0:
                    self._improve_details(draft, hearing, unit)
        self._improve_details(draft, hearing, unit)
        return draft.finished()

    def _start(self, draft: Draft, logs: np.ndarray) -> None:
        """Quantize the original, and take the details that the model gives."""
        weights, no_fills = _weights(logs * _FIRST_WEIGHTS), np.zeros_like(logs)
        draft.quantize(draft.scaled, weights, no_fills, _DEARER * self.chain.bit_weight)
        draft.guess_details()

    def _improve_details(self, draft: Draft, hearing: Hearing, unit: float) -> None:
        if self._effects is not None:
            details.improve(draft, hearing, self._effects, unit * _DETAIL_PRICE)


def _would_be_misheard(spectra: np.ndarray) -> bool:
    """Whether a block holds a strike, or a tone alone, whose skirts the measure would chase."""
    energies = np.square(spectra)
    by_bin = np.sort(energies.sum(axis=0))
    is_tone = by_bin[-_TONE_BINS:].sum() > _TONE_SHARE * by_bin.sum()
    return bool(is_tone or energies.mean(axis=1).max() > _LOUDEST**2)


def _log_curvatures(draft: Draft, curvatures: np.ndarray) -> np.ndarray:
    """By each coded coefficient, counted in its steps."""
    return np.log(draft.coded(curvatures) * np.square(draft.steps))


def _weights(logs: np.ndarray) -> np.ndarray:
    return np.exp(logs).clip(1 / _MOST_WEIGHT, _MOST_WEIGHT)
