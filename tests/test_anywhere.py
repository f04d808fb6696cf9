"""Stored streams decode the same in other environments, and in the reference decoder."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import stored_streams
from reference import decoder
from stored_streams import MANIFEST, VECTORS

from flexq.codec.model.table import BUILT_IN, FOLDER

WITHOUT_CONSTRICTION = (
    "import runpy, sys; sys.modules['constriction'] = None;"
    f"sys.path.insert(0, {str(VECTORS.parent)!r});"
    f"runpy.run_path({stored_streams.__file__!r}, run_name='__main__')"
)
ENVIRONMENTS = {
    "no vector units": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
    "other BLAS": {"OPENBLAS_CORETYPE": "Nehalem", "OMP_NUM_THREADS": "3"},
}


def test_stored_streams_and_built_in_models_are_as_released():
    assert list(stored_streams.faults()) == []


def test_the_table_lists_each_built_in_model_with_its_hash():
    files = {name: digest[:12] for name, digest in stored_streams.built_in_hashes().items()}
    assert {row.name: row.hash for row in BUILT_IN} == files


def test_a_changed_model_or_a_missing_stream_is_noticed(monkeypatch, tmp_path):
    changed = stored_streams.built_in_hashes() | {"speech16": "0"}
    monkeypatch.setattr(stored_streams, "built_in_hashes", lambda: changed)
    assert "speech16 has changed" in "".join(stored_streams.faults())
    monkeypatch.setattr(stored_streams, "VECTORS", tmp_path)
    with pytest.raises(Exception, match="No such file"):
        list(stored_streams.faults())


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_stored_streams_decode_in_another_environment(name):
    command = [sys.executable, "-c", WITHOUT_CONSTRICTION]
    result = subprocess.run(command, env=os.environ | ENVIRONMENTS[name], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("name", json.loads(MANIFEST.read_text())["symbols"])
def test_the_reference_decodes_stored_streams(name):
    data = (VECTORS / f"{name}.fxq").read_bytes()
    samples, _, _ = decoder.decode(data, sorted(FOLDER.glob("*.fxm")))
    expected, _ = soundfile.read(VECTORS / f"{name}.flac", dtype="int16", always_2d=True)
    assert np.abs(samples * 32768 - expected).max() <= 1
