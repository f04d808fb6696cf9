import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import soundfile
from signals import RATE, sweep

import flexq
from flexq.bitstream import range_coder as rc
from flexq.codec.learned import context, envelope, restoration
from flexq.codec.learned.part import EAR, Part
from flexq.codec.model.choice import built_in
from flexq.codec.schemes.ear import Ear
from flexq.codec.transform import mlt
from flexq.training.networks import (
    examples,
    grouping,
    likelihood,
    mlp,
    restoration_examples,
    restoring,
    schedule,
)

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.mark.parametrize("name", ["speech16-v2", "music48-v2"])
def test_the_trained_networks_and_the_exact_ones_agree(speech, name):
    model = built_in(name)
    part = model.cached(Part, EAR, RATE)
    ear = Ear(part)
    splits = np.random.default_rng(0).integers(0, 3, 96).astype(np.int8)
    signal = speech[: 96 * ear.frame_length] / speech.std()
    block = ear.analyse_frames(mlt.transform(signal, ear.frame_length, splits), splits)

    encoder = rc.encoder(0)
    rows = np.empty((block.measured.size, envelope.INPUTS[bool(ear.pitch)] + 17), np.int16)
    quantized = examples.tapped(ear, envelope=rows).quantize(block, -1000)
    grid = quantized.grid
    envelope.write(encoder, quantized.symbols, part.tables)
    bits = jax.jit(likelihood.envelope_bits)(mlp.from_arrays("ear.envelope", model.arrays), rows)
    assert bits.sum() == pytest.approx(rc.bits_used(encoder), rel=0.005)

    encoder, rows = rc.encoder(0), examples.blank_groups(quantized.indices)
    stage = ear.context._replace(examples=rows)
    values = context.code(encoder, False, quantized.indices, splits, ear.edges, grid, stage)
    rows, weights = examples.used(rows), grouping.from_arrays("ear", model.arrays)
    assert set(rows[:, -1]) == set(range(6))
    set_bits = jax.jit(grouping.bits, static_argnums=2)  # or each operation is compiled alone
    bits = sum(np.sum(set_bits(weights, rows[rows[:, -1] == s], s)) for s in range(6))
    assert bits == pytest.approx(rc.bits_used(encoder), rel=0.01)
    if ear.restorer is None:
        return

    exact = restoration.restore(values, splits, ear.edges, grid, ear.restoration, 0)
    arrays = (block.spectra, values, splits, grid)
    rng = np.random.default_rng(0)
    whole = restoration_examples.lay_out(ear.restoration, ear.edges, *arrays, 1.0, rng)
    whole = whole._replace(signs=np.where(exact < 0, -1, 1))
    batch = restoring.Excerpts(*(array[None] for array in whole))
    twin = restoring.restore(mlp.from_arrays("ear.restoration", model.arrays), batch)[0]
    assert np.sum((twin - exact) ** 2) < 0.01 * np.sum((exact - values * whole.steps) ** 2)


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(schedule, "ADAPTING_ROUNDS", 2)
    monkeypatch.setattr(schedule, "ROUND_SAMPLES", 400_000)
    monkeypatch.setattr(schedule, "_TEXTURED", (25_000, 1))


def whistles(seed):
    rng = np.random.default_rng(seed)
    notes = [np.hanning(2000) * sweep(2000, 8000, *rng.uniform(2500, 3000, 2)) for _ in range(30)]
    return (0.2 * np.concatenate(notes) + 1e-4 * rng.standard_normal(60000)).astype(np.float32)


@pytest.mark.slow
def test_training_saves_bits_and_resumes_from_its_checkpoint(tmp_path, brief):
    corpus, path = tmp_path / "corpus", tmp_path / "whistles.fxm"
    corpus.mkdir()
    soundfile.write(corpus / "a.wav", whistles(0), 8000)
    seen = []

    def interrupt(stage, done, total):
        if stage == "networks" and done:
            seen.append(done)
            if seen == [1, 2, 3]:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        flexq.train(corpus, path, patterns=2, networks=True, progress=interrupt)
    assert not path.exists()
    with pytest.raises(flexq.FileError, match="other audio or settings"):
        flexq.train(corpus, path, patterns=2, networks=True, seed=1)
    model = flexq.train(corpus, path, patterns=2, networks=True, progress=interrupt)
    assert seen == [1, 2, 3, 4, 5, 6]
    assert {file.name for file in tmp_path.iterdir()} == {"corpus", "whistles.fxm"}

    clip = whistles(1)
    own = flexq.encode(clip, 8000, snr=30, model=model)
    assert len(own) < 0.97 * len(flexq.encode(clip, 8000, snr=30))
    for mode in "vbr", "cbr", "ce", "cr":
        decoded, _ = flexq.decode(flexq.encode(clip, 8000, mode=mode, model=model), model=model)
        assert np.sum((decoded - clip) ** 2) < 0.1 * np.sum(clip**2)


def test_a_frame_that_networks_cannot_take_is_refused():
    with pytest.raises(flexq.UsageError, match="frames of 64 to 1600"):
        flexq.train(SAMPLES, patterns=1, frame=2048, networks=True)


def test_coding_never_imports_the_autodiff_library():
    script = (
        "import sys, numpy, flexq;"
        "flexq.decode(flexq.encode(numpy.ones(999, 'f'), 16000));"
        "sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
