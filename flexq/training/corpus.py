"""A folder of recordings to train on, read at one sample rate."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from flexq.bitstream.header import MAX_RATE, MIN_RATE
from flexq.errors import AudioError, FileError, UsageError
from flexq.files.audio.formats import HEADERLESS
from flexq.files.audio.pcm import resampled
from flexq.files.audio.reader import AudioReader
from flexq.files.endings import ending_of, is_recording
from flexq.files.jobs.folders import find

_RATE_VOTERS = 100


class Corpus:
    """The audio files under `folder`, at any depth; other files are passed over.

    Without `rate`, the corpus takes the rate that is most common among its files.
    """

    def __init__(self, folder: str | os.PathLike[str], rate: int | None = None) -> None:
        if rate is not None and not MIN_RATE <= rate <= MAX_RATE:
            raise UsageError(f"the rate must be from {MIN_RATE} to {MAX_RATE} Hz, not {rate}")
        self.folder = Path(folder)
        if not self.folder.is_dir():
            raise FileError(f"{folder}: not a folder")
        errors: list[str] = []
        found = find(self.folder, is_recording, errors)
        self.paths = sorted(path for path in found if ending_of(path) not in HEADERLESS)
        if errors:
            raise FileError(errors[0])
        if not self.paths:
            raise FileError(f"{folder}: no audio files in this folder")
        self.rate = rate or self._common_rate()

    def read(self, path: Path) -> np.ndarray:
        """A whole file, float32 (frames, channels) at the corpus's rate."""
        return np.concatenate(list(_resampled(path, self.rate)))

    def _common_rate(self) -> int:
        votes: Counter[int] = Counter()
        for path in self.paths[:: -(-len(self.paths) // _RATE_VOTERS)]:
            with AudioReader(path) as reader:
                votes[reader.rate] += 1
        rate = votes.most_common(1)[0][0]
        if not MIN_RATE <= rate <= MAX_RATE:
            raise AudioError(f"{self.folder}: cannot train at its rate of {rate} Hz; give another")
        return rate


def pieces(path: Path, rate: int, length: int) -> Iterator[np.ndarray]:
    """A file at `rate` as float32 (length, channels) and a shorter rest, in bounded memory."""
    held: list[np.ndarray] = []
    size = 0
    for block in _resampled(path, rate):
        held.append(block)
        size += len(block)
        if size >= length:
            joined = np.concatenate(held)
            size %= length
            yield from joined[: len(joined) - size].reshape(-1, length, joined.shape[1])
            held = [joined[len(joined) - size :]]
    if size:
        yield np.concatenate(held)


def _resampled(path: Path, rate: int) -> Iterator[np.ndarray]:
    with AudioReader(path) as reader:
        for block in resampled(reader.blocks(), reader.rate, rate, reader.channels):
            if not np.isfinite(block).all():
                raise AudioError(f"{path}: it holds NaN or infinity")
            yield block
        yield np.zeros((0, reader.channels), np.float32)  # a file may have no other block
