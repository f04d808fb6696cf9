"""Standing in for lost frames by continuing the last pitch period, fading out."""

import numpy as np

from flexq.codec.transform import mlt

HISTORY_SECONDS = 0.06
_PERIODS = (0.0025, 0.02)  # seconds
_MATCH_SECONDS = 0.01
_HALF_LIFE = 0.025  # seconds


def continuation(
    history: np.ndarray, held: np.ndarray, frames: int, k: int, rate: int
) -> np.ndarray:
    """Lapped, unsplit frames (channels, frames * k) that continue the audio.

    `history` (channels, n) is the finished audio, and `held` (channels, k / 2) is the lapped half
    frame that follows it and still lacks the lost frame's part.
    """
    half = k // 2
    length = (frames + 1) * k
    period = _period(history, held, k, rate)
    signal = _repeat(history, period, length)
    signal *= _gain(signal, held, k)
    signal[:, half:] *= np.exp2(np.arange(length - half, dtype=np.float32) / -(_HALF_LIFE * rate))
    signal[np.abs(signal) < 1e-30] = 0
    for channel in signal:
        mlt.lap(channel, half, k, np.zeros(frames + 1, np.int8), 0)
    return signal[:, half:-half].copy()


def _repeat(history: np.ndarray, period: int, length: int) -> np.ndarray:
    return np.tile(history[:, -period:], -(-length // period))[:, :length]


def _lapped_half(signal: np.ndarray, k: int) -> np.ndarray:
    """What `held` would be if the audio went on as `signal` (..., k or more)."""
    high, low = mlt.sine_window(k)
    return high[::-1] * signal[..., : k // 2] - low[::-1] * signal[..., k - 1 : k // 2 - 1 : -1]


def _gain(signal: np.ndarray, held: np.ndarray, k: int) -> float:
    """How much the audio has already faded, judging by `held`."""
    expected = np.square(_lapped_half(signal, k), dtype=np.float64).sum()
    return float(min(np.sqrt(np.square(held, dtype=np.float64).sum() / (expected + 1e-300)), 1.2))


def _period(history: np.ndarray, held: np.ndarray, k: int, rate: int) -> int:
    """The period whose repetition best fits both the end of `history` and `held`."""
    loudest = np.abs(history).sum(axis=1).argmax()
    past, end = history[loudest].astype(np.float64), history.shape[1]
    stride = max(rate // 16_000, 1)  # bounds the work at high rates
    shortest, longest = (int(seconds * rate) for seconds in _PERIODS)
    periods = np.arange(shortest, longest, stride)[:, None]
    back = np.arange(end - int(_MATCH_SECONDS * rate), end, stride)
    ahead = np.arange(0, k // 2, stride)
    high, low = (side[::-1][ahead] for side in mlt.sine_window(k))
    start = end - periods
    lapped = high * past[start + ahead % periods] - low * past[start + (k - 1 - ahead) % periods]
    guesses = np.concatenate([past[back - periods], lapped], axis=1)
    wanted = np.concatenate([past[back], held[loudest, ahead]])
    fit = np.einsum("pn,n->p", guesses, wanted) / np.sqrt(
        np.einsum("pn,pn->p", guesses, guesses) + 1e-300
    )
    return int(periods[fit.argmax(), 0])
