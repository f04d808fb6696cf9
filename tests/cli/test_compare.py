"""`flexq compare`: on long files, below hearing, and with streams on either side."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import flexq
from flexq import metrics
from flexq.tally import Energies, WorstBand, WorstSecond


def report(run, *arguments):
    return json.loads(run("compare", *arguments, "--json", "--no-scores").stdout)


@given(st.integers(1, 7000), st.integers(1, 3), st.sampled_from([2**15, 2**23, 10**9]), st.data())
def test_parts_give_the_figures_of_the_whole(length, seconds, grid, data):
    rng = np.random.default_rng(length)
    clean = 0.5 + rng.normal(0, 0.01, (length, 2))
    pair = np.rint(np.array([clean, clean + rng.normal(0, 2e-5, clean.shape)]) * 2**15) / 2**15
    pair[1, data.draw(st.integers(0, length - 1)), 1] += 1 / grid  # which may leave the grid late
    cuts = range(1000 * seconds, length - 999, 1000 * seconds)
    tallies = energies, second, band = Energies(), WorstSecond(1000), WorstBand(1000)
    for part in np.split(pair, cuts, axis=1):
        for tally in tallies:
            tally.push(part)
    assert energies.channel_snrs() == pytest.approx(metrics.channel_snrs(*pair))
    assert second.finish() == pytest.approx(metrics.worst_second(*pair, 1000))
    assert band.finish() == pytest.approx(metrics.worst_band(*pair, 1000))


def test_memory_does_not_grow_with_the_length(run, monkeypatch):
    monkeypatch.setattr(metrics, "perceptual_scores", lambda *_: {"pesq": 3.25})
    noise, peaks = np.random.default_rng(0).normal(0, 0.1, (2, 1200 * 2000)), []
    for seconds in 1, 150, 1200:  # the first loads the modules
        for name, samples in zip("ab", noise, strict=True):
            soundfile.write(f"{name}.wav", samples[: seconds * 2000], 2000)
        tracemalloc.start()
        result = json.loads(run("compare", "a.wav", "b.wav", "--json").stdout)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert (result["duration"], result["scores"]) == (seconds, {"pesq": 3.25})
    assert peaks[2] < 1.2 * peaks[1]


def test_bands_below_hearing_count_only_for_a_band_snr(run):
    time = np.arange(32000) / 16000
    clean = np.random.default_rng(0).normal(0, 0.01, 32000)
    swell = clean + 0.01 * np.sin(2 * np.pi * 4 * time) * np.hanning(32000)
    soundfile.write("a.wav", clean, 16000)
    soundfile.write("b.wav", swell, 16000)
    run("encode", "b.wav", "--band-snr", 30)
    assert report(run, "a.wav", "b.wav")["worst_band"]["low"] >= 20
    assert report(run, "a.wav", "b.fxq")["worst_band"]["high"] < 20


def test_either_side_may_be_streams_or_folders_of_them(run, speech):
    for folder, options in ("masters", {"lossless": True}), ("small", {"snr": 20, "mode": "ce"}):
        Path(folder).mkdir()
        flexq.write(f"{folder}/a.fxq", speech, 16000, **options)
    alone = report(run, "masters/a.fxq", "small/a.fxq")
    assert report(run, "masters", "small")["files"] == [alone]
    assert 20 <= alone["snr"] == report(run, "a.wav", "small/a.fxq")["snr"]
    assert report(run, "masters/a.fxq", "a.wav")["exact"]


def test_a_long_file_that_ends_early_is_refused(run):
    for name, seconds in ("a.wav", 200), ("b.wav", 90):
        soundfile.write(name, np.zeros(seconds * 1000), 1000)
    message = run("compare", "a.wav", "b.wav", "--no-scores", status=1).stderr
    assert "a.wav has 200000 frames" in message and "b.wav has 90000 frames" in message
