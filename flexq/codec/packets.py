"""Live coding: one frame to a packet, all packets of one size, and no container."""

from contextlib import suppress
from functools import partial
from typing import Any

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


class _PacketFormat:
    """What both ends must agree on, since packets carry none of it.

    `peak` is full scale. No decoded sample exceeds it, whatever a packet holds.
    `format` 1 is that of flexq 0.1.0, which has older models for `cbr` and never sends a DC.

    Attributes:
        frame_length: Samples per channel in a packet.
        packet_size: Bytes in a packet: the most that `bitrate` kb/s allows.
        delay: The algorithmic delay from encoder input to decoder output, in samples.
    """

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
        self._peak = float(np.float32(peak))
        settings = Settings(mode=mode, **options)
        if mode not in FIXED_RATE_MODES:
            raise UsageError(f"packets need mode cbr or cr, not {mode}")
        if format not in (1, 2):
            raise UsageError(f"packets are of format 1 or 2, not {format!r}")
        self.rate, self.channels = rate, channels = check_layout(rate, channels)
        if model is None and (format, mode) == (1, "cbr"):
            model = built_in("speech16" if rate <= 16000 else "speech48")
        self.model = candidates(mode, rate)["speech"] if model is None else as_model(model)
        self.frame_length = k = fixed_frame_length(mode, self.model, rate)
        self.packet_size = int((settings.bits_per_second(mode, rate, channels) or 0) * k / rate / 8)
        scheme = partial(fixed_rate_scheme, mode, self.model, rate, channels)
        self._scheme = scheme(8 * self.packet_size, settings.criterion)
        self._after_dc = len(MARK) + DC_BYTES * channels
        self._smaller: FixedRateScheme | None = None  # for what follows the DC, if anything fits
        with suppress(LimitError):
            if format > 1:
                self._smaller = scheme(8 * (self.packet_size - self._after_dc), settings.criterion)
        self.delay = k + margin_after(k, self._scheme.max_split) + k // 2
        self._start()

    def _start(self) -> None:
        """Get ready for a new stream."""
        raise NotImplementedError


class PacketEncoder(_PacketFormat):
    """Turns chunks of samples into packets that each parse alone."""

    def _start(self) -> None:
        layout = self.channels, self.frame_length, self._scheme.max_split
        self._framer = Framer(*layout, follows_dc=self._smaller is not None)
        self._memory = np.zeros(1)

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
        return list(map(self._packet, self._framer.push(samples)))

    def finish(self) -> list[bytes]:
        """Return the last packets, padded with silence, and start afresh."""
        packets = list(map(self._packet, self._framer.finish()))
        self._start()
        return packets

    def _packet(self, frame: Frame) -> bytes:
        spectra, split, carries_dc = frame
        packet = MARK if carries_dc else self._scheme.encode(spectra, split, self._memory)
        if self._smaller is not None and packet.startswith(MARK):  # even if only by chance
            dc = self._framer.dc.astype("<f4").tobytes()
            return MARK + dc + self._smaller.encode(spectra, split, self._memory)
        return packet


class PacketDecoder(_PacketFormat):
    """Turns packets back into samples, and conceals those that are lost or senseless."""

    def _start(self) -> None:
        self._stitcher = Stitcher(self.rate, self.channels, self.frame_length, peak=self._peak)
        self._dc, self._tables = np.zeros(self.channels, np.float32), mlt.tables(self.frame_length)

    def push(self, packet: bytes | None) -> np.ndarray:
        """Take the next packet, or None if it was lost, and return the samples that are ready."""
        if not isinstance(packet, _PACKET):
            raise UsageError(f"a packet is bytes, not {type(packet).__name__}")
        if packet is not None and len(packet) != self.packet_size:
            raise StreamError(
                f"a packet has {len(packet)} bytes; these settings give {self.packet_size}"
            )
        segment = None if packet is None else self._segment(bytes(packet))
        segment = segment or self._stitcher.conceal(self.frame_length)
        return self._shaped(self._stitcher.join(segment))

    def finish(self) -> np.ndarray:
        """Return the last half frame, and start afresh."""
        samples = self._shaped(self._stitcher.finish())
        self._start()
        return samples

    def _segment(self, packet: bytes) -> Segment | None:
        """What a packet holds, or None if no audio within the peak could give it."""
        scheme, dc = self._scheme, self._dc
        if self._smaller is not None and packet.startswith(MARK):
            dc = np.frombuffer(packet[len(MARK) : self._after_dc], "<f4").copy()
            scheme, packet = self._smaller, packet[self._after_dc :]
        spectra, splits = scheme.decode(packet, 1)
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
