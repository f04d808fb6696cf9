"""Keeps an encoder or decoder from going on once it has dropped audio, or has finished."""

from collections.abc import Iterator
from contextlib import contextmanager

from flexq.errors import FlexqError, UsageError


class Latch:
    """Shuts for good at the first error or interrupt. `owner` is a word for messages."""

    def __init__(self, owner: str) -> None:
        self._owner = owner
        self._reason: FlexqError | None = None

    @contextmanager
    def held(self, last: bool = False) -> Iterator[None]:
        """Run one call, unless the latch has shut. It shuts after the `last` call too."""
        if self._reason is not None:
            raise self._reason
        try:
            yield
        except BaseException as error:
            stopped = UsageError(f"this {self._owner} was stopped by {type(error).__name__}")
            self._reason = error if isinstance(error, FlexqError) else stopped
            raise
        if last:
            self._reason = UsageError(f"this {self._owner} has finished")
