"""Every kernel, on any layout, dtype and size of value, from several threads and after a fork."""

import multiprocessing
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from synthmark import kernels as k


def labels(x):
    return np.arange(len(x)) % 2


# Each takes one (rows, columns) array, and gives numbers.
CALLS = {
    "por": lambda x: k.por(x.T, x.T[:, ::-1][:, : len(x) // 2 + 1], center=True),
    "resample": lambda x: k.resample(x.T, 17),
    "binseg": lambda x: k.binseg(x, pen=1),
    "pelt": lambda x: [k.pelt(x[:300], cost=cost)[0] for cost in ("l2", "normal", "linear", "rbf", "poisson")],
    "cross_validate_arima": lambda x: (
        k.cross_validate_arima(x[:, 0], 2, X=x[:, 1:], windows=2, order=(1, 0, 0), season_length=2.5).forecasts
    ),
    "fit_arima": lambda x: k.fit_arima(x[:, 0], (1, 1, 1)).forecast(3),
    "auto_arima": lambda x: k.auto_arima(x[:, 0], season_length=x.shape[1]).forecast(3),
    "filter_arima": lambda x: k.filter_arima(x.T, ar=[0.5], ma=[0.2]),
    "simulate_arima": lambda x: k.simulate_arima(len(x), ar=x[0, :3], ma=x[-1], random_state=0),
    "knn": lambda x: k.knn(x, x[::-1], min(len(x), 3))[0],
    "prdc": lambda x: list(k.prdc(x, x[::2], 2).values()),
    "mmd": lambda x: k.mmd(x, x[::2]),
    "silhouette": lambda x: k.silhouette(x, labels(x)),
    "dunn": lambda x: k.dunn(x, labels(x)),
    "bin_states": lambda x: k.bin_states(x, np.sort(x[:3].T)),
    "transition_matrix": lambda x: k.transition_matrix(x, 10),
    "transition_power": lambda x: k.transition_power(x[: x.shape[1]], 1),
    "augment": lambda x: k.augment(
        x, x[:1].T, np.full((x.shape[1], 2, 2), 0.5), x[[0, -1]].T[..., None], 50, random_state=0
    ),
    "dispatch": lambda x: (
        k.dispatch(x[:, 0], x[:, -1], x[:, [0, -1]], np.ones((len(x), 1)), x[:1, [0, -1]], [[2]]).sent
    ),
}
LAYOUTS = [
    np.asfortranarray,
    lambda x: np.repeat(x, 2, axis=0)[::2],
    lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    lambda x: x.astype(x.dtype.newbyteorder()),
    lambda x: np.frombuffer(b"?" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),  # unaligned and read-only
]
every_kernel = pytest.mark.parametrize("name", CALLS)
shapes = st.tuples(st.integers(1, 70), st.integers(1, 19))


def outcome(name, x):
    try:
        return np.asarray(CALLS[name](x), float)
    except ValueError:
        return None


def test_every_kernel_is_here():
    assert set(CALLS) == {name for name in k.__all__ if name.islower() and not name.endswith(("threads", "batch"))}


@every_kernel
@given(shapes, st.sampled_from(["f2", "f4", "f8", "i1", "u2", "i8", "u8", "?"]), st.sampled_from(LAYOUTS))
def test_layout_and_dtype_do_not_matter(name, shape, dtype, layout):
    plain = np.random.default_rng(shape).integers(10, size=shape).astype(dtype)
    x = layout(plain.copy())
    np.testing.assert_array_equal(outcome(name, x), outcome(name, plain.astype(float)))
    np.testing.assert_array_equal(x, plain)


@every_kernel
@given(
    arrays(
        float,
        shapes,
        elements=st.sampled_from([0.0, 5e-324, 1e-300, 1.0, -1e155, 1e300, -1.7e308, 1.7e308]) | st.floats(),
    )
)
def test_extreme_values_give_numbers_or_an_error(name, x):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        result = outcome(name, x)
    assert result is None or not np.isnan(result).any()


def all_results(seed):
    x = np.random.default_rng(seed).integers(10, size=(3000, 9))
    return [outcome(name, x) for name in CALLS]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_get_the_same_answers():
    expected = [all_results(seed) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_equal(list(pool.map(all_results, range(6))), expected)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_equal(pool.map_async(all_results, range(2)).get(60), expected[:2])


@pytest.mark.parametrize(
    "work",
    [
        "k.auto_arima(x.cumsum(), season_length=24, stepwise=False)",
        "k.auto_arima(np.tile(x, 3).reshape(-1, 100), stepwise=False)",
        "k.fit_arima(x, (25, 0, 25))",
        "k.fit_arima(np.where(x > 2, np.nan, x), (1, 0, 0), seasonal_order=(0, 1, 1), season_length=300)",
        "k.binseg((np.arange(len(x)) % 2.0), pen=0, min_size=1, cost='linear')",
        "k.pelt(x, pen=1e9, cost='rbf')",
        "k.pelt(np.arange(len(x)), pen=1e18)",
        "k.prdc(x.reshape(-1, 10), x.reshape(-1, 10))",
        "k.silhouette(x.reshape(-1, 10), x[::10] > 0)",
        "k.dispatch(x, x * 0, np.ones((len(x), 2)), np.ones((len(x), 1)), [[0, 0]], [[50_000]])",
    ],
)
def test_ctrl_c_stops_a_long_kernel(work):
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "  # a background job ignores it
        "import numpy as np; from synthmark import kernels as k; x = k.simulate_arima(3_000_000, ar=[0.9], "
        f"random_state=0); print(flush=True); {work}"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.8)
        process.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]  # left alone, each takes minutes
        finally:
            process.kill()
