"""What the network of restoration is told about each group of four bins, in integers."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.learned.neighbourhood import PAD, change, resample, rows_around
from flexq.codec.learned.network import ONE
from flexq.codec.learned.shaping import SILENT, UNCODED, Grid
from flexq.jit import in_place, kernel
from flexq.vectors.fixed_point import OCTAVE, bound, log
from flexq.vectors.lanes import WIDTH, less, load, minimum, splat, store
from flexq.vectors.reals import clamp, fetch, if_positive, magnitude, reals, sizes_of, summed

INPUTS = 6 * WIDTH
USED = INPUTS - WIDTH // 2  # the other inputs are 0
GROUP = 4
LOUD = 5 * OCTAVE  # larger magnitudes and ratios all look the same
RATIO = 0  # the first trait

_KINDS = 4  # of traits
_BAND = WIDTH  # the column after the inputs in `locate`
_TRAITS, _ENVELOPE, _ROW = 3 * WIDTH, 4 * WIDTH, 5 * WIDTH  # where inputs start
_NEARBY = np.array(  # frames and bands on
    [(0, -2), (0, -1), (0, 1), (0, 2), (-1, -1), (-1, 1), (1, -1), (1, 1), (-2, 0), (2, 0)]
)
_NEAR_GROUP = 0x0FF0  # the lanes of a window that hold its group and two bins on each side


class Sight(NamedTuple):
    """A frame, and one of its rows, as the network sees them. All but `values` are int16."""

    traits: np.ndarray  # (4, bins): of each bin's band
    envelope: np.ndarray  # (bands + 1, WIDTH): the inputs of each band, and then of the row
    values: np.ndarray  # float32, padded: the row, and work space
    sizes: np.ndarray  # padded magnitudes of the row, the one before and the one after


def locate(edges: np.ndarray, max_split: int) -> np.ndarray:
    """(splits, groups, 17): the inputs that say where a group lies, and then its band."""
    k, rows = edges[-1], 1 << np.arange(max_split + 1)[:, None]
    first = np.arange(0, k, GROUP) * rows % k  # in bins of an unsplit frame
    band = np.searchsorted(edges[:-1], first + rows, "right") - 1
    low, width = edges[band], np.diff(edges)[band]
    log_width, log_first = (np.array([width, 4 + first], "f4").view(np.int32) >> 17) - 127 * OCTAVE
    places = np.zeros((*first.shape, _BAND + 1), np.int16)
    places[..., 10] = 2 * ONE * (first + 2 * rows - low) // width - ONE
    places[..., 11], places[..., 12] = log_width - 4 * OCTAVE, log_first - 6 * OCTAVE
    places[..., 15], places[..., _BAND] = ONE * (first + GROUP * rows >= k), band
    return places


@kernel
def new_sight(k: int, bands: int) -> Sight:
    """Room for frames of `k` bins."""
    return Sight(
        np.zeros((_KINDS, k + 2 * WIDTH), np.int16),
        np.zeros((bands + 1, WIDTH), np.int16),
        np.zeros(k + 3 * PAD, np.float32),
        np.zeros((3, k + 3 * PAD), np.int16),
    )


@in_place
def see_frame(
    sight: Sight, values: np.ndarray, frame: int, split: int, edges: np.ndarray, grid: Grid
) -> tuple[np.uint64, int]:
    """Compare a frame's values with its envelope. Returns its seed, and how many are not 0."""
    levels, seed, activity = grid.levels, uint64(frame), 0
    for band in range(len(edges) - 1):
        low, high = edges[band] >> split, edges[band + 1] >> split
        width, level = edges[band + 1] - edges[band], levels[frame, band]
        energy = nonzero = 0
        is_coded = grid.ratios[frame, band] != UNCODED
        for start in range(0, len(values) * is_coded, len(values) >> split):
            for at in range(start + low, start + high):
                size = np.uint32(min(np.int32(abs(values[uint64(at)])), np.int32(1 << 20)))
                energy, nonzero = energy + int64(size * size), nonzero + (size != 0)
        seed = seed * uint64(1_000_003) + uint64(level - SILENT + energy)
        activity += nonzero

        ratio = level - grid.steps[frame, band]
        found = ((log(16 * energy + 1) - log(16 * width)) >> 1) - max(ratio, -LOUD)
        traits = (
            bound(ratio, -LOUD, LOUD),
            bound(found, -3 * OCTAVE, OCTAVE) if energy else -3 * OCTAVE,
            change(levels, frame, band, -1, 0),
            change(levels, frame, band, 1, 0),
        )
        for at in range(low, high + GROUP, WIDTH):  # the next band overwrites the spill
            for kind in range(len(traits)):
                store(sight.traits, kind * sight.traits.shape[1] + at, splat(traits[kind]))
        for at in range(len(_NEARBY)):
            sight.envelope[band, at] = change(levels, frame, band, _NEARBY[at, 0], _NEARBY[at, 1])
        sight.envelope[band, 13] = max(level >> 1, -8 * OCTAVE)
        sight.envelope[band, 14] = ONE - ONE * nonzero // width
    return seed, activity


