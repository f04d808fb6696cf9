"""Each integration against its real library, held to `flexq.read`."""

import pickle
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from urllib.parse import unquote

import datasets
import lhotse
import numpy as np
import pytest
import soundfile
import torch
import webdataset
from lhotse.audio import backend
from lhotse.recipes import prepare_librispeech

import flexq
from flexq.integrations import datasets as flexq_datasets
from flexq.integrations import lhotse as flexq_lhotse
from flexq.integrations.torch import Crops
from flexq.integrations.webdataset import decoder, keep_dots
from flexq.metrics import snr

METHODS = ["spawn"] + ["fork"] * (sys.platform == "linux")


@pytest.fixture(autouse=True)
def usual_backend():
    yield
    backend.set_current_audio_backend("default")


def streams(corpus):
    return sorted((corpus / "coded").rglob("*.fxq"))


def loader(dataset, method, **options):
    options = {"num_workers": 2, "multiprocessing_context": method, **options}
    return torch.utils.data.DataLoader(dataset, **options)


@pytest.mark.parametrize("method", METHODS)
def test_crops_are_random_and_right(corpus, method):
    wholes = {str(path): flexq.read(path, rate=24000)[0] for path in streams(corpus)}
    batches = loader(
        Crops(corpus / "coded", 2, 24000), method, batch_size=3, persistent_workers=True
    )
    starts = []
    for batch in [*batches, *batches]:
        assert batch["samples"].shape == (3, 48000)
        for samples, length, start, path in zip(*batch.values(), strict=True):
            wanted = wholes[path][start : start + 48000]
            np.testing.assert_allclose(samples[:length], wanted, atol=2e-6)
            assert not samples[length:].any()
            starts += [int(start)] * (length == 48000).item()
    assert len(set(starts)) == len(starts) == 8


def test_a_seed_repeats_the_crops(corpus):
    crops, starts = Crops(streams(corpus), np.int64(1), 16000, mono=False), []
    for _ in range(2):
        torch.manual_seed(1)
        starts.append(crops[0]["start"])
    assert starts[0] == starts[1] != crops[0]["start"] and crops[0]["samples"].shape == (1, 16000)
    with pytest.raises(flexq.FileError, match="no streams"):
        Crops(corpus / "flac", 1, 16000)
    with pytest.raises(flexq.UsageError):
        Crops(corpus / "coded", 0, 16000)


def test_lhotses_own_recipe_runs_on_a_coded_tree(corpus, tmp_path):
    flexq_lhotse.use()
    for _ in range(2):
        view = flexq_lhotse.link_tree(corpus / "coded", tmp_path / "view", ".flac")
    manifests = prepare_librispeech(view, dataset_parts="dev-clean")["dev-clean"]
    cuts = lhotse.CutSet.from_manifests(manifests["recordings"], manifests["supervisions"])
    cuts = cuts.to_eager()
    assert len(cuts) == 6 and cuts[0].supervisions[0].text == "A TEXT"
    whole = flexq.read(streams(corpus)[0])[0]
    cut = next(cut for cut in cuts if cut.recording_id == streams(corpus)[0].stem)
    for held in cut, cut.move_to_memory():
        part = held.truncate(offset=1.5, duration=2).load_audio()
        assert np.array_equal(part, whole[None, 24000:56000])
    saved = cut.save_audio(tmp_path / "saved.wav")
    np.testing.assert_allclose(saved.load_audio()[0], whole, atol=2**-15)
    assert cut.compute_features(lhotse.Fbank()).shape == (530, 80)


@pytest.mark.parametrize("method", METHODS)
def test_an_old_manifest_reads_the_streams_that_replaced_its_files(corpus, tmp_path, method):
    shutil.copytree(corpus / "flac", tmp_path / "tree")
    recordings = lhotse.RecordingSet.from_dir(tmp_path / "tree", "*.flac")
    cuts = lhotse.CutSet.from_manifests(recordings).to_eager()
    shutil.rmtree(tmp_path / "tree")
    shutil.copytree(corpus / "coded", tmp_path / "tree")
    sampler = lhotse.dataset.SimpleCutSampler(cuts, max_cuts=1)
    dataset = lhotse.dataset.UnsupervisedWaveformDataset()
    options = {"sampler": sampler, "batch_size": None, "worker_init_fn": flexq_lhotse.use}
    batches = list(loader(dataset, method, **options))
    assert len(batches) == 6
    for batch in batches:
        path = Path(batch["cuts"][0].recording.sources[0].source).with_suffix(".fxq")
        assert np.array_equal(batch["audio"][0], flexq.read(path)[0])


