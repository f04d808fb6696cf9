"""The scheme of `cbr`: that for the ear, inside packets of one size that each parse alone.

A packet holds a gain, a step, a rotation, and each channel's envelope and indices. The encoder
looks for the finest step that fits, and spends what is left by lowering the price of a bit.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.learned import chain
from flexq.codec.learned.chain import Analysis, Chain
from flexq.codec.learned.offset import NO_OFFSET
from flexq.codec.learned.part import PACKET, Part
from flexq.codec.learned.texture.layout import BANDS
from flexq.codec.learned.texture.stage import Crop
from flexq.codec.model.file import Model
from flexq.codec.schemes import notches
from flexq.codec.schemes.aiming import aimed
from flexq.codec.schemes.ear import Ear
from flexq.codec.schemes.notches import COARSEST, FINEST, NOTCH
from flexq.codec.transform import packet_rotation, splitting
from flexq.codec.transform.channels import NEGLIGIBLE, product
from flexq.errors import LimitError
from flexq.jit import in_place, inline, kernel
from flexq.jit.pinned import Pinned
from flexq.quantization.constants import MAX_BITS_PER_SAMPLE

_GAIN_BITS, _ESCAPE_BITS = 5, 8
_SILENCE, _ESCAPE = 0, (1 << _GAIN_BITS) - 1
_GAIN_BIAS, _ESCAPE_BIAS = 24, 128
_BITS_PER_BAND, _BITS_PER_PACKET = 6, 16  # the least that an envelope reliably fits in
_FRUGAL_BITS_PER_BAND = 8.5  # with fewer, details take more than they give
_AIMING_BITS = 14  # for each band; smaller packets gain from the moves that aiming takes off
_KEENNESS = (14, 24), (1, 1.8)  # by bits for each band: small packets need the pitch of long frames
_TRIALS = 3  # once a packet fits
_SLACK = 0.05  # a packet this nearly full ends the search
_LEARNING = 0.25  # how much of a packet's surprise the next one expects
_NOTCH_IN_WEIGHT = 2.0  # octaves of the price of a bit that save as much as a notch
_READ_AHEAD = 64  # bits that a range decoder has taken before its first symbol
_WHOLE = Crop(0, 1, 0)


class _Layout(NamedTuple):
    """What packets of one size share."""

    bits: int
    max_split: int
    table: np.ndarray  # cumulative counts of the notches
    aims: bool  # see `aiming`


class Cbr:
    """A `FixedRateScheme`."""

    def __init__(self, model: Model, rate: int, channels: int, frame_bits: int) -> None:
        part = model.cached(Part, PACKET, rate)
        is_small = frame_bits < _FRUGAL_BITS_PER_BAND * channels * min(len(part.edges) - 1, BANDS)
        self._ear = ear = Ear(part, frugal=is_small)
        self._channels, self.frame_bits = channels, frame_bits
        self.frame_length = k = ear.frame_length
        self.max_split = ear.max_split
        bands = (len(part.edges) - 1) * channels
        self.keenness = float(np.interp(frame_bits / bands, *_KEENNESS))
        least = _BITS_PER_PACKET + _BITS_PER_BAND * bands
        most = (MAX_BITS_PER_SAMPLE + 1) * k * channels
        if frame_bits % 8 or not least <= frame_bits <= most:
            low, high = (
                bits * rate / k / 1000 for bits in (least + -least % 8, most - k * channels)
            )
            raise LimitError(f"mode cbr takes from {low:.1f} to {high:.0f} kb/s for this audio")
        table, aims = notches.table(frame_bits // channels, k), frame_bits >= _AIMING_BITS * bands
        self._layout = _Layout(frame_bits, ear.max_split, table, aims)

    def encode(self, spectra: np.ndarray, splits: np.ndarray, memory: np.ndarray) -> bytes:
        """One packet for each frame of spectra (channels, frames, k)."""
        packets = []
        for at in range(len(splits)):
            encoder = _pack(spectra[:, at : at + 1].copy(), splits, at, memory, self._packing)
            packets.append(rc.finish(encoder).ljust(self.frame_bits // 8, b"\0"))
        return b"".join(packets)

    def decode(self, payload: bytes, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `encode`."""
        size = self.frame_bits // 8
        spectra = np.zeros((self._channels, frames, self.frame_length), np.float32)
        splits = np.zeros(frames, np.int8)
        for at in range(frames):
            decoder = rc.decoder(payload[at * size : (at + 1) * size])
            _unpack(decoder, spectra, splits, at, self._unpacking)
        return spectra, splits

    def turns(self, packet: bytes) -> np.ndarray:
        """How a packet's channels are rotated, as in `packet_rotation`."""
        turns = np.zeros((self._channels, 2), np.int64)
        _get_turns(rc.decoder(packet), self.max_split, self._layout.table, turns)
        return turns

    def decode_packet(self, packet: bytes) -> tuple[np.ndarray, np.ndarray] | None:
        """`decode` for one frame, or None if its symbols do not end where its bytes do."""
        spectra = np.zeros((self._channels, 1, self.frame_length), np.float32)
        splits, decoder = np.zeros(1, np.int8), rc.decoder(packet)
        bits = _unpack(decoder, spectra, splits, 0, self._unpacking)
        parsed = math.ceil((bits - _READ_AHEAD) / 8)
        return (spectra, splits) if len(packet.rstrip(b"\0")) <= parsed <= len(packet) else None

    @cached_property
    def _packing(self) -> Pinned:
        return Pinned(
            (rc.encoder(self.frame_bits), self._layout, self._ear.chain, self._ear.search)
        )

    @cached_property
    def _unpacking(self) -> Pinned:
        return Pinned((self._layout, self._ear.chain, self._ear.restorer))


