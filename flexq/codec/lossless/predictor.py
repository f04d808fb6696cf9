"""Each sample's prediction and the likely size of its error, from the samples before it.

The prediction has three parts: a polynomial that undoes differencing, weighted least squares on
the differences, and long filters on what remains. Everything adapts backwards, so the decoder
repeats the encoder's steps and no coefficient is sent.

Each sample waits for the one before, so up to LANES channels, of any blocks, go in lock step. No
lane affects another. What is computed in a lane that is empty or has ended is never used.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from flexq.codec.lossless import covariance, least_squares, long_filters, scales
from flexq.codec.lossless.covariance import CHUNK
from flexq.codec.lossless.distribution import FRACTION, Alphabet, get_sample, shape_table
from flexq.codec.lossless.least_squares import MAX_INPUT
from flexq.codec.lossless.scales import MAX_SCALE
from flexq.jit import in_place, inline
from flexq.vectors.fixed_point import OCTAVE, bound, log
from flexq.vectors.lanes import aligned
from flexq.vectors.wide import (
    LANES,
    Quad,
    floor,
    get,
    load_quad,
    magnitude,
    put,
    quad_type,
    record_type,
    smaller,
    store_quad,
    within,
)

MIN_MEMORY = 3
MAX_DIFFERENCES = 4

_LEAD = 4  # how far ahead of a sample the first regressor from its partner lies
_STEP = 1 << FRACTION
_MAX_ERROR = 1 << 36


@cache
def _state_type(lanes: int) -> np.dtype:
    return record_type(
        ("filters", long_filters.filters_type(lanes)),
        ("fit", least_squares.fit_type(lanes)),
        ("scales", scales.scales_type(lanes)),
        ("signals", covariance.signals_type(lanes)),
        ("lasts", quad_type(lanes), MAX_DIFFERENCES),  # the last sample and its differences
        ("is_differenced", quad_type(lanes), MAX_DIFFERENCES),  # 1 or 0
        *((name, "f8", (lanes,)) for name in ("level", "recent")),  # of the errors of least squares
        *((name, "f8", (lanes,)) for name in ("prediction", "scale", "inverse", "sample")),
        ("length", "i8", (lanes,)),
        ("differences", "i8"),  # the most of any lane
    )


class Channel(NamedTuple):
    """One channel of a block, and how it is predicted."""

    length: int
    partner: np.ndarray  # another channel, differenced alike, or empty
    differences: int
    memory: int
    alphabet: Alphabet


class Coded(NamedTuple):
    """A channel whose samples come next in a `decoder`, under the density of this `shape`."""

    channel: Channel
    decoder: np.ndarray
    shape: int


class _Decoding(NamedTuple):
    """What the kernel decodes with. Each array but `tables` has a row for each lane."""

    coders: np.ndarray
    alphabets: np.ndarray  # but for their tables of gaps
    gaps: np.ndarray
    which: np.ndarray  # of the tables, which lanes share to spare the processor's cache
    tables: np.ndarray


_NOTHING = _Decoding(
    np.empty((0, 0), np.uint64),
    np.empty((0, 4), np.int64),
    np.empty((0, 0, 3), np.int32),
    np.empty(0, np.int64),
    np.empty((0, 0), np.int32),
)


def guess(channels: Sequence[Channel], samples: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For up to LANES channels, the prediction and scale of each of their samples: int64 (n, 2)."""
    rows = _stacked(samples)
    guesses = np.empty((*rows.shape, 2), np.int64)
    _run(*_start(channels), rows, False, _NOTHING, guesses)
    return [row[: channel.length] for row, channel in zip(guesses, channels, strict=True)]


