"""What the reader of every format gives, and how it reports what is wrong with a file."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from flexq.bitstream.header import Header
from flexq.bitstream.metadata import Metadata
from flexq.errors import AudioError
from flexq.files.audio import id3
from flexq.files.audio.region import Region
from flexq.files.audio.wrapper import Wrapper

ALL_TAKEN, SOME_TAKEN = "all that is there was taken", "what can be decoded was taken"
WRONG_SUM = "damaged: its samples do not have the MD5 checksum that it states"
_MOST_REPAIRS = 20


class Shape(NamedTuple):
    """The form of some samples. `coding` is a key of `pcm.CODINGS`."""

    rate: int
    channels: int
    coding: str


Block = tuple[Shape, np.ndarray]
"""Samples (n, channels) exactly as their coding has them."""


class Recording(NamedTuple):
    """One recording in a file. `rest` is another that was joined on behind it.

    `wrapper` reads what surrounds a WAV file's samples, or gives None if that cannot restore it.
    `header` is that of a flexq stream.
    """

    shape: Shape
    blocks: Iterator[Block]
    frames: int | None
    metadata: Metadata
    rest: Region | None = None
    wrapper: Callable[[], Wrapper | None] | None = None
    is_lossy: bool = False
    header: Header | None = None


class Reading:
    """One pass over a file.

    `repairs` say what salvage did, and `omissions` name what is in the file but is not carried.
    `resources` stay open until the current recording has been read. `path` is the file's, if it
    is read by name, and `stream_options` are DecodedStream's, should it be a flexq stream.
    """

    def __init__(self, salvage: bool, path: Path | None, stream_options: dict[str, Any]) -> None:
        self.salvage, self.path, self.stream_options = salvage, path, stream_options
        self.repairs: list[str] = []
        self.omissions: list[str] = []
        self.resources = ExitStack()

    def doubt(self, cause: str, remedy: str) -> None:
        """Audio may be missing or uncounted. Only salvage goes on, and the caller does `remedy`.

        Unless that is ALL_TAKEN, the file holds sound that the stream will lack.
        """
        if not self.salvage:
            raise AudioError(f"{cause}; encode --salvage takes all that is there")
        if remedy != ALL_TAKEN:
            self.omit("the parts that salvage left out or converted")
        many = len(self.repairs) >= _MOST_REPAIRS
        repair = "there are more faults than these" if many else f"{cause}; {remedy}"
        if repair not in self.repairs:
            self.repairs.append(repair)

    def omit(self, what: str) -> None:
        """Note something that the file holds and the stream will lack."""
        if what not in self.omissions:
            self.omissions.append(what)

    def together(self, *parts: Metadata) -> Metadata:
        """`id3.together`, for tags from several places in the file."""
        return id3.together(parts, self.omit)
