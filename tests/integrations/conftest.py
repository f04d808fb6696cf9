"""These tests need PyTorch and the libraries built on it. `.ci/check-integrations` runs them."""

import os
import subprocess
import sys

import pytest
import soundfile

os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, speech):
    """A tree like LibriSpeech's under "flac", and the same coded under "coded"."""
    root = tmp_path_factory.mktemp("corpus")
    for speaker in 19, 26:
        folder = root / "flac" / "dev-clean" / str(speaker) / "198"
        folder.mkdir(parents=True)
        names = [f"{speaker}-198-{number:04}" for number in range(3)]
        for number, name in enumerate(names):
            soundfile.write(folder / f"{name}.flac", speech[speaker + 35000 * number :], 16000)
        (folder / f"{speaker}-198.trans.txt").write_text("".join(f"{n} A TEXT\n" for n in names))
    command = ["encode", root / "flac", "-o", root / "coded", "--bitrate", "24", "--copy-rest"]
    subprocess.run([sys.executable, "-m", "flexq", *command], check=True)
    return root