def decode(coded: Sequence[Coded]) -> list[np.ndarray]:
    """The samples, int64 (n,), of up to LANES channels. Each needs a decoder of its own."""
    channels, decoders, shapes = zip(*coded, strict=True)
    rows = np.empty((len(channels), max(channel.length for channel in channels)), np.int64)
    distinct = [*dict.fromkeys(shapes)]
    source = _Decoding(
        _stacked(decoders),
        np.array([channel.alphabet[:-1] for channel in channels], np.int64),
        _stacked([channel.alphabet[-1] for channel in channels]),
        np.array([distinct.index(shape) for shape in shapes], np.int64),
        np.array([shape_table(shape) for shape in distinct]),
    )
    _run(*_start(channels), rows, True, source, np.empty((0, 0, 2), np.int64))
    for decoder, coder in zip(decoders, source.coders, strict=True):
        decoder[:] = coder[: len(decoder)]
    return [row[: channel.length] for row, channel in zip(rows, channels, strict=True)]


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Arrays as the rows of one, which zeros fill up."""
    shape = len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]
    rows = np.empty(shape, arrays[0].dtype)
    for row, array in zip(rows, arrays, strict=True):
        row[: len(array)], row[len(array) :] = array, 0
    return rows


def _start(channels: Sequence[Channel]) -> tuple[np.ndarray, np.ndarray]:
    """The state before the first sample, as an array of one record, and the partners."""
    kind = _state_type(LANES if len(channels) > 1 else 1)  # an empty lane still takes time
    states = aligned(np.zeros(kind.itemsize, np.uint8)).view(kind)
    lengths, partners, differences, memories, alphabets = zip(*channels, strict=True)
    state, used = states[0], slice(len(channels))
    state["level"][used] = [min(32 * (high - low + 1), MAX_SCALE) for low, high, *_ in alphabets]
    state["length"][used], state["differences"] = lengths, max(differences)
    state["is_differenced"]["lanes"][:, used] = np.arange(MAX_DIFFERENCES)[:, None] < differences
    state["signals"]["has_partner"][used] = [len(partner) > 0 for partner in partners]
    least_squares.start(state["fit"], np.array(lengths), np.array(differences), np.array(memories))
    long_filters.start(state["filters"])
    scales.start(state["scales"], state["level"])
    return states, _stacked(partners)


@in_place
def _run(
    states: np.ndarray,
    partners: np.ndarray,
    samples: np.ndarray,
    decoding: bool,
    source: _Decoding,
    guesses: np.ndarray,
) -> None:
    """Predict each sample, decode it or note the guess, and learn from it. A lane is a row."""
    state, (lanes, longest) = states[0], samples.shape
    trend = zero = get(state.sample)  # before the first, it is 0
    _take_partners(state, partners, -CHUNK)
    for start in range(0, longest, CHUNK):
        covariance.start_chunk(state.signals)
        _take_partners(state, partners, start)
        age = log(1 + (start >> 2)) // OCTAVE + 1  # no mean remembers more than a fraction of this
        total = zero
        for step in range(min(CHUNK, longest - start)):
            now, short = start + step, _predict(state, trend, step)
            for lane in range(lanes):
                if now >= state.length[lane]:
                    continue
                if decoding:
                    samples[lane, uint64(now)] = _decoded(state, source, uint64(lane))
                else:
                    guesses[lane, uint64(now), 0] = state.prediction[lane]
                    guesses[lane, uint64(now), 1] = state.scale[lane]
                state.sample[lane] = samples[lane, uint64(now)]
            total = total + _learn(state, short, age)
            trend = _difference(state, get(state.sample), step)
            for lane in range(lanes):
                if now < state.length[lane]:
                    long_filters.adapt(state.filters, lane, step)

        for lane in range(lanes):
            long_filters.end_chunk(state.filters, lane)
        level, recent = get(state.level), smaller(floor(total * (1 / CHUNK)) + 26, MAX_SCALE)
        put(state.recent, recent)
        put(state.level, level + floor((recent - level) * (1 / (1 << bound(age - 4, 0, 5)))))
        least_squares.learn(state.fit, state.signals, start, state.recent, state.level)


@inline
def _predict(state: Any, trend: Quad, step: int) -> Quad:
    """Set the prediction and scale. Returns the prediction without the long filters' part."""
    short = trend * _STEP + floor(least_squares.predict(state.fit, state.signals, step) * _STEP)
    put(state.prediction, short + long_filters.predict(state.filters, get(state.level)))
    put(state.scale, scales.predict(state.scales))
    put(state.inverse, floor(2.0**52 / get(state.scale)))
    return short


@inline
def _learn(state: Any, short: Quad, age: int) -> Quad:
    """Learn from the sample, but for the filters' weights. Returns the size of what `short` left.

    A product with `per_level` or `per_scale` is a ratio to that, with `long_filters.ONE` for 1.
    """
    sample, level, scale = get(state.sample) * _STEP, get(state.level), get(state.scale)
    left, error = sample - short, sample - get(state.prediction)
    per_level, most = floor(2.0**44 / level) * 2.0**-34, smaller(15 * level, _MAX_ERROR)
    per_scale = floor(get(state.inverse) * 2.0**-8) * 2.0**-34
    long_filters.steer(
        state.filters,
        floor(within(left, most) * per_level),
        floor(smaller(scale, most) * per_level),
        floor(within(error, 2 * scale) * per_scale),
    )
    scales.learn(state.scales, smaller(magnitude(error), _MAX_ERROR), scale, per_scale, age)
    return smaller(magnitude(left), _MAX_ERROR)


@inline
def _decoded(state: Any, source: _Decoding, lane: int) -> int:
    least, greatest, first, span = source.alphabets[lane]
    return get_sample(
        source.coders[lane],
        source.tables[uint64(source.which[lane])],
        (least, greatest, first, span, source.gaps[lane]),
        int64(state.prediction[lane]),
        int64(state.scale[lane]),
        int64(state.inverse[lane]),
    )


@inline
def _take_partners(state: Any, partners: np.ndarray, start: int) -> None:
    """Give the chunk at `start` what it lacks of the partners."""
    for lane in range(len(partners)):
        if state.signals.has_partner[lane]:
            for at in range(CHUNK):
                time = start + CHUNK + _LEAD - at
                value = partners[lane, uint64(time)] if 0 <= time < partners.shape[1] else 0
                state.signals.second[at].lanes[lane] = bound(value, -MAX_INPUT, MAX_INPUT)


@inline
def _difference(state: Any, sample: Quad, step: int) -> Quad:
    """Add a sample's last difference to the signals. Returns the next if the polynomial goes on."""
    trend = 0 * sample
    for order in range(state.differences):
        is_used, last = load_quad(state.is_differenced, order), load_quad(state.lasts, order)
        store_quad(state.lasts, order, sample)
        trend, sample = trend + sample * is_used, sample - last * is_used
    store_quad(state.signals.own, CHUNK - 1 - step, within(sample, MAX_INPUT))
    return trend
