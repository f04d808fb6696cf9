"""The training of a model's networks, in rounds.

Each round codes fresh excerpts with the networks so far and learns from what the real quantizer
produced. The search and the probabilities thus adapt to each other.
"""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.control.content import content_of
from flexq.codec.learned.part import EAR, FRAMES_PER_SECOND, PACKET, PARTS, WAVEFORM, Part
from flexq.codec.model.choice import candidates
from flexq.codec.model.file import Model
from flexq.errors import FileError, UsageError
from flexq.files.atomic import atomic_write
from flexq.training.corpus import Corpus
from flexq.training.dictionary import Progress
from flexq.training.networks import grouping, likelihood, mlp, restoring, texturing
from flexq.training.networks.examples import gather, pitch_tables, trellis_rates
from flexq.training.networks.excerpts import ExcerptSource
from flexq.training.networks.learner import Learner, LossAndSlopes
from flexq.training.networks.recipe import initial_arrays, recipe_for

Arrays = dict[str, np.ndarray]
ROUND_SAMPLES = 2_500_000
ADAPTING_ROUNDS = 30  # for each part
_ADAPTING_VARIETY = 0.2
_TEXTURE = ("detail", "prior", "mixer")  # which learn together
_NETWORKS = ("envelope", "restoration", *_TEXTURE)
_BATCH = 512
_RESTORED, _TEXTURED = (40_000, 1), (100_000, 2)  # samples in a batch, and passes over a round
_PITCH_MEMORY = 5000  # frames that a round's count stands for in later rounds


