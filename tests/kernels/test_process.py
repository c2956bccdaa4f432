"""What the kernels promise about the process around them."""

import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest

from synthmark import kernels as k


def run(code, **env):
    return subprocess.check_output([sys.executable, "-c", code], env=os.environ | env, text=True).strip()


def test_the_import_is_light():
    code = (
        "import sys, synthmark.kernels; print({'pandas', 'sklearn', 'numba', 'torch', 'scipy', 'pyfftw'} & "
        "set(sys.modules))"
    )
    assert run(code) == "set()"


def test_switches_in_the_environment():
    code = "from synthmark.kernels import _ext, get_threads; print(_ext.arima.vector_width(), get_threads())"
    assert run(code, SYNTHMARK_SIMD="baseline", SYNTHMARK_THREADS="7") == "2 7"


def long_path_end(_):
    return k.simulate_arima(300_000, d=1, random_state=0)[-1]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_pool_survives_a_fork():
    expected = long_path_end(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.map_async(long_path_end, [0]).get(30), [expected])


FORKS_BESIDE_A_THREAD = """
import itertools, os, signal, threading, time
import numpy as np
from synthmark import kernels as k

x = np.random.default_rng(0).normal(size=60_000)
def work(i):
    {work}
def keep_working():
    for i in itertools.count():
        work(i)
threading.Thread(target=keep_working, daemon=True).start()
for i in range(8):
    time.sleep(0.01)
    if os.fork() == 0:
        signal.alarm(60)
        work(5000 + i)
        os._exit(0)
    assert os.wait()[1] == 0, "the child hung"
print("done", flush=True)
os._exit(0)
"""


@pytest.mark.parametrize(
    "work",
    [
        "k.por(x[: 20_001 + i], x[: 20_001 + i])",  # each length needs a plan of its own
        "k.transition_matrix([0, 1], 2)",  # the first call imports Numba and compiles
        "k.fit_arima(x, (1, 0, 0)).residuals",
    ],
)
def test_a_child_forked_while_another_thread_works_can_work_too(work):
    assert run(FORKS_BESIDE_A_THREAD.format(work=work)) == "done"


def test_numbas_kernels_run_where_no_cache_can_be_written():
    code = (
        "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
        "from synthmark import kernels as k; print(k.transition_matrix([0, 1], 2)[0])"
    )
    assert run(code) == "[0. 1.]"


def test_the_threads_follow_the_cores_that_joblib_allows():
    code = "from synthmark.kernels import get_threads; print(get_threads())"
    assert run(code, LOKY_MAX_CPU_COUNT="1", SYNTHMARK_THREADS="") == "1"
