import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

import flexq
from flexq.codec.model.dictionary import Dictionary
from flexq.errors import AudioError, FileError, UsageError
from flexq.training import dictionary
from flexq.training.corpus import Corpus, pieces


@pytest.fixture(scope="module")
def timit(tmp_path_factory, speech):
    """Nested folders of NIST SPHERE files named .WAV, with transcripts beside them."""
    root = tmp_path_factory.mktemp("TIMIT")
    for at, part in enumerate(np.array_split(speech, 4)):
        folder = root / f"DR{at % 2}" / f"SPEAKER{at}"
        folder.mkdir(parents=True)
        soundfile.write(folder / "SA1.WAV", part, 16_000, "PCM_16", format="NIST")
        (folder / "SA1.TXT").write_text("0 46797 She had your dark suit")
    return root


def patterns(model):
    return Dictionary.from_model(model).patterns


def test_a_timit_tree_is_walked_and_resampled(timit, speech):
    assert Corpus(timit).rate == 16_000
    corpus = Corpus(timit, 8000)
    assert [path.parent.name[-1] for path in corpus.paths] == list("0213")
    whole = corpus.read(corpus.paths[0])
    expected = soxr.resample(np.array_split(speech, 4)[0], 16_000, 8000)
    assert whole[:, 0] == pytest.approx(expected, abs=1e-5)
    parts = list(pieces(corpus.paths[0], 8000, 3000))
    assert {len(part) for part in parts[:-1]} == {3000}
    assert np.array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize("criterion", ["ml", "cr-mdl", "mdi"])
def test_a_trained_model_codes_better_than_one_pattern(timit, speech, criterion):
    def snr(size):
        model = flexq.train(timit, patterns=size, criterion=criterion)
        data = flexq.encode(speech, 16_000, bitrate=32, mode="cr", model=model, criterion=criterion)
        error = flexq.decode(data, model=model)[0] - speech
        return 10 * np.log10(speech.var() / np.square(error).mean())

    assert snr(16) > snr(1) + 1


def test_training_is_seeded_saved_and_reports_progress(timit, tmp_path):
    calls = []
    path = tmp_path / "own.fxm"
    model = flexq.train(
        timit, path, rate=8000, patterns=8, frame=64, progress=lambda *c: calls.append(c)
    )
    assert path.read_bytes() == model.data and model.rate == 8000
    assert patterns(model).shape == (8, 64)
    assert all(done == total for done, total in {c[0]: c[1:] for c in calls}.values()) and calls
    again, other = (flexq.train(timit, rate=8000, patterns=8, frame=64, seed=s) for s in (0, 1))
    assert again.hash == model.hash != other.hash


def test_levels_silence_and_channels_do_not_matter(tmp_path, speech):
    recordings = {"plain": speech, "odd": np.stack([speech / 4096, 0 * speech], 1)}
    for name, samples in recordings.items():
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "a.wav", samples, 16_000, "FLOAT")
    soundfile.write(tmp_path / "odd" / "empty.wav", np.zeros(0), 16_000)
    plain, odd = (flexq.train(tmp_path / n, patterns=4, criterion="cr-mdl") for n in recordings)
    assert plain.hash == odd.hash


def test_memory_does_not_grow_with_the_corpus(tmp_path, speech, monkeypatch):
    monkeypatch.setattr(dictionary, "_SAMPLE_VALUES", 1 << 16)
    flexq.train(write_copies(tmp_path / "warm", speech, 1), patterns=2)
    peaks = []
    for copies in 12, 48:
        folder = write_copies(tmp_path / str(copies), speech, copies)
        tracemalloc.start()
        flexq.train(folder, patterns=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def write_copies(folder, samples, copies):
    folder.mkdir()
    soundfile.write(folder / "long.wav", np.tile(samples, copies), 16_000)
    return folder


def test_a_weighted_sample_keeps_the_sum_that_cr_mdl_weighs(timit):
    paths = Corpus(timit).paths
    everything = np.concatenate(list(dictionary.spectra(paths, 16_000, 128)))
    sample = dictionary._draw(100, True, 0, lambda _: [everything], 128, paths)
    assert len(sample) == 100 < len(everything) / 4
    total = dictionary._weights(everything).sum()
    assert dictionary._weights(sample).sum() == pytest.approx(total, rel=0.15)


def test_a_dask_cluster_gives_the_same_model(timit, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(dictionary, "_SHARD_BYTES", 1)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, processes=False, **options) as cluster:
        remote = flexq.train(timit, patterns=8, scheduler=cluster.scheduler_address)
    assert np.abs(patterns(remote) - patterns(flexq.train(timit, patterns=8))).max() <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"patterns": 0},
        {"patterns": 513},
        {"shape": 2.5},
        {"frame": 127},
        {"rate": 10},
        {"seed": -1},
        {"criterion": "closed-loop"},
    ],
)
def test_bad_options_are_usage_errors(timit, options):
    with pytest.raises(UsageError):
        flexq.train(timit, **options)


def test_bad_corpora_and_targets_are_named(timit, tmp_path):
    with pytest.raises(FileError, match="no audio files"):
        flexq.train(tmp_path)
    soundfile.write(tmp_path / "quiet.wav", np.zeros(16_000), 16_000)
    with pytest.raises(AudioError, match="too few"):
        flexq.train(tmp_path)
    soundfile.write(tmp_path / "nan.wav", np.full(9, np.nan), 16_000, "FLOAT")
    with pytest.raises(AudioError, match=r"nan\.wav"):
        flexq.train(tmp_path)
    with pytest.raises(FileError, match="already exists"):
        flexq.train(timit, tmp_path / "quiet.wav")
    with pytest.raises(FileError, match="does not exist"):
        flexq.train(timit, tmp_path / "missing" / "own.fxm")
