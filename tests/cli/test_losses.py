"""`encode`, `--copy-rest` and `verify --against` agree on what deleting the originals loses."""

import json
import shutil
from pathlib import Path

import pytest
from odd_files import CHIRP, NOISE, chunk, muxed, wav, written

import flexq

ENCODE = ("encode", "in", "-o", "out", "--lossless")
AUDIT = ("verify", "out", "--against", "in")
FILM = muxed("mp4", "aac", NOISE[:4000], video=True)
JOINED = b"".join(wav(before=chunk(b"bext", name.ljust(602, b"\0"))) for name in (b"one", b"two"))


def tree(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture(autouse=True)
def originals(in_a_folder_with_a_clip):
    Path("in").mkdir()
    Path("in/plain.wav").write_bytes(wav())


@pytest.mark.parametrize(
    ("name", "data", "status"),
    [
        ("film.mp4", FILM, 0),
        ("joined.wav", JOINED, 0),
        ("plain.txt", b"a transcript", 0),
        ("flexq-birds.fxm", b"a model of the user's, and no copy", 0),
        (".flexq-notes.part", b"no unfinished output", 0),
        ("features.htk", bytes(range(200)), 0),
        ("CALL.DAT", CHIRP.tobytes(), 0),
        ("plain.ulaw", bytes(range(256)), 0),
        ("call.sln48", CHIRP.tobytes(), 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_loss_fails_the_audit_until_it_is_copied_or_accepted(run, name, data, status):
    Path("in", name).write_bytes(data)
    run(*ENCODE, status=status)
    assert name in run(*AUDIT, status=1).stdout
    assert name in run(*AUDIT, "--accept-losses").stdout
    for _ in range(2):  # the streams are now known to be done, and then the copy too
        run(*ENCODE, "--copy-rest")
        assert Path("out", name).read_bytes() == data and not Path("out/plain.wav").exists()
    run(*AUDIT)
    run("decode", "out", "-o", "back", "--copy-rest")
    assert tree("in").items() <= tree("back").items()
    run("encode", "out", "-o", "small", "--mode", "ce", "--copy-rest")
    run("verify", "small", "--against", "in")
    run("verify", "small", "--against", "out")
    Path("out", name).write_bytes(data[:-1])
    run(*AUDIT, status=1)


def test_a_missing_or_damaged_recording_is_no_loss_to_accept(run):
    run(*ENCODE)
    Path("in/short.wav").write_bytes(wav()[:3000])
    assert "missing" in run(*AUDIT, "--accept-losses", status=1).stdout
    assert "copied as it is" in run(*ENCODE, "--copy-rest", status=1).stderr
    assert "1 recordings have an exact copy" in run(*AUDIT).stdout


@pytest.mark.parametrize("output", ["in", "in/coded"])
def test_an_archive_may_lie_among_its_originals(run, output):
    Path("in/film.mp4").write_bytes(FILM)
    run("encode", "in", "-o", output, "--lossless", "--copy-rest")
    before = tree("in")
    assert "encoded 0" in run("encode", "in", "-o", output, "--lossless", "--copy-rest").stderr
    assert tree("in") == before
    run("verify", output, "--against", "in", status=int(output == "in"))  # a film is not its copy


def test_a_link_to_the_original_is_no_copy(run):
    Path("in/plain.txt").write_text("a transcript")
    run(*ENCODE)
    Path("out/plain.txt").symlink_to("../in/plain.txt")
    run(*AUDIT, status=1)


def test_a_tag_that_was_removed_is_a_loss_but_brings_no_copy(run):
    Path("in/plain.wav").write_bytes(wav(before=chunk(b"LIST", b"INFO" + chunk(b"IART", b"Ann\0"))))
    said = run(*ENCODE, "--copy-rest", "--tag", "artist=").stderr
    assert "its tag artist" in said and set(tree("out")) == {"plain.fxq"}
    report = json.loads(run(*AUDIT, "--json", status=1).stdout)
    assert not report["ok"] and report["files"][0]["losses"] == ["its tag artist"]
    Path("in/film.mp4").write_bytes(FILM)
    assert "keeps its old tags" in run(*ENCODE, "--copy-rest", "--tag", "artist=").stderr


def test_a_new_tag_loses_what_only_the_wav_header_held(run):
    Path("in/plain.wav").write_bytes(wav() + b"Some notes that were added to the end")
    run(*ENCODE)
    run(*AUDIT)
    assert "text after its audio" in run("tag", "out/plain.fxq", "case=1", status=1).stderr
    run(*AUDIT)
    run("tag", "out/plain.fxq", "case=1", "--force")
    assert "text after its audio" in run(*AUDIT, status=1).stdout


@pytest.mark.parametrize("name", ["._x.wav", "Mr.Smith", "interview.part1"])
def test_names_stay_whole(run, name):
    Path("in/plain.wav").rename(f"in/{name}")
    run(*ENCODE)
    run(*AUDIT)
    run("decode", "out", "-o", "back")
    assert set(tree("back")) == {name.removesuffix(".wav") + ".wav"}
    (stream,) = Path("out").iterdir()
    stream.rename("out/._x.wav.fxq" if name[0] == "." else f"out/{Path(name).stem}.fxq")
    run(*AUDIT)  # as release 0.2.0 named it


def test_an_archive_is_coded_again_with_its_metadata(run):
    Path("in/plain.wav").write_bytes(wav(before=chunk(b"bext", bytes(602))))
    run(*ENCODE, "--tag", "title=Dawn")
    said = run("encode", "out", "-o", "small", "--bitrate", 12, "--copy-rest").stderr
    about = flexq.info("small/plain.fxq")
    assert "encoded 1 " in said and (about.mode, about.chunks) == ("vbr", ["bext"])
    assert about.tags == {"title": "Dawn"}
    for first in "in", "out":
        assert "1 of 1 streams are lossy" in run("verify", "small", "--against", first).stdout
    before = tree("out")
    assert "not coded again" in run("encode", "out", "-o", "out", "--force", status=1).stderr
    assert "is an input" in run("encode", "out/plain.fxq", "--force", status=1).stderr
    assert tree("out") == before


def test_a_rerun_with_a_shells_star_does_not_code_its_outputs(run):
    run("encode", "a.wav", "--lossless")
    assert "1 already done" in run("encode", "a.fxq", "a.wav", "--lossless").stderr


def test_a_marked_stream_says_so_and_never_passes(run):
    run(*ENCODE)
    shutil.copytree("out", "whole")
    run("mute", "out/plain.fxq", "0.1-0.2", "--in-place")
    for command in ("info", "out/plain.fxq"), ("info", "out"), ("verify", "out"):
        assert "muted" in run(*command).stdout
    assert flexq.info("out/plain.fxq").muted == [(0.1, 0.2)]
    run("encode", "out", "-o", "again", "--rate", 11025)
    assert flexq.info("again/plain.fxq").muted == [pytest.approx((0.1, 0.2), abs=1e-4)]
    assert "muted" in run("verify", "again", "--against", "out", "--accept-losses").stdout
    for coded, first in ("out", "in"), ("out", "whole"), ("again", "in"):
        run("verify", coded, "--against", first, "--accept-losses", status=1)

    run("decode", "out/plain.fxq", "-o", "bare.wav")
    run("encode", "bare.wav")
    audit = run("verify", "bare.fxq", "--against", "out/plain.fxq", status=1)
    assert "not carried: its mark (muted" in audit.stdout


def test_a_link_to_another_original_is_no_copy(run):
    run(*ENCODE)
    for name, other in "ab", "ba":
        Path("in", name).write_text("the same words")
        Path("out", name).symlink_to(Path("in", other).absolute())
    assert "2 other files are not carried over" in run(*AUDIT, status=1).stdout


def test_a_stream_of_two_originals_is_counted_once(run):
    Path("in/film.mp4").write_bytes(FILM)
    run(*ENCODE, "--copy-rest")
    run("encode", "out", "-o", "small", "--copy-rest")
    assert "2 of 2 streams are lossy" in run("verify", "small", "--against", "out").stdout


@pytest.mark.parametrize("command", [("mute", "0-0.1"), ("repair",), ("cut",)])
def test_a_stream_is_never_named_as_audio_or_a_folder(run, command):
    run(*ENCODE)
    for output in "new.wav", "new/", "out":
        run(command[0], "out/plain.fxq", *command[1:], "-o", output, status=2)


def test_streams_larger_than_a_lossy_source_are_counted(run):
    Path("in/call.gsm").write_bytes(written("RAW", "GSM610", CHIRP, 8000))
    Path("in/tiny.wav").write_bytes(wav(b"\1\0"))
    assert ", 1 larger than a lossy source" in run(*ENCODE).stderr.splitlines()[-1]
    assert "larger as a stream" in run("encode", "in/call.gsm", "--lossless").stderr


def test_the_summary_counts_a_models_copy_and_a_damaged_one_is_named(run, tmp_path):
    run("train", ".", "-o", "own.fxm", "--patterns", 24)
    said = run("encode", "in", "-o", "out", "--model", "own.fxm").stderr
    size = sum(map(len, tree("out").values()))
    assert size > 10_000 and f"to {size / 1e6:.2f} MB" in said
    (copy,) = Path("out").glob("*.fxm")
    data = bytearray(copy.read_bytes())
    data[-9] ^= 1
    copy.write_bytes(data)
    said = run("decode", "out/plain.fxq", status=1).stderr
    assert copy.name in said and "is damaged" in said


def test_verify_prints_json(run):
    run(*ENCODE)
    run("encode", "a.wav", "-o", "out/", "--lossless")
    Path("out/a.fxq").write_bytes(Path("out/a.fxq").read_bytes()[:-9000])
    Path("out/b.fxq").write_bytes(b"something else")
    report = json.loads(run("verify", "out", "--json", status=1).stdout)
    assert [file["ok"] for file in report["files"]] == [False, True] and len(report["errors"]) == 1
    last = report["files"][0]["damage"][-1]
    assert last["start"] > 0 and last["end"] is None


@pytest.mark.parametrize("arguments", ["decode a.fxq b.fxq -o both.wav", "encode in -o all.fxq"])
def test_several_inputs_do_not_go_into_one_file(run, arguments):
    assert "names one file" in run(*arguments.split(), status=2).stderr
    assert not Path(arguments.split()[-1]).exists()


@pytest.mark.parametrize("option", ["metadata", "channels", "sample_format", "law"])
def test_convert_refuses_an_option_that_the_command_lacks(option):
    flexq.convert("a.wav", "a.fxq", lossless=True, format=None)
    for target in "b.fxq", "b.wav":
        with pytest.raises(flexq.UsageError, match=option):
            flexq.convert("a.fxq", target, **{option: 2})
