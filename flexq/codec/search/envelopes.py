"""Choosing among envelopes that are nearly as good as each other, for the noise that they seed.

The decoder fills zeros with noise whose seed comes from the frame's levels, and one such noise
happens to sound closer to the original than another. Some levels lie about midway between two rungs
of their ladder, so moving them costs a bit or so and draws new noise. Each frame tries a few.
"""

import numpy as np

from flexq.codec.search.draft import Draft
from flexq.codec.search.hearing import Hearing

_ERROR_BITS = 6.0  # what a squared error of one rung is worth
_MOVABLE = 4  # levels in a frame, whose moves are combined in every way


def best_levels(draft: Draft, hearing: Hearing, count: int, price: float) -> np.ndarray:
    """The levels of the best of `count` candidates for each frame. A bit is worth `price`."""
    moves, bits = _candidates(draft, count)
    candidates = draft.grid.levels + moves * np.int32(draft.grid.resolution)
    controls = draft.controls()
    heard = np.stack([draft.decoded(controls, levels) for levels in candidates])
    frames, chosen = np.arange(heard.shape[1]), np.zeros(heard.shape[1], np.intp)
    for half in slice(0, None, 2), slice(1, None, 2):  # such frames share no seam
        spectra, costs = heard[chosen, frames], price * bits
        for cost, candidate in zip(costs, heard, strict=True):
            spectra[half] = candidate[half]
            errors = hearing.errors(spectra)
            cost += errors[:-1] + errors[1:]
        chosen[half] = costs.argmin(axis=0)[half]
    return candidates[chosen, frames]


def _candidates(draft: Draft, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The cheapest sets of moves (count, frames, bands), and their cost in bits (count, frames).

    The first set is empty.
    """
    misses = draft.level_misses()
    up, down = (draft.level_bits(m) + _ERROR_BITS * (1 - 2 * m * misses) for m in (1, -1))
    costs = np.minimum(up, down)
    directions = np.where(up < down, 1, -1) * np.isfinite(costs)
    bands = costs.argsort(axis=1, kind="stable")[:, :_MOVABLE]
    frames, movable = np.arange(len(bands))[:, None], bands.shape[1]
    sets = np.arange(1 << movable)[:, None] >> np.arange(movable) & 1
    totals = np.where(sets, costs[frames, bands][:, None], 0).sum(axis=2)
    cheapest = np.pad(1 + totals[:, 1:].argsort(axis=1, kind="stable"), ((0, 0), (1, 0)))[:, :count]
    moves = np.zeros((cheapest.shape[1], *costs.shape), np.int32)
    moves[:, frames, bands] = sets[cheapest.T] * directions[frames, bands]
    return moves, totals[frames, cheapest].T
