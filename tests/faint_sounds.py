"""Steady sounds that are not hiss, and kinds of hiss. Each takes a length and a sample rate."""

from functools import partial

import numpy as np


def at_level(sound, decibels):
    return sound / np.sqrt(np.mean(sound**2)) * 10 ** (decibels / 20)


def shaped_noise(length, rate, gain=np.ones_like, seed=0):
    """Gaussian noise whose amplitude is `gain` of the frequency."""
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(length))
    return np.fft.irfft(spectrum * gain(np.fft.rfftfreq(length, 1 / rate) + 0.1), length)


def glide(length, rate, start, stop=None):
    return np.sin(2 * np.pi * np.cumsum(np.linspace(start, stop or start, length)) / rate)


def harmonics(length, rate, pitch, wobble=0.0):
    """A sawtooth up to 3.6 kHz, whose pitch strays by the share `wobble`."""
    turns = np.cumsum(pitch * (1 + wobble * np.sin(np.arange(length) * 9 / rate))) / rate
    table = np.fft.irfft(np.append(0, 1j / np.arange(1, 3600 // pitch)), 4096)
    return np.interp(turns % 1 * 4096, np.arange(4096), table)


def fax_bits(length, rate):
    return np.random.default_rng(1).integers(0, 2, length * 300 // rate + 1)


def fax(length, rate):
    """V.21: 300 baud, on 1,650 and 1,850 Hz."""
    hertz = 1850 - 200 * fax_bits(length, rate)[np.arange(length) * 300 // rate]
    return np.sin(2 * np.pi * np.cumsum(hertz) / rate)


def qam(length, rate, baud=2400, carrier=1800, levels=4, excess=0.15):
    """`levels` squared points, with root-raised-cosine pulses."""
    count = length * baud // rate
    symbols = np.random.default_rng(2).integers(0, levels, (count, 2)) * 2 - (levels - 1)
    bins = np.arange(length) - carrier * length // rate
    slope = np.clip((np.abs(bins) / count - (1 - excess) / 2) / excess, 0, 1)
    spectrum = np.fft.fft(symbols @ [1, 1j])[bins % count] * np.cos(np.pi / 2 * slope)
    return np.fft.ifft(spectrum).real


def ofdm(length, rate):
    """Carriers across the whole telephone band, in symbols of 32 ms with a prefix of 8."""
    size, prefix = rate * 32 // 1000, rate * 8 // 1000
    points = 1j ** np.random.default_rng(3).integers(0, 4, (length // size + 1, 124))
    symbols = np.fft.irfft(points * (np.arange(124) > 2), size)
    return np.hstack([symbols[:, -prefix:], symbols]).ravel()[:length]


def dtmf(length, rate):
    keys = np.random.default_rng(4).integers(0, 4, (2, length))[:, np.arange(length) * 8 // rate]
    hertz = np.take([697, 770, 852, 941], keys[0]), np.take([1209, 1336, 1477, 1633], keys[1])
    tones = np.sin(2 * np.pi * np.cumsum(hertz, axis=1) / rate).sum(axis=0)
    return tones * (np.arange(length) * 16 // rate % 2)


def pulsing(length, rate, hertz, gain=np.ones_like):
    """Noise that swells so many times a second."""
    return shaped_noise(length, rate, gain, seed=5) * (1 + 0.6 * glide(length, rate, hertz))


def ticks(length, rate):
    return shaped_noise(length, rate, seed=6) * (np.arange(length) % (rate * 7 // 10) < rate // 500)


SOUNDS = {
    # name: (sound, its level in dB over the white noise that it lies in)
    "tone": (partial(glide, start=1000), -3),
    "faint tone": (partial(glide, start=2717), -18),
    "low tone": (partial(glide, start=120), -15),
    "slow sweep": (partial(glide, start=900, stop=1100), -15),
    "sweep": (partial(glide, start=500, stop=3500), -9),
    "fax": (fax, 0),
    "qam": (qam, 8),
    "wide qam": (partial(qam, baud=3200, carrier=1920, levels=16, excess=0.12), 25),
    "psk": (partial(qam, baud=1200, levels=2, excess=0.5), 0),
    "ofdm": (ofdm, 6),
    "dtmf": (dtmf, -12),
    "hum": (partial(harmonics, pitch=50), -6),
    "held note": (partial(harmonics, pitch=65), 20),
    "engine": (partial(harmonics, pitch=31, wobble=0.02), 15),
    "rotor": (partial(pulsing, hertz=23), 0),
    "insects": (partial(pulsing, hertz=90, gain=lambda f: np.exp(-(((f - 3200) / 300) ** 2))), 0),
    "ticks": (ticks, -17),
    "binary sequence": (lambda length, rate: np.sign(shaped_noise(length, rate, seed=2)), 15),
}

HISSES = {
    "white": shaped_noise,
    "pink": partial(shaped_noise, gain=lambda f: f**-0.5),
    "brown": partial(shaped_noise, gain=lambda f: 1 / (f + 5)),
    "blue": partial(shaped_noise, gain=np.sqrt),
    "cut off": partial(shaped_noise, gain=lambda f: f < 3333),
    "telephone": partial(shaped_noise, gain=lambda f: 1 / (1 + (300 / f) ** 8 + (f / 3400) ** 16)),
    "uniform": lambda length, rate, seed=0: np.random.default_rng(seed).uniform(-1, 1, length),
}
