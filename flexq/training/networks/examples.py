"""Training examples, gathered by running the real schemes on excerpts at random rates."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec.control.loudness import Loudness
from flexq.codec.learned import context, envelope, restoration, shaping, trellis
from flexq.codec.learned.distribution import example_length
from flexq.codec.learned.integer.fixed_point import OCTAVE
from flexq.codec.learned.part import PACKET, WAVEFORM, Part
from flexq.codec.modes import cbr
from flexq.codec.modes.ear import Ear
from flexq.codec.modes.waveform import Waveform
from flexq.codec.transform.span import Span, SpanCutter
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.training.networks.excerpts import ExcerptSource
from flexq.training.networks.restoring import Excerpts

EXCERPT_SECONDS = 2
RESTORED_FRAMES = 16
_KEPT = 0.5  # share of coefficients that become examples; neighbours say much the same

Scheme = TypeVar("Scheme", Ear, Waveform)


@dataclass
class Examples:
    """What one round of training learns from."""

    context: list[np.ndarray] = field(default_factory=list)
    envelope: list[np.ndarray] = field(default_factory=list)
    restoration: list[Excerpts] = field(default_factory=list)
    counts: np.ndarray = field(default_factory=lambda: np.zeros((trellis.LEVELS, 2, 64)))
    """How often each magnitude came from the even and the odd quantizer, by local level."""


def tapped(scheme: Scheme, **examples: np.ndarray) -> Scheme:
    """A copy of `scheme` whose named stages fill these arrays with what their networks see."""
    scheme = copy.copy(scheme)
    for stage, rows in examples.items():
        setattr(scheme, stage, getattr(scheme, stage)._replace(examples=rows))
    return scheme


def gather(part: Part, source: ExcerptSource, samples: int, rng: np.random.Generator) -> Examples:
    """Examples from about `samples` samples of audio."""
    examples = Examples()
    k = part.frame_length
    frames = max(EXCERPT_SECONDS * source.rate // k, 2 * RESTORED_FRAMES)
    for _ in range(-(-samples // (frames * k))):
        signal = source.draw((frames + 2) * k, rng)
        peak = np.abs(signal).max()
        live_split = part.max_split if part.name == PACKET else 0
        cutter = SpanCutter(1, k, frames, live_split=live_split)
        span = next(cutter.push((signal / peak if peak else signal)[:, None]))
        if part.name == WAVEFORM:
            _add_waveform(examples, part, span, rng)
        else:
            _add_ear(examples, part, span, rng)
    return examples


def _add_waveform(examples: Examples, part: Part, span: Span, rng: np.random.Generator) -> None:
    snr = rng.uniform(14, 46) if rng.random() < 0.92 else rng.uniform(3, 75)
    noise = max(float(span.samples.std()), 1e-4) * 10 ** (-snr / 20)
    spectra, splits = span.transform(part.max_split, np.full((1, span.frames), 2 * noise))
    step, scheme = round(STEPS_PER_OCTAVE * np.log2(2.5 * noise)), Waveform(part)
    quantized = scheme.quantize(scheme.analyse(spectra[0], splits), step)
    rows = _blank(len(quantized.indices), part.context_inputs)
    tapped(scheme, context=rows).write(rc.encoder(0), quantized)
    _add_indices(examples, rows, quantized.indices, quantized.local_levels, rng)


class Coded(NamedTuple):
    """Frames as restoration meets them. Each array's first axis runs through the frames."""

    inputs: np.ndarray
    values: np.ndarray
    levels: np.ndarray
    steps: np.ndarray
    original: np.ndarray
    gains: np.ndarray  # (frames, 1): what the spectra were divided by


