"""Panels keep their schedule of visits, their dropouts, and what counts up with the clock."""

import numpy as np
import pandas as pd
import pytest

import synthmark as sm

VISITS = np.array([0, 7, 14, 28, 56, 91, 182, 365])


def trial(rng, people=120):
    rows = pd.DataFrame({"patient": np.repeat(np.arange(people), len(VISITS)), "day": np.tile(VISITS, people)})
    return rows.assign(kg=(rng.normal(75, 9, people)[rows["patient"]] + rng.normal(size=len(rows))).round(1))


def synthetic(real, method="trees"):
    return sm.generator(method, random_state=0).fit(real).sample(random_state=0)


@pytest.mark.parametrize("method", ["trees", "arima"])
def test_visits_keep_to_the_schedule_and_are_missed_at_the_real_rate(method, rng):
    real = trial(rng)
    real = real[(real["day"] == 0) | (rng.random(len(real)) > 0.15)]
    fake = synthetic(real, method)
    assert set(fake["day"]) == set(VISITS)
    assert (fake.groupby("patient")["day"].diff().dropna() > 0).all()
    attended = [side["day"].value_counts().sort_index().to_numpy() for side in (real, fake)]
    np.testing.assert_allclose(attended[1], attended[0], rtol=0.35)


def test_a_schedule_may_count_from_each_start(rng, tmp_path):
    real = trial(rng)
    starts = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(400, size=120), "D")
    real["date"] = starts[real["patient"]] + pd.to_timedelta(real.pop("day").to_numpy(), "D")
    sm.generator("trees", random_state=0).fit(real).save(tmp_path / "model.synth")
    fake = sm.load(tmp_path / "model.synth").sample()
    elapsed = fake["date"] - fake.groupby("patient")["date"].transform("first")
    assert (elapsed.dt.days.to_numpy() == np.tile(VISITS, 120)).all()


def test_those_who_drop_out_stay_out(rng, tmp_path):
    real = trial(rng, 200)
    visit, last = real.groupby("patient").cumcount(), rng.integers(1, 10, 200)[real["patient"]]
    real["state"] = pd.Series(np.where(visit == last, "left", "in")).where(visit <= last)
    real["kg"] = real["kg"].where(visit <= last)
    sm.generator("trees", random_state=0).fit(real).save(tmp_path / "model.synth")
    fake = sm.load(tmp_path / "model.synth").sample(random_state=0)
    assert fake["state"].isna().mean() == pytest.approx(real["state"].isna().mean(), abs=0.06)
    before = fake.groupby("patient")["state"].shift(fill_value="in")
    assert (fake["state"].isna() == (before != "in")).mean() > 0.98


def test_a_reading_that_is_only_taken_in_high_wind_keeps_its_share_of_gaps(rng):
    wind = sm.kernels.simulate_arima(4000, ar=[0.9], random_state=0).ravel()
    real = pd.DataFrame({"time": pd.date_range("2024", periods=4000, freq="h"), "wind": (10 + wind).round(1)})
    real["gust"] = (14 + wind + rng.normal(0, 0.5, 4000)).round(1)
    real.loc[wind + rng.normal(0, 1, 4000) < 2, "gust"] = np.nan
    fake = synthetic(real)
    assert fake["gust"].isna().mean() == pytest.approx(real["gust"].isna().mean(), abs=0.06)
    assert fake["wind"][fake["gust"].notna()].mean() > 12


def test_years_of_service_count_up(rng):
    real = pd.DataFrame({"employee": np.repeat(np.arange(300), 6), "year": np.tile(np.arange(2010, 2016), 300)})
    real["service"] = rng.poisson(5, 300)[real["employee"]] + real["year"] - 2010
    real["pay"] = (30 + real["service"] + rng.normal(0, 3, 1800)).round(1)
    assert (synthetic(real).groupby("employee")["service"].diff().dropna() == 1).all()
