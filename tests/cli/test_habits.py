"""What people expect from other tools: clock times, --end and --quiet."""

from pathlib import Path

import click
import pytest
import soundfile

from flexq.cli import commands, options


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("65.5", 65.5), ("1:05.5", 65.5), ("90:00", 5400), ("2:01:05", 7265), ("1e2", 100)],
)
def test_times(text, seconds):
    assert options.TIME(text) == seconds


@pytest.mark.parametrize("text", ["-1", "nan", "inf", "1:60", "1:60:00", "1:2:3:4", "1.5:00", ""])
def test_what_is_no_time(text):
    with pytest.raises(click.BadParameter, match="is not a time"):
        options.TIME(text)


def test_end_stands_for_a_duration(run):
    run("encode", "a.wav", "--lossless")
    run("decode", "a.fxq", "-o", "b.wav", "--start", "0:00.1", "--end", "0:00.3")
    assert (soundfile.read("b.wav")[0] == soundfile.read("a.wav")[0][1600:4800]).all()
    assert "not both" in run("decode", "a.fxq", "--end", 1, "--duration", 1, status=2).stderr
    assert "not before" in run("cut", "a.fxq", "-o", "-", "--end", 1, "--start", 2, status=2).stderr


def test_quiet_keeps_errors_and_ends_with_the_command(run):
    assert all("--quiet" in run(name, "--help").stdout for name in commands.commands)
    assert run("encode", "a.wav", "-o", "out/", "--lossless", "--quiet").output == ""
    Path("bad.wav").write_text("no sound")
    assert "bad.wav" in run("encode", "bad.wav", "-o", "out/", "-q", status=1).stderr
    assert "1 already done" in run("encode", "a.wav", "-o", "out/", "--lossless").stderr
