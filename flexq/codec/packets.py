"""Live coding: one frame to a packet, all packets of one size, and no container."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from flexq.codec.model.choice import candidates
from flexq.codec.model.file import ModelLike, as_model
from flexq.codec.modes.table import fixed_frame_length, fixed_rate_scheme
from flexq.codec.samples import as_samples, check_layout
from flexq.codec.settings import FIXED_RATE_MODES, Settings
from flexq.codec.transform import mlt
from flexq.codec.transform.span import Span, SpanCutter
from flexq.codec.transform.synthesis import Segment, Stitcher
from flexq.errors import StreamError, UsageError


class _PacketFormat:
    """What both ends must agree on, since packets carry none of it.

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
        **options: Any,
    ) -> None:
        settings = Settings(mode=mode, **options)
        if mode not in FIXED_RATE_MODES:
            raise UsageError(f"packets need mode cbr or cr, not {mode}")
        self.rate, self.channels = rate, channels = check_layout(rate, channels)
        self.model = candidates(mode, rate)["speech"] if model is None else as_model(model)
        self.frame_length = k = fixed_frame_length(mode, self.model, rate)
        self.packet_size = int((settings.bits_per_second(mode, rate, channels) or 0) * k / rate / 8)
        bits = 8 * self.packet_size
        self._scheme = fixed_rate_scheme(mode, self.model, rate, channels, bits, settings.criterion)
        self.delay = self._new_cutter().delay + k // 2
        self._start()

    def _new_cutter(self) -> SpanCutter:
        return SpanCutter(self.channels, self.frame_length, 1, live_split=self._scheme.max_split)

    def _start(self) -> None:
        """Get ready for a new stream."""
        raise NotImplementedError


class PacketEncoder(_PacketFormat):
    """Turns chunks of samples into packets that each parse alone."""

    def _start(self) -> None:
        self._cutter = self._new_cutter()

    def push(self, samples: Any) -> list[bytes]:
        """Take samples, (frames,) or (frames, channels), and return the packets that are ready."""
        return self._code(self._cutter.push(as_samples(samples, self.channels)))

    def finish(self) -> list[bytes]:
        """Return the last packets, padded with silence, and start afresh."""
        packets = self._code(self._cutter.finish())
        self._start()
        return packets

    def _code(self, spans: Iterable[Span]) -> list[bytes]:
        data = b"".join(self._scheme.encode(*span.transform()) for span in spans)
        return [data[at : at + self.packet_size] for at in range(0, len(data), self.packet_size)]


class PacketDecoder(_PacketFormat):
    """Turns packets back into samples, and conceals lost ones."""

    def _start(self) -> None:
        self._stitcher = Stitcher(self.rate, self.channels, self.frame_length)

    def push(self, packet: bytes | None) -> np.ndarray:
        """Take the next packet, or None if it was lost, and return the samples that are ready."""
        if packet is None:
            segment = self._stitcher.conceal(self.frame_length)
        elif not isinstance(packet, bytes | bytearray | memoryview):
            raise UsageError(f"a packet is bytes, not {type(packet).__name__}")
        elif len(packet) != self.packet_size:
            raise StreamError(
                f"a packet has {len(packet)} bytes; these settings give {self.packet_size}"
            )
        else:
            spectra, splits = self._scheme.decode(packet, 1)
            segment = Segment(mlt.cosine(spectra, splits)[:, 0], splits, self.frame_length)
        return self._shaped(self._stitcher.join(segment))

    def finish(self) -> np.ndarray:
        """Return the last half frame, and start afresh."""
        samples = self._shaped(self._stitcher.finish())
        self._start()
        return samples

    def _shaped(self, samples: np.ndarray) -> np.ndarray:
        return samples[:, 0] if self.channels == 1 else samples
