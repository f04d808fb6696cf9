"""The networks of each stage: their sizes, and their weights before training."""

import numpy as np

from flexq.codec.learned import envelope, restoration
from flexq.codec.learned.context import grouped
from flexq.codec.learned.network import OUTPUTS
from flexq.codec.learned.part import EAR, PACKET, WAVEFORM
from flexq.codec.learned.texture import detail, mixing
from flexq.codec.learned.texture.layout import BANDS, CELLS
from flexq.codec.learned.texture.survey import KNOWN
from flexq.training.networks import mlp
from flexq.vectors.lanes import WIDTH

_MEASURED = detail.LOST + KNOWN
# Layers as (outputs, taps, inputs), with the bypass last. A packet has no frames beside it.
_DETAIL = {
    EAR: [(96, 1, _MEASURED), (160, 5, 96), (detail.COUNT, 1, 160), (detail.COUNT, 3, 80)],
    PACKET: [(96, 1, _MEASURED), (96, 1, 96), (detail.COUNT, 1, 96), (detail.COUNT, 1, 80)],
}
_MIXER = {
    EAR: [
        (96, 1, mixing.INPUTS),
        (192, 5, 96),
        (128, 1, 192),
        (mixing.OUTPUTS, 1, 128),
        (CELLS, 3, 64),
    ],
    PACKET: [(128, 1, mixing.INPUTS), (96, 1, 128), (mixing.OUTPUTS, 1, 96), (CELLS, 1, 64)],
}


def new_networks(
    part: str, stages: tuple[str, ...], max_split: int, rng: np.random.Generator
) -> dict[str, mlp.Layers]:
    """Random networks for a part with these stages, by name."""
    if part == WAVEFORM:
        return {"context": _context_model((96, 32), max_split, rng)}
    has_pitch = "pitch" in stages
    networks = {
        "context": _context_model((32,), max_split, rng),
        "envelope": mlp.new_layers((envelope.INPUTS[has_pitch], 64, 32, OUTPUTS), 1, rng),
        "restoration": mlp.new_layers((restoration.INPUTS, 32, OUTPUTS), 1, rng),
    }
    networks["envelope"][-1][1][:, WIDTH : WIDTH + 2] = -1.5, 1.0  # two different scales
    if "texture" not in stages:
        return networks
    networks["detail"] = mlp.new_convolution(_DETAIL[part], 1.5, rng)
    networks["prior"] = mlp.new_layers((detail.PRIOR_INPUTS, 64, detail.COUNT), 1, rng)
    networks["prior"][-1][1][:] = -1
    networks["mixer"] = mlp.new_convolution(_MIXER[part], 0.04, rng)
    # Pulses of either sign sound alike, so training would not choose one for all bands.
    networks["mixer"][-2][1][CELLS + mixing.PULSED * BANDS :][:BANDS] = 0.15
    return networks


def _context_model(widths: tuple[int, ...], max_split: int, rng: np.random.Generator) -> mlp.Layers:
    layers = mlp.new_layers(
        (grouped.INPUTS, *widths, OUTPUTS), grouped.USUAL_SET + max_split + 1, rng
    )
    biases = layers[-1][1]
    biases[:, WIDTH : WIDTH + grouped.USUAL], biases[:, grouped.HARMONIC :] = -1.5, 0.1
    biases[grouped.QUIET_SET : grouped.USUAL_SET] = -2.5 * (np.arange(OUTPUTS) < grouped.QUIET)
    return layers
