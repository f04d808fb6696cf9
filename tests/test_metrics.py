import importlib.util
import subprocess
import sys

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from flexq import metrics
from flexq.errors import AudioError, FlexqError

RATE = 16000

needs_extra = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("pesq", "pystoi", "visqol"))),
    reason="needs the metrics extra",
)


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def syllables(seconds):
    """A buzz with a moving pitch in bursts of 0.3 s, which the metrics take for speech."""
    time = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(140 + 30 * np.sin(5 * time)) / RATE
    buzz = sum(np.sin(k * phase) / k for k in range(1, 40))
    return 0.1 * buzz * np.maximum(np.sin(2 * np.pi * time / 0.6), 0)


@settings(deadline=None, derandomize=True)
@given(st.floats(-10, 60), st.floats(-0.5, 0.5))
def test_snr_is_the_level_of_the_error_whatever_the_offset(decibels, offset):
    signal, error = (0.1 * (x - x.mean()) / x.std() for x in noise((2, 1000)))
    coded = signal + offset + error * 10 ** (-decibels / 20)
    assert metrics.snr(signal + offset, coded) == pytest.approx(decibels, abs=0.01)


def test_an_error_in_the_mean_is_noise():
    square = np.tile([0.5, -0.5], 100)
    assert metrics.snr(square, square + 0.05) == pytest.approx(20, abs=1e-4)


def test_channels_have_their_own_means_and_ratios():
    original = np.tile([[0.75, -0.2], [0.25, -0.3]], (100, 1))
    coded = original + 0.025
    assert metrics.channel_snrs(original, coded) == pytest.approx([20, 6.0206], abs=1e-3)
    assert metrics.snr(original, coded) == pytest.approx(10 * np.log10(52), abs=1e-3)


def test_integers_are_scaled_by_their_type():
    pcm = (3000 * noise(100)).astype(np.int16)
    assert metrics.snr(pcm, pcm / 32768) == np.inf


@pytest.mark.filterwarnings("error")
def test_snr_without_signal():
    assert metrics.snr(np.zeros(0), np.zeros(0)) == np.inf
    assert metrics.snr(np.zeros(9), np.zeros(9)) == np.inf
    assert metrics.snr(np.zeros(9), np.full(9, 0.1)) == -np.inf


@pytest.mark.parametrize("shape", [(99,), (100, 2)])
def test_different_shapes_are_refused(shape):
    with pytest.raises(AudioError, match="shapes"):
        metrics.snr(np.ones(100), np.ones(shape))
    with pytest.raises(AudioError, match="shapes"):
        metrics.perceptual_scores(np.ones(100), np.ones(shape), RATE)


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    with pytest.raises(FlexqError, match=r"flexq\[metrics\]"):
        metrics.perceptual_scores(syllables(1), syllables(1), RATE)


@needs_extra
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (16000, 1), (44100, 2)])
def test_every_score_falls_as_noise_rises(rate, channels):
    original = np.tile(soxr.resample(syllables(2.5), RATE, rate)[:, None], channels)
    clean, noisy = (
        metrics.perceptual_scores(original, original + level * noise(original.shape), rate)
        for level in (1e-5, 0.05)
    )
    assert list(clean) == ["pesq", "visqol", "stoi"]
    assert all(clean[name] > noisy[name] + 0.05 for name in clean)


@needs_extra
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "audio", [np.zeros(0), np.zeros(2 * RATE), syllables(0.001), syllables(0.1)]
)
def test_audio_too_short_or_silent_has_no_scores(audio):
    assert metrics.perceptual_scores(audio, audio, RATE) == {}


@needs_extra
def test_pesq_takes_more_utterances_than_its_table_holds():
    original = syllables(42)
    assert metrics.pesq(original, original, RATE) == pytest.approx(4.64, abs=0.01)


@needs_extra
def test_scoring_prints_nothing(tmp_path):
    np.save(tmp_path / "x.npy", syllables(2))
    code = (
        "import numpy, flexq.metrics; x = numpy.load('x.npy');"
        "assert len(flexq.metrics.perceptual_scores(x, numpy.roll(x, 9000), 16000)) == 3"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_the_worst_band_and_second_show_what_the_snr_hides():
    time = np.arange(3 * 16000) / 16000
    hum = 0.5 * np.sin(2 * np.pi * 50 * time)
    call = 1e-3 * np.sin(2 * np.pi * 4000 * time) * np.exp(-(((time - 1.5) / 0.03) ** 2))
    original, erased = np.column_stack([hum, hum + call]), np.column_stack([hum, hum])
    assert metrics.snr(original, erased) > 60
    band, second = (f(original, erased, 16000) for f in (metrics.worst_band, metrics.worst_second))
    assert band.snr == pytest.approx(0, abs=0.1) and band.channel == second.channel == 1
    assert band.start < 1.6 and band.end > 1.4 and band.low < 4000 < band.high < 1.26 * band.low
    assert (second.start, second.end) == (1, 2)
    assert second.snr == pytest.approx(metrics.snr(original[16000:32000, 1], hum[16000:32000]))
    assert metrics.worst_band(hum, hum, 16000) is metrics.worst_second(hum, hum, 16000) is None
