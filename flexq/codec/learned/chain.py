"""The stages of coding for the ear, in order, as kernels that blocks and packets share.

A stage that a part lacks is None, and is then not compiled. numba drops such a branch only for an
argument, so each of those stages has a small function of its own here.
"""

from typing import NamedTuple

import numpy as np

from flexq.codec import trellis
from flexq.codec.learned import (
    context,
    envelope,
    estimate,
    pitch,
    pitch_search,
    restoration,
    shaping,
)
from flexq.codec.learned.offset import Offset
from flexq.codec.learned.pitch import Pitch
from flexq.codec.learned.pitch_search import PitchSearch
from flexq.codec.learned.restoration import Restoration
from flexq.codec.learned.selection import place, select
from flexq.codec.learned.shaping import Grid
from flexq.codec.learned.texture import stage as texture
from flexq.codec.learned.texture.stage import Crop, Details, Texture
from flexq.jit import inline, kernel
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.vectors.fixed_point import OCTAVE

_ROUGH_ERROR_BITS = 4.0  # the price of the envelope's error at step 0, if the stage allows it


class Chain(NamedTuple):
    """The stages that both directions need. A frugal encoder sends details of 0."""

    pitch: Pitch | None
    envelope: envelope.Envelope
    shaping: shaping.Shaping
    rates: np.ndarray
    bit_weight: float
    context: context.Context
    texture: Texture | None
    is_frugal: bool


class Analysis(NamedTuple):
    """Spectra without their DC, their `measured` levels (frames, bands), and their pitch."""

    offset: Offset
    spectra: np.ndarray
    splits: np.ndarray
    measured: np.ndarray
    codes: np.ndarray
    periods: np.ndarray
    energies: np.ndarray  # for `estimate`


class Quantized(NamedTuple):
    """One channel of a block at one step."""

    offset: Offset
    splits: np.ndarray
    codes: np.ndarray  # of the pitch
    symbols: np.ndarray  # of the envelope
    grid: Grid
    indices: np.ndarray
    local_levels: np.ndarray
    details: Details  # of no frames, if the part has no texture


@kernel
def analyse(
    spectra: np.ndarray,
    splits: np.ndarray,
    offset: Offset,
    chain: Chain,
    search: PitchSearch | None,
) -> Analysis:
    """Measure the envelope and the pitch of spectra from which `offset` has been taken."""
    measured = envelope.measure(spectra, splits, chain.envelope.edges)
    codes = np.empty(0, np.int32)
    if search is not None:
        codes = pitch_search.find(spectra, splits, measured, search)
    energies = estimate.energies(measured, splits, chain.shaping)
    return Analysis(
        offset, spectra, splits, measured, codes, _periods(codes, chain.pitch), energies
    )


@kernel
def quantize(analysis: Analysis, step: int, dearer: float, chain: Chain) -> Quantized:
    """Quantize the envelope, shape the steps, search the trellis, and choose the details.

    `dearer` multiplies the price of a bit in the trellis.
    """
    offset, spectra, splits, _, codes, _, _ = analysis
    states = chain.context.states
    symbols, grid, inverse, scaled, levels = lay_out(analysis, step, chain)
    indices = trellis.search(states, scaled, levels, chain.rates, chain.bit_weight * dearer)
    details = _details(
        spectra, splits, grid, inverse, states, indices, chain.is_frugal, chain.texture
    )
    return Quantized(offset, splits, codes, symbols, grid, indices, levels, details)


@kernel
def lay_out(
    analysis: Analysis, step: int, chain: Chain
) -> tuple[np.ndarray, Grid, np.ndarray, np.ndarray, np.ndarray]:
    """The envelope's symbols, the grid, its inverse steps, and what `select` gives the trellis."""
    _, spectra, splits, measured, _, periods, _ = analysis
    stage = chain.envelope
    symbols, grid = _find_grid(
        np.empty(0, np.uint64), False, measured, splits, periods, step, stage, chain.shaping
    )
    inverse = shaping.inverse(grid.steps, grid.ratios)
    scaled, levels = select(spectra, splits, stage.edges, inverse)
    return symbols, grid, inverse, scaled, levels


