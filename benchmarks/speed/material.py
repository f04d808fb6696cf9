"""Audio of any length and format, cut from a corpus."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import soxr

from benchmarks.clips import Clip, Pcm, to_pcm

KBPS_PER_CHANNEL = {8000: 12, 16000: 16, 48000: 48}
MODES: dict[str, dict[str, Any]] = {
    "vbr": {"mode": "vbr"},
    "snr-30": {"snr": 30},
    "cbr": {"mode": "cbr"},
    "ce": {"mode": "ce"},
    "cr": {"mode": "cr"},
    "lossless": {"lossless": True},
    "band-snr-10": {"band_snr": 10},
}


class Format(NamedTuple):
    rate: int
    channels: int

    @property
    def kbps(self) -> int:
        return KBPS_PER_CHANNEL[self.rate] * self.channels

    def settings(self, mode: str) -> dict[str, Any]:
        """The options of `flexq.encode` for one of MODES. Those without a guarantee get `kbps`."""
        return MODES[mode] | ({"bitrate": self.kbps} if "mode" in MODES[mode] else {})

    def __str__(self) -> str:
        return f"{self.rate // 1000}k-{'mono' if self.channels == 1 else 'stereo'}"


FORMATS = {str(f): f for f in (Format(rate, n) for rate in KBPS_PER_CHANNEL for n in (1, 2))}
SPEECH = FORMATS["16k-mono"]


class Material:
    """A corpus end to end in one format, repeated without end.

    Stereo is made of the stereo clips. If there are none, the right channel runs half the corpus
    behind the left, so that the channels have nothing in common.
    """

    def __init__(self, clips: Sequence[Clip], form: Format) -> None:
        stereo = [clip for clip in clips if clip.pcm.shape[1] == form.channels == 2]
        parts = []
        for pcm, rate in stereo or clips:
            samples = pcm if stereo else pcm.mean(axis=1, keepdims=True)
            parts.append(to_pcm(soxr.resample(samples / 32768, rate, form.rate)))
        self._pcm = np.concatenate(parts)
        if self._pcm.shape[1] < form.channels:
            self._pcm = np.hstack([self._pcm, np.roll(self._pcm, len(self._pcm) // 2)])
        self._rate = form.rate

    def pieces(self, seconds: float, count: int) -> list[Pcm]:
        """`count` pieces whose starts are spread evenly over the corpus."""
        shape = round(seconds * self._rate), self._pcm.shape[1]
        starts = np.arange(count) * len(self._pcm) // count
        return [self._cut(start, shape) for start in starts.tolist()]

    def _cut(self, start: int, shape: tuple[int, int]) -> Pcm:
        head = self._pcm[start : start + shape[0]]
        return np.concatenate([head, np.resize(self._pcm, (shape[0] - len(head), shape[1]))])
