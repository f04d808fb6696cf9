"""The steps of texture in order: `analyse` and `write` in the encoder, `read` in the decoder."""

from typing import NamedTuple

import numpy as np

from flexq.codec.learned.convolution import read_convolution
from flexq.codec.learned.network import read_network
from flexq.codec.learned.shaping import Grid
from flexq.codec.learned.texture import detail, mixing
from flexq.codec.learned.texture.layout import Layout, lay_out
from flexq.codec.learned.texture.survey import KNOWN, survey
from flexq.codec.learned.texture.voice import Transforms, voice
from flexq.codec.model.file import Model
from flexq.codec.transform import mlt
from flexq.jit import inline, kernel


class Details(NamedTuple):
    """A block's detail code, and what its probabilities depend on."""

    numbers: np.ndarray
    known: np.ndarray


class Crop(NamedTuple):
    """The frames from `first` to before `stop`. Each depends on those within `reach` of it."""

    first: int
    stop: int
    reach: int


class Texture(NamedTuple):
    """This stage of a model's part. A packet stands alone, so it does without `voice`."""

    layout: Layout
    chooser: np.ndarray
    prior: np.ndarray
    mixer: np.ndarray
    tables: np.ndarray
    transforms: Transforms
    has_voice: bool


def read_texture(
    model: Model, part: str, edges: np.ndarray, tables: np.ndarray, has_voice: bool
) -> Texture:
    """The stage in a model's part, for a frame with these band edges."""
    layout = lay_out(edges)
    chooser = read_convolution(model, f"{part}.detail", detail.LOST + KNOWN, detail.COUNT)
    (prior,) = read_network(model, f"{part}.prior", [detail.PRIOR_INPUTS])
    mixer = read_convolution(model, f"{part}.mixer", mixing.INPUTS, mixing.OUTPUTS)
    transforms = (mlt.tables(layout.width), mlt.tables(layout.low_width))
    return Texture(layout, chooser, prior, mixer, tables, transforms, has_voice)


@kernel
def analyse(
    spectra: np.ndarray,
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    stage: Texture,
    is_frugal: bool,
) -> Details:
    """The details that the quantized `values` need to sound like `spectra`, or else zeros."""
    seen = survey(values, splits, grid, stage.layout)
    if is_frugal:
        return Details(np.zeros((len(splits), detail.COUNT), np.int16), seen.known)
    measured = detail.measure(spectra, splits, grid, stage.layout, seen)
    return Details(detail.choose(stage.chooser, measured), seen.known)


@inline
def write(encoder: np.ndarray, details: Details, stage: Texture) -> None:
    """Append the details."""
    numbers, known = details
    detail.code(encoder, False, numbers, known, stage.prior, stage.tables, numbers[:0])


@kernel
def read(
    decoder: np.ndarray,
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    stage: Texture,
    crop: Crop,
    spectra: np.ndarray,
) -> None:
    """Decode the details, and set the layout's bands of `spectra` within `crop` from `values`."""
    seen = survey(values, splits, grid, stage.layout)
    details = np.empty((len(splits), detail.COUNT), np.int16)
    detail.code(decoder, True, details, seen.known, stage.prior, stage.tables, details[:0])
    start = max(crop.first - crop.reach, 0)
    outputs = mixing.controls(stage.mixer, details[start:], seen.known[start:])
    outputs = outputs[crop.first - start : crop.stop - start]
    if stage.has_voice:
        voiced = voice(values, splits, grid, stage.layout, stage.transforms)
    else:
        voiced = np.empty(0, np.float32)
    mixing.mix(values, splits, grid, stage.layout, seen, voiced, crop.first, outputs, spectra)
