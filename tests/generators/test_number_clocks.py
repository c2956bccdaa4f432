"""Clocks that are held as numbers, and numbers that count beside a clock."""

import numpy as np
import pandas as pd
import pytest

import synthmark as sm


def log(clock, name="when"):
    return pd.DataFrame({name: clock, "level": sm.kernels.simulate_arima(len(clock), ar=[0.8], random_state=0)})


@pytest.mark.parametrize("dtype", ["int64", "float64", "Int64"])
@pytest.mark.parametrize(("step", "digits"), [("D", "%Y%m%d"), ("7D", "%Y%m%d"), ("MS", "%Y%m"), ("h", "%Y%m%d%H")])
def test_digits_that_spell_dates_go_by_the_calendar(step, digits, dtype, tmp_path):
    expected = pd.date_range("1999-11-01", periods=300, freq=step).strftime(digits).astype(int).astype(dtype)
    real = log(expected[:200])
    sm.inspect(real).save(tmp_path / "schema.toml")
    model = sm.generator("trees", random_state=0).fit(real, schema=tmp_path / "schema.toml")
    model.save(tmp_path / "model.synth")
    fake = sm.load(tmp_path / "model.synth").sample(300)
    pd.testing.assert_series_equal(fake["when"], pd.Series(expected, name="when"))
    assert sm.evaluate(real, fake[:200]).privacy != "failed"


def test_a_count_with_six_digits_is_no_month():
    fake = sm.generator("trees", random_state=0).fit(log(np.arange(200_001, 200_201)), time="when").sample()
    assert fake["when"].tolist() == list(range(200_001, 200_201))


def test_a_day_that_does_not_exist_is_refused():
    real = log(pd.date_range("2024", periods=200).strftime("%Y%m%d").astype(int))
    with pytest.raises(ValueError, match="'when' holds numbers that spell no date"):
        sm.evaluate(real, real.assign(when=20240101 + np.arange(200)))


def test_twelfths_of_a_year_reach_each_new_year():
    fake = sm.generator("trees", random_state=0).fit(log(2000 + np.arange(240) / 12, "time")).sample()
    assert fake["time"][::12].tolist() == list(range(2000, 2020))


@pytest.mark.parametrize("method", ["trees", "arima"])
def test_a_count_of_the_rows_goes_on_where_the_clock_has_gaps(method, rng):
    hours = pd.date_range("2024", periods=1200, freq="h")
    real = log(hours[rng.random(1200) > 0.1])
    real["step"] = np.arange(len(real)) + 1
    fake = sm.generator(method, random_state=0).fit(real).sample(1500)
    assert fake["step"].tolist() == list(range(1, 1501))
    assert "'step'" not in sm.evaluate(real, fake[: len(real)]).verdict


@pytest.mark.parametrize(("period", "first"), [(12, 0), (12, 7), (4, 2)])
def test_a_year_and_its_parts_follow_a_count(period, first):
    def calendar(rows):
        years, parts = np.divmod(first + np.arange(rows), period)
        return pd.DataFrame({"year": 1988 + years, "part": parts + 1, "t": np.arange(rows) + 1})

    real = calendar(200).assign(level=log(range(200))["level"])
    fake = sm.generator("trees", random_state=0).fit(real, time="t").sample(300)
    pd.testing.assert_frame_equal(fake.drop(columns="level"), calendar(300))
