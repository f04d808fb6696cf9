"""Real processes that meet a full disk, a signal, or an install that they cannot write to."""

import os
import resource
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest

import flexq

ENCODE = ("encode", "--mode", "ce")


@pytest.mark.parametrize(
    ("target", "share"),
    [("b.fxq", 0.5), ("b.wav", 0.1), ("b.flac", 0.1), ("b.flac", 0.9999), ("b.mp3", 0.5)],
)
def test_a_full_disk_harms_nothing(run, start, target, share):
    run(*ENCODE, "a.wav")
    command = (*ENCODE, "a.wav") if target == "b.fxq" else ("decode", "a.fxq")
    run(*command, "-o", target)
    room = int(share * Path(target).stat().st_size)
    run("verify", "a.fxq")  # every kernel is now cached, so only the output meets the limit
    Path(target).write_bytes(b"old")
    before = sorted(Path().iterdir())
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    process = start(*command, "-o", target, "--force", preexec_fn=limit, text=True)
    last_line = process.communicate()[1].splitlines()[-1]
    assert process.returncode == 1 and last_line.startswith(f"flexq: {target}: ")
    assert sorted(Path().iterdir()) == before and Path(target).read_bytes() == b"old"


def test_a_closed_pipe_is_one_line(run, start):
    run(*ENCODE, "a.wav")
    run("verify", "a.fxq")
    process = start("decode", "a.fxq", "-o", "-", text=True)
    process.stdout.close()
    assert process.stderr.read() == "flexq: <stdout>: Broken pipe\n" and process.wait() == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_no_partial_output_of_a_decode(run, start, wait_until, stop):
    run(*ENCODE, "a.wav")
    Path("b.wav").write_bytes(b"old")
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # background jobs ignore it
    process = start("decode", "-", "-o", "b.wav", "--force", preexec_fn=listen)
    process.stdin.write(Path("a.fxq").read_bytes()[:9000])
    process.stdin.flush()
    wait_until(lambda: list(Path().glob(".*.part")))
    process.send_signal(stop)
    assert process.wait() != 0 and b"Traceback" not in process.stderr.read()
    assert Path("b.wav").read_bytes() == b"old"
    assert stop == signal.SIGKILL or not list(Path().glob(".*.part"))


def test_a_read_only_install_without_a_cache_works_and_says_that_it_compiles(run, start, tmp_path):
    run("encode", "a.wav", "--mode", "cr")
    site = tmp_path / "site"
    shutil.copytree(Path(flexq.__file__).parent, site / "flexq", ignore=lambda *_: ["__pycache__"])
    # A file in a folder's place stops even root from writing there.
    for folder in [path.parent for path in site.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    before = sorted(site.rglob("*"))
    nowhere = str(tmp_path / "a.wav" / "home")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    environment = {**os.environ, **places, "PYTHONPATH": str(site)}
    process = start("decode", "a.fxq", "-o", "out/", env=environment, text=True)
    assert process.communicate()[1].count("compiling kernels") == 1 and process.returncode == 0
    assert Path("out/a.wav").exists() and sorted(site.rglob("*")) == before
