"""The picture of `flexq compare --plot`."""

import warnings
from pathlib import Path

import numpy as np

from flexq.cli.terminal import printable
from flexq.errors import FlexqError
from flexq.files.atomic import atomic_write

_WINDOW_SECONDS = 0.02
_COLUMNS = 1500
_RANGE_DB = 90


def draw(
    original: np.ndarray,
    coded: np.ndarray,
    rate: int,
    names: tuple[str, str],
    path: Path,
    force: bool,
) -> None:
    """Spectrograms of two signals (frames, channels) and of their difference, on one scale."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise FlexqError("--plot needs the metrics extra: pip install 'flexq[metrics]'") from error
    pictures = [_spectrogram(signal, rate) for signal in (original, coded, coded - original)]
    titles = [f"Original: {printable(names[0])}", f"Coded: {printable(names[1])}", "Error"]
    top = pictures[0].max()
    figure = Figure(figsize=(10, 8), layout="constrained")
    panels = figure.subplots(3, sharex=True)
    for panel, picture, title in zip(panels, pictures, titles, strict=True):
        extent = (0, len(original) / rate, 0, rate / 2000)
        image = panel.imshow(picture, "magma", origin="lower", aspect="auto", extent=extent)
        image.set_clim(top - _RANGE_DB, top)
        panel.set_title(title, parse_math=False, loc="left")
        panel.set_ylabel("Frequency (kHz)")
    panels[-1].set_xlabel("Time (s)")
    figure.colorbar(image, ax=panels, label="dB against a full-scale sine", aspect=40)
    # A file's name may have letters that the font lacks.
    with atomic_write(path, force=force) as file, warnings.catch_warnings(action="ignore"):
        figure.savefig(file, format="png", dpi=110)


def _spectrogram(signal: np.ndarray, rate: int) -> np.ndarray:
    """Levels (bins, columns). A column is the mean power over its windows and the channels."""
    size = 1 << round(np.log2(_WINDOW_SECONDS * rate))
    window = np.hanning(size)
    padded = np.pad(signal, ((size // 2, size // 2), (0, 0)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, size, axis=0)[:: size // 4]
    power = [
        np.mean(np.abs(np.fft.rfft(group * window)) ** 2, axis=(0, 1))
        for group in np.array_split(frames, min(len(frames), _COLUMNS))
    ]
    return 10 * np.log10(np.transpose(power) * (2 / window.sum()) ** 2 + 1e-20)
