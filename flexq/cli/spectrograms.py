"""The picture of `flexq compare --plot`."""

import warnings
from pathlib import Path

import numpy as np

from flexq.cli.terminal import printable
from flexq.errors import FlexqError
from flexq.files.atomic import atomic_write
from flexq.tally import Pair

_WINDOW_SECONDS = 0.02
_COLUMNS = 2048  # at most
_RANGE_DB = 90


class Spectrograms:
    """Those of two signals and of their difference, gathered part by part.

    A column is the mean power over its windows and the channels. When the columns run out,
    neighbours are joined, so memory does not depend on the length.
    """

    def __init__(self) -> None:
        self._sums, self._counts = np.zeros((3, _COLUMNS, 1)), np.zeros(_COLUMNS)
        self._rate = self._length = self._windows = 0
        self._width = 1  # windows in a column

    def push(self, part: Pair, rate: int) -> None:
        """Take the next part."""
        size = 1 << round(np.log2(_WINDOW_SECONDS * rate))
        window = np.hanning(size) * 2 / np.hanning(size).sum()
        if not self._rate:
            self._rate, self._sums = rate, self._sums.repeat(size // 2 + 1, axis=2)
        self._length += part.shape[1]
        signals = np.array([part[0], part[1], part[1] - part[0]])
        signals = np.pad(signals, ((0, 0), (0, max(size - part.shape[1], 0)), (0, 0)))
        frames = np.lib.stride_tricks.sliding_window_view(signals, size, axis=1)[:, :: size // 4]
        first, self._windows = self._windows, self._windows + frames.shape[1]
        while self._windows > _COLUMNS * self._width:
            self._widen()
        for column in range(first // self._width, -(-self._windows // self._width)):
            start = column * self._width - first
            group = frames[:, max(start, 0) : start + self._width]
            powers = np.abs(np.fft.rfft(group * window)) ** 2
            self._sums[:, column] += powers.mean(axis=2).sum(axis=1)
            self._counts[column] += group.shape[1]

    def _widen(self) -> None:
        half, self._width = _COLUMNS // 2, 2 * self._width
        for values in *self._sums, self._counts:
            values[:half], values[half:] = values[::2] + values[1::2], 0

    def draw(self, names: tuple[str, str], path: Path, force: bool) -> None:
        """Write all three, on one scale, as a PNG file."""
        try:
            from matplotlib.figure import Figure
        except ImportError as error:
            raise FlexqError(
                "--plot needs the metrics extra: pip install 'flexq[metrics]'"
            ) from error
        used = self._counts > 0
        pictures = 10 * np.log10(self._sums[:, used] / self._counts[used, None] + 1e-20).mT
        titles = [f"Original: {printable(names[0])}", f"Coded: {printable(names[1])}", "Error"]
        top = pictures[0].max()
        figure = Figure(figsize=(10, 8), layout="constrained")
        panels = figure.subplots(3, sharex=True)
        for panel, picture, title in zip(panels, pictures, titles, strict=True):
            extent = (0, self._length / self._rate, 0, self._rate / 2000)
            image = panel.imshow(picture, "magma", origin="lower", aspect="auto", extent=extent)
            image.set_clim(top - _RANGE_DB, top)
            panel.set_title(title, parse_math=False, loc="left")
            panel.set_ylabel("Frequency (kHz)")
        panels[-1].set_xlabel("Time (s)")
        figure.colorbar(image, ax=panels, label="dB against a full-scale sine", aspect=40)
        # A file's name may have letters that the font lacks.
        with atomic_write(path, force=force) as file, warnings.catch_warnings(action="ignore"):
            figure.savefig(file, format="png", dpi=110)
