"""`verify --against`, and `info` and `compare` on folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import flexq
from flexq.files.jobs import inspection

OLD_STREAM = Path(__file__).parents[1] / "vectors" / "speech16-snr.fxq"


@pytest.fixture(autouse=True)
def archive(in_a_folder_with_a_clip, speech, run):
    Path("calls/may").mkdir(parents=True)
    for at, (name, subtype) in enumerate(
        [("one.wav", "ULAW"), ("two.flac", "PCM_24"), ("may/three.wav", "FLOAT")]
    ):
        soundfile.write(f"calls/{name}", speech[9000 * at :][:16000], 16000, subtype)
    Path("calls/may/three.txt").write_text("a transcript")
    run("encode", "calls", "-o", "coded", "--snr", 20, "--copy-rest")


def audit(run, status=1):
    return run("verify", "coded", "--against", "calls", status=status).stdout


def test_a_whole_archive_passes(run, monkeypatch):
    assert audit(run, 0) == (
        "ok: 3 of 3 recordings have an intact stream of their samples; 3 of 3 streams are lossy\n"
    )
    run("verify", "coded/one.fxq", "--against", "calls/one.wav")
    run("verify", "coded/one.fxq", "--against", "calls/two.flac", status=1)
    run("encode", "calls", "-o", "calls")
    assert "three.txt" not in run("verify", "calls", "--against", "calls").stdout
    for path in Path("calls/one.wav"), *Path("calls").rglob("*.fxq"):
        path.unlink()
    Path("coded/may/three.txt").write_text("another")
    monkeypatch.setattr(inspection, "is_little", lambda *_: False)
    said = run("verify", "coded", "--against", "calls", "--jobs", 2, status=1).stdout
    assert "1 streams have no original" in said and "three.txt: not audio" in said


def test_what_is_missing_swapped_or_changed_is_named(run):
    Path("coded/two.fxq").replace("coded/one.fxq")
    samples, rate = soundfile.read("calls/may/three.wav", dtype="float32")
    samples[5000] = np.nextafter(samples[5000], np.float32(1))
    soundfile.write("calls/may/three.wav", samples, rate, "FLOAT")
    run("verify", "coded")
    said = audit(run).replace("\\", "/")
    assert "coded/one.fxq: swapped: made from calls/two.flac, and not from calls/one.wav" in said
    assert "calls/two.flac: missing: it has no stream of its name; coded/one.fxq was made" in said
    assert "coded/may/three.fxq: changed" in said and "FAILED: 0 of 3" in said


def test_tags_that_only_the_original_has_are_named(run):
    with soundfile.SoundFile("calls/may/three.wav", "r+") as file:
        file.title = "Added later"
    assert "three.wav: not carried: its tag title" in audit(run)


def test_bytes_that_a_wav_file_gained_since_its_lossless_stream_are_named(run):
    run("encode", "calls", "-o", "calls/exact", "--lossless", "--copy-rest")
    check = "verify", "calls/exact", "--against", "calls"
    assert run(*check).stdout.endswith("; every stream is lossless\n")
    Path("calls/one.wav").write_bytes(Path("calls/one.wav").read_bytes() + b"A note, added later")
    assert "one.wav: not carried: the exact bytes" in run(*check, status=1).stdout


def test_the_same_samples_at_another_rate_are_another_recording(run):
    soundfile.write("calls/two.flac", soundfile.read("calls/two.flac")[0], 8000, "PCM_24")
    assert "it has 16000 Hz, and the original 8000" in audit(run)


def test_a_stream_of_a_wider_format_passes(run):
    flexq.write("coded/one.fxq", *soundfile.read("calls/one.wav"), force=True)
    audit(run, 0)


def test_what_cannot_be_checked_does_not_pass(run):
    shutil.copy(OLD_STREAM, "coded/one.fxq")
    data = Path("coded/two.fxq").read_bytes()
    Path("coded/two.fxq").write_bytes(data[:200] + bytes(4) + data[204:])
    Path("calls/may/three.wav").write_bytes(Path("calls/may/three.wav").read_bytes()[:30000])
    said = audit(run)
    assert "format 1, and so has no source hash" in said and "two.fxq: damaged" in said
    assert "three.wav: " in said and "0 of 3" in said
    run("encode", "calls", "-o", "coded", "--salvage", "--force")
    run("verify", "coded", "--against", "calls", "--salvage")


def test_a_wrong_folder_of_originals_does_not_pass(run):
    assert "no recordings" in run("verify", "coded", "--against", "coded", status=1).stderr
    assert "No such file" in run("verify", "coded", "--against", "nowhere", status=1).stderr
    assert "one file" in run("verify", "a.wav", "--against", "a.wav", status=2).stderr
    assert "two folders" in run("verify", "coded", "--against", "a.wav", status=2).stderr


def test_info_lists_a_folder(run):
    run("encode", "a.wav", "-o", "coded/large.fxq", "--lossless")
    assert run("info", "coded").stdout.splitlines()[-1].startswith("total: 4 files, 0:00:08")
    Path("coded/one.fxq").write_bytes(b"FXQ")
    report = json.loads(run("info", "coded", "--json", status=1).stdout)
    assert ["one.fxq" in error for error in report["errors"]] == [True]
    paths = [Path(file["path"]) for file in report["files"]]
    assert paths[0].name == "large.fxq" and report["total"]["duration"] == pytest.approx(7.3)
    assert report["total"]["size"] == sum(path.stat().st_size for path in paths)


def test_compare_puts_the_worst_first(run):
    run("encode", "calls/two.flac", "-o", "coded/two.fxq", "--snr", 10, "--force")
    run("encode", "calls/one.wav", "-o", "coded/one.fxq", "--lossless", "--force")
    report = json.loads(run("compare", "calls", "coded", "--json").stdout)
    assert [Path(file["coded"]).stem for file in report["files"]] == ["two", "three", "one"]
    assert report["files"][2]["snr"] is None and report["total"]["exact"] == 1
    assert 10 <= report["total"]["lowest_snr"] < 15
    alone = run("compare", "calls/two.flac", "coded/two.fxq", "--json", "--no-scores")
    assert json.loads(alone.stdout) == report["files"][0]
    Path("coded/one.fxq").unlink()
    result = run("compare", "calls", "coded", status=1)
    assert "one.wav: missing" in result.stderr and "two.fxq" in result.stdout.splitlines()[1]
