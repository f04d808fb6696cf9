"""What a model of one's own saves: `python -m benchmarks.own_model CORPUS MODEL`."""

from pathlib import Path

import click
import numpy as np

import flexq
from benchmarks import clips, markdown


def _band_snr(pcm: clips.Pcm, coded: np.ndarray, rate: int, band: tuple[float, float]) -> float:
    hertz = np.fft.rfftfreq(len(pcm), 1 / rate)
    inside = (hertz >= band[0]) & (hertz <= band[1])
    signal, error = (
        np.sum(np.abs(np.fft.rfft(x, axis=0)[inside]) ** 2)
        for x in (pcm / 32768, coded - pcm / 32768)
    )
    return float(10 * np.log10(signal / error))


def _measure(
    audio: list[clips.Clip], band: tuple[float, float], mode: str, snr: float, model: Path | None
) -> tuple[float, float]:
    """kb/s, and the mean SNR within `band`."""
    size, snrs = 0, []
    for pcm, rate in audio:
        data = flexq.encode(pcm, rate, mode=mode, snr=snr, model=model)
        coded = flexq.decode(data, model=model)[0].reshape(pcm.shape)
        size += len(data)
        snrs.append(_band_snr(pcm, coded, rate, band))
    return size / 125 / sum(clip.seconds for clip in audio), float(np.mean(snrs))


@click.command()
@click.argument("corpus", type=clips.FOLDER)
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--band", type=(float, float), default=(2000, 9000), help="Also give the SNR here, in Hz."
)
def main(corpus: Path, model: Path, band: tuple[float, float]) -> None:
    """Compare MODEL with the built-in models at equal SNR, on the audio under CORPUS."""
    audio, rows = clips.load(corpus), []
    for mode in ("vbr", "ce") if flexq.Model.load(model).has("ear") else ("ce",):
        for snr in 10, 20, 30, 40:
            usual, _ = _measure(audio, band, mode, snr, None)
            own, in_band = _measure(audio, band, mode, snr, model)
            rows.append(
                [
                    f"`{mode}`",
                    str(snr),
                    f"{usual:.2f}",
                    f"{own:.2f}",
                    f"{1 - own / usual:.1%}",
                    f"{in_band:.1f}",
                ]
            )
    header = ["Mode", "`--snr`", "Built-in kb/s", "Own kb/s", "Saving", "SNR in the band (dB)"]
    click.echo(markdown.table(header, rows))


if __name__ == "__main__":
    main()
