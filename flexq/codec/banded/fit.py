"""Fitting one channel of a block to the band SNR, by measuring the samples as they will be written.

The tiles at each end of a block also hold a neighbour's error. A block keeps to its own share of
those at its end. The next block is then measured together with it, in `Fit.settle`.
"""

import numpy as np

from flexq.codec.banded import error_levels
from flexq.codec.banded.frames import CODES_PER_OCTAVE, MAX_CODE, MIN_CODE, Frames
from flexq.codec.banded.spreading import Spreading
from flexq.codec.banded.tiles import Tiles
from flexq.codec.samples import grid_step, to_grid
from flexq.jit import kernel

_MARGIN = 0.998  # of a tile's allowance; the rest is for decoders whose floats round differently
_TRIES = 8
_TINY = 1e-100
# Three tiles reach across each boundary. A block may fill this much of those at its end: a little
# more than the share of their windows that it covers.
_SHARES = np.array([0.97, 0.55, 0.15])
_SHARED = len(_SHARES)


class Fit:
    """The coding of the `length` samples that start `tiles.margin` into `padded`, float64.

    `padded` is `tiles.reach(length)` long. The stream's ends have no neighbours to share with.
    """

    def __init__(
        self,
        tiles: Tiles,
        frames: Frames,
        padded: np.ndarray,
        length: int,
        is_first: bool,
        is_last: bool,
        snr: float,
        sample_format: str,
    ) -> None:
        self._tiles, self._frames, self._format = tiles, frames, sample_format
        self._samples = padded[tiles.margin :][:length]
        self._spectra = frames.transform(padded, tiles.margin, length)
        self._errors, self._tries = np.zeros_like(padded), 0
        ratio, step = 10 ** (-snr / 10), grid_step(sample_format)
        self._spreading = Spreading(tiles, frames, length, _saturated(self._samples, frames, step))
        # The trellis's mean squared error in steps. Low rates gain from its extra points near 0.
        self._per_step = max(0.24 - 0.3 * ratio, 0.2)

        # What each tile may hold, and the share of that at which the coding error aims.
        rounding = np.maximum(tiles.rounding(padded, step), _TINY)
        allowed = ratio * tiles.leeways * tiles.powers(padded)
        self._allowed = _MARGIN * np.maximum(allowed, tiles.floors(rounding))
        shares = np.ones_like(rounding)
        if not is_first:
            shares[:_SHARED, 0] = _SHARES[::-1]
        if not is_last:
            shares[-_SHARED:, 0] *= _SHARES
        aims = self._allowed * _room(tiles.widths)
        self._goals = shares * np.maximum(aims - rounding * bool(step), 0.3 * rounding)
        if not is_last:
            self._allowed[-_SHARED:] *= _SHARES[:, None]

        # The error that each band of each frame would like, if no tile were in the way.
        centres = np.arange(len(self._spectra)) * frames.k // tiles.hop + 1
        least = 0.8 * rounding[np.minimum(centres, len(rounding) - 1)]
        room = _room(frames.widths * tiles.length / (2 * frames.k))
        levels = error_levels.levels(self._spectra, frames.edges, least / ratio)
        self._wanted = np.maximum(ratio * room * np.exp2(levels) - least * bool(step), least)
        self._slack = 0.6 - 0.4 * CODES_PER_OCTAVE * np.log2(room)  # in codes, to save changes
        self._finest = 0.01 * least  # rounding would undo an error this small anyway
        self._quantize()
        self._meet()
        self.at_floor = float(np.average((self._powers < 2 * least).mean(0), weights=frames.widths))
        """The share of the coefficients whose error is no more than rounding's."""

    def settle(self, tail: np.ndarray) -> bool:
        """Take the `tail` of the block before, and meet the SNR with it. False if that fails."""
        self._errors[: len(tail)] = tail
        self._measured[:_SHARED] = self._tiles.powers(self._errors[: 2 * len(tail)])
        return self._meet()

    @property
    def tail(self) -> np.ndarray:
        """The end of the error, as far as the next block's tiles reach into it."""
        return self._errors[len(self._samples) :][: self._tiles.margin]

    def _meet(self) -> bool:
        """Lower the goals of the tiles that fail, ever further, until none does."""
        while (self._measured > self._allowed).any():
            self._tries += 1
            if self._tries > _TRIES:
                return False
            excess = self._measured / self._allowed
            lower = np.minimum(self._goals, self._spreading(self._powers)) / np.maximum(excess, 1)
            lower *= _room(self._tiles.widths) * 0.9**self._tries**2
            self._goals = np.where(excess > 1, lower, self._goals)
            self._quantize()
        return True

    def _quantize(self) -> None:
        """Choose steps for the goals, quantize, and measure the error that results."""
        upper = self._wanted * np.exp2(2 / CODES_PER_OCTAVE * self._slack)
        upper = self._spreading.largest(upper, np.maximum(self._goals, _TINY))
        upper = np.maximum(upper, self._finest)
        self._powers = np.minimum(self._wanted, upper)
        exact, highest = (
            np.clip(CODES_PER_OCTAVE / 2 * np.log2(powers / self._per_step), MIN_CODE, MAX_CODE)
            for powers in (self._powers, upper)
        )
        codes = _steadied(exact, exact - self._slack - 0.5, highest + 0.5)
        self.quantized = self._frames.quantize(self._spectra, codes)
        length = len(self._samples)
        decoded = self._frames.synthesize(self._frames.reconstruct(self.quantized), length)
        self._errors[self._tiles.margin :][:length] = written(decoded, self._format) - self._samples
        self._measured = self._tiles.powers(self._errors)


def written(samples: np.ndarray, sample_format: str) -> np.ndarray:
    """float64 samples as `sample_format` will hold them."""
    is_narrow = sample_format == "float32"
    return samples.astype(np.float32) if is_narrow else to_grid(samples, sample_format)


def _room(bins: np.ndarray) -> np.ndarray:
    """The share of a tile's allowance to aim at. The fewer its bins, the more chance moves it."""
    return 10 ** (-np.minimum(6 / np.sqrt(bins) + 30 / bins, 14) / 10)


def _saturated(samples: np.ndarray, frames: Frames, step: float) -> np.ndarray:
    """The share of each frame's samples that are at an integer format's full scale."""
    places = np.flatnonzero(np.abs(samples) >= (1 - step if step else np.inf))
    count = frames.count(len(samples))
    return np.bincount((places + frames.k // 2) // frames.k, minlength=count) / frames.k


@kernel
def _steadied(exact: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Integers (frames, bands) near `exact` that change seldom, within limits at least 1 apart."""
    frames, bands = exact.shape
    codes = np.empty((frames, bands), np.int64)
    for band in range(bands):
        start = 0
        while start < frames:
            low, high = np.ceil(lowest[start, band]), np.floor(highest[start, band])
            total, end = exact[start, band], start + 1
            while end < frames and max(low, np.ceil(lowest[end, band])) <= min(
                high, highest[end, band]
            ):
                low = max(low, np.ceil(lowest[end, band]))
                high = min(high, np.floor(highest[end, band]))
                total, end = total + exact[end, band], end + 1
            for frame in range(start, end):
                codes[frame, band] = min(max(np.rint(total / (end - start)), low), high)
            start = end
    return codes
