"""Streams in, samples out: the container's blocks through the synthesizer."""

from collections.abc import Iterable, Iterator

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.reader import StreamReader
from flexq.bitstream.records import Block
from flexq.bitstream.salvage import Gap
from flexq.codec.model import Model, ModelLike, as_model, built_in_by_hash
from flexq.codec.synthesis import Segment, Synthesizer
from flexq.codec.threads import ordered_map
from flexq.errors import FlexqError, ModelError, StreamError, UsageError


class Decoder:
    """Decodes a stream from chunks of any size.

    `push` and `finish` return float32 samples, (frames,) for one channel and otherwise
    (frames, channels). `header` holds the rate, channels and metadata, and is None until its bytes
    have arrived. Only `finish` can tell that the stream was complete. `jobs` counts threads.
    """

    def __init__(self, *, model: ModelLike | None = None, jobs: int = 1) -> None:
        self._model = None if model is None else as_model(model)
        self._jobs = jobs
        self._reader = StreamReader()
        self._synthesizer: Synthesizer | None = None
        self._stopped: FlexqError | None = None

    @property
    def header(self) -> Header | None:
        return self._reader.header

    def push(self, data: bytes) -> np.ndarray:
        """The samples that `data` completes."""
        return self._joined(self._decode(data, last=False))

    def finish(self, data: bytes = b"") -> np.ndarray:
        """The rest of the samples. `data` is a last chunk, if there is one."""
        return self._joined(self._decode(data, last=True))

    def _decode(self, data: bytes, last: bool) -> list[np.ndarray]:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise UsageError(f"a stream is bytes, not {type(data).__name__}")
        if self._stopped is not None:
            raise self._stopped
        try:
            blocks = self._reader.push(data)
            header = self._reader.finish() if last else self._reader.header
            if header is None:
                return []
            if self._synthesizer is None:
                self._synthesizer = Synthesizer(header, model_for(header, self._model))
            pieces = list(synthesize(self._synthesizer, blocks, self._jobs))
        except FlexqError as error:
            self._stopped = error  # going on would skip the samples of the blocks in hand
            raise
        if last:
            self._stopped = UsageError("this decoder has finished")
            pieces.append(self._synthesizer.finish())
        return pieces

    def _joined(self, pieces: list[np.ndarray]) -> np.ndarray:
        return joined(pieces, 1 if self.header is None else self.header.channels)


def model_for(header: Header, model: Model | None) -> Model:
    """The model that a stream needs: `model` if one is given, or else a built-in one."""
    needed = header.model_hash.hex()
    if model is not None and model.hash != header.model_hash:
        raise ModelError(f"the stream needs model {needed}, but {model.name} is {model.hash.hex()}")
    model = model or built_in_by_hash(header.model_hash)
    if model is None:
        raise ModelError(
            f"the stream needs model {needed}, which is not built into this version of flexq; "
            "put its .fxm file beside the stream, or name it with --model"
        )
    return model


def synthesize(
    synthesizer: Synthesizer,
    blocks: Iterable[Block | Gap],
    jobs: int,
    concealed: list[int] | None = None,
) -> Iterator[np.ndarray]:
    """The samples (n, channels) that each block completes.

    Given a list `concealed`, blocks that are lost or senseless are concealed and noted there.
    """

    def parse(block: Block | Gap) -> tuple[Block | Gap, Segment | None]:
        try:
            if isinstance(block, Block):
                return block, synthesizer.parse(block.payload, block.length)
        except StreamError:
            if concealed is None:
                raise
        return block, None

    for block, segment in ordered_map(parse, blocks, jobs):
        if segment is None:
            assert concealed is not None
            concealed.append(block.number)
            segment = synthesizer.conceal(block.length)
        yield synthesizer.join(segment)


def joined(pieces: list[np.ndarray], channels: int) -> np.ndarray:
    """Pieces (n, channels) as one array of the shape that users get."""
    samples = np.concatenate(pieces) if pieces else np.zeros((0, channels), np.float32)
    return samples[:, 0] if channels == 1 else samples
