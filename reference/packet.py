"""One frame of `cbr`: "Packet" in docs/format-networks.md."""

import numpy as np

from reference.channel import read_restored
from reference.networks import Part
from reference.range_decoder import RangeDecoder
from reference.side import read_splits, read_turns, undo_turns

Frames = tuple[np.ndarray, list[int], list[int]]  # spectra, splits, and the symbols that were read


def read_packet(packet: bytes, part: Part, channels: int) -> Frames:
    """Spectra (channels, 1, k), a list of one split, and the symbols."""
    decoder = RangeDecoder(packet)
    spectra = np.zeros((channels, 1, part.k))
    splits = read_splits(decoder, 1, part.max_split)
    g = decoder.bits(5)
    if g == 0:
        return spectra, splits, decoder.symbols
    octave = g - 24 if g < 31 else min(decoder.bits(8) - 128, 48)
    step = 64 * (decoder.symbol(step_table(8 * len(packet) // channels, part.k)) - 80)
    turns = read_turns(decoder, channels, 5)
    for c in range(channels):
        if channels == 1 or decoder.bits(1):
            spectra[c] = read_restored(decoder, decoder, part, splits, step)
    undo_turns(spectra, turns)
    return spectra * 2.0**octave, splits, decoder.symbols


def step_table(bits_per_channel: int, k: int) -> list[int]:
    usual = -8 - (4 * bits_per_channel) // min(k, 480)
    c = [2**40 // (40 + (j - 80 - usual) ** 2) ** 2 + 1 for j in range(128)]
    return [j + sum(c[:j]) * (2**24 - 128) // sum(c) for j in range(129)]
