"""Signals that no speech model has seen, and measures of what a codec does to them."""

import numpy as np

RATE = 16000


def sweep(length, rate, low, high):
    return np.sin(2 * np.pi * np.cumsum(np.linspace(low, high, length)) / rate)


def odd_signals(length=3 * RATE + 77):
    time = np.arange(length) / RATE
    rng = np.random.default_rng(0)
    clicks = np.zeros(length)
    clicks[1000::5000] = 0.9
    signals = {
        "dc": np.full(length, 0.25),
        "tone": 0.5 * np.sin(2 * np.pi * 1000 * time),
        "tone on dc": 0.6 + 0.01 * np.sin(2 * np.pi * 441 * time),
        "sweep": 0.5 * sweep(length, RATE, 20, 7990),
        "square": np.sign(np.sin(2 * np.pi * 110 * time + 0.1)),
        "nyquist": 0.5 * (-1.0) ** np.arange(length),
        "noise": rng.uniform(-1, 1, length),
        "clicks": clicks,
    }
    return {name: signal.astype(np.float32) for name, signal in signals.items()}


def kbps(data, samples, rate=RATE):
    return len(data) * 8 * rate / len(samples) / 1000


def band_energy(signal, rate, low, high):
    hertz = np.fft.rfftfreq(len(signal), 1 / rate)
    return np.sum(np.abs(np.fft.rfft(signal)[(hertz >= low) & (hertz < high)]) ** 2)
