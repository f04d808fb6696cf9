"""The steps of texture in order: `analyse` and `write` in the encoder, `read` in the decoder."""

from typing import NamedTuple

import numpy as np
from numba import boolean

from flexq.codec.learned.integer.convolution import read_convolution
from flexq.codec.learned.integer.network import read_network
from flexq.codec.learned.shaping import Grid
from flexq.codec.learned.texture import detail, mixing
from flexq.codec.learned.texture.layout import Layout, lay_out
from flexq.codec.learned.texture.survey import KNOWN, survey
from flexq.codec.learned.texture.voice import SIGNALS, voice
from flexq.codec.model.file import Model
from flexq.jit import kernel


class Details(NamedTuple):
    """A block's detail code, and what its probabilities depend on."""

    numbers: np.ndarray
    known: np.ndarray


class Texture:
    """This stage of a model's part. A packet stands alone, so it does without `voice`."""

    def __init__(
        self, model: Model, part: str, edges: np.ndarray, tables: np.ndarray, has_voice: bool
    ) -> None:
        self.layout, self._tables, self._has_voice = lay_out(edges), tables, has_voice
        self._chooser = read_convolution(model, f"{part}.detail", detail.LOST + KNOWN, detail.COUNT)
        (self._prior,) = read_network(model, f"{part}.prior", [detail.PRIOR_INPUTS])
        self._mixer = read_convolution(model, f"{part}.mixer", mixing.INPUTS, mixing.OUTPUTS)
        self._no_voice = np.empty((0, SIGNALS, self.layout.width), np.float32)

    def analyse(
        self, spectra: np.ndarray, values: np.ndarray, splits: np.ndarray, grid: Grid
    ) -> Details:
        """The details that the quantized `values` need to sound like `spectra`."""
        return Details(*_analyse(spectra, values, splits, grid, self.layout, self._chooser))

    def write(self, encoder: np.ndarray, details: Details) -> None:
        """Append the details."""
        detail.code(encoder, False, *details, self._prior, self._tables)

    def read(
        self,
        decoder: np.ndarray,
        values: np.ndarray,
        splits: np.ndarray,
        grid: Grid,
        spectra: np.ndarray,
    ) -> None:
        """Decode the details, and set the layout's bands of `spectra` from values in steps."""
        voiced = self.voice(values, splits, grid)
        networks = (self._prior, self._mixer, self._tables)
        _read(decoder, values, splits, grid, self.layout, voiced, networks, spectra)

    def voice(self, values: np.ndarray, splits: np.ndarray, grid: Grid) -> np.ndarray:
        """The signals that follow the pitch, for each frame that has any."""
        return voice(values, splits, grid, self.layout) if self._has_voice else self._no_voice


@kernel
def _analyse(
    spectra: np.ndarray,
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    layout: Layout,
    network: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    seen = survey(values, splits, grid, layout)
    return detail.choose(network, detail.measure(spectra, splits, grid, layout, seen)), seen.known


@kernel
def _read(
    decoder: np.ndarray,
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    layout: Layout,
    voiced: np.ndarray,
    networks: tuple[np.ndarray, np.ndarray, np.ndarray],
    spectra: np.ndarray,
) -> None:
    prior, mixer, tables = networks
    seen = survey(values, splits, grid, layout)
    details = np.empty((len(splits), detail.COUNT), np.int16)
    detail.code(decoder, boolean(True), details, seen.known, prior, tables)
    outputs = mixing.controls(mixer, details, seen.known)
    mixing.mix(values, splits, grid, layout, seen, voiced, outputs, spectra)
