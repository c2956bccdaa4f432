import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from synthmark.harness.journal import resumable
from synthmark.harness.tasks import Task, run
from synthmark.harness.worker import Limits, peak_megabytes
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


def test_each_worker_has_its_own_peak_memory():
    large, small = run([Task("", peak_after_filling, (size,), str(size)) for size in (400, 1)])
    assert large.value - small.value == pytest.approx(400, abs=30)


def test_only_an_earlier_runs_tasks_count_as_resumed(tmp_path):
    with resumable(tmp_path) as journal:
        first, second = (run([Task("", time.monotonic_ns, ())])[0].value for _ in range(2))
    assert (first < second, journal.resumed) == (True, 0)


def test_no_task_starts_after_the_deadline():
    assert len(run([Task("", abs, (1,))] * 5, deadline=Deadline(0))) == 1
