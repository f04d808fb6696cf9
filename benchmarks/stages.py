"""What each stage of `vbr` is worth: `python -m benchmarks.stages CORPUS`.

A stage is switched off by editing the built-in model's arrays. Nothing is retrained, so a stage
that the networks rely on may look somewhat more valuable than it is.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np

import flexq
from benchmarks import clips, markdown
from benchmarks.judges import JUDGES
from flexq.codec.learned.context import grouped
from flexq.codec.learned.shaping import Shaping
from flexq.codec.learned.texture.layout import BANDS, CELLS
from flexq.codec.learned.texture.mixing import BOTH, BOTH_AT_ZEROS, FURTHER, LEAN, PULSED
from flexq.codec.model.choice import candidates
from flexq.codec.model.file import Model
from flexq.vectors.lanes import WIDTH

Arrays = dict[str, np.ndarray]
BITRATE, SNR = 7, 30
SCORES = ("pesq", "zimtohrli", "distillmos")


def _last_layer(arrays: Arrays, network: str) -> tuple[np.ndarray, np.ndarray]:
    last = int(arrays[f"{network}.layers"]) - 1
    return arrays[f"{network}.weights{last}"], arrays[f"{network}.biases{last}"]


def no_splits(arrays: Arrays, part: str) -> None:
    arrays[f"{part}.max_split"][...] = 0
    for name, array in arrays.items():
        if name.startswith(f"{part}.context.") and array.ndim:
            arrays[name] = array[: grouped.USUAL_SET + 1]


def no_mean(arrays: Arrays, part: str) -> None:
    for array in _last_layer(arrays, f"{part}.context"):
        for chosen in grouped.SINGLE_SET, *range(grouped.USUAL_SET, len(array)):
            array[chosen, :WIDTH] = array[chosen, grouped.HARMONIC :] = 0


def no_search(arrays: Arrays, part: str) -> None:
    arrays[f"{part}.rates"][...] = 0


def small_trellis(arrays: Arrays, part: str) -> None:
    arrays[f"{part}.states"][...] = 64


def flat_steps(arrays: Arrays, part: str) -> None:
    arrays[f"{part}.shaping"][: Shaping._fields.index("upward")] = 0
    arrays[f"{part}.tilt"][...] = 0


def no_details(arrays: Arrays, part: str) -> None:
    for name, array in arrays.items():
        if name.startswith(f"{part}.detail.") and array.ndim:
            array[...] = 0


def no_voice(arrays: Arrays, part: str) -> None:
    last = int(arrays[f"{part}.mixer.layers"]) - 2
    for kind in "weights", "biases":
        for control in PULSED, BOTH, BOTH_AT_ZEROS, LEAN, FURTHER:
            arrays[f"{part}.mixer.{kind}{last}"][CELLS + control * BANDS :][:BANDS] = 0


STAGES: dict[str, tuple[Callable[[Arrays, str], None], tuple[str, ...]]] = {
    "All stages": (lambda arrays, part: None, ("ear", "waveform")),
    "Flat steps, not shaped": (flat_steps, ("ear",)),
    "No details": (no_details, ("ear",)),
    "No copies or pulses from the pitch": (no_voice, ("ear",)),
    "No frame splitting": (no_splits, ("ear", "waveform")),
    "No predicted mean": (no_mean, ("ear", "waveform")),
    "Least error alone in the trellis": (no_search, ("ear", "waveform")),
    "64 states, not 256": (small_trellis, ("waveform",)),
}


def _scores(audio: list[clips.Clip], **options: Any) -> list[str]:
    totals = np.zeros(len(SCORES))
    for pcm, rate in audio:
        data = flexq.encode(pcm, rate, bitrate=BITRATE, effort="fast", **options)
        coded = flexq.decode(data, model=options.get("model"))[0].reshape(pcm.shape)
        totals += [JUDGES[name].score(pcm, coded, rate) for name in SCORES]
    return [f"{total / len(audio):.2f}" for total in totals]


def _kbps(audio: list[clips.Clip], **options: Any) -> str:
    size = sum(len(flexq.encode(pcm, rate, snr=SNR, **options)) for pcm, rate in audio)
    return f"{size / 125 / sum(clip.seconds for clip in audio):.2f}"


@click.command()
@click.argument("corpus", type=clips.FOLDER)
def main(corpus: Path) -> None:
    """Switch off one stage of `vbr` at a time, on the 16 kHz speech under CORPUS.

    The scores are at 7 kb/s.
    """
    audio, base, rows = clips.load(corpus), candidates("vbr", 16_000)["speech"], []
    for name, (edit, parts) in STAGES.items():
        arrays = {key: array.copy() for key, array in base.arrays.items()}
        for part in parts:
            edit(arrays, part)
        model = Model.from_arrays(base.rate, arrays)
        ear = _scores(audio, model=model) if "ear" in parts else [""] * len(SCORES)
        rows.append([name, *ear, _kbps(audio, model=model) if "waveform" in parts else ""])
    rows.append(["None of them: mode `ce`", *_scores(audio, mode="ce"), _kbps(audio, mode="ce")])
    header = ["Stages", *(JUDGES[name].title for name in SCORES), f"kb/s at {SNR} dB"]
    click.echo(markdown.table(header, rows))


if __name__ == "__main__":
    main()
