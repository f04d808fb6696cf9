"""The measured rows as Markdown and TSV, with the comparisons that follow from them."""

import math
from collections.abc import Iterator, Mapping, Sequence

from benchmarks.codecs.catalogue import label
from benchmarks.markdown import number, table
from benchmarks.quality.curves import Point, mean_share, rate_for, score_at
from benchmarks.quality.measure import METRICS, Row

RIVALS = (
    ("flexq", "opus"),
    ("flexq", "opus-nolace"),
    ("flexq-fast", "opus"),
    ("flexq-best", "opus"),
    ("flexq-best", "opus-nolace"),
    ("flexq", "flexq-fast"),
    ("flexq-best", "flexq-fast"),
    ("flexq-cbr", "opus-cbr"),
    ("flexq-cbr-loss", "opus-cbr-loss"),
)
"""Who is compared with whom by the perceptual metrics."""


def tsv(rows: Sequence[Row], names: Sequence[str]) -> str:
    """One line per row, for other programs."""
    lines = [["codec", "setting", "kbps", *names, "encode_speed", "decode_speed"]]
    for row in rows:
        values = row.kbps, *row.scores.values(), row.encode_speed, row.decode_speed
        lines.append([row.codec, f"{row.setting:g}", *(f"{value:.4f}" for value in values)])
    return "".join("\t".join(cells) + "\n" for cells in lines)


def markdown(rows: Sequence[Row], names: Sequence[str]) -> Iterator[str]:
    """Headings and tables. A comparison appears when both of its sides were measured."""
    yield "## Rate, quality and speed (times real time, by CPU time)\n"
    yield _measured(rows, names)
    codecs = {row.codec for row in rows}
    perceptual = [name for name in names if name != "snr"]
    for ours, theirs in RIVALS:
        if perceptual and {ours, theirs} <= codecs:
            yield f"## Scores of {ours} / {theirs} at equal rate\n"
            yield _equal_rate(rows, ours, theirs, perceptual)
            yield f"## Bits that {ours} needs for the scores of {theirs}, as a share of its bits\n"
            yield _equal_score(rows, ours, theirs, perceptual)
    peers = sorted(codec for codec in codecs if not codec.startswith(("flexq", "original")))
    if "snr" in names and "flexq-snr" in codecs and peers:
        yield "## Bits at equal SNR\n"
        yield _equal_snr(rows, peers)


def worst(corpora: Mapping[str, Sequence[Row]], names: Sequence[str]) -> Iterator[str]:
    """Each corpus and judge at the rival's rate that suits flexq least, then the worst of all."""
    names = [name for name in names if name != "snr"]
    for ours, theirs in RIVALS:
        shares = {
            title: [max(_shares(rows, ours, theirs, name)) for name in names]
            for title, rows in corpora.items()
            if names and {ours, theirs} <= {row.codec for row in rows}
        }
        if shares:
            shares["Worst"] = [max(column) for column in zip(*shares.values(), strict=True)]
            cells = [[title, *(text for _, text in [*x, max(x)])] for title, x in shares.items()]
            yield f"## Share of the bits of {theirs} that {ours} needs, at the worst rate\n"
            yield table(["Corpus", *(METRICS[name] for name in names), "Worst"], cells)


def savings(corpora: Mapping[str, Sequence[Row]], names: Sequence[str]) -> Iterator[str]:
    """The bits that each effort saves against "fast" on each corpus, over all the rates."""
    names = [name for name in names if name != "snr"]
    for ours, theirs in RIVALS:
        cells = [
            [title, *(_saving(curve(rows, ours, n), curve(rows, theirs, n)) for n in names)]
            for title, rows in corpora.items()
            if names and theirs == "flexq-fast" and {ours, theirs} <= {row.codec for row in rows}
        ]
        if cells:
            yield f"## Bits that {ours} saves against {theirs}, over all rates\n"
            yield table(["Corpus", *(METRICS[name] for name in names)], cells)


def _saving(ours: list[Point], theirs: list[Point]) -> str:
    return number(100 * (1 - mean_share(ours, theirs)), 0, "%")


def curve(rows: Sequence[Row], codec: str, name: str) -> list[Point]:
    """One codec's points under one metric."""
    return sorted((row.kbps, row.scores[name]) for row in rows if row.codec == codec)


def _score(value: float, name: str) -> str:
    return number(value, 1 if name == "snr" else 3)


def _measured(rows: Sequence[Row], names: Sequence[str]) -> str:
    cells = [
        [row.codec, label(row.codec, row.setting), number(row.kbps, 2)]
        + [_score(row.scores[name], name) for name in names]
        + [number(speed, 0, "×") for speed in (row.encode_speed, row.decode_speed)]
        for row in rows
    ]
    return table(
        ["Codec", "Setting", "kb/s", *map(METRICS.__getitem__, names), "Encode", "Decode"], cells
    )


def _equal_rate(rows: Sequence[Row], ours: str, theirs: str, names: Sequence[str]) -> str:
    cells = []
    for row in (row for row in rows if row.codec == ours):
        cells.append([number(row.kbps, 2)])
        for name in names:
            rival = score_at(curve(rows, theirs, name), row.kbps)
            cells[-1].append(f"{_score(row.scores[name], name)} / {_score(rival, name)}")
    return table(["kb/s", *(METRICS[name] for name in names)], cells)


def _equal_score(rows: Sequence[Row], ours: str, theirs: str, names: Sequence[str]) -> str:
    cells = []
    for row in (row for row in rows if row.codec == theirs):
        shares = [_share(curve(rows, ours, name), row.kbps, row.scores[name]) for name in names]
        cells.append([number(row.kbps, 2), *(text for _, text in [*shares, max(shares)])])
    return table([f"kb/s of {theirs}", *(METRICS[name] for name in names), "Worst"], cells)


def _shares(rows: Sequence[Row], ours: str, theirs: str, name: str) -> list[tuple[float, str]]:
    return [_share(curve(rows, ours, name), *point) for point in curve(rows, theirs, name)]


def _share(points: list[Point], kbps: float, score: float) -> tuple[float, str]:
    """The share of `kbps` at which a curve reaches `score`: a number to sort by, and its text."""
    share = rate_for(points, score) / kbps
    if math.isnan(share):
        return math.inf, "> " + number(points[-1][0] / kbps, 2)
    return share, ("< " if points[0][1] > score else "") + number(share, 2)


def _equal_snr(rows: Sequence[Row], peers: Sequence[str]) -> str:
    cells = []
    for row in (row for row in rows if row.codec == "flexq-snr"):
        snr = row.scores["snr"]
        needs = [(rate_for(curve(rows, peer, "snr"), snr), peer) for peer in peers]
        kbps, peer = min((n for n in needs if not math.isnan(n[0])), default=(math.nan, "–"))
        ours = f"{row.setting:g}", number(snr, 2), number(row.kbps, 2)
        cells.append([*ours, peer, number(kbps, 2), number(row.kbps / kbps, 3)])
    return table(["`--snr`", "Mean SNR", "kb/s", "Best peer", "Its kb/s", "Share"], cells)
