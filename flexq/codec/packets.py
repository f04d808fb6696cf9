"""Live coding: one frame to a packet, of the size that the bitrate gives, and no container.

Packets last 20 ms. A model with frames of 13 ms, briefly trained, cuts the delay to 27 ms, but at
16 kb/s it loses 0.27 in PESQ and falls behind Opus.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from flexq.codec.framer import Frame, Framer
from flexq.codec.model.choice import built_in, candidates
from flexq.codec.model.file import ModelLike, as_model
from flexq.codec.modes.table import fixed_frame_length, fixed_rate_scheme
from flexq.codec.pipeline import DC_BYTES
from flexq.codec.samples import MAX_SAMPLE, as_float, check_layout, shaped
from flexq.codec.schemes.interface import FixedRateScheme
from flexq.codec.settings import FIXED_RATE_MODES, Settings
from flexq.codec.transform import mlt, peaks
from flexq.codec.transform.channels import product
from flexq.codec.transform.span import margin_after
from flexq.codec.transform.synthesis import Segment, Stitcher
from flexq.errors import AudioError, LimitError, StreamError, UsageError
from flexq.jit import in_place

MARK = b"\xff\xdc\xf9\xb1"
"""A packet that starts with this carries the DC next, and then a smaller frame."""

_PACKET = bytes | bytearray | memoryview | None
_OVERS = 4  # samples up to this many times the peak are clipped, and larger ones refused
_SENSELESS = 1.5  # a frame whose root mean square is this many times the peak is corrupt
# Ends that disagree parse some packets by chance, so failures need not come in a row.
_MOST_FAILURES, _JUDGED = 10, 20


class _Schemes(NamedTuple):
    """What codes packets of one `size`."""

    size: int
    plain: FixedRateScheme
    after_dc: FixedRateScheme | None  # for what follows a DC, if anything fits


class _PacketFormat:
    """What both ends must agree on, since packets carry none of it. Only the bitrate may differ.

    `peak` is full scale. No decoded sample exceeds it, whatever a packet holds.
    The constructor compiles or loads the kernels, so that no packet waits for them.

    Attributes:
        frame_length: Samples per channel in a packet.
        packet_size: Bytes in a packet: the most that `bitrate` kb/s allows.
        delay: The algorithmic delay from encoder input to decoder output, in samples.
    """

    _FORMATS: ClassVar[tuple[int, ...]]
    _rehearsed: ClassVar[set[tuple[Any, ...]]] = set()

    def __init__(
        self,
        rate: int,
        channels: int = 1,
        *,
        mode: str = "cbr",
        model: ModelLike | None = None,
        peak: float = 1.0,
        format: int = 2,
        **options: Any,
    ) -> None:
        if not (isinstance(peak, int | float | np.number) and 0 < peak <= MAX_SAMPLE):
            raise UsageError(f"the peak must be a number above 0 and at most 2**40, not {peak!r}")
        self._peak, self._mode, self._format = float(np.float32(peak)), mode, format
        self._settings = Settings(mode=mode, **options)
        if mode not in FIXED_RATE_MODES:
            raise UsageError(f"packets need mode cbr or cr, not {mode}")
        if format not in self._FORMATS:
            raise UsageError(
                f"no format {format!r} here: packets are sent in format 2, "
                "and only a PacketDecoder also takes format 1"
            )
        self.rate, self.channels = rate, channels = check_layout(rate, channels)
        if model is None and (format, mode) == (1, "cbr"):
            model = built_in("speech16" if rate <= 16000 else "speech48")
        self.model = candidates(mode, rate)["speech"] if model is None else as_model(model)
        self.frame_length = k = fixed_frame_length(mode, self.model, rate)
        self._dc_end = len(MARK) + DC_BYTES * channels
        self.bitrate = self._settings.bitrate
        self.delay = k + margin_after(k, self._schemes.plain.max_split) + k // 2
        self._start()
        kind = type(self), mode, self.model.hash, rate, channels, self._settings.criterion
        if kind not in self._rehearsed:
            self._rehearse()
            self._rehearsed.add(kind)

    @property
    def bitrate(self) -> float:
        """In kb/s. Setting an encoder's changes its next packet, and the decoder follows."""
        return self._bitrate

    @bitrate.setter
    def bitrate(self, value: float | None) -> None:
        settings = replace(self._settings, bitrate=value)
        bits = settings.bits_per_second(self._mode, self.rate, self.channels) or 0
        self._schemes = self._schemes_for(int(bits * self.frame_length / self.rate / 8))
        self._bitrate, self.packet_size = bits / 1000, self._schemes.size

    def _schemes_for(self, size: int) -> _Schemes:
        scheme = partial(fixed_rate_scheme, self._mode, self.model, self.rate, self.channels)
        plain, after_dc = scheme(8 * size, self._settings.criterion), None
        with suppress(LimitError):
            if self._format > 1:
                after_dc = scheme(8 * (size - self._dc_end), self._settings.criterion)
        return _Schemes(size, plain, after_dc)

    def _start(self) -> None:
        """Get ready for a new stream."""
        raise NotImplementedError

    def _rehearse(self) -> None:
        """Run and finish a short stream that reaches every kernel."""
        raise NotImplementedError


