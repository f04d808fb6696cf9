"""The envelope: each frame's pattern and gain, sent as the level of each band.

Levels are log amplitudes, 64 to the octave. A band's level is `floor + index * resolution`, and
index 0 means that the band is silent.

Noise filling is only as good as the envelope that it fills, and one dictionary index cannot
describe music or a full band. The envelope costs bits to send. It also helps the context model
predict the coefficients, which saves some of them again.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from flexq.codec.learned import distribution as dist
from flexq.codec.learned import pitch
from flexq.codec.learned.network import NO_EXAMPLES, ONE, SCRATCH, evaluate, feed
from flexq.jit import in_place, inline, kernel
from flexq.vectors.fixed_point import OCTAVE, bound, log
from flexq.vectors.lanes import LANE, WIDTH, Lanes, clip, load, replace, splat, store

INPUTS = (6 * WIDTH, 7 * WIDTH)
"""The last sixteen inputs describe the pitch, if the model has that stage."""

MAX_INDEX = 511
ERROR_BITS = 9.0  # the most that the search pays to remove a squared error of one index
_PAD = WIDTH
_SCALE = 32  # network units to an index


class Envelope(NamedTuple):
    """This stage of a model. `examples` has a row for each band: inputs, neighbours and index."""

    edges: np.ndarray
    network: np.ndarray
    tables: np.ndarray
    least_error_bits: float  # the lowest price that the search may put on an error
    examples: np.ndarray = NO_EXAMPLES


class Search(NamedTuple):
    """What the encoder wants of an envelope. A decoder gives only the shape of `measured`."""

    measured: np.ndarray  # levels (frames, bands)
    floor: int
    resolution: int
    error_bits: float  # what it pays to remove a squared error of one index


class _Memory(NamedTuple):
    """The indices so far, as padded rows of bands. The last two rows count in eighths."""

    now: np.ndarray
    last: np.ndarray
    older: np.ndarray
    usual: np.ndarray  # a running mean
    lowest: np.ndarray  # a running minimum, which rises slowly


@kernel
def measure(spectra: np.ndarray, splits: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The level of the root mean square of each band: float32 (frames, bands)."""
    frames, k = spectra.shape
    levels = np.empty((frames, len(edges) - 1), np.float32)
    for frame in range(frames):
        split = splits[frame]
        for band in range(len(edges) - 1):
            energy = 1e-60
            for start in range(0, k, k >> split):
                low, high = start + (edges[band] >> split), start + (edges[band + 1] >> split)
                for value in spectra[frame, low:high]:
                    energy += np.float64(value) ** 2
            levels[frame, band] = OCTAVE / 2 * math.log2(energy / (edges[band + 1] - edges[band]))
    return levels


@in_place
def write(encoder: np.ndarray, symbols: np.ndarray, tables: np.ndarray) -> None:
    """Append the `symbols` that `find` chose."""
    for at in range(len(symbols)):
        dist.put_kept(encoder, tables, symbols[at])


@kernel
def find(
    decoder: np.ndarray, decoding: bool, search: Search, periods: np.ndarray, stage: Envelope
) -> tuple[np.ndarray, np.ndarray]:
    """Quantize an envelope, or decode it: its indices, int32 (frames, bands), and symbols to write.

    The two share this loop because each prediction needs the indices before it.
    """
    edges, network, tables, _, examples = stage
    frames, bands = search.measured.shape
    indices = np.empty((frames, bands), np.int32)
    symbols = np.empty((0 if decoding else frames * bands, dist.SYMBOL), np.int32)
    scratch, rows = np.empty(SCRATCH, np.int16), np.zeros((5, bands + 2 * _PAD), np.int32)
    memory = _Memory(rows[0], rows[1], rows[2], rows[3], rows[4])
    for frame in range(frames):
        drift = 0  # four times a running mean of how far this frame's bands lie above their guesses
        for band in range(bands):
            at, cell = band + _PAD, frame * bands + band
            guess = int64(memory.last[at] if frame else memory.now[at - 1])
            neighbours = _describe_past(scratch, memory, frame, band, guess, drift)
            _describe_place(scratch, memory, frame, band, guess, edges, search.resolution)
            if len(periods):
                feed(scratch, 6, pitch.envelope_inputs(periods, frame, edges, band))
            outputs = evaluate(network, scratch, band & 1)
            odds = dist.describe(tables, scratch, outputs, neighbours, 0)
            if decoding:
                index = bound(guess + dist.get_index(decoder, tables, odds), 0, MAX_INDEX)
            else:
                index = _cheapest(search, frame, band, guess, tables, odds)
                dist.keep(symbols[cell], odds, index - guess)
            if len(examples):
                _note(examples[cell], scratch, neighbours, index - guess)
            indices[frame, band] = memory.now[at] = index
            drift += index - guess - (drift >> 2) if frame else 0
        _end_frame(memory, frame)
    return indices, symbols


