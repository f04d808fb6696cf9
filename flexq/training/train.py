"""`flexq train`: a corpus in, a model out."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from flexq.codec.model.dictionary import MIN_FRAME, is_frame_length
from flexq.codec.model.file import Model
from flexq.errors import FileError, UsageError
from flexq.files.atomic import atomic_write, refuse_existing
from flexq.files.jobs.workers import workers
from flexq.quantization.alternation import check_settings
from flexq.quantization.mixture import MAX_DIMENSION
from flexq.training.corpus import Corpus, Place
from flexq.training.dictionary import Progress, TooLittle, train_dictionary
from flexq.training.verdict import Verdict, judge

DEFAULT_FRAME = 128
DEFAULT_SHAPES = {"ml": 1.0, "cr-mdl": 1.5, "mdi": 2.0}


def train(
    corpus: Place | Iterable[Place],
    path: str | os.PathLike[str] | None = None,
    *,
    rate: int | None = None,
    patterns: int = 64,
    shape: float | None = None,
    frame: int | None = None,
    criterion: str = "ml",
    networks: bool = False,
    seed: int = 0,
    force: bool = False,
    progress: Progress | None = None,
    scheduler: str | None = None,
    report: Callable[[Verdict], None] | None = None,
) -> Model:
    """Train a model on `corpus`, and save it to `path` if given.

    `corpus` is an audio file, a stream or a folder of them, or a list of those. Up to a fifth is
    held back, and `report` is given what the new model and the built-in ones need there.

    The model has a dictionary of `patterns` patterns of `frame` coefficients with a GGD of `shape`,
    trained by `criterion`: "ml", "cr-mdl" or Gray's "mdi". It serves both `ce` and `cr`.
    `networks` adds what `vbr` and `cbr` need. `progress(stage, done, total)` is called as work
    proceeds. With a Dask `scheduler`, its workers read the corpus, which they must see at the same
    path.
    """
    k = DEFAULT_FRAME if frame is None else frame
    shape = DEFAULT_SHAPES.get(criterion, 1.0) if shape is None else float(shape)
    if not is_frame_length(k):
        raise UsageError(f"the frame must be even, from {MIN_FRAME} to {MAX_DIMENSION}, not {k}")
    check_settings(patterns, k, shape, criterion)
    if seed < 0:
        raise UsageError(f"the seed cannot be negative, as {seed} is")
    target = None if path is None else Path(path)
    if target is not None:
        _check_target(target, force)
    progress = progress or (lambda stage, done, total: None)
    progress("reading", 0, 1)
    if networks:
        from flexq.training.networks import train_networks  # refuses at once without its extra

    whole = Corpus(corpus, rate)
    audio, held = whole.split(seed)
    with workers(None, scheduler) as executor:
        learn = partial(
            train_dictionary,
            executor=executor,
            patterns=patterns,
            shape=shape,
            frame=k,
            criterion=criterion,
            seed=seed,
            progress=progress,
        )
        try:
            arrays = learn(audio).arrays()
        except TooLittle:  # it cannot spare any
            audio, held = whole, []
            arrays = learn(audio).arrays()
    if networks:
        checkpoint = target and target.with_name(target.name + ".checkpoint")
        arrays |= train_networks(
            audio, frame=frame, seed=seed, checkpoint=checkpoint, progress=progress
        )
    model = Model.from_arrays(audio.rate, arrays)
    if target is not None:
        with atomic_write(target, force=force) as file:
            file.write(model.data)
    if report is not None:
        report(judge(model, held, progress))
    return model


def _check_target(target: Path, force: bool) -> None:
    """Find out before the work, and not after it, that the model cannot be saved."""
    if not force:
        refuse_existing(target)
    if target.is_dir():
        raise FileError(f"{target}: is a folder")
    if not os.access(target.parent, os.W_OK):
        raise FileError(f"{target}: its folder does not exist or is not writable")
