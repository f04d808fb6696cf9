"""What a model is made of before it is trained: frames, bands, stages and shaping."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from flexq.codec import trellis
from flexq.codec.learned import pitch, restoration
from flexq.codec.learned.distribution import make_tables
from flexq.codec.learned.part import EAR, PACKET, WAVEFORM, frame_length
from flexq.codec.learned.shaping import Shaping
from flexq.codec.model.generations import FLAT, NEWEST_GENERATION, RESTORED, TEXTURED
from flexq.training.networks import grouping, mlp
from flexq.training.networks.examples import pitch_tables, trellis_rates
from flexq.training.networks.sizes import new_networks
from flexq.vectors.fixed_point import OCTAVE

STATES = {EAR: 64, WAVEFORM: 256, PACKET: 64}
_PERIODS = {EAR: (0.002, 0.018, 204), PACKET: (0.0022, 0.014, 128)}  # seconds, and how many
BAND_STARTS_HZ = (
    *(0, 100, 300, 500, 700, 900, 1200, 1500, 1800, 2200, 2600, 3100, 3700, 4400, 5200, 6100),
    *(7000, 8000, 9200, 10600, 12200, *range(14_000, 24_000, 2000), *range(24_000, 192_000, 3000)),
)


@dataclass(frozen=True)
class Design:
    """The choices behind one part of a model."""

    seconds: float  # of a frame
    max_split: int
    stages: tuple[str, ...]
    groups: tuple[int, int]  # the context's `small` and `large`; lower saves bits and costs time
    shaping: Shaping | None = None  # its tilt is (n, 2): hertz, and octaves added to the step there


Recipe = Mapping[str, Design]

_SPEECH = Shaping(
    own=80, masking=90, gain=3, onset=75, decay=35, split=-6, upward=195, downward=90,
    threshold=-112, resolution=64, resolution_slope=24, floor=-894,
    tilt=np.array([
        (50, 1.0), (200, 0.55), (400, 0.7), (650, 1.3), (1000, 1.6), (2000, 2.15), (3000, 2.7),
        (4000, 3.1), (7500, 3.55), (16_000, 4.1), (20_000, 4.9), (24_000, 7.0),
    ]),
)  # fmt: skip
_PACKETS = _SPEECH._replace(
    own=28, masking=56, gain=74, upward=100, downward=95, threshold=-95, resolution=52,
    tilt=np.array([
        (50, 0.5), (200, 0.0), (400, 0.05), (650, 0.55), (1000, 1.05), (2000, 1.5), (3000, 2.0),
        (4000, 2.1), (7500, 2.55), (16_000, 3.1), (20_000, 4.1), (24_000, 7.0),
    ]),
)  # fmt: skip
_MUSIC = Shaping(
    own=110, masking=65, gain=12, onset=50, decay=25, split=-6, upward=100, downward=90,
    threshold=-120, resolution=40, resolution_slope=24, floor=-894,
    tilt=np.array([
        (200, 0.0), (500, 0.4), (1000, 0.8), (2000, 1.3), (4000, 1.8), (8000, 2.2), (16_000, 3.0),
        (20_000, 4.5), (24_000, 7.0),
    ]),
)  # fmt: skip
_MUSIC_PACKETS = _MUSIC._replace(
    own=28, masking=60, gain=70, upward=90, downward=60, threshold=-90, resolution=46,
    tilt=np.array([
        (50, 0.75), (200, 0.1), (400, 0.05), (650, 0.6), (1000, 1.1), (2000, 1.6), (3000, 2.3),
        (4000, 2.2), (7500, 2.3), (16_000, 3.0), (20_000, 4.0), (24_000, 7.0),
    ]),
)  # fmt: skip
# Above 8 kHz no details mend the envelope, so a full band gets a finer one.
_FULL_BAND = _SPEECH._replace(resolution=50, tilt=_SPEECH.tilt + np.array([0, 0.25]))


def recipe_for(content: str, rate: int) -> Recipe:
    """The recipe of a model for "speech" or "music" at `rate` Hz."""
    if content == "music":
        return {
            EAR: Design(0.024, 2, RESTORED, (24, 120), _MUSIC),
            WAVEFORM: Design(0.04, 3, FLAT, (12, 40)),
            PACKET: Design(0.02, 2, RESTORED, (24, 140), _MUSIC_PACKETS),
        }
    return {
        EAR: Design(0.016, 2, TEXTURED, (24, 100), _SPEECH if rate <= 16_000 else _FULL_BAND),
        WAVEFORM: Design(0.02, 2, FLAT, (12, 45)),
        PACKET: Design(0.02, 2, TEXTURED, (24, 120), _PACKETS),
    }


def initial_arrays(
    recipe: Recipe, rate: int, start: Mapping[str, np.ndarray], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """A model's arrays for audio at `rate` Hz, with the networks of `start` or else random ones."""
    arrays = make_tables() | {"generation": np.array(NEWEST_GENERATION)}
    for part, design in recipe.items():
        frame, max_split = round(design.seconds * rate), design.max_split
        while (frame_length(frame) >> max_split) % restoration.GROUP:
            max_split -= 1  # training takes rows in whole groups
        arrays[f"{part}.stages"] = np.frombuffer(" ".join(design.stages).encode(), np.uint8)
        arrays[f"{part}.frame"] = np.array(frame, np.int64)
        arrays[f"{part}.max_split"] = np.array(max_split, np.int64)
        arrays[f"{part}.states"] = np.array(STATES[part], np.int64)
        blank_rates = trellis_rates(np.zeros((trellis.LEVELS, 2, 64)))
        arrays[f"{part}.rates"] = start.get(f"{part}.rates", blank_rates)
        seconds = frame_length(frame) / rate
        if design.shaping is not None:
            arrays |= _bands(part, design.shaping, seconds, max_split)
        if design.stages == TEXTURED:
            arrays |= _pitch(part, seconds, start)
        arrays[f"{part}.groups"] = np.array(design.groups, np.int64)
        for table, blank in grouping.new_tables(design.stages == TEXTURED, rng).items():
            arrays[f"{part}.{table}"] = start.get(f"{part}.{table}", blank)
        for network, layers in new_networks(part, design.stages, max_split, rng).items():
            name = f"{part}.{network}"
            if f"{name}.layers" in start:
                layers = _fitted(mlp.from_arrays(name, start), layers)
            arrays |= mlp.to_arrays(name, layers)
    return arrays


def _fitted(trained: mlp.Layers, new: mlp.Layers) -> mlp.Layers:
    """Trained layers with as many sets as new ones, and no weight on inputs that they lacked."""
    sets, _, inputs = new[0][0].shape
    if trained[0][1].ndim == 2:
        chosen = np.minimum(np.arange(sets), len(trained[0][0]) - 1)
        trained = [(weights[chosen], biases[chosen]) for weights, biases in trained]
    (weights, biases), *rest = trained
    return [(np.pad(weights, ((0, 0), (0, 0), (0, inputs - weights.shape[2]))), biases), *rest]


def _pitch(part: str, seconds: float, start: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    shortest, longest, count = _PERIODS[part]
    periods = np.geomspace(max(shortest, seconds / 48), longest, count) / seconds * pitch.FRAME
    tables = start.get(f"{part}.pitch", pitch_tables(np.ones((2, count + 1))))
    return {f"{part}.periods": np.rint(periods).astype(np.int32), f"{part}.pitch": tables}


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
