import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from flexq.errors import LimitError
from flexq.quantization import GGSMM, ggd, theory
from flexq.quantization.alternation import Alternation, alternate
from flexq.quantization.selection import Selector

K = 32
TRUTH = np.cos(np.outer([1, 2, 3, 5], np.linspace(0, np.pi, K))) * 2
TRUTH -= TRUTH.mean(1, keepdims=True)


def draw(count, seed, shape=1.0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(4, count, p=[0.55, 0.25, 0.15, 0.05])
    return ggd.sample(shape, (count, K), rng) * np.exp2(
        TRUTH[labels] + rng.normal(size=(count, 1)) / 2
    )


def snr(model, vectors, *options):
    errors = model.decode(model.encode(vectors, *options)) - vectors
    return 10 * np.log10(np.square(vectors).sum() / np.square(errors).sum())


@pytest.mark.parametrize("shape", [0.5, 1.0, 2.0])
@pytest.mark.parametrize(("criterion", "psi"), [("ml", theory.psi_ce), ("cr_mdl", theory.psi_cr)])
def test_selection_beats_a_grid_over_all_patterns_and_gains(shape, criterion, psi):
    patterns = np.random.default_rng(1).normal(np.arange(8)[:, None] / 4, 0.4, (8, K))
    vectors = draw(12, 0)
    vectors[0, 1:] = 0
    selector = Selector(patterns, shape)
    choice = getattr(selector, criterion)(selector.powers(vectors))
    for y, pattern, gain in zip(vectors[:, None], choice.patterns, choice.log_gains, strict=True):
        grid = [
            psi(y, np.exp2(p + g), shape) for p in patterns for g in gain + np.arange(-20, 21) / 8
        ]
        assert psi(y, np.exp2(patterns[pattern] + gain), shape) <= min(grid) + 0.01


@pytest.mark.parametrize("weight", [0, 1, 5])
def test_mdi_selects_by_itakura_saito_distance_plus_index_length(weight):
    model = GGSMM(8, 2.0, "mdi", index_weight=weight).fit(draw(2000, 0))
    vectors = draw(300, 1)
    ratios = np.square(vectors[:, None] / model.patterns_)
    ratios /= ratios.mean(2, keepdims=True)
    distances = (ratios - np.log(ratios) - 1).sum(2) / 2
    lengths = np.log(2) * model._mixture.pattern_bits
    assert np.array_equal(model.predict(vectors), (distances + weight * lengths).argmin(1))
    if not weight:
        as_ml = model._mixture.select(vectors, "ml").patterns
        assert np.array_equal(model.predict(vectors), as_ml)


@pytest.mark.parametrize("criterion", ["ml", "cr-mdl", "mdi"])
def test_training_finds_the_patterns_and_never_worsens(criterion):
    model = GGSMM(12, 2.0, criterion).fit(draw(6000, 0, shape=2.0))
    assert np.all(np.diff(model.costs_) <= 0) and model.costs_[-1] < model.costs_[0] - 0.1
    distances = np.abs(np.log2(model.patterns_)[:, None] - TRUTH).mean(2)
    assert distances.min(0).max() < 0.25


@pytest.mark.parametrize(("criterion", "left"), [("ml", 3), ("cr-mdl", 3), ("mdi", 2)])
def test_an_unused_pattern_is_reseeded_or_pruned(criterion, left):
    vectors, useless = draw(2000, 0), 14.0 * (-1) ** np.arange(K)
    start = Alternation(criterion, 2.0, np.vstack([TRUTH[:2], useless]), np.zeros(3), 0.0)
    assert start.statistics(vectors).counts[2] == 0
    _, sums, _ = alternate(start, lambda s: s.statistics(vectors), 10, np.random.default_rng(0))
    assert len(sums.counts) == left and sums.counts.min() > 20


@pytest.mark.parametrize(("criterion", "constraint"), [("ml", "ce"), ("cr-mdl", "cr")])
@pytest.mark.parametrize("rate", [10, 30])
def test_real_coding_meets_equation_43(criterion, constraint, rate):
    model, vectors = GGSMM(8, 1.0, criterion).fit(draw(3000, 0)), draw(3000, 1)
    data = model.encode(vectors, rate, constraint)
    assert 8 * (len(data) - 13) / vectors.size == pytest.approx(rate - 0.003, abs=0.004)
    error = np.square(model.decode(data) - vectors).mean()
    assert error / model.predicted_distortion(vectors, rate, constraint) == pytest.approx(
        1, abs=0.06
    )


def test_cr_mdl_beats_ml_when_the_model_is_too_light_tailed():
    train, test = draw(3000, 0), draw(1000, 1)
    ml, mdl = (snr(GGSMM(4, 2.0, c).fit(train), test, 14, "cr") for c in ("ml", "cr-mdl"))
    assert mdl > ml + 2


def test_closed_loop_clips_no_outliers_at_high_rate():
    model, test = GGSMM(4, 2.0, "cr-mdl").fit(draw(3000, 0)), draw(1000, 1, shape=0.5)
    assert snr(model, test, 24, "cr", 4) > snr(model, test, 24, "cr")


@pytest.mark.parametrize("constraint", ["ce", "cr"])
def test_closed_loop_and_low_rate_corrections_each_help(constraint):
    train, test = draw(3000, 0), draw(1000, 1)
    paper, tuned = (GGSMM(8, low_rate=flag).fit(train) for flag in (False, True))
    assert snr(paper, test, 1.5, constraint) + 0.03 < snr(tuned, test, 1.5, constraint)
    assert snr(tuned, test, 1.5, constraint) + 0.03 < snr(tuned, test, 1.5, constraint, 8)


@pytest.mark.parametrize("constraint", ["ce", "cr"])
def test_units_do_not_matter_and_zeros_stay_zeros(constraint):
    vectors = draw(500, 0)
    vectors[7] = 0
    decoded = []
    for unit in 2.0**-90, 2.0**90:
        model = GGSMM(4).fit(vectors * unit)
        decoded.append(model.decode(model.encode(vectors * unit, 3, constraint)) / unit)
    assert np.array_equal(*decoded) and decoded[0][6].any() and not decoded[0][7].any()


def test_a_rate_below_the_side_information_is_refused():
    with pytest.raises(LimitError, match="from 10 to"):
        GGSMM(4).fit(draw(100, 0)).encode(draw(5, 1), 0.1, "cr")


def test_scikit_learn_can_search_for_the_shape():
    search = GridSearchCV(GGSMM(4), {"shape": [0.5, 1.0, 2.0]}, cv=2).fit(draw(1000, 0))
    assert search.best_params_ == {"shape": 1.0}
