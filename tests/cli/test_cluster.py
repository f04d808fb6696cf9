"""A real Dask scheduler on loopback, and two worker processes, of which one is killed mid-job."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from distributed import LocalCluster

import flexq

LOOPBACK = "127.0.0.1"


@pytest.fixture
def cluster(start, wait_until, speech, tmp_path):
    """The scheduler's address, and a function that kills a worker in the middle of a task."""
    Path("in").mkdir()
    for number in range(64):
        soundfile.write(f"in/{number}.wav", speech[100 * number :][:64000], 16000)
    local = f"{LOOPBACK}:0"
    with LocalCluster(
        n_workers=0, host=LOOPBACK, dashboard_address=local, scheduler_kwargs={"dashboard": False}
    ) as running:
        address, known = running.scheduler_address, running.scheduler.workers
        options = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", local]
        options += ["--no-nanny", "--nthreads", 1, "--local-directory", tmp_path / "dask"]
        quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path.parent}
        doomed, _ = (
            start("worker", address, "--name", name, *options, module="dask", **quiet)
            for name in ("doomed", "survivor")
        )
        wait_until(lambda: len(known) == 2)
        (state,) = [worker for worker in known.values() if worker.name == "doomed"]

        def kill_one():
            wait_until(lambda: state.processing)
            doomed.kill()

        yield address, kill_one


def test_a_folder_job_gives_the_same_streams(run, cluster, wait_until):
    address, kill_one = cluster
    run("encode", "in", "-o", "here", "--mode", "ce", "--jobs", 1)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(
            run, "encode", "in", "-o", "there", "--mode", "ce", "--scheduler", address
        )
        wait_until(lambda: job.done() or list(Path("there").glob("*.fxq")))
        kill_one()
        assert " 0 failed" in job.result().stderr
    here, there = ({p.name: p.read_bytes() for p in Path(f).iterdir()} for f in ("here", "there"))
    assert here == there


def test_training_gives_the_same_model(run, cluster):
    address, kill_one = cluster
    here = flexq.train("in", patterns=2)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(
            run, "train", "in", "-o", "there.fxm", "--patterns", 2, "--scheduler", address
        )
        kill_one()
        job.result()
    there = flexq.Model.load("there.fxm")
    for name in here.arrays.keys() - {"checksum"}:
        assert np.allclose(there.arrays[name], here.arrays[name], rtol=1e-5), name
