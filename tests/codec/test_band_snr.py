"""Mode `band`, measured by tiles that are written again here from docs/choosing.md."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from signals import odd_signals

import flexq


def worst_excess(original, decoded, rate, snr, step, moved=0.0):
    """The largest ratio of a tile's error to what the guarantee allows it, in bands so `moved`."""
    hop = rate // 8
    window = np.sin(np.pi * (np.arange(4 * hop) + 0.5) / (4 * hop)) ** 2
    hertz = np.fft.rfftfreq(4 * hop, 1 / rate)
    bands = np.unique(
        np.floor(3 * np.log2(np.maximum(hertz, 0.1) / 1000) + 0.5 + moved), return_inverse=True
    )[1]
    bins, worst = np.bincount(bands), 0
    pair = np.array([original, decoded], np.float64).reshape(2, len(original), -1)
    for clean, coded in np.pad(pair, [(0, 0), (4 * hop, 5 * hop), (0, 0)]).transpose(2, 0, 1):
        for start in range(hop, len(original) + 4 * hop, hop):
            sound, error = (
                np.bincount(bands, np.abs(np.fft.rfft(x[start : start + 4 * hop] * window)) ** 2)
                for x in (clean, coded - clean)
            )
            finest = max(step, 2**-20 * np.abs(clean[start - hop : start + 5 * hop]).max())
            floor = (2 * bins + 32) * finest**2 / 12 * np.sum(window**2)
            allowed = np.maximum(sound / 10 ** (snr / 10), floor)
            worst = max(worst, (error / np.maximum(allowed, 1e-300)).max())
    return worst


def coded(samples, rate, snr, sample_format="int16"):
    """The bits a sample and the decoded audio, once the guarantee has been checked."""
    step = 2.0 ** (1 - int(sample_format[3:])) if sample_format.startswith("int") else 0
    if step:
        samples = np.clip(np.rint(samples / step) * step, -1, 1 - step)
    samples = samples.astype(np.float32) if sample_format == "float32" else samples
    data = flexq.encode(samples, rate, band_snr=snr, sample_format=sample_format)
    decoded = flexq.decode(data)[0].reshape(samples.shape)
    assert worst_excess(samples, decoded, rate, snr, step) <= 1
    return 8 * len(data) / samples.size, decoded


@pytest.mark.parametrize("sample_format", ["int16", "float32"])
@pytest.mark.parametrize("name", odd_signals(9))
def test_odd_signals_keep_the_guarantee(name, sample_format):
    samples = np.clip(odd_signals(36000)[name], -1, 0.99997)
    samples = np.rint(samples * 32768) / 32768 if sample_format == "int16" else samples
    exact = flexq.encode(samples, 16000, lossless=True, sample_format=sample_format)
    assert coded(samples, 16000, 20, sample_format)[0] * len(samples) / 8 < 1.01 * len(exact) + 20


@settings(max_examples=60)
@given(
    st.sampled_from([1000, 1003, 2205]),
    st.sampled_from([0.001, 0.1, 1.99, 2, 2.01, 2.4, 2.6, 4.3]),
    st.sampled_from([0.5, 10, 20, 45, 120]),
    st.sampled_from(["int16", "int24", "int32", "float32", "float64"]),
    st.integers(0, 999),
)
def test_any_mix_of_levels_keeps_the_guarantee(rate, seconds, snr, sample_format, seed):
    rng = np.random.default_rng(seed)
    length = round(rate * seconds)
    samples = np.zeros((length, 2)) + rng.choice([0, 0.4])
    for _ in range(6):
        part = samples[rng.integers(length) :, rng.integers(2)][: rng.integers(1, 3 * rate)]
        colour = signal.butter(4, rng.uniform(0.02, 0.9), rng.choice(["low", "high"]), output="sos")
        part += signal.sosfilt(colour, rng.normal(size=len(part))) * 10 ** rng.uniform(-5, 0.3)
    coded(samples, rate, snr, sample_format)


