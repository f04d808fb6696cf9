"""Signals that follow the pitch: "The voice" in docs/format-texture.md."""

import cmath
import math

import numpy as np

from reference.notation import Grid, at, clip
from reference.pitch import close
from reference.steps import Layout
from reference.synthesis import analyse, synthesize


def voice(
    layout: Layout, values: list[Grid], width: int, low_width: int
) -> list[list[list[np.ndarray]]]:
    """The spectra past, next, distant and pulses, each indexed [frame][row][bin]."""
    coded, white = [], []
    for f, (s, rows) in enumerate(zip(layout.splits, values, strict=True)):
        for row in rows:
            x, y = np.zeros(max(width >> s, len(row))), np.zeros(max(width >> s, len(row)))
            for b in range(min(17, len(layout.bands))):
                for i in layout.bins(f, b):
                    x[i] = row[i] * 2 ** (layout.steps[f][b] / 64)
                    y[i] = row[i] * 2 ** (-layout.ratio(f, b) / 64) if b and row[i] else 0
            coded.append(x[: width >> s, None])
            white.append(y[: low_width >> s, None])
    coded_signal, white_signal = synthesize(coded)[:, 0], synthesize(white)[:, 0]
    signals = [*copies(coded_signal, layout.periods), pulses(white_signal, layout.periods, width)]
    result = []
    for signal in signals:
        spectra = iter(analyse(signal, [len(row) for row in coded]))
        result.append([[next(spectra) for _ in range(2**s)] for s in layout.splits])
    return result


def period_at(periods: list[int], time: int) -> int:
    f, share = divmod(time - 32768, 65536)
    a, b = (periods[clip(g, 0, len(periods) - 1)] for g in (f, f + 1))
    if close(a, b):
        return a + (((b - a) * share) >> 16)
    return (a if share < 32768 else b) or max(a, b)


def cubic(x: float) -> tuple[float, ...]:
    before, after = -x * (1 - x) ** 2 / 2, -x * x * (1 - x) / 2
    return before, 1 - x - 2 * before + after, x - 2 * after + before, after


def copies(x: np.ndarray, periods: list[int]) -> np.ndarray:
    width = len(x) // len(periods)
    hop, result, x = width // 8, np.zeros((3, len(x))), x.tolist()
    for piece in range(8 * len(periods) + 1):
        time = 8192 * piece
        period = period_at(periods, time)
        for side, direction in enumerate([-1, 1] if period else []):
            lag = 0
            for target, share in (side, 1), (2, 0.5):
                further = period_at(periods, time + lag + direction * (period >> 1))
                lag += direction * (further or period)
                whole, part = divmod(lag * width, 65536)
                weights = cubic(part / 65536)
                for n in range(max(piece - 1, 0) * hop, min((piece + 1) * hop, len(x))):
                    sample = sum(w * at(x, n + whole + j - 1) for j, w in enumerate(weights))
                    result[target, n] += share * (1 - abs(n + 0.5 - piece * hop) / hop) * sample
    return result


def pulses(white: np.ndarray, periods: list[int], width: int) -> np.ndarray:
    ticks, hop = 16 * len(periods), width // 16
    cycles = [period_at(periods, 4096 * tick + 2048) / 4096 for tick in range(ticks)]
    energies = (white.reshape(ticks, -1) ** 2).sum(axis=1) * (np.array(cycles) > 0)
    turned = np.array([2 * math.pi / cycle if cycle else 0 for cycle in cycles])
    phases = np.cumsum(turned) - turned / 2
    swings, totals = (
        np.convolve(series, np.hanning(41))[20:-20]
        for series in (energies * np.exp(1j * phases), energies)
    )
    result = np.zeros(ticks * hop)
    for tick, (cycle, swing) in enumerate(zip(cycles, swings, strict=True)):
        turns = (cmath.phase(swing) - phases[tick]) / (2 * math.pi)
        ahead = (turns - math.floor(turns + 0.5)) * cycle
        share = max(1 - abs(ahead) / min(cycle / 2, 1), 0) if cycle else 0
        size = share * math.sqrt(cycle * hop) * abs(swing) / (abs(swing) + 0.03 * totals[tick] + 1)
        whole, part = divmod((tick + 0.5 + ahead) * hop - 0.5, 1)
        for n, weight in enumerate(cubic(part), int(whole) - 1):
            if 0 <= n < len(result):
                result[n] += size * weight
    return result
