"""The scheme of `cbr`: that for the ear, inside packets of one size that each parse alone.

A packet holds a gain, a step, a rotation, and each channel's envelope and indices. The encoder
looks for the finest step that fits, and spends what is left by lowering the price of a bit.
"""

import math
from collections.abc import Collection

import numpy as np
from numba import int64

from flexq.bitstream import range_coder as rc
from flexq.codec.learned.part import PACKET, Part
from flexq.codec.learned.texture.layout import BANDS
from flexq.codec.model.file import Model
from flexq.codec.modes.ear import Ear, EarAnalysis
from flexq.codec.transform import splitting
from flexq.codec.transform.channels import Rotation, carry_signal
from flexq.errors import LimitError
from flexq.jit import kernel
from flexq.quantization.constants import MAX_BITS_PER_SAMPLE, STEPS_PER_OCTAVE

_GAIN_BITS, _ESCAPE_BITS, _ANGLE_BITS = 5, 8, 5
_SILENCE, _ESCAPE = 0, (1 << _GAIN_BITS) - 1
_GAIN_BIAS, _ESCAPE_BIAS = 24, 128
NOTCH = STEPS_PER_OCTAVE // 4  # packets count the step in notches
_FINEST, _COARSEST = -80, 47
_BITS_PER_BAND, _BITS_PER_PACKET = 6, 16  # the least that an envelope reliably fits in
_FRUGAL_BITS_PER_BAND = 8.5  # with fewer, details take more than they give
_ROUGH_TRIALS, _TRIALS = 6, 2
_START_BITS = 11  # the usual cost of split, gain and step
_DETAIL_BITS, _PITCH_BITS = 12, 4  # and of a channel's details and pitch, less what that saves
_EXPECTED = 0.95  # real bits over those that the search expects
_SLOPE = 0.6  # bits that a notch saves for each nonzero index
_NEAR = 3  # notches; a rough trial this close is the last
_SLACK = 0.05  # a packet this nearly full ends the search
_NOTCH_IN_WEIGHT = 2.0  # octaves of the price of a bit that save as much as a notch


def gain_octave(spectra: np.ndarray) -> int:
    """log2 of the root mean square of a frame (channels, 1, k), rounded."""
    energy = float(np.square(spectra, dtype=np.float64).sum()) / spectra.size
    return max(round(math.log2(energy) / 2), -120) if energy else 0


