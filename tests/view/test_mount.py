"""`flexq mount`, as a process of its own. The tests skip where FUSE cannot mount."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest
import viewed

pytestmark = pytest.mark.skipif(not find_spec("mfusepy"), reason="needs the mount extra")

COMMAND = [sys.executable, "-m", "flexq", "mount"]
HAS_FUSE = shutil.which("fusermount3") and os.access("/dev/fuse", os.R_OK | os.W_OK)


@contextmanager
def mounted(folder, place):
    if not HAS_FUSE:
        pytest.skip("needs FUSE")
    place.mkdir()
    with subprocess.Popen([*COMMAND, folder, place], stderr=subprocess.PIPE, text=True) as process:
        try:
            first = process.stderr.readline()
            if "not permitted" in first or "Permission denied" in first:
                pytest.skip("this machine does not allow mounts")
            assert "is mounted at" in first
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    place = folder / "mount"
    for name in "a.fxq", os.fsdecode(b"caf\xe9.fxq"):
        (folder / name).write_bytes(viewed.call())
    (folder / "a.fxq").chmod(0o640)
    os.utime(folder / "a.fxq", ns=(0, 1_234_567_890_123_456_789))
    (folder / "hurt.fxq").write_bytes(viewed.damaged(viewed.call()))
    (folder / "short.fxq").write_bytes(viewed.call()[:-20])
    (folder / ".notes").write_text("as it is")
    (folder / "back.wav").symlink_to(place / "back.wav")
    with mounted(folder, place):
        yield place


def test_streams_are_wav_files_with_their_times_and_permissions(place):
    names = [b".notes", b"a.wav", b"caf\xe9.wav", b"hurt.wav", b"short.wav"]
    assert sorted(os.fsencode(path.name) for path in place.iterdir()) == names
    whole, status = viewed.decoded(viewed.call()), (place / "a.wav").stat()
    assert (status.st_mode, status.st_mtime_ns) == (0o100640, 1_234_567_890_123_456_789)
    assert status.st_size == len(whole)
    assert (place / ".notes").read_text() == "as it is"
    with ThreadPoolExecutor(4) as pool:
        paths = [place / os.fsdecode(name) for name in names[1:3]] * 2
        assert set(pool.map(Path.read_bytes, paths)) == {whole}


@pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")
def test_sox_reads_from_the_middle(place):
    sox = ["sox", place / "a.wav", "-t", "raw", "-", "trim", "7", "1"]
    assert subprocess.check_output(sox) == viewed.decoded(viewed.call())[-5 * 32000 : -4 * 32000]


def test_it_is_read_only_and_private(place):
    with pytest.raises(OSError, match="Read-only"):
        (place / "new").touch()
    mounts = Path("/proc/mounts").read_text().splitlines()
    (line,) = (line for line in mounts if f" {place} " in line)
    assert f"user_id={os.getuid()}" in line and "allow_other" not in line


def test_damage_is_an_input_output_error(place):
    whole = viewed.decoded(viewed.call())
    for name in "hurt.wav", "short.wav":
        with pytest.raises(OSError) as caught:
            (place / name).read_bytes()
        assert caught.value.errno == errno.EIO
    with (place / "hurt.wav").open("rb", buffering=0) as file:
        assert file.read(5 * 32000) == whole[: 5 * 32000]
        file.seek(8 * 32000)
        assert file.read() == whole[8 * 32000 :]


def test_a_stream_that_is_replaced_is_never_mixed_with_the_old_one(place):
    source, new = place.parent / "b.fxq", viewed.call(title="longer")
    source.write_bytes(viewed.call())
    with (place / "b.wav").open("rb", buffering=0) as old:
        assert old.read(4) == b"RIFF"
        source.with_suffix(".new").write_bytes(new)
        source.with_suffix(".new").replace(source)
        with pytest.raises(OSError, match="Stale"):
            old.read()
    assert (place / "b.wav").read_bytes() == viewed.decoded(new)
    source.unlink()


@pytest.mark.parametrize("request_to_stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_unmounts_even_with_a_file_open(tmp_path, request_to_stop):
    (tmp_path / "hurt.fxq").write_bytes(viewed.damaged(viewed.call()))
    place = tmp_path / "mount"
    with mounted(tmp_path, place) as process:
        handle = os.open(place / "hurt.wav", os.O_RDONLY)
        with pytest.raises(OSError):
            os.pread(handle, 1, 6 * 32000 + 16000)
        process.send_signal(request_to_stop)
        assert process.wait() == 0
        os.closerange(handle, handle + 1)
        assert process.stderr.read().count("hurt.fxq: the stream is damaged at 6.0") == 1
    assert list(place.iterdir()) == []


def test_a_missing_fuse_says_what_to_install(tmp_path):
    environment = os.environ | {"FUSE_LIBRARY_PATH": str(tmp_path / "absent.so")}
    done = subprocess.run([*COMMAND, ".", "."], env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "install the package fuse3" in done.stderr


@pytest.mark.skipif(not HAS_FUSE, reason="needs FUSE")
def test_a_mount_covers_no_files(tmp_path):
    from flexq.errors import FlexqError
    from flexq.view.mounting import mount

    (tmp_path / "a").mkdir()
    for folder, place in [(tmp_path / "a", tmp_path), (Path(__file__).parent, tmp_path)]:
        with pytest.raises(FlexqError, match="would cover"):
            mount(folder, place, print, print)
