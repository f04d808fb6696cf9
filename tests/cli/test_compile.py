"""`flexq compile`. `tests/compiled_worker.py` checks that it misses nothing."""

from flexq import jit, rehearsal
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
