"""Signals that follow the pitch, which mixing may add to a voiced frame.

The block's coded values become a signal in time. Its copies from one and two periods away predict
what quantizing lost, and a train of pulses, in step with its peaks, stands in for the harmonics
that were not coded at all. Times count in 1/65536 of a frame, and every choice uses integers.
"""

import math

import numpy as np
from numba import int64

from flexq.codec.learned.pitch import FRAME, are_close
from flexq.codec.learned.shaping import Grid
from flexq.codec.learned.texture.layout import BANDS, Layout, step_of, weigh
from flexq.codec.transform import mlt
from flexq.jit import inline, kernel, shared_kernel
from flexq.vectors.fixed_point import amplitude, bound
from flexq.vectors.lanes import WIDTH, store
from flexq.vectors.reals import fetch, only, reals, spread, summed

PAST, NEXT, DISTANT, PULSES = range(4)
SIGNALS = 4

_PIECES = 8  # in a frame, each copied with its own lags and faded into the next
_TICKS = 16  # in a frame, at each of which the pulses' phase is measured
_REACH = 20  # ticks on each side that a measurement sees
_WINDOW = np.hanning(2 * _REACH + 1).astype(np.float32)
_FAINT = 0.03  # pulses fade out where the signal's energy swings by less than this
_F = np.float32

Transforms = tuple[np.ndarray, np.ndarray]
"""The MLT's tables for a layout's two widths."""


