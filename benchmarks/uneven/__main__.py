"""The command `python -m benchmarks.uneven`."""

from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

from benchmarks import markdown
from benchmarks.clips import FOLDER, cached, load
from benchmarks.codecs import PeerError, opus, ours
from benchmarks.judges import zimtohrli
from benchmarks.uneven.recordings import SECONDS, USUAL_DB, Recording, amplitude, build

HEADER = ["Recording", "kb/s, flexq / Opus", "Mean", "Worst second"]
_TRIES = 4


def scores(
    recording: Recording, decoded: np.ndarray, judge: Callable[..., float] = zimtohrli
) -> list[float]:
    """The score of each second of each channel that has programme, played at the usual level."""
    (pcm, rate), found = recording.clip, []
    for (second, channel), gain in np.ndenumerate(recording.gains):
        if gain:
            at = slice(second * rate, (second + 1) * rate), slice(channel, channel + 1)
            pair = (x * amplitude(USUAL_DB) / gain for x in (pcm[at] / 32768, decoded[at]))
            found.append(float(cached(judge.__name__, judge, *pair, rate=rate)))
    return found


def row(name: str, recording: Recording, bitrate: float | None) -> list[str]:
    """flexq, and Opus at about the rate that flexq took."""
    ours_trip = ours.functions(*recording.clip, bitrate=bitrate)
    setting = ours_trip.size / 125 / SECONDS
    for _ in range(_TRIES):  # Opus spends less than its setting on quiet audio
        peer_trip = opus.round_trip(*recording.clip, setting)
        setting *= ours_trip.size / peer_trip.size
        if abs(peer_trip.size / ours_trip.size - 1) < 0.03:
            break
    trips = ours_trip, peer_trip
    found = [scores(recording, trip.samples) for trip in trips]
    return [
        name,
        " / ".join(f"{trip.size / 125 / SECONDS:.1f}" for trip in trips),
        *(" / ".join(f"{summary(x):.2f}" for x in found) for summary in (np.mean, np.min)),
    ]


@click.command()
@click.argument("wideband", type=FOLDER)
@click.argument("full_band", type=FOLDER)
@click.argument("music", type=FOLDER)
@click.option("--bitrate", type=float, help="kb/s for flexq. Default: its constant quality.")
def main(wideband: Path, full_band: Path, music: Path, bitrate: float | None) -> None:
    """Score uneven recordings second by second with Zimtohrli, beside Opus.

    They are made from the 16 kHz speech in WIDEBAND, the speech in FULL_BAND, and MUSIC.
    """
    recordings = build(load(wideband), load(full_band), load(music))
    try:
        rows = [row(name, recording, bitrate) for name, recording in recordings.items()]
    except PeerError as error:
        raise click.ClickException(str(error)) from error
    click.echo(markdown.table(HEADER, rows))


if __name__ == "__main__":
    main()
