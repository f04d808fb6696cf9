"""Ozerov and Kleijn's Fig. 1: scalar GGD sources under a model of another shape."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.markdown import table
from benchmarks.papers.material import COLOURS, SCENARIOS, coded, decibels
from flexq.quantization import SourceModel, ggd

EXAMPLES = ((2.0, 1.0), (1.5, 1.5), (1.0, 2.0))
RATES = (1, 2, 3, 5, 8, 11, 14, 17, 20, 25, 30)
SAMPLES = 1_000_000
EDGES = np.linspace(-5, 5, 61)


def measure(corpus: Path) -> list[dict]:
    """For each example the histogram, and each scenario's scale, theory and real quantizers."""
    examples = []
    for data_shape, shape in EXAMPLES:
        data = ggd.sample(data_shape, (SAMPLES, 1), np.random.default_rng(0))
        example: dict = {"histogram": np.histogram(data, EDGES, density=True)[0].tolist()}
        for name, (criterion, constraint) in SCENARIOS.items():
            model = SourceModel(shape, criterion, center=False).fit(data)
            example[name] = {
                "scale": model.scales_[0],
                "theory": decibels(4 * model.predicted_distortion(data, 1, constraint)),
                "real": [coded(model, data, rate, constraint) for rate in RATES],
            }
        examples.append(example)
    return examples


def report(examples: list[dict]) -> str:
    """The scales, and D·4^R in dB in theory and at three rates."""
    rows = [
        [f"{data_shape:g}, {shape:g}", name, f"{example[name]['scale']:.3f}"]
        + [f"{example[name]['theory']:.2f}"]
        + [f"{example[name]['real'][RATES.index(rate)]:.2f}" for rate in (5, 20, 30)]
        for (data_shape, shape), example in zip(EXAMPLES, examples, strict=True)
        for name in SCENARIOS
    ]
    header = ["ν data, ν model", "Scenario", "σ", "Theory", "5 bits", "20 bits", "30 bits"]
    return table(header, rows)


def draw(examples: list[dict]) -> Figure:
    """Densities above; below, distortion relative to CE-OPT's theory."""
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    columns = figure.subplots(2, 3).T
    x = np.linspace(EDGES[0], EDGES[-1], 401)
    for (data_shape, shape), example, (top, bottom) in zip(
        EXAMPLES, examples, columns, strict=True
    ):
        top.stairs(example["histogram"], EDGES, fill=True, color="0.8", label="data")
        for name, label, style in ("CR-ML", "ML", "--"), ("CR-OPT", "CR-MDL", "-"):
            scale = example[name]["scale"]
            density = np.exp(ggd.log_density(x / scale, shape)) / scale
            top.plot(x, density, style, color=COLOURS[name], label=label)
        top.set(title=f"data ν = {data_shape:g}, model ν = {shape:g}", xlabel="value")
        reference = example["CE-OPT"]["theory"]
        for (name, colour), marker in zip(COLOURS.items(), "o^s", strict=True):
            bottom.axhline(example[name]["theory"] - reference, color=colour, linewidth=1)
            real = np.subtract(example[name]["real"], reference)
            bottom.plot(RATES, real, marker, color=colour, fillstyle="none", label=name)
        bottom.set_xlabel("bits a sample (lines: theory; marks: real)")
    columns[0][0].set_ylabel("density")
    columns[0][1].set_ylabel("distortion over CE-OPT theory, dB")
    columns[0][0].legend()
    columns[2][1].legend(loc="center right")
    return figure
