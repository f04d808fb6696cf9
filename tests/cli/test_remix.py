"""--rate, --mono and --channel, and `flexq.convert`."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from odd_files import NOISE, chunk, muxed, wav

import flexq
from flexq.files import reshaping

REMIXES = [{"rate": 8000}, {"mono": True}, {"channel": 2}, {"rate": 11025, "mono": True}]


def flags(options):
    return [
        f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()
    ]


def expected(stream, channel=None, **options):
    samples = flexq.read(stream, dtype="int16", **options)[0]
    return samples if channel is None else samples[:, channel - 1]


@pytest.fixture(autouse=True)
def three_channels(in_a_folder_with_a_clip, speech, run):
    soundfile.write("b.wav", speech[:60000].reshape(3, -1).T, 16000, "PCM_16")
    run("encode", "b.wav", "--lossless")


@pytest.mark.parametrize("options", REMIXES, ids=str)
def test_both_commands_give_what_read_gives(run, options):
    run("encode", "b.wav", "-o", "c.fxq", "--lossless", *flags(options))
    assert np.array_equal(expected("c.fxq"), expected("b.fxq", **options))
    for part in {}, {"start": 0.3001, "duration": 0.5}:
        run("decode", "b.fxq", "-o", "c.wav", "--force", *flags(options | part))
        samples, rate = soundfile.read("c.wav", dtype="int16")
        assert np.array_equal(samples, expected("b.fxq", **options, **part))
        assert rate == options.get("rate", 16000)


@pytest.mark.parametrize("options", [*REMIXES, {"rate": 22051, "channel": 3}], ids=str)
def test_the_audit_proves_the_original_and_counts_the_loss(run, options):
    run("encode", "b.wav", "-o", "c.fxq", "--mode", "ce", *flags(options))
    check = "verify", "c.fxq", "--against", "b.wav"
    assert "not carried" in run(*check, status=1).stdout
    run(*check, "--accept-losses")
    soundfile.write("b.wav", soundfile.read("b.wav")[0][::-1], 16000, "PCM_16")
    assert "changed" in run(*check, "--accept-losses", status=1).stdout


def test_what_changes_nothing_loses_nothing(run):
    run("encode", "a.wav", "--lossless", "--mono", "--rate", 16000)
    run("verify", "a.fxq", "--against", "a.wav")
    assert "no channel 4" in run("decode", "b.fxq", "-o", "c.wav", "--channel", 4, status=2).stderr
    run("encode", "b.wav", "-o", "c/", "--mono", "--channel", 1, status=2)


def test_times_in_chunks_follow_the_rate_and_the_layout_goes(run):
    bext = chunk(b"bext", bytes(338) + struct.pack("<Q", 32000) + bytes(256))
    cues = chunk(b"cue ", struct.pack("<III12sI", 1, 7, 100, b"data", 100))
    loops = chunk(b"smpl", bytes(36))
    Path("c.wav").write_bytes(wav(bytes(2400), channels=6, mask=0x3F, before=bext + cues + loops))
    assert "its chunk smpl" in run("encode", "c.wav", "--rate", 8000, "--mono", "--lossless").stderr
    about = flexq.info("c.fxq")
    assert (about.bext["time_reference"], about.channel_mask) == (16000, 0)
    with flexq.open("c.fxq") as file:
        assert file.metadata.chunks[1:] == (
            (b"cue ", struct.pack("<III12sI", 1, 7, 50, b"data", 50)),
        )


@settings(max_examples=30)
@given(
    rates=st.permutations([1000, 1031, 2000, 4099]),
    length=st.integers(0, 64000),
    piece=st.integers(100, 70000),
)
def test_resampling_in_order_gives_the_same_samples(rates, length, piece):
    signal = np.float32(NOISE[:length, None])
    pieces = (signal[at : at + piece] for at in range(0, length, piece))
    got = np.concatenate([signal[:0], *reshaping.resampled_in_order(pieces, *rates[:2])])
    assert np.array_equal(got, reshaping.resampled_whole(signal, *rates[:2]))


def test_convert_does_what_the_command_does(run):
    run("encode", "b.wav", "-o", "c.fxq", "--snr", 20, "--mode", "ce", "--mono", "--tag", "a=b")
    flexq.convert("b.fxq", "d.fxq", snr=20, mode="ce", mono=True, tags={"A": "b"})
    assert Path("c.fxq").read_bytes() == Path("d.fxq").read_bytes()
    flexq.convert("b.fxq", audio := io.BytesIO())
    assert audio.getvalue() == Path("b.wav").read_bytes()
    flexq.convert(Path("c.fxq"), "c.flac", start=0.5, end=1)
    assert soundfile.info("c.flac").frames == 8000
    Path("film.mp4").write_bytes(muxed("mp4", "aac", NOISE[:4000], video=True))
    with pytest.warns(UserWarning, match="video track"):
        assert flexq.convert("film.mp4", "film.fxq", mode="ce").omissions == ("its video track",)


@pytest.mark.parametrize(
    ("source", "target", "options", "message"),
    [
        ("b.wav", "b.fxq", {}, "already exists"),
        ("b.fxq", "b.fxq", {"force": True}, "is an input"),
        ("b.wav", "c.flac", {}, "not a flexq stream"),
        ("b.fxq", "c.aiff", {}, "decode writes"),
        ("b.fxq", "c.wav", {"bitrate": 9}, "no option 'bitrate'"),
        ("b.wav", "c.fxq", {"channel": 0}, "count from 1"),
        ("b.wav", "c.fxq", {"tags": {"a": 1}}, "strings"),
    ],
)
def test_convert_refuses(source, target, options, message):
    with pytest.raises(flexq.FlexqError, match=message):
        flexq.convert(source, target, **options)
