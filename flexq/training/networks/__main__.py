"""Rebuild the networks of a built-in model: `python -m flexq.training.networks NAME CORPUS OUT`."""

from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from tqdm import tqdm

from flexq.codec.learned.part import EAR, PACKET, WAVEFORM
from flexq.codec.model.choice import built_in
from flexq.codec.model.file import Model
from flexq.codec.model.table import BUILT_IN
from flexq.files.atomic import atomic_write
from flexq.training.corpus import Corpus
from flexq.training.networks.excerpts import ExcerptSource
from flexq.training.networks.recipe import initial_arrays, recipe_for
from flexq.training.networks.schedule import Pace, run


class Job(NamedTuple):
    """How a built-in model is trained."""

    rate: int
    parents: dict[str, str]  # the built-in model that each part starts from
    rounds: dict[str, int]  # a part without any stays as its parent has it
    variety: float  # the share of excerpts that are altered
    pace: Pace


def _parents(heard: str, waveform: str) -> dict[str, str]:
    return {EAR: heard, PACKET: heard, WAVEFORM: waveform}


_JOBS = {
    "speech16-v2": Job(
        16_000, _parents("speech16", "speech16"), {EAR: 310, PACKET: 100}, 0.3, Pace(3e-3, 2000)
    ),
    "speech8-v2": Job(
        8000, _parents("speech16-v2", "speech16"), {EAR: 30, PACKET: 5}, 0.3, Pace(1e-3)
    ),
    "speech48-v2": Job(
        48_000,
        _parents("speech16-v2", "speech48"),
        {EAR: 60, PACKET: 20},
        0.6,
        Pace(1.5e-3, keeps_texture=True),
    ),
    "music48": Job(
        48_000,
        _parents("speech16", "speech16"),
        {EAR: 70, WAVEFORM: 35, PACKET: 25},
        0.7,
        Pace(2.5e-3),
    ),
}


@click.command()
@click.argument("name", type=click.Choice(list(_JOBS)))
@click.argument("corpus", type=click.Path(exists=True, file_okay=False))
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
def main(name: str, corpus: str, output: Path) -> None:
    """Train the built-in model NAME on CORPUS and save it as OUTPUT."""
    job, (content,) = _JOBS[name], (row.content for row in BUILT_IN if row.name == name)
    source = ExcerptSource(Corpus(corpus, job.rate), job.variety, seed=0)
    start = {
        key: array
        for part, parent in job.parents.items()
        for key, array in built_in(parent).arrays.items()
        if key.startswith(f"{part}.")
    }
    # Restoration works above 8 kHz, which only a model of the same rate has heard.
    same_rate = built_in(job.parents[WAVEFORM]).arrays
    start |= {key: array for key, array in same_rate.items() if ".restoration." in key}
    arrays = initial_arrays(
        recipe_for(content, job.rate), job.rate, start, np.random.default_rng(0)
    )
    checkpoint = output.with_name(output.name + ".checkpoint")
    with atomic_write(output) as file, tqdm(total=sum(job.rounds.values()), unit="round") as bar:

        def progress(stage: str, done: int, total: int) -> None:
            bar.update(done - bar.n)

        arrays = run(arrays, source, job.rounds, job.pace, checkpoint, progress)
        file.write(Model.from_arrays(job.rate, arrays).data)


if __name__ == "__main__":
    main()
