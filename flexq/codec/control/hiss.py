"""Showing that a stretch of sound is hiss: steady Gaussian noise with a broad, smooth spectrum.

That is all that a decoder can make up. Divided by its smooth spectrum, hiss is white, and then its
energy gathers nowhere and nothing in it repeats. Tones, sweeps, ticks and voices gather energy in
some tile of time and frequency. Data signals, engines and insects repeat. A binary sequence
need do neither, but its values are not Gaussian.
"""

import math
from bisect import bisect_left
from functools import cached_property

import numpy as np

_LEAST_SECONDS = 0.5  # less shows too little
_RUMBLE_HZ = 350  # below this, a microphone or a telephone may give hiss any slope
_VOICE_HZ = 4000  # most data signals lie below this, and a wider band would dilute them
_BAND_HZ, _SMOOTHED_BANDS = 25, 4  # on each side
_EMPTY = 1e-6  # of the strongest band; whitening leaves fainter ones faint
_HUMP = 5.0  # hiss has no band that is so many times stronger than one on each side of it
_FLICKER = 2.0**-11  # from one step below silence to one above, in the coarsest telephone coding
_FLICKER_VALUES = 5
_LEAST_KURTOSIS = 2.2  # of steps: 3 in Gaussian noise, 2.4 in uniform, 2 between two levels
_FADE_SECONDS = 0.02
_ROW_SECONDS = (0.016, 0.125, 0.5)  # of the spectrograms
_RUNS = (1, 4, 16, 64, 256)  # of neighbouring samples or bins, which make one tile
_SLOWEST_HZ = 1.5  # a background's level follows slower changes, block by block
_SHORTEST_LAG = 0.003  # seconds; shorter ones describe the smooth spectrum
_CHANCE = 7.0  # hiss fails each test less than once in e to this power
_SLACK = 1.15  # by this factor, the power of hiss may drift or be misjudged
_HIGH = 9.0  # hiss has this many times its mean power in one tile of 8,000
_FAST_SIZES = sorted(odd << shift for odd in (1, 3, 5, 9, 15, 25, 27, 45) for shift in range(2, 26))


