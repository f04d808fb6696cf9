"""Measures a coded file against its original. Both are held in memory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flexq import metrics
from flexq.bitstream.records import MAGIC
from flexq.codec.model.file import ModelLike
from flexq.errors import AudioError
from flexq.files.atomic import file_errors
from flexq.files.audio.reader import AudioReader
from flexq.files.sources import naming
from flexq.files.stream_in import DecodedStream


@dataclass
class Comparison:
    """`size` and `bitrate` are those of the coded file. An SNR without error is infinite."""

    original: str
    coded: str
    duration: float
    size: int
    bitrate: float
    exact: bool
    snr: float
    channel_snrs: list[float]
    worst_second: metrics.Worst | None
    worst_band: metrics.Worst | None
    scores: dict[str, float]


def load_pair(
    original: Path, coded: Path, model: ModelLike | None, jobs: int = 1
) -> tuple[np.ndarray, np.ndarray, int]:
    """The samples (frames, channels) of two streams or audio files of one shape, and their rate."""
    (first, rate), (second, coded_rate) = _load(original, model, jobs), _load(coded, model, jobs)
    if (first.shape, rate) != (second.shape, coded_rate):
        raise AudioError(
            f"{original} has {_size(first, rate)}, but {coded} has {_size(second, coded_rate)}"
        )
    if not len(first):
        raise AudioError(f"{original}: there are no samples to compare")
    return first, second, rate


def measure(
    original: Path, coded: Path, first: np.ndarray, second: np.ndarray, rate: int
) -> Comparison:
    """All but the perceptual scores, for what `load_pair` gave."""
    with naming(str(coded)):
        size, duration = coded.stat().st_size, len(first) / rate
        return Comparison(
            original=str(original),
            coded=str(coded),
            duration=duration,
            size=size,
            bitrate=8 * size / duration / 1000,
            exact=np.array_equal(first, second),
            snr=metrics.snr(first, second),
            channel_snrs=metrics.channel_snrs(first, second).tolist(),
            worst_second=metrics.worst_second(first, second, rate),
            worst_band=metrics.worst_band(first, second, rate),
            scores={},
        )


def compare(model: Path | None, scores: bool, files: tuple[Path, Path], jobs: int) -> Comparison:
    """Load and measure an original and its coded file."""
    audio = load_pair(*files, model, jobs)
    result = measure(files[0], files[1], *audio)
    result.scores = metrics.perceptual_scores(*audio) if scores else {}
    return result


def _load(path: Path, model: ModelLike | None, jobs: int) -> tuple[np.ndarray, int]:
    with file_errors(path), path.open("rb") as file:
        is_stream = file.read(len(MAGIC)) == MAGIC
    if is_stream:
        with DecodedStream(path, model=model, jobs=jobs) as stream:
            return stream.read().reshape(-1, stream.header.channels), stream.header.rate
    with AudioReader(path) as audio:
        nothing = np.zeros((0, audio.channels), np.float32)
        return np.concatenate([nothing, *audio.blocks(audio.float_type)]), audio.rate


def _size(samples: np.ndarray, rate: int) -> str:
    return f"{len(samples)} frames of {samples.shape[1]} channel(s) at {rate} Hz"