def rough_notch(ear: Ear, analyses: Collection[EarAnalysis], bits: float) -> tuple[float, float]:
    """The notch that should take `bits`, and the bits that one notch saves there.

    It tries the trellis search without the context model, which is most of a real trial's time.
    """
    k = ear.frame_length
    extra = sum(_DETAIL_BITS + _PITCH_BITS * bool(a.codes[0]) for a in analyses if len(a.codes))
    notch = _within_range(_usual_notch(int(bits) // len(analyses), k))
    for _ in range(_ROUGH_TRIALS):
        encoder, expected, nonzero = rc.encoder(0), 0.0, 0
        for analysis in analyses:
            index_bits, count = ear.trial(encoder, analysis, round(notch) * NOTCH)
            expected += index_bits
            nonzero += count
        excess = _EXPECTED * expected + rc.bits_used(encoder) + _START_BITS + extra - bits
        slope = 4 + min(_SLOPE * nonzero, k * len(analyses) / 4)
        notch = _within_range(round(notch) + min(max(excess / slope, -8), 12))
        if abs(excess) < _NEAR * slope:
            break
    return notch, slope


def _usual_notch(bits: int, k: int) -> int:
    """Where `bits` for one channel usually put the step."""
    return -8 - 4 * bits // min(k, 480)


def _within_range(notch: float) -> float:
    return min(max(notch, _FINEST), _COARSEST)


class Cbr:
    """A `FixedRateScheme`."""

    def __init__(self, model: Model, rate: int, channels: int, frame_bits: int) -> None:
        part = model.cached(Part, PACKET, rate)
        is_small = frame_bits < _FRUGAL_BITS_PER_BAND * channels * min(len(part.edges) - 1, BANDS)
        self._ear = Ear(part, frugal=is_small)
        self._channels, self.frame_bits = channels, frame_bits
        self.frame_length = k = self._ear.frame_length
        self.max_split = self._ear.max_split
        least = _BITS_PER_PACKET + _BITS_PER_BAND * len(self._ear.widths) * channels
        most = (MAX_BITS_PER_SAMPLE + 1) * k * channels
        if frame_bits % 8 or not least <= frame_bits <= most:
            low, high = (
                bits * rate / k / 1000 for bits in (least + -least % 8, most - k * channels)
            )
            raise LimitError(f"mode cbr takes from {low:.1f} to {high:.0f} kb/s for this audio")
        self._notches = _notch_table(frame_bits // channels, k)

    def encode(self, spectra: np.ndarray, splits: np.ndarray) -> bytes:
        """One packet for each frame of spectra (channels, frames, k)."""
        frames = (slice(frame, frame + 1) for frame in range(len(splits)))
        packets = (self._pack(spectra[:, frame], splits[frame]) for frame in frames)
        return b"".join(packet.ljust(self.frame_bits // 8, b"\0") for packet in packets)

    def decode(self, payload: bytes, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `encode`."""
        size = self.frame_bits // 8
        spectra = np.zeros((self._channels, frames, self.frame_length), np.float32)
        splits = np.zeros(frames, np.int8)
        for at in range(frames):
            packet = payload[at * size : (at + 1) * size]
            self._unpack(packet, spectra[:, at : at + 1], splits[at : at + 1])
        return spectra, splits

    def _pack(self, spectra: np.ndarray, split: np.ndarray) -> bytes:
        octave = gain_octave(spectra)
        scaled = spectra * np.float32(2.0**-octave)
        rotation = Rotation.find(scaled, split, _ANGLE_BITS)
        rotated = rotation.apply(scaled)
        analyses = {
            at: self._ear.analyse_frames(rotated[at], split)
            for at, is_used in enumerate(carry_signal(rotated))
            if is_used
        }
        while analyses:
            if (packet := self._search(split, octave, rotation, analyses)) is not None:
                return packet
            analyses.popitem()  # not even the envelopes fit
        silence = rc.encoder(self.frame_bits)  # which still says how its neighbours overlap it
        splitting.code(silence, False, split, self.max_split)
        rc.put_bits(silence, _SILENCE, _GAIN_BITS)
        return rc.finish(silence)

    def _search(
        self, split: np.ndarray, octave: int, rotation: Rotation, analyses: dict[int, EarAnalysis]
    ) -> bytes | None:
        """The fullest packet that a few trials find, or None if nothing fits."""
        limit = self.frame_bits - 0.01
        notch, slope = rough_notch(self._ear, analyses.values(), limit)
        best, best_notch, trials = None, math.inf, 0
        while best is None or trials < _TRIALS:
            encoder = rc.encoder(self.frame_bits)
            splitting.code(encoder, False, split, self.max_split)
            _put_start(encoder, octave, round(notch), self._notches)
            rotation.write(encoder)
            self._write_channels(encoder, analyses, notch)
            spare = limit - rc.bits_used(encoder)
            trials += 1
            if spare >= 0 and notch < best_notch:
                best, best_notch = encoder, notch
            if 0 <= spare < _SLACK * limit or notch == (_COARSEST if spare < 0 else _FINEST):
                break
            caution = _SLACK * limit / 2 * (2 ** max(trials - 2, 0) if best is None else 1)
            notch = _within_range(notch + (caution - spare) / slope)
        return None if best is None else rc.finish(best)

    def _write_channels(
        self, encoder: np.ndarray, analyses: dict[int, EarAnalysis], notch: float
    ) -> None:
        """The fraction of `notch` that the step cannot follow goes into the price of a bit."""
        dearer = 2 ** (_NOTCH_IN_WEIGHT * (notch - round(notch)))
        for at in range(self._channels):
            if self._channels > 1:
                rc.put_bits(encoder, int(at in analyses), 1)
            if at in analyses:
                quantized = self._ear.quantize(analyses[at], round(notch) * NOTCH, dearer)
                self._ear.write_frames(encoder, quantized)

    def _unpack(self, packet: bytes, spectra: np.ndarray, split: np.ndarray) -> None:
        decoder = rc.decoder(packet)
        splitting.code(decoder, True, split, self.max_split)
        gain, notch = _get_start(decoder, self._notches)
        if not gain:
            return
        rotation = Rotation.read(decoder, self._channels, _ANGLE_BITS)
        for channel in spectra:
            if self._channels == 1 or rc.get_bits(decoder, 1):
                channel[:] = self._ear.read_frames(decoder, split, notch * NOTCH)
        np.multiply(rotation.apply(spectra, undo=True), gain, out=spectra)


def _notch_table(bits: int, k: int) -> np.ndarray:
    """Cumulative counts of the notches, which peak where `bits` a channel usually put them."""
    usual = _usual_notch(bits, k)
    counts = np.array(
        [(1 << 40) // (40 + (at - usual) ** 2) ** 2 + 1 for at in range(_FINEST, _COARSEST + 1)]
    )
    spare = rc.TOTAL - len(counts)
    return np.append(0, np.cumsum(counts) * spare // counts.sum()) + np.arange(len(counts) + 1)


@kernel
def _put_start(encoder: np.ndarray, octave: int, notch: int, notches: np.ndarray) -> None:
    is_usual = _SILENCE < octave + _GAIN_BIAS < _ESCAPE
    rc.put_bits(encoder, octave + _GAIN_BIAS if is_usual else _ESCAPE, int64(_GAIN_BITS))
    rc.put_bits(encoder, octave + _ESCAPE_BIAS, 0 if is_usual else _ESCAPE_BITS)
    rc.put_symbol(encoder, notches, notch - _FINEST)


@kernel
def _get_start(decoder: np.ndarray, notches: np.ndarray) -> tuple[float, int]:
    """The gain, which is 0 for silence, and the step in notches."""
    code = rc.get_bits(decoder, int64(_GAIN_BITS))
    if code == _SILENCE:
        return 0.0, 0
    octave = code - _GAIN_BIAS
    if code == _ESCAPE:
        octave = min(rc.get_bits(decoder, int64(_ESCAPE_BITS)) - _ESCAPE_BIAS, 48)
    return 2.0**octave, rc.get_symbol(decoder, notches) + _FINEST
