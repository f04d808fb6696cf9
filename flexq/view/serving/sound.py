"""What the page plays and draws, made from an open stream."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from flexq.bitstream.metadata import Metadata
from flexq.bitstream.stored import StoredStream
from flexq.errors import StreamError
from flexq.files.reshaping import mixed
from flexq.files.stream_file import StreamFile
from flexq.view.wav_file import WavFile, frame_bytes

PLAYED_BYTES = 1 << 30
"""Browsers stumble over WAV files past 2 or 4 GiB, so the page plays a stretch at a time."""

BINS = 256
DAMAGED = 255
"""In a spectrogram, the value of a column that cannot be decoded."""

_USUAL_RATES, _OTHER_RATE = range(8000, 96_001), 48_000
_VIEW_SAMPLES, _VIEW_SECONDS = 1 << 24, 600
_WINDOW_SECONDS, _LONGEST_WINDOW = 0.025, 2048
_AHEAD_SECONDS = 3600  # more than a browser fetches ahead
_MARGIN_SECONDS = 0.1  # frames overlap, so the end of a block needs the next
_FLOOR_DB = -120  # a full-scale sine is at 0 dB


class Playable(WavFile):
    """The audio from `start` to `end` seconds, as every browser takes it: 16 bits, stereo at most.

    `channel` counts from 1, and 0 stands for all.
    """

    def __init__(self, file: BinaryIO, start: float, end: float, channel: int) -> None:
        header = StoredStream(file).header
        file.seek(0)
        rate = header.rate if header.rate in _USUAL_RATES else _OTHER_RATE
        stream = StreamFile(file, rate=rate)
        self._first, stop = (min(round(time * rate), stream.frames) for time in (start, end))
        self._channel = channel
        channels = 2 if header.channels == 2 and not channel else 1
        plain = replace(header, rate=rate, channels=channels, metadata=Metadata())
        plain = replace(plain, sample_format="int16", variant=0)
        frames = min(stop - self._first, PLAYED_BYTES // frame_bytes(plain))
        super().__init__(stream, plain, frames)

    def _samples(self, first: int, count: int) -> np.ndarray:
        samples = super()._samples(self._first + first, count)
        return _chosen(samples, self._channel, mono=samples.shape[1] > 2)


def next_damage(file: BinaryIO, start: float) -> dict[str, float | str]:
    """Until when the audio from `start` on is intact, and why it stops, if it does so soon.

    A browser gives up at damage that it has only fetched, so the page then plays up to it.
    """
    stream = StoredStream(file)
    size, rate, trim = stream.header.block_length, stream.header.rate, stream.header.trim
    number = int(trim + start * rate) // size
    try:
        for _ in stream.blocks(range(number, number + _AHEAD_SECONDS * rate // size)):
            number += 1
    except StreamError as error:
        return {"until": (number * size - trim) / rate - _MARGIN_SECONDS, "problem": str(error)}
    return {}


def longest_view(rate: int, channels: int) -> float:
    """The most seconds that one spectrogram shows."""
    return min(_VIEW_SAMPLES / (rate * channels), _VIEW_SECONDS)


def spectrogram(stream: StreamFile, first: int, stop: int, channel: int, columns: int) -> bytes:
    """Levels (columns, BINS) of the frames [first, stop), from 0 to half the sample rate.

    A level counts half decibels above the floor. A column is the mean power of as many windows as
    cover its time, so no click falls between two of them.
    """
    size = min(round(_WINDOW_SECONDS * stream.samplerate), _LONGEST_WINDOW)
    taper = np.hanning(size + 2)[1:-1].astype(np.float32)
    taper *= 2 / taper.sum()
    merged = -(-size // (2 * BINS))  # bins of the transform in one of the picture
    width = (stop - first) / columns
    windows = max(int(np.ceil(2 * width / size)), 1)  # in each column
    exact = first + (np.arange(columns * windows) + 0.5) * width / windows - size / 2
    starts = exact.round().astype(np.int64).reshape(columns, windows)
    levels = np.full((columns, BINS), DAMAGED, np.uint8)
    together = max(int(stream.samplerate / 2 / max(width, 1)), 1)  # columns in half a second
    for column in range(0, columns, together):
        places = starts[column : column + together]
        try:
            samples = _padded(stream, places[0, 0], places[-1, -1] + size, channel)
        except StreamError:
            continue
        pieces = sliding_window_view(samples, size)[places - places[0, 0]] * taper
        spectra = scipy.fft.rfft(pieces, 2 * BINS * merged)[..., :-1]
        power = (np.abs(spectra) ** 2).mean(axis=1).reshape(-1, BINS, merged).mean(axis=2)
        decibels = 10 * np.log10(np.maximum(power, 1e-20))
        levels[column : column + together] = (2 * (decibels - _FLOOR_DB)).clip(0, DAMAGED - 1)
    return levels.tobytes()


def _padded(stream: StreamFile, first: int, stop: int, channel: int) -> np.ndarray:
    """Samples (stop - first,), with silence around the recording."""
    begin, end = (min(max(int(at), 0), stream.frames) for at in (first, stop))
    stream.seek(begin)
    samples = np.zeros(stop - first, np.float32)
    heard = _chosen(stream.read(end - begin, always_2d=True), channel, mono=True)
    samples[begin - first : end - first] = heard[:, 0]
    return samples


def _chosen(samples: np.ndarray, channel: int, mono: bool) -> np.ndarray:
    """A lossless stream may hold floats that are no sound, so these are brought into range."""
    samples = samples[:, channel - 1 : channel] if channel else samples
    return mixed(np.nan_to_num(samples).clip(-1, 1), mono)
