"""What users stored with release 0.1.0 still opens, through public names alone."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import flexq

FOLDER = Path(__file__).parent / "vectors" / "release-0.1.0"
VARIANTS = ["default", "rate", "snr", "cbr", "ce", "cr"]
STREAMS = [f"{kind}-{name}" for kind in ("stereo", "own") for name in VARIANTS] + ["wide-default"]
ESTIMATORS = ["source", "ggsmm", "gauss-full", "gauss-diagonal", "gauss-lags"]


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_decodes_whole_and_in_part(name):
    path = FOLDER / f"{name}.fxq"
    samples, rate = flexq.read(path)
    with np.load(FOLDER / "audio.npz") as audio:
        assert np.abs(np.rint(samples[::13] * 32768) - audio[name]).max() <= 1
    assert len(samples) == 4.5 * rate
    assert np.array_equal(flexq.read(path, start=3, duration=1)[0], samples[3 * rate : 4 * rate])
    assert flexq.verify(path) == []


def test_tags_and_chunks_come_back():
    about = flexq.info(FOLDER / "stereo-rate.fxq")
    assert (about.format, about.channels, about.channel_mask) == (1, 2, 3)
    assert about.tags == {"title": "Été 夏", "artist": "A"}
    decoder = flexq.Decoder()
    decoder.finish((FOLDER / "stereo-rate.fxq").read_bytes())
    assert decoder.header.metadata.chunks == ((b"bext", bytes(range(256))),)


def test_a_stream_without_its_header_is_salvaged(tmp_path):
    data = (FOLDER / "stereo-cbr.fxq").read_bytes()
    (tmp_path / "a.fxq").write_bytes(bytes(20) + data[20:])
    assert np.array_equal(flexq.read(tmp_path / "a.fxq", salvage=True)[0], flexq.decode(data)[0])


@pytest.mark.parametrize("mode", ["vbr", "cbr", "ce", "cr"])
def test_a_users_model_still_encodes(speech, mode):
    (path,) = FOLDER.glob("*.fxm")
    clip = speech[8000:24000]
    decoded, _ = flexq.decode(flexq.encode(clip, 16000, mode=mode, model=path), model=path)
    assert np.sum((decoded - clip) ** 2) < 0.05 * np.sum(clip**2)


@pytest.mark.filterwarnings("ignore:numpy._core:DeprecationWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickled_estimator_decodes_its_bytes_and_still_encodes(name):
    estimator = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    with np.load(FOLDER / "estimators.npz") as stored:
        vectors = stored["vectors"]
        for constraint in ["ce"] if name.startswith("gauss") else ["ce", "cr"]:
            decoded = estimator.decode(stored[f"{name}.{constraint}.bytes"].tobytes())
            assert decoded == pytest.approx(stored[f"{name}.{constraint}.decoded"], abs=1e-6)
        assert estimator.score(vectors) == pytest.approx(stored[f"{name}.score"])
    assert estimator.decode(estimator.encode(vectors, 12)) == pytest.approx(vectors, abs=0.05)
