"""Training examples, gathered by running the real schemes on excerpts at random rates."""

import copy
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.codec import trellis
from flexq.codec.control.loudness import Loudness
from flexq.codec.learned import envelope, pitch
from flexq.codec.learned.context import grouped
from flexq.codec.learned.part import PACKET, WAVEFORM, Part
from flexq.codec.schemes import cbr, notches
from flexq.codec.schemes.ear import Ear
from flexq.codec.schemes.waveform import Waveform
from flexq.codec.transform.span import Span, SpanCutter
from flexq.quantization.constants import STEPS_PER_OCTAVE
from flexq.training.networks import restoration_examples, texture_examples
from flexq.training.networks.emphasis import emphasised
from flexq.training.networks.excerpts import ExcerptSource
from flexq.vectors.lanes import WIDTH

EXCERPT_SECONDS = 2
RESTORED_FRAMES, TEXTURED_SECONDS = 16, 0.512
# The distance that a bit of detail is worth: at step 0, and times the bits of a packet. Each is
# about what a bit buys in the values.
_PRICE, _PACKET_PRICE = 0.012, 0.35
# Texture's freedom falls from 1 to 0 between these steps in octaves, or these bits of a packet.
_FREE_STEPS, _FREE_PACKETS = (-3.9, -1.9), (480, 960)


@dataclass
class Examples:
    """What one round of training learns from."""

    context: list[np.ndarray] = field(default_factory=list)
    envelope: list[np.ndarray] = field(default_factory=list)
    pitch: list[np.ndarray] = field(default_factory=list)  # tables and symbols, (2, frames)
    restoration: list[Any] = field(default_factory=list)
    texture: list[Any] = field(default_factory=list)
    counts: np.ndarray = field(default_factory=lambda: np.zeros((trellis.LEVELS, 2, 64)))
    """How often each magnitude came from the even and the odd quantizer, by local level."""


def tapped[Scheme: (Ear, Waveform)](scheme: Scheme, **examples: np.ndarray) -> Scheme:
    """A copy of `scheme` whose named stages fill these arrays with what their networks see."""
    scheme = copy.copy(scheme)
    for stage, rows in examples.items():
        setattr(scheme, stage, getattr(scheme, stage)._replace(examples=rows))
    return scheme


def gather(part: Part, source: ExcerptSource, samples: int, rng: np.random.Generator) -> Examples:
    """Examples from about `samples` samples of audio."""
    examples = Examples()
    k = part.frame_length
    frames = _heard_frames(part) * max(
        round(EXCERPT_SECONDS * source.rate / k / _heard_frames(part)), 2
    )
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
    rows = blank_groups(quantized.indices)
    tapped(scheme, context=rows).write(rc.encoder(0), quantized)
    _add_indices(examples, used(rows), quantized.indices, quantized.local_levels)


def _add_ear(examples: Examples, part: Part, span: Span, rng: np.random.Generator) -> None:
    ear, is_live = Ear(part), part.name == PACKET
    loudness = Loudness(span.transform()[0])
    (spectra,), splits = span.transform(
        ear.max_split, None if is_live else loudness.typical_steps()
    )
    spectra /= loudness.level * 2 ** abs(rng.normal(0, 0.5))
    searched, restored, textured, aim = [], [], [], None
    for frames, gain, step, terms in _units(ear, is_live, spectra, splits, rng):
        analysis = ear.analyse(spectra[frames] / np.float32(gain), splits[frames])
        columns = envelope.INPUTS[bool(ear.texture)] + WIDTH + 1
        examples.envelope.append(np.empty((analysis.measured.size, columns), np.int16))
        quantized = tapped(ear, envelope=examples.envelope[-1]).quantize(analysis, step)
        rows, grid = blank_groups(quantized.indices), quantized.grid
        values = tapped(ear, context=rows).write_frames(rc.encoder(0), quantized)
        searched.append((used(rows), quantized.indices, quantized.local_levels))
        block = (analysis.spectra, values, analysis.splits)
        if ear.restoration.lowest < ear.frame_length:
            restored.append(
                restoration_examples.lay_out(ear.restoration, ear.edges, *block, grid, gain, rng)
            )
        if ear.texture is None:
            continue
        symbols = pitch.code(rc.encoder(0), False, analysis.codes, ear.pitch)
        examples.pitch.append(np.stack([np.append(0, analysis.codes[:-1] > 0), symbols]))
        if aim is None:
            aim = emphasised(spectra, splits, part.model.rate, terms[1])
        wanted = analysis.offset.added_to(aim[frames] / np.float32(gain), splits[frames], -1)
        length = _heard_frames(part)
        for first in range(0, len(values), length):  # each as a block, so that ends are learned too
            at = slice(first, first + length)
            arrays = (block[0][at], wanted[at], values[at], block[2][at])
            own = texture_examples.block_of(grid, at)
            textured.append(texture_examples.lay_out(ear.texture, *arrays, own, gain, terms, rng))
    rows, indices, levels = map(np.concatenate, zip(*searched, strict=True))
    _add_indices(examples, rows, indices, levels)

    examples.restoration += _cut(restored, RESTORED_FRAMES)
    examples.texture += _cut(textured, _heard_frames(part))


