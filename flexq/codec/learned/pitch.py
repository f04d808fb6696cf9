"""The pitch: each frame's period, and what it tells the other stages about the harmonics.

A period counts in 1/65536 of a frame, so it means the same at every sample rate. It is sent as a
code, which is its place in the model's table. Code 0 and period 0 mean that a frame has no pitch.

It is sent, as a decoder's guess could differ between machines. It saves the context model more bits
than it costs.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from flexq.bitstream import range_coder as rc
from flexq.codec.learned.network import ONE
from flexq.codec.model.file import Model
from flexq.jit import inline, kernel
from flexq.vectors.fixed_point import OCTAVE, bound, log
from flexq.vectors.lanes import WIDTH, Lanes, load, minimum, replace, splat

FRAME = 1 << 16
SHORTEST, LONGEST = FRAME // 64, 5 * FRAME
NO_PERIODS = np.empty(0, np.int32)
"""What a model without this stage has in place of a block's periods."""

_MAX_CODES = 512
_GLIDE = 8  # a smaller change of code is expected to go on at half its speed
_QUARTER = 1 << 30  # phases count in 1/2**32 of a turn, so that an int32 wraps them

DISTANCES = 96
"""Distances to the nearest harmonic count in sixteenths of a bin, up to three bins each way."""

# The first five lanes turn with the harmonics, and the next six with the distance to one.
_WITH_HARMONICS = np.array([1] * 5 + [0] * 11, np.int32)
_HALF_BINS = np.array([-3, -1, 1, 3] + [0] * 12, np.int32)
_WITH_DISTANCE = np.array([0] * 5 + [1, 1, 2, 2, 4, 4] + [0] * 5, np.int32)
_COSINES = np.array([1, 1, 1, 1, 0] + [1, 0] * 3 + [0] * 5, np.int32) * _QUARTER
_FADES = np.minimum(_WITH_DISTANCE, 1)

Voice = tuple[int, int, int, int, int]
"""A frame's period, its mean with the one before, the harmonics' distance in 1/256 bins, how fast
they glide, and how clearly a row shows them."""


class Pitch(NamedTuple):
    """This stage of a model."""

    periods: np.ndarray  # int32 (codes + 1,)
    tables: np.ndarray  # cumulative counts after a frame without pitch, and after one with it


def read_pitch(model: Model, part: str) -> Pitch:
    """The stage in a model's part."""
    periods = model.array(f"{part}.periods", np.int32, (None,), SHORTEST, LONGEST)
    tables = model.array(f"{part}.pitch", np.int32, (2, len(periods) + 2), 0, rc.TOTAL)
    rise = np.all(np.diff(periods) > 0) and np.all(np.diff(tables) > 0)
    span = np.all(tables[:, 0] == 0) and np.all(tables[:, -1] == rc.TOTAL)
    model.require(bool(1 < len(periods) <= _MAX_CODES and rise and span), f"bad pitch in {part!r}")
    return Pitch(np.append(np.int32(0), periods), tables)


@kernel
def code(coder: np.ndarray, decoding: bool, codes: np.ndarray, stage: Pitch) -> np.ndarray:
    """Encode `codes` (frames,), or decode into it. Returns each frame's symbol, for training."""
    count, symbols = len(stage.periods) - 1, np.empty_like(codes)
    last = glide = 0
    for frame in range(len(codes)):
        table, guess = stage.tables[min(last, 1)], last + (glide >> 1) if last else 1
        if decoding:
            symbol = rc.get_symbol(coder, table)
            codes[frame] = (symbol + guess - 2) % count + 1 if symbol else 0
        else:
            symbol = (codes[frame] - guess) % count + 1 if codes[frame] else 0
            rc.put_symbol(coder, table, symbol)
        change = codes[frame] - last
        glide = change if last and abs(change) <= _GLIDE else 0
        symbols[frame], last = symbol, codes[frame]
    return symbols


@inline
def are_close(period: int, other: int) -> bool:
    """Whether two frames have the same voice, so that the pitch glides from one to the other."""
    return 8 * abs(period - other) < min(period, other)