@in_place
def see_row(
    sight: Sight,
    values: np.ndarray,
    splits: np.ndarray,
    frame: int,
    start: int,
    activity: int,
    resolution: int,
) -> None:
    """Look at the row of a frame that begins at `start`, and at those beside it."""
    (frames, k), split = values.shape, int64(splits[frame])
    rows, length, signed = rows_around(k, splits, frames, frame, start), k >> split, sight.values
    for which in range(2, -1, -1):
        its_frame, low, high = rows[which]
        row, sizes = values[its_frame, low:high], sight.sizes[which]
        for at in range(len(row)):
            signed[PAD + at] = row[at]
        store(signed, PAD + len(row), reals(0))
        for at in range(PAD, PAD + len(row), WIDTH):
            store(sizes, at, minimum(sizes_of(fetch(signed, at)), LOUD))
        resample(sizes, len(row), length)

    # The row's correlation at two lags tells its shape in time.
    power = first_lag = second_lag = nonzero = reals(0)
    for at in range(PAD, PAD + length, WIDTH):
        small = clamp(fetch(signed, at), -3, 3)
        power, nonzero = power + small * small, nonzero + if_positive(magnitude(small), 1, 0)
        first_lag = first_lag + small * clamp(fetch(signed, at - 1), -3, 3)
        second_lag = second_lag + small * clamp(fetch(signed, at - 2), -3, 3)
    inputs = (
        4 * ONE * int64(summed(first_lag)) // (int64(summed(power)) + 16),
        4 * ONE * int64(summed(second_lag)) // (int64(summed(power)) + 16),
        log((int64(summed(nonzero)) << split) + 4) - log(activity + 4),
        split * OCTAVE,
        ONE * start // k,
        ONE * (frame + start > 0),
        ONE * (frame + 1 < frames or start + length < k),
        resolution * 4,
    )
    for at in range(len(inputs)):
        sight.envelope[-1, at] = inputs[at]


@in_place
def gather(
    sight: Sight,
    places: np.ndarray,
    lowest: int,
    length: int,
    stride: int,
    inputs: np.ndarray,
    chosen: np.ndarray,
) -> int:
    """Fill rows of `inputs` for the groups from bin `lowest` on, and return how many.

    `chosen` gets each group's row. Groups among zeros share one, for up to `stride` bins of a band.
    """
    (traits, envelope, _, sizes), count, quiet_band = sight, 0, -1
    for first in range(lowest, length, GROUP):
        group = uint64(first) // uint64(GROUP)
        band, own = int64(places[group, _BAND]), load(sizes, PAD + first - 6)
        is_quiet = not less(splat(0), own) & _NEAR_GROUP
        if not (is_quiet and band == quiet_band and (first + GROUP) & (stride - 1)):
            at, count = count * INPUTS, count + 1
            for row in range(3):
                store(inputs, at + row * WIDTH, load(sizes[row], PAD + first - 6))
            for kind in range(_KINDS):
                store(inputs, at + _TRAITS + kind * GROUP, load(traits[kind], first))
            store(inputs, at + _ENVELOPE, load(envelope, band * WIDTH) + load(places[group], 0))
            store(inputs, at + _ROW, load(envelope[-1], 0))
        chosen[group], quiet_band = count - 1, band if is_quiet else -1
    return count
