"""The streaming encoder. Whole files and the command line run through it too.

Threads code spans side by side, and give the same bytes as one thread. A span needs only a few
numbers from the one before, such as how loud its speech was, and waits for those.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from flexq.bitstream.header import ARCHIVE_MODES, LAWS, ONE_BYTE_CODINGS, SAMPLE_FORMATS, Header
from flexq.bitstream.metadata import Metadata
from flexq.bitstream.writer import StreamWriter
from flexq.codec.control.budget import Budget
from flexq.codec.control.content import Follower
from flexq.codec.latch import Latch
from flexq.codec.model.choice import candidates
from flexq.codec.model.file import Model, ModelLike, as_model
from flexq.codec.modes.interface import Batching, Mode
from flexq.codec.modes.table import choose_mode, for_encoding, for_switching
from flexq.codec.pipeline import SPAN_SAMPLES
from flexq.codec.samples import check_layout, shaped
from flexq.codec.settings import Settings
from flexq.codec.source_hash import SourceHash
from flexq.codec.threads import OrderedWork, check_jobs, pool
from flexq.codec.transform.span import Span
from flexq.errors import UsageError

MAX_WORKING_SAMPLES = 4 * SPAN_SAMPLES  # over all threads


class Encoder:
    """Turns chunks of samples into a .fxq stream. The bytes do not depend on the chunks' sizes.

    After an error the stream lacks some audio, so every later call raises that error again.

    Args:
        rate: Sample rate in Hz.
        channels: How many channels the samples have.
        model: A `Model` or its path. By default the built-in ones follow the audio.
        sample_format: What the stream decodes to. Samples are rounded to it first, except that
            `lossless` refuses any that would change. It also takes "uint8", "ulaw" and "alaw".
            To other modes, the last two mean "int16" and a note of the law.
        metadata: Tags, channel layout and recorder chunks to carry.
        jobs: Threads, or None for one per core. More delay the output but do not change it.
        _origin: For flexq's own use: the header of a stream that is coded again, for its marks.
        _is_live: For flexq's own use: the source cannot be read again, so hold nothing for speed.
        settings: The fields of `Settings`, such as `bitrate`, `snr` and `lossless`.
    """

    def __init__(
        self,
        rate: int,
        channels: int = 1,
        *,
        model: ModelLike | None = None,
        sample_format: str = "float32",
        metadata: Metadata | None = None,
        jobs: int | None = 1,
        _origin: Header | None = None,
        _is_live: bool = False,
        **settings: Any,
    ) -> None:
        self._settings, self._is_live = Settings(**settings), _is_live
        self.rate, self.channels = rate, channels = check_layout(rate, channels)
        formats = SAMPLE_FORMATS + (ONE_BYTE_CODINGS if self._settings.lossless else LAWS)
        if sample_format not in formats:
            raise UsageError(
                f"unknown sample format {sample_format!r}: choose from {', '.join(formats)}"
            )
        if not isinstance(metadata, Metadata | None):
            raise UsageError(f"metadata must be a flexq.Metadata, not {type(metadata).__name__}")
        given = None if model is None else as_model(model)
        mode = choose_mode(self._settings, given)
        layout = Header(mode, rate, channels, sample_format, b"", 0, 0, metadata or Metadata())
        if sample_format in LAWS and mode != "lossless":
            layout = replace(layout, sample_format="int16", law=sample_format)
        self._layout = layout = layout.marked_as(_origin) if _origin else layout
        is_settled = given is not None or mode in ARCHIVE_MODES
        self._models: Mapping[str, Model | None] = (
            {"speech": given} if is_settled else candidates(mode, rate)
        )
        self._modes = {
            content: for_encoding(layout, self._settings, choice)
            for content, choice in self._models.items()
        }
        self._use("speech", self._modes["speech"])

        self._heard: list[np.ndarray] = []
        self._heard_length = self._listening = 0
        if len(self._models) > 1:
            modes = self._modes.values()
            self._listening = max(max(m.cutter().delay, 2 * m.header.block_length) for m in modes)
        jobs = min(check_jobs(jobs), MAX_WORKING_SAMPLES // (self._cutter.delay * channels) or 1)
        self._work: OrderedWork[tuple[int, list[bytes]]] = OrderedWork(pool(jobs), jobs)
        self._length = self._size = 0
        self._source_hash = SourceHash(self._mode.header.sample_format)
        self._latch = Latch("encoder")
        self.delay: int = self._listening or self._cutter.delay
        """The most samples that the encoder holds before it returns their bytes, with one job."""

    @property
    def model(self) -> Model | None:
        """The stream's first model, if any. It is final once the first bytes have been returned."""
        return self._model

    @property
    def frames(self) -> int:
        """How many samples of each channel the bytes that have been returned hold."""
        return self._length

    def push(self, samples: Any) -> bytes:
        """Take samples, (frames,) or (frames, channels), and return the bytes that are ready."""
        with self._latch.held():
            source = shaped(samples, self.channels)
            chunk = self._mode.admit(source)
            self._source_hash.update(source)
            if self._listening:
                self._heard_length += len(chunk)
                if self._heard_length < self._listening:
                    self._heard.append(chunk.copy())
                    return b""
                chunk = self._choose_model(chunk)
            return self._code(self._cutter.push(chunk))

    def finish(self) -> bytes:
        """Return the rest of the stream."""
        with self._latch.held(last=True):
            spans = []
            if self._listening:
                heard = self._choose_model(np.empty((0, self.channels), np.float32))
                spans = list(self._cutter.push(heard))
            data = self._code(spans + self._cutter.finish())
            data += b"".join(self._wrap(*coded) for coded in self._work.drain())
            if not self._size:
                data = self._writer.start([])
            end = self._writer.end(self._source_hash.digest())
            self._budget.check(self._size + len(end), self._length, is_whole=True)
            return data + end

    def _choose_model(self, chunk: np.ndarray) -> np.ndarray:
        """Settle on the stream's models, and return all the audio so far.

        It names a second one unless it has ended and has no use for one.
        """
        pieces = [piece for piece in (*self._heard, chunk) if len(piece)] or [chunk]
        heard = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
        follower = Follower(self.rate, self._mode.header.block_length)
        is_end, mode = len(heard) < self._listening, None
        contents = follower.contents(heard[: self._listening], is_end) or ["speech"]
        if not is_end or len(set(contents)) > 1:
            order = sorted(self._models, key=lambda content: content != contents[0])
            models = {content: model for content in order if (model := self._models[content])}
            mode = for_switching(self._layout, self._settings, models)
        content = contents[0] if mode else max(contents, key=contents.count)
        self._use(content, mode or self._modes[content])
        self._listening, self._heard = 0, []
        return heard

    def _use(self, content: str, mode: Mode) -> None:
        self._model, self._mode = self._models[content], mode
        self._cutter = mode.cutter()
        if self._is_live and isinstance(mode, Batching):
            self._cutter = mode.live_cutter()
        self._writer = StreamWriter(self._mode.header)
        self._budget = Budget(self._settings, self._writer)

    def _code(self, spans: Iterable[Span]) -> bytes:
        pieces = []
        for span in spans:
            for coded in self._work.add(partial(self._code_span, span, self._budget.take(span))):
                pieces.append(self._wrap(*coded))
        pieces += [self._wrap(*coded) for coded in self._work.ready()]  # a live stream needs them
        return b"".join(pieces)

    def _code_span(self, span: Span, budget: float | None) -> tuple[int, list[bytes]]:
        try:
            return span.length, self._mode.encode(span, budget)
        finally:
            span.relay.send()

    def _wrap(self, length: int, payloads: list[bytes]) -> bytes:
        """A span's payloads as blocks of the container."""
        writer, block_length = self._writer, self._mode.header.block_length
        # A lossless span is several blocks only for speed, which must not show in the stream's id.
        first = payloads[:1] if self._settings.lossless else payloads
        pieces = [] if self._size else [writer.start(first)]
        for at, payload in enumerate(payloads):
            pieces.append(writer.block(payload, min(block_length, length - at * block_length)))
        data = b"".join(pieces)
        self._length += length
        self._size += len(data)
        self._budget.check(self._size, self._length)
        return data
