import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from odd_files import CHIRP, IMAGE, chunk, id3, wav, written

import flexq
from flexq import metrics
from flexq.files.audio.reader import AudioReader

ENCODE = ("encode", "--mode", "ce")


def names():
    return sorted(path.name for path in Path().iterdir())


def test_outputs_go_beside_inputs_and_match_the_library(run, speech):
    Path("a.wav").rename("Ça va.WAV")
    assert run(*ENCODE, "Ça va.WAV", "--bitrate", 16).stdout == ""
    data = flexq.encode(speech, 16000, mode="ce", bitrate=16, sample_format="int16")
    assert Path("Ça va.fxq").read_bytes() == data
    run("decode", "Ça va.fxq")
    assert np.array_equal(soundfile.read("Ça va.wav")[0], flexq.decode(data)[0])
    run("decode", "Ça va.fxq", "-o", "part.flac", "--start", 1.9, "--duration", 0.5)
    assert np.array_equal(soundfile.read("part.flac")[0], flexq.decode(data)[0][30400:38400])
    run("decode", "Ça va.fxq", "-o", "new/")
    assert Path("new/Ça va.wav").read_bytes() == Path("Ça va.wav").read_bytes()


@pytest.mark.parametrize("output", [[], ["-o", "."]])
def test_a_number_after_a_dot_is_no_ending_to_replace(run, output):
    for name in "take.01", "take.02":
        Path(name).write_bytes(wav())
        run(*ENCODE, name, "--force", *output)
    assert {"take.01.fxq", "take.02.fxq"} < set(names())


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_sample_formats_come_back_with_the_snr_as_written(run, subtype):
    peak = 1.6 if subtype in ("FLOAT", "DOUBLE") else 0.999
    Path("b.wav").write_bytes(written("WAV", subtype, CHIRP / CHIRP.max() * peak))
    run(*ENCODE, "b.wav", "--snr", 30)
    run("decode", "b.fxq", "-o", "c.wav")
    assert soundfile.info("c.wav").subtype == subtype
    assert metrics.snr(soundfile.read("b.wav")[0], soundfile.read("c.wav")[0]) >= 30


@pytest.mark.parametrize("ending", ["wav", "flac"])
def test_tags_layout_and_recorder_chunks_survive(run, ending):
    title = chunk(b"LIST", b"INFO" + chunk(b"INAM", "Merle \x1b[2J\né\0".encode()))
    chunks = chunk(b"bext", bytes(602)) + chunk(b"guan", b"GUANO|Version: 1.0\n")
    Path("b.wav").write_bytes(wav(bytes(2400), channels=6, mask=0x60F, before=title, after=chunks))
    run(*ENCODE, "b.wav")
    run("decode", "b.fxq", "-o", f"c.{ending}")
    with AudioReader("b.wav") as original, AudioReader(f"c.{ending}") as decoded:
        assert decoded.metadata == original.metadata
    shown = run("info", "b.fxq").stdout
    assert "Merle \\x1b[2J\\né" in shown and "FL FR FC LFE SL SR" in shown and "bext, guan" in shown
    assert json.loads(run("info", "b.fxq", "--json").stdout)["tags"] == {
        "title": "Merle \x1b[2J\né"
    }


def test_nothing_is_replaced_without_force_and_never_an_input(run):
    original = Path("a.wav").read_bytes()
    run(*ENCODE, "a.wav")
    assert "a.fxq: already exists" in run(*ENCODE, "a.wav", status=1).stderr
    assert "a.wav: already exists" in run("decode", "a.fxq", status=1).stderr
    run(*ENCODE, "a.wav", "--force")
    os.link("a.wav", "hard.fxq")
    Path("soft.fxq").symlink_to("a.wav")
    for alias in ("hard.fxq", "soft.fxq"):
        assert "is an input" in run(*ENCODE, "a.wav", "-o", alias, "--force", status=1).stderr
    assert "is an input" in run("decode", "a.fxq", "-o", "./a.fxq", "--force", status=1).stderr
    assert Path("a.wav").read_bytes() == original


