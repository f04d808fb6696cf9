"""The kernel cache saves time, and no state of it stops a run or changes a result."""

import errno
import gc
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

from flexq import jit
from flexq.jit import cache


def double(value):
    return 2 * value


def run():
    """Whether a new process would find `double` in the cache. It must work either way."""
    with event.install_recorder("numba:compile") as compiled:
        assert jit.kernel(double)(21) == 42
    return not compiled.buffer


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", tmp_path / "cache")
    return tmp_path / "cache"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:512] + bytes(512) + data[1024:],
    ],
    ids=["emptied", "cut", "zeroed"],
)
def test_a_damaged_file_is_compiled_again_and_mended(folder, spoil):
    assert [run(), run()] == [False, True]
    for path in folder.iterdir():
        path.write_bytes(spoil(path.read_bytes()))
    assert [run(), run()] == [False, True]


def test_a_full_disk_costs_only_time(folder, monkeypatch):
    def fill(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert [run(), run()] == [False, False]
    assert not list(folder.iterdir())


def test_a_folder_that_cannot_be_made_costs_only_time(folder):
    folder.touch()
    assert [run(), run()] == [False, False]


def test_code_of_another_numba_is_not_loaded(monkeypatch):
    run()
    monkeypatch.setattr(numba, "__version__", "0.0.1")
    assert not run()


def test_python_and_kernels_call_one_form_of_a_shared_kernel(folder):
    twice = jit.shared_kernel(double)
    assert jit.kernel(lambda value: twice(value) + 1)(20) == 41
    forms = len(list(folder.glob("double*")))
    assert twice(21) == 42 and len(list(folder.glob("double*"))) == forms == 1


def test_a_kernel_without_its_source_runs_and_is_not_kept(folder, monkeypatch):
    monkeypatch.setattr(double, "__code__", double.__code__.replace(co_filename="frozen.py"))
    assert [run(), run()] == [False, False]
    assert not folder.exists()


def test_kernels_compile_where_a_host_program_has_turned_numba_off(monkeypatch):
    def total(count):
        return np.full(count, 3, np.uint16).sum()  # which numba compiles helpers for

    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    assert jit.kernel(total)(4) == 12


def test_an_edit_to_a_module_without_kernels_changes_the_fingerprint(tmp_path, monkeypatch):
    constants = tmp_path / "quantization" / "constants.py"
    constants.parent.mkdir()
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    found = set()
    for value in 1, 2:
        constants.write_text(f"STEP = {value}")
        found.add(cache._fingerprint())
    assert len(found) == 2


CALLERS = """
from numba.core import event
from flexq.jit import inline, kernel

@kernel
def tripled(value):
    return 3 * value

@inline
def step(value):
    if value < 0:
        raise ValueError("negative")
    return tripled(value) + 1

@kernel
def caller(value):
    return step(value) + tripled(2)

with event.install_recorder("numba:compile") as compiled:
    try:
        caller(-7)
    except ValueError as error:
        names = {found.data["dispatcher"].__name__ for _, found in compiled.buffer}
        print(error, caller(5), *sorted(names & {"tripled", "step", "caller"}))
"""


def test_a_cached_kernel_brings_back_the_kernels_that_it_calls(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(CALLERS)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = partial(subprocess.check_output, [sys.executable, script], env=env, text=True)
    assert printed() == "negative 22 caller step tripled\n"
    assert printed() == "negative 22\n"
    (callee,) = tmp_path.glob("*/tripled*")
    callee.unlink()
    assert printed() == "negative 22 tripled\n"
    assert callee.exists()


def test_an_interrupted_compilation_can_be_repeated(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    compiled = jit.kernel(double)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(numba.core.compiler, "compile_extra", interrupt)
        compiled(1.5)
    assert compiled(1.5) == 3
    assert gc.isenabled()