def _add_ear(examples: Examples, part: Part, span: Span, rng: np.random.Generator) -> None:
    ear, is_live = Ear(part), part.name == PACKET
    loudness = Loudness(span.transform()[0])
    (spectra,), splits = span.transform(
        ear.max_split, None if is_live else loudness.typical_steps()
    )
    spectra /= loudness.level * 2 ** abs(rng.normal(0, 0.5))
    searched, pieces = [], []
    for frames, gain, step in _units(ear, is_live, spectra, splits, rng):
        analysis = ear.analyse(spectra[frames] / np.float32(gain), splits[frames])
        examples.envelope.append(_blank(analysis.measured.size, envelope.INPUTS))
        quantized = tapped(ear, envelope=examples.envelope[-1]).quantize(analysis, step)
        rows, grid = _blank(len(quantized.indices), part.context_inputs), quantized.grid
        values = tapped(ear, context=rows).write_frames(rc.encoder(0), quantized)
        searched.append((rows, quantized.indices, quantized.local_levels))
        inputs = np.empty((values.size // restoration.GROUP, restoration.INPUTS), np.int16)
        tapped(ear, restoration=inputs).restore(values, analysis.splits, grid)
        gains, original = np.full((len(values), 1), gain), analysis.spectra * gain
        pieces.append(Coded(inputs, values, grid.levels, grid.steps, original, gains))
    rows, indices, levels = map(np.concatenate, zip(*searched, strict=True))
    _add_indices(examples, rows, indices, levels, rng)

    coded = Coded(*map(np.concatenate, zip(*pieces, strict=True)))
    signs = rng.integers(0, 2, spectra.shape, np.int8) * 2 - 1
    whole = spread_bands(ear.edges, coded, splits, signs)
    for first in range(0, len(splits) - RESTORED_FRAMES + 1, RESTORED_FRAMES):
        examples.restoration.append(Excerpts(*(a[first : first + RESTORED_FRAMES] for a in whole)))


def _units(
    ear: Ear, is_live: bool, spectra: np.ndarray, splits: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[slice, float, int]]:
    """The frames that are coded together, with their gain and step."""
    if not is_live:
        octaves = rng.normal(-3.7, 1.2) if rng.random() < 0.95 else rng.uniform(-12, 0)
        yield slice(None), 1.0, round(octaves * STEPS_PER_OCTAVE)
        return
    bits = (
        2 ** rng.normal(8.4, 0.5 if rng.random() < 0.9 else 1.2) * (ear.frame_length / 320) ** 0.5
    )
    for frame in range(len(spectra)):
        frames = slice(frame, frame + 1)
        gain = 2.0 ** cbr.gain_octave(spectra[None, frames])
        analysis = ear.analyse(spectra[frames] / np.float32(gain), splits[frames])
        yield frames, gain, cbr.NOTCH * round(cbr.rough_notch(ear, [analysis], bits)[0])


def spread_bands(
    edges: np.ndarray, coded: Coded, splits: np.ndarray, signs: np.ndarray
) -> Excerpts:
    """One excerpt, without its first axis, in which each bin has its band's step."""
    frames, k = coded.values.shape
    bands = np.searchsorted(edges, (np.arange(k) << splits[:, None].astype(int)) % k, "right") - 1
    steps = np.exp2(np.minimum(coded.steps, coded.levels + restoration.LOUD) / OCTAVE)
    steps *= coded.gains * (coded.levels > shaping.SILENT)
    ceilings = np.clip(coded.levels - coded.steps, -restoration.LOUD, 0)
    return Excerpts(
        coded.inputs.reshape(frames, -1, restoration.INPUTS),
        coded.values.astype(np.float32),
        np.take_along_axis(steps.astype(np.float32), bands, 1),
        np.take_along_axis(ceilings.astype(np.int16), bands, 1),
        signs,
        coded.original.astype(np.float32),
        splits,
    )


def _add_indices(
    examples: Examples,
    rows: np.ndarray,
    indices: np.ndarray,
    levels: np.ndarray,
    rng: np.random.Generator,
) -> None:
    examples.context.append(rows[(rng.random(len(rows)) < _KEPT) & (np.abs(indices) < 32767)])
    odd = rows[:, context.ODD_INPUT] > 0
    cells = (levels.astype(int) * 2 + odd) * 64 + np.minimum(np.abs(indices), 63)
    examples.counts += np.bincount(cells, minlength=examples.counts.size).reshape(
        examples.counts.shape
    )


def trellis_rates(counts: np.ndarray) -> np.ndarray:
    """The table of bits that `trellis.search` takes, from `Examples.counts`."""
    scales = 0.2 + 2 ** (np.arange(trellis.LEVELS)[:, None, None] / 4 - 3)
    prior = (1 + np.arange(counts.shape[2]) / (2 * scales)) ** -5
    smoothed = counts + 20 * prior / prior.sum(axis=2, keepdims=True)
    bits = -np.log2(smoothed / smoothed.sum(axis=2, keepdims=True))
    bits[:, :, 1:] += 1  # the sign
    magnitudes = np.arange(trellis.ODD_ZERO)
    table = np.column_stack([bits[:, magnitudes % 2, (magnitudes + 1) // 2], bits[:, 1, 0]])
    return np.minimum(table, 32).astype(np.float32)


def _blank(count: int, inputs: int) -> np.ndarray:
    return np.empty((count, example_length(inputs)), np.int16)