@pytest.mark.parametrize(
    "arguments",
    [
        "encode a.wav --bitrate 16 --snr 20",
        "encode a.wav --mode cr --snr 20",
        "encode a.wav --bitrate nan",
        "encode a.wav --jobs 0",
        "encode a.wav -o b.wav",
        "encode .",
        "encode a.wav -",
        "encode . -o -",
        "encode . -o a.wav",
        "decode a.fxq -o a.aiff",
        "decode a.fxq --start -1",
        "decode a.fxq --start 1 -o cut.fxq",
        "train . -o a.wav --force",
    ],
)
def test_usage_errors_exit_with_2_and_write_nothing(run, arguments):
    assert run(*arguments.split(), status=2).stderr
    assert names() == ["a.wav"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("encode gone.wav", "gone.wav: No such file"),
        ("encode nan.wav --mode ce", "nan.wav: the samples include NaN"),
        ("encode a.wav --mode ce --bitrate 9000", "a.wav: 9000 kb/s is over the limit"),
        ("encode a.wav --model a.wav", "a.wav: not a flexq model"),
        ("encode a.wav --mode ce -o gone/a.fxq", "gone/a.fxq: No such file"),
        ("decode a.wav -o b.wav", "a.wav: not a flexq stream"),
        ("info a.wav", "a.wav: not a flexq stream"),
        ("verify a.wav", "a.wav: not a flexq stream"),
        ("compare a.wav nan.wav", "nan.wav has 1 frames"),
    ],
)
def test_failures_are_one_line_and_write_nothing(run, arguments, message):
    Path("nan.wav").write_bytes(written("WAV", "FLOAT", np.array([np.nan])))
    (line,) = run(*arguments.split(), status=1).stderr.splitlines()
    assert message in line
    assert names() == ["a.wav", "nan.wav"]


def test_damage_is_refused_named_and_salvaged(run):
    run(*ENCODE, "a.wav")
    data = Path("a.fxq").read_bytes()
    middle = len(data) * 3 // 5
    Path("b.fxq").write_bytes(data[:middle] + data[middle + 1 :])
    assert "b.fxq: the stream is damaged at 2.00 s" in run("decode", "b.fxq", status=1).stderr
    assert names() == ["a.fxq", "a.wav", "b.fxq"]
    assert run("verify", "a.fxq").stdout == "a.fxq: ok\n"
    assert (
        run("verify", ".", status=1).stdout == "a.fxq: ok\nb.fxq: damaged from 1.99 s to 4.01 s\n"
    )
    assert "from 1.99 s to 4.01 s" in run("decode", "b.fxq", "--salvage").stderr
    assert soundfile.info("b.wav").frames == 84800


def test_a_trained_model_is_found_beside_its_streams(run):
    Path("out").mkdir()
    assert "wrote own.fxm" in run("train", ".", "-o", "own.fxm", "--patterns", 2).stderr
    needed = json.loads(run("info", "own.fxm", "--json").stdout)["model"]
    assert needed in run("info", "own.fxm").stdout
    run("encode", "a.wav", "-o", "out", "--model", "own.fxm")
    Path("own.fxm").unlink()
    run("decode", "out/a.fxq")
    shutil.copy("out/a.fxq", "b.fxq")
    assert needed in run("decode", "b.fxq", status=1).stderr
    run("decode", "b.fxq", "--model", f"out/flexq-{needed}.fxm")


def test_compare_measures_and_draws(run, monkeypatch):
    monkeypatch.setattr(metrics, "perceptual_scores", lambda *_: {"pesq": 3.25})
    run(*ENCODE, "a.wav", "--snr", 25, "-o", r"$\bad{$.fxq")
    output = run("compare", "a.wav", r"$\bad{$.fxq", "--plot", "p.png").stdout
    rows = {line[:12].strip(): float(line[12:].split()[0]) for line in output.splitlines()}
    assert rows["bitrate"] == pytest.approx(flexq.info(r"$\bad{$.fxq").bitrate, abs=0.01)
    assert 25 <= rows["SNR"] < 25.5 and rows["PESQ"] == 3.25
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert "exists" in run("compare", "a.wav", "a.wav", "--plot", "p.png", status=1).stderr


def test_pipes_carry_a_stream_of_unknown_length(start):
    encoder = start(*ENCODE, "-", "--snr", 40)
    data, _ = encoder.communicate(wav(size=2**32 - 1, riff_size=2**32 - 1))
    decoder = start("decode", "-", "-o", "-")
    audio, _ = decoder.communicate(data)
    assert encoder.returncode == decoder.returncode == 0
    assert metrics.snr(CHIRP, soundfile.read(io.BytesIO(audio))[0]) >= 40


def test_uncounted_audio_is_refused_and_then_salvaged(run):
    Path("b.wav").write_bytes(wav(size=1000, riff_size=1036))
    assert "--salvage" in run(*ENCODE, "b.wav", status=1).stderr
    assert names() == ["a.wav", "b.wav"]
    assert "salvaged: its header counts 1000" in run(*ENCODE, "b.wav", "--salvage").stderr
    assert flexq.info("b.fxq").frames == len(CHIRP)


