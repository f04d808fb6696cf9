import numpy as np
import pytest
from scipy import linalg, signal
from sklearn.mixture import GaussianMixture

from flexq.errors import UsageError
from flexq.quantization import GaussMixture, ggd, theory
from flexq.quantization.covariance import Lags, levinson, maxdet_extension

K, N = 6, 20_000
MEANS = 12 * np.random.default_rng(0).normal(size=(3, K))
MIXING = np.eye(K) + np.random.default_rng(1).normal(size=(3, K, K)) / 4
WEIGHTS = [0.6, 0.3, 0.1]


def draw(seed, shape=2.0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, N, p=WEIGHTS)
    return MEANS[labels] + np.einsum("nij,nj->ni", MIXING[labels], ggd.sample(shape, (N, K), rng))


def distortion(model, vectors, rate=8):
    """In dB, brought to exactly `rate` bits a component."""
    data = model.encode(vectors, rate)
    error = np.square(model.decode(data) - vectors).mean()
    return 10 * np.log10(error * 4 ** (8 * len(data) / vectors.size - rate))


@pytest.fixture(scope="module")
def model():
    return GaussMixture(3).fit(draw(0))


def test_centroids_are_the_class_moments(model):
    order = np.argsort(-model.weights_)
    assert model.weights_[order] == pytest.approx(WEIGHTS, abs=0.01)
    assert model.means_[order] == pytest.approx(MEANS, abs=0.1)
    assert model.covariances_[order] == pytest.approx(MIXING @ MIXING.swapaxes(1, 2), abs=0.2)


@pytest.mark.parametrize("shape", [2.0, 1.0])
@pytest.mark.parametrize("rate", [6, 30])
def test_distortion_is_equation_2_whether_or_not_classes_are_gaussian(model, shape, rate):
    predicted = 10 * np.log10(model.predicted_distortion(rate))
    assert distortion(model, draw(1, shape), rate) == pytest.approx(predicted, abs=0.1)


def test_class_rates_spend_the_rate_and_equalise_distortion(model):
    rates = theory.class_rates(model.weights_, model.covariances_, 48)
    assert model.weights_ @ (rates - np.log2(model.weights_)) == pytest.approx(48)
    each = [
        theory.mixture_distortion(np.ones(1), covariance[None], rate)
        for covariance, rate in zip(model.covariances_, rates, strict=True)
    ]
    assert each == pytest.approx([model.predicted_distortion(8)] * 3)


def test_mismatch_costs_what_section_4_predicts():
    vectors = 0.5 + np.random.default_rng(0).uniform(-2, 2, (N, K))
    model = GaussMixture.from_parameters([1], [np.zeros(K)], [np.eye(K)])
    excess = distortion(model, vectors) - 10 * np.log10(model.predicted_distortion(8))
    penalty = theory.mismatch_penalty(np.full(K, 0.5), np.eye(K) * 4 / 3, np.zeros(K), np.eye(K))
    # Tables are an eighth of an octave apart, which can move the penalty by 9%.
    assert K * excess / 6.0206 == pytest.approx(penalty, rel=0.09)


def test_a_mixture_beats_one_gaussian_and_matches_em(model):
    em = GaussianMixture(3, random_state=0).fit(draw(0))
    from_em = GaussMixture.from_parameters(em.weights_, em.means_, em.covariances_)
    assert distortion(model, draw(1)) < distortion(GaussMixture(1).fit(draw(0)), draw(1)) - 3
    assert distortion(model, draw(1)) < distortion(from_em, draw(1)) + 0.02


@pytest.mark.parametrize("covariance", ["full", "diagonal", "lags"])
@pytest.mark.parametrize("weight", [0, 1])
def test_lloyd_never_worsens(covariance, weight):
    vectors = ggd.sample(0.8, (4000, K), np.random.default_rng(0))
    model = GaussMixture(4, covariance, lags=2, index_weight=weight).fit(vectors)
    assert len(model.costs_) > 2 and np.all(np.diff(model.costs_) < 1e-9)
    assert distortion(model, vectors) < -44


def test_a_dear_index_prunes_classes():
    vectors = np.random.default_rng(0).normal(size=(2000, 2))
    sizes = [len(GaussMixture(6, index_weight=w).fit(vectors).weights_) for w in (0, 3)]
    assert sizes == [6, 1]


def test_diagonal_covariances_are_the_variances():
    vectors = draw(0)
    covariance = GaussMixture(1, "diagonal").fit(vectors).covariances_[0]
    assert covariance == pytest.approx(np.diag(vectors.var(0)), rel=1e-5)


def test_the_maxdet_extension_keeps_the_lags_and_has_the_largest_determinant():
    lags = np.array([2, 1.2, 0.3])
    extension = maxdet_extension(lags, 7)
    assert extension[0, :3] == pytest.approx(lags)
    assert levinson(lags)[0] == pytest.approx(linalg.solve_toeplitz(lags[:2], lags[1:]))
    assert np.abs(np.triu(np.linalg.inv(extension), 3)).max() < 1e-12
    free = np.triu(np.random.default_rng(0).normal(0, 0.01, (20, 7, 7)), 3)
    assert np.all(np.linalg.det(extension + free + free.swapaxes(1, 2)) < np.linalg.det(extension))


def test_the_distortion_of_lags_is_grays_formula():
    structure = Lags(np.zeros(8), 2)
    observations = structure.observe(np.random.default_rng(0).normal(1, size=(30, 8)))
    mean, covariance = structure.centroid(observations[1:])
    own_mean, own_covariance = structure.centroid(observations[:1])
    moments = own_covariance + np.outer(own_mean - mean, own_mean - mean)
    expected = np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, moments))
    distortions = structure.distortions(observations, mean[None], covariance[None])
    assert distortions[0, 0] == pytest.approx(expected)


def test_lags_tell_two_processes_of_equal_power_apart():
    noise = np.random.default_rng(0).normal(size=(2, 300 * 64))
    runs = [signal.lfilter([1], [1, a], x) for a, x in zip((0.8, -0.8), noise, strict=True)]
    vectors = np.reshape(runs, (-1, 64))
    labels = GaussMixture(2, "lags").fit(vectors).predict(vectors)
    assert set(labels[:300]) == {1 - labels[-1]} and set(labels[300:]) == {labels[-1]}


@pytest.mark.parametrize("covariance", ["full", "diagonal", "lags"])
@pytest.mark.parametrize("vectors", [np.ones((40, 3)), np.eye(3)[:2], np.eye(3).repeat(9, 0)])
def test_degenerate_data_still_code(covariance, vectors):
    model = GaussMixture(4, covariance).fit(vectors)
    assert model.decode(model.encode(vectors, 16)) == pytest.approx(vectors, abs=1e-3)


@pytest.mark.parametrize(
    "settings", [{"classes": 0}, {"covariance": "tied"}, {"covariance": "lags", "lags": K}]
)
def test_bad_settings_are_usage_errors(settings):
    with pytest.raises(UsageError):
        GaussMixture(**settings).fit(draw(0))
