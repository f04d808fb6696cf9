"""Ozerov and Kleijn's Fig. 2: MLT vectors of speech under a GGSMM."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.markdown import table
from benchmarks.papers.material import COLOURS, SCENARIOS, Speech, coded, decibels
from flexq.quantization import GGSMM

SHAPES = {1.0: "D", 1.5: "x", 2.0: "*"}
SIZES = [2**bits for bits in range(10)]
CODED_SIZE = 64
RATES = (1, 2, 3, 5, 8, 12, 16, 20, 25, 30)


def measure(corpus: Path) -> list[dict]:
    """For each shape and scenario, zero-rate distortion by size, and real coding at one size."""
    train, test = Speech(corpus, "train").frames, Speech(corpus, "test").frames
    results = []
    for shape in SHAPES:
        result: dict = {name: {"test": [], "train": []} for name in SCENARIOS}
        for size in SIZES:
            models = {c: GGSMM(size, shape, c, passes=40).fit(train) for c in ("ml", "cr-mdl")}
            for name, (criterion, constraint) in SCENARIOS.items():
                model = models[criterion]
                for split, vectors in ("test", test), ("train", train):
                    distortion = model.zero_rate_distortion(vectors, constraint)
                    result[name][split].append(decibels(distortion))
                if size == CODED_SIZE:
                    result[name]["real"] = [coded(model, test, rate, constraint) for rate in RATES]
        results.append(result)
    return results


def report(results: list[dict]) -> str:
    """Zero-rate distortion by size, then D·4^R of the real coders, all in dB."""

    def rows(key: str) -> list[list[str]]:
        return [
            [f"{shape:g}", name, *(f"{value:.2f}" for value in result[name][key])]
            for shape, result in zip(SHAPES, results, strict=True)
            for name in SCENARIOS
        ]

    sizes = ["ν", "Scenario", *(f"Q = {size}" for size in SIZES)]
    rates = ["ν", "Scenario", *(f"{rate} bits" for rate in RATES)]
    return (
        f"Test:\n\n{table(sizes, rows('test'))}\nTrain:\n\n{table(sizes, rows('train'))}\n"
        f"Real coding at Q = {CODED_SIZE}:\n\n{table(rates, rows('real'))}"
    )


def draw(results: list[dict]) -> Figure:
    """Zero-rate distortion above, and real coding against theory below."""
    figure = Figure(figsize=(11, 6.4), layout="constrained")
    tops, bottoms = figure.subplots(2, 3)
    panels = {"all scenarios": list(SCENARIOS), "CR-OPT": ["CR-OPT"], "CE-OPT": ["CE-OPT"]}
    for axes, (title, names) in zip(tops, panels.items(), strict=True):
        for name in names:
            for (shape, marker), result in zip(SHAPES.items(), results, strict=True):
                style = {"color": COLOURS[name], "marker": marker, "markersize": 5, "linewidth": 1}
                axes.plot(np.log2(SIZES), result[name]["test"], label=f"ν = {shape:g}", **style)
        axes.set(title=title, xlabel="log2 of the number of patterns")
    tops[0].set_ylabel("zero-rate distortion, dB")
    tops[2].legend()

    rates = np.array(RATES)
    for axes, shape, result in zip(bottoms, SHAPES, results, strict=True):
        for (name, colour), marker in zip(COLOURS.items(), "o^s", strict=True):
            theory = result[name]["test"][SIZES.index(CODED_SIZE)]
            axes.plot(rates, theory - decibels(4) * rates, color=colour, linewidth=1)
            real = result[name]["real"] - decibels(4) * rates
            axes.plot(rates, real, marker, color=colour, fillstyle="none", label=name)
        axes.set_title(f"ν = {shape:g}, {CODED_SIZE} patterns")
        axes.set_xlabel("bits a sample (lines: theory; marks: real)")
    bottoms[0].set_ylabel("distortion, dB")
    bottoms[0].legend()
    return figure
