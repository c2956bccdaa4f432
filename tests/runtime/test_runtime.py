import threading
import time

import pytest

from synthmark.runtime.deadline import Deadline
from synthmark.runtime.threads import parallel_map, spans


def test_work_runs_side_by_side_and_returns_in_order(set_threads):
    set_threads(3)
    barrier = threading.Barrier(3, timeout=20)
    assert parallel_map(lambda i: (barrier.wait(), i)[1], range(6)) == list(range(6))


def test_nested_calls_do_not_deadlock():
    assert parallel_map(lambda i: sum(parallel_map(abs, range(i))), range(5)) == [0, 0, 1, 3, 6]


@pytest.mark.parametrize("bad", [0, 1])
def test_an_error_reaches_the_caller_and_stops_the_rest(bad):
    started = []

    def work(i):
        started.append(i)
        time.sleep(0.01)
        return 1 / (i - bad)

    with pytest.raises(ZeroDivisionError):
        parallel_map(work, range(1000))
    assert len(started) < 1000


@pytest.mark.parametrize("n", [0, -1, 1.5, "2"])
def test_bad_thread_counts(n, set_threads):
    with pytest.raises(ValueError, match="n must"):
        set_threads(n)


def test_spans_cover_the_range():
    assert spans(5, 2) == [slice(0, 2), slice(2, 4), slice(4, 5)]


def test_deadlines_are_shared():
    assert Deadline(0).expired
    assert not Deadline(None).share(3).expired
    assert Deadline(1000).share(4).remaining == pytest.approx(250, abs=5)
