"""Runs tests/fuzz.py, whose damage passes every checksum, with numba's bounds checks on."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

TRIALS = os.environ.get("FLEXQ_FUZZ_TRIALS", "100")


@pytest.mark.slow
def test_forged_streams_models_and_packets_give_audio_or_a_clean_error():
    command = [sys.executable, "-W", "error", Path(__file__).with_name("fuzz.py"), TRIALS]
    threads = {"OPENBLAS_NUM_THREADS": "1"}  # each would reserve address space under the cap
    checks = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1"}  # compiling is most of this test's time
    subprocess.run(command, env=os.environ | threads | checks, check=True)


def test_bounds_checks_reach_the_vector_loads():
    script = (
        "import numba, numpy; from flexq.vectors.lanes import load, total;"
        "numba.njit(lambda a: total(load(a, 5)))(numpy.zeros(20, numpy.int32))"
    )
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    result = subprocess.run([sys.executable, "-c", script], env=checked, capture_output=True)
    assert b"IndexError" in result.stderr
