"""Tags, recorders' fields and their time stamps."""

import json
import os
import shutil
from pathlib import Path

import pytest
import soundfile
from odd_files import id3 as id3_tag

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


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("Jane Roe", {"chunks": ((b"bext", BEXT),)}),
        ("Ann", {"chunks": ((b"iXML", b"<NOTE>ANN, take 2</NOTE>"),)}),
        ("Jane Roe", {"chunks": ((b"id3 ", id3_tag(TOPE=b"\1" + "Jane Roe".encode("utf-16"))),)}),
        ("Jörg Müller", {"chunks": ((b"bext", "von Jörg Müller".encode("cp1252")),)}),
        ("张伟", {"chunks": ((b"bext", "录音张伟".encode("gbk")),)}),
        ("Roe & Roe", {"chunks": ((b"iXML", b"<NOTE>Roe &amp; Roe</NOTE>"),)}),
        ("Jane Roe", {"pictures": (Picture(3, "image/png", "Photo of Jane Roe", b""),)}),
        ("Jane Roe", {"pictures": (Picture(3, "image/png", "", b"tEXtAuthor\0Jane Roe"),)}),
    ],
)
def test_every_way_to_take_a_name_out_warns_of_its_traces(run, speech, name, place):
    metadata = flexq.Metadata({"artist": name}, **place)
    for command in (
        "tag a.fxq --remove artist",
        "tag a.fxq artist=Anonymous",
        "encode a.fxq -o b.fxq --lossless --tag artist=",
        "encode a.fxq -o c/ --lossless --tag artist=Anonymous",
    ):
        flexq.write("a.fxq", speech[:99], 16000, metadata=metadata, lossless=True, force=True)
        assert "also stands in" in run(*command.split()).stderr


def test_a_short_name_within_a_word_is_no_trace(run, speech):
    metadata = flexq.Metadata({"artist": "Ann", "title": "Channel 1", "tracknumber": "1"})
    flexq.write("a.fxq", speech[:99], 16000, metadata=metadata, lossless=True)
    assert run("tag", "a.fxq", "artist=", "tracknumber=").stderr == ""


def test_several_files_are_tagged_and_keep_their_dates(run):
    os.utime("a.wav", (1e9, 1e9))
    run("encode", "a.wav", "--lossless", "--tag", "caller=Jane")
    run("encode", "a.wav", "--lossless", "-o", "b=1.fxq")
    files = "a.fxq", "b=1.fxq"
    assert "none of" in run("tag", *files, "--remove", "calller", status=2).stderr
    said = run("tag", "gone.fxq", *files, "see=a.fxq", "--remove", "caller", status=1).stderr
    assert "gone.fxq: No such" in said and Path("a.fxq").stat().st_mtime == 1e9
    assert run("tag", *files).stdout == "a.fxq: see=a.fxq\nb=1.fxq: see=a.fxq\n"


def test_a_tagged_stream_is_already_done(run, monkeypatch, tmp_path):
    job = "encode", "a.wav", "-o", "out/", "--mode", "ce", "--tag", "case=1"
    run(*job)
    run("tag", "out/a.fxq", "case=2")
    assert "1 already done" in run(*job).stderr
    run("tag", "out/a.fxq", "case=1", "caller=Jane")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
    assert "1 already done" in run(*job).stderr
    assert "already exists" in run(*job, "--tag", "caller=", status=1).stderr
    assert flexq.info("out/a.fxq").tags == {"case": "1", "caller": "Jane"}
    with soundfile.SoundFile("a.wav", "r+") as file:
        file.title = "Added later"
    assert "already exists" in run(*job, status=1).stderr
