"""What the networks of `grouped` are told about a group, and what its values add to that."""

import numpy as np
from numba import int64, uint64

from flexq.codec.learned import pitch
from flexq.codec.learned.context import history as past
from flexq.codec.learned.context.history import Group, History
from flexq.codec.learned.neighbourhood import PAD
from flexq.codec.learned.network import ONE, feed
from flexq.jit import inline
from flexq.vectors.fixed_point import OCTAVE, bound, log
from flexq.vectors.lanes import (
    WIDTH,
    clip,
    load,
    quotient,
    replace,
    shuffler,
    splat,
    store,
)

INPUTS = 7 * WIDTH

_FEW = 4  # the most bins that have a mean, or that count for the pitch
_PITCH = 6  # the slot that describes the pitch
_CORRELATED = 127  # values are clipped to this before they are correlated

_halves = shuffler([*range(8), *range(WIDTH, WIDTH + 8)])
_two_and_rest = shuffler([0, 1, *range(WIDTH + 2, 2 * WIDTH)])
_twelve_and_four = shuffler([*range(12), *range(WIDTH, WIDTH + 4)])
_four_and_rest = shuffler([0, 1, 3, 6, *range(WIDTH + 4, 2 * WIDTH)])


@inline
def describe(
    scratch: np.ndarray, known: History, group: Group, voice: pitch.Voice, odd: int
) -> None:
    """Set a network's inputs."""
    rows, running, at, base = known.rows, known.running, PAD + group.place, group.base
    first, last = rows[past.BANDS, uint64(at)], rows[past.BANDS, uint64(at + group.span - 1)]
    own, ratios = splat(0), splat(0)
    if len(known.energy) > 1:
        spare = _spare(known, group, first)
        own = replace(own, 4, spare + (spare if last == first else _spare(known, group, last)))
        ratios = load(rows[past.RATIOS], at) - base
    where = (
        min(base, 5 * OCTAVE),
        ONE * odd,
        log(2 + (group.place << group.split)) - 6 * OCTAVE,
        OCTAVE * group.split,
        (group.row * ONE) >> group.split,
        ONE * (group.row == 0),
        OCTAVE * min(running[past.DEPTH], 2),
        ONE * (running[past.ROWS_DONE] == 0),
    )
    fit, trust = running[past.FIT], running[past.TRUST]
    around = _two_and_rest(load(known.bands, WIDTH * last), load(known.bands, WIDTH * first))
    around = replace(around, 9, (fit, trust, rows[past.TRUSTS, uint64(at)]))
    waves = splat(0)
    if voice[0]:
        waves = pitch.context_inputs(voice, group.split, 2 * group.place + min(group.width, _FEW))
    earlier = _halves(load(rows[past.OLDER_SIZES], at - 2), load(rows[past.USUAL_SIZES], at))
    feed(scratch, 0, load(rows[past.SIZES], at - WIDTH) - base)
    feed(scratch, 1, load(rows[past.LAST_SIZES], at - 5) - base)
    feed(scratch, 2, earlier - base)
    feed(scratch, 3, load(running, past.LIKENESS) >> 1)
    feed(scratch, 4, replace(_four_and_rest(ratios, own), 8, where))
    feed(scratch, 5, _twelve_and_four(around, (waves * bound(fit, 0, 4 * ONE)) >> 7))
    feed(scratch, _PITCH, waves if known.has_pitch else load(rows, _memory(known, group)) >> 1)


@inline
def learn(
    known: History,
    scratch: np.ndarray,
    group: Group,
    is_voiced: bool,
    has_mean: bool,
    agreement: int,
) -> None:
    """Follow how well the group's values went with their neighbours, their means and the pitch."""
    rows, running, at = known.rows, known.running, PAD + group.place
    if is_voiced:
        fit = 0  # one by one, as a vector would have to wait for the sizes to be stored
        for lane in range(min(group.span, _FEW)):
            size = rows[past.SIZES, uint64(at + lane)] - group.base
            fit += size * scratch[uint64(_PITCH * WIDTH + lane)]
        running[past.FIT] += (fit >> 8) - (running[past.FIT] >> 2)
    if not has_mean:
        return
    products, powers, energy = splat(0), splat(4), 4
    for lane in range(min(group.span, _FEW)):
        place = group.place + lane
        value = int64(rows[past.SIGNED, uint64(PAD + place)])
        small = bound(value, -_CORRELATED, _CORRELATED)
        others = clip(past.neighbours(known, place), -_CORRELATED, _CORRELATED)
        products, powers = products + others * small, powers + others * others + small * small
        energy += value * value
    alike = quotient(products * 256, powers)
    _add_to_mean(running, past.LIKENESS, alike)
    if not known.has_pitch:
        _add_to_mean(rows, _memory(known, group), alike)
    success = bound(agreement >> (log(energy) >> 6), -ONE, 2 * ONE)
    running[past.TRUST] = (running[past.TRUST] >> 1) + success
    rows[past.TRUSTS, uint64(at)] = (rows[past.TRUSTS, uint64(at)] >> 1) + success


@inline
def _add_to_mean(array: np.ndarray, at: int, lanes: int) -> None:
    kept = load(array, at)
    store(array, at, kept - (kept >> 2) + lanes)


@inline
def _memory(known: History, group: Group) -> int:
    """Where the rows hold the likeness of this place in the rows before."""
    return past.LIKENESSES * known.rows.shape[1] + WIDTH * (group.place >> 2)


@inline
def _spare(known: History, group: Group, band: int) -> tuple[int, int]:
    """The level of the energy that is left for each of a band's bins to come, and their count."""
    low, high = (
        known.edges[uint64(band)] >> group.split,
        known.edges[uint64(band + 1)] >> group.split,
    )
    count = log(high - max(group.place, low) + ((1 << group.split) - 1 - group.row) * (high - low))
    level = (log(max(known.energy[uint64(band)], 1)) - count - 4 * OCTAVE) >> 1
    return max(level - group.base, -3 * OCTAVE), count >> 1
