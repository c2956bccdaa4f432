"""Other people's generators, runs that are interrupted, and a real Dask cluster on loopback."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from sklearn.neighbors import KernelDensity
from typer.testing import CliRunner

import synthmark as sm
from synthmark.cli import app
from synthmark.execution.cluster import ExecutorError
from synthmark.execution.tasks import Task, run
from synthmark.execution.worker import Limits
from tests import samples

COSTS = ["fit_seconds", "sample_seconds", "peak_mb"]


def until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(0.02)
    return found


def test_every_kind_of_failure_is_one_row(rng):
    class Faulty:  # defined here, as a class in a notebook would be
        def __init__(self, act, rows=None):
            self.act, self.rows = act, rows

        def fit(self, frame):
            self.act()

        def sample(self, n):
            return self.rows

    methods = {
        "raises": Faulty(lambda: 1 / 0),
        "is killed": Faulty(lambda: os.kill(os.getpid(), signal.SIGSEGV)),
        "fills memory": Faulty(lambda: (np.ones(10**8), time.sleep(600))),
        "gives text": Faulty(int, pd.DataFrame({"a": ["x"], "b": ["y"]})),
        "gives nothing": Faulty(int),
        "density": KernelDensity(bandwidth=0.3),
    }
    real = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    board = sm.compare(real, methods, repeats=1, memory_limit=600)
    reasons = {row["name"]: row["reason"] for row in board.record["methods"] if row["status"] == "failed"}
    words = [
        "ZeroDivisionError",
        "SIGSEGV",
        "600 MB",
        "should hold numbers",
        "must be a DataFrame",
    ]
    assert [word in reasons[name] for name, word in zip(methods, words, strict=False)] == [True] * 5
    assert board.best == "density"
    assert board.table.loc["density", "detector_auc"] < 0.65

    # Apart from the others, since on a busy machine a short timeout would stop them too.
    hung = sm.compare(real, {"hangs": Faulty(lambda: time.sleep(600))}, repeats=1, timeout=0.3)
    assert {row["name"]: row["reason"] for row in hung.record["methods"]}["hangs"] == "stopped after 0.3 s"


@pytest.mark.slow
def test_a_package_registers_a_method(tmp_path):
    (tmp_path / "theirs.py").write_text("from sklearn.neighbors import KernelDensity as Density")
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1")
    (info / "entry_points.txt").write_text("[synthmark.methods]\ndensity = theirs:Density\nbroken = absent:Thing")
    samples.calls(300)[["x", "y"]].to_csv(tmp_path / "a.csv", index=False)
    line = "-m synthmark compare a.csv --methods density,broken --repeats 1 -o out"
    subprocess.run([sys.executable, *line.split()], cwd=tmp_path, check=True, capture_output=True)
    rows = {row["name"]: row for row in json.loads((tmp_path / "out" / "results.json").read_text())["methods"]}
    assert rows["density"]["status"] == "ok"
    assert "No module named 'absent'" in rows["broken"]["reason"]


@pytest.mark.slow
def test_a_killed_command_resumes_and_changed_data_does_not(tmp_path):
    command = [
        sys.executable,
        "-m",
        "synthmark",
        "compare",
        "a.csv",
        "--methods",
        "trees",
        "--repeats",
        "2",
        "-o",
        "out",
    ]

    def finished():
        return sum(entry.stat().st_size > 0 for entry in (tmp_path / "out").glob(".unfinished/*"))

    def interrupt(signal_number):
        process, before = psutil.Popen(command, cwd=tmp_path), finished()
        until(lambda: finished() >= before + 2)
        children = until(process.children)
        process.send_signal(signal_number)
        assert process.wait(10) != 0
        until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children), 10)
        return finished() - before

    samples.table(seed=1).to_csv(tmp_path / "a.csv", index=False)
    interrupt(signal.SIGINT)
    samples.table(seed=2).to_csv(tmp_path / "a.csv", index=False)
    kept = interrupt(signal.SIGKILL)
    assert f"{kept} finished task(s) came from" in subprocess.check_output(command, cwd=tmp_path, text=True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["report.html", "results.json"]
    record = json.loads((tmp_path / "out" / "results.json").read_text())
    straight = sm.compare(sm.read(tmp_path / "a.csv"), ["trees"], repeats=2).record
    assert record["methods"][0]["repeats"] == straight["methods"][0]["repeats"]
    assert record["data"]["sha256"] == straight["data"]["sha256"]
    assert record["methods"][0]["machines"][0]["cores"] == os.cpu_count()


def test_timed_runs_take_turns_when_each_wants_every_core():
    def interval():
        return time.monotonic(), time.sleep(0.2), time.monotonic()

    with ThreadPoolExecutor(3) as pool:
        spans = sorted(outcome.value[::2] for outcome in run([Task("", interval, ())] * 3, pool))
    assert np.all(np.diff(np.ravel(spans)) > 0)


@contextmanager
def dask_cluster(folder, workers):
    """A client, and the processes of the scheduler and then of the workers."""
    shared = [
        "--scheduler-file",
        "scheduler.json",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    lines = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * workers]
    processes = [
        psutil.Popen([sys.executable, "-m", "dask", *line, *shared], cwd=folder, stderr=subprocess.DEVNULL)
        for line in lines
    ]
    try:
        with Client(scheduler_file=folder / "scheduler.json", set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
            yield client, processes
    finally:
        for process in processes:
            if process.poll() is None:
                process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=2) as (client, processes):
        yield client, processes[1:]


def test_thousands_of_series_on_the_cluster(cluster):
    series = list(sm.kernels.simulate_arima(60, ar=[0.5], paths=2000, random_state=0))
    series[1500] = [np.inf, 1.0]
    with pytest.warns(sm.kernels.SeriesWarning, match="series 1500"):
        spread, local = (sm.kernels.auto_arima(series, executor=e) for e in (cluster[0].get_executor(), None))
    assert [m.forecast(2).tolist() for m in filter(None, spread)] == [
        m.forecast(2).tolist() for m in filter(None, local)
    ]


@pytest.mark.slow
def test_several_files_on_the_cluster(cluster, tmp_path, monkeypatch, set_threads):
    monkeypatch.chdir(tmp_path)
    set_threads(1)
    for seed in (1, 2):
        samples.table(200, seed).to_csv(f"t{seed}.csv", index=False)
    line = f"compare t1.csv t2.csv --methods trees --repeats 1 -o out --scheduler {cluster[0].scheduler.address}"
    assert CliRunner().invoke(app, line.split(), catch_exceptions=False).exit_code == 0
    assert [json.loads(path.read_text())["best"] for path in tmp_path.glob("out/t?/results.json")] == ["trees"] * 2


@pytest.mark.slow
def test_killing_a_worker_loses_nothing(cluster, set_threads):
    set_threads(1)
    (client, workers), real = cluster, samples.table()
    arguments = {"methods": ["trees", "tvae"], "repeats": 2, "options": {"tvae": {"epochs": 3}}}
    killer = threading.Thread(target=lambda: (until(workers[0].children), workers[0].kill()))
    killer.start()
    spread = sm.compare(real, executor=client.get_executor(), **arguments)
    killer.join()
    assert len(client.nthreads()) == 1
    pd.testing.assert_frame_equal(
        spread.table.drop(columns=COSTS), sm.compare(real, **arguments).table.drop(columns=COSTS)
    )


def test_a_cluster_with_no_worker_left_is_given_up_at_the_timeout(tmp_path):
    with dask_cluster(tmp_path, workers=1) as (client, (_, worker)):
        worker.kill()
        with pytest.warns(UserWarning, match="no worker"), pytest.raises(ExecutorError, match="after waiting 2 s"):
            run([Task("", abs, (1,), limits=Limits(2))], client.get_executor())


def test_a_lost_scheduler_gives_no_report_and_keeps_finished_tasks(tmp_path):
    samples.table(200).to_csv(tmp_path / "a.csv", index=False)
    with dask_cluster(tmp_path, workers=1) as (client, (scheduler, _)):
        line = f"-m synthmark compare a.csv --methods trees --repeats 9 -o out --scheduler {client.scheduler.address}"
        client.close()
        with subprocess.Popen([sys.executable, *line.split()], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
            entries = until(lambda: list(tmp_path.glob("out/.unfinished/*")))
            scheduler.kill()
            said = run.communicate(timeout=60)[1]
    assert run.returncode == 1
    assert "scheduler was lost" in said
    assert "Traceback" not in said
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".unfinished"]
    assert all(entry.exists() for entry in entries)
