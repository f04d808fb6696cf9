"""The recordings to train on, read at one sample rate, and the part that is held back."""

import copy
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from flexq.bitstream.header import MAX_RATE, MIN_RATE
from flexq.errors import AudioError, FileError, UsageError
from flexq.files.atomic import file_errors
from flexq.files.audio.pcm import resampled
from flexq.files.audio.reader import AudioReader
from flexq.files.endings import STREAM, has_sound, is_headerless, with_ending
from flexq.files.jobs.folders import find

Place = str | os.PathLike[str]
Gaps = Mapping[Path, range]
"""The samples that training passes over, by absolute path."""

_RATE_VOTERS = 100
_HELD_FILES, _HELD_SECONDS = 12, 10  # at most; the seconds are of each file
_FEWEST_FILES = 3  # that are held back whole, if parts of files will do
_HELD_SAMPLES = 1 << 19  # of each file, at most
_ONE_IN = 5  # no more than this share of a corpus's bytes, or of a file, is held back
_SHORTEST_HELD = 0.5  # seconds; in less, a stream's header would outweigh the model


class Corpus:
    """Audio files and streams, each named itself or under a folder, at any depth.

    Without `rate`, the corpus takes the rate that is most common among its files.
    """

    def __init__(self, places: Place | Iterable[Place], rate: int | None = None) -> None:
        if rate is not None and not MIN_RATE <= rate <= MAX_RATE:
            raise UsageError(f"the rate must be from {MIN_RATE} to {MAX_RATE} Hz, not {rate}")
        roots = list(map(Path, [places] if isinstance(places, str | os.PathLike) else places))
        if not roots:
            raise UsageError("name the audio to train on")
        self.name = str(roots[0]) + (f" and {len(roots) - 1} more" if roots[1:] else "")
        self.paths = sorted({path for root in roots for path in _files(root)})
        self.rate = rate or self._common_rate()
        self.gaps: Gaps = {}

    def read(self, path: Path) -> np.ndarray:
        """A whole file, float32 (frames, channels) at the corpus's rate."""
        return np.concatenate(list(_resampled(path, self.rate)))

    def split(self, seed: int) -> tuple[Corpus, list[np.ndarray]]:
        """The corpus to train on, and excerpts (frames, channels) of what that lacks.

        Whole files are held back, as they are what a model will meet. But one or two would not
        stand for the corpus, so of a few long files a part of each is.
        """
        rest, rng = copy.copy(self), np.random.default_rng(seed)
        order = [self.paths[at] for at in rng.permutation(len(self.paths))]
        wanted = min(len(order) // _ONE_IN, _HELD_FILES)
        if wanted < _FEWEST_FILES or not (held := self._whole_files(order, wanted)):
            parts = {path.absolute(): self._middle(path, _ONE_IN) for path in order[:_HELD_FILES]}
            rest.gaps = {path: found[0] for path, found in parts.items() if found}
            if rest.gaps:
                return rest, [found[1] for found in parts.values() if found]
            held = self._whole_files(order, wanted)
        rest.paths = [path for path in self.paths if path not in held]
        return rest, list(held.values())

    def _whole_files(self, order: list[Path], wanted: int) -> dict[Path, np.ndarray]:
        """An excerpt of each of the first `wanted` files that the corpus can spare."""
        with file_errors(self.name):
            sizes = {path: path.stat().st_size for path in order}
        held: dict[Path, np.ndarray] = {}
        room = sum(sizes.values()) / _ONE_IN
        for path in order[: _ONE_IN * wanted]:
            if len(held) < wanted and sizes[path] <= room and (found := self._middle(path, 1)):
                held[path], room = found[1], room - sizes[path]
        return held

    def _middle(self, path: Path, one_in: int) -> tuple[range, np.ndarray] | None:
        """A stretch from the middle of a file's first minute or so, unless short or silent."""
        longest = min(_HELD_SECONDS * self.rate, _HELD_SAMPLES)
        head = next(pieces(path, self.rate, _ONE_IN * longest), np.zeros((0, 1)))
        length = min(len(head) // one_in, longest)
        start = (len(head) - length) // 2
        samples = head[start : start + length].copy()
        is_enough = length >= min(_SHORTEST_HELD * self.rate, longest) and samples.any()
        return (range(start, start + length), samples) if is_enough else None

    def _common_rate(self) -> int:
        votes: Counter[int] = Counter()
        for path in self.paths[:: -(-len(self.paths) // _RATE_VOTERS)]:
            with AudioReader(path) as reader:
                votes[reader.rate] += 1
        rate = votes.most_common(1)[0][0]
        if not MIN_RATE <= rate <= MAX_RATE:
            raise AudioError(f"{self.name}: cannot train at its rate of {rate} Hz; give another")
        return rate


def pieces(path: Path, rate: int, length: int, gaps: Gaps | None = None) -> Iterator[np.ndarray]:
    """A file at `rate` as float32 (length, channels) and a shorter rest, in bounded memory."""
    held: list[np.ndarray] = []
    gap, size, at = (gaps or {}).get(path.absolute(), range(0)), 0, 0
    for block in _resampled(path, rate):
        inside, at = slice(max(gap.start - at, 0), max(gap.stop - at, 0)), at + len(block)
        held.append(np.delete(block, inside, axis=0) if gap else block)
        size += len(held[-1])
        if size >= length:
            joined = np.concatenate(held)
            size %= length
            yield from joined[: len(joined) - size].reshape(-1, length, joined.shape[1])
            held = [joined[len(joined) - size :]]
    if size:
        yield np.concatenate(held)


def _files(root: Path) -> list[Path]:
    """A file, or those of a folder. A stream beside its original would count that twice."""
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise FileError(f"{root}: not a folder or a file")
    errors: list[str] = []
    found = [path for path in find(root, has_sound, errors) if not is_headerless(path)]
    if errors:
        raise FileError(errors[0])
    if not found:
        raise FileError(f"{root}: no audio files in this folder")
    copies = {with_ending(path, STREAM) for path in found if path.suffix.lower() != STREAM}
    return [path for path in found if path not in copies]


def _resampled(path: Path, rate: int) -> Iterator[np.ndarray]:
    with AudioReader(path) as reader:
        for block in resampled(reader.blocks(), reader.rate, rate, reader.channels):
            if not np.isfinite(block).all():
                raise AudioError(f"{path}: it holds NaN or infinity")
            yield block
        yield np.zeros((0, reader.channels), np.float32)  # a file may have no other block