@inline
def period_input(period: int) -> int:
    """A period as a network sees it: the log of its share of half a frame, or 0."""
    return 2 * (log(period) - 15 * OCTAVE) if period else 0


@inline
def sine(phases: Lanes) -> Lanes:
    """Two parabolas that stand in for ONE times the sine."""
    turn = phases >> 16
    return (turn * (minimum(turn, splat(0) - turn) + (1 << 15))) >> 21


@inline
def ripple(period: int, split: int, places: Lanes) -> Lanes:
    """ONE at the harmonics and -ONE between them, for these bins of a row."""
    return sine((places * 2 + 1) * (period << (14 + split)) + _QUARTER)


@inline
def clarity(period: int, split: int) -> int:
    """ONE where a row's bins tell the harmonics apart, and 0 where they are too wide for that."""
    return bound((ONE << 18) // (3 * period << split) - ONE, 0, ONE)


@inline
def voice_of(periods: np.ndarray, frame: int, split: int) -> Voice:
    """What the context model needs of a frame's pitch. Without one, it is all 0."""
    period = int64(periods[frame]) if len(periods) else 0
    if not period:
        return 0, 0, 0, 0, 0
    before = periods[frame - 1] if frame else 0
    mean = (period + before) >> 1 if are_close(period, before) else period
    glide = 4096 * (period - mean) // period
    return period, mean, (1 << 25) // mean, glide, clarity(period, split)


@inline
def _distance(voice: Voice, middle: int) -> int:
    """From the nearest harmonic to the place `middle` half bins up, in 1/256 bins.

    A steady harmonic turns by half a cycle a row for each bin of its frequency. So this distance
    also says how the rows before predict this one.
    """
    turn = ((middle * voice[1] >> 2) + (1 << 15) & (1 << 16) - 1) - (1 << 15)
    return turn * voice[2] >> 16


@inline
def distance_class(voice: Voice, place: int) -> int:
    """The same for a bin of an unsplit frame, from 0 to DISTANCES - 1."""
    return bound((_distance(voice, 2 * place + 1) >> 4) + DISTANCES // 2, 0, DISTANCES - 1)


@inline
def context_inputs(voice: Voice, split: int, middle: int) -> Lanes:
    """Where the bins around `middle`, in half bins of the row, lie among the harmonics."""
    period, mean, _, glide, clear = voice
    harmonic = ((middle << split) * mean + (1 << 17)) >> 18
    distance = _distance(voice, middle << split) >> split
    places = load(_WITH_HARMONICS, 0) * middle + load(_HALF_BINS, 0)
    phases = places * (period << (14 + split)) + load(_WITH_DISTANCE, 0) * (distance << 22)
    kept = 256 - min(8 * harmonic + (max(abs(distance) - 512, 0) >> 1), 256)
    heights = load(_WITH_HARMONICS, 0) * (2 * clear) + load(_FADES, 0) * kept
    others = (
        ONE,
        period_input(period) + ONE * split,
        bound(distance >> 2, -2 * ONE, 2 * ONE),
        bound(middle * glide >> 6, -2 * ONE, 2 * ONE),
        log(1 + harmonic),
    )
    return replace((sine(phases + load(_COSINES, 0)) * heights) >> 8, WIDTH - 5, others)


@inline
def envelope_inputs(periods: np.ndarray, frame: int, edges: np.ndarray, band: int) -> Lanes:
    """The pitch around a frame, and how many harmonics a band gains or loses by it."""
    now, before = periods[frame], periods[frame - 1] if frame else 0
    after = periods[frame + 1] if frame + 1 < len(periods) else 0
    low, high, lower = edges[band], edges[band + 1], edges[max(band - 1, 0)]
    places = (low * now, high * now, lower * now, low * before, high * before, lower * before)
    waves = sine(replace(splat(0), 0, places) * (1 << 15))
    share = (16 << 17) // max((high - low) * now, 1 << 17) if now else 0  # 16 / harmonics
    others = (
        ONE * (now > 0),
        ONE * (before > 0),
        ONE * (after > 0),
        period_input(now),
        8 * (period_input(now) - period_input(before)) * are_close(now, before),
        8 * share,
    )
    return replace((waves * share) >> 4, 6, others)
