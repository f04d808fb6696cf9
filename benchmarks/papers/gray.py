"""Gray's predictions against real coding, and MDI-Lloyd beside scikit-learn's EM."""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.mixture import GaussianMixture

from benchmarks.markdown import table
from benchmarks.papers.material import Speech, coded, decibels
from flexq.quantization import GaussMixture, ggd, theory

K, VECTORS = 8, 50_000
RATES = (2, 3, 4, 6, 8, 12, 16, 24, 30)
HIGH_RATE = 10
SOURCES = {
    "Gaussian": lambda rng, size: rng.normal(size=size),
    "Laplacian": lambda rng, size: ggd.sample(1.0, size, rng),
    "uniform": lambda rng, size: rng.uniform(-(3**0.5), 3**0.5, size),
}
MISMATCHES = ((0.5, 0), (0.8, 0), (1, 0.3), (1, 0.6), (1.2, 0.3), (1.4, 0), (1.3, 0.7))
SPEECH_K, CLASSES, SEEDS = 16, (1, 2, 4, 8, 16, 32), 3


def measure(corpus: Path) -> dict:
    """All of this module's experiments."""
    return {"theory": _against_theory(), "mismatch": _mismatch(), "em": _against_em(corpus)}


def _against_theory() -> dict:
    """dB over (2) by rate, for a mixture fitted to Gaussian classes and used on each source."""
    rng = np.random.default_rng(0)
    means, mixing = 10 * rng.normal(size=(4, K)), np.eye(K) + rng.normal(size=(4, K, K)) / 4

    def draw_from(source: str) -> np.ndarray:
        labels = rng.choice(4, VECTORS, p=[0.4, 0.3, 0.2, 0.1])
        white = SOURCES[source](rng, (VECTORS, K))
        return means[labels] + np.einsum("nij,nj->ni", mixing[labels], white)

    model = GaussMixture(4).fit(draw_from("Gaussian"))
    predicted = decibels(model.predicted_distortion(0))
    tests = {source: draw_from(source) for source in SOURCES}
    return {
        name: [coded(model, x, rate) - predicted for rate in RATES] for name, x in tests.items()
    }


def _mismatch() -> list[tuple[float, float]]:
    """Predicted and measured extra bits a vector, for data that are scaled and shifted."""
    rng = np.random.default_rng(0)
    zero, unit = np.zeros(K), np.eye(K)
    model = GaussMixture.from_parameters([1], [zero], [unit])
    pairs = []
    for scale, shift in MISMATCHES:
        vectors = shift + scale * SOURCES["uniform"](rng, (VECTORS, K))
        excess = coded(model, vectors, HIGH_RATE) - decibels(model.predicted_distortion(0))
        predicted = theory.mismatch_penalty(zero + shift, scale**2 * unit, zero, unit)
        pairs.append((predicted, _bits(excess, K)))
    return pairs


def _against_em(corpus: Path) -> dict:
    """By classes and seed: test bits a vector at -60 dB, CPU seconds to fit, and training bits."""
    train, test = (Speech(corpus, split).blocks(SPEECH_K, 40_000) for split in ("train", "test"))

    def lloyd(classes: int, seed: int) -> GaussMixture:
        return GaussMixture(classes, seed=seed).fit(train)

    def em(classes: int, seed: int) -> GaussMixture:
        fitted = GaussianMixture(classes, random_state=seed).fit(train)
        return GaussMixture.from_parameters(fitted.weights_, fitted.means_, fitted.covariances_)

    def run(fit, classes: int, seed: int) -> tuple[float, float, float]:
        start = time.process_time()
        model = fit(classes, seed)
        seconds = time.process_time() - start
        unseen, seen = (_bits(coded(model, x, HIGH_RATE) + 60, SPEECH_K) for x in (test, train))
        return unseen, seconds, seen

    return {
        name: [[run(fit, classes, seed) for seed in range(SEEDS)] for classes in CLASSES]
        for name, fit in (("MDI-Lloyd", lloyd), ("EM", em))
    }


def _bits(excess: float, k: int) -> float:
    """The bits a vector that make up for `excess` dB of distortion."""
    return k * excess / decibels(4)


def report(results: dict) -> str:
    """The three measurements; for the last, means over the seeds."""
    theory_rows = ([name, *(f"{v:+.3f}" for v in row)] for name, row in results["theory"].items())
    mismatch_rows = (
        [f"{scale:g}", f"{shift:g}", *(f"{value:+.2f}" for value in pair)]
        for (scale, shift), pair in zip(MISMATCHES, results["mismatch"], strict=True)
    )
    em_rows = (
        [f"{name}, {unit}", *(f"{value:.2f}" for value in np.mean(runs, 1)[:, column])]
        for column, unit in enumerate(("test bits", "seconds", "training bits"))
        for name, runs in results["em"].items()
    )
    return "\n".join(
        [
            table(["dB over (2)", *(f"{rate} bits" for rate in RATES)], theory_rows),
            table(["Scale", "Shift", "Predicted bits", "Measured bits"], mismatch_rows),
            table(["Classes", *map(str, CLASSES)], em_rows),
        ]
    )


def draw(results: dict) -> Figure:
    """Theory and mismatch above; bits and fitting time on speech below."""
    figure = Figure(figsize=(9, 6), layout="constrained")
    (rates, mismatch), (bits, seconds) = figure.subplots(2, 2)
    rates.axhspan(-0.2, 0.2, color="0.92")
    for (name, row), marker in zip(results["theory"].items(), "ox+", strict=True):
        rates.plot(RATES, row, marker + "-", fillstyle="none", linewidth=1, label=name)
    rates.set(title="classes with equal moments", xlabel="bits a sample", ylabel="dB over (2)")
    rates.legend()
    mismatch.axline((0, 0), slope=1, color="0.6", linewidth=1)
    mismatch.plot(*np.transpose(results["mismatch"]), "o")
    mismatch.set(title="mismatch penalty, bits a vector", xlabel="predicted", ylabel="measured")
    titles = "speech: test bits a vector at −60 dB", "speech: seconds to fit"
    for column, (axes, title) in enumerate(zip((bits, seconds), titles, strict=True)):
        for (name, runs), style in zip(results["em"].items(), ("C3o-", "C0x--"), strict=True):
            axes.plot(np.log2(CLASSES), np.mean(runs, 1)[:, column], style, label=name)
        axes.set(title=title, xlabel="classes")
        axes.set_xticks(np.log2(CLASSES), map(str, CLASSES))
    seconds.set_yscale("log")
    bits.legend()
    return figure
