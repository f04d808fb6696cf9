import doctest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

import flexq.quantization
from flexq.errors import StreamError, UsageError
from flexq.quantization import SourceModel, ggd, theory

HEADER = 13


def decibels(power):
    return 10 * np.log10(power)


def error(model, vectors, rate, constraint):
    data = model.encode(vectors, rate, constraint)
    assert len(data) - HEADER <= rate * vectors.size / 8 + 4 * 64
    return np.square(model.decode(data) - vectors).mean()


@pytest.fixture(scope="module")
def rotated():
    """A model with a mean, a rotation and unequal scales, and data that follow it."""
    mean, rotation, scales = np.arange(5.0), ortho_group.rvs(5, 1, 0), [9, 4, 2, 1, 0.5]
    white = ggd.sample(1.3, (20_000, 5), np.random.default_rng(0))
    return SourceModel.from_parameters(
        mean, rotation, scales, 1.3
    ), mean + white * scales @ rotation.T


def test_the_package_example_runs():
    assert doctest.testmod(flexq.quantization) == (0, 6)


@pytest.mark.parametrize(
    ("data_shape", "shape", "scales", "expected"),
    [(2.0, 1.0, (1.129, 0.712), (1.96, 6.36, 5.22)), (1.5, 1.5, (1, 0.99), (1.45, 5.19, 5.19))],
)
def test_figure_1_in_theory_and_with_real_quantizers(data_shape, shape, scales, expected):
    data = ggd.sample(data_shape, (200_000, 1), np.random.default_rng(0))
    ml, mdl = (SourceModel(shape, criterion).fit(data) for criterion in ("ml", "cr-mdl"))
    assert (ml.scales_[0], mdl.scales_[0]) == pytest.approx(scales, abs=0.03)
    for (model, constraint), value in zip(
        [(ml, "ce"), (ml, "cr"), (mdl, "cr")], expected, strict=True
    ):
        assert decibels(4 * model.predicted_distortion(data, 1, constraint)) == pytest.approx(
            value, abs=0.1
        )
        for rate in 5, 30:
            real = error(model, data, rate, constraint) * 4.0**rate
            assert decibels(real) == pytest.approx(value, abs=0.15)


def test_cr_mdl_saves_a_light_tailed_model_from_heavy_tailed_data():
    data = ggd.sample(1.0, (100_000, 1), np.random.default_rng(0))
    ml, mdl = (error(SourceModel(2.0, c).fit(data), data, 20, "cr") for c in ("ml", "cr-mdl"))
    assert decibels(ml / mdl) > 30


@pytest.mark.parametrize("constraint", ["ce", "cr"])
@pytest.mark.parametrize("rate", [7.3, 30])
def test_vectors_meet_equation_34(rotated, constraint, rate):
    model, data = rotated
    predicted = model.predicted_distortion(data, rate, constraint)
    assert decibels(error(model, data, rate, constraint) / predicted) == pytest.approx(0, abs=0.2)


def test_fit_finds_the_mean_axes_and_scales(rotated):
    truth, data = rotated
    model = SourceModel(1.3).fit(data)
    assert model.mean_ == pytest.approx(truth.mean_, abs=0.2)
    assert np.abs(model.rotation_.T @ truth.rotation_) == pytest.approx(np.eye(5), abs=0.03)
    assert model.scales_ == pytest.approx(truth.scales_, rel=0.03)
    assert model.score(data) > SourceModel(2.0).fit(data).score(data)


@pytest.mark.parametrize(
    ("criterion", "r", "psi"),
    [
        ("ml", 2, theory.psi_ce),
        ("cr-mdl", 2, theory.psi_cr),
        ("cr-mdl-general", 2, theory.psi_cr_general),
        ("cr-mdl-general", 0.7, lambda *model: theory.psi_cr_general(*model, r=0.7)),
    ],
)
def test_each_criterion_minimises_its_psi(rotated, criterion, r, psi):
    model = SourceModel(2.0, criterion, r).fit(rotated[1][:3000])
    y = model.transform(rotated[1][:3000])
    least = psi(y, model.scales_, 2.0)
    for move in np.vstack([np.eye(5), -np.eye(5)]):
        assert psi(y, model.scales_ * 1.02**move, 2.0) > least


def test_equation_18_is_36_for_scalars_and_10_for_matched_gaussians():
    y = np.random.default_rng(0).normal(size=(100_000, 6))
    assert theory.psi_cr_general(y[:, :1], np.array([1.3]), 1.2) == pytest.approx(
        theory.psi_cr(y[:, :1], np.array([1.3]), 1.2)
    )
    zador = 3 * np.log2(2 * np.pi * 4 / 12 * (8 / 6) ** 4)
    assert theory.psi_cr_general(2 * y, np.full(6, 2.0), 2.0) == pytest.approx(zador, abs=0.05)


@given(st.floats(-1e9, 1e9), st.floats(0.5, 2), st.sampled_from([1e-30, 1, 1e30]))
def test_ce_clips_no_outlier_at_any_magnitude(outlier, shape, unit):
    data = unit * np.append(np.random.default_rng(0).normal(size=199), outlier)[:, None]
    model = SourceModel.from_parameters([0], [[1]], [unit], shape)
    assert np.abs(model.decode(model.encode(data, 8)) - data).max() < 0.03 * unit


@pytest.mark.parametrize("constraint", ["ce", "cr"])
def test_constant_data_come_back(constraint):
    data = np.tile([3.0, 0.0], (50, 1))
    model = SourceModel().fit(data)
    assert model.decode(model.encode(data, 8, constraint)) == pytest.approx(data, abs=0.05)


def test_damaged_and_foreign_bytes_are_refused(rotated):
    model, vectors = rotated
    data = model.encode(vectors[:20], 4)
    for bad in b"", data[:-1], data[:6] + b"\x7f" + data[7:]:
        with pytest.raises(StreamError):
            model.decode(bad)
    with pytest.raises(StreamError):
        SourceModel().fit(vectors).decode(data)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda model: model.encode(np.ones((3, 4)), 2),
        lambda model: model.encode(np.ones((3, 5)), 40),
        lambda model: model.encode(np.ones((3, 5)), 2, "vbr"),
        lambda model: model.encode(np.full((3, 5), np.nan), 2),
        lambda model: model.encode(np.ones(5), 2),
        lambda model: SourceModel().encode(np.ones((3, 5)), 2),
        lambda model: SourceModel(shape=0).fit(np.ones((3, 5))),
        lambda model: SourceModel(criterion="em").fit(np.ones((3, 5))),
        lambda model: SourceModel.from_parameters([0], [[2]], [1]),
    ],
)
def test_misuse_is_a_usage_error(rotated, misuse):
    with pytest.raises(UsageError):
        misuse(rotated[0])
