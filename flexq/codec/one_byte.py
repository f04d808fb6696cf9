"""The codings of one byte a sample: µ-law and A-law, by ITU-T G.711, and unsigned 8-bit PCM."""

from functools import cache

import numpy as np

NEGATIVE_ZERO = -4
"""A 16-bit value that no code has. It stands for µ-law's second zero, which as a float is -0.0."""


@cache
def levels(coding: str) -> np.ndarray:
    """The 16-bit value of each byte."""
    if coding == "uint8":
        return (np.arange(-128, 128) << 8).astype(np.int16)
    codes = np.arange(256) ^ (0xFF if coding == "ulaw" else 0xD5)
    segment, step = codes >> 4 & 7, codes & 15
    if coding == "ulaw":
        size = ((8 * step + 132) << segment) - 132
    else:
        size = np.where(segment, (8 * step + 132) << segment, 16 * step + 8)
    return np.where(codes & 0x80, -size, size).astype(np.int16)


def to_floats(codes: np.ndarray, coding: str) -> np.ndarray:
    """Bytes as float32 at full scale 1. Different bytes give different bit patterns."""
    floats = levels(coding) / np.float32(32768)
    if coding == "ulaw":
        floats[0x7F] = -0.0
    return floats[codes]


def to_codes(samples: np.ndarray, coding: str) -> np.ndarray:
    """The inverse of `to_floats`. Any other sample gets the code of a value beside it."""
    return _codes(coding)[to_words(samples, coding).view(np.uint16)]


def to_words(samples: np.ndarray, coding: str) -> np.ndarray:
    """What `to_floats` gave, as int16 that tell every code apart."""
    words = (samples * 32768).astype(np.int16)
    if coding == "ulaw":
        words[np.signbit(samples) & (words == 0)] = NEGATIVE_ZERO
    return words


@cache
def _codes(coding: str) -> np.ndarray:
    """The code for each int16, in the order of their bit patterns."""
    words = to_words(to_floats(np.arange(256), coding), coding)
    order = np.argsort(words)
    places = np.searchsorted(words[order], np.arange(1 << 16, dtype=np.uint16).view(np.int16))
    return order[np.minimum(places, 255)].astype(np.uint8)
