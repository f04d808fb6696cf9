"""Standing in for lost frames by continuing the last pitch period, fading out.

The frame on each side of a loss holds half of the numbers that describe its overlap with the lost
one. So at both ends the guess is bent, as smoothly as can be, until it agrees with that half.
"""

import math
from typing import NamedTuple

import numpy as np

from flexq.codec.transform import mlt

HISTORY_SECONDS = 0.06
_PERIODS = (0.0025, 0.02)  # seconds
_MATCH_SECONDS = 0.01
_FADE = (0, 0.02, 0.25), (0, -0.25, -12)  # seconds, and octaves of amplitude
_LIKENESS, _SMOOTH_HZ = 0.9, 570  # a bend is expected to repeat with the period, and to be dull
_ROUNDS = 24  # of conjugate gradients


class Guess(NamedTuple):
    """A made-up `signal` (channels, n) from half a frame before a boundary on, and its period."""

    signal: np.ndarray
    period: int


def continuation(history: np.ndarray, held: np.ndarray, overlap: int, rate: int) -> Guess:
    """How the audio might go on, until it has faded out.

    `history` (channels, n) is the finished audio, and `held` (channels, k / 2) is the half frame
    that follows it, whose `overlap` still lacks the lost frame's part.
    """
    half, period = held.shape[1], _period(history, held, overlap, rate)
    start = _repeat(history, period, 2 * half)
    start *= _gain(start, held, overlap)
    for channel, known in zip(start, held, strict=True):
        _bend(channel, slice(half), known, overlap, period, rate)
    octaves = np.interp(np.arange(_FADE[0][-1] * rate) / rate, *_FADE).astype(np.float32)
    rest = _repeat(np.hstack([history, start]), period, len(octaves)) * np.exp2(octaves)
    return Guess(np.hstack([start, rest]), period)


def frames_of(guess: Guess, overlap: int, frames: int, k: int) -> tuple[np.ndarray, Guess]:
    """The first lapped, unsplit frames (channels, frames * k) of a guess, and what is left."""
    half, length = k // 2, (frames + 1) * k
    whole = np.pad(guess.signal, ((0, 0), (0, max(length - guess.signal.shape[1], 0))))
    signal = whole[:, :length].copy()
    for channel in signal:
        mlt.lap_at(channel, half, overlap)
        mlt.lap(channel, half + k, k, np.zeros(frames, np.int8), 0)
    return signal[:, half:-half].copy(), Guess(whole[:, frames * k :], guess.period)


def ending(guess: Guess, following: np.ndarray, k: int, rate: int) -> np.ndarray:
    """The last half frame of a loss, lapped to suit the half of an overlap that is `following`."""
    signal, half, reach = guess.signal[:, :k].copy(), k // 2, following.shape[1]
    for channel, known in zip(signal[:, half - reach : half + reach], following, strict=True):
        _bend(channel, slice(reach, None), known, 2 * reach, guess.period, rate)
        mlt.lap_at(channel, reach, 2 * reach)
    return signal[:, :half]


def _bend(
    signal: np.ndarray, side: slice, known: np.ndarray, overlap: int, period: int, rate: int
) -> None:
    """Change `signal` (n,) so that, lapped at its middle, it has the `known` values on one `side`.

    Of all such changes, this is about the one that its own past predicts best.
    """
    taps = (1, math.exp(-2 * math.pi * _SMOOTH_HZ / rate)), (period, _LIKENESS)

    def slope(lapped: np.ndarray) -> np.ndarray:
        """That of the prediction's squared error, along the values that are free."""
        error = _lapped(lapped, overlap, undo=True)
        for view in error, error[::-1]:
            for lag, weight in taps:
                view[lag:] -= weight * view[:-lag]
        mlt.lap_at(error, len(error) // 2, overlap)
        error[side] = 0
        return error

    change = np.zeros_like(signal)
    change[side] = known - _lapped(signal, overlap)[side]
    size = max(float(np.abs(change).max()), 1e-30)
    change /= size
    direction = residual = -slope(change)
    for _ in range(_ROUNDS):
        if (energy := residual @ residual) < 1e-9:
            break
        curve = slope(direction)
        stride = energy / (direction @ curve)
        change += stride * direction
        residual = residual - stride * curve
        direction = residual + (residual @ residual) / energy * direction
    signal += size * _lapped(change, overlap, undo=True)


def _lapped(signal: np.ndarray, overlap: int, undo: bool = False) -> np.ndarray:
    result = signal.copy()
    mlt.lap_at(result, len(result) // 2, overlap, undo)
    return result


def _repeat(history: np.ndarray, period: int, length: int) -> np.ndarray:
    return np.tile(history[:, -period:], -(-length // period))[:, :length]


def _gain(signal: np.ndarray, held: np.ndarray, overlap: int) -> float:
    """How much the audio has already faded, judging by `held`."""
    halves = [_lapped(channel, overlap)[: held.shape[1]] for channel in signal]
    found, expected = (np.square(x, dtype=np.float64).sum() for x in (held, halves))
    return float(min(np.sqrt(found / (expected + 1e-300)), 1.2))


def _period(history: np.ndarray, held: np.ndarray, overlap: int, rate: int) -> int:
    """The period whose repetition best fits both the end of `history` and `held`."""
    loudest, half = np.abs(history).sum(axis=1).argmax(), held.shape[1]
    past, end = history[loudest].astype(np.float64), history.shape[1]
    stride = max(rate // 16_000, 1)  # bounds the work at high rates
    shortest, longest = (int(seconds * rate) for seconds in _PERIODS)
    periods = np.arange(shortest, longest, stride)[:, None]
    back = np.arange(end - int(_MATCH_SECONDS * rate), end, stride)
    ahead, window = np.arange(0, half, stride), np.repeat([[1.0], [0.0]], half, axis=1)
    window[:, : overlap // 2] = mlt.sine_window(overlap)
    high, low = window[:, ::-1][:, ahead]
    start, mirrored = end - periods, 2 * half - 1 - ahead
    lapped = high * past[start + ahead % periods] - low * past[start + mirrored % periods]
    guesses = np.concatenate([past[back - periods], lapped], axis=1)
    wanted = np.concatenate([past[back], held[loudest, ahead]])
    fit = np.einsum("pn,n->p", guesses, wanted) / np.sqrt(
        np.einsum("pn,pn->p", guesses, guesses) + 1e-300
    )
    return int(periods[fit.argmax(), 0])
