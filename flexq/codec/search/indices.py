"""Choosing the indices for the ear, in rounds of ADMM (Boyd and others, 2011, chapter 3).

Free coefficients descend on the measure, and the trellis then follows them as well as it can. A
penalty ties the two together, more tightly in each round. What the trellis missed is carried over,
so an error that is heard gets undone in the next round, and one that is not heard stays.

Coefficients count in steps here, and costs in squared steps.
"""

from collections.abc import Iterator

import numpy as np

from flexq.codec.search.draft import Draft
from flexq.codec.search.hearing import Hearing
from flexq.codec.search.plans import Plan

_PENALTIES = 0.15, 1.5  # in the first round and the last
_PLAIN = 0.45  # the weight of the plain squared error, which keeps the waveform
_LEAST_PLAIN = 0.35  # a bound on the trellis's weights there, which are low at a loud harmonic
_CHEAPER = 0.6  # the exponent by which the price of a bit falls as the penalty rises
_KEPT = 0.78  # the share of a miss that is carried over
_DESCENTS, _MOMENTUM = 2, 0.5  # steps on the measure in a round
_CAUTION, _FARTHEST = 1.4, 0.5  # a factor on the curvature, and a bound on the moves
_FILL_STAYS = 0.9  # how much of texture's fill is still there once its neighbours have changed


def rounds(
    draft: Draft, hearing: Hearing, weights: np.ndarray, unit: float, plan: Plan
) -> Iterator[int]:
    """Improve a quantized `draft` in the `plan`'s rounds. After each, yield how many are done.

    `weights` are those of the trellis, and `unit` of the measure is one squared step.
    """
    coded, steps, original = draft.is_coded, draft.steps, draft.scaled
    to_steps, stays = steps / (2 * unit), draft.is_textured() * np.float32(_FILL_STAYS)
    curvatures = draft.coded(hearing.curvatures(is_alone=False)) * steps * to_steps * _CAUTION
    plain, (first, last) = _PLAIN * np.maximum(weights, _LEAST_PLAIN), _PENALTIES
    growth, move = (last / first) ** (1 / (plan.rounds - 1)), np.zeros_like(original)
    targets, kept = original, 1.0
    for done in range(plan.rounds):
        spectra, penalty = draft.decoded(), first * growth**done
        decoded = spectra[coded] / steps
        missed = (targets - decoded) * kept

        # The squared terms alone are least at `rest`. Steps of Newton's method add the measure.
        ties, speed = plain + penalty * weights, np.zeros_like(original)
        rest = (plain * original + penalty * weights * (decoded - missed)) / ties
        for _ in range(_DESCENTS):
            spectra[coded] = (rest + move) * steps
            slopes = hearing.slopes(spectra)[coded] * to_steps + ties * move
            speed = _MOMENTUM * speed - np.clip(slopes / (curvatures + ties), -_FARTHEST, _FARTHEST)
            move = np.clip(move + speed, -_FARTHEST, _FARTHEST)
        targets, kept = rest + move + missed, _KEPT / growth

        # The decoder will again move each value, and fill each zero, about as it did last time.
        values = draft.values[coded]
        moved = (decoded - values.astype(np.float32)) * (values != 0)
        fills = decoded * (values == 0) * stays
        draft.quantize(targets - moved, weights, fills, plan.price * growth ** (-_CHEAPER * done))
        yield done + 1
