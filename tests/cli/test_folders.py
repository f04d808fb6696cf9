import os
import shutil
import signal
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from odd_files import CHIRP, NOISE, muxed, sphere, wav, written

import flexq
from flexq.files import convert
from flexq.files.jobs import batch, folders
from flexq.training.corpus import Corpus

ENCODE = ("encode", "--mode", "ce")


def tree(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def streams(folder):
    return list(Path(folder).glob("*.fxq"))


@pytest.fixture
def corpus():
    Path("in/dr 1/é").mkdir(parents=True)
    shutil.copy("a.wav", "in/a.b.wav")
    Path("in/dr 1/é/SA1.WAV").write_bytes(sphere())
    Path("in/dr 1/é/SA1.PHN").write_text("0 1 h#")
    Path("in/._a.b.wav").write_bytes(b"attributes")
    Path("in/dr 1/loop").symlink_to("..")


@pytest.fixture
def many(speech):
    """More files than one process takes on."""
    Path("in").mkdir()
    for number in range(100):
        soundfile.write(f"in/{number}.wav", speech[100 * number :][:16000], 16000)


def test_a_folder_becomes_the_same_tree(run, corpus):
    summary = run(*ENCODE, "in", "-o", "out").stderr
    assert "encoded 2 " in summary and "2 not audio" in summary
    assert set(tree("out")) == {"a.b.fxq", "dr 1/é/SA1.fxq"}
    run("decode", "out", "-o", "back")
    assert set(tree("back")) == {"a.b.wav", "dr 1/é/SA1.wav"}
    assert soundfile.info("back/dr 1/é/SA1.wav").frames == 4001


def test_several_files_go_beside_themselves_or_into_a_folder(run, corpus):
    run(*ENCODE, "a.wav", "in/a.b.wav")
    run(*ENCODE, "a.wav", "in/a.b.wav", "-o", "out")
    assert tree("out") == {path.name: path.read_bytes() for path in streams(".") + streams("in")}


def test_a_bad_file_is_named_and_the_rest_go_on(run, corpus):
    Path("in/bad\x1b.wav").write_bytes(b"RIFF")
    Path("in/gone.wav").symlink_to("nowhere")
    messages = run(*ENCODE, "in", "-o", "out", status=1).stderr
    assert (
        "in/bad\\x1b.wav: " in messages and "in/gone.wav: " in messages and "2 failed" in messages
    )
    assert len(tree("out")) == 2


def test_two_inputs_for_one_output_are_refused_before_any_work(run, corpus):
    shutil.copy("a.wav", "in/a.b.flac")
    message = run(*ENCODE, "in", "-o", "out", status=2).stderr
    assert "in/a.b.flac and in/a.b.wav" in message and not Path("out").exists()


def test_each_folder_gets_one_copy_of_a_users_model(run, corpus, own_model):
    run("encode", "in", "-o", "out", "--model", own_model)
    copy = f"flexq-{flexq.info(own_model).model}.fxm"
    assert {name for name in tree("out") if name.endswith(".fxm")} == {copy, f"dr 1/é/{copy}"}
    assert "0 not streams" in run("decode", "out", "-o", "back").stderr
    Path("out", copy).unlink()
    run("encode", "in", "-o", "out", "--model", own_model)
    assert Path("out", copy).exists()


def test_a_rerun_skips_known_outputs_without_coding_them(run, corpus, monkeypatch):
    run(*ENCODE, "in", "-o", "out")
    monkeypatch.delattr(convert, "encode_file")
    assert "2 already done" in run(*ENCODE, "in", "-o", "out").stderr


def test_without_a_journal_a_rerun_skips_outputs_that_turn_out_the_same(run, corpus):
    run(*ENCODE, "in", "-o", "out")
    Path("out").rename("moved")
    before = Path("moved/a.b.fxq").stat()
    assert "2 already done" in run(*ENCODE, "in", "-o", "moved").stderr
    assert Path("moved/a.b.fxq").stat().st_mtime_ns == before.st_mtime_ns


@pytest.mark.parametrize("change", ["settings", "input", "output"])
def test_any_other_existing_output_is_an_error_naming_it(run, corpus, speech, change):
    run(*ENCODE, "in", "-o", "out")
    if change == "input":  # of the same size and date
        before = Path("in/a.b.wav").stat()
        soundfile.write("in/a.b.wav", speech[::-1], 16000)
        os.utime("in/a.b.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "output":
        Path("out/a.b.fxq").write_bytes(b"someone's work")
    outputs = tree("out")
    rerun = (*ENCODE, "in", "-o", "out", *(["--snr", 9] if change == "settings" else []))
    assert "out/a.b.fxq: already exists" in run(*rerun, status=1).stderr
    assert tree("out") == outputs
    run(*rerun, "--force")
    assert tree("out") != outputs


def test_a_long_file_has_the_same_bytes_with_any_jobs(run, speech):
    soundfile.write("long.wav", np.tile(speech, 12), 16000)
    for jobs in (1, 3):
        run(*ENCODE, "long.wav", "-o", f"{jobs}/", "--jobs", jobs)
        run("decode", f"{jobs}/long.fxq", "--jobs", jobs)
    assert tree("1") == tree("3")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_job_of_two_processes_resumes(run, start, wait_until, many, stop):
    run(*ENCODE, "in", "-o", "expected", "--jobs", 1)
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = start(*ENCODE, "in", "-o", "out", "--jobs", 2, preexec_fn=listen)
    wait_until(lambda: streams("out"))
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1]  # which also waits for the workers to end
    assert tree("out").items() <= tree("expected").items()
    run(*ENCODE, "in", "-o", "out", "--jobs", 2)
    assert tree("out") == tree("expected")


def test_every_recording_is_coded_or_named_and_the_rest_counted_by_ending(run):
    files = {
        "browser.webm": muxed("webm", "libopus", NOISE[:4000]),
        "film.mp4": muxed("mp4", "aac", NOISE[:4000], video=True),
        "film 2.3gp": muxed("3gp", "aac", NOISE[:4000], video=True),
        "call.gsm": written("RAW", "GSM610", CHIRP, 8000),
        "mail.wav49": written("WAV", "GSM610", CHIRP, 8000),
        "no ending": wav(),
        "take.01": wav(),
        "take.02": written("MP3"),
        "blob.dat": written("FLAC"),
        "bare.ul": bytes(range(256)),
        "a.txt": "text".encode("utf-16"),
        "b.TXT": b"",
        "photo.heic": b"\0\0\0\x18ftypheic" + bytes(99),
    }
    Path("in").mkdir()
    for name, data in files.items():
        Path("in", name).write_bytes(data)
    *_, summary = lines = run(*ENCODE, "in", "-o", "out", status=1).stderr.splitlines()
    assert any(line.startswith("flexq: in/bare.ul: it has no header") for line in lines)
    assert "flexq: in/film 2.3gp and 1 more: not carried: its video track" in lines
    assert "1 failed, " in summary
    assert summary.endswith(", 3 not audio and so not carried over (2 .txt, 1 .heic)")
    coded = ["browser", "film", "film 2", "call", "mail", "no ending", "take.01", "take.02", "blob"]
    assert set(tree("out")) == {f"{name}.fxq" for name in coded}
    assert len(Corpus("in").paths) == len(coded)
    Path("out/blob.fxq").rename("out/blob")
    assert "decoded 9 " in run("decode", "out", "-o", "back").stderr


def test_names_that_differ_in_case_clash_only_on_a_disk_that_ignores_it(run, monkeypatch):
    Path("in").mkdir()
    Path("in/Take.wav").write_bytes(wav())
    Path("in/take.flac").write_bytes(written("FLAC"))

    def exists(path):
        beside = path.parent.iterdir() if path.parent.is_dir() else []
        return path.name.lower() in (other.name.lower() for other in beside)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "exists", exists)
        assert "would both become" in run(*ENCODE, "in", "-o", "in", "--force", status=2).stderr
    assert set(tree("in")) == {"Take.wav", "take.flac"}
    assert "encoded 2 " in run(*ENCODE, "in", "-o", "out").stderr