@in_place
def gain_octave(spectra: np.ndarray) -> int:
    """log2 of the root mean square of a frame (channels, 1, k), rounded."""
    energy = 0.0
    for channel in spectra:
        energy += product(channel, channel) / spectra.size
    return max(round(math.log2(energy) / 2), -120) if energy else 0


@kernel
def _pack(
    spectra: np.ndarray, splits: np.ndarray, frame: int, memory: np.ndarray, packing: Any
) -> np.ndarray:
    """An encoder that holds the `spectra` (channels, 1, k) of one frame, which it uses up."""
    (blank, layout, stages, search), split = packing.value, splits[frame : frame + 1]
    octave, flat = gain_octave(spectra), spectra.ravel()
    scale = np.float32(2.0**-octave)
    for at in range(len(flat)):
        flat[at] *= scale
    turns, least = packet_rotation.gather(spectra, split), NEGLIGIBLE * len(flat)
    used = [at for at in range(len(spectra)) if product(spectra[at], spectra[at]) > least]
    analyses = [chain.analyse(spectra[at], split, NO_OFFSET, stages, search) for at in used]
    start = blank.copy()
    splitting.code(start, False, split, layout.max_split)
    while used:
        fits, encoder = _search(start, octave, turns, used, analyses, memory, layout, stages)
        if fits:
            return encoder
        used.pop()  # not even the envelopes fit
    rc.put_bits(start, _SILENCE, _GAIN_BITS)  # which still says how its neighbours overlap it
    return start


