"""The training of a model's networks, in rounds.

Each round codes fresh excerpts with the networks so far and learns from what the real quantizer
produced. The search and the probabilities thus adapt to each other.
"""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from flexq.codec.learned.part import EAR, FRAMES_PER_SECOND, PARTS, WAVEFORM, Part
from flexq.codec.model.choice import candidates, content_of
from flexq.codec.model.file import Model
from flexq.errors import FileError, UsageError
from flexq.files.atomic import atomic_write
from flexq.training.corpus import Corpus
from flexq.training.dictionary import Progress
from flexq.training.networks import likelihood, mlp, restoring
from flexq.training.networks.examples import Examples, gather, trellis_rates
from flexq.training.networks.excerpts import ExcerptSource
from flexq.training.networks.learner import Learner
from flexq.training.networks.recipe import RECIPES, WIDTHS, initial_arrays

Arrays = dict[str, np.ndarray]
ROUND_SAMPLES = 2_500_000
ADAPTING_ROUNDS = 30  # for each part
_ADAPTING_VARIETY = 0.2
_BATCH, _RESTORED_SAMPLES = 1024, 40_000


def train_networks(
    corpus: Corpus,
    *,
    frame: int | None = None,
    seed: int = 0,
    checkpoint: Path | None = None,
    progress: Progress | None = None,
) -> Arrays:
    """Adapt the networks of the nearest built-in model to `corpus`.

    `frame` is the length of a `vbr` frame in samples; by default it is as long as the built-in's.
    """
    source = ExcerptSource(corpus, _ADAPTING_VARIETY, seed)
    starts = candidates("vbr", corpus.rate)
    rng = np.random.default_rng(seed)
    heard = np.concatenate([source.draw(corpus.rate, rng) for _ in range(20)])
    start = starts.get(content_of(heard[:, None], corpus.rate), starts["speech"])
    recipe = RECIPES[start.name]
    if frame is not None:
        fewest, most = (corpus.rate // count for count in reversed(FRAMES_PER_SECOND))
        if not fewest <= frame <= most:
            raise UsageError(f"networks at {corpus.rate} Hz take frames of {fewest} to {most}")
        seconds = frame / corpus.rate
        recipe = {**recipe, **{p: replace(recipe[p], seconds=seconds) for p in (EAR, WAVEFORM)}}
    arrays = initial_arrays(recipe, corpus.rate, start.arrays, rng)
    return run(arrays, source, dict.fromkeys(PARTS, ADAPTING_ROUNDS), 2e-3, checkpoint, progress)


def run(
    arrays: Arrays,
    source: ExcerptSource,
    rounds: Mapping[str, int],
    peak_rate: float,
    checkpoint: Path | None = None,
    progress: Progress | None = None,
) -> Arrays:
    """Train each part for its `rounds`, going on from a checkpoint of the same job if any."""
    job = repr((Model.from_arrays(source.rate, arrays).hash, source.checksum, rounds, peak_rate))
    identity, done = np.array(zlib.crc32(job.encode())), 0
    if checkpoint is not None and checkpoint.exists():
        saved = Model.load(checkpoint)
        if saved.arrays.get("checkpoint.job") != identity:
            raise FileError(
                f"{checkpoint}: belongs to other audio or settings; delete it to start anew"
            )
        arrays = {name: saved.arrays[name] for name in arrays}
        done = int(saved.arrays["checkpoint.rounds"])
    earlier = 0
    for part, count in rounds.items():
        for _ in learn_part(arrays, part, source, range(done - earlier, count), peak_rate):
            done += 1
            if checkpoint is not None:
                state = {"checkpoint.job": identity, "checkpoint.rounds": done}
                with atomic_write(checkpoint, force=True) as file:
                    file.write(Model.from_arrays(source.rate, arrays | state).data)
            if progress is not None:
                progress("networks", done, sum(rounds.values()))
        earlier += count
    if checkpoint is not None:
        checkpoint.unlink()
    return arrays


def learn_part(
    arrays: Arrays,
    part: str,
    source: ExcerptSource,
    rounds: range,
    peak_rate: float,
) -> Iterator[dict[str, float]]:
    """Train a part of `arrays` in place. After each of `rounds`, yield each network's loss."""
    losses: Mapping[str, Any] = {
        "context": likelihood.loss_and_slopes,
        "envelope": likelihood.loss_and_slopes,
        "restoration": partial(restoring.loss_and_slopes, rate=source.rate),
    }
    learners = {
        name: Learner(mlp.from_arrays(f"{part}.{name}", arrays), losses[name])
        for name in WIDTHS[part]
    }
    for done in rounds:
        rng = np.random.default_rng([source.seed, PARTS.index(part), done])
        so_far = Part(Model.from_arrays(source.rate, arrays), part, source.rate)
        examples = gather(so_far, source, ROUND_SAMPLES, rng)
        rate = peak_rate * (0.02 + min(1, 1.5 * (1 - (done + 1) / rounds.stop)))
        report = {}
        for name, learner in learners.items():
            report[name] = learner.learn(_batches(examples, name, so_far.max_split, rng), rate)
            arrays |= mlp.to_arrays(f"{part}.{name}", learner.layers)
        arrays[f"{part}.rates"] = (arrays[f"{part}.rates"] + trellis_rates(examples.counts)) / 2
        yield report


def _batches(
    examples: Examples, name: str, max_split: int, rng: np.random.Generator
) -> Iterator[Any]:
    if name == "restoration":
        pieces = examples.restoration
        size = max(_RESTORED_SAMPLES // pieces[0].values.size, 1)
        for chosen in rng.permutation(len(pieces))[: len(pieces) // size * size].reshape(-1, size):
            yield restoring.Excerpts(
                *map(np.stack, zip(*(pieces[at] for at in chosen), strict=True))
            )
        return
    rows = np.concatenate(getattr(examples, name))
    sizes = [_BATCH // 2] if name == "envelope" else [_BATCH] + [_BATCH // 4] * max_split
    # A split that this audio never uses learns from the others' examples.
    members = [np.flatnonzero(rows[:, -1] == split) for split in range(len(sizes))]
    members = [rng.permutation(own if len(own) >= _BATCH else len(rows)) for own in members]
    for at in range(len(rows) // sum(sizes)):
        yield [
            rows[own.take(np.arange(at * size, (at + 1) * size), mode="wrap")]
            for own, size in zip(members, sizes, strict=True)
        ]
