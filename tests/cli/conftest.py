import re
import subprocess
import sys
import time

import pytest
import soundfile
from click.testing import CliRunner

from flexq.cli import commands


@pytest.fixture(autouse=True)
def in_a_folder_with_a_clip(tmp_path, monkeypatch, speech):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", speech, 16000, "PCM_16")


@pytest.fixture
def run():
    """Runs a command in this process, and checks its exit status.

    What it says of compiling depends on the tests before it, and is dropped unless asked for.
    """

    def run(*arguments, status=0, compiling=False):
        result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        if not compiling:
            result.stderr_bytes = re.sub(
                rb"(?m)^(flexq: )?compiling .*\n", b"", result.stderr_bytes
            )
        return result

    return run


@pytest.fixture
def start():
    """Starts a command as a process of its own, with pipes."""
    started = []

    def start(*arguments, module="flexq", **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [sys.executable, "-m", module, *map(str, arguments)]
        started.append(subprocess.Popen(command, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def wait_until():
    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait_until
