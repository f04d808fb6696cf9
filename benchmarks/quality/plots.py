"""Rate-quality plots."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator, ScalarFormatter

from benchmarks.quality.measure import METRICS, Row
from benchmarks.quality.tables import curve

STYLES = {
    "flexq": "C3o-",
    "flexq-fast": "C3.:",
    "flexq-best": "C3^--",
    "flexq-default": "C3*",
    "flexq-snr": "C1s-",
    "flexq-ce": "C6^-",
    "flexq-cr": "C5v-",
    "flexq-cbr": "C3D-",
    "flexq-cbr-loss": "C3x--",
    "opus": "C0o-",
    "opus-nolace": "C9s-",
    "opus-cbr": "C0D-",
    "opus-cbr-loss": "C0x--",
    "amr-wb": "C2P-",
    "wavpack": "C4s-",
    "vorbis": "C9^-",
    "aac": "C7v-",
}
_LIVE = [codec for codec in STYLES if "cbr" in codec]
_STORED = [codec for codec in STYLES if codec not in _LIVE]
_JUDGED = ["pesq", "pesq-nb", "visqol", "zimtohrli", "features", "distillmos"]

FIGURES = {
    "all": (_STORED, list(METRICS)),
    "ear": (["flexq", "flexq-fast", "flexq-best", "opus", "opus-nolace", "amr-wb"], _JUDGED),
    "snr": (["flexq-snr", "flexq-ce", "flexq-cr", "opus", "wavpack", "vorbis", "aac"], ["snr"]),
    "live": (_LIVE, _JUDGED),
}
"""The codecs and the metrics of each picture."""

TICKS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)


def draw(rows: Sequence[Row], names: Sequence[str], folder: Path) -> Iterator[Path]:
    """Write each of `FIGURES` for which something was measured, and yield its path."""
    measured = {row.codec for row in rows}
    for title, (wanted_codecs, wanted_names) in FIGURES.items():
        codecs = [codec for codec in wanted_codecs if codec in measured]
        panels = [name for name in wanted_names if name in names]
        if codecs and panels:
            path = folder / f"{title}.png"
            _figure(rows, codecs, panels).savefig(path, dpi=110)
            yield path


def _figure(rows: Sequence[Row], codecs: Sequence[str], names: Sequence[str]) -> Figure:
    lines = 2 if len(names) >= 4 else 1
    columns = -(-len(names) // lines)
    figure = Figure(figsize=(1.5 + 4.2 * columns, 0.4 + 3 * lines), layout="constrained")
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(lines, columns, place)
        for row in rows:
            if row.codec == "original" and name == "distillmos":
                axes.axhline(row.scores[name], color="gray", linestyle=":", label="original")
        for codec in codecs:
            rates, scores = zip(*curve(rows, codec, name), strict=True)
            size = 11 if codec == "flexq-default" else 4.5
            axes.semilogx(rates, scores, STYLES[codec], label=codec, markersize=size)
        axes.set(xlabel="kb/s", ylabel=METRICS[name])
        axes.xaxis.set(
            major_locator=FixedLocator(TICKS),
            major_formatter=ScalarFormatter(),
            minor_locator=NullLocator(),
        )
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure
