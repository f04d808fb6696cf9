"""Measures a coded file against its original, a part at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from flexq import metrics
from flexq.errors import AudioError
from flexq.files.audio.reader import AudioReader
from flexq.files.sources import naming
from flexq.tally import Energies, Pair, Worst, WorstBand, WorstSecond

_LOWEST_HEARD = 20  # Hz; only a band SNR promises anything below
_PART_SAMPLES = 1 << 21  # over all channels
_PART_SECONDS = 5, 30  # the least that perceptual scores can use, and the most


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
    worst_second: Worst | None
    worst_band: Worst | None
    scores: dict[str, float]


def compare(
    model: Path | None,
    scores: bool,
    files: tuple[Path, Path],
    jobs: int,
    also: Callable[[Pair, int], None] | None = None,
) -> Comparison:
    """Measure two streams or audio files of one shape. `also` is given each part, and the rate.

    Perceptual scores are means over the parts that have one, weighted by their lengths.
    """
    original, coded = files
    with (
        AudioReader(original, model=model, jobs=jobs) as first,
        AudioReader(coded, model=model, jobs=jobs) as second,
    ):
        rate, is_band = first.rate, second.header is not None and second.header.mode == "band"
        energies, seconds, is_exact = Energies(), WorstSecond(rate), True
        bands = WorstBand(rate, 0 if is_band else _LOWEST_HEARD)
        sums, lengths = defaultdict[str, float](float), Counter[str]()
        for part in _pairs(first, second):
            is_exact &= np.array_equal(*part)
            for tally in energies, seconds, bands:
                tally.push(part)
            found = metrics.perceptual_scores(part[0], part[1], rate) if scores else {}
            for name, score in found.items():
                sums[name] += score * part.shape[1]
                lengths[name] += part.shape[1]
            if also:
                also(part, rate)
    if not energies.length:
        raise AudioError(f"{original}: there are no samples to compare")
    with naming(str(coded)):
        size, duration = coded.stat().st_size, energies.length / rate
    return Comparison(
        original=str(original),
        coded=str(coded),
        duration=duration,
        size=size,
        bitrate=8 * size / duration / 1000,
        exact=is_exact,
        snr=energies.snr(),
        channel_snrs=energies.channel_snrs().tolist(),
        worst_second=seconds.finish(),
        worst_band=bands.finish(),
        scores={name: sums[name] / length for name, length in lengths.items()},
    )


def _pairs(first: AudioReader, second: AudioReader) -> Iterator[Pair]:
    """Both files in step, or an error that gives their shapes."""
    readers, lengths = (first, second), np.zeros(2, int)
    is_alike = (first.rate, first.channels) == (second.rate, second.channels)
    for parts in zip_longest(*map(_parts, readers), fillvalue=np.empty(0)):
        lengths += [len(part) for part in parts]
        if is_alike := is_alike and len(parts[0]) == len(parts[1]):
            with naming(second.name):
                pair = metrics.as_pair(*parts)
            yield pair
    if not is_alike:
        one, other = (
            f"{x.name} has {length} frames of {x.channels} channel(s) at {x.rate} Hz"
            for x, length in zip(readers, lengths, strict=True)
        )
        raise AudioError(f"{one}, but {other}")


def _parts(audio: AudioReader) -> Iterator[np.ndarray]:
    """Samples (n, channels) in parts of whole seconds. What is left over joins the last."""
    seconds = np.clip(_PART_SAMPLES // (audio.rate * audio.channels), *_PART_SECONDS)
    size, held, length = int(seconds) * audio.rate, [], 0
    for block in audio.blocks(audio.float_type):
        held.append(block)
        length += len(block)
        while length >= 2 * size:
            joined = np.concatenate(held)
            held, length = [joined[size:]], length - size
            yield joined[:size]
    if length:
        yield np.concatenate(held)
