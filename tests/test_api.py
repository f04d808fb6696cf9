import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from odd_files import pipe

import flexq

CE = {"mode": "ce", "bitrate": 16}


@pytest.fixture(scope="module", params=["vbr", "cbr", "ce", "cr"])
def coded(request, speech):
    stereo = np.column_stack([speech, speech[::-1]])
    data = flexq.encode(stereo, 16000, mode=request.param, bitrate=48)
    return data, flexq.decode(data)[0]


def test_every_public_name_exists():
    assert all(getattr(flexq, name).__doc__ for name in flexq.__all__)
    assert not hasattr(flexq, "nothing")


def test_import_info_and_help_load_no_numpy(tmp_path, speech):
    flexq.write(tmp_path / "a.fxq", speech, 16000, **CE)
    script = (
        "import sys, flexq, flexq.cli\n"
        "for arguments in (['--help'], ['encode', '--help'], ['info', sys.argv[1]]):\n"
        "    assert not flexq.cli.commands(arguments, standalone_mode=False)\n"
        "assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.fxq"], check=True)


@pytest.mark.parametrize("shape", [(0,), (1,), (129,), (0, 2), (1, 8), (32001, 3)])
def test_shape_and_rate_come_back(shape, capfd):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, shape)
    data = flexq.encode(samples, 16000, mode="ce", snr=20)
    for decoded, rate in (flexq.decode(data), flexq.read(io.BytesIO(data), salvage=True)):
        assert (decoded.shape, decoded.dtype, rate) == (shape, np.float32, 16000)
    assert capfd.readouterr() == ("", "")


def test_integer_samples_are_scaled_and_decode_to_their_own_grid(speech):
    data = flexq.encode((speech * 32768).astype(np.int16), 16000, **CE)
    assert data == flexq.encode(speech, 16000, sample_format="int16", **CE)
    assert not np.any(flexq.decode(data)[0] * 32768 % 1)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.array([0, np.nan]), "NaN"),
        (np.array([0, np.inf]), "infinity"),
        (np.zeros((2, 1000)), "transpose"),
        (np.zeros(9, np.complex64), "complex64"),
        (np.zeros(9, np.int64), "int64"),
        (np.zeros((9, 2, 2)), "frames"),
        (np.zeros((9, 0)), "channels"),
        ([[0.0], [0.0, 0.1]], "rectangular"),
    ],
)
def test_bad_samples_are_refused(samples, cause):
    with pytest.raises(flexq.AudioError, match=cause):
        flexq.encode(samples, 16000, **CE)


def test_paths_file_objects_and_pipes_agree(tmp_path, speech):
    data, file = flexq.encode(speech, 16000, **CE), io.BytesIO()
    flexq.write(tmp_path / "a.fxq", speech, 16000, **CE)
    flexq.write(file, speech, 16000, **CE)
    assert (tmp_path / "a.fxq").read_bytes() == file.getvalue() == data
    whole = flexq.decode(data)[0]
    with pipe(data) as first, pipe(data) as second:
        for source in (str(tmp_path / "a.fxq"), io.BytesIO(data), first):
            assert np.array_equal(flexq.read(source, jobs=2)[0], whole)
        assert np.array_equal(flexq.read(second, start=5)[0], whole[80000:])


def test_write_replaces_only_with_force(tmp_path, speech):
    (tmp_path / "a.fxq").write_bytes(b"old")
    with pytest.raises(flexq.FileError, match="exists"):
        flexq.write(tmp_path / "a.fxq", speech, 16000, **CE)
    flexq.write(tmp_path / "a.fxq", speech, 16000, force=True, **CE)
    assert flexq.verify(tmp_path / "a.fxq") == []


@settings(max_examples=30)
@given(block=st.integers(0, 2), offset=st.integers(-400, 400), count=st.integers(0, 40000))
def test_a_range_is_exactly_that_part_of_a_full_decode(coded, block, offset, count):
    data, whole = coded
    edge = max(32000 * block + offset, 0)
    for start, stop in [(edge, edge + count), (max(edge - count, 0), edge)]:
        part, _ = flexq.read(io.BytesIO(data), start=start / 16000, duration=(stop - start) / 16000)
        assert np.array_equal(part, whole[start:stop])


def test_a_range_ends_with_the_stream_and_cannot_start_after_it(coded):
    data, whole = coded
    assert np.array_equal(flexq.read(io.BytesIO(data), start=5, duration=np.inf)[0], whole[80000:])
    assert len(flexq.read(io.BytesIO(data), start=5.3)[0]) == 0
    for options in ({"start": 6}, {"start": -1}, {"duration": np.nan}, {"start": "1"}):
        with pytest.raises(flexq.UsageError):
            flexq.read(io.BytesIO(data), **options)


def test_wrong_kinds_of_argument_are_flexq_errors(tmp_path):
    for call in (
        lambda: flexq.decode("a.fxq"),
        lambda: flexq.decode(b"RIFF and so on"),
        lambda: flexq.decode(b""),
        lambda: flexq.read(b"FXQ"),
        lambda: flexq.read(io.StringIO()),
        lambda: flexq.read(tmp_path),
        lambda: flexq.info(tmp_path / "gone.fxq"),
        lambda: flexq.write(None, np.zeros(9), 16000, **CE),
    ):
        with pytest.raises(flexq.FlexqError):
            call()


def test_info_describes_streams_and_models(speech, own_model):
    metadata = flexq.Metadata({"title": "T"}, 4, ((b"bext", b""),))
    data = flexq.encode(speech, 16000, metadata=metadata, **CE)
    about = flexq.info(io.BytesIO(data))
    assert (about.mode, about.rate, about.frames, about.duration) == ("ce", 16000, 84800, 5.3)
    assert (about.built_in, about.tags, about.chunks) == ("speech16-ce", {"title": "T"}, ["bext"])
    assert about.bitrate == pytest.approx(len(data) * 8 / 5300)
    about = flexq.info(own_model)
    assert (about.model, about.built_in) == (flexq.Model.load(own_model).hash.hex(), None)


def test_a_users_model_travels_with_its_streams(tmp_path, speech, own_model):
    for name in "ab":
        flexq.write(tmp_path / f"{name}.fxq", speech, 16000, model=own_model, snr=20)
    (copy,) = tmp_path.glob("*.fxm")
    assert copy.read_bytes() == own_model.read_bytes()
    expected = flexq.decode((tmp_path / "a.fxq").read_bytes(), model=own_model)[0]
    assert np.array_equal(flexq.read(tmp_path / "a.fxq")[0], expected)

    copy.write_bytes(b"damaged")
    needed = flexq.info(own_model).model
    with pytest.raises(flexq.ModelError, match=rf"a\.fxq: .*{needed}"):
        flexq.read(tmp_path / "a.fxq")
    with pytest.raises(flexq.FileError, match="copy of the model is damaged"):
        flexq.write(tmp_path / "c.fxq", speech, 16000, model=own_model, snr=20)
    shutil.copy(own_model, tmp_path / "renamed.FXM")
    with (tmp_path / "a.fxq").open("rb") as file:
        assert np.array_equal(flexq.read(file)[0], expected)


def test_a_wrong_model_is_refused_by_hash(coded, own_model):
    with pytest.raises(flexq.ModelError, match=flexq.info(io.BytesIO(coded[0])).model):
        flexq.decode(coded[0], model=own_model)