@inline
def _describe_past(
    scratch: np.ndarray, memory: _Memory, frame: int, band: int, guess: int, drift: int
) -> Lanes:
    """Feed the indices around a band, and return the neighbours from which its mean is made."""
    now, last, older, usual, lowest = memory
    at, bands, lanes = band + _PAD, len(now) - 2 * _PAD, load(LANE, 0)
    has_below, has_last = clip(lanes + (band - WIDTH + 1), 0, 1), splat(min(frame, 1))
    has_beside = clip(lanes + (band - 6), 0, 1) * clip(splat(bands + 7 - band) - lanes, 0, 1)
    below = (load(now, at - WIDTH) - guess) * has_below  # sixteen bands of this frame
    changes = (load(now, at - WIDTH) - load(last, at - WIDTH)) * has_last  # of those bands
    beside = (load(last, at - 7) - guess) * has_beside * has_last  # the last frame, around the band
    nearest = (
        1,  # for a constant term
        drift >> 2,
        now[at - 1] - guess if band else 0,
        last[at + 1] - guess if frame and band + 1 < bands else 0,
        last[at - 1] - guess if frame and band else 0,
        older[at] - guess if frame > 1 else 0,
        (usual[at] >> 3) - guess if frame else 0,
        (usual[at - 1] >> 3) - now[at - 1] if frame else 0,
        (lowest[at] >> 3) - guess if frame else 0,
        (lowest[at - 1] >> 3) - now[at - 1] if frame else 0,
        -min(guess, 4),  # how near the band is to silence
    )
    neighbours = replace(changes if frame else below, 0, nearest)
    feed(scratch, 0, below * _SCALE)
    feed(scratch, 1, changes * _SCALE)
    feed(scratch, 2, beside * _SCALE)
    feed(scratch, 3, neighbours * _SCALE)
    return clip(neighbours * 4, -dist.MAX_NEIGHBOUR, dist.MAX_NEIGHBOUR)


@inline
def _describe_place(
    scratch: np.ndarray,
    memory: _Memory,
    frame: int,
    band: int,
    guess: int,
    edges: np.ndarray,
    resolution: int,
) -> None:
    """Feed where a band lies in level, frequency and time. The frame before last fills the rest."""
    place = (
        guess * resolution >> 2,
        min(guess, 4) * _SCALE,
        resolution * 4,
        log(1 + edges[band]) - 6 * OCTAVE,
        log(edges[band + 1] - edges[band]),
        ONE if frame == 0 else 0,
        ONE if frame == 1 else 0,
        ONE if band == len(edges) - 2 else 0,
        min(frame, 16) * 8,
    )
    older = (load(memory.older, band + _PAD - 12) - guess) * _SCALE * min(frame >> 1, 1)
    feed(scratch, 4, clip(splat(band) - load(LANE, 0), 0, 1) * ONE)  # the band's number, in unary
    feed(scratch, 5, replace(older, 0, place))


@inline
def _cheapest(
    search: Search, frame: int, band: int, guess: int, tables: np.ndarray, odds: dist.Distribution
) -> int:
    """Of the three indices nearest to a band's level, that of the least bits plus priced error."""
    target = min((search.measured[frame, band] - search.floor) / search.resolution, MAX_INDEX - 2)
    index, least, nearest = 0, np.inf, int64(max(target, -2) + 2.5) - 2
    for other in range(max(nearest - 1, 0), nearest + 2):
        price = search.error_bits * (other - target) ** 2 + dist.cost(tables, odds, other - guess)
        if price < least:
            index, least = other, price
    return index


@inline
def _end_frame(memory: _Memory, frame: int) -> None:
    now, last, older, usual, lowest = memory
    for at in range(_PAD, len(now) - _PAD):
        fine = now[at] << 3
        older[at], last[at] = last[at], now[at]
        usual[at] = usual[at] + ((fine - usual[at]) >> 2) if frame else fine
        lowest[at] = min(lowest[at] + 1, (lowest[at] + fine + 1) >> 1) if frame else fine


@inline
def _note(example: np.ndarray, scratch: np.ndarray, neighbours: Lanes, index: int) -> None:
    inputs = len(example) - WIDTH - 1
    for at in range(inputs):
        example[at] = scratch[at]
    store(example, inputs, neighbours)
    example[-1] = index
