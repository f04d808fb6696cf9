"""Two claims of section IV-B: on closed-loop selection, and on the best resolution of the gain."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.markdown import table
from benchmarks.papers.material import COLOURS, Speech, coded
from flexq.quantization import GGSMM

PATTERNS = 64
LOOP_RATES = (1, 2, 5, 8, 12, 16, 20, 25, 30)
GAIN_RATES = (2, 4, 8, 16)
GAIN_STEPS = (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 9)
GAIN_SCENARIOS = {"CE-OPT": (1.0, "ml", "ce"), "CR-OPT": (1.5, "cr-mdl", "cr")}


def measure(corpus: Path) -> dict:
    """D·4^R in dB by rate for each way to select, and by rate and gain step for two scenarios."""
    train, test = Speech(corpus, "train").frames, Speech(corpus, "test").frames
    loops = {}
    for name, criterion in ("CR-ML", "ml"), ("CR-OPT", "cr-mdl"):
        model = GGSMM(PATTERNS, 2.0, criterion, passes=40).fit(train)
        for label, tries in (name, 0), (f"{name}, closed loop", PATTERNS):
            loops[label] = [coded(model, test, rate, "cr", tries) for rate in LOOP_RATES]
    gains = {}
    for name, (shape, criterion, constraint) in GAIN_SCENARIOS.items():
        models = [
            GGSMM(PATTERNS, shape, criterion, gain_step=step, passes=12).fit(train)
            for step in GAIN_STEPS
        ]
        gains[name] = [[coded(m, test, rate, constraint) for m in models] for rate in GAIN_RATES]
    return {"loops": loops, "gains": gains}


def report(results: dict) -> str:
    """Both measurements in full."""
    loops = table(
        ["ν = 2", *(f"{rate} bits" for rate in LOOP_RATES)],
        ([name, *(f"{value:.2f}" for value in row)] for name, row in results["loops"].items()),
    )
    gains = table(
        ["Gain step", *(f"{step:g} dB" for step in GAIN_STEPS)],
        (
            [f"{name}, {rate} bits", *(f"{value:.3f}" for value in row)]
            for name, rows in results["gains"].items()
            for rate, row in zip(GAIN_RATES, rows, strict=True)
        ),
    )
    return f"{loops}\n{gains}"


def draw(results: dict) -> Figure:
    """Selection on the left, and the loss from each gain step on the right."""
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    left, *right = figure.subplots(1, 3)
    for label, values in results["loops"].items():
        name, _, closed = label.partition(",")
        style = "x--" if closed else "o-"
        left.plot(LOOP_RATES, values, style, color=COLOURS[name], fillstyle="none", label=label)
    left.set(title="selection, ν = 2", xlabel="bits a sample", ylabel="D·4^R, dB")
    left.legend(fontsize="small", loc=(0.47, 0.14))
    for axes, (name, rows) in zip(right, results["gains"].items(), strict=True):
        for rate, row in zip(GAIN_RATES, rows, strict=True):
            axes.semilogx(GAIN_STEPS, np.subtract(row, min(row)), ".-", label=f"{rate} bits")
        axes.set(title=f"{name}, ν = {GAIN_SCENARIOS[name][0]:g}", ylim=(-0.02, 0.5))
        axes.set(xlabel="gain step, dB", ylabel="loss, dB")
        axes.set_xticks([0.25, 0.5, 1, 2, 4, 8], ["0.25", "0.5", "1", "2", "4", "8"])
        axes.minorticks_off()
    right[0].legend()
    return figure
