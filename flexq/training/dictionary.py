"""Training a pattern dictionary on a corpus of any size.

The patterns first settle on a sample of frames that fits in memory. A few passes over the whole
corpus then finish them: workers read shards of files and send back only sums.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import partial, reduce
from itertools import count
from operator import add
from pathlib import Path

import numpy as np

from flexq.codec.model.dictionary import Dictionary
from flexq.codec.threads import OrderedWork
from flexq.codec.transform import mlt
from flexq.errors import AudioError
from flexq.files.atomic import file_errors
from flexq.quantization.alternation import Alternation, Statistics, alternate
from flexq.quantization.mixture import best_gain_step
from flexq.training.corpus import Corpus, Gaps, pieces

Progress = Callable[[str, int, int], None]
_Read = Callable[[list[Path]], Iterator[np.ndarray]]  # a shard's `spectra`

_SAMPLE_VALUES = 1 << 23
_SAMPLE_SHARDS = 64
_SAMPLE_PASSES = 60
_CORPUS_PASSES = 3
_SHARD_BYTES = 4 << 20
_PIECE_FRAMES = 2048
_IN_FLIGHT = 256


class TooLittle(AudioError):
    """A corpus with fewer frames than the dictionary has patterns."""


def train_dictionary(
    corpus: Corpus,
    executor: Executor,
    *,
    patterns: int,
    shape: float,
    frame: int,
    criterion: str,
    seed: int,
    progress: Progress,
) -> Dictionary:
    """A dictionary for `corpus`. It does not depend on the executor, but for rounding."""
    rng = np.random.default_rng(seed)
    shards = _shards(corpus.paths)
    read = partial(spectra, rate=corpus.rate, frame=frame, gaps=corpus.gaps)
    sample = _sample(shards, read, frame, criterion == "cr-mdl", executor, rng, progress)
    if len(sample) < patterns:
        raise TooLittle(
            f"{corpus.name}: {len(sample)} frames of sound are too few for {patterns} patterns"
        )

    sample_passes, shards_done = count(1), count(1)

    def on_sample(state: Alternation) -> Statistics:
        progress("patterns", next(sample_passes), _SAMPLE_PASSES)
        return state.statistics(sample)

    def on_corpus(state: Alternation) -> Statistics:
        total = state.statistics(sample[:0])
        work: OrderedWork[Statistics] = OrderedWork(executor, _IN_FLIGHT)
        for part in work.map(partial(_statistics, state, read, frame), shards):
            progress("whole corpus", next(shards_done), _CORPUS_PASSES * len(shards))
            total += part
        return total

    state = Alternation.seeded(sample, patterns, shape, criterion, rng)
    state, _, _ = alternate(state, on_sample, _SAMPLE_PASSES, rng)
    progress("patterns", _SAMPLE_PASSES, _SAMPLE_PASSES)
    state, statistics, _ = alternate(state, on_corpus, _CORPUS_PASSES, rng, tolerance=0)
    gain_step = best_gain_step(frame, shape, criterion)
    return Dictionary.build(
        state.log_patterns, shape, statistics.counts, gain_step, statistics.gain_change, True
    )


def spectra(
    paths: Iterable[Path], rate: int, frame: int, gaps: Gaps | None = None
) -> Iterator[np.ndarray]:
    """The MLT frames (n, frame) that are not silent, for each channel of each piece of each file.

    Each is scaled to unit power. CR-MDL weighs frames by their energy, and would otherwise train
    on the loudest recordings alone.
    """
    for path in paths:
        for piece in pieces(path, rate, _PIECE_FRAMES * frame, gaps):
            for channel in piece.T:
                if channel.any():
                    level = math.sqrt(np.square(channel, dtype=np.float64).mean())
                    frames = mlt.transform(channel / np.float32(level), frame)
                    yield frames[frames.any(1)]


def _shards(paths: list[Path]) -> list[list[Path]]:
    shards: list[list[Path]] = []
    size = _SHARD_BYTES
    for path in paths:
        if size >= _SHARD_BYTES:
            shards.append([])
            size = 0
        shards[-1].append(path.absolute())
        with file_errors(str(path)):
            size += path.stat().st_size
    return shards


def _sample(
    shards: list[list[Path]],
    read: _Read,
    frame: int,
    weighted: bool,
    executor: Executor,
    rng: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    chosen = [shards[at] for at in sorted(rng.permutation(len(shards))[:_SAMPLE_SHARDS])]
    quota = _SAMPLE_VALUES // (frame * len(chosen))
    draw = partial(_draw, quota, weighted, int(rng.integers(2**32)), read, frame)
    parts = []
    work: OrderedWork[np.ndarray] = OrderedWork(executor, _IN_FLIGHT)
    for part in work.map(draw, chosen):
        parts.append(part)
        progress("reading", len(parts), len(chosen))
    return np.concatenate(parts)


def _draw(
    quota: int, weighted: bool, seed: int, read: _Read, frame: int, shard: list[Path]
) -> np.ndarray:
    """At most `quota` of a shard's frames: those that draw the lowest random keys.

    A few loud frames make up most of CR-MDL's sum. `weighted` draws those more often, and scales
    each frame so that the sum's expected value stays the same (priority sampling).
    """
    rng = np.random.default_rng(seed)
    held, keys = [np.empty((0, frame), np.float32)], np.empty(0)
    for frames in read(shard):
        held.append(frames)
        keys = np.append(keys, rng.random(len(frames)) / (_weights(frames) if weighted else 1))
        if len(keys) > 2 * quota:
            kept = keys.argsort()[: quota + 1]
            held, keys = [np.concatenate(held)[kept]], keys[kept]
    order = keys.argsort()
    sample = np.concatenate(held)[order[:quota]]
    if weighted and len(keys) > quota:
        sample /= np.sqrt(np.minimum(_weights(sample) * keys[order[quota]], 1))[:, None]
    return sample


def _weights(frames: np.ndarray) -> np.ndarray:
    """Roughly each frame's share of φ: its geometric mean power."""
    return np.exp(2 * np.log(np.abs(frames) + 1e-6).mean(1))


def _statistics(state: Alternation, read: _Read, frame: int, shard: list[Path]) -> Statistics:
    nothing = state.statistics(np.empty((0, frame), np.float32))
    return reduce(add, map(state.statistics, read(shard)), nothing)
