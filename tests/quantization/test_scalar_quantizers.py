import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from flexq.quantization import allocation, companding, ggd, uniform
from flexq.quantization.allocation import BIT, LADDER
from flexq.quantization.constants import STEPS_PER_OCTAVE

SHAPES = (0.5, 1.0, 1.37, 2.0)


def gennorm(shape, scale=1.0):
    return stats.gennorm(shape, scale=scale / stats.gennorm(shape).std())


@pytest.mark.parametrize("shape", SHAPES)
def test_the_ggd_is_scipys_at_unit_variance(shape):
    x, truth = np.array([0, 0.3, 2, 25]), gennorm(shape)
    assert ggd.log_density(x, shape) == pytest.approx(truth.logpdf(x))
    assert ggd.survival(x, shape) == pytest.approx(2 * truth.sf(x), rel=1e-9, abs=0)
    half = integrate.quad(lambda x: truth.pdf(x) ** 0.4, 0, np.inf)[0]
    assert ggd.power_integral(0.4, shape) == pytest.approx(2 * half)
    assert stats.kstest(ggd.sample(shape, 5000, np.random.default_rng(0)), truth.cdf).pvalue > 0.01


@pytest.mark.parametrize("shape", SHAPES)
def test_tables_hold_the_cell_probabilities_of_equation_27(shape):
    indices = np.array([0, -1, 1, -2, 2])
    truth = gennorm(shape, 2.0)
    counts = np.diff(uniform.tables(shape))
    assert counts.min() >= 1
    expected = truth.cdf(indices + 0.5) - truth.cdf(indices - 0.5)
    assert counts[48, :5] / 2**24 == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("levels", [1, 2, 7, 256, 2**30])
def test_levels_are_the_papers_and_quantize_to_themselves(shape, levels):
    compander = companding.compander(shape)
    indices = np.unique(np.array([0, 1, 5, levels // 3, levels // 2, -2, -1]) % levels)[None]
    rows, gains = np.zeros(1, np.int64), np.ones(1)
    widths, counts = np.full(indices.shape, compander.width), np.full(indices.shape, levels)
    values, again = np.zeros(indices.shape), np.zeros_like(indices)

    companding.expand(indices, rows, gains, widths, counts, compander, values)
    companding.compress(values, rows, gains, widths, counts, compander.beyond, again)

    expected = gennorm(shape, 3 ** (1 / shape)).ppf((indices + 0.5) / levels)
    assert values == pytest.approx(expected, rel=0.01, abs=0.002)
    assert np.array_equal(again, indices)


@given(
    st.lists(st.integers(-2000, 2000), min_size=1, max_size=40),
    st.floats(0, 24),
    st.sampled_from([0, 0.65, 1.85]),
)
def test_allocation_fits_and_wastes_under_one_bit(scales, rate, offset):
    bits = int(rate * len(scales))
    thresholds = allocation.thresholds(offset)
    levels = allocation.allocate(np.array([scales]), bits * BIT, thresholds)[0]
    assert 2 ** (bits - 1) < math.prod(levels.tolist()) <= 2**bits
    assert np.isin(levels, LADDER).all()


def test_allocation_at_high_rate_is_equation_33():
    scales = np.random.default_rng(0).integers(-1000, 1000, (3, 64))
    levels = allocation.allocate(scales, 12 * 64 * BIT, allocation.thresholds())
    rates = 12 + (scales - scales.mean(1, keepdims=True)) / STEPS_PER_OCTAVE
    assert np.log2(levels) == pytest.approx(rates, abs=0.09)


def test_components_with_negative_rates_get_one_level():
    levels = allocation.allocate(
        np.array([[0, 0, -9 * STEPS_PER_OCTAVE]]), 8 * BIT, allocation.thresholds()
    )
    assert levels.tolist() == [[16, 16, 1]]
