"""`python -m reference` writes the WAV file of any stream, with NumPy as its only library."""

import ast
import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import flexq
from flexq.cli import commands
from flexq.files.muting import mute_file
from reference import wav
from reference.__main__ import main
from reference.container import read_stream

ROOT = Path(__file__).parent.parent
VECTORS = ROOT / "tests" / "vectors"
SOURCES = sorted((ROOT / "reference").glob("*.py"))
NUMPY_ALONE = """
import sys

class Barrier:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "numpy", "reference"}:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Barrier())
from reference.__main__ import main
sys.exit(max(main([name, name + ".wav", "--models", "models"]) for name in sys.argv[1:]))
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    assert CliRunner().invoke(commands, arguments, catch_exceptions=False).exit_code == 0


def tone(length, channels=1):
    noise = 0.01 * np.random.default_rng(0).standard_normal((length, channels))
    return 0.5 * np.sin(np.arange(length) / 3)[:, None] + noise


def test_a_copy_of_the_folder_needs_numpy_and_the_models_alone(own_model):
    shutil.copytree(ROOT / "reference", "reference")
    shutil.copytree(ROOT / "flexq" / "models", "models")
    tagged = {"metadata": flexq.Metadata({"title": "Ünë"}, channel_mask=3)}
    kinds = [{}, {"snr": 20}, {"lossless": True}, {"band_snr": 10}, {"model": own_model}]
    for number, options in enumerate([*kinds, *({"mode": m} for m in ("cbr", "ce", "cr"))]):
        flexq.write(f"{number}.fxq", tone(900, 2).astype(np.float32), 16000, **tagged | options)
    shutil.copy(VECTORS / "speech16-ce.fxq", "format 1.fxq")
    run("cut", "6.fxq", "-o", "trimmed.fxq", "--start", "0.01")
    mute_file("format 1.fxq", "muted.fxq", [(0.1, 0.2)])
    names = sorted(map(str, Path().glob("*.fxq")))
    done = subprocess.run(
        [sys.executable, "-c", NUMPY_ALONE, *names], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "muted.fxq: muted from 0.10 s to 0.20 s\n")
    for name in names:
        (ours, rate), (theirs, its_rate) = soundfile.read(f"{name}.wav"), flexq.read(name)
        assert rate == its_rate and ours.shape == theirs.shape
        assert np.abs(ours - theirs).max() <= 2**-15
    with soundfile.SoundFile("0.fxq.wav") as file:
        assert (file.title, file.format, file.subtype) == ("Ünë", "WAVEX", "FLOAT")


def test_the_source_imports_nothing_else_and_has_the_syntax_of_python_3_10():
    imported = set()
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 10))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [n.name for n in node.names]
                imported |= {name.partition(".")[0] for name in names}
    assert imported - sys.stdlib_module_names == {"numpy", "reference"}


@pytest.mark.parametrize("is_wrapped", [True, False])
@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "ULAW", "ALAW", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]
)
def test_a_lossless_stream_gives_its_source(subtype, is_wrapped):
    endian = "BIG" if is_wrapped and subtype in ("PCM_24", "FLOAT") else "FILE"
    samples = np.append(tone(255), [-1, 0, -1e-9, 0.99])
    soundfile.write("a.wav", samples, 8000, subtype, endian)
    run("encode", "a.wav", "--lossless", *([] if is_wrapped else ["--tag", "title=x"]))
    assert main(["a.fxq", "b.wav"]) == 0
    if is_wrapped:
        assert Path("b.wav").read_bytes() == Path("a.wav").read_bytes()
    else:
        assert soundfile.info("b.wav").subtype == subtype
        assert np.array_equal(soundfile.read("b.wav")[0], soundfile.read("a.wav")[0])


@pytest.mark.parametrize("law", ["ulaw", "alaw"])
def test_every_code_of_a_law_comes_back(law):
    from flexq.codec.one_byte import to_floats

    assert wav.to_bytes(to_floats(np.arange(256), law), law, False) == bytes(range(256))


def test_a_file_past_4_gib_is_rf64():
    header, _ = read_stream(flexq.encode(np.zeros(9, np.int16), 8000, lossless=True))
    head, _ = wav.head_and_tail(header, 2**31)
    assert int.from_bytes(head[20:28], "little") == len(head) - 8 + 2**32
    assert soundfile.info(io.BytesIO(head + bytes(100))).format == "RF64"


def test_bad_input_gets_one_line_and_leaves_no_file(capsys, own_model):
    def fails(data, output="out.wav"):
        Path("a.fxq").write_bytes(data)
        assert main(["a.fxq", output]) == 1 and not Path("out.wav").exists()
        (line,) = capsys.readouterr().err.splitlines()
        return line

    data = flexq.encode(tone(5000), 1000, mode="ce", metadata=flexq.Metadata({"title": "x"}))
    for at in [*range(4, 50), *range(len(data) - 45, len(data))]:
        assert "damaged" in fails(data[:at] + bytes([data[at] ^ 0x80]) + data[at + 1 :])
        assert "damaged" in fails(data[:at])
    middle = len(data) // 2
    assert fails(data[:middle]) == "a.fxq: the stream is damaged at 1.92 s: cut short"
    assert fails(b"RIFF") == "a.fxq: not a flexq stream"
    assert "later format 3" in fails(b"FXQ\3")
    assert fails(data, "a.fxq") == "a.fxq: File exists" and Path("a.fxq").read_bytes() == data

    data, model = flexq.encode(tone(900), 16000, model=own_model), flexq.Model.load(own_model)
    assert f"needs model {model.hash.hex()}, which was not found" in fails(data)
    Path(f"flexq-{model.hash.hex()}.fxm").write_bytes(model.data[:-1])
    assert fails(data).endswith(".fxm is damaged")
    assert main(["a.fxq", "out.wav", "--models", str(own_model.parent)]) == 0
