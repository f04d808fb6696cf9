"""The stages of `vbr`, one by one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flexq.bitstream import range_coder as rc
from flexq.codec import trellis
from flexq.codec.learned.convolution import convolve, read_convolution
from flexq.codec.learned.network import MAX_WEIGHT, read_network
from flexq.codec.learned.part import EAR, WAVEFORM, Part
from flexq.codec.model.choice import built_in
from flexq.codec.model.file import Model
from flexq.codec.schemes.ear import Ear
from flexq.codec.schemes.interface import MAX_STEP, MIN_STEP
from flexq.codec.schemes.waveform import Waveform
from flexq.codec.transform import mlt
from flexq.errors import ModelError
from reference.networks import Convolution

MODEL = built_in("speech16")


@pytest.mark.parametrize(("states", "gain"), [(64, 1.22), (128, 1.26), (256, 1.29)])
def test_the_trellis_beats_a_scalar_quantizer_by_over_a_decibel(states, gain):
    values = np.random.default_rng(0).uniform(-500, 500, 50_000).astype(np.float32)
    free = np.zeros((trellis.LEVELS, 16), np.float32)
    indices = trellis.search(states, values, np.zeros(len(values), np.uint8), free, 0.0)
    points = trellis.points(states, indices)
    assert 10 * np.log10((2**2 / 12) / np.mean((points - values) ** 2)) > gain


@pytest.mark.parametrize("states", trellis.STATES)
def test_the_search_finds_the_best_path_through_peaks_pauses_and_silence(states):
    rng, weight = np.random.default_rng(states), 0.29
    scales = np.repeat(rng.permutation([0, 0.1, 0.1, 0.5, 1, 1, 2, 3]), 75)
    values = np.clip(scales * rng.standard_normal(len(scales)), -7.9, 7.9).astype(np.float32)
    levels = (4 * np.log2(np.maximum(8 * scales, 1))).astype(np.uint8)
    rates = MODEL.cached(Part, WAVEFORM, 16000).rates

    def cost(at, state, index):
        size = 2 * index - (state & 1) * (index > 0)
        bits = rates[levels[at], np.where((size == 0) & (state & 1), trellis.ODD_ZERO, size)]
        return (size - abs(values[at])) ** 2 + weight * bits if values[at] else 1e9 * size

    state, index = np.mgrid[:states, :6]
    following = trellis.next_state(states, state, index)
    least, found, now = np.where(state[:, 0], np.inf, 0), 0, 0
    for at, chosen in enumerate(np.abs(trellis.search(states, values, levels, rates, weight))):
        totals, least = least[:, None] + cost(at, state, index), np.full(states, np.inf)
        np.minimum.at(least, following, totals)
        found, now = found + cost(at, now, chosen), following[now, chosen]
    assert found == pytest.approx(least.min(), rel=0.005)


@given(st.integers(0, 2**32 - 1), st.integers(1, 9), st.sampled_from([0.0, 0.2, 1.0]))
def test_a_convolution_of_any_shape_skips_only_zeros(seed, frames, density):
    rng, arrays = np.random.default_rng(seed), {"net.layers": 3}
    inputs, hidden, bypassed = 16 * rng.integers(1, [6, 10, 3])
    for at, (size, seen) in enumerate([(hidden, inputs), (32, hidden), (bypassed, 16)]):
        shape = (size, rng.choice([1, 3, 5]), seen)
        arrays[f"net.weights{at}"] = rng.integers(-300, 300, shape, np.int16)
        arrays[f"net.biases{at}"] = rng.integers(-300, 300, size, np.int16)
    network = read_convolution(Model.from_arrays(16000, arrays), "net", inputs, 32)
    rows = rng.integers(-2047, 2048, (frames, inputs), np.int16)
    rows *= rng.random(rows.shape) < density
    assert convolve(network, rows).tolist() == Convolution(arrays, "net")(rows)
    long = np.resize(rows, (4200, inputs))  # so that the places of its pairs pass 2**16
    assert np.array_equal(convolve(network, long)[-9:], convolve(network, long[-20:])[-9:])


@given(st.integers(0, 2**32 - 1), st.integers(MIN_STEP, MAX_STEP))
def test_a_waveform_block_reads_back_whatever_its_outliers(seed, step):
    rng = np.random.default_rng(seed)
    scheme = Waveform(MODEL.cached(Part, WAVEFORM, 4000))
    splits = rng.integers(0, scheme.max_split + 1, 6).astype(np.int8)
    spectra = (1e-3 * rng.standard_cauchy((6, scheme.frame_length)) ** 3).clip(-8, 8)
    quantized = scheme.quantize(scheme.analyse(spectra.astype(np.float32), splits), step)
    encoder = rc.encoder(200 * spectra.size)
    scheme.write(encoder, quantized)
    decoded = scheme.read(rc.decoder(rc.finish(encoder)), splits, step)
    assert np.array_equal(decoded, scheme.reconstruct(quantized))
    assert np.abs(decoded - spectra).max() < 5 * 2 ** (step / 256) + 2e-6


@pytest.mark.parametrize("part", [EAR, WAVEFORM])
def test_the_estimate_is_near_the_real_size(speech, part):
    scheme = (Ear if part == EAR else Waveform)(MODEL.cached(Part, part, 16000))
    spectra = mlt.transform(speech / speech.std(), scheme.frame_length)
    analysis = scheme.analyse(spectra, np.zeros(len(spectra), np.int8))
    encoder = rc.encoder(0)
    quantized = scheme.quantize(analysis, -1100)
    scheme.write(encoder, quantized)
    assert scheme.estimate(analysis, -1100) == pytest.approx(rc.bits_used(encoder), rel=0.3)
    assert np.mean((scheme.reconstruct(quantized) - spectra) ** 2) < 0.02


def test_noise_filling_is_neither_a_comb_nor_a_flutter():
    scheme = Ear(MODEL.cached(Part, EAR, 16000))
    k, splits = scheme.frame_length, np.zeros(400, np.int8)
    noise = np.random.default_rng(0).standard_normal((len(splits), k), np.float32)
    filled = scheme.reconstruct(scheme.quantize(scheme.analyse(noise, splits), 0))
    filled[:, : k // 2] = 0
    by_bin = np.mean(filled[:, k // 2 : -16].reshape(-1, 8) ** 2, axis=0)
    by_time = np.mean(mlt.inverse(filled, splits).reshape(-1, 8, k // 8) ** 2, axis=(0, 2))
    assert 0.4 < by_bin.mean() < 1.3
    assert by_bin.max() < 1.25 * by_bin.min()
    assert by_time.max() < 1.25 * by_time.min()


def test_a_network_whose_sums_could_overflow_is_refused():
    arrays = {"net.layers": 2}
    for at, shape in enumerate([(1, 256, 96), (1, 32, 256)]):
        arrays[f"net.weights{at}"] = np.full(shape, MAX_WEIGHT, np.int16)
        arrays[f"net.biases{at}"] = np.zeros(shape[:2], np.int16)
    with pytest.raises(ModelError, match="overflow"):
        read_network(Model.from_arrays(16000, arrays), "net", [96])
