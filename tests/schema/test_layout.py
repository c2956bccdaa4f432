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


@pytest.mark.parametrize("seed", range(3))
def test_a_sort_by_several_columns_makes_no_series(seed):
    rng = np.random.default_rng(seed)
    answers = pd.DataFrame(rng.random((1000, 5)) < rng.uniform(0.3, 0.8, 5)).astype(int)
    assert layout(answers.sort_values([0, 1, 2, 3, 4])) == ("table", None, [])
    net = rng.normal(5500, 900, 4000).round()
    race = pd.DataFrame({"sex": rng.choice(["F", "M"], 4000), "age": rng.integers(18, 60, 4000), "net": net})
    race["time"] = net + rng.exponential(150, 4000).round()
    assert layout(race.sort_values(["sex", "age", "net"])) == ("table", None, [])


def test_rows_that_repeat_their_groups_values_are_a_table(rng):
    school = np.sort(rng.integers(150, size=3000))
    pupils = pd.DataFrame(rng.normal(size=(150, 3)).round(2)[school], columns=["fee", "wage", "distance"])
    assert layout(pupils.assign(score=rng.normal(size=3000))) == ("table", None, [])


def test_a_log_of_switches_is_a_series(rng):
    switches = pd.DataFrame((rng.random((3000, 3)) < 0.03).cumsum(axis=0) % 2)
    assert layout(switches) == ("series", None, [])


def test_a_year_beside_its_months_is_a_clock_even_for_noise(rng):
    months = pd.DataFrame({"year": np.repeat(np.arange(1990, 2020), 12), "month": np.tile(np.arange(1, 13), 30)})
    real = months.assign(growth=rng.normal(size=360), summer=months["month"].between(6, 8).astype(int))
    assert layout(real) == ("series", "year", [])
    fake = sm.generator("trees", random_state=0).fit(real).sample()
    assert (fake["summer"] == fake["month"].between(6, 8)).all()


def test_two_waves_of_a_survey_are_no_clock(rng):
    frame = pd.DataFrame(sm.kernels.simulate_arima(300, ar=[0.9], paths=3, random_state=0).T)
    assert sm.inspect(frame.assign(year=np.repeat([1978, 1981], 150))).time is None
