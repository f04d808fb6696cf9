"""The streaming encoder. Whole files and the command line run through it too."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from flexq.bitstream.header import SAMPLE_FORMATS, Header
from flexq.bitstream.metadata import Metadata
from flexq.codec import modes
from flexq.codec.model import Model, ModelLike, as_model
from flexq.codec.plan import SPAN_SAMPLES, Plan
from flexq.codec.samples import as_samples, check_layout, to_grid
from flexq.codec.settings import FIXED_RATE_MODES, Settings
from flexq.codec.span import Span
from flexq.codec.threads import OrderedWork, check_jobs
from flexq.errors import LimitError, UsageError

MAX_WORKING_SAMPLES = 4 * SPAN_SAMPLES  # over all threads
LISTENING_SECONDS = 4  # what the choice between built-in models looks at
RATE_TOLERANCE = 0.02
SHORTEST_HELD = 3  # seconds; a shorter file may take the bytes of one this long
_MOST_SAVED = 3  # how many times its own budget a span may take from silence before it
_SILENT_BLOCK = 20  # bytes


class Encoder:
    """Turns chunks of samples into a .fxq stream. The bytes do not depend on the chunks' sizes.

    Args:
        rate: Sample rate in Hz, from 1,000 to 384,000.
        channels: From 1 to 8.
        bitrate: kb/s of the whole stream.
        snr: A floor in dB on each channel's SNR, instead of a bitrate.
        mode: "vbr", "cbr", "ce" or "cr".
        criterion: How `ce` and `cr` select pattern and gain.
        model: A `Model` or its path. By default a built-in one is picked from the audio.
        sample_format: What the stream decodes to. Samples are rounded to it first.
        metadata: Tags, channel layout and recorder chunks to carry.
        jobs: Threads. More of them delay the output but do not change it.
    """

    def __init__(
        self,
        rate: int,
        channels: int = 1,
        *,
        bitrate: float | None = None,
        snr: float | None = None,
        mode: str | None = None,
        criterion: str | None = None,
        model: ModelLike | None = None,
        sample_format: str = "float32",
        metadata: Metadata | None = None,
        jobs: int = 1,
    ) -> None:
        settings = Settings(bitrate, snr, mode, criterion)
        self.rate, self.channels = check_layout(rate, channels)
        if sample_format not in SAMPLE_FORMATS:
            raise UsageError(
                f"unknown sample format {sample_format!r}: choose from {', '.join(SAMPLE_FORMATS)}"
            )
        if not isinstance(metadata, Metadata | None):
            raise UsageError(f"metadata must be a flexq.Metadata, not {type(metadata).__name__}")
        given = None if model is None else as_model(model)
        mode = modes.choose_mode(settings, given)
        layout = Header(
            mode, self.rate, self.channels, sample_format, b"", 0, 0, metadata or Metadata()
        )
        models = [given] if given else modes.candidates(mode, self.rate)
        self._choices = [Plan(layout, settings, choice) for choice in models]
        self._listening = 0 if len(models) == 1 else LISTENING_SECONDS * self.rate
        self._heard: list[np.ndarray] = []
        self._heard_length = 0
        self._use(self._choices[0])
        jobs = min(
            check_jobs(jobs), MAX_WORKING_SAMPLES // (self._cutter.delay * self.channels) or 1
        )
        self._work: OrderedWork[tuple[int, list[bytes]]] = OrderedWork(jobs, jobs)
        self._length = self._size = 0
        self._is_finished = False
        self.delay: int = max(self._listening, *(plan.cutter().delay for plan in self._choices))
        """The most samples that the encoder holds before it returns their bytes, with one job."""

    @property
    def model(self) -> Model:
        """The model in use. It is final once the first bytes have been returned."""
        return self._plan.model

    def push(self, samples: Any) -> bytes:
        """Take samples, (frames,) or (frames, channels), and return the bytes that are ready."""
        self._require_open()
        chunk = to_grid(as_samples(samples, self.channels), self._plan.header.sample_format)
        if self._listening:
            self._heard_length += len(chunk)
            if self._heard_length < self._listening:
                self._heard.append(chunk.copy())
                return b""
            chunk = self._choose_model(chunk)
        return self._code(self._cutter.push(chunk))

    def finish(self) -> bytes:
        """Return the rest of the stream."""
        self._require_open()
        self._is_finished = True
        spans = []
        if self._listening:
            heard = self._choose_model(np.empty((0, self.channels), np.float32))
            spans = list(self._cutter.push(heard))
        data = self._code(spans + self._cutter.finish())
        data += b"".join(self._frame(*coded) for coded in self._work.drain())
        if not self._size:
            data = self._plan.writer.start([])
        end = self._plan.writer.end()
        self._check_rate(self._size + len(end))
        return data + end

    def _require_open(self) -> None:
        if self._is_finished:
            raise UsageError("this encoder has finished")

    def _choose_model(self, chunk: np.ndarray) -> np.ndarray:
        """Settle on speech or music, and return all the audio so far."""
        heard = np.concatenate([*self._heard, chunk]) if self._heard else chunk
        self._use(self._choices[modes.is_music(heard[: self._listening], self.rate)])
        self._listening, self._heard = 0, []
        return heard

    def _use(self, plan: Plan) -> None:
        self._plan, self._cutter = plan, plan.cutter()
        self._unpaid = float(plan.writer.fixed_bytes)

    def _code(self, spans: Iterable[Span]) -> bytes:
        pieces = []
        for span in spans:
            # Header and end mark come out of the budget, but never starve a span. What a span of
            # digital silence cannot spend is passed on.
            nominal = self._plan.nominal_bytes(span.length)
            deduction = min(max(self._unpaid, -_MOST_SAVED * nominal), nominal / 2)
            if not span.samples.any():
                deduction = nominal - _SILENT_BLOCK * span.frames / self._plan.block_frames
            self._unpaid -= deduction
            for coded in self._work.add(partial(self._code_span, span, deduction)):
                pieces.append(self._frame(*coded))
        return b"".join(pieces)

    def _code_span(self, span: Span, deduction: float) -> tuple[int, list[bytes]]:
        return span.length, self._plan.code(span, deduction)

    def _frame(self, length: int, payloads: list[bytes]) -> bytes:
        writer, block_length = self._plan.writer, self._plan.header.block_length
        pieces = [] if self._size else [writer.start(payloads)]
        for at, payload in enumerate(payloads):
            pieces.append(writer.block(payload, min(block_length, length - at * block_length)))
        data = b"".join(pieces)
        self._length += length
        self._size += len(data)
        self._check_rate(self._size - writer.fixed_bytes)
        return data

    def _check_rate(self, size: int) -> None:
        """Refuse a bitrate that side information and framing alone exceed."""
        plan, seconds = self._plan, self._length / self.rate
        is_held = plan.settings.bitrate is not None and plan.header.mode not in FIXED_RATE_MODES
        allowed = plan.nominal_bytes(max(self._length, SHORTEST_HELD * self.rate))
        if is_held and size > (1 + RATE_TOLERANCE) * allowed:
            raise LimitError(
                f"{plan.settings.bitrate:g} kb/s is out of reach: with its side information, "
                f"framing and tags this takes {size / max(seconds, SHORTEST_HELD) / 125:.2f} kb/s"
            )
