"""Tables stay tables, and panels are found by their key."""

import numpy as np
import pandas as pd
import pytest

import synthmark as sm


def layout(frame):
    schema = sm.inspect(frame)
    return schema.kind, schema.time, schema.entity


def linked(rng, n=1500):
    size = rng.lognormal(5, 0.5, n)
    return pd.DataFrame({name: (size * rng.normal(1, 0.1, n)).round(1) for name in "abcd"})


def test_a_sort_makes_no_series(rng):
    frame = linked(rng)
    grouped = frame.assign(grade=pd.qcut(frame["a"], 6, labels=list("uvwxyz")).astype(str))
    for table in (frame.sort_values("a"), frame.sort_values("b", ascending=False), grouped.sort_values("grade")):
        assert layout(table) == ("table", None, [])


def test_a_log_with_a_meter_and_no_clock_is_a_series(rng):
    frame = pd.DataFrame(sm.kernels.simulate_arima(900, ar=[0.95], paths=3, random_state=0).T)
    assert layout(frame.assign(kwh=rng.random(900).cumsum())) == ("series", None, [])


def test_events_in_time_order_are_a_table(rng):
    town = rng.integers(30, size=3000)
    events = pd.DataFrame(
        {
            "at": pd.Timestamp("2024") + pd.to_timedelta(rng.exponential(900, 3000).cumsum().round(), "s"),
            "town": np.array([f"t{i}" for i in range(30)])[town],
            "x": town + rng.normal(0, 0.1, 3000),
            "units": rng.integers(1, 400, 3000),
        }
    )
    assert layout(events) == layout(events.drop(columns="units")) == ("table", None, [])


@pytest.mark.parametrize("order", ["who", "when"])
@pytest.mark.parametrize("is_even", [True, False])
@pytest.mark.parametrize("dated", [True, False])
def test_panels_with_any_starts_and_spacing(order, is_even, dated, rng):
    parts = []
    for number in range(60):
        n = rng.integers(4, 15)
        days = 7 * np.arange(n) if is_even else np.r_[0, rng.integers(5, 90, n - 1).cumsum()]
        when = pd.Timestamp("2024") + pd.to_timedelta(days + rng.integers(300), "D") if dated else days
        weight = (rng.normal(70, 9) + rng.normal(size=n).cumsum()).round(1)
        parts.append(
            pd.DataFrame({"who": f"P-{40_000 + 7 * number}", "when": when, "kg": weight, "pulse": 2 * weight // 1})
        )
    panel = pd.concat(parts).sort_values(order, kind="stable")
    assert layout(panel) == ("series", "when", ["who"])


def test_a_measure_is_never_the_key(rng):
    months = pd.DataFrame({"year": np.repeat(np.arange(2000, 2010), 12), "month": np.tile(np.arange(1, 13), 10)})
    parts = [
        months.assign(city=name, sales=(500 * i + rng.normal(0, 9, 120).cumsum()) // 1) for i, name in enumerate("pqr")
    ]
    assert layout(pd.concat(parts)) == ("series", "year", ["city"])


def test_a_weekday_is_no_entity():
    dates = pd.date_range("2030-01-01", periods=700)
    riders = np.where(dates.day_of_week < 5, 20, 5) + np.random.default_rng(0).normal(size=700)
    schema = sm.inspect(pd.DataFrame({"date": dates, "riders": riders, "weekday": dates.day_name()}))
    assert (schema.entity, [str(rule) for rule in schema.rules]) == ([], ["weekday(date) -> weekday"])
