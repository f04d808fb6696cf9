import os
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from hypothesis import settings

import flexq

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # which take longer than they save

SAMPLES = Path(__file__).parent.parent / "samples"


def pytest_configure(config):
    """Before the whole suite, compile each kernel once, and not in every worker that needs it."""
    if config.args_source == config.ArgsSource.TESTPATHS and not hasattr(config, "workerinput"):
        subprocess.run([sys.executable, "-m", "flexq", "compile"], check=True)


def pytest_collection_modifyitems(items):
    """Slow tests go first, or one worker would be left alone with one at the end."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture(scope="session")
def speech():
    """5.3 s of speech at 16 kHz, float32 on the 16-bit grid. Read-only."""
    samples, _ = soundfile.read(SAMPLES / "speech.flac", dtype="float32")
    samples.flags.writeable = False
    return samples


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """Keeps the journals of folder jobs out of the user's home."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture(scope="session")
def own_model(tmp_path_factory):
    """The path of a model that is not built in."""
    path = tmp_path_factory.mktemp("model") / "own.fxm"
    flexq.train(SAMPLES, path, patterns=4)
    return path