def test_lhotse_gets_channels_other_audio_and_errors_as_it_expects(tmp_path, speech):
    flexq_lhotse.use()
    stereo = np.stack([speech, speech[::-1]], 1)
    flexq.write(tmp_path / "a.fxq", stereo, 16000, lossless=True)
    soundfile.write(tmp_path / "a.wav", stereo, 16000)
    ours, theirs = (lhotse.Recording.from_file(tmp_path / name) for name in ("a.fxq", "a.wav"))
    part = {"channels": 1, "offset": 2.5 / 16000, "duration": 100.5 / 16000}
    assert np.array_equal(ours.load_audio(**part), theirs.load_audio(**part))
    (tmp_path / "a.fxq").write_bytes(b"FXQ")
    with pytest.raises(backend.AudioLoadingError, match=r"a\.fxq"):
        ours.load_audio()


@pytest.mark.parametrize(("coded_rate", "rate"), [(48000, 16000), (16000, 48000)])
def test_a_stream_is_read_at_the_rate_of_its_opus_manifest(tmp_path, coded_rate, rate):
    def tone(rate):
        return np.sin(2 * np.pi * 310 * np.arange(2 * rate) / rate) / 2

    flexq_lhotse.use()
    flexq.write(tmp_path / "a.fxq", tone(coded_rate), coded_rate, lossless=True)
    source = lhotse.AudioSource("file", [0], str(tmp_path / "a.opus"))
    cut = lhotse.Recording("a", [source], rate, 2 * rate, 2.0).to_cut()
    assert cut.load_audio().shape == (1, 2 * rate)
    for held in cut, cut.move_to_memory(), cut.resample(8000):
        at, part = held.sampling_rate, held.truncate(offset=0.5, duration=0.2).load_audio()[0]
        assert snr(tone(at)[at // 2 :][: at // 5], part) > 20
    assert source.load_audio(force_opus_sampling_rate=rate).shape == (1, 2 * rate)


@pytest.mark.parametrize("format", ["original", "fxq", "fxq-lossless", "flac"])
@pytest.mark.parametrize("lossless", [False, True])
def test_shar_takes_streams_and_gives_them_back(tmp_path, speech, format, lossless):
    flexq_lhotse.use(snr=30)
    flexq_lhotse.use()
    flexq.write(tmp_path / "a.fxq", speech[:32000], 16000, lossless=lossless)
    cuts = lhotse.CutSet([lhotse.Recording.from_file(tmp_path / "a.fxq").to_cut()])
    for folder in tmp_path / "first", tmp_path / "again":
        folder.mkdir()
        before = cuts[0].load_audio()[0]
        cuts.to_shar(folder, fields={"recording": format})
        cuts = lhotse.CutSet.from_shar(in_dir=folder).to_eager()
        cuts[0].custom = None  # lhotse notes a Path there, which it cannot write again
        is_lossy = format == "fxq" or (format == "original" and not lossless)
        found = snr(before, cuts[0].load_audio()[0])
        assert 30 <= found < 32 if is_lossy else found > 60
        assert cuts[0].recording.sources[0].source.startswith(b"FXQ") == (format != "flac")


def test_lhotse_saves_streams_by_name_and_by_format(tmp_path, speech):
    flexq_lhotse.use(bitrate=24)
    stereo = np.stack([speech, speech[::-1]], 1)
    soundfile.write(tmp_path / "a.wav", stereo, 16000)
    cut = lhotse.Recording.from_file(tmp_path / "a.wav").to_cut()
    named = cut.save_audio(tmp_path / "b.fxq")
    (other,) = lhotse.CutSet([cut]).save_audios(tmp_path / "all", format="fxq")
    assert np.array_equal(named.load_audio(), other.load_audio())
    assert snr(stereo, named.load_audio().T) > 5
    assert flexq.info(tmp_path / "b.fxq").bitrate == pytest.approx(24, rel=0.03)


def test_names_with_dots_are_samples_of_their_own(corpus, tmp_path):
    names = ["./v1.0/call.2024.05", "./v1.0/call.2024.06", "100%2E"]
    with tarfile.open(tmp_path / "0.tar", "w") as shard:
        for name in names:
            shard.add(streams(corpus)[0], f"{name}.fxq")
    shard = webdataset.WebDataset(
        str(tmp_path / "0.tar"), shardshuffle=False, rename_files=keep_dots
    )
    samples = list(shard.decode(decoder()))
    assert [unquote(sample["__key__"]) for sample in samples] == names
    assert all(sample["fxq"][1] == 16000 for sample in samples)


def test_a_tensor_format_never_gives_raw_bytes(corpus, tmp_path):
    table = flexq_datasets.from_streams(corpus / "coded", cache_dir=str(tmp_path))
    rows = flexq_datasets.decoded(table, rate=np.int64(8000), dtype=np.float32)
    wanted = flexq.read(streams(corpus)[1], rate=8000)[0]
    for each in (
        rows.shuffle().sort("path").select([1]),
        datasets.concatenate_datasets([rows.take(0), rows.skip(1)]),
        pickle.loads(pickle.dumps(rows)).skip(1),
        flexq_datasets.decoded(datasets.DatasetDict(train=table), rate=8000)["train"].skip(1),
    ):
        assert torch.equal(each.with_format("torch")[0]["audio"]["array"], torch.tensor(wanted))
    assert isinstance(table[0]["audio"], bytes)

    def counted(row):
        row["frames"] = len(row["audio"]["array"])
        return row

    row = rows.select([1]).map(counted)[0]
    assert row["frames"] == len(wanted) and np.array_equal(row["audio"]["array"], wanted)


def test_webdataset_decodes_a_shard(corpus, tmp_path):
    with tarfile.open(tmp_path / "0.tar", "w") as shard:
        for path in streams(corpus):
            shard.add(path, path.name)
            shard.add(next(path.parent.glob("*.txt")), path.stem + ".txt")
    dataset = webdataset.WebDataset(str(tmp_path / "0.tar"), shardshuffle=False)
    dataset = pickle.loads(pickle.dumps(dataset.decode(decoder(rate=8000))))
    for sample, path in zip(dataset, streams(corpus), strict=True):
        assert np.array_equal(sample["fxq"][0], flexq.read(path, rate=8000)[0])
        assert sample["fxq"][1] == 8000 and "A TEXT" in sample["txt"]


def test_datasets_hold_streams_and_decode_them_as_they_are_read(corpus, tmp_path):
    cache = {"cache_dir": str(tmp_path / "cache")}
    table = flexq_datasets.from_streams(corpus / "coded", **cache)
    table.to_parquet(tmp_path / "a.parquet")
    streamed = datasets.IterableDataset.from_parquet(str(tmp_path / "a.parquet"))
    for dataset in table, streamed, table.to_iterable_dataset():
        rows = flexq_datasets.decoded(dataset, rate=8000)
        for row, path in zip(rows, streams(corpus), strict=True):
            assert np.array_equal(row["audio"]["array"], flexq.read(path, rate=8000)[0])
            assert row["audio"]["sampling_rate"] == 8000
    assert flexq_datasets.decoded(table)["duration"][0] == flexq.info(streams(corpus)[0]).duration

    for seconds in 1, 2:
        flexq.write(tmp_path / "a.fxq", np.zeros(8000 * seconds), 8000, force=True)
        assert flexq_datasets.from_streams(tmp_path / "a.fxq", **cache)[0]["duration"] == seconds
    (tmp_path / "a.fxq").write_bytes(b"FXQ")
    with pytest.raises(flexq.StreamError, match=r"a\.fxq"):
        flexq_datasets.from_streams(tmp_path / "a.fxq", **cache)


def test_the_examples_of_the_docs_run(corpus, tmp_path):
    shutil.copytree(corpus / "flac", tmp_path / "LibriSpeech")
    page = (Path(__file__).parents[2] / "docs" / "loaders.md").read_text()
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL)
    programs = {"sh": ["bash", "-e", "-c"], "python": [sys.executable, "example.py"]}
    for language, code in blocks:
        if not code.startswith(("pip ", "python -m benchmarks")):
            (tmp_path / "example.py").write_text(code)
            path = f"PATH={Path(sys.executable).parent}:/usr/bin:/bin"
            home = f"HF_HOME={tmp_path / 'hf'}"
            subprocess.run(["env", path, home, *programs[language], code], cwd=tmp_path, check=True)
    assert len(blocks) >= 5
