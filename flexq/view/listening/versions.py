"""An excerpt of the original and of every other version, so alike that only their coding differs.

Each is read with a margin, brought to one rate and number of channels, moved by its delay and
scaled to the original's loudness. Then all are turned down together if one would clip.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from flexq import api
from flexq.codec.model.file import ModelLike
from flexq.errors import AudioError, LimitError, UsageError
from flexq.files.reshaping import mixed, resampled_length, resampled_whole
from flexq.files.sources import naming
from flexq.view.listening import matching
from flexq.view.listening.matching import RATE
from flexq.view.listening.tracks import Track

MOST_VERSIONS = 9  # one for each digit key, with the original
_SECONDS, _MARGIN = 30, 2  # of an excerpt, and on each side; the margin is the longest delay
_MOST_SAMPLES = 1 << 24  # read from one file, over all channels
_COUNTED_SECONDS = 300  # a longer file is not read through only to learn its bitrate
_CEILING = 10 ** (-1 / 20)  # room for the peaks between samples, if the device resamples
_LADDERS = {8000: (12, 8, 4), 24_000: (16, 10, 6), math.inf: (24, 16, 8)}
"""kb/s for each channel, up to each sample rate."""


@dataclass(frozen=True)
class About:
    """What the page and a saved result say of a version. `size` is that of the whole recording."""

    name: str
    rate: int
    channels: int
    size: int | None = None
    is_size_estimated: bool = False
    kbps: float | None = None
    delay_ms: float = 0
    gain_db: float = 0
    note: str = ""


@dataclass
class Version:
    """`samples` are float32 (n, channels) at `RATE`, and silent outside `covered`."""

    about: About
    samples: np.ndarray
    covered: range


@dataclass
class Excerpt:
    """The first version is the original. `channel` counts from 1, and is 0 for all."""

    start: int
    channel: int
    versions: list[Version] = field(default_factory=list)


class Lineup:
    """The versions to compare: `tracks`, of which the first is the original, and that coded anew.

    With no other track and no `bitrates`, it is coded by default and at three usual bitrates.

    Attributes:
        seconds: The length of an excerpt.
        channels: How many can be heard alone. That takes the same number in every file.
    """

    def __init__(
        self, tracks: Sequence[Track], bitrates: Sequence[float], model: ModelLike | None = None
    ) -> None:
        self.tracks, self.original, self._model = tracks, tracks[0], model
        self._bitrates: list[float | None] = list(bitrates)
        if len(tracks) == 1 and not bitrates:
            ladder = next(steps for top, steps in _LADDERS.items() if self.original.rate <= top)
            self._bitrates = [None, *(step * self.original.channels for step in ladder)]
        widest = max(tracks, key=lambda track: track.rate * track.channels)
        fitting = _MOST_SAMPLES // (widest.rate * widest.channels) - 2 * _MARGIN
        if fitting < 1:
            raise LimitError(
                f"{widest.path}: {widest.channels} channels at {widest.rate} Hz are too many to "
                "compare; take one out first"
            )
        self.seconds = min(fitting, _SECONDS)
        self.duration = self.original.length() / self.original.rate
        if not self.duration:
            raise AudioError(f"{self.original.path}: there are no samples to listen to")
        counts = {track.channels for track in tracks}
        self.channels = self.original.channels if len(counts) == 1 else 1
        self._played = 2 if max(counts) == 2 else 1  # a browser would mix more in its own way
        is_clear = len({track.path.name for track in tracks}) == len({t.path for t in tracks})
        self.names = [track.path.name if is_clear else str(track.path) for track in tracks]

    def start_near(self, seconds: float) -> int:
        """Excerpts start on a whole second, for which every rate has a sample."""
        return max(min(int(seconds), math.ceil(self.duration) - self.seconds), 0)

    def excerpt(self, start: int, channel: int = 0) -> Excerpt:
        """All versions from `start` on, which must be one that `start_near` gives."""
        if start != self.start_near(start) or not 0 <= channel <= self.channels:
            raise UsageError("there is no such excerpt")
        excerpt = Excerpt(start, channel)
        source = self._read(self.original, start)
        self._add(excerpt, self._about_file(0), source)
        for number, track in enumerate(self.tracks[1:], 1):
            about = self._about_file(number)
            self._add(excerpt, about, self._read(track, start), may_be_late=True)
        for bitrate in self._bitrates:
            self._add(excerpt, *self._coded(source, bitrate))
        peak = max(float(abs(version.samples).max()) for version in excerpt.versions)
        for version in excerpt.versions:
            version.samples *= _CEILING / max(peak, _CEILING)
        return excerpt

    def _read(self, track: Track, start: int) -> np.ndarray:
        begin, end = max(start - _MARGIN, 0), start + self.seconds + _MARGIN
        return track.read(begin * track.rate, end * track.rate)

    def _about_file(self, number: int) -> About:
        track = self.tracks[number]
        frames = track.length() if self.duration <= _COUNTED_SECONDS else track.frames
        kbps = 8 * track.size * track.rate / frames / 1000 if frames else None
        return About(self.names[number], track.rate, track.channels, track.size, kbps=kbps)

    def _coded(self, source: np.ndarray, bitrate: float | None) -> tuple[About, np.ndarray]:
        """A part of a recording goes without the metadata, which the whole would carry once."""
        original, share = self.original, len(source) / self.original.length()
        name = "flexq, default" if bitrate is None else f"flexq --bitrate {bitrate:g}"
        about = About(name, original.rate, original.channels)
        shared: dict[str, Any] = {"model": self._model, "jobs": None}
        kept = original.kept | ({} if share == 1 else {"metadata": None})
        with naming(str(original.path)):
            try:
                data = api.encode(source, original.rate, bitrate=bitrate, **shared, **kept)
            except LimitError as error:  # the other bitrates are still worth hearing
                return replace(about, note=str(error)), source[:0]
        size = round(len(data) / share)
        kbps = 8 * size / self.duration / 1000
        about = replace(about, size=size, is_size_estimated=share != 1, kbps=kbps)
        return about, api.read(data, dtype="float32", always_2d=True, **shared)[0]

    def _add(
        self, excerpt: Excerpt, about: About, source: np.ndarray, may_be_late: bool = False
    ) -> None:
        """Add the version of which `source` is what `_read` gives. The first sets the length."""
        reach = _MARGIN * RATE
        wide, filled = self._playable(source, about.rate, excerpt)
        if not excerpt.versions:
            length = min(filled.stop - reach, self.seconds * RATE)
            if length <= 0:
                raise AudioError(f"{self.original.path}: it has no audio at {excerpt.start} s")
            excerpt.versions.append(Version(about, wide[reach:][:length].copy(), range(length)))
            return
        original = excerpt.versions[0].samples
        length = len(original)
        late = matching.delay(original, wide[: length + 2 * reach], reach) if may_be_late else 0
        first = reach + (late or 0)
        samples = wide[first : first + length]
        covered = range(max(filled.start - first, 0), max(min(filled.stop - first, length), 0))
        shared = slice(covered.start, covered.stop)
        # What is not the same recording has no right level, and might be made very loud.
        gain = 1 if late is None else matching.gain(original[shared], samples[shared])
        about = replace(
            about,
            delay_ms=1000 * (late or 0) / RATE,
            gain_db=20 * math.log10(gain),
            note=about.note or _note(original, samples, covered, late is not None),
        )
        excerpt.versions.append(Version(about, samples * np.float32(gain), covered))

    def _playable(
        self, source: np.ndarray, rate: int, excerpt: Excerpt
    ) -> tuple[np.ndarray, range]:
        """The excerpt and both margins as they are played, and where in that the file has audio."""
        if excerpt.channel and self.channels > 1:
            source, channels = source[:, excerpt.channel - 1, None], 1
        else:
            source, channels = mixed(source, self._played == 1), self._played
        wide = np.zeros(((self.seconds + 2 * _MARGIN) * RATE, channels), np.float32)
        first = max(_MARGIN - excerpt.start, 0) * RATE
        filled = range(first, first + resampled_length(len(source), rate, RATE))
        wide[first : filled.stop] = source if rate == RATE else resampled_whole(source, rate, RATE)
        return wide, filled


def _note(original: np.ndarray, samples: np.ndarray, covered: range, is_aligned: bool) -> str:
    if not covered:
        return "It ends before this excerpt."
    if np.array_equal(original, samples):
        return "The same samples as the original."
    if not is_aligned:
        return "It could not be aligned, nor its level matched. Is it the same recording?"
    if len(original) - len(covered) > RATE // 10:
        return f"It lacks {(len(original) - len(covered)) / RATE:.1f} s of this excerpt."
    return ""
