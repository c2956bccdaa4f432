import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from synthmark.execution.cluster import ExecutorError
from synthmark.execution.cores import claimed
from synthmark.execution.journal import resumable
from synthmark.execution.tasks import Task, run
from synthmark.execution.worker import Limits, peak_megabytes
from synthmark.runtime.deadline import Deadline


def peak_after_filling(megabytes):
    np.ones(megabytes * 10**6, np.uint8)
    return peak_megabytes()


@pytest.mark.parametrize("threads", [0, 2])
def test_a_task_that_raises_hangs_or_dies_costs_only_its_own_result(threads):
    tasks = [
        Task("raises", int, ("x",), "w"),
        Task("hangs", time.sleep, (600,), "w", Limits(1)),
        Task("dies", os.abort, (), "w"),
        Task("prints", print, ("noise",), "w"),
        Task("works", pow, (2, 5), "w"),
    ]
    with ThreadPoolExecutor(2) as pool:
        raised, hung, died, printed, worked = run(tasks, pool if threads else None)
    assert "invalid literal" in raised.error
    assert (hung.error, died.error) == ("stopped after 1 s", "its process was killed by SIGABRT")
    assert (printed, worked) == ((None, None), (32, None))


def test_a_task_is_stopped_at_the_memory_that_its_container_leaves(monkeypatch):
    monkeypatch.setattr("synthmark.execution.worker.free_memory", lambda: 100e6)
    (outcome,) = run([Task("", lambda: (np.ones(10**8), time.sleep(600)), (), "w", Limits(60))])
    assert "MB of memory" in outcome.error


def test_each_worker_has_its_own_peak_memory():
    large, small = run([Task("", peak_after_filling, (size,), str(size)) for size in (400, 1)])
    assert large.value - small.value == pytest.approx(400, abs=30)


def test_only_an_earlier_runs_tasks_count_as_resumed(tmp_path):
    with resumable(tmp_path) as journal:
        first, second = (run([Task("", time.monotonic_ns, ())])[0].value for _ in range(2))
    assert (first < second, journal.resumed) == (True, 0)


def test_no_task_starts_after_the_deadline():
    assert len(run([Task("", abs, (1,))] * 5, deadline=Deadline(0))) == 1


def test_an_executor_that_fails_is_not_the_tasks_fault():
    with ThreadPoolExecutor(1, initializer=lambda: 1 / 0) as broken, pytest.raises(ExecutorError, match="Broken"):
        run([Task("", abs, (1,))], broken)


STAMPS = [Task("", lambda _: time.monotonic_ns(), (i,)) for i in range(2)]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")


def give_away(path):
    os.chown(path, 12345, 12345)


def interrupted_run(folder):
    with suppress(KeyboardInterrupt), resumable(folder):
        outcomes = run(STAMPS)
        raise KeyboardInterrupt
    return outcomes


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry.write_bytes(b""),
        lambda entry: entry.write_bytes(entry.read_bytes()[:-1]),
        lambda entry: entry.write_bytes(entry.read_bytes()[:14] + b"\0\0\0" + entry.read_bytes()[17:]),
        pytest.param(give_away, marks=needs_root),
    ],
    ids=["empty", "cut off", "changed", "another user's"],
)
def test_an_entry_that_cannot_be_trusted_runs_again(damage, tmp_path):
    first = interrupted_run(tmp_path)
    damage(next(tmp_path.glob(".unfinished/*")))
    with resumable(tmp_path) as journal:
        second = run(STAMPS)
    assert (len(set(first) & set(second)), journal.resumed) == (1, 1)
    assert not list(tmp_path.iterdir())


def test_the_journal_shares_a_folder_that_was_there(tmp_path):
    (folder := tmp_path / ".unfinished").mkdir(mode=0o755)
    theirs = {folder / "draft.txt", folder / ("a" * 64)}
    for path in theirs:
        path.write_text("mine")
    interrupted_run(tmp_path)
    assert [entry.stat().st_mode & 0o777 for entry in set(folder.iterdir()) - theirs] == [0o600] * 2
    with resumable(tmp_path):
        pass
    assert set(folder.iterdir()) == theirs


@pytest.mark.parametrize(
    "spoil",
    [
        lambda folder: folder.chmod(0o777),
        lambda folder: folder.symlink_to(folder.rename(folder.with_name("elsewhere"))),
        pytest.param(give_away, marks=needs_root),
    ],
    ids=["open to all", "a link", "another user's"],
)
def test_core_locks_avoid_a_folder_that_is_not_private(spoil, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (taken := tmp_path / f"synthmark-cores-{os.geteuid()}").mkdir(mode=0o700)
    spoil(taken)
    for _ in range(2):
        with claimed(1):
            pass
    assert not list(taken.iterdir())
    assert len(list(tmp_path.glob("*/queue"))) == 1
