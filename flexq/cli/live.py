"""A pipe from a recorder, which a request to stop ends as if the recorder had stopped."""

import io
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from flexq.cli.terminal import STOP_REQUESTS
from flexq.files.atomic import file_errors
from flexq.files.sources import Source, is_pipe, name_of, opened

_GRACE_SECONDS = 1  # Ctrl-C reaches the recorder too, which then writes what it still holds
_BACKLOG = 8 << 20  # bytes
_PIECE = 1 << 20
_GLANCE_SECONDS = 0.05  # a signal's handler cannot wake a thread that waits


class LiveInput(io.RawIOBase):
    """A thread takes what arrives, so that the recorder need not wait while kernels compile."""

    def __init__(self, descriptor: int, name: str) -> None:
        self.name = name
        self._held = bytearray()
        self._change = threading.Condition()
        self._stopped_at: float | None = None
        self._has_ended = False
        self._error: OSError | None = None
        threading.Thread(target=self._take, args=[os.dup(descriptor)], daemon=True).start()

    def stop(self, *_: object) -> None:
        """End with what has arrived in a moment from now."""
        self._stopped_at = self._stopped_at or time.monotonic()

    def is_stopped(self) -> bool:
        """Whether `stop` has been called."""
        return self._stopped_at is not None

    def read(self, size: int = -1) -> bytes:
        with self._change:
            while not (self._held or self._has_ended):
                if not self._change.wait(_GLANCE_SECONDS):
                    self._has_ended |= self._is_overdue()
            if self._error and not self._held:
                raise self._error
            data = bytes(self._held[: size if size >= 0 else None])
            del self._held[: len(data)]
            self._change.notify()
        return data

    def _is_overdue(self) -> bool:
        return self._stopped_at is not None and time.monotonic() > self._stopped_at + _GRACE_SECONDS

    def _take(self, descriptor: int) -> None:
        while not self._has_ended:
            is_last = self._is_overdue()  # one read empties the pipe
            try:
                data = os.read(descriptor, _PIECE)
            except OSError as error:
                data, self._error = b"", error
            with self._change:
                if not self._has_ended:
                    self._held += data
                self._has_ended |= is_last or not data
                self._change.notify()
                self._change.wait_for(lambda: len(self._held) < _BACKLOG)
        os.close(descriptor)


@contextmanager
def listening(source: Source) -> Iterator[LiveInput | None]:
    """A pipe, which Ctrl-C and its like only stop until the block ends. None for other input."""
    with ExitStack() as stack:
        pipe, name = None, name_of(source)
        if is_pipe(source):
            with file_errors(name), opened(source) as file, suppress(io.UnsupportedOperation):
                pipe = None if file.isatty() else LiveInput(file.fileno(), name)
        for request in STOP_REQUESTS:
            if pipe and signal.getsignal(request) is not signal.SIG_IGN:
                stack.callback(signal.signal, request, signal.signal(request, pipe.stop))
        yield pipe
