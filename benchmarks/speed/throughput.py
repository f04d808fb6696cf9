"""Seconds of audio per CPU second, by format, length, mode and interface, as a ratio to Opus."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks import loaders
from benchmarks.clips import Pcm
from benchmarks.codecs import Trip, opus, ours
from benchmarks.markdown import line, number
from benchmarks.speed import command
from benchmarks.speed.material import SPEECH, Format, Material

Speeds = NDArray[np.float64]
"""Times real time, to encode and to decode."""

INTERFACES = ("functions", "streaming", "command")
HEADER = (
    "Format",
    "Seconds",
    "Codec",
    "Interface",
    "Encode",
    "Decode",
    "Encode / Opus",
    "Decode / Opus",
)
FAILED = "failed:"
SHORT_SECONDS = 30  # a shorter length is timed on as many different pieces as fill this
COMMAND_PIECES = 1  # start-up is nearly all of a short command's time, so more would add nothing
CROP_FILES, CROP_FILE_SECONDS = 16, 7.5
WARM_PIECES, WARM_SECONDS = 8, 5
PASSES = 3  # each piece counts with its least time, for Opus too, as other work only adds to it


def rows(
    material: Material,
    form: Format,
    seconds: float,
    modes: Sequence[str],
    interfaces: Sequence[str],
) -> Iterator[str]:
    """Opus in 20 ms frames, and then flexq, on the same audio. Those with a bitrate get the same.

    Ratios are to Opus in VBR in every row. Opus in hard CBR, which encodes more slowly, has a row
    of its own for comparison with `cbr`.
    """
    pieces = material.pieces(seconds, max(1, round(SHORT_SECONDS / seconds)))
    # Pieces from all over the corpus, as the speech and the music model have kernels of their own.
    warm_up = np.concatenate(material.pieces(WARM_SECONDS, WARM_PIECES))
    peer = partial(opus.round_trip, rate=form.rate, kbps=form.kbps, frame_ms=20)
    baseline = _speeds(peer, warm_up, pieces, seconds)
    row = partial(_row, form, seconds, baseline)
    yield row(f"Opus, {form.kbps} kb/s", "library", baseline)
    if "cbr" in modes:
        speeds = _speeds(partial(peer, cbr=True), warm_up, pieces, seconds)
        yield row("Opus, hard CBR", "library", speeds)
    for mode in modes:
        for interface in interfaces:
            name = "packets" if (mode, interface) == ("cbr", "streaming") else interface
            trip = partial(_ROUND_TRIPS[name], rate=form.rate, **form.settings(mode))
            try:
                timed = pieces[:COMMAND_PIECES] if name == "command" else pieces
                speeds = _speeds(trip, warm_up, timed, seconds)
            except Exception as error:  # whatever stops one mode must not cost the other rows
                yield row(f"`{mode}`", f"{name} {FAILED} {error}", np.full(2, np.nan))
            else:
                yield row(f"`{mode}`", name, speeds)


def crop_rows(material: Material, folder: Path) -> Iterator[str]:
    """Opening a file and reading a random second, from Opus through soundfile and from flexq."""
    baseline, pieces = None, material.pieces(CROP_FILE_SECONDS, CROP_FILES)
    for name in loaders.OPUS, loaders.DEFAULT:
        write, open_file = loaders.CODECS[name]
        paths = [Path(tempfile.mkdtemp(dir=folder), "clip") for _ in pieces]
        for path, piece in zip(paths, pieces, strict=True):
            write(path, piece, SPEECH.rate)
        speeds = np.array([np.nan, loaders.crops_a_second(paths, open_file, 1)])
        baseline = speeds if baseline is None else baseline
        yield _row(SPEECH, 1, baseline, name, "a random crop", speeds)


def _row(
    form: Format, seconds: float, baseline: Speeds, codec: str, interface: str, speeds: Speeds
) -> str:
    cells = [number(speed, 0 if speed >= 10 else 1, "×") for speed in speeds]
    ratios = [number(ratio, 2 if ratio >= 0.1 else 3) for ratio in speeds / baseline]
    return line([str(form), f"{seconds:g}", codec, interface, *cells, *ratios])


_ROUND_TRIPS: dict[str, Callable[..., Trip]] = {
    "functions": ours.functions,
    "streaming": ours.streaming,
    "packets": ours.packets,
    "command": command.round_trip,
}


def _speeds(
    round_trip: Callable[[Pcm], Trip], warm_up: Pcm, pieces: Sequence[Pcm], seconds: float
) -> Speeds:
    round_trip(warm_up)
    trips = map(round_trip, [*pieces] * PASSES)
    times = np.array([(trip.encode_seconds, trip.decode_seconds) for trip in trips])
    spent = times.reshape(PASSES, -1, 2).min(axis=0).sum(axis=0)
    return np.asarray(len(pieces) * seconds / spent)
