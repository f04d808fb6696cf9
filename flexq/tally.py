"""The SNRs of a coded signal, gathered part by part, so that its length costs no memory."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flexq.codec.banded.tiles import HOPS_PER_TILE, Tiles

Pair = NDArray[np.float64]
"""An original and its coded version at full scale 1, (2, frames, channels)."""

_GRIDS = (2.0**-15, 2.0**-23)  # of 16 and 24 bits


class Worst(NamedTuple):
    """The lowest SNR in dB, and where it is: a channel from 0, seconds, and hertz."""

    snr: float
    channel: int
    start: float
    end: float
    low: float
    high: float


class Energies:
    """Each channel's energy: of the `signal` about its mean, and of the error, `noise`."""

    def __init__(self, *parts: Pair) -> None:
        self.length = 0
        self.signal = self.noise = self._mean = np.zeros(1)
        for part in parts:
            self.push(part)

    def push(self, part: Pair) -> None:
        """Take the next part."""
        (first, second), count = part, part.shape[1]
        mean, share = first.sum(axis=0) / max(count, 1), count / max(self.length + count, 1)
        shift = mean - self._mean
        # Sums about each part's own mean stay exact under a large DC (Chan, Golub and LeVeque).
        self.signal = self.signal + np.square(first - mean).sum(axis=0)
        self.signal += shift**2 * self.length * share
        self.noise = self.noise + np.square(first - second).sum(axis=0)
        self._mean, self.length = self._mean + shift * share, self.length + count

    def channel_snrs(self) -> NDArray[np.float64]:
        """In dB, (channels,)."""
        return _decibels(self.signal, self.noise)

    def snr(self) -> float:
        """In dB, of all channels together."""
        return float(_decibels(self.signal.sum(), self.noise.sum()))


class _Lowest:
    """The worst place so far. An error about that of rounding does not count.

    Only the end shows which grid both signals keep to, so each that they may has its own place.
    """

    def __init__(self, rate: int) -> None:
        self._rate, self._length = rate, 0
        self._places: dict[float, Worst | None] = dict.fromkeys([*_GRIDS, 0.0])

    def push(self, part: Pair) -> None:
        """Take the next part."""
        for step in list(self._places)[:-1]:
            if (np.rint(part / step) * step == part).all():
                break  # and so it keeps to the finer ones
            del self._places[step]
        self._measure(part)
        self._length += part.shape[1]

    def finish(self) -> Worst | None:
        """The worst place of all, if any has an error."""
        return next(iter(self._places.values()))

    def _note(self, step: float, places: Iterable[Worst]) -> None:
        known = filter(None, [self._places[step], *places])
        self._places[step] = min((x for x in known if x.snr < math.inf), default=None)

    def _measure(self, part: Pair) -> None:
        raise NotImplementedError


class WorstSecond(_Lowest):
    """Parts hold whole seconds, but for the last, whose rest joins the second before."""

    def _measure(self, part: Pair) -> None:
        rate, length = self._rate, part.shape[1]
        starts = range(0, max(length - rate + 1, 1), rate)
        for start, end in zip(starts, [*starts[1:], length], strict=True):
            sums = Energies(part[:, start:end])
            where = (self._length + start) / rate, (self._length + end) / rate, 0.0, rate / 2
            for step in self._places:
                floor = step**2 / 6 * (end - start)
                snrs = _decibels(sums.signal, np.where(sums.noise > floor, sums.noise, 0))
                self._note(step, [Worst(float(snrs.min()), int(snrs.argmin()), *where)])


class WorstBand(_Lowest):
    """The worst of the `Tiles` whose bands start at `lowest` Hz or above."""

    def __init__(self, rate: int, lowest: float = 0) -> None:
        super().__init__(rate)
        self._tiles = tiles = Tiles(rate)
        self._hertz = np.clip((tiles.edges - 0.5) * rate / tiles.length, 0, rate / 2)
        self._counts = self._hertz[:-1] >= lowest
        self._held: Pair | None = None  # from a hop before the next tile; rounding looks that far
        self._done = 0  # tiles

    def finish(self) -> Worst | None:
        """The worst tile of all, if any has an error."""
        if self._held is None:
            return None
        tiles = self._tiles
        rest = tiles.reach(self._length) - tiles.margin - self._length + tiles.hop
        self._measure(np.zeros((2, rest, self._held.shape[2])))
        worst = super().finish()
        return worst and worst._replace(end=min(worst.end, self._length / self._rate))

    def _measure(self, part: Pair) -> None:
        if self._held is None:
            self._held = np.zeros((2, self._tiles.length, part.shape[2]))
        pair, hop = np.concatenate([self._held, part], axis=1), self._tiles.hop
        count = max(pair.shape[1] // hop - HOPS_PER_TILE - 1, 0)
        for channel in range(pair.shape[2]) if count else ():
            self._measure_channel(channel, *pair[:, : pair.shape[1] // hop * hop, channel])
        self._held, self._done = pair[:, count * hop :].copy(), self._done + count

    def _measure_channel(self, channel: int, clean: np.ndarray, coded: np.ndarray) -> None:
        tiles, inner = self._tiles, slice(self._tiles.hop, -self._tiles.hop)
        signal, noise = tiles.powers(clean[inner]), tiles.powers((coded - clean)[inner])
        for step in self._places:
            is_error = self._counts & (noise > tiles.floors(tiles.rounding(clean, step)[1:-1]))
            snrs = _decibels(signal, noise * is_error)
            tile, band = map(int, np.unravel_index(snrs.argmin(), snrs.shape))
            end = (self._done + tile + 1) * tiles.hop
            seconds = max(end - tiles.length, 0) / self._rate, end / self._rate
            hertz = self._hertz[band : band + 2].tolist()
            self._note(step, [Worst(float(snrs[tile, band]), channel, *seconds, *hertz)])


def _decibels(signal: Any, noise: Any) -> NDArray[np.float64]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(noise > 0, 10 * np.log10(signal / noise), np.inf)
