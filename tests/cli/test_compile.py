"""`flexq compile`. `tests/compiled_worker.py` checks that it misses nothing."""

from uuid import uuid4

from flexq import FileError, jit, rehearsal
from flexq.cli import one_file
from flexq.jit import cache


def test_a_cache_that_cannot_be_written_fails_the_command(run, monkeypatch, tmp_path):
    def triple(value):
        return 3 * value

    monkeypatch.setattr(rehearsal, "families", lambda: [[lambda: jit.kernel(triple)(1)]])
    monkeypatch.setattr(cache, "folder", tmp_path / "a.wav" / "cache")
    assert "NUMBA_CACHE_DIR" in run("compile", "--jobs", 1, status=1).stderr
    monkeypatch.setattr(cache, "folder", tmp_path / "cache")
    assert str(tmp_path / "cache") in run("compile", "--jobs", 1).stdout
    assert list((tmp_path / "cache").glob("triple*"))


def test_a_command_shows_its_own_compiling_and_no_later_one(run, monkeypatch, tmp_path, capsys):
    def compile_one(*_):
        monkeypatch.setattr(cache, "folder", tmp_path / uuid4().hex)
        return jit.kernel(lambda value: 3 * value)(1)

    def fail_after_compiling(*_, **__):
        raise FileError(compile_one())

    monkeypatch.setitem(one_file._ACTIONS, "encode", fail_after_compiling)
    for _ in range(2):
        assert (
            run("encode", "a.wav", status=1, compiling=True).stderr.count("compiling kernels") == 1
        )
    assert compile_one() == 3
    assert not capsys.readouterr().err
