"""Signals that follow the pitch, which mixing may add to a voiced frame.

The block's coded values become a signal in time. Its copies from one and two periods away predict
what quantizing lost, and a train of pulses, in step with its peaks, stands in for the harmonics
that were not coded at all. Times count in 1/65536 of a frame, and every choice uses integers.
"""

import math

import numpy as np
from numba import int64

from flexq.codec.learned.integer.fixed_point import amplitude, bound
from flexq.codec.learned.pitch import FRAME, are_close
from flexq.codec.learned.shaping import UNCODED, Grid
from flexq.codec.learned.texture.layout import BANDS, Layout, step_of
from flexq.codec.transform import mlt
from flexq.jit import inline, kernel

PAST, NEXT, DISTANT, PULSES = range(4)
SIGNALS = 4

_PIECES = 8  # in a frame, each copied with its own lags and faded into the next
_TICKS = 16  # in a frame, at each of which the pulses' phase is measured
_REACH = 20  # ticks on each side that a measurement sees
_WINDOW = np.hanning(2 * _REACH + 1).astype(np.float32)
_FAINT = 0.03  # pulses fade out where the signal's energy swings by less than this


def voice(values: np.ndarray, splits: np.ndarray, grid: Grid, layout: Layout) -> np.ndarray:
    """The spectra (voiced frames, SIGNALS, width) of the frames that have a pitch."""
    voiced, width = np.flatnonzero(grid.periods), layout.width
    if not len(voiced):
        return np.empty((0, SIGNALS, width), np.float32)
    coded, white = (
        mlt.inverse(spectra, splits) for spectra in _coded(values, splits, grid, layout)
    )
    signals = np.zeros((SIGNALS, len(coded)), np.float32)
    _copy(coded, grid.periods, signals)
    _pulse(white, grid.periods, signals[PULSES])
    for signal in signals:
        mlt.lap(signal, 0, width, splits, mlt.EDGE)
    spectra = mlt.cosine(signals.reshape(SIGNALS, -1, width)[:, voiced], splits[voiced])
    return np.ascontiguousarray(spectra.transpose(1, 0, 2))


@kernel
def _coded(
    values: np.ndarray, splits: np.ndarray, grid: Grid, layout: Layout
) -> tuple[np.ndarray, np.ndarray]:
    """The coded spectra, and their low bins but the first band's over their band's level."""
    frames, k = values.shape
    width, low_width = layout.width, layout.low_width
    coded, white = np.zeros((frames, width), np.float32), np.zeros((frames, low_width), np.float32)
    for frame, split in enumerate(splits):
        for band in range(min(BANDS, grid.ratios.shape[1])):
            if grid.ratios[frame, band] == UNCODED:
                continue
            step, scale = step_of(grid, frame, band), amplitude(-grid.ratios[frame, band])
            low, high = layout.bands[band] >> split, layout.bands[band + 1] >> split
            for row in range(1 << split):
                source = values[frame, row * k >> split :]
                for at in range(low, high):
                    coded[frame, (row * width >> split) + at] = source[at] * step
                for at in range(low, min(high, low_width >> split) if band else 0):
                    white[frame, (row * low_width >> split) + at] = source[at] * scale
    return coded, white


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
    half, rest = np.float32(0.5), np.float32(1) - x
    before, after = -half * x * rest * rest, -half * x * x * rest
    return before, rest - before - before + after, x - after - after + before, after


@kernel
def _copy(signal: np.ndarray, periods: np.ndarray, signals: np.ndarray) -> None:
    """Add the signal of one period back, of one ahead, and the mean of two back and two ahead."""
    length, width = len(signal), len(signal) // len(periods)
    hop, margin = width // _PIECES, 2 * width
    for period in periods:
        margin = max(margin, 2 * (period * width >> 16) + 2 * width)
    padded, fade = np.zeros(length + 2 * margin, np.float32), np.empty(2 * hop, np.float32)
    for at in range(length):
        padded[margin + at] = signal[at]
    for at in range(2 * hop):
        fade[at] = 1 - abs(at + 0.5 - hop) / hop
    for piece in range(len(periods) * _PIECES + 1):
        time = piece * (FRAME // _PIECES)
        period = _period_at(periods, time, 0)
        first, last = max(piece - 1, 0) * hop, min((piece + 1) * hop, length)
        window = fade[first - (piece - 1) * hop :]
        for side in range(2 if period else 0):
            direction, lag = 2 * side - 1, 0
            for far in range(2):
                lag += direction * _period_at(
                    periods, time + lag + direction * (period >> 1), period
                )
                a, b, c, d = _cubic(np.float32((lag * width & (FRAME - 1)) / FRAME))
                source = padded[margin + first + (lag * width >> 16) - 1 :]
                target = signals[DISTANT if far else side, first:last]
                share = np.float32(0.5 if far else 1)
                for at in range(len(target)):
                    near = a * source[at] + b * source[at + 1] + c * source[at + 2]
                    target[at] += share * window[at] * (near + d * source[at + 3])


@kernel
def _pulse(white: np.ndarray, periods: np.ndarray, pulses: np.ndarray) -> None:
    """Add a pulse wherever the energy of `white` swings to its top, once a period."""
    ticks, tick_time = len(periods) * _TICKS, FRAME // _TICKS
    size, hop = len(white) // ticks, len(pulses) // ticks
    swings, sums = np.zeros((3, ticks + 2 * _REACH), np.float32), np.zeros((3, ticks), np.float32)
    phases, cycles, phase = np.zeros(ticks), np.zeros(ticks), 0.0
    for tick in range(ticks):
        cycles[tick] = _period_at(periods, tick * tick_time + tick_time // 2, 0) / tick_time
        if cycles[tick]:
            phases[tick] = phase + math.pi / cycles[tick]
            phase += 2 * math.pi / cycles[tick]
            energy = np.float32(0)
            for value in white[tick * size : (tick + 1) * size]:
                energy += value * value
            swings[0, _REACH + tick] = energy
            swings[1, _REACH + tick] = energy * math.cos(phases[tick])
            swings[2, _REACH + tick] = energy * math.sin(phases[tick])
    for kind in range(3):
        for offset in range(len(_WINDOW)):
            source, target, weight = swings[kind, offset:], sums[kind], _WINDOW[offset]
            for tick in range(ticks):
                target[tick] += weight * source[tick]

    for tick, cycle in enumerate(cycles):
        if cycle:
            # The ticks on both sides of a pulse share it, so it moves smoothly from tick to tick.
            turns = (math.atan2(sums[2, tick], sums[1, tick]) - phases[tick]) / (2 * math.pi)
            ahead = (turns - math.floor(turns + 0.5)) * cycle
            share = 1 - abs(ahead) / min(cycle / 2, 1)
            if share > 0:
                swing = math.hypot(sums[1, tick], sums[2, tick])
                height = (
                    share * math.sqrt(cycle * hop) * swing / (swing + _FAINT * sums[0, tick] + 1)
                )
                place = (tick + 0.5 + ahead) * hop - 0.5
                first = math.floor(place)
                weights = _cubic(np.float32(place - first))
                for at in range(max(first - 1, 0), min(first + 3, len(pulses))):
                    pulses[at] += height * weights[at - first + 1]
