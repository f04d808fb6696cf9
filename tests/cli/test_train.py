"""`flexq train` takes streams, holds audio back, and says whether it paid."""

import re
import shlex
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import flexq
from flexq.training.corpus import Corpus, pieces

RATE = 16000


def hum(seed, seconds=2):
    """Noise in one narrow band, which a dictionary of long frames describes well."""
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(seconds * RATE))
    return 0.3 * np.fft.irfft(spectrum * (np.arange(len(spectrum)) // seconds % 400 < 12))


def rates(output):
    return {
        (name, mode): float(kbps)
        for name, mode, kbps in re.findall(r"(\S+) +mode (\w+) +(\S+) kb/s", output)
    }


def test_a_dictionary_for_speech_does_not_pay_and_the_advice_runs(run):
    said = run("train", "a.wav", "-o", "own.fxm", "--patterns", 4, "--quiet")
    found = rates(said.stdout)
    assert said.stderr == "" and "Training did not pay" in said.stdout
    assert found["built-in", "vbr"] < found["built-in", "ce"] < found["own.fxm", "ce"]
    (held,) = Corpus("a.wav").split(0)[1]
    size = len(flexq.encode(held, RATE, snr=25, model="own.fxm"))
    assert found["own.fxm", "ce"] == pytest.approx(size / 125 / (len(held) / RATE), abs=0.01)
    advice = shlex.split(said.stdout.splitlines()[-1].partition(": flexq ")[2])
    assert "--model" not in advice
    run(*advice)


def test_a_dictionary_that_pays_is_advised(run):
    Path("my hum").mkdir()
    for seed in range(6):
        flexq.write(f"my hum/{seed}.fxq", hum(seed).astype(np.float32), RATE, lossless=True)
    said = run("train", "my hum", "-o", "own.fxm", "--patterns", 1, "--frame", 2048).stdout
    assert "on 2.0 s" in said and "Training paid" in said
    assert said.endswith("flexq encode 'my hum' -o coded/ --snr 25 --model own.fxm --mode ce\n")


@pytest.mark.parametrize("files", [1, 11, 16])
def test_what_is_held_back_is_not_trained_on(files):
    Path("in").mkdir()
    for number in range(files):
        counts = (number * 50_000 + np.arange(50_000)) / 2**20
        soundfile.write(f"in/{number}.wav", counts, RATE, "FLOAT")
    rest, held = Corpus("in").split(0)
    trained = [piece for path in rest.paths for piece in pieces(path, RATE, 999, rest.gaps)]
    assert len(held) == {1: 1, 11: 11, 16: 3}[files]
    assert np.array_equal(
        np.sort(np.concatenate(held + trained)[:, 0]) * 2**20, np.arange(files * 50_000)
    )


def test_streams_train_as_their_originals_do_and_count_once(run):
    run("encode", "a.wav", "--lossless")
    hashes = {flexq.train(corpus, patterns=2).hash for corpus in ("a.wav", ["a.fxq"], ".")}
    assert len(hashes) == 1
    assert "ends in .fxm" in run("train", ".", "-o", "a.fxq", "--force", status=2).stderr


def test_a_corpus_that_cannot_spare_any_is_still_trained_on(run):
    said = run("train", "a.wav", "-o", "own.fxm", "--frame", 1024, "--patterns", 75).stdout
    assert "was not measured" in said and Path("own.fxm").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no signals to send")
def test_networks_show_progress_at_once_and_stop_with_one_line(start):
    process = start("train", "a.wav", "-o", "own.fxm", "--patterns", 2, "--networks")
    assert any(line.startswith(b"networks:   0%") for line in process.stderr)
    process.send_signal(signal.SIGINT)
    lines = [line for line in process.stderr if not line.startswith(b"networks")]
    assert process.wait() == 1 and len(lines) == 1 and lines[0].startswith(b"flexq: stopped")
    assert [path.name for path in Path().iterdir()] == ["a.wav"]
