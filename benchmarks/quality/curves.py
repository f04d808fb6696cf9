"""Reading between the measured points of a rate-quality curve.

The score is taken as linear in the logarithm of the rate. Nothing is extrapolated.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

Point = tuple[float, float]
"""A rate in kb/s and its score."""


def score_at(curve: Iterable[Point], kbps: float) -> float:
    """The curve's score at a rate, or NaN outside the measured rates."""
    rates, scores = np.array(sorted(curve)).T
    return float(np.interp(np.log(kbps), np.log(rates), scores, left=np.nan, right=np.nan))


def rate_for(curve: Iterable[Point], score: float) -> float:
    """The least rate at which the curve reaches a score, or NaN if it never does.

    A curve that starts above the score gives its first rate, which is an upper bound.
    """
    points = sorted(curve)
    if points[0][1] >= score:
        return points[0][0]
    for (low_rate, low_score), (high_rate, high_score) in pairwise(points):
        if high_score >= score:
            share = (score - low_score) / (high_score - low_score)
            return float(low_rate * (high_rate / low_rate) ** share)
    return math.nan


def mean_share(ours: Sequence[Point], theirs: Sequence[Point]) -> float:
    """Our rate over theirs, as a geometric mean over the scores that both curves span, or NaN.

    This is Bjøntegaard's measure. It is steadier than the share at any one rate.
    """
    low = max(min(curve)[1] for curve in (ours, theirs))
    high = min(max(score for _, score in curve) for curve in (ours, theirs))
    if not low < high:
        return math.nan
    scores = np.linspace(low, high, 50)
    return float(np.exp(np.mean([np.log(rate_for(ours, s) / rate_for(theirs, s)) for s in scores])))