@kernel
def _search(
    start: np.ndarray,
    octave: int,
    turns: np.ndarray,
    used: list[int],
    analyses: list[Analysis],
    memory: np.ndarray,
    layout: _Layout,
    stages: Chain,
) -> tuple[bool, np.ndarray]:
    """Whether anything fits, and the fullest packet of the channels `used` that a few trials find.

    `memory` follows the log of real over expected bits from packet to packet.
    """
    limit, edges = layout.bits - 0.01, stages.envelope.edges
    energies = np.empty((len(used), len(edges) - 1), np.float32)
    for at, band in np.ndindex(energies.shape):
        energies[at, band] = analyses[at].energies[0, band]
    notch = notches.solve(energies, edges, (1 - _SLACK / 2) * limit / math.exp(memory[0]))
    if layout.aims:
        analyses = [aimed(each, round(notch) * NOTCH, stages, stages.texture) for each in analyses]
    best, best_notch, trials = start, np.inf, 0
    while best_notch == np.inf or trials < _TRIALS:
        encoder, whole, done = start.copy(), round(notch), 0
        _put_start(encoder, octave, whole, layout.table)
        packet_rotation.code(encoder, False, turns)
        # The fraction of the notch that the step cannot follow goes into the price of a bit.
        dearer = 2 ** (_NOTCH_IN_WEIGHT * (notch - whole))
        for at in range(len(turns)):
            is_used = done < len(used) and used[done] == at
            rc.put_bits(encoder, int(is_used), int(len(turns) > 1))
            if is_used:
                quantized = chain.quantize(analyses[done], whole * NOTCH, dearer, stages)
                chain.write(encoder, quantized, stages)
                chain.write_details(encoder, quantized.details, stages.texture)
                done += 1
        bits, trials = rc.bits_used(encoder), trials + 1
        ratio = bits / notches.expected_bits(energies, edges, notch)
        if bits <= limit and notch < best_notch:
            best, best_notch = encoder, notch
        if (1 - _SLACK) * limit < bits <= limit or notch == (COARSEST if bits > limit else FINEST):
            break
        caution = _SLACK / 2 * (2.0 ** max(trials - 2, 0) if best_notch == np.inf else 1)
        move = notches.solve(energies, edges, (1 - caution) * limit / ratio) - notch
        move = min(max(move, 0.1 * trials), 4 * trials) if bits > limit else max(move, -8)
        notch = min(notch + move, COARSEST)
    memory[0] += _LEARNING * (min(max(math.log(ratio), -0.5), 0.5) - memory[0])
    return best_notch < np.inf, best


@kernel
def _unpack(
    decoder: np.ndarray, spectra: np.ndarray, splits: np.ndarray, frame: int, unpacking: Any
) -> float:
    """Decode a packet into one frame of `splits` and of zeroed `spectra`. Returns the bits read."""
    layout, stages, restorer = unpacking.value
    split, turns = splits[frame : frame + 1], np.empty((len(spectra), 2), np.int64)
    splitting.code(decoder, True, split, layout.max_split)
    gain, notch = _get_start(decoder, layout.table)
    if not gain:
        return rc.bits_used(decoder)
    packet_rotation.code(decoder, True, turns)
    step = notch * NOTCH
    for channel in spectra:
        if len(spectra) == 1 or rc.get_bits(decoder, 1):
            row = chain.read((decoder, decoder), split, step, _WHOLE, False, stages, restorer)
            for at in range(row.shape[1]):
                channel[frame, at] = row[0, at] * np.float32(gain)
    packet_rotation.undo(spectra, frame, split, turns)
    return rc.bits_used(decoder)


@kernel
def _get_turns(decoder: np.ndarray, max_split: int, table: np.ndarray, turns: np.ndarray) -> None:
    splitting.code(decoder, True, np.zeros(1, np.int8), max_split)
    if _get_start(decoder, table)[0]:
        packet_rotation.code(decoder, True, turns)


@inline
def _put_start(encoder: np.ndarray, octave: int, notch: int, table: np.ndarray) -> None:
    is_usual = _SILENCE < octave + _GAIN_BIAS < _ESCAPE
    rc.put_bits(encoder, octave + _GAIN_BIAS if is_usual else _ESCAPE, _GAIN_BITS)
    rc.put_bits(encoder, octave + _ESCAPE_BIAS, 0 if is_usual else _ESCAPE_BITS)
    rc.put_symbol(encoder, table, notch - FINEST)


@inline
def _get_start(decoder: np.ndarray, table: np.ndarray) -> tuple[float, int]:
    """The gain, which is 0 for silence, and the step in notches."""
    code = rc.get_bits(decoder, _GAIN_BITS)
    if code == _SILENCE:
        return 0.0, 0
    octave = code - _GAIN_BIAS
    if code == _ESCAPE:
        octave = min(rc.get_bits(decoder, _ESCAPE_BITS) - _ESCAPE_BIAS, 48)
    return 2.0**octave, rc.get_symbol(decoder, table) + FINEST
