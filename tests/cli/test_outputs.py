"""Where decoded audio goes: other formats, whole trees, and a loudspeaker."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from odd_files import wav

import flexq
from flexq import metrics
from flexq.files.audio import loudspeaker
from flexq.files.audio.reader import AudioReader


def tree(folder):
    return {p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.mark.parametrize("format", ["flac", "opus", "mp3", "m4a"])
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (37000, 2)])
def test_a_folder_decodes_to_each_format(run, speech, format, rate, channels):
    samples = np.outer(soxr.resample(speech[8000:24000], 16000, rate), [1, -0.5][:channels])
    Path("coded").mkdir()
    tags = flexq.Metadata({"title": "Früh"})
    flexq.write("coded/a.fxq", samples, rate, snr=40, mode="ce", metadata=tags)
    said = run("decode", "coded", "-o", "out", "--format", format).stderr
    assert ("its guarantee" in said) == (format != "flac")
    with AudioReader(f"out/a.{format}") as audio:
        heard = soxr.resample(np.concatenate(list(audio.blocks())), audio.rate, rate)
        assert audio.metadata.tags["title"] == "Früh"
    assert -1 <= len(heard) - len(samples) < 1100
    assert metrics.snr(samples[:-1], heard[: len(samples) - 1]) > 6  # and so it is in time
    run("decode", "coded/a.fxq", "-o", f"again.{format}")
    assert Path(f"again.{format}").read_bytes() == Path(f"out/a.{format}").read_bytes()
    Path("piped").write_bytes(
        run("decode", "coded/a.fxq", "-o", "-", "--format", format).stdout_bytes
    )
    with AudioReader("piped") as audio:
        assert sum(map(len, audio.blocks())) / audio.rate == pytest.approx(1, abs=0.3)


def test_what_a_format_cannot_hold_is_refused(run):
    flexq.write("three.fxq", np.zeros((100, 3)), 8000, lossless=True)
    flexq.write("empty.fxq", np.zeros(0), 8000, lossless=True)
    flexq.write("nan.fxq", np.full(100, np.nan), 8000, lossless=True)
    for name, cause in ("three", "2 channels"), ("empty", "without samples"), ("nan", "NaN"):
        assert cause in run("decode", f"{name}.fxq", "--format", "mp3", status=1).stderr
    run("decode", "three.fxq", "-o", "b.wav", "--format", "mp3", status=2)
    run("decode", "three.fxq", "-o", "b.flac", "--law", "ulaw", status=2)
    assert tree(".") == {"a.wav", "three.fxq", "empty.fxq", "nan.fxq"}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("format", ["opus", "mp3", "m4a"])
def test_a_full_disk_fails_the_run(run, format):
    run("encode", "a.wav", "--mode", "ce")
    said = run("decode", "a.fxq", "-o", "/dev/full", "--format", format, status=1).stderr
    assert "No space" in said


def test_calls_come_back_as_they_went_in(run, speech):
    Path("calls").mkdir()
    subtypes = ["ULAW", "ALAW", "PCM_16"]
    for subtype in subtypes:
        soundfile.write(f"calls/{subtype}.wav", speech[:16000], 8000, subtype)
    run("encode", "calls", "-o", "coded")
    run("decode", "coded", "-o", "linear")
    run("decode", "coded", "-o", "back", "--law", "source")
    for subtype in subtypes:
        assert soundfile.info(f"linear/{subtype}.wav").subtype == "PCM_16"
        assert soundfile.info(f"back/{subtype}.wav").subtype == subtype
        linear, back = (soundfile.read(f"{side}/{subtype}.wav")[0] for side in ("linear", "back"))
        assert metrics.snr(linear, back) > 35
    run("encode", "calls/ULAW.wav", "-o", "promised.fxq", "--snr", 30)
    assert "guarantee" in run("decode", "promised.fxq", "--law", "source", status=1).stderr


def test_the_rest_of_a_tree_travels_both_ways(run):
    Path("in/1/2").mkdir(parents=True)
    Path("a.wav").rename("in/1/a.wav")
    for name in "in/1/a.txt", "in/1/2/README", "in/.hidden":
        Path(name).write_text(name)
        os.utime(name, (1e9, 1e9))
    rest = {"1/a.txt", "1/2/README", ".hidden"}
    for summary in "3 copied", "4 already done":
        assert (
            summary in run("encode", "in", "-o", "in/coded", "--copy-rest", "--mode", "ce").stderr
        )
        assert tree("in/coded") == rest | {"1/a.fxq"}
    run("decode", "in/coded", "-o", "out", "--copy-rest", "--format", "flac")
    assert tree("out") == rest | {"1/a.flac"}
    assert (Path("out/1/a.txt").read_text(), Path("out/.hidden").stat().st_mtime) == (
        "in/1/a.txt",
        1e9,
    )


def test_a_copy_replaces_nothing(run):
    for name in "in/a.txt", "coded/a.txt":
        Path(name).parent.mkdir()
        Path(name).write_text(name)
    assert "already exists" in run("encode", "in", "-o", "coded", "--copy-rest", status=1).stderr
    assert Path("coded/a.txt").read_text() == "coded/a.txt"
    run("encode", "a.wav", "-o", "in/a.fxq", "--mode", "ce")
    Path("in/a.wav").write_bytes(wav())  # another recording of the same name
    for action in "encode", "decode":
        assert "would both" in run(action, "in", "-o", "new", "--copy-rest", status=2).stderr
    run("encode", "in/a.wav", "--copy-rest", status=2)


def test_a_range_plays_through_the_real_library(run, monkeypatch):
    miniaudio = pytest.importorskip("miniaudio")
    heard = []

    class Device(miniaudio.PlaybackDevice):
        def __init__(self, *arguments, backends, **options):
            assert miniaudio.Backend.NULL not in backends
            super().__init__(*arguments, backends=[miniaudio.Backend.NULL], **options)

    def overheard(waiting, feed=loudspeaker._feed):
        inner = feed(waiting)
        heard.append(next(inner))
        while True:
            heard.append(inner.send((yield heard[-1])))

    monkeypatch.setattr(miniaudio, "PlaybackDevice", Device)
    monkeypatch.setattr(loudspeaker, "_feed", overheard)
    run("encode", "a.wav", "--mode", "ce")
    run("play", "a.fxq", "--start", 1.9, "--duration", 0.3)
    wanted = soxr.resample(flexq.read("a.fxq", start=1.9, duration=0.3)[0], 16000, 48000)
    samples = np.frombuffer(b"".join(heard), np.float32)
    np.testing.assert_allclose(samples[: len(wanted)], wanted, atol=1e-6)
    assert not samples[len(wanted) :].any()

    def no_device(*_, **__):
        raise miniaudio.MiniaudioError("failed to init device", -1)

    monkeypatch.setattr(miniaudio, "PlaybackDevice", no_device)
    assert "no audio device" in run("play", "a.fxq", status=1).stderr
    assert "past the end" in run("play", "a.fxq", "--start", 9, status=2).stderr
    monkeypatch.setitem(sys.modules, "miniaudio", None)
    assert "flexq[play]" in run("play", "a.fxq", status=1).stderr
