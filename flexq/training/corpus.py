"""A folder of recordings to train on, read at one sample rate."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soxr

from flexq.bitstream.header import MAX_RATE, MIN_RATE
from flexq.errors import AudioError, FileError, UsageError
from flexq.files.audio.reader import AudioReader, is_audio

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
        self.paths = sorted(_audio_files(self.folder))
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
        resampler = soxr.ResampleStream(reader.rate, rate, reader.channels)
        for block in reader.blocks():
            if not np.isfinite(block).all():
                raise AudioError(f"{path}: it holds NaN or infinity")
            yield block if reader.rate == rate else resampler.resample_chunk(block)
        yield resampler.resample_chunk(np.zeros((0, reader.channels), np.float32), last=True)


def _audio_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise FileError(f"{error.filename}: {error.strerror}") from error

    for parent, _, names in os.walk(folder, onerror=refuse):
        yield from (Path(parent, name) for name in names if is_audio(name))
