"""The modes for archives beside FLAC and WavPack: `python -m benchmarks.archives CORPUS...`"""

import io
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import soundfile

import flexq
from benchmarks import markdown
from benchmarks.clips import FOLDER, Clip, Pcm, load
from benchmarks.codecs import PeerError, Trip, programs
from flexq import metrics

HEADER = ["Codec", "Bits a sample", "kb/s", "Worst band, dB", "Encode, ns", "Decode, ns"]


def ours(pcm: Pcm, rate: int, **options: Any) -> Trip:
    """Through `flexq.encode` and `flexq.decode`."""
    start = time.process_time()
    data = flexq.encode(pcm, rate, **options)
    middle = time.process_time()
    samples, _ = flexq.decode(data)
    return Trip(len(data), samples.reshape(pcm.shape), middle - start, time.process_time() - middle)


def flac(pcm: Pcm, rate: int) -> Trip:
    """libFLAC at its top level, 8, through soundfile and in memory."""
    start, file = time.process_time(), io.BytesIO()
    soundfile.write(file, pcm, rate, format="FLAC", compression_level=1)
    middle = time.process_time()
    samples, _ = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32", always_2d=True)
    return Trip(len(file.getvalue()), samples, middle - start, time.process_time() - middle)


CODECS: dict[str, Callable[[Pcm, int], Trip]] = {
    "flac": flac,
    "wavpack": programs.wavpack_lossless,
    "lossless": partial(ours, lossless=True),
    "band-20": partial(ours, band_snr=20),
    "band-10": partial(ours, band_snr=10),
    "snr-30": partial(ours, snr=30),
    "default": ours,
}
_EXACT = ("flac", "wavpack", "lossless")


def measure(name: str, clips: list[Clip]) -> list[str]:
    """A codec's row. Times are CPU time for each sample of each channel."""
    CODECS[name](clips[0].pcm[: 3 * clips[0].rate], clips[0].rate)  # loads the kernels
    totals, worst = np.zeros(3), []
    for pcm, rate in clips:
        trip = CODECS[name](pcm, rate)
        totals += 8 * trip.size, 1e9 * trip.encode_seconds, 1e9 * trip.decode_seconds
        if name not in _EXACT:
            worst += filter(None, [metrics.worst_band(pcm, trip.samples, rate)])
        elif not np.array_equal(trip.samples * 32768, pcm):
            raise click.ClickException(f"{name} changed a sample")
    bits, *times = totals / sum(clip.pcm.size for clip in clips)
    kbps = totals[0] / 1000 / sum(clip.seconds for clip in clips)
    cells = [f"{bits:.3f}", f"{kbps:.1f}", f"{min(worst).snr:.1f}" if worst else "exact"]
    return [name, *cells, *(f"{value:,.0f}" for value in times)]


@click.command()
@click.argument("corpora", metavar="CORPUS...", type=FOLDER, nargs=-1, required=True)
@click.option("-c", "--codec", "names", type=click.Choice(list(CODECS)), multiple=True)
def main(corpora: tuple[Path, ...], names: tuple[str, ...]) -> None:
    """Size, worst band and speed of each codec on each folder. Lossless ones must be exact."""
    click.echo(f"{markdown.machine()}\n")
    for corpus in corpora:
        clips, rows = load(corpus), []
        for name in names or CODECS:
            try:
                rows.append(measure(name, clips))
            except PeerError as error:
                click.echo(f"{name}: {error}", err=True)
        click.echo(f"## {corpus}\n\n{markdown.table(HEADER, rows)}")


if __name__ == "__main__":
    main()
