"""Input that cannot be read again. What has come of it stays in a visible file, come what may."""

import io
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from flexq.bitstream.header import Header
from flexq.errors import AudioError, FlexqError, LimitError
from flexq.files import atomic
from flexq.files.audio.containers import wav_pipe
from flexq.files.audio.recording import Reading
from flexq.files.audio.wav_out import write_wav
from flexq.files.sources import Source, is_pipe, name_of, opened, read_some

Blocks = Iterable[np.ndarray]
Code = Callable[[Blocks], Iterator[bytes]]

_OVERLAP_SECONDS = 1  # the last frame of an unfinished stream needs the block that follows
_LONGEST_NAME = 230  # bytes, which leaves room for an ending on any disk
_SYNC_SECONDS = 1


class _Replay(io.RawIOBase):
    """`head`, and then the rest of the pipe that it was read from."""

    def __init__(self, head: bytes, pipe: BinaryIO) -> None:
        self._head, self._pipe, self.name = io.BytesIO(head), pipe, name_of(pipe)

    def read(self, size: int = -1) -> bytes:
        return self._head.read(size) or read_some(self._pipe, size)


class _Durable(io.BufferedWriter):
    """Flushing also gets the bytes on to the disk, for a power cut, but only now and then."""

    _synced = 0.0

    def flush(self) -> None:
        super().flush()
        if self.tell() and time.monotonic() > self._synced + _SYNC_SECONDS:
            os.fsync(self.fileno())
            self._synced = time.monotonic()


@contextmanager
def received(source: Source, output: Path | None, force: bool) -> Iterator[Source]:
    """`source`, or for a pipe whose format cannot be read in one pass, a file of all its bytes.

    That file lies beside `output`, and is removed only if the block ends without an error.
    """
    if not is_pipe(source):
        yield source
        return
    if output and not force:
        atomic.refuse_existing(output)
    with ExitStack() as stack:
        with atomic.file_errors(name_of(source)):
            pipe = stack.enter_context(opened(source))
        yield stack.enter_context(_received(pipe, output))


def coded_to_the_last(
    blocks: Blocks, code: Code, is_stopped: Callable[[], bool]
) -> Iterator[bytes]:
    """`code(blocks)`. An error in reading them is put off until the stream is finished.

    Audio that is cut short is no error if the pipe `is_stopped`.
    """
    failures: list[FlexqError] = []

    def arrived() -> Iterator[np.ndarray]:
        frames = 0
        try:
            for block in blocks:
                frames += len(block)
                yield block
        except FlexqError as error:
            if not (is_stopped() and isinstance(error, AudioError)):
                failures.append(error)
        if not frames and (failures or is_stopped()):
            raise failures[0] if failures else AudioError("stopped before any audio arrived")

    yield from code(arrived())
    if failures:
        raise failures[0]


def coded_or_kept(
    code: Code, frames_coded: Callable[[], float], layout: Header, output: Path, blocks: Blocks
) -> Iterator[bytes]:
    """`code(blocks)`. If its target is out of reach, all that it has not coded goes to a WAV file.

    That file lies beside `output`, and the error waits for the end of the pipe.
    """
    held, start, blocks = deque[np.ndarray](), 0, iter(blocks)

    def holding() -> Iterator[np.ndarray]:
        nonlocal start
        for block in blocks:
            while held and start + len(held[0]) < frames_coded() - _OVERLAP_SECONDS * layout.rate:
                start += len(held.popleft())
            held.append(block)
            yield block

    try:
        yield from code(holding())
    except LimitError:
        what = f"the sound from sample {start} on" if start else "the sound"
        with _kept(output, "input.wav", what) as (_, file), file:
            write_wav(file, layout, chain(held, blocks), None, rewind=True)
            raise


@contextmanager
def _received(pipe: BinaryIO, output: Path | None) -> Iterator[Source]:
    name, start = name_of(pipe), wav_pipe.Pipe(pipe)
    try:
        with atomic.file_errors(name):
            is_plain = start.stream(Reading(True, None, {})) is not None
    except AudioError:  # the reader will say so, once the bytes are safe
        is_plain = False
    replay = _Replay(bytes(start.held), pipe)
    if is_plain or output is None:
        yield cast(BinaryIO, replay)
        return
    with _kept(output, f"input{Path(name).suffix}") as (path, file):
        with file:
            while data := replay.read(1 << 20):
                file.write(data)
                file.flush()
        try:
            yield path
        except FlexqError as error:
            error.args = (str(error).replace(f"{path}: ", f"{name}: ", 1),)
            raise
        path.unlink()


@contextmanager
def visible_write(path: Path, force: bool) -> Iterator[BinaryIO]:
    """`atomic_write`, but the unfinished file is "NAME.partial", and nothing ever removes it."""
    with atomic.file_errors(path):
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        with _kept(target, "partial") as (partial, file):
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if not force:
                atomic.refuse_existing(path)
            atomic.publish(partial, target, target.stat() if target.exists() else None)


@contextmanager
def _kept(output: Path, ending: str, what: str = "what arrived") -> Iterator[tuple[Path, BinaryIO]]:
    """A new file named after `output`. An error names it, unless it is still empty."""

    def create(name: str, flags: int) -> int:
        return os.open(name, flags, 0o600 if output.exists() else 0o666)

    stem = output.name
    while len(os.fsencode(stem)) > _LONGEST_NAME:
        stem = stem[:-1]
    for number in count(1):
        path = output.with_name(f"{stem}.{number}.{ending}" if number > 1 else f"{stem}.{ending}")
        with atomic.file_errors(output), suppress(FileExistsError):
            file = _Durable(io.FileIO(path, "x", opener=create))
            break
    try:
        with atomic.file_errors(output):
            yield path, file
    except BaseException as error:
        if path.exists() and not path.stat().st_size:
            path.unlink()
        elif isinstance(error, FlexqError):
            error.args = (f"{error}; {what} is kept in {path}",)
        raise
