"""The parallel map on a real Dask scheduler with two worker processes, on loopback."""

import json
import subprocess
import sys
import time

import pandas as pd
import pytest

import deconbook as db
from deconbook.cli import main
from deconbook.core import sources
from deconbook.core.parallel import parallel_map
from deconbook.methods import batches

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")

    def start(*arguments):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *common, "--scheduler-file", "scheduler.json"]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")] + [start("worker", "--nthreads", "1", "--no-nanny") for _ in "ab"]
    try:
        with distributed.Client(scheduler_file=folder / "scheduler.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield json.loads((folder / "scheduler.json").read_text())["address"], client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_run_on_the_cluster_equals_the_local_one(cluster, sim7, tmp_path, monkeypatch):
    address, client, _ = cluster
    monkeypatch.setattr(sources, "BLOCK_ENTRIES", 200_000)
    monkeypatch.setattr(batches, "_BATCH_ENTRIES", 1500)
    monkeypatch.chdir(sim7.folder)
    common = ["run", "--bulk", "bulk.tsv.gz", "--reference", "reference.h5ad", "--no-report", "--out"]
    assert main([*common, str(tmp_path / "local")]) == 0
    assert main([*common, str(tmp_path / "dask"), "--scheduler", address]) == 0
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 20
    local, remote = (pd.read_csv(tmp_path / name / "proportions.tsv", sep="\t") for name in ("local", "dask"))
    pd.testing.assert_frame_equal(local, remote, atol=1e-8)


def test_results_survive_a_killed_worker(cluster):
    address, _, workers = cluster

    def draw(item, rng):
        time.sleep(0.03)
        return item, rng.random()

    with db.use_scheduler(address):
        results = parallel_map(draw, range(40), seed=1)
        first = next(results)
        workers[0].kill()
        assert [first, *results] == list(parallel_map(lambda item, rng: (item, rng.random()), range(40), seed=1))
    assert first == next(parallel_map(draw, range(2), seed=1))
