"""The spectra (frames, k) of one channel: "A channel's coefficients" in docs/format-networks.md."""

import math
import struct

import numpy as np

from reference.envelope import read_envelope
from reference.groups import GroupReader
from reference.networks import Part
from reference.notation import Grid
from reference.pitch import read_periods
from reference.range_decoder import RangeDecoder
from reference.restoration import restore
from reference.steps import Layout, envelope_resolution, flat_layout, shaped_layout
from reference.texture import read_texture
from reference.values import ValueReader


def read_shaped(decoder: RangeDecoder, part: Part, splits: list[int], step: int) -> np.ndarray:
    offset = read_offset(decoder, part.k, splits)
    details = decoder.inset(256 * len(splits)) if part.has_texture else None
    return read_restored(decoder, details, part, splits, step) + offset


def read_restored(
    decoder: RangeDecoder, details: RangeDecoder | None, part: Part, splits: list[int], step: int
) -> np.ndarray:
    resolution = envelope_resolution(part, step)
    periods = read_periods(decoder, part, len(splits)) if part.has_texture else []
    envelope = read_envelope(decoder, part, len(splits), resolution, periods)
    layout = shaped_layout(part, splits, step, envelope)
    layout.periods = periods
    values = read_values(decoder, part, layout)
    if part.has_texture and len(part.bands) <= 17:
        spectra = np.zeros((len(splits), part.k))
    else:
        spectra = np.array(restore(part, layout, values, resolution))
    if part.has_texture and details is not None:
        read_texture(details, part, layout, values, step, resolution, spectra)
    return spectra


def read_flat(decoder: RangeDecoder, part: Part, splits: list[int], step: int) -> np.ndarray:
    offset = read_offset(decoder, part.k, splits)
    bandwidth = min(16 * decoder.bits((part.k // 16).bit_length()), part.k)
    values = read_values(decoder, part, flat_layout(splits, bandwidth))
    return np.array([np.ravel(rows) for rows in values]) * 2 ** (step / 256) + offset


def read_values(decoder: RangeDecoder, part: Part, layout: Layout) -> list[Grid]:
    """The values, indexed [frame][row][bin]."""
    reader = (ValueReader if part.generation == 1 else GroupReader)(decoder, part, layout)
    return [reader.read_frame(f) for f in range(len(layout.splits))]


def read_offset(decoder: RangeDecoder, k: int, splits: list[int]) -> np.ndarray:
    """What to add to the spectra."""
    offset = np.zeros((len(splits), k))
    d = struct.unpack(">e", decoder.bits(16).to_bytes(2, "big"))[0] if decoder.bits(1) else 0
    if math.isfinite(d):
        for frame, s in zip(offset, splits, strict=True):
            frame[:: k >> s] = d * 2 ** (-s / 2)
    return offset