@pytest.mark.parametrize(("snr", "most"), [(10, 2.1), (20, 3.8)])
def test_noise_takes_little_more_than_theory_allows(snr, most):
    noise = np.random.default_rng(0).normal(size=4 * 32000) * 0.01
    assert snr / 6.03 < coded(noise, 32000, snr)[0] < most


def test_it_is_never_much_larger_than_lossless(speech):
    exact = 8 * len(flexq.encode(speech, 16000, lossless=True, sample_format="int16")) / len(speech)
    assert coded(speech, 16000, 90)[0] < 1.005 * exact


@pytest.mark.parametrize(("rate", "seconds", "pitch"), [(48000, 4, 6000), (384000, 1.5, 50000)])
def test_a_matched_filter_finds_the_chirps_under_rumble_beside_a_bang(rate, seconds, pitch):
    rng, length = np.random.default_rng(1), int(rate * seconds)
    rumble = signal.sosfilt(
        signal.butter(4, [20, 120], "band", fs=rate, output="sos"), rng.normal(size=length)
    )
    scene = 0.1 * rumble / rumble.std() + 5e-4 * rng.normal(size=length)
    scene[rate // 4 : 3 * rate // 4] += 0.5 * rng.normal(size=rate // 2)
    time = np.arange(2000) / rate
    chirp = signal.chirp(time, pitch, time[-1], 1.5 * pitch) * signal.windows.hann(len(time))
    chirp /= np.linalg.norm(chirp)
    places = np.linspace(0.82 * rate, length - 3000, 8).astype(int)
    for place in places:
        scene[place : place + len(chirp)] += (
            10 * 5e-4 * chirp
        )  # 10 deviations of the filter's noise

    def found(samples):
        scores = signal.correlate(samples, chirp, "valid")[int(0.8 * rate) :]
        peaks, _ = signal.find_peaks(scores, 6 * np.median(np.abs(scores)) / 0.6745, distance=2000)
        return (peaks + int(0.8 * rate)) // 10

    bits, decoded = coded(scene, rate, 10)
    assert len(found(scene)) == len(found(decoded)) == len(places)
    assert np.abs(found(scene) - found(decoded)).max() <= 1 and bits < 3


def test_the_error_follows_the_background_under_a_call():
    hiss = np.random.default_rng(0).normal(size=64000) * 1e-3
    scene = hiss.copy()
    scene[20000:22000] += 0.1 * signal.chirp(np.arange(2000), 0.2, 2000, 0.3) * np.hanning(2000)
    error = coded(scene, 16000, 10)[1] - scene
    assert error[20000:22000].std() < 0.6 * hiss.std()


@pytest.mark.parametrize("pitch", [1850, 4200])
def test_a_loud_call_does_not_bury_the_rest_of_its_band(pitch):
    scene = np.random.default_rng(0).normal(size=66000) * 1e-3
    scene[9000:50000] += (
        0.2 * np.sin(2 * np.pi * pitch / 22000 * np.arange(41000)) * np.hanning(41000)
    )
    scene = np.rint(scene * 32768) / 32768
    bits, decoded = coded(scene, 22000, 10)
    assert worst_excess(scene, decoded, 22000, 7, 2**-15, moved=0.5) <= 1 and bits < 2.2


def test_digital_silence_stays_silent(speech):
    padded = np.concatenate([np.zeros(20000), speech[:30000], np.zeros(40000)])
    decoded = coded(padded, 16000, 10)[1]
    assert not decoded[:18000].any() and not decoded[52000:].any()


def test_bytes_depend_on_neither_chunks_nor_threads(speech):
    encoder = flexq.Encoder(4000, band_snr=12.5, jobs=3)
    data = b"".join(map(encoder.push, np.array_split(speech, 11))) + encoder.finish()
    assert data == flexq.encode(speech, 4000, band_snr=12.5)
    assert flexq.info(io.BytesIO(data)).band_snr == 12.5
    part, _ = flexq.read(io.BytesIO(data), start=3, duration=4)
    assert np.array_equal(part, flexq.decode(data)[0][12000:28000])