class Pace(NamedTuple):
    """How hard training moves the networks."""

    peak_rate: float  # the step size, which falls after the first third of the rounds
    plain_steps: int = 0  # that a new texture stage takes before it meets a critic
    keeps_texture: bool = False  # which a small corpus would only narrow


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
    if progress is not None:  # reading and the first round may take a minute
        progress("networks", 0, len(PARTS) * ADAPTING_ROUNDS)
    source = ExcerptSource(corpus, _ADAPTING_VARIETY, seed)
    starts = candidates("vbr", corpus.rate)
    rng = np.random.default_rng(seed)
    heard = np.concatenate([source.draw(corpus.rate, rng) for _ in range(20)])
    content = content_of(heard[:, None], corpus.rate) if len(starts) > 1 else "speech"
    start, recipe = starts[content], recipe_for(content, corpus.rate)
    if frame is not None:
        fewest, most = (corpus.rate // count for count in reversed(FRAMES_PER_SECOND))
        if not fewest <= frame <= most:
            raise UsageError(f"networks at {corpus.rate} Hz take frames of {fewest} to {most}")
        seconds = frame / corpus.rate
        recipe = {**recipe, **{p: replace(recipe[p], seconds=seconds) for p in (EAR, WAVEFORM)}}
    arrays = initial_arrays(recipe, corpus.rate, start.arrays, rng)
    return run(
        arrays, source, dict.fromkeys(PARTS, ADAPTING_ROUNDS), Pace(2e-3), checkpoint, progress
    )


def run(
    arrays: Arrays,
    source: ExcerptSource,
    rounds: Mapping[str, int],
    pace: Pace,
    checkpoint: Path | None = None,
    progress: Progress | None = None,
) -> Arrays:
    """Train each part for its `rounds`, going on from a checkpoint of the same job if any."""
    job = repr((Model.from_arrays(source.rate, arrays).hash, source.checksum, rounds, pace))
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
        left = range(done - earlier, count)
        for _ in learn_part(arrays, part, source, left, pace):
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
    pace: Pace,
) -> Iterator[dict[str, float]]:
    """Train a part of `arrays` in place. After each of `rounds`, yield each network's loss."""
    names = [name for name in _NETWORKS if f"{part}.{name}.layers" in arrays]
    layers = {name: mlp.from_arrays(f"{part}.{name}", arrays) for name in names}
    learners = {name: Learner(layers.pop(name)) for name in names if name not in _TEXTURE}
    context = Learner(grouping.from_arrays(part, arrays))
    texture, texture_loss = Learner(layers), None
    restoration_loss = partial(restoring.loss_and_slopes, rate=source.rate)
    for done in rounds:
        rng = np.random.default_rng([source.seed, PARTS.index(part), done])
        so_far = Part(Model.from_arrays(source.rate, arrays), part, source.rate)
        examples = gather(so_far, source, ROUND_SAMPLES, rng)
        rate = pace.peak_rate * (0.02 + min(1, 1.5 * (1 - (done + 1) / rounds.stop)))
        batches = _groups(np.concatenate(examples.context), so_far.max_split, rng)
        report = {"context": context.learn(grouping.loss_and_slopes, batches, rate)}
        arrays |= grouping.to_arrays(part, context.layers)
        for name, learner in learners.items():
            if name == "envelope":
                rows = rng.permutation(np.concatenate(examples.envelope))
                batches = iter(
                    rows[: len(rows) // _BATCH * _BATCH].reshape(-1, _BATCH, rows.shape[1])
                )
                report[name] = learner.learn(likelihood.loss_and_slopes, batches, rate)
            elif examples.restoration:
                batches = _excerpts(examples.restoration, *_RESTORED, rng)
                report[name] = learner.learn(restoration_loss, batches, rate)
        if examples.texture and not pace.keeps_texture:
            texture_loss = texture_loss or _texture_loss(so_far, 0 if done else pace.plain_steps)
            batches = _excerpts(examples.texture, *_TEXTURED, rng)
            report["texture"] = texture.learn(texture_loss, batches, rate / 2)
        for name, learned in (
            {n: each.layers for n, each in learners.items()} | texture.layers
        ).items():
            arrays |= mlp.to_arrays(f"{part}.{name}", learned)
        arrays[f"{part}.rates"] = (arrays[f"{part}.rates"] + trellis_rates(examples.counts)) / 2
        if examples.pitch:
            counts = np.diff(arrays[f"{part}.pitch"]) * (_PITCH_MEMORY * min(done, 10) / rc.TOTAL)
            np.add.at(counts, tuple(np.concatenate(examples.pitch, axis=1)), 1)
            arrays[f"{part}.pitch"] = pitch_tables(counts)
        yield report


def _texture_loss(part: Part, plain_steps: int) -> LossAndSlopes:
    """Texture is heard alone, as a signal at the rate that its bins reach."""
    layout = part.texture.layout
    rate = part.model.rate * layout.width // part.frame_length
    return texturing.TextureLoss(layout, rate, part.max_split, part.name == PACKET, plain_steps)


def _excerpts(
    pieces: list[Any], samples: int, passes: int, rng: np.random.Generator
) -> Iterator[Any]:
    size = max(samples // pieces[0].values.size, 1)
    for _ in range(passes):
        for chosen in rng.permutation(len(pieces))[: len(pieces) // size * size].reshape(-1, size):
            arrays = zip(*(pieces[at] for at in chosen), strict=True)
            yield type(pieces[0])(*map(np.stack, arrays))


def _groups(rows: np.ndarray, max_split: int, rng: np.random.Generator) -> Iterator[Any]:
    """One pass over the context model's examples, with a batch for each set."""
    sizes = [_BATCH // share for share in (2, 4, 8, 2, *[8] * max_split)]
    members = [np.flatnonzero(rows[:, -1] == chosen) for chosen in range(len(sizes))]
    # A set that this audio never uses gets a blank example, which teaches it nothing.
    members = [rng.permutation(own) if len(own) else np.array([len(rows)]) for own in members]
    rows = np.pad(rows, ((0, 1), (0, 0)))
    for at in range(len(rows) // sum(sizes)):
        yield [
            rows[own.take(np.arange(at * size, (at + 1) * size), mode="wrap")]
            for own, size in zip(members, sizes, strict=True)
        ]
