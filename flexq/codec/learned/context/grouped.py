"""The second generation's context model: one run of a network serves a group of bins.

The network gives each bin's scale, how the group's earlier bins change that scale, and the gates
that turn sixteen neighbours into a mean. Near a harmonic, a learned table adds to those gates.

Time goes where the bits are. A group is usually four bins. Among large values it is one, and among
small ones it is eight, whose mean is 0. Each kind of group has networks of its own.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned import distribution as dist
from flexq.codec.learned import pitch
from flexq.codec.learned.context import counts
from flexq.codec.learned.context import history as past
from flexq.codec.learned.context.inputs import INPUTS, describe, learn
from flexq.codec.learned.integer.fixed_point import bound, log
from flexq.codec.learned.integer.lanes import WIDTH, clip, load, store, total
from flexq.codec.learned.integer.network import NO_EXAMPLES, SCRATCH, evaluate
from flexq.codec.learned.neighbourhood import PAD
from flexq.codec.learned.shaping import UNCODED, Grid
from flexq.codec.learned.trellis import next_state, point
from flexq.jit import inline, kernel

SINGLE, USUAL, QUIET = 1, 4, 8
"""The widths of groups."""

SINGLE_SET, QUIET_SET, USUAL_SET = 0, 1, 3
"""The networks: one for single bins, two for quiet groups (unsplit, split), one for each split."""

HARMONIC = 28
"""The outputs are gates, scales, weights of the last bin, weights of the bins before it, and from
here on gains of the table. A quiet group has only the middle three. Its first bin needs no weights,
so the first of them is what the odd quantizer adds to a scale."""

HARMONIC_BINS = 64  # above these, a pitch is too rough to say where its harmonics lie
_NEVER_QUIET = 32  # bins

NEIGHBOURS, INDEX = INPUTS, INPUTS + USUAL * WIDTH
QUANTIZER, SIZE, DISTANCE, BASE = (INDEX + fact * QUIET for fact in range(1, 5))
SET = BASE + 1
"""A training example: inputs, five facts about each bin, and two more. A quantizer is 1 for the
even one, 2 for the odd one and 0 for no bin. Distances count from 1, and 0 means none."""

_MEAN, _DISTANCE = USUAL * WIDTH, USUAL * WIDTH + USUAL  # where a plan has these, after the gates


class Grouped(NamedTuple):
    """This stage of a model. `examples` has a row for each group."""

    frame_length: int
    states: int  # of the trellis
    networks: np.ndarray
    counts: np.ndarray
    harmonics: np.ndarray  # gates, int16 (pitch.DISTANCES, WIDTH)
    small: int  # the base below which a group can be quiet
    large: int  # and that from which an unsplit frame's bins go singly
    examples: np.ndarray = NO_EXAMPLES


@kernel
def code(
    coder: np.ndarray,
    decoding: bool,
    indices: np.ndarray,
    splits: np.ndarray,
    edges: np.ndarray,
    grid: Grid,
    stage: Grouped,
) -> np.ndarray:
    """See `context.code`."""
    k, frames, bands = stage.frame_length, len(splits), grid.ratios.shape[1]
    values = np.zeros((frames, k), np.int32)
    scratch, plan = np.empty(SCRATCH, np.int16), np.empty(_DISTANCE + USUAL, np.int32)
    known = past.new_history(k, edges, len(grid.periods) > 0)
    progress, groups = (0, 0), 0  # the trellis's state, and the indices so far
    for frame in range(frames):
        split = int64(splits[frame])
        past.start_frame(known, frame, splits, grid)
        voice = pitch.voice_of(grid.periods, frame, split)
        for row in range(1 << split):
            row_values, band = values[frame, row * k >> split :], 0
            while band < bands:
                place, end, band = _next_stretch(grid.ratios[frame], edges, split, band)
                singles = 0
                while place < end:
                    base = past.base_at(known, place)
                    if not singles and split == 0 and base >= stage.large:
                        singles = USUAL
                    chosen, width = (SINGLE_SET, SINGLE) if singles else (USUAL_SET + split, USUAL)
                    is_low = known.rows[past.RATIOS, uint64(PAD + place)] <= 0
                    if (
                        base < stage.small
                        and is_low
                        and place << split >= _NEVER_QUIET
                        and not singles
                    ):
                        chosen, width = QUIET_SET + min(split, 1), QUIET
                    group = past.Group(split, row, place, width, min(width, end - place), base)

                    describe(scratch, known, group, voice, progress[0] & 1)
                    outputs = scratch[evaluate(stage.networks[chosen], scratch, groups & 1) :]
                    if width < QUIET:
                        _predict(plan, outputs, known, group, voice, stage.harmonics)
                    before = progress
                    progress, agreement = _code_bins(
                        coder,
                        decoding,
                        indices,
                        progress,
                        outputs,
                        plan,
                        known,
                        group,
                        stage,
                        row_values,
                    )
                    if len(stage.examples):
                        _note(stage.examples[groups], scratch, plan, known, group, chosen)
                        _note_indices(
                            stage.examples[groups],
                            stage.states,
                            before[0],
                            indices[before[1] : progress[1]],
                        )
                    learn(known, scratch, group, width < QUIET, agreement)
                    place, singles, groups = place + group.span, max(singles - 1, 0), groups + 1
            past.end_row(known, k >> split, 2 if frame else 0)
    return values


@inline
def _next_stretch(
    ratios: np.ndarray, edges: np.ndarray, split: int, band: int
) -> tuple[int, int, int]:
    """Where the next coded bands from `band` on start and end in a row, and the band after them."""
    while band < len(ratios) and ratios[band] == UNCODED:
        band += 1
    start = edges[band] >> split
    while band < len(ratios) and ratios[band] != UNCODED:
        band += 1
    return start, edges[band] >> split, band


@inline
def _predict(
    plan: np.ndarray,
    outputs: np.ndarray,
    known: past.History,
    group: past.Group,
    voice: pitch.Voice,
    harmonics: np.ndarray,
) -> None:
    """Each bin's gates, and its mean as far as the bins before the group give it."""
    is_harmonic = voice[0] > 0 and group.split == 0 and group.place < HARMONIC_BINS
    for at in range(group.span):
        gates, distance = load(outputs, 0), -1
        if is_harmonic:
            distance = pitch.distance_class(voice, group.place + at)
            gates = gates + (
                (load(harmonics, WIDTH * distance) * outputs[uint64(HARMONIC + at)]) >> 7
            )
        gates = clip(gates, -dist.MAX_GATE, dist.MAX_GATE)
        store(plan, WIDTH * at, gates)
        plan[uint64(_MEAN + at)] = total(gates * past.neighbours(known, group.place + at))
        plan[uint64(_DISTANCE + at)] = distance


