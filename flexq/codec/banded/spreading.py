"""Where the error of each band of each frame ends up, and the largest errors that the tiles allow.

An error spreads in three ways: through the sidelobes of its frame's window, as a click where a
block's end cuts it off, and as white noise where the output saturates. Beside a rumble 70 dB above
the hiss, these decide how finely the rumble must be coded.
"""

from functools import lru_cache

import numpy as np

from flexq.codec.banded.frames import Frames
from flexq.codec.banded.tiles import Tiles

_POINTS = 8  # frequencies at which a band's share is averaged
_ROUNDS = 12


class Spreading:
    """The linear map from error powers (frames, bands) to the tiles' (tiles, bands) in a block."""

    def __init__(self, tiles: Tiles, frames: Frames, length: int, saturated: np.ndarray) -> None:
        """`saturated` (frames,) is the share of each frame's samples that are at full scale."""
        inside, cut = _in_time(tiles, frames, length)
        sidelobes, click = _in_frequency(tiles, frames)
        self._ways = [(inside, sidelobes), (cut, click)]
        if saturated.any():
            flat = np.repeat(frames.widths[:, None] / frames.k, len(tiles.widths), axis=1)
            self._ways.append((inside * saturated, flat))
        self._widths = frames.widths
        self._coverage = inside.sum(axis=1, keepdims=True)

    def __call__(self, powers: np.ndarray) -> np.ndarray:
        return np.sum([time @ (powers @ frequency) for time, frequency in self._ways], axis=0)

    def largest(self, wanted: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Powers up to `wanted` that spread to about `allowed` at most, for the fewest bits.

        Each tile has a price that rises while it is over, and a cell pays for all that it reaches.
        """
        powers, prices = wanted, np.zeros_like(allowed)
        reach = self(np.broadcast_to(1 / self._widths, wanted.shape))
        opening = self._coverage**2 / (np.maximum(reach, 1e-30) * allowed)
        for _ in range(_ROUNDS):
            excess = self(powers) / allowed
            prices = np.where(excess > 1, np.maximum(prices, opening), prices)
            prices *= np.minimum(excess, 1e6)
            paid = np.sum([time.T @ (prices @ frequency.T) for time, frequency in self._ways], 0)
            powers = np.minimum(wanted, self._widths / np.maximum(paid, 1e-200))
        return powers


@lru_cache(maxsize=8)
def _in_time(tiles: Tiles, frames: Frames, length: int) -> tuple[np.ndarray, np.ndarray]:
    """(tiles, frames) twice: each frame's weight within the block, and at the block's two ends."""
    k, stride = frames.k, max(frames.k // 32, 1)
    places = np.append(np.arange(0, length, stride), length - 1)
    from_frame = places - k * np.arange(frames.count(length))[:, None] + 0.5
    in_frame = np.where(np.abs(from_frame) < k, np.cos(np.pi / 2 * from_frame / k) ** 2, 0)
    into_tile = places + tiles.margin - tiles.hop * np.arange(tiles.count(length))[:, None]
    in_tile = np.pad(tiles.window**2, 1)[np.clip(into_tile + 1, 0, tiles.length + 1)]
    inside = min(stride, length) * in_tile[:, :-1] @ in_frame[:, :-1].T
    return inside, k * in_tile[:, [0, -1]] @ in_frame[:, [0, -1]].T


@lru_cache(maxsize=8)
def _in_frequency(tiles: Tiles, frames: Frames) -> tuple[np.ndarray, np.ndarray]:
    """(frames' bands, tiles' bands) twice: the spread by sidelobes, and by a cut."""
    along = (np.arange(_POINTS) + 0.5) / _POINTS
    places = tiles.starts[:, None] - 0.5 + tiles.widths[:, None] * along
    places = places * (2 * frames.k / tiles.length)
    sidelobes = click = np.zeros((len(frames.widths), len(tiles.widths)))
    for image in places, -places, 2 * frames.k - places:
        distances = frames.edges[:, None, None] - image
        # The share of a bin's power that lies beyond a distance falls as its cube.
        beyond = 0.5 / (1 + 2 * np.abs(distances) + 50 * np.abs(distances) ** 3)
        steps = np.diff(distances > 0, axis=0)
        sidelobes = sidelobes + (steps - np.diff(np.copysign(beyond, distances), axis=0)).mean(2)
        # That of a click falls as the distance itself.
        far = np.diff(np.copysign(1 / np.maximum(np.abs(distances), 1), distances), axis=0)
        click = click + np.where(steps, 0, np.abs(far)).mean(2) / (2 * np.pi**2)
    return np.abs(sidelobes), click
