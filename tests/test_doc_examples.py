"""The examples of the README and of the pages for users run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from flexq.cli import commands

ROOT = Path(__file__).parent.parent
PLAIN = re.compile(r"(flexq [\w ./:=-]+(#.*)?\n)+")


@pytest.fixture(autouse=True)
def beside_the_samples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)


def examples(page, language):
    found = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["api.md", "../README.md"])
def test_the_python_examples_run(page):
    names = {}
    for example in examples(page, "python"):
        exec(example, names)


@pytest.mark.parametrize("page", ["usage.md", "archives.md", "../README.md"])
def test_the_shell_examples_run(monkeypatch, page):
    shutil.copytree("samples", "calls")
    if page == "archives.md":  # it keeps a decoder beside the archive
        for folder in "reference", "flexq/models", "docs":
            shutil.copytree(ROOT / folder, folder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    tools = "ffmpeg", "sox", "par2", "sha256sum"
    skipped = ["pytest", *(tool for tool in tools if shutil.which(tool) is None)]
    for example in examples(page, "sh"):
        example = example.rpartition(".venv/bin/")[2]  # .ci/ checks the installing
        if any(tool in example for tool in skipped):
            continue
        if page != "../README.md" and PLAIN.fullmatch(example):  # spare each line an interpreter
            for line in example.splitlines():
                result = CliRunner().invoke(commands, shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, (line, result.output)
        else:
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", example], check=True)