def test_a_file_that_is_still_being_recorded_is_refused(run, monkeypatch):
    def push(encoder, samples, push=flexq.Encoder.push):
        with Path("a.wav").open("ab") as file:
            file.write(b"more")
        return push(encoder, samples)

    monkeypatch.setattr(flexq.Encoder, "push", push)
    assert "changed while it was read" in run(*ENCODE, "a.wav", status=1).stderr
    assert names() == ["a.wav"]


def test_salvage_says_what_it_leaves_out_and_fails_with_nothing(run):
    run(*ENCODE, "a.wav")
    data = Path("a.fxq").read_bytes()
    Path("none.fxq").write_bytes(data[:60])
    assert "nothing" in run("decode", "none.fxq", "--salvage", status=1).stderr
    assert not Path("none.wav").exists()
    Path("two.fxq").write_bytes(data + flexq.encode(CHIRP, 16000, mode="ce"))
    assert "salvaged: another stream starts" in run("decode", "two.fxq", "--salvage").stderr


def test_the_limit_on_samples_can_be_set(run):
    run(*ENCODE, "a.wav")
    for command in (("decode", "-o", "b.wav"), ("verify",)):
        assert "over the limit" in run(*command, "a.fxq", "--max-samples", 999, status=1).stderr
        run(*command, "a.fxq", "--max-samples", "inf")


@pytest.mark.parametrize(("rate", "channels"), [(500_000, 1), (48000, 10)])
def test_bat_detectors_and_multitrack_recorders_go_through(run, rate, channels):
    Path("b.wav").write_bytes(wav(CHIRP[:4000].tobytes(), rate=rate, channels=channels))
    run(*ENCODE, "b.wav", "--snr", 30)
    run("decode", "b.fxq", "-o", "c.wav")
    assert soundfile.info("c.wav").samplerate == rate
    assert metrics.snr(soundfile.read("b.wav")[0], soundfile.read("c.wav")[0]) >= 30


def test_flac_that_would_clip_is_refused(run):
    Path("b.wav").write_bytes(written("WAV", "FLOAT", CHIRP / 1024))
    run(*ENCODE, "b.wav", "--snr", 40)
    assert "b.flac: FLAC would clip" in run("decode", "b.fxq", "-o", "b.flac", status=1).stderr
    assert names() == ["a.wav", "b.fxq", "b.wav"]


@pytest.mark.parametrize("output", ["out/", "out/a.fxq"])
def test_outputs_keep_permissions_and_date(run, output):
    Path("out").mkdir()
    Path("a.wav").chmod(0o600)
    os.utime("a.wav", (1_580_000_000, 1_580_000_000))
    run(*ENCODE, "a.wav", "-o", output)
    run("decode", "out/a.fxq", "-o", "b.flac")
    for status in (Path("out/a.fxq").stat(), Path("b.flac").stat()):
        assert (status.st_mode & 0o777, status.st_mtime) == (0o600, 1_580_000_000)


def test_a_cover_is_carried_and_what_is_not_is_said(run):
    tag = id3(APIC=b"\0image/png\0\3\0" + IMAGE)
    Path("b.wav").write_bytes(tag + wav() + b"Some text")
    assert run(*ENCODE, "b.wav").stderr == "flexq: b.wav: not carried: the text after its audio\n"
    assert "image/png, 3008 bytes" in run("info", "b.fxq").stdout
    run("decode", "b.fxq", "-o", "b.flac")
    assert IMAGE in Path("b.flac").read_bytes()


def test_a_slash_makes_a_folder_where_the_separator_is_another(monkeypatch):
    from flexq.cli.options import is_folder

    monkeypatch.setattr(os, "sep", "\\")
    assert is_folder("new/") and is_folder("new\\") and not is_folder("new")


def test_text_that_the_output_cannot_encode_is_escaped(start):
    flexq.write("会.fxq", CHIRP, 16000, mode="ce", metadata=flexq.Metadata({"title": "会议"}))
    process = start("info", "会.fxq", env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert rb"\u4f1a\u8bae" in process.communicate()[0] and process.returncode == 0


def test_decoding_works_with_standard_error_closed(run, start):
    run(*ENCODE, "a.wav")
    assert start("decode", "a.fxq", "-o", "b.wav", preexec_fn=lambda: os.close(2)).wait() == 0
    assert soundfile.info("b.wav").frames == 84800
