import os
import shutil
import threading
from pathlib import Path

import pytest

from flexq import FileError
from flexq.files.atomic import atomic_write, remove_leftovers, unfinished_removed


def write(path, data, **options):
    with atomic_write(path, **options) as file:
        file.write(data)


def test_the_name_appears_only_when_the_file_is_complete(tmp_path):
    path = tmp_path / ("x" * 255)
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert not path.exists()
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"new"


def test_an_interruption_keeps_the_old_file_and_leaves_nothing(tmp_path):
    write(tmp_path / "a", b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a", force=True) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_only_force_replaces_and_it_keeps_permissions(tmp_path):
    path = tmp_path / "a"
    write(path, b"old")
    path.chmod(0o600)
    write(path, b"old", accept_same=True)
    for options in ({}, {"accept_same": True}):
        with pytest.raises(FileError, match="a: already exists"):
            write(path, b"new", **options)
    assert path.read_bytes() == b"old"
    write(path, b"new", force=True)
    assert path.read_bytes() == b"new" and path.stat().st_mode & 0o777 == 0o600


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(FileError, match="already exists"), atomic_write(tmp_path / "a"):
        (tmp_path / "a").write_bytes(b"theirs")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"theirs"]


def test_a_named_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with os.fdopen(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "fifo", b"data")
        assert reader.read() == b"data"
    assert (tmp_path / "fifo").is_fifo()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileError, match="gone/a: No such file"):
        write(tmp_path / "gone" / "a", b"")


def test_a_private_output_is_private_while_it_is_written(tmp_path):
    (tmp_path / "in").touch(0o600)
    with atomic_write(tmp_path / "a", like=(tmp_path / "in").stat()):
        (partial,) = tmp_path.glob(".*")
        assert partial.stat().st_mode & 0o777 == 0o600


def test_another_group_gets_no_more_than_everybody(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    times = dict.fromkeys(["st_atime_ns", "st_mtime_ns"], 0)
    like = os.stat_result((0o664, 0, 0, 0, 0, os.getgid() + 1, 0, 0, 0, 0), times)
    write(tmp_path / "a", b"", like=like)
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o644


def test_an_output_goes_to_its_inputs_owner(tmp_path, monkeypatch):
    given = []
    monkeypatch.setattr(os, "chown", lambda _, *owners: given.append(owners))
    times = dict.fromkeys(["st_atime_ns", "st_mtime_ns"], 0)
    like = os.stat_result((0o600, 0, 0, 0, os.getuid() + 1, os.getgid(), 0, 0, 0, 0), times)
    write(tmp_path / "a", b"", like=like)
    assert (like.st_uid, -1) in given


def test_only_a_dead_writers_file_is_a_leftover(tmp_path):
    with atomic_write(tmp_path / "a") as file:
        (live,) = tmp_path.iterdir()
        shutil.copy(live, live.with_name(live.name.rsplit(".", 2)[0] + ".00000000.part"))
        remove_leftovers(tmp_path, ["a"])
        assert list(tmp_path.iterdir()) == [live]
        file.write(b"whole")
    assert (tmp_path / "a").read_bytes() == b"whole"


def test_an_error_at_the_very_end_leaves_nothing(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(122, "Disk quota exceeded")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(FileError, match="a: Disk quota"):
        write(tmp_path / "a", b"data")
    assert not list(tmp_path.iterdir())


def test_a_stopping_worker_closes_its_file_first_as_windows_demands(tmp_path, monkeypatch):
    def unlink(path):
        if not file.closed:
            raise PermissionError
        os.remove(path)  # noqa: PTH107

    monkeypatch.setattr(Path, "unlink", unlink)
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a") as file:
        with unfinished_removed():
            pass
        left = list(tmp_path.iterdir())
        raise KeyboardInterrupt
    assert not left


def test_no_file_is_started_while_a_process_is_leaving(tmp_path):
    writer = threading.Thread(target=write, args=(tmp_path / "late", b"data"))
    with unfinished_removed():
        writer.start()
        writer.join(0.2)
        assert not list(tmp_path.iterdir())
    writer.join()
    assert (tmp_path / "late").read_bytes() == b"data"
