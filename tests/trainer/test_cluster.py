"""`--scheduler`, on a Dask scheduler and two worker processes that the tests start on loopback."""

import json
import os
import signal
import socket
from functools import partial

import pytest
from distributed import Client, LocalCluster, SchedulerPlugin

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.model import STARTER_PATHS
from tests.trainer.support import run_trainer
from trainer import cluster as cluster_module
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.irises import render_eye

MODEL_PATH = STARTER_PATHS[Modality.IRIS]
TIMEOUT_SECONDS = 120


class WorkerKiller(SchedulerPlugin):
    """Once armed, kills a worker that has finished a task, when it is given another."""

    name = "killer"

    def __init__(self, pids):
        self.pids, self.finished_workers, self.killed_worker = pids, set(), None

    def start(self, scheduler):
        self.scheduler = scheduler

    def transition(self, key, start, finish, *arguments, **details):
        if finish == "memory":
            self.finished_workers.add(details.get("worker"))
        elif finish == "processing" and not self.killed_worker:
            address = self.scheduler.tasks[key].processing_on.address
            if address in self.finished_workers:
                self.killed_worker = address
                os.kill(self.pids[address], signal.SIGKILL)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 1},
        silence_logs="CRITICAL",
    ) as local_cluster:
        yield local_cluster


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("eyes"), partial(render_eye, size=(200, 180)), range(9), 4)


@pytest.fixture(autouse=True)
def use_small_tasks(monkeypatch):
    monkeypatch.setattr("trainer.encoding.IMAGES_PER_TASK", 4)
    monkeypatch.setattr("trainer.pair_scores.PROBE_BLOCK_SIZE", 4)


def run_with_worker_killed(cluster, *arguments):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2, TIMEOUT_SECONDS)
        killer = WorkerKiller(client.run(os.getpid))
    killer.start(cluster.scheduler)
    cluster.scheduler.add_plugin(killer)
    try:
        run_trainer(*arguments, "--scheduler", cluster.scheduler_address)
    finally:
        cluster.scheduler.remove_plugin(killer.name)
    assert killer.killed_worker
    assert killer.killed_worker not in cluster.scheduler.workers


def read_results(directory):
    """Return everything that `evaluate` wrote in machine-readable form, except the times."""
    evaluation = json.loads((directory / "evaluation.json").read_text())
    for result in evaluation["results"]:
        del result["match_ms"], result["fit_seconds"]
    paths = (directory / "evaluation-files").glob("*.csv")
    return evaluation, {path.name: path.read_bytes() for path in paths if path.name != "cost.csv"}


def test_score_survives_a_killed_worker_with_the_local_result(cluster, dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(dataset.parent)  # the workers have another working directory
    arguments = "score", MODEL_PATH, dataset.name, "--out"
    run_trainer(*arguments, tmp_path / "local.csv", "--jobs", 1)
    run_with_worker_killed(cluster, *arguments, tmp_path / "cluster.csv")
    assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()
    assert len((tmp_path / "local.csv").read_bytes().splitlines()) == 1 + 36 * 35 // 2


@pytest.mark.usefixtures("without_charts")
def test_evaluate_survives_a_killed_worker_with_the_local_result(cluster, dataset, tmp_path):
    local, remote = tmp_path / "local", tmp_path / "cluster"
    local.mkdir()
    remote.mkdir()
    arguments = "evaluate", dataset, "--model", MODEL_PATH, "--out"
    run_trainer(*arguments, local, "--jobs", 1)
    run_with_worker_killed(cluster, *arguments, remote)
    assert read_results(remote) == read_results(local)
    assert "comparisons-1.csv" in read_results(local)[1]


def test_worker_that_lacks_the_dataset_is_an_error(cluster, tmp_path):
    path = tmp_path / "0.png"
    path.write_bytes(b"image")
    with cluster_module.connect_cluster(cluster.scheduler_address, [path]) as pool:
        path.unlink()
        with pytest.raises(EarisError, match=r"a Dask worker lacks .*0\.png"):
            list(pool.run_tasks([int], 1, ""))


def test_worker_with_another_version_is_an_error(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "list_versions", lambda names: {"numpy": "1.0"})
    with (
        pytest.raises(EarisError, match=r"a Dask worker has numpy .*; expected 1\.0"),
        cluster_module.connect_cluster(cluster.scheduler_address, []) as pool,
    ):
        list(pool.run_tasks([int], 1, ""))


def test_task_that_kills_each_worker_is_an_error_and_does_not_hang(cluster):
    with (
        pytest.raises(EarisError, match="the cluster failed a task"),
        cluster_module.connect_cluster(cluster.scheduler_address, []) as pool,
    ):
        list(pool.run_tasks([partial(os._exit, 1)], 1, ""))


def test_single_worker_runs_the_tasks(cluster, monkeypatch):
    monkeypatch.setattr(Client, "ncores", lambda client: {"worker": 1})
    with cluster_module.connect_cluster(cluster.scheduler_address, []) as pool:
        (pid,) = pool.run_tasks([os.getpid], 1, "")
    assert pid != os.getpid()


def test_unreachable_scheduler_is_an_error(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening.getsockname()[1]}"
        with pytest.raises(EarisError, match="cannot connect to a Dask scheduler"):
            run_trainer(
                "score", MODEL_PATH, dataset, "--out", tmp_path / "scores.csv", "--scheduler", address
            )
    assert list(tmp_path.iterdir()) == []