def is_hiss(samples: np.ndarray, rate: int) -> bool:
    """Whether some seconds of `samples` (n,) pass every test. Their very ends hardly count."""
    if len(samples) < _LEAST_SECONDS * rate or _has_two_levels(samples):
        return False
    size, fade = _fast_size(len(samples)), math.ceil(_FADE_SECONDS * rate)
    spectrum = np.fft.rfft(_faded(_dithered(samples), fade), size, norm="ortho")[:-1]
    seconds = size / rate  # which is also the bins in a hertz
    width = round(_BAND_HZ * seconds)
    smooth = _smoothed(_power(spectrum), width)
    over_rumble = smooth[min(_RUMBLE_HZ, rate // 8) // _BAND_HZ :]
    if _has_hump(over_rumble):
        return False
    # At a filter's edge the stronger side counts, so that the edge is no peak.
    strongest = _around(smooth, 1).max(axis=1)
    gains = 1 / (strongest + _EMPTY * over_rumble.max() + 1e-30)
    gains[0] = 0  # the first band holds drift, which is not heard
    spectrum *= np.sqrt(gains).repeat(width)[: len(spectrum)]
    heard = fade / size, (len(samples) - fade) / size
    wide = voice = _Band(spectrum, seconds, heard)
    if rate > 2 * _VOICE_HZ:
        voice = _Band(spectrum[: _fast_size(round(_VOICE_HZ * seconds))], seconds, heard)
    return not (
        wide.gathers()
        or any(band.beats() for band in {voice, wide})
        or voice.echoes((smooth * gains).repeat(width))
    )


class _Band:
    """The first `bins` of a whitened spectrum of so many `seconds`, and the signal that they hold.

    `heard` says between which shares of its length that is neither faded nor padding. For hiss,
    each bin and each sample has a mean power of at most 1.
    """

    def __init__(self, bins: np.ndarray, seconds: float, heard: tuple[float, float]) -> None:
        self.bins, self._seconds, self._heard = bins, seconds, heard
        self._rate = 2 * len(bins) / seconds

    @cached_property
    def _signal(self) -> np.ndarray:
        size, (start, stop) = 2 * len(self.bins), self._heard
        signal = np.fft.irfft(self.bins, size, norm="ortho")
        return signal[round(start * size) : round(stop * size)] * math.sqrt(stop - start)

    def gathers(self) -> bool:
        """Whether tiles of any shape, from one sample to one bin, hold too much energy."""
        if _stands_out(_power(self.bins)) or _stands_out(self._signal**2, freedom=1):
            return True
        for seconds in _ROW_SECONDS:
            size = _fast_size(round(seconds * self._rate))
            rows = self._signal[: len(self._signal) // size * size].reshape(-1, size)
            tiles = _power(np.fft.rfft(rows, norm="ortho"))
            tiles[:, -1] = 0  # which is real, and so strays further
            if _stands_out(tiles.ravel()):
                return True
        return False

    def beats(self) -> bool:
        """Whether the power rises and falls at some rate, as it does with a modem's symbols."""
        swings, run = self._signal**2, 1
        while self._rate / run > 3 * _VOICE_HZ:
            swings, run = _pairs(swings), 2 * run
        swings -= swings.mean()
        size = _fast_size(len(swings))
        lines = _power(np.fft.rfft(swings, size, norm="ortho"))
        slowest = math.ceil(_SLOWEST_HZ * self._seconds)
        return _has_line(lines[slowest:], 2 * run * len(swings) / size)

    def echoes(self, expected: np.ndarray) -> bool:
        """Whether the signal predicts itself at some lag, better than `expected` powers explain."""
        ripple = _power(self.bins) - expected[: len(self.bins)]
        lags = _power(np.fft.rfft(ripple, norm="ortho"))
        return _has_line(lags[math.ceil(_SHORTEST_LAG * self._rate / 2) :], 1 / self._heard[1])


def _stands_out(powers: np.ndarray, freedom: int = 2) -> bool:
    """Whether some run of `powers`, or their tail, is too high for hiss.

    For hiss each is the mean square of `freedom` Gaussian values of variance 1.
    """
    if freedom == 2:
        usual = powers.size * math.exp(-_HIGH / _SLACK)
        if _surprise(np.count_nonzero(powers > _HIGH) / (usual + 1), usual + 1) > _CHANCE:
            return True
    for run in _RUNS:
        highest = float(powers.max(initial=0)) / run / _SLACK
        if _surprise(highest, run * freedom / 2) > _CHANCE + math.log(powers.size + 1):
            return True
        powers = _pairs(_pairs(powers))
    return False


def _pairs(values: np.ndarray) -> np.ndarray:
    return values[:-1:2] + values[1::2]


def _surprise(ratio: float, count: float) -> float:
    """At least -ln of the chance that `count` exponential values average `ratio` times their mean.

    This is Chernoff's bound. It is also the nats that a coder would save by knowing of the excess.
    """
    return count * (ratio - 1 - math.log(ratio)) if ratio > 1 else 0.0


def _has_line(powers: np.ndarray, mean: float) -> bool:
    """Whether one of some exponential `powers` is too high for their `mean`."""
    highest = float(powers.max(initial=0)) / mean / _SLACK
    return _surprise(highest, 1) > _CHANCE + math.log(len(powers) + 1)


def _has_two_levels(samples: np.ndarray) -> bool:
    """Going by the steps from one sample to the next, which drift leaves alone.

    Hiss that was rounded to ticks does not count.
    """
    if np.ptp(samples) <= _FLICKER:
        return False
    squares = np.square(np.diff(samples), dtype=np.float64)
    return bool(np.square(squares).mean() < _LEAST_KURTOSIS * squares.mean() ** 2)


def _has_hump(powers: np.ndarray) -> bool:
    before, after = np.minimum.accumulate(powers), np.minimum.accumulate(powers[::-1])[::-1]
    return bool((powers > _HUMP * np.maximum(before, after) + _EMPTY * powers.max()).any())


def _smoothed(powers: np.ndarray, width: int) -> np.ndarray:
    """The power in bands of `width` bins. A running median removes lines and keeps edges."""
    means = powers[: len(powers) // width * width].reshape(-1, width).mean(axis=1)
    means = np.append(means, means[-1])  # for the bins that are left over
    return np.sort(_around(means, _SMOOTHED_BANDS))[:, _SMOOTHED_BANDS]


def _around(values: np.ndarray, side: int) -> np.ndarray:
    """Each of `values` with so many neighbours on each `side`: (n, 2 side + 1)."""
    return values.take(np.arange(len(values))[:, None] + np.arange(-side, side + 1), mode="clip")


def _dithered(samples: np.ndarray) -> np.ndarray:
    """Hiss below its format's step was rounded to ticks, which dither hides again."""
    if (extent := np.ptp(samples)) > _FLICKER or len(np.unique(samples)) > _FLICKER_VALUES:
        return samples
    return samples + extent / 4 * np.random.default_rng(0).standard_normal(len(samples), np.float32)


def _faded(samples: np.ndarray, length: int) -> np.ndarray:
    """At a peak of 1, and with no step at either end for rumble to click on."""
    faded = samples / np.float32(max(samples.max(), -samples.min(), 1e-30))
    ramp = np.sin(np.linspace(0, np.pi / 2, length, dtype=np.float32)) ** 2
    faded[:length] *= ramp
    faded[-length:] *= ramp[::-1]
    return faded


def _power(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def _fast_size(least: int) -> int:
    """A length from `least` on for which the FFT is fast."""
    return _FAST_SIZES[bisect_left(_FAST_SIZES, least)]
