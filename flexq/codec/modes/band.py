"""Mode `band`: an SNR in every band at every moment. `codec/banded` has its tools.

Each channel of a block is fitted on its own. Where that fails, or exact samples would take fewer
bytes, the channel is coded losslessly, so the guarantee never has to be refused.

A block waits for the error at the end of the one before, as some tiles hold both. It does nearly
all its work before it waits, so threads still help.
"""

from functools import lru_cache

import numpy as np

from flexq.bitstream.fields import Cursor, varint
from flexq.bitstream.header import Header
from flexq.codec.banded.fit import Fit, written
from flexq.codec.banded.frames import Frames
from flexq.codec.banded.tiles import HOPS_PER_SECOND, Tiles
from flexq.codec.modes import lossless
from flexq.codec.samples import as_float, float_type, to_grid
from flexq.codec.transform.span import Span, SpanCutter
from flexq.errors import StreamError

_LARGEST = 2.0**100  # no encoder writes a sample near this
# Lossless coding may be smaller with this share of the coefficients at the floor, or so few values.
_NEARLY_EXACT, _FEW_VALUES = 0.5, 256


class Band:
    """A `Mode` whose blocks are a whole number of the tiles' seconds. `snr` may be infinite."""

    def __init__(self, header: Header, snr: float = 0) -> None:
        self.header, self._snr = header, snr
        self._tiles, self._frames = _layout(header.rate)

    def admit(self, samples: np.ndarray) -> np.ndarray:
        """Floats, rounded to the stream's format."""
        return to_grid(as_float(samples, float_type(self.header)), self.header.sample_format)

    def cutter(self) -> SpanCutter:
        """Spans of one block, with half a second on each side. The last may reach into a second."""
        second = HOPS_PER_SECOND * self._tiles.hop
        return SpanCutter(self.header.channels, second, self.header.block_length // second)

    def encode(self, span: Span, budget: float | None) -> list[bytes]:
        """The payloads of a span. Most of the work is done before it waits for the span before."""
        starts = range(0, span.length, self.header.block_length)
        blocks = [[self._fit(span, row, start) for row in span.samples] for start in starts]
        if (tails := span.relay.receive()) is None:
            tails = np.zeros((len(span.samples), self._tiles.margin))
        settled = [
            [self._settle(*fit, tail) for fit, tail in zip(block, tails, strict=True)]
            for block in blocks
        ]
        span.relay.send(tails)
        return [b"".join(map(self._channel_record, block)) for block in settled]

    def decode(self, payload: bytes, length: int, heard: range) -> np.ndarray:
        """All the samples (length, channels) of a block."""
        header, cursor = self.header, Cursor(payload)
        samples = np.empty((length, header.channels), float_type(header))
        for channel in samples.T:
            try:
                size, is_exact = divmod(cursor.varint(0, 2 * len(payload)), 2)
                data = cursor.take(size)
            except StreamError as error:
                raise StreamError("a block has the wrong size for its channels") from error
            if is_exact:
                decoded = lossless.read(header, data, length, 1)[:, 0]
            else:
                decoded = self._frames.synthesize(self._frames.read(data, length), length)
            with np.errstate(invalid="ignore"):
                if not np.abs(decoded).max() < _LARGEST:
                    raise StreamError("a block decodes to values that no encoder writes")
            channel[:] = written(decoded, header.sample_format)
        return samples

    def joiner(self) -> lossless.Abutting:
        """Blocks do not overlap."""
        return lossless.Abutting(self.header)

    def _fit(self, span: Span, row: np.ndarray, start: int) -> tuple[np.ndarray, Fit | bytes]:
        """A channel's samples in the block from `start` on, and its fit or its lossless payload."""
        length, margin = min(span.length - start, self.header.block_length), self._tiles.margin
        padded = row[span.k // 2 + start - margin :][: self._tiles.reach(length)]
        samples = padded[margin : margin + length, None]
        if samples.min() == samples.max() or self._snr == np.inf:
            return samples, lossless.write(self.header, samples)
        ends = span.is_first and not start, span.is_last and start + length == span.length
        fit = Fit(
            self._tiles, self._frames, padded.astype(np.float64), length, *ends,
            self._snr, self.header.sample_format,
        )  # fmt: skip
        if fit.at_floor > _NEARLY_EXACT or len(np.unique(samples)) <= _FEW_VALUES:
            exact = lossless.write(self.header, samples)
            if len(exact) <= len(self._frames.write(fit.quantized)):
                return samples, exact
        return samples, fit

    def _settle(self, samples: np.ndarray, fit: Fit | bytes, tail: np.ndarray) -> Fit | bytes:
        """The final coding of a channel. `tail` changes from that before the block to its own."""
        if isinstance(fit, Fit) and fit.settle(tail):
            tail[:] = fit.tail
            return fit
        tail[:] = 0
        return lossless.write(self.header, samples) if isinstance(fit, Fit) else fit

    def _channel_record(self, coding: Fit | bytes) -> bytes:
        data = self._frames.write(coding.quantized) if isinstance(coding, Fit) else coding
        return varint(2 * len(data) + isinstance(coding, bytes)) + data


@lru_cache(maxsize=4)
def _layout(rate: int) -> tuple[Tiles, Frames]:
    return Tiles(rate, with_moved=True), Frames(rate)
