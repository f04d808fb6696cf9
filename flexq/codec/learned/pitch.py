"""The pitch: each frame's period, and what it tells the other stages about the harmonics.

A period counts in 1/65536 of a frame, so it means the same at every sample rate. It is sent as a
code, which is its place in the model's table. Code 0 and period 0 mean that a frame has no pitch.
"""

from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.learned.integer.fixed_point import OCTAVE, bound, log
from flexq.codec.learned.integer.lanes import WIDTH, Lanes, load, minimum, replace, splat
from flexq.codec.learned.integer.network import ONE
from flexq.codec.model.file import Model
from flexq.jit import inline, kernel

FRAME = 1 << 16
SHORTEST, LONGEST = FRAME // 64, 5 * FRAME
NO_PERIODS = np.empty(0, np.int32)
"""What a model without this stage has in place of a block's periods."""

_MAX_CODES = 512
_GLIDE = 8  # a smaller change of code is expected to go on at half its speed
_QUARTER = 1 << 30  # phases count in 1/2**32 of a turn, so that an int32 wraps them

# The first three lanes turn with the harmonics, and the next eight with the distance to one.
_WITH_HARMONICS = np.array([1, 1, 2] + [0] * 13, np.int32)
_WITH_DISTANCE = np.array([0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4] + [0] * 5, np.int32)
_COSINES = np.array([1, 0, 1] + [1, 0] * 4 + [0] * 5, np.int32) * _QUARTER
_FADES = np.minimum(_WITH_DISTANCE, 1)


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
def context_inputs(period: int, before: int, split: int, place: int) -> Lanes:
    """Where a row's bin lies among the harmonics, for a `period` that follows one of `before`.

    A steady harmonic turns by half a cycle a row for each bin of its frequency. So the distance to
    it also says how the rows before predict this one.
    """
    mean = (period + before) >> 1 if are_close(period, before) else period
    middle = (2 * place + 1) << split  # in half bins of an unsplit frame
    harmonic = (middle * period + (1 << 17)) >> 18
    distance = ((middle << 7) - (harmonic << 25) // mean) >> split  # in 1/256 of the row's bins
    phases = load(_WITH_HARMONICS, 0) * (middle * period << 14) + load(_COSINES, 0)
    waves = sine(phases + load(_WITH_DISTANCE, 0) * (distance << 22))
    fade = min(8 * harmonic + (max(abs(distance) - 512, 0) >> 1), 256)
    drift = place * 4096 * (period - mean) // period >> 5
    others = (
        ONE,
        period_input(period) + ONE * split,
        min(abs(distance), 1024) >> 2,
        bound(drift, -2 * ONE, 2 * ONE),
        log(1 + harmonic),
    )
    return replace((waves * (splat(256) - load(_FADES, 0) * fade)) >> 8, WIDTH - 5, others)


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
