"""Rebuild the networks of a built-in model: `python -m flexq.training.networks NAME CORPUS OUT`."""

from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from tqdm import tqdm

from flexq.codec.learned.part import EAR, PACKET, WAVEFORM
from flexq.codec.model.choice import built_in
from flexq.codec.model.file import Model
from flexq.codec.model.generations import GENERATIONS, NEWEST_GENERATION
from flexq.codec.model.table import BUILT_IN
from flexq.files.atomic import atomic_write
from flexq.training.corpus import Corpus
from flexq.training.networks.excerpts import ExcerptSource
from flexq.training.networks.recipe import initial_arrays, recipe_for
from flexq.training.networks.schedule import Pace, run


class Job(NamedTuple):
    """How a built-in model is trained."""

    rate: int
    parent: str  # the built-in model that it starts from
    rounds: dict[str, int]  # a part without any stays as the parent has it
    variety: float  # the share of excerpts that are altered
    pace: Pace


_JOBS = {
    "speech16-v2": Job(
        16_000, "speech16", {EAR: 370, WAVEFORM: 280, PACKET: 200}, 0.45, Pace(3e-3, 2000)
    ),
    "speech8-v2": Job(8000, "speech16-v2", {EAR: 20, WAVEFORM: 12, PACKET: 8}, 0.3, Pace(1e-3)),
    "speech48-v2": Job(
        48_000,
        "speech16-v2",
        {EAR: 60, WAVEFORM: 25, PACKET: 20},
        0.6,
        Pace(2e-3, keeps_texture=True),
    ),
    "music48-v2": Job(48_000, "music48", {EAR: 160, WAVEFORM: 130, PACKET: 60}, 0.6, Pace(4e-3)),
}


def _start(job: Job) -> dict[str, np.ndarray]:
    """The parent's arrays that still fit. The first generation's context model does not."""
    parent = built_in(job.parent)
    fits = parent.forms.context == GENERATIONS[NEWEST_GENERATION].context
    start = {k: v for k, v in parent.arrays.items() if fits or "context" not in k}
    if job.rate <= 16_000:  # restoration works above 8 kHz, which its own audio lacks
        start |= {k: v for k, v in built_in("speech48-v2").arrays.items() if ".restoration." in k}
    return start


@click.command()
@click.argument("name", type=click.Choice(list(_JOBS)))
@click.argument("corpus", type=click.Path(exists=True, file_okay=False))
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
def main(name: str, corpus: str, output: Path) -> None:
    """Train the built-in model NAME on CORPUS and save it as OUTPUT."""
    job, (content,) = _JOBS[name], (row.content for row in BUILT_IN if row.name == name)
    source = ExcerptSource(Corpus(corpus, job.rate), job.variety, seed=0)
    arrays = initial_arrays(
        recipe_for(content, job.rate), job.rate, _start(job), np.random.default_rng(0)
    )
    checkpoint = output.with_name(output.name + ".checkpoint")
    with atomic_write(output) as file, tqdm(total=sum(job.rounds.values()), unit="round") as bar:

        def progress(stage: str, done: int, total: int) -> None:
            bar.update(done - bar.n)

        arrays = run(arrays, source, job.rounds, job.pace, checkpoint, progress)
        file.write(Model.from_arrays(job.rate, arrays).data)


if __name__ == "__main__":
    main()
