"""What a model is made of before it is trained: frames, bands, shaping and network sizes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from flexq.codec.learned import context, envelope, restoration, trellis
from flexq.codec.learned.distribution import make_tables
from flexq.codec.learned.integer.fixed_point import OCTAVE
from flexq.codec.learned.integer.lanes import WIDTH
from flexq.codec.learned.integer.network import OUTPUTS
from flexq.codec.learned.part import EAR, PACKET, WAVEFORM, frame_length
from flexq.codec.learned.shaping import Shaping
from flexq.codec.model.file import STAGES
from flexq.training.networks import mlp
from flexq.training.networks.examples import trellis_rates

_SHAPED_WIDTHS: dict[str, tuple[int, ...]] = {
    "context": (min(context.INPUTS), 32, OUTPUTS),
    "envelope": (envelope.INPUTS, 64, 32, OUTPUTS),
    "restoration": (restoration.INPUTS, 64, 32, OUTPUTS),
}
WIDTHS: dict[str, dict[str, tuple[int, ...]]] = {
    EAR: _SHAPED_WIDTHS,
    WAVEFORM: {"context": (max(context.INPUTS), 128, 64, OUTPUTS)},
    PACKET: _SHAPED_WIDTHS,
}
"""The networks of each part, with the widths of their layers."""

STATES = {EAR: 64, WAVEFORM: 256, PACKET: 64}
BAND_STARTS_HZ = (
    *(0, 100, 300, 500, 700, 900, 1200, 1500, 1800, 2200, 2600, 3100, 3700, 4400, 5200, 6100),
    *(7000, 8000, 9200, 10600, 12200, *range(14_000, 24_000, 2000), *range(24_000, 192_000, 3000)),
)


@dataclass(frozen=True)
class Design:
    """The choices behind one part of a model."""

    seconds: float  # of a frame
    max_split: int
    shaping: Shaping | None = None  # its tilt is (n, 2): hertz, and octaves added to the step there


Recipe = Mapping[str, Design]

_SPEECH = Shaping(
    own=70, masking=56, gain=19, onset=50, decay=25, split=-6, upward=185, downward=68,
    threshold=-120, resolution=52, resolution_slope=24, floor=-894,
    tilt=np.array([
        (50, 0.8), (200, -0.14), (400, -0.09), (650, 0.6), (1000, 1.0), (2000, 1.88), (3000, 2.45),
        (4000, 2.9), (7500, 3.0), (16_000, 3.5), (20_000, 4.5), (24_000, 7.0),
    ]),
)  # fmt: skip
_PACKETS = _SPEECH._replace(
    own=28, masking=60, gain=70, upward=90, downward=60, threshold=-90, resolution=46,
    tilt=np.array([
        (50, 0.75), (200, 0.1), (400, 0.05), (650, 0.6), (1000, 1.1), (2000, 1.6), (3000, 2.3),
        (4000, 2.2), (7500, 2.3), (16_000, 3.0), (20_000, 4.0), (24_000, 7.0),
    ]),
)  # fmt: skip
_MUSIC = _SPEECH._replace(
    own=110, masking=65, gain=12, upward=100, downward=90, resolution=40,
    tilt=np.array([
        (200, 0.0), (500, 0.4), (1000, 0.8), (2000, 1.3), (4000, 1.8), (8000, 2.2), (16_000, 3.0),
        (20_000, 4.5), (24_000, 7.0),
    ]),
)  # fmt: skip
_SPEECH_RECIPE = {
    EAR: Design(0.016, 2, _SPEECH),
    WAVEFORM: Design(0.02, 2),
    PACKET: Design(0.02, 2, _PACKETS),
}
RECIPES: dict[str, Recipe] = {
    "speech16": _SPEECH_RECIPE,
    "speech48": _SPEECH_RECIPE,
    "music48": {**_SPEECH_RECIPE, EAR: Design(0.024, 2, _MUSIC), WAVEFORM: Design(0.04, 3)},
}


def initial_arrays(
    recipe: Recipe, rate: int, start: Mapping[str, np.ndarray], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """A model's arrays for audio at `rate` Hz, with the networks of `start` or else random ones."""
    arrays = make_tables()
    for part, design in recipe.items():
        frame, max_split = round(design.seconds * rate), design.max_split
        while (frame_length(frame) >> max_split) % restoration.GROUP:
            max_split -= 1  # training takes rows in whole groups
        arrays[f"{part}.stages"] = np.frombuffer(" ".join(STAGES[part]).encode(), np.uint8)
        arrays[f"{part}.frame"] = np.array(frame, np.int64)
        arrays[f"{part}.max_split"] = np.array(max_split, np.int64)
        arrays[f"{part}.states"] = np.array(STATES[part], np.int64)
        blank_rates = trellis_rates(np.zeros((trellis.LEVELS, 2, 64)))
        arrays[f"{part}.rates"] = start.get(f"{part}.rates", blank_rates)
        if design.shaping is not None:
            arrays |= _bands(part, design.shaping, frame_length(frame) / rate, max_split)
        for network, widths in WIDTHS[part].items():
            name, sets = f"{part}.{network}", max_split + 1 if network == "context" else 1
            if f"{name}.layers" in start:
                layers = mlp.from_arrays(name, start)
                chosen = np.minimum(np.arange(sets), len(layers[0][0]) - 1)
                layers = [(weights[chosen], biases[chosen]) for weights, biases in layers]
            else:
                layers = mlp.new_layers(widths, sets, rng)
                if network != "restoration":
                    layers[-1][1][:, WIDTH : WIDTH + 2] = -1.5, 1.0  # two different scales
            arrays |= mlp.to_arrays(name, layers)
    return arrays


def _bands(part: str, shaping: Shaping, seconds: float, max_split: int) -> dict[str, np.ndarray]:
    grain = 1 << max_split
    starts = np.unique(
        np.rint(np.array(BAND_STARTS_HZ) * 2 * seconds / grain).astype(np.int64) * grain
    )
    centres = (starts + np.append(starts[1:], starts[-1])) / (4 * seconds)
    hertz, octaves = shaping.tilt.T
    tilt = np.interp(np.log(centres), np.log(hertz), octaves)
    return {
        f"{part}.bands": starts,
        f"{part}.tilt": np.rint(OCTAVE * tilt).astype(np.int64),
        f"{part}.shaping": np.array(shaping[:-1], np.int64),
    }
