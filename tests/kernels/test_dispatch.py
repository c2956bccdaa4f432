import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import synthmark as sm
from synthmark import kernels as k
from tests import naive


@given(st.integers(0, 60), st.integers(1, 6), st.integers(1, 3), st.integers(0, 999))
def test_it_equals_the_naive_twin_with_ties_in_time_and_distance(n, stations, types, seed):
    draw = np.random.default_rng(seed).integers
    inputs = draw(30, size=n), draw(9, size=n), draw(4, size=(n, 2)), draw(4, size=(n, types))
    inputs += draw(4, size=(stations, 2)), draw(3, size=(stations, types))
    served, (in_use, sent) = k.dispatch(*inputs), naive.dispatch(*(a.tolist() for a in inputs))
    assert served.in_use.tolist() == in_use
    assert served.sent.tolist() == sent
    assert served.unserved.tolist() == [got != wanted for got, wanted in zip(sent, inputs[3].tolist(), strict=True)]


@pytest.mark.parametrize(("vehicles", "load"), [(1, 0.5), (5, 4), (12, 10)])
def test_the_erlang_loss_formula(vehicles, load, rng):
    n = 300_000
    starts, durations = rng.exponential(1, n).cumsum(), rng.gamma(3, load / 3, n)
    served = k.dispatch(
        starts, durations, rng.random((n, 2)), np.ones((n, 1)), rng.random((vehicles, 2)), [[1]] * vehicles
    )
    terms = [load**i / math.factorial(i) for i in range(vehicles + 1)]
    lost = terms[-1] / sum(terms)
    assert served.unserved.mean() == pytest.approx(lost, rel=0.03)
    assert served.in_use.mean() == pytest.approx(load * (1 - lost), rel=0.01)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("durations", [-1]),
        ("needs", [[0.5]]),
        ("places", [[0, np.nan]]),
        ("fleet", [[10**9]]),
        ("stations", [[0, 0, 0]]),
    ],
)
def test_bad_input_is_named(name, value):
    good = {"starts": [0], "durations": [1], "places": [[0, 0]], "needs": [[1]], "stations": [[0, 0]], "fleet": [[1]]}
    with pytest.raises(ValueError, match=name):
        k.dispatch(**good | {name: value})


def test_frames_in_degrees_with_end_times():
    start = pd.to_datetime(["2024-01-01 10:00", "2024-01-01 10:10", "2024-01-01 11:00"])
    calls = pd.DataFrame(
        {
            "Start": start,
            "end": start + pd.Timedelta("1h"),
            "incident": ["Fire ", "cat", "fire"],
            "lat": 60.0,
            "lng": 10.0,
        }
    )
    stations = pd.DataFrame({"Latitude": [60, 61], "Longitude": [10, 10], "Pump": [1, 1], "ladder": [None, 1]})
    rules = pd.DataFrame({"type": ["FIRE", "*"], "pump": [2, None], "ladder": [1, 1]})
    response = sm.simulate_dispatch(calls, stations, rules, duration="end")
    assert response.calls.to_dict("list") == {"in_use": [0, 3, 0], "sent": [3, 0, 3], "unserved": [False, True, False]}
    assert response.vehicles.to_numpy().tolist() == [[2, 4, 4], [1, 3, 2]]
    assert response.mean_over_time == 3
    with pytest.raises(ValueError, match="no row for 'cat'"):
        sm.simulate_dispatch(calls, stations, rules[:1], duration="end")