def reach_of(longest: int) -> int:
    """How many later frames a frame's signals depend on, if no period is above `longest`.

    Each of the two transforms laps half a frame. Copies come from two periods and two samples on.
    """
    return 2 + max((2 * longest + FRAME // _PIECES) // FRAME, (_REACH + 3) // _TICKS)


@shared_kernel
def voice(
    values: np.ndarray, splits: np.ndarray, grid: Grid, layout: Layout, transforms: Transforms
) -> np.ndarray:
    """The spectra (SIGNALS, frames, width), flat, and defined for the frames that have a pitch."""
    frames, width, low_width = len(splits), layout.width, layout.low_width
    periods, voiced, longest = grid.periods[:frames], np.empty(frames, np.int8), 0
    for frame in range(frames):
        voiced[frame] = splits[frame] if periods[frame] else -1
        longest = max(longest, periods[frame])
    signals = np.zeros(SIGNALS * frames * width, np.float32)
    if not longest:
        return signals

    margin, length = 2 * (longest * width >> 16) + 3 * WIDTH, frames * width
    padded = np.zeros(length + 2 * margin, np.float32)
    coded, white = padded[margin:-margin], np.zeros(frames * low_width + WIDTH, np.float32)
    _weigh(values, splits, grid, layout, coded, white)
    mlt.invert(coded, splits, transforms[0])
    mlt.invert(white[:-WIDTH], splits, transforms[1])

    _copy(padded, margin, periods, signals)
    _pulse(white, periods, signals[PULSES * length :])
    for frame in range(frames):
        before = int64(splits[frame - 1]) if frame else mlt.EDGE
        if periods[frame] or (frame and periods[frame - 1]):
            for start in range(frame * width, len(signals), length):
                mlt.lap_frames(
                    signals, start, splits[frame : frame + 1], before, transforms[0], 1.0
                )
    mlt.cosine_frames(signals, signals, voiced, transforms[0])
    return signals


@kernel
def _weigh(
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    layout: Layout,
    coded: np.ndarray,
    white: np.ndarray,
) -> None:
    """The coded spectra, and their low bins but the first band's over their band's level."""
    width, low_width = layout.width, layout.low_width
    steps, scales = np.empty(width + WIDTH, np.float32), np.empty(width + WIDTH, np.float32)
    for frame in range(len(splits)):
        split = int64(splits[frame])
        for band in range(min(BANDS, grid.ratios.shape[1])):
            low, high = layout.bands[band] >> split, layout.bands[band + 1] >> split
            spread(steps, low, high, step_of(grid, frame, band))
            spread(scales, low, high, amplitude(-grid.ratios[frame, band]) * _F(band > 0))
        store(steps, layout.bands[BANDS] >> split, reals(0))
        store(scales, layout.bands[BANDS] >> split, reals(0))
        weigh(values[frame], split, steps, coded[frame * width :][:width])
        weigh(values[frame], split, scales, white[frame * low_width :][:low_width])


@inline
def _period_at(periods: np.ndarray, time: int, otherwise: int) -> int:
    """The period at a time. It glides between the middles of two frames, or else jumps."""
    frame, share = (time - FRAME // 2) >> 16, (time - FRAME // 2) & (FRAME - 1)
    before = int64(periods[bound(frame, 0, len(periods) - 1)])
    after = int64(periods[bound(frame + 1, 0, len(periods) - 1)])
    if are_close(before, after):
        return before + ((after - before) * share >> 16)
    nearest = before if share < FRAME // 2 else after
    return nearest or max(before, after) or otherwise


@inline
def _cubic(x: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """The weights of four samples for the point that lies `x` past the second."""
    half, rest = _F(0.5), _F(1) - x
    before, after = -half * x * rest * rest, -half * x * x * rest
    return before, rest - before - before + after, x - after - after + before, after


@kernel
def _copy(padded: np.ndarray, margin: int, periods: np.ndarray, signals: np.ndarray) -> None:
    """Add the signal of one period back, of one ahead, and the mean of two back and two ahead."""
    length = len(padded) - 2 * margin
    width = length // len(periods)
    hop = width // _PIECES
    fade = np.zeros(2 * hop + WIDTH, np.float32)
    for at in range(2 * hop):
        fade[at] = 1 - abs(at + 0.5 - hop) / hop
    for piece in range(len(periods) * _PIECES + 1):
        time, origin = piece * (FRAME // _PIECES), (piece - 1) * hop
        period, last = _period_at(periods, time, 0), min(origin + 2 * hop, length)
        for side in range(2 if period else 0):
            direction, lag = 2 * side - 1, 0
            for far in range(2):
                middle = time + lag + direction * (period >> 1)
                lag += direction * _period_at(periods, middle, period)
                a, b, c, d = _cubic(_F(lag * width & (FRAME - 1)) * _F(1 / FRAME))
                source = margin + (lag * width >> 16) - 1
                target, share = (DISTANT * length, _F(0.5)) if far else (side * length, _F(1))
                for at in range(max(origin, 0), last, WIDTH):
                    copy = fetch(padded, source + at) * a + fetch(padded, source + at + 1) * b
                    copy = copy + fetch(padded, source + at + 2) * c
                    copy = copy + fetch(padded, source + at + 3) * d
                    window = only(fetch(fade, at - origin), last - at) * share
                    store(signals, target + at, fetch(signals, target + at) + copy * window)


@kernel
def _pulse(white: np.ndarray, periods: np.ndarray, pulses: np.ndarray) -> None:
    """Add a pulse wherever the energy of `white` swings to its top, once a period."""
    ticks, tick_time = len(periods) * _TICKS, FRAME // _TICKS
    size, hop = (len(white) - WIDTH) // ticks, len(pulses) // ticks
    swings, phases = np.zeros((3, ticks + 2 * _REACH), np.float32), np.zeros((3, ticks), np.float32)
    cycles, cosines, sines, turns = phases[0], phases[1], phases[2], 0.0
    for tick in range(ticks):
        period = _period_at(periods, tick * tick_time + tick_time // 2, 0)
        if period:
            squares, end, turn = reals(0), (tick + 1) * size, tick_time / period
            for at in range(end - size, end, WIDTH):
                samples = only(fetch(white, at), end - at)
                squares = squares + samples * samples
            middle, turns, energy = turns + turn / 2, turns + turn, summed(squares)
            phase = _F(2 * math.pi * (middle - np.rint(middle)))
            cycles[tick] = period / tick_time
            cosines[tick], sines[tick] = math.cos(phase), math.sin(phase)
            swings[0, _REACH + tick] = energy
            swings[1, _REACH + tick] = energy * cosines[tick]
            swings[2, _REACH + tick] = energy * sines[tick]

    sums, stride = np.empty((3, WIDTH), np.float32), swings.shape[1]
    for first in range(0, ticks, WIDTH):
        if not summed(fetch(cycles, first)):
            continue
        total = x = y = reals(0)
        for offset in range(len(_WINDOW)):
            weight = _WINDOW[offset]
            total = total + fetch(swings, first + offset) * weight
            x = x + fetch(swings, stride + first + offset) * weight
            y = y + fetch(swings, 2 * stride + first + offset) * weight
        store(sums, 0, total)
        store(sums, WIDTH, x * fetch(cosines, first) + y * fetch(sines, first))
        store(sums, 2 * WIDTH, y * fetch(cosines, first) - x * fetch(sines, first))
        for at in range(WIDTH):
            cycle = cycles[first + at]
            if cycle:
                _add_pulse(pulses, first + at, hop, cycle, sums[0, at], sums[1, at], sums[2, at])


@inline
def _add_pulse(
    pulses: np.ndarray, tick: int, hop: int, cycle: float, total: float, x: float, y: float
) -> None:
    """The ticks on both sides of a pulse share it, so it moves smoothly from tick to tick.

    (x, y) is the swing of the `total` energy, turned so that its angle is 0 at a pulse.
    """
    swing = math.sqrt(np.float64(x) * x + np.float64(y) * y)
    # Most ticks are too far from a pulse, which 1 - cos(a) <= a**2 / 2 shows without an arctangent.
    if (swing - x) * cycle * cycle > 2 * math.pi * math.pi * swing:
        return
    ahead = math.atan2(y, x) * (cycle * (0.5 / math.pi))
    share = max(1 - abs(ahead) / min(cycle / 2, 1), 0)
    height = share * math.sqrt(cycle * hop) * swing / (swing + _FAINT * total + 1)
    place = (tick + 0.5 + ahead) * hop - 0.5
    first = math.floor(place)
    for at, weight in enumerate(_cubic(_F(place - first)), first - 1):
        if 0 <= at < len(pulses):
            pulses[at] += height * weight
