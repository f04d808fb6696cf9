"""A block's payload in each mode: "Payloads" in docs/format.md."""

import struct
from zlib import crc32

import numpy as np

from reference.background import read_background
from reference.channel import read_flat, read_shaped
from reference.container import LATER, Header, require
from reference.dictionary import read_ce, read_cr
from reference.model_file import Arrays
from reference.networks import Part
from reference.packet import Frames, read_packet
from reference.range_decoder import RangeDecoder
from reference.side import read_band_turns, read_dc, read_gains, read_splits, undo_band_turns


class PayloadReader:
    def __init__(self, header: Header, arrays: Arrays) -> None:
        self.mode, self.variant = header["mode"], header["variant"]
        if self.mode == "vbr" and header["version"] > 1 and self.variant >= 8:
            self.variant = 1
        self.is_new = header["version"] > 1
        self.channels, self.arrays = header["channels"], arrays
        if self.mode in ("ce", "cr"):
            self.k, self.max_split = arrays["dictionary.patterns"].shape[1], 0
        else:
            require(self.mode == "cbr" or self.variant <= 2, LATER)
            name = "packet" if self.mode == "cbr" else ["ear", "waveform", "ear"][self.variant]
            self.part = Part(arrays, name, header["rate"])
            if (self.mode, self.variant) == ("vbr", 2):
                self.part.keep_ultrasound(header["rate"])
            self.k, self.max_split = self.part.k, self.part.max_split
        require(header["block_length"] % self.k == 0, "a block is not a whole number of frames")

    def read(
        self, payload: bytes, length: int
    ) -> tuple[np.ndarray, list[int], list[int], list[float]]:
        """Spectra (channels, frames, k), each frame's split, the symbols, and each channel's DC."""
        frames, dc = -(-length // self.k), [0.0] * self.channels
        if self.mode in ("cr", "cbr"):
            if self.is_new:
                dc = list(struct.unpack_from(f"<{len(dc)}f", payload))
                payload = payload[4 * len(dc) :]
            read = self.read_cr if self.mode == "cr" else self.read_packets
            spectra, splits, symbols = read(payload, frames)
        else:
            spectra, splits, symbols = self.read_variable(payload, frames, dc)
        require(np.abs(spectra).max() < 2.0**100, "a coefficient is too large")
        require(np.abs(dc).max() < 2.0**100, "a DC is too large")
        return spectra, splits, symbols, dc

    def read_cr(self, payload: bytes, frames: int) -> Frames:
        spectra, symbols = read_cr(self.arrays, payload, self.channels, frames, self.variant)
        return spectra, [0] * frames, symbols

    def read_packets(self, payload: bytes, frames: int) -> Frames:
        require(self.variant % 8 == 0, "a packet is not a whole number of bytes")
        size = self.variant // 8
        require(len(payload) == frames * size, "the payload has the wrong size")
        spectra, splits, symbols = [], [], []
        for f in range(frames):
            packet = payload[f * size : (f + 1) * size]
            frame, split, its_symbols = read_packet(packet, self.part, self.channels)
            spectra.append(frame)
            splits += split
            symbols += its_symbols
        return np.concatenate(spectra, axis=1), splits, symbols

    def read_variable(self, payload: bytes, frames: int, dc: list[float]) -> Frames:
        decoder = RangeDecoder(payload)
        step = decoder.bits(13) - 5120
        gains = np.zeros((self.channels, frames, 1))
        for c in range(self.channels):
            gains[c, :, 0] = read_gains(decoder, frames, self.is_new)
            dc[c] = read_dc(decoder) if self.is_new else 0.0
        splits = read_splits(decoder, frames, self.max_split)
        turns = read_band_turns(decoder, self.channels, self.k, self.is_new)
        spectra = np.zeros((self.channels, frames, self.k))
        for c in range(self.channels):
            if self.is_new and decoder.bits(1):
                seed = crc32(payload) + c * frames * self.k
                spectra[c] += read_background(decoder, splits, self.k, seed)
            if decoder.bits(1):
                spectra[c] += self.read_channel(decoder, splits, step)
        undo_band_turns(spectra, splits, turns)
        return spectra * 2 ** (gains / 32), splits, decoder.symbols

    def read_channel(self, decoder: RangeDecoder, splits: list[int], step: int) -> np.ndarray:
        if self.mode == "ce":
            return read_ce(self.arrays, decoder, len(splits), step)[0]
        read = read_flat if self.variant == 1 else read_shaped
        return read(decoder, self.part, splits, step)
