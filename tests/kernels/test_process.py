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
