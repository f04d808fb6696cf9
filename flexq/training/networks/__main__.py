"""Rebuild the networks of a built-in model: `python -m flexq.training.networks NAME CORPUS OUT`."""

from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from flexq.codec.model.choice import built_in
from flexq.codec.model.file import Model
from flexq.files.atomic import atomic_write
from flexq.training.corpus import Corpus
from flexq.training.networks.excerpts import ExcerptSource
from flexq.training.networks.recipe import RECIPES, initial_arrays
from flexq.training.networks.schedule import run

# name: sample rate, the model to start from, share of excerpts altered, peak step size, rounds
_JOBS = {
    "speech16": (16_000, None, 0.35, 3e-3, {"ear": 170, "waveform": 200, "packet": 80}),
    "speech48": (48_000, "speech16", 0.7, 1.5e-3, {"ear": 50, "waveform": 25, "packet": 25}),
    "music48": (48_000, "speech16", 0.7, 2.5e-3, {"ear": 70, "waveform": 35, "packet": 25}),
}


@click.command()
@click.argument("name", type=click.Choice(list(_JOBS)))
@click.argument("corpus", type=click.Path(exists=True, file_okay=False))
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
def main(name: str, corpus: str, output: Path) -> None:
    """Train the built-in model NAME on CORPUS and save it as OUTPUT."""
    rate, parent, variety, peak_rate, rounds = _JOBS[name]
    source = ExcerptSource(Corpus(corpus, rate), variety, seed=0)
    start = built_in(parent).arrays if parent else {}
    arrays = initial_arrays(RECIPES[name], rate, start, np.random.default_rng(0))
    checkpoint = output.with_name(output.name + ".checkpoint")
    with atomic_write(output) as file, tqdm(total=sum(rounds.values()), unit="round") as bar:

        def progress(stage: str, done: int, total: int) -> None:
            bar.update(done - bar.n)

        arrays = run(arrays, source, rounds, peak_rate, checkpoint, progress)
        file.write(Model.from_arrays(rate, arrays).data)


if __name__ == "__main__":
    main()
