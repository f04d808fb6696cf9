"""The second generation's context model: one run of a network serves a group of bins.

The network gives each bin's scale, how the group's earlier bins change that scale, and the gates
that turn sixteen neighbours into a mean. Near a harmonic, a learned table adds to those gates.

Time goes where the bits are. A group is usually four bins. Among large values it is one, and among
small ones it is eight, whose mean is 0. Each kind of group has networks of its own.

Blocks are coded one after another. In lock step they were no faster, as the network keeps the
processor busy, and several blocks at once make its branches harder to predict.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned import distribution as dist
from flexq.codec.learned import pitch
from flexq.codec.learned.context import counts
from flexq.codec.learned.context import history as past
from flexq.codec.learned.context.inputs import INPUTS, describe, learn
from flexq.codec.learned.neighbourhood import PAD
from flexq.codec.learned.network import NO_EXAMPLES, SCRATCH, evaluate
from flexq.codec.learned.shaping import UNCODED, Grid
from flexq.codec.trellis import next_state, point
from flexq.jit import in_place, inline, kernel
from flexq.vectors.fixed_point import bound, log
from flexq.vectors.lanes import WIDTH, clip, load, store, total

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
_THIRD_BELOW, _SECOND_BELOW, _FIRST_BELOW = range(WIDTH - 3, WIDTH)  # among the neighbours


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


class _Block(NamedTuple):
    """What coding a block works on."""

    coder: np.ndarray
    decoding: bool
    indices: np.ndarray
    stage: Grouped
    known: past.History
    scratch: np.ndarray  # for the network
    plan: np.ndarray  # from `_predict`


class _Progress(NamedTuple):
    """The state of the trellis, and how many indices and groups are done."""

    state: int
    indices: int
    groups: int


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
    values = np.zeros((len(splits), stage.frame_length), np.int32)
    scratch, plan = np.empty(SCRATCH, np.int16), np.empty(_DISTANCE + USUAL, np.int32)
    known = past.new_history(stage.frame_length, edges, len(grid.periods) > 0)
    _code_rows(_Block(coder, decoding, indices, stage, known, scratch, plan), splits, grid, values)
    return values


@in_place
def _code_rows(block: _Block, splits: np.ndarray, grid: Grid, values: np.ndarray) -> None:
    """Cut the coded bands of each row into groups, and predict, code and learn from each."""
    _, _, _, stage, known, scratch, plan = block
    k, progress = stage.frame_length, _Progress(int64(0), int64(0), int64(0))
    for frame in range(len(splits)):
        split, ratios = int64(splits[frame]), grid.ratios[frame]
        past.start_frame(known, frame, splits, grid)
        voice = pitch.voice_of(grid.periods, frame, split)
        for row in range(1 << split):
            own, band = values[frame, row * k >> split :], 0
            while band < len(ratios):
                place, end, band = _next_stretch(ratios, known.edges, split, band)
                singles = 0
                while place < end:
                    base = past.base_at(known, place)
                    chosen, width, singles = _kind(known, stage, split, place, base, singles)
                    group = past.Group(split, row, place, width, min(width, end - place), base)
                    describe(scratch, known, group, voice, progress.state & 1)
                    network = stage.networks[chosen]
                    outputs = scratch[evaluate(network, scratch, progress.groups & 1) :]
                    if width == QUIET:  # the constant gives each call a loop of its own
                        after, agreement = _code_bins(block, group, outputs, progress, own, False)
                    else:
                        _predict(plan, outputs, known, group, voice, stage.harmonics)
                        after, agreement = _code_bins(block, group, outputs, progress, own, True)
                    if len(stage.examples):
                        _note(block, group, chosen, progress)
                    learn(known, scratch, group, voice[0] > 0, width < QUIET, agreement)
                    place, progress = place + group.span, after
            past.end_row(known, k >> split, 2 if frame else 0)


@inline
def _kind(
    known: past.History, stage: Grouped, split: int, place: int, base: int, singles: int
) -> tuple[int, int, int]:
    """The network and width of the group at `place`, and how many single bins are still due."""
    if singles or (split == 0 and base >= stage.large):
        return SINGLE_SET, SINGLE, (singles or USUAL) - 1
    is_low = known.rows[past.RATIOS, uint64(PAD + place)] <= 0
    if base < stage.small and is_low and place << split >= _NEVER_QUIET:
        return QUIET_SET + min(split, 1), QUIET, 0
    return USUAL_SET + split, USUAL, 0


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
    block: _Block,
    group: past.Group,
    outputs: np.ndarray,
    progress: _Progress,
    values: np.ndarray,
    has_mean: bool,
) -> tuple[_Progress, int]:
    """Code a group's indices. Returns the new progress, and the sum of values times means."""
    coder, decoding, indices, stage, known, _, plan = block
    state, count, groups = progress
    scales, step = (WIDTH, USUAL) if has_mean else (0, QUIET)
    near, far = scales + step, scales + 2 * step  # where these outputs start
    last = earlier = agreement = 0  # how far the last bin, and those before, lie above the base
    one = two = three = 0  # the values one, two and three bins below, if they are in the group
    for at in range(group.span):
        mean, odd = 0, state & 1
        if has_mean:
            mean = plan[uint64(_MEAN + at)] + plan[uint64(WIDTH * at + _THIRD_BELOW)] * three
            mean += plan[uint64(WIDTH * at + _SECOND_BELOW)] * two
            mean += plan[uint64(WIDTH * at + _FIRST_BELOW)] * one
        shift = (outputs[uint64(far + at)] * earlier + outputs[uint64(near + at)] * last) >> 6
        scale = 2 * group.base + outputs[uint64(scales + at)] + odd * outputs[uint64(near)] + shift
        odds, index = (mean, scale, odd), 0 if decoding else int64(indices[uint64(count + at)])
        if not has_mean and counts.code_zero(coder, decoding, stage.counts, odds, index):
            state, last, earlier = next_state(stage.states, state, 0), -group.base, earlier + last
            continue  # nine in ten quiet bins end here, and their rows hold zeros already
        index = counts.code(coder, decoding, stage.counts, odds, index)
        value, state = point(state, index), next_state(stage.states, state, index)
        size = log(1 + abs(value))
        last, earlier = size - group.base, earlier + last
        one, two, three = bound(value, -dist.MAX_NEIGHBOUR, dist.MAX_NEIGHBOUR), one, two
        values[uint64(group.place + at)], agreement = value, agreement + one * mean
        past.record(known, group.place + at, one, size)
    return _Progress(state, count + group.span, groups + 1), agreement


@in_place
def _note(block: _Block, group: past.Group, chosen: int, before: _Progress) -> None:
    """Fill in the training example of a group that has just been coded."""
    _, _, indices, stage, known, scratch, plan = block
    example, state = stage.examples[before.groups], before.state
    for at in range(len(example)):
        example[at] = scratch[at] if at < INPUTS else 0
    for at in range(group.span):
        index = indices[before.indices + at]
        example[INDEX + at], example[QUANTIZER + at] = bound(index, -32767, 32767), 1 + (state & 1)
        example[SIZE + at] = known.rows[past.SIZES, PAD + group.place + at]
        if group.width < QUIET:
            store(example, NEIGHBOURS + WIDTH * at, past.neighbours(known, group.place + at))
            example[DISTANCE + at] = 1 + plan[_DISTANCE + at]
        state = next_state(stage.states, state, index)
    example[BASE], example[SET] = group.base, chosen