@inline
def _code_bins(
    coder: np.ndarray,
    decoding: bool,
    indices: np.ndarray,
    progress: tuple[int, int],
    outputs: np.ndarray,
    plan: np.ndarray,
    known: past.History,
    group: past.Group,
    stage: Grouped,
    values: np.ndarray,
) -> tuple[tuple[int, int], int]:
    """Code a group's indices. Returns the new progress, and the sum of values times means."""
    state, count = progress
    first, step = (0, QUIET) if group.width == QUIET else (WIDTH, USUAL)
    scales, near, far = outputs[first:], outputs[first + step :], outputs[first + 2 * step :]
    last = earlier = one = two = three = agreement = 0
    for at in range(group.span):
        mean, odd = 0, state & 1
        if group.width < QUIET:
            gates = plan[WIDTH * at :]
            mean = plan[uint64(_MEAN + at)] + gates[13] * three + gates[14] * two + gates[15] * one
        shift = (far[uint64(at)] * earlier + near[uint64(at)] * last) >> 6
        scale = 2 * group.base + scales[uint64(at)] + odd * near[0] + shift
        choice = counts.choose(mean, scale, odd)
        if decoding:
            index = counts.get_index(coder, stage.counts, choice)
        else:
            index = int64(indices[uint64(count + at)])
            counts.put_index(coder, stage.counts, choice, index)
        value, state = point(state, index), next_state(stage.states, state, index)
        size = log(1 + abs(value))
        last, earlier = size - group.base, earlier + last
        one, two, three = bound(value, -dist.MAX_NEIGHBOUR, dist.MAX_NEIGHBOUR), one, two
        values[uint64(group.place + at)], agreement = value, agreement + one * mean
        past.record(known, group.place + at, one, size)
    return (state, count + group.span), agreement


@kernel
def _note(
    example: np.ndarray,
    scratch: np.ndarray,
    plan: np.ndarray,
    known: past.History,
    group: past.Group,
    chosen: int,
) -> None:
    for at in range(len(example)):
        example[at] = scratch[at] if at < INPUTS else 0
    for at in range(group.span):
        example[SIZE + at] = known.rows[past.SIZES, PAD + group.place + at]
        if group.width < QUIET:
            store(example, NEIGHBOURS + WIDTH * at, past.neighbours(known, group.place + at))
            example[DISTANCE + at] = 1 + plan[_DISTANCE + at]
    example[BASE], example[SET] = group.base, chosen


@kernel
def _note_indices(example: np.ndarray, states: int, state: int, indices: np.ndarray) -> None:
    for at in range(len(indices)):
        example[INDEX + at], example[QUANTIZER + at] = (
            bound(indices[at], -32767, 32767),
            1 + (state & 1),
        )
        state = next_state(states, state, indices[at])