@kernel
def write(encoder: np.ndarray, quantized: Quantized, chain: Chain) -> np.ndarray:
    """Append pitch, envelope and indices. Returns all values (frames, k) in steps."""
    _, splits, codes, symbols, grid, indices, _, _ = quantized
    _code_pitch(encoder, False, codes, chain.pitch)
    envelope.write(encoder, symbols, chain.envelope.tables)
    return context.code(encoder, False, indices, splits, chain.envelope.edges, grid, chain.context)


@inline
def write_details(encoder: np.ndarray, details: Details, stage: Texture | None) -> None:
    """Append the details, if the part has texture."""
    if stage is not None:
        texture.write(encoder, details, stage)


@kernel
def read(
    decoders: tuple[np.ndarray, np.ndarray],
    splits: np.ndarray,
    step: int,
    crop: Crop,
    is_last: bool,
    chain: Chain,
    restorer: Restoration | None,
) -> np.ndarray:
    """The inverse of `write`, `write_details` and `quantize`: the spectra of `crop`.

    `decoders` are those of the first two, and may be one. If the channel `is_last` in its decoder,
    parsing stops once `crop` is known. `restorer` sets what texture does not.
    """
    (decoder, details), near = decoders, splits[: crop.stop + crop.reach]
    edges, codes = chain.envelope.edges, np.empty(len(splits), np.int32)
    _code_pitch(decoder, True, codes, chain.pitch)
    blank, periods = (
        np.empty((len(splits), len(edges) - 1), np.float32),
        _periods(codes, chain.pitch),
    )
    _, grid = _find_grid(decoder, True, blank, splits, periods, step, chain.envelope, chain.shaping)
    parsed = near if is_last else splits
    values = context.code(decoder, True, codes[:0], parsed, edges, grid, chain.context)[: len(near)]
    if restorer is None:
        spectra = np.empty(values.shape, np.float32)
    else:
        spectra = restoration.restore(values, near, edges, grid, restorer, crop.first)
    _read_texture(details, values, near, grid, chain.texture, crop, spectra)
    return spectra[crop.first : crop.stop]


@kernel
def _find_grid(
    decoder: np.ndarray,
    decoding: bool,
    measured: np.ndarray,
    splits: np.ndarray,
    periods: np.ndarray,
    step: int,
    stage: envelope.Envelope,
    rule: shaping.Shaping,
) -> tuple[np.ndarray, Grid]:
    """Quantize the `measured` levels, or decode as many, and shape the steps from them."""
    step //= STEPS_PER_OCTAVE // OCTAVE
    floor, resolution = shaping.ladder(rule, step)
    # Details mend the envelope's errors, so with them it can be rough where bits are scarce.
    rough = _ROUGH_ERROR_BITS * 2 ** (-max(step, step / 4) / OCTAVE)
    price = max(min(rough, envelope.ERROR_BITS), stage.least_error_bits)
    search = envelope.Search(measured, floor, resolution, price)
    indices, symbols = envelope.find(decoder, decoding, search, periods, stage)
    return symbols, shaping.shape(indices, splits, periods, floor, resolution, step, rule)


@kernel
def _periods(codes: np.ndarray, stage: Pitch | None) -> np.ndarray:
    periods = np.empty(0 if stage is None else len(codes), np.int32)
    if stage is not None:
        for frame in range(len(codes)):
            periods[frame] = stage.periods[codes[frame]]
    return periods


@kernel
def _code_pitch(coder: np.ndarray, decoding: bool, codes: np.ndarray, stage: Pitch | None) -> None:
    if stage is not None:
        pitch.code(coder, decoding, codes, stage)


@kernel
def _details(
    spectra: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    inverse: np.ndarray,
    states: int,
    indices: np.ndarray,
    is_frugal: bool,
    stage: Texture | None,
) -> Details:
    if stage is None:
        return Details(np.empty((0, 0), np.int16), np.empty((0, 0), np.int16))
    edges = stage.layout.edges
    values = place(trellis.points(states, indices), edges[-1], splits, edges, inverse)
    return texture.analyse(spectra, values, splits, grid, stage, is_frugal)


@inline
def _read_texture(
    decoder: np.ndarray,
    values: np.ndarray,
    splits: np.ndarray,
    grid: Grid,
    stage: Texture | None,
    crop: Crop,
    spectra: np.ndarray,
) -> None:
    if stage is not None:
        texture.read(decoder, values, splits, grid, stage, crop, spectra)