def test_a_disk_without_inode_numbers_resumes_and_protects_inputs(run, corpus, monkeypatch):
    def stat(path, real=os.stat, **options):
        status = real(path, **options)
        times = {name: getattr(status, name) for name in dir(status) if name.endswith("time_ns")}
        return os.stat_result((status[0], 0, *status[2:]), times)

    monkeypatch.setattr(os, "stat", stat)
    run(*ENCODE, "in", "-o", "out")
    assert "2 already done" in run(*ENCODE, "in", "-o", "out").stderr
    with pytest.raises(flexq.FileError, match="is an input"):
        folders.refuse_replacing([Path("a.wav")], [Path("in/../a.wav")])


@pytest.mark.parametrize(
    ("cores", "platform", "processes"),
    [(1, "linux", []), (100, "linux", [100]), (100, "win32", [61])],
)
def test_jobs_follow_the_cores_allowed_and_the_systems_limit(
    run, monkeypatch, cores, platform, processes
):
    def workers(jobs, *_, **__):
        started.append(jobs)
        raise flexq.FlexqError

    started = []
    Path("in").mkdir()
    for number in range(100):
        Path(f"in/{number}.wav").touch()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(batch, "_BATCH_FILES", 1)
    monkeypatch.setattr(batch, "workers", workers)
    monkeypatch.setattr("flexq.files.jobs.workers.sys", SimpleNamespace(platform=platform))
    run(*ENCODE, "in", "-o", "out", status=1)
    assert started == processes
