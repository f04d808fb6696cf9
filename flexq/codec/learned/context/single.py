"""The first generation's context model: its network runs for every coefficient."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned import distribution as dist
from flexq.codec.learned.context.history import promised
from flexq.codec.learned.neighbourhood import PAD, change, resample
from flexq.codec.learned.network import ONE, SCRATCH, evaluate, feed
from flexq.codec.learned.shaping import UNCODED, Grid
from flexq.codec.trellis import next_state, point
from flexq.jit import kernel
from flexq.vectors.fixed_point import OCTAVE, bound, log
from flexq.vectors.lanes import WIDTH, clip, load, quotient, replace, shuffler, splat, store

INPUTS = (6 * WIDTH, 7 * WIDTH)
"""A network may do without the last sixteen inputs."""

_CORRELATED = 127  # values are clipped to this before they are correlated

_push = shuffler([*range(1, WIDTH), WIDTH])
_five_and_five = shuffler([*range(5), *range(WIDTH, WIDTH + 11)])
_ten_and_six = shuffler([*range(10), *range(WIDTH + 10, 2 * WIDTH)])
# The aliasing that two rows share changes sign from bin to bin.
_ALTERNATING = np.array([1] * WIDTH + [-1] * 5 + [1] * 11, np.int32)


class Single(NamedTuple):
    """This stage of a model."""

    frame_length: int
    states: int  # of the trellis
    networks: np.ndarray  # one for each split
    tables: np.ndarray


@kernel
def code(
    coder: np.ndarray,
    decoding: bool,
    indices: np.ndarray,
    splits: np.ndarray,
    edges: np.ndarray,
    grid: Grid,
    stage: Single,
) -> np.ndarray:
    """See `context.code`."""
    k, states, networks, tables = stage
    levels, steps, ratios = grid.levels, grid.steps, grid.ratios
    frames, bands = len(splits), ratios.shape[1]
    values = np.zeros((frames, k), np.int32)
    scratch = np.empty(SCRATCH, np.int16)
    queue = np.empty(dist.QUEUE * dist.ENTRY, np.int16)
    history = np.zeros((7, k + 2 * PAD), np.int32)
    sizes, last_sizes, older_sizes, usual_sizes = history[0], history[1], history[2], history[3]
    signed, last, older = history[4], history[5], history[6]
    energy_left = np.empty(bands, np.int64)  # of what the envelope promises, times 16
    zero = comb = splat(0)  # `comb` correlates magnitudes along frequency, which finds the pitch
    state = count = depth = queued = int64(0)
    length = k >> splits[0]
    has_envelope = int64(bands > 1)

    for frame in range(frames):
        split = int64(splits[frame])
        network = networks[split]
        if length != k >> split:
            for past in range(1, 4):
                resample(history[past], length, k >> split)
            for at in range(k + 2 * PAD):
                sizes[at] = signed[at] = last[at] = older[at] = 0
            length, depth, comb = k >> split, 0, zero
        for band in range(bands):
            ratio, energy_left[band] = ratios[frame, band], promised(grid, edges, frame, band)
            if frame == 0:
                for at in range(PAD + (edges[band] >> split), PAD + (edges[band + 1] >> split)):
                    last_sizes[at] = older_sizes[at] = usual_sizes[at] = max(ratio, 0)

        for row in range(1 << split):
            below = below_sizes = ripples = correlations = zero
            recent = trend = int64(last_sizes[PAD])
            for band in range(bands):
                low, high = edges[band] >> split, edges[band + 1] >> split
                ratio = ratios[frame, band]
                if ratio == UNCODED:
                    for at in range(PAD + low, PAD + high):
                        sizes[at] = signed[at] = 0
                    below = below_sizes = ripples = zero
                    recent = trend = 0
                    continue
                band_inputs = (
                    change(levels, frame, band, 0, -1),
                    change(levels, frame, band, 0, 1),
                    change(levels, frame, band, -1, 0),
                    change(levels, frame, band, 1, 0),
                    change(steps, frame, band, 0, -1),
                    change(steps, frame, band, -1, 0),
                    change(steps, frame, band, -2, 0),
                    min(ratio, 4 * OCTAVE),
                    (row * ONE) >> split,
                    ONE * (row == 0),
                    min(depth, 2) * OCTAVE,
                    ONE * (frame + row == 0),
                )
                band_lanes = replace(zero, 0, band_inputs)
                later = ((1 << split) - 1 - row) * (high - low)
                energy = energy_left[band]

                for place in range(low, high):
                    at, two_below = uint64(PAD + place), PAD + place - 2
                    base = (recent + last_sizes[at]) >> 1
                    neighbours = _five_and_five(load(last, two_below), load(older, two_below))
                    neighbours = neighbours * load(_ALTERNATING, WIDTH * (place & 1))
                    neighbours = _ten_and_six(neighbours, below)
                    remaining = log(high - place + later)
                    spare = (log(max(energy, 1)) - remaining - 4 * OCTAVE) >> 1
                    bin_inputs = (
                        min(base, 5 * OCTAVE),
                        ONE * (state & 1),
                        log(1 + (place << split)) - 6 * OCTAVE,
                        has_envelope * max(spare - base, -3 * OCTAVE),
                        has_envelope * (remaining >> 1),
                        has_envelope * (ratio - base),
                    )
                    earlier = _five_and_five(
                        load(older_sizes, two_below), load(usual_sizes, two_below)
                    )
                    feed(scratch, 0, below_sizes - base)
                    feed(scratch, 1, load(last_sizes, two_below - 5) - base)
                    feed(scratch, 2, correlations >> 2)
                    feed(scratch, 3, (comb * ripples) >> 10)
                    feed(scratch, 4, replace(earlier - base, 10, bin_inputs))
                    feed(scratch, 5, replace(band_lanes, 12, (trend - base,)))
                    feed(scratch, 6, load(usual_sizes, two_below - 5) - base)
                    outputs = evaluate(network, scratch, count & 1)
                    if decoding:
                        odds = dist.describe(tables, scratch, outputs, neighbours, base)
                        index = dist.get_index(coder, tables, odds)
                    else:
                        index = int64(indices[uint64(count)])
                        dist.defer(queue, queued, scratch, outputs, neighbours, base)
                        queued += 1
                        if queued == dist.QUEUE or count + 1 == len(indices):
                            dist.put_deferred(
                                coder, tables, queue, indices[count + 1 - queued : count + 1]
                            )
                            queued = 0
                    count += 1
                    value = point(state, index)
                    state = next_state(states, state, index)
                    values[frame, uint64(row * length + place)] = value

                    size = log(1 + abs(value))
                    clipped = bound(value, -dist.MAX_NEIGHBOUR, dist.MAX_NEIGHBOUR)
                    sizes[at], signed[at] = size, clipped
                    energy -= 16 * min(abs(value), 1 << 20) ** 2
                    small = bound(value, -_CORRELATED, _CORRELATED)
                    others = clip(neighbours, -_CORRELATED, _CORRELATED)
                    alike = quotient(others * (256 * small), others * others + (small * small + 4))
                    correlations = correlations - (correlations >> 3) + alike
                    ripple = bound(size - trend, -2 * OCTAVE, 2 * OCTAVE)
                    comb = comb - (comb >> 5) + ((ripples * ripple) >> 6)
                    ripples = _push(ripples, splat(ripple))
                    below = _push(below, splat(clipped))
                    below_sizes = _push(below_sizes, splat(size))
                    recent = (recent + size) >> 1
                    trend += (size - trend) >> 3
                energy_left[band] = energy

            memory = 2 if frame else 0
            for at in range(PAD, PAD + length, WIDTH):
                now, usual = load(sizes, at), load(usual_sizes, at)
                store(usual_sizes, at, usual + ((now - usual) >> memory))
                store(older_sizes, at, load(last_sizes, at))
                store(last_sizes, at, now)
                store(older, at, load(last, at))
                store(last, at, load(signed, at))
            depth += 1
    return values
