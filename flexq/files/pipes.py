"""Input that cannot be read again. What has come of it stays in a visible file, come what may."""

import io
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from flexq.errors import AudioError, FlexqError
from flexq.files import atomic
from flexq.files.audio.containers import wav_pipe
from flexq.files.audio.recording import Reading
from flexq.files.sources import Source, is_pipe, name_of, opened, read_some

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
    blocks: Iterable[np.ndarray],
    code: Callable[[Iterable[np.ndarray]], Iterator[bytes]],
    is_stopped: Callable[[], bool],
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
def _kept(output: Path, ending: str) -> Iterator[tuple[Path, BinaryIO]]:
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
            error.args = (f"{error}; what arrived is kept in {path}",)
        raise
