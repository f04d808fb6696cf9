"""Moving the details towards what sounds closer to the original, where that is worth its bits.

A detail mostly raises and lowers the noise in the cells of a few frames, and does so much alike
everywhere. So the measure is taken as a parabola in each cell's level, and the levels as linear in
the details. Moves of ±1 then descend on that model.

Details also steer how natural the noise sounds, which the measure hardly hears. The network that
guesses them was taught that, so a detail pays for straying from its guess.
"""

import math

import numpy as np
from numba import uint64

from flexq.codec.learned.convolution import reach_of
from flexq.codec.learned.network import ONE
from flexq.codec.learned.texture import detail, mixing
from flexq.codec.learned.texture.layout import CELLS
from flexq.codec.learned.texture.stage import Texture
from flexq.codec.learned.texture.survey import KNOWN
from flexq.codec.search.draft import Draft
from flexq.codec.search.hearing import Hearing
from flexq.jit import in_place, inline
from flexq.vectors.lanes import WIDTH, store
from flexq.vectors.reals import fetch, reals, summed

_F = np.float32
_SWEEPS = 2
_UNLIKELY = -7 * ONE // 2  # below this scale, leaving 0 would cost over 8 bits
_NEPERS = math.log(2) / ONE  # in a unit of a cell's level
_BOLDNESS = 0.7  # a factor on the curvatures, which are overstated for cells narrower than a band
_SOFTER = 0.06  # nepers; made-up noise sounds more natural a little below the original's level
_STRAYING = 1.5  # bits, for each squared unit between a detail and its guess


def effects_of(stage: Texture) -> np.ndarray:
    """The nepers by which each detail moves the cells of nearby frames: (COUNT, taps, CELLS)."""
    taps = 2 * reach_of(stage.mixer) + 1
    alone = np.zeros((detail.COUNT, taps, detail.COUNT), np.int16)
    alone[:, taps // 2] = np.eye(detail.COUNT)
    rows, known = alone.reshape(-1, detail.COUNT), np.zeros((detail.COUNT * taps, KNOWN), np.int16)
    up, down = (mixing.controls(stage.mixer, x, known)[:, :CELLS] for x in (rows, -rows))
    return ((up - down) * _F(_NEPERS / 2)).reshape(detail.COUNT, taps, CELLS)


def improve(draft: Draft, hearing: Hearing, effects: np.ndarray, price: float) -> None:
    """One descent, in which a bit is worth `price` of the measure."""
    assert draft.texture
    controls = draft.controls()
    decoded = draft.decoded(controls)
    controls[:, :CELLS] -= ONE  # which halves the fill
    fill = 2 * (decoded - draft.decoded(controls))
    model = np.zeros((2, len(decoded) + effects.shape[1] - 1, CELLS), _F)
    slopes, cells = hearing.slopes(decoded), draft.texture.layout.cells
    _fit(slopes, decoded, fill, hearing.gain_curvatures, draft.splits, cells, model)
    model[1] *= _BOLDNESS
    model[0] += _SOFTER * model[1]
    scales = draft.detail_scales()
    _descend(draft.details, draft.guesses(), scales, effects, model[0], model[1], price)


@in_place
def _fit(
    slopes: np.ndarray,
    decoded: np.ndarray,
    fill: np.ndarray,
    by_gain: np.ndarray,
    splits: np.ndarray,
    cells: np.ndarray,
    model: np.ndarray,
) -> None:
    """Set the slope and the curvature by each cell's level, in the middle frames of `model`."""
    frames, k = decoded.shape
    margin = (model.shape[1] - frames) >> 1
    for frame in range(frames):
        split = np.int64(splits[frame])
        for cell in range(CELLS):
            slope, filled, energy, curvature = _F(0), _F(0), _F(1e-6), _F(0)
            for place in range(cells[cell], cells[cell + 1]):
                at = uint64((place & ((1 << split) - 1)) * (k >> split) + (place >> split))
                slope += slopes[frame, at] * fill[frame, at]
                filled += fill[frame, at] * fill[frame, at]
                energy += decoded[frame, at] * decoded[frame, at]
                curvature += by_gain[frame, uint64(place)]
            share = min(filled / energy, _F(1))
            model[0, margin + frame, cell] = slope
            model[1, margin + frame, cell] = curvature * share * share


@in_place
def _descend(
    details: np.ndarray,
    guesses: np.ndarray,
    scales: np.ndarray,
    effects: np.ndarray,
    slopes: np.ndarray,
    curvatures: np.ndarray,
    price: float,
) -> None:
    """Make each move that lowers the model plus the bits, and keep the `slopes` up to date."""
    size = effects.shape[1] * CELLS
    for _ in range(_SWEEPS):
        for frame in range(len(details)):
            for which in range(detail.COUNT):
                number, guess = details[frame, which], guesses[frame, which]
                if number == 0 and scales[frame, which] < _UNLIKELY:
                    continue
                along = bend = reals(0)
                for at in range(0, size, WIDTH):
                    effect = fetch(effects, which * size + at)
                    along = along + effect * fetch(slopes, frame * CELLS + at)
                    bend = bend + effect * effect * fetch(curvatures, frame * CELLS + at)
                slope, best, least = summed(along), 0, 0.0
                for move in range(-1, 2, 2):
                    change = move * slope + summed(bend) / 2
                    change += price * _STRAYING * (2 * move * (number - guess) + 1)
                    may_pay = change < 0 or move * number < 0
                    if may_pay and abs(number + move) <= detail.MAX_DETAIL:
                        change += price * _more_bits(number, move, guess, scales[frame, which])
                        if change < least:
                            best, least = move, change
                details[frame, which] += best
                for at in range(0, size if best else 0, WIDTH):
                    cell, effect = frame * CELLS + at, fetch(effects, which * size + at) * best
                    store(slopes, cell, fetch(slopes, cell) + effect * fetch(curvatures, cell))


@inline
def _more_bits(number: int, move: int, guess: int, scale: int) -> float:
    """What a move adds to the bits of a number that is logistic, with this log2 `scale`.

    Moves between 0 and the `guess` count as free, since the network found those bits well spent.
    """
    if 0 < (2 * number + move) * guess < 2 * guess * guess:
        return 0.0
    inverse = 2.0 ** (-scale / ONE)
    before, after = math.cosh(inverse * number), math.cosh(inverse * (number + move))
    return math.log2((after + math.cosh(inverse / 2)) / (before + math.cosh(inverse / 2)))
