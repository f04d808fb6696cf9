"""Tags, recorders' fields and their time stamps."""

import json
import os
import shutil
from pathlib import Path

import pytest

import flexq
from flexq.bitstream.metadata import Picture, plain_metadata
from flexq.files import tagging
from flexq.files.audio import id3
from flexq.files.audio.excerpts import excerpt
from flexq.files.audio.recorder_fields import bext, guano

BEXT = b"Jane Roe calling".ljust(256, b"\0") + b"Recorder".ljust(64, b"\0")
BEXT += b"2023-12-3123:59:58" + (1000).to_bytes(8, "little") + bytes(256)
GUANO = b"GUANO|Version: 1.0\nTimestamp: 2024-05-17T21:03:59.5+02:00\nLength: 5.3\nNote: a: b\n"


def stored(path):
    with flexq.open(path) as file:
        return plain_metadata(file.metadata)


def test_a_removed_tag_leaves_the_file_as_if_it_had_never_been_there(run):
    run("encode", "a.wav", "-o", "plain.fxq", "--tag", "Title=Früh=spät")
    run("encode", "a.wav", "--tag", "title=old", "--tag", "caller=Jane Roe")
    Path("a.fxq").chmod(0o640)
    run("tag", "a.fxq", "TITLE=Früh=spät", "--remove", "Caller")
    assert Path("a.fxq").read_bytes() == Path("plain.fxq").read_bytes()
    assert Path("a.fxq").stat().st_mode & 0o777 == 0o640
    assert run("tag", "a.fxq").stdout == "title=Früh=spät\n"
    run("verify", "a.fxq", "--against", "a.wav")


@pytest.mark.parametrize("on_encoding", [False, True])
def test_a_removed_tag_does_not_stay_in_a_lossless_streams_wav_header(run, on_encoding):
    run("encode", "a.wav", "--tag", "artist=Jane Roe", "--mode", "ce")
    run("decode", "a.fxq", "-o", "tagged.wav")
    run("encode", "tagged.wav", "--lossless", *["--tag", "artist="] * on_encoding)
    assert (b"Jane Roe" in stored("tagged.fxq")) != on_encoding
    run("tag", "tagged.fxq", "artist=")
    assert b"Jane Roe" not in stored("tagged.fxq")


def test_every_place_that_holds_a_tag_is_cleared_or_named(run, speech):
    old_id3 = id3.CHUNK, id3.pack({"title": "Jane Roe", "album": "May"}, ())
    tags, picture = {"inam": "Jane Roe!"}, Picture(3, "image/png", "", b"Jane Roe")
    metadata = flexq.Metadata(tags, 0, (old_id3, (b"bext", BEXT)), (picture,))
    flexq.write("a.fxq", speech[:999], 16000, metadata=metadata)
    assert "also stands in bext" in run("tag", "a.fxq", "--remove", "title").stderr
    run("tag", "a.fxq", "--remove", "bext", "--remove", "picture")
    assert b"Jane" not in stored("a.fxq") and flexq.info("a.fxq").tags == {"album": "May"}


def test_a_stream_of_format_1_keeps_its_format_and_samples(run):
    old = Path(__file__).parents[1] / "vectors" / "speech16-default.fxq"
    shutil.copyfile(old, "old.fxq")
    run("tag", "old.fxq", "title=New")
    assert (flexq.info("old.fxq").format, flexq.info("old.fxq").tags["title"]) == (1, "New")
    assert (flexq.read("old.fxq")[0] == flexq.read(old)[0]).all()


def test_a_failure_changes_nothing(run, monkeypatch):
    run("encode", "a.wav", "--tag", "title=x")
    Path("short.fxq").write_bytes(Path("a.fxq").read_bytes()[:-9])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "NAME=VALUE" in run("tag", "a.fxq", "title", status=2).stderr
    assert "two values" in run("tag", "a.fxq", "a=1", "A=2", status=2).stderr
    assert "only: title" in run("tag", "a.fxq", "a=1", "--remove", "titel", status=2).stderr
    for name, cause in ("a.wav", "not a flexq"), ("short.fxq", "cut short"), (".", "plain file"):
        assert cause in run("tag", name, "a=1", status=1).stderr

    def full(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(tagging.shutil, "copyfileobj", full)
    assert "No space" in run("tag", "a.fxq", "a=1", status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_recorders_fields_are_shown_and_move_with_a_part(run, speech):
    metadata = flexq.Metadata(chunks=((b"bext", BEXT), (b"guan", GUANO)))
    flexq.write("a.fxq", speech, 16000, metadata=metadata, mode="ce")
    shown = " ".join(run("info", "a.fxq").stdout.split())
    assert "bext originator Recorder" in shown and "GUANO Note a: b" in shown
    run("decode", "a.fxq", "-o", "part.wav", "--start", 2.25, "--duration", 1)
    run("encode", "part.wav")
    about = json.loads(run("info", "part.fxq", "--json").stdout)
    moved = {"origination_date": "2024-01-01", "origination_time": "00:00:00"}
    assert about["bext"] == bext(BEXT) | moved | {"time_reference": 37000}
    moved = {"Timestamp": "2024-05-17T21:04:01.750000+02:00", "Length": "1.000000"}
    assert about["guano"] == guano(GUANO) | moved


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            b"guan",
            b"TE:10\nTimestamp:2024-05-17 21:03:04Z",
            b"TE:10\nTimestamp:2024-05-17 21:03:07Z",
        ),
        (b"guan", b"Timestamp: 2024-13-45T21:03:04", b"Timestamp: 2024-13-45T21:03:04"),
        (
            b"iXML",
            b"<BWF_TIME_REFERENCE_LOW>4294967295</><BWF_TIME_REFERENCE_HIGH>0</>"
            b"<SYNC_POINT_LIST>a secret</SYNC_POINT_LIST>",
            b"<BWF_TIME_REFERENCE_LOW>29999</><BWF_TIME_REFERENCE_HIGH>1</>",
        ),
    ],
)
def test_other_time_stamps_move_or_stay_whole(name, before, after):
    assert excerpt(flexq.Metadata(chunks=((name, before),)), 1000, 30000, 1).chunks[0][1] == after