class PacketEncoder(_PacketFormat):
    """Turns chunks of samples into packets that each parse alone."""

    _FORMATS = (2,)

    def _start(self) -> None:
        self._framer = Framer(self.channels, self.frame_length, self._schemes.plain.max_split)
        self._memory = np.zeros(1)

    def _rehearse(self) -> None:
        ramp = np.linspace(-self._peak, self._peak, self.delay * self.channels, dtype=np.float32)
        self.push(ramp.reshape(-1, self.channels))
        self.finish()

    def push(self, samples: Any) -> list[bytes]:
        """Take samples, (frames,) or (frames, channels), and return the packets that are ready."""
        samples = shaped(samples, self.channels)
        if samples.dtype != np.float32:
            samples = as_float(samples)
        if not (highest := peaks.of_all(samples)) <= self._peak:
            samples = np.clip(as_float(samples), -self._peak, self._peak)  # which refuses a NaN
            if highest > _OVERS * self._peak:
                raise AudioError(
                    f"the samples reach {highest:.3g}, and full scale is {self._peak:g}; "
                    "scale them, or give both ends a higher peak="
                )
        return self._packets(self._framer.push(samples))

    def finish(self) -> list[bytes]:
        """Return the last packets, padded with silence, and start afresh."""
        if self._mode == "cbr":
            self._framer.fade_out()
        packets = self._packets(self._framer.finish())
        self._start()
        return packets

    def _packets(self, frames: Iterator[Frame]) -> list[bytes]:
        (_, plain, after_dc), packets = self._schemes, []
        self._framer.follows_dc, self._framer.keenness = after_dc is not None, plain.keenness
        for spectra, split, carries_dc in frames:
            packet = MARK if carries_dc else plain.encode(spectra, split, self._memory)
            if after_dc is not None and packet.startswith(MARK):  # even if only by chance
                dc = self._framer.dc.astype("<f4").tobytes()
                packet = MARK + dc + after_dc.encode(spectra, split, self._memory)
            packets.append(packet)
        return packets


class PacketDecoder(_PacketFormat):
    """Turns packets of any size back into samples, and conceals those that are lost or senseless.

    `format` 1 is that of flexq 0.1.0, which has older models for `cbr` and never sends a DC.
    """

    _FORMATS = (1, 2)

    def _start(self) -> None:
        self._stitcher = Stitcher(self.rate, self.channels, self.frame_length, peak=self._peak)
        self._dc, self._tables = np.zeros(self.channels, np.float32), mlt.tables(self.frame_length)
        self._failures: deque[bool] = deque(maxlen=_JUDGED)

    def _rehearse(self) -> None:
        for packet in bytes(self.packet_size), None, bytes(self.packet_size):
            self.push(packet)
        self.finish()

    def push(self, packet: bytes | None) -> np.ndarray:
        """Take the next packet, or None if it was lost, and return the samples that are ready.

        Raises StreamError for a packet that makes no sense, if most of those before it made none.
        """
        if not isinstance(packet, _PACKET):
            raise UsageError(f"a packet is bytes, not {type(packet).__name__}")
        segment = None
        if packet is not None:
            segment = self._segment(bytes(packet))
            self._failures.append(segment is None)
            if segment is None and sum(self._failures) >= _MOST_FAILURES:
                raise StreamError(
                    f"{sum(self._failures)} of the last {len(self._failures)} packets make no "
                    "sense: give both ends the same rate, channels, mode, model, peak and format"
                )
        segment = segment or self._stitcher.conceal(self.frame_length)
        return self._shaped(self._stitcher.join(segment))

    def finish(self) -> np.ndarray:
        """Return the last half frame, and start afresh."""
        samples = self._shaped(self._stitcher.finish())
        self._start()
        return samples

    def _segment(self, packet: bytes) -> Segment | None:
        """What a packet holds, or None if it does not parse, or is too loud for the peak."""
        if len(packet) != self._schemes.size:
            try:
                self._schemes = self._schemes_for(len(packet))
            except LimitError as error:
                raise StreamError(f"a packet has {len(packet)} bytes, but {error}") from error
        (_, scheme, after_dc), dc = self._schemes, self._dc
        if after_dc is not None and packet.startswith(MARK):
            dc = np.frombuffer(packet[len(MARK) : self._dc_end], "<f4").copy()
            scheme, packet = after_dc, packet[self._dc_end :]
        if (frame := scheme.decode_packet(packet)) is None:
            return None
        spectra, splits = frame
        if not _synthesize(spectra, splits, dc, self._peak, self._tables):
            return None
        self._dc = dc
        return Segment(spectra[:, 0], splits, self.frame_length, dc)

    def _shaped(self, samples: np.ndarray) -> np.ndarray:
        return samples[:, 0] if self.channels == 1 else samples


@in_place
def _synthesize(
    spectra: np.ndarray, splits: np.ndarray, dc: np.ndarray, peak: float, tables: np.ndarray
) -> bool:
    """Transform a frame (channels, 1, k) in place, or return False if it is senseless."""
    flat = spectra.reshape(-1)
    if not peaks.of_row(flat) < np.inf:
        return False
    for at in range(len(spectra)):
        limit = spectra.shape[2] * (_SENSELESS * peak + abs(dc[at])) ** 2
        if not (abs(dc[at]) <= peak and product(spectra[at], spectra[at]) <= limit):
            return False
    mlt.cosine_frames(flat, flat, splits, tables)
    return True