def _cut(pieces: list[Any], length: int) -> list[Any]:
    """Consecutive pieces, each a tuple of arrays over frames, as excerpts of `length` frames."""
    whole = [*map(np.concatenate, zip(*pieces, strict=True))]
    starts = range(0, len(whole[0]) - length + 1, length) if pieces else ()
    return [type(pieces[0])(*(a[first : first + length] for a in whole)) for first in starts]


def _heard_frames(part: Part) -> int:
    """The frames in an excerpt that the last stage learns from."""
    if "texture" not in part.stages:
        return RESTORED_FRAMES
    return round(TEXTURED_SECONDS * part.model.rate / part.frame_length)


def _units(
    ear: Ear, is_live: bool, spectra: np.ndarray, splits: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[slice, float, int, tuple[float, float]]]:
    """The frames that are coded together, with their gain, step, and terms for texture."""
    if not is_live:
        octaves = rng.normal(-2.3, 1.4) if ear.texture else rng.normal(-3.7, 1.2)
        octaves = octaves if rng.random() < 0.92 else rng.uniform(-11, 5 if ear.texture else 0)
        price = _PRICE * 2 ** (0.85 * min(octaves, 2))
        freedom = float(np.interp(octaves, _FREE_STEPS, (0, 1)))
        yield slice(None), 1.0, round(octaves * STEPS_PER_OCTAVE), (price, freedom)
        return
    bits = (
        2 ** rng.normal(8.4, 0.5 if rng.random() < 0.9 else 1.2) * (ear.frame_length / 320) ** 0.5
    )
    terms = _PACKET_PRICE / bits, float(np.interp(bits, _FREE_PACKETS, (1, 0)))
    for frame in range(len(spectra)):
        frames = slice(frame, frame + 1)
        gain = 2.0 ** cbr.gain_octave(spectra[None, frames])
        analysis = ear.analyse(spectra[frames] / np.float32(gain), splits[frames])
        notch = round(notches.solve(analysis.energies, ear.edges, bits))
        yield frames, gain, notches.NOTCH * notch, terms


def _add_indices(
    examples: Examples, rows: np.ndarray, indices: np.ndarray, levels: np.ndarray
) -> None:
    examples.context.append(rows[np.abs(rows[:, grouped.INDEX : grouped.QUANTIZER]).max(1) < 32767])
    quantizers = rows[:, grouped.QUANTIZER : grouped.SIZE]
    odd = quantizers[quantizers > 0] == 2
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


def pitch_tables(counts: np.ndarray) -> np.ndarray:
    """The cumulative tables that `pitch.code` takes, from counts (2, symbols)."""
    size, sums = counts.shape[1], np.cumsum(counts + 1e-4 * counts.sum(1, keepdims=True) + 1e-9, 1)
    shares = np.pad(sums / sums[:, -1:], ((0, 0), (1, 0)))
    return (np.rint(shares * (rc.TOTAL - size)) + np.arange(size + 1)).astype(np.int32)


def blank_groups(indices: np.ndarray) -> np.ndarray:
    """Room for the context model's examples of these indices."""
    rows = np.empty((len(indices), grouped.SET + 1), np.int16)
    rows[:, grouped.QUANTIZER] = 0
    return rows


def used(rows: np.ndarray) -> np.ndarray:
    """Those of the `blank_groups` that were filled."""
    return rows[: bisect_left(rows[:, grouped.QUANTIZER], True, key=lambda fact: fact == 0)]
