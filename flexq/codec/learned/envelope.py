"""The envelope: each frame's pattern and gain, sent as the level of each band.

Levels are log amplitudes, 64 to the octave. A band's level is `floor + index * resolution`, and
index 0 means that the band is silent.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from flexq.codec.learned import distribution as dist
from flexq.codec.learned import pitch
from flexq.codec.learned.integer.fixed_point import OCTAVE, bound, log
from flexq.codec.learned.integer.lanes import LANE, WIDTH, Lanes, clip, load, replace, splat, store
from flexq.codec.learned.integer.network import NO_EXAMPLES, ONE, SCRATCH, evaluate, feed
from flexq.jit import inline, kernel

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


@kernel
def write(encoder: np.ndarray, symbols: np.ndarray, tables: np.ndarray) -> None:
    """Append the `symbols` that `find` chose."""
    for at in range(len(symbols)):
        dist.put_kept(encoder, tables, symbols[at])


@kernel
def find(
    decoder: np.ndarray,
    decoding: bool,
    measured: np.ndarray,
    periods: np.ndarray,
    floor: int,
    resolution: int,
    error_bits: float,
    stage: Envelope,
) -> tuple[np.ndarray, np.ndarray]:
    """Quantize an envelope, or decode it: its indices, int32 (frames, bands), and symbols to write.

    Quantizing picks, near each `measured` level, the index of least bits plus `error_bits` for
    each squared index of error. It shares this loop with decoding because each prediction needs
    the indices before it.
    """
    edges, network, tables, _, examples = stage
    frames, bands = measured.shape
    indices = np.empty((frames, bands), np.int32)
    symbols = np.empty((0 if decoding else frames * bands, dist.SYMBOL), np.int32)
    scratch = np.empty(SCRATCH, np.int16)
    now, last, older, usual, lowest = np.zeros((5, bands + 2 * _PAD), np.int32)
    lanes = load(LANE, 0)
    for frame in range(frames):
        drift = 0
        for band in range(bands):
            at = band + _PAD
            guess = int64(last[at] if frame else now[at - 1])
            below = load(now, at - WIDTH)
            has_below = clip(lanes + (band - WIDTH + 1), 0, 1)
            has_last = splat(min(frame, 1))
            has_beside = clip(lanes + (band - 6), 0, 1) * clip(
                splat(bands + 7 - band) - lanes, 0, 1
            )
            changes = (below - load(last, at - WIDTH)) * has_last
            neighbours = replace(
                changes if frame else (below - guess) * has_below,
                0,
                (
                    1,
                    drift >> 2,
                    now[at - 1] - guess if band else 0,
                    last[at + 1] - guess if frame and band + 1 < bands else 0,
                    last[at - 1] - guess if frame and band else 0,
                    older[at] - guess if frame > 1 else 0,
                    (usual[at] >> 3) - guess if frame else 0,
                    (usual[at - 1] >> 3) - now[at - 1] if frame else 0,
                    (lowest[at] >> 3) - guess if frame else 0,
                    (lowest[at - 1] >> 3) - now[at - 1] if frame else 0,
                    -min(guess, 4),
                ),
            )
            feed(scratch, 0, (below - guess) * has_below * _SCALE)
            feed(scratch, 1, changes * _SCALE)
            feed(scratch, 2, (load(last, at - 7) - guess) * has_beside * has_last * _SCALE)
            feed(scratch, 3, neighbours * _SCALE)
            feed(scratch, 4, clip(splat(band) - lanes, 0, 1) * ONE)
            place = (
                guess * resolution >> 2,
                min(guess, 4) * _SCALE,
                resolution * 4,
                log(1 + edges[band]) - 6 * OCTAVE,
                log(edges[band + 1] - edges[band]),
                ONE if frame == 0 else 0,
                ONE if frame == 1 else 0,
                ONE if band == bands - 1 else 0,
                min(frame, 16) * 8,
            )
            feed(
                scratch,
                5,
                replace((load(older, at - 12) - guess) * _SCALE * min(frame >> 1, 1), 0, place),
            )
            if len(periods):
                feed(scratch, 6, pitch.envelope_inputs(periods, frame, edges, band))
            neighbours = clip(neighbours * 4, -dist.MAX_NEIGHBOUR, dist.MAX_NEIGHBOUR)
            odds = dist.describe(
                tables, scratch, evaluate(network, scratch, band & 1), neighbours, 0
            )

            if decoding:
                index = bound(guess + dist.get_index(decoder, tables, odds), 0, MAX_INDEX)
            else:
                target = min((measured[frame, band] - floor) / resolution, MAX_INDEX - 2)
                index, least = 0, np.inf
                nearest = int64(max(target, -2) + 2.5) - 2
                for other in range(max(nearest - 1, 0), nearest + 2):
                    price = error_bits * (other - target) ** 2
                    price += dist.cost(tables, odds, other - guess)
                    if price < least:
                        index, least = other, price
                dist.keep(symbols[frame * bands + band], odds, index - guess)
            if len(examples):
                _note(examples[frame * bands + band], scratch, neighbours, index - guess)
            indices[frame, band] = now[at] = index
            drift += index - guess - (drift >> 2) if frame else 0

        for at in range(_PAD, _PAD + bands):
            fine = now[at] << 3
            older[at], last[at] = last[at], now[at]
            usual[at] = usual[at] + ((fine - usual[at]) >> 2) if frame else fine
            lowest[at] = min(lowest[at] + 1, (lowest[at] + fine + 1) >> 1) if frame else fine
    return indices, symbols


@inline
def _note(example: np.ndarray, scratch: np.ndarray, neighbours: Lanes, index: int) -> None:
    inputs = len(example) - WIDTH - 1
    for at in range(inputs):
        example[at] = scratch[at]
    store(example, inputs, neighbours)
    example[-1] = index
