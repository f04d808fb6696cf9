"""Test signals that no corpus of speech holds, so that the networks have met their like."""

import numpy as np


def synthetic(length: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A tone, sweep, square wave, noise or train of clicks: float32 (length,)."""
    start = np.exp(rng.uniform(np.log(0.003), np.log(0.48)))  # cycles a sample
    end = start if rng.random() < 0.6 else rng.uniform(0.003, 0.48)
    tone = np.sin(2 * np.pi * np.cumsum(np.linspace(start, end, length)))
    clicks = rng.standard_normal(length) * (rng.random(length) < rng.uniform(3, 60) / rate)
    signal = (tone, tone, np.sign(tone), rng.standard_normal(length), clicks)[rng.integers(5)]
    hiss = rng.standard_normal(length) * 10 ** rng.uniform(-5.5, -2) * rng.integers(2)
    return (signal + hiss).astype(np.float32)
