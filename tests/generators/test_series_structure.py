"""A synthetic series keeps the real one's trend, calendar, drivers and clock. The truth is known by construction."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import synthmark as sm
from synthmark.generators.decomposition.seasonality import find_period
from synthmark.kernels import simulate_arima


def fitted(real, name="trees", seed=0, **how):
    return sm.generator(name, random_state=seed).fit(real, **how)


def monthly_sales(rng, growth=0.01, months=144):
    at = pd.date_range("2010", periods=months, freq="MS")
    level = 100 * np.exp(growth * np.arange(months)) * np.where(at.month == 12, 1.4, 1)
    return pd.DataFrame({"month": at, "sales": (level * rng.normal(1, 0.02, months)).round(1)})


def weather_and_demand(rng, days=1100):
    """Demand rises on hot days and on cold ones, and falls at weekends."""
    at = pd.date_range("2021", periods=days, freq="D")
    temp = 12 - 10 * np.cos(2 * np.pi * at.day_of_year / 365) + 2.5 * simulate_arima(days, ar=[0.7], random_state=1)
    demand = 50 + 3 * np.maximum(temp - 22, 0) + np.maximum(8 - temp, 0) - 8 * (at.day_of_week > 4)
    return pd.DataFrame({"day": at, "demand": (demand + rng.normal(size=days)).round(1), "temp": temp.round(1)})


@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), growth=st.sampled_from([-0.01, 0.01]))
def test_a_trend_keeps_its_direction_and_its_season_grows_with_it(seed, growth):
    fake = fitted(monthly_sales(np.random.default_rng(seed), growth), seed=seed).sample()
    logs = np.log(fake["sales"])
    assert np.polyfit(np.arange(144), logs, 1)[0] == pytest.approx(growth, rel=0.1)
    assert logs.diff()[fake["month"].dt.month == 12].quantile([0.2, 0.8]).to_numpy() == pytest.approx(
        np.log(1.4), abs=0.1
    )


def test_past_the_real_end_a_lasting_trend_goes_on_and_a_wandering_one_turns_back(rng):
    real = monthly_sales(rng)
    later = fitted(real).sample(288)["sales"]
    assert later[-12:].mean() > later[200:212].mean() > later[132:144].mean()
    assert real["sales"].max() < later.max() < 3 * real["sales"].max()
    wave = pd.Series(20 + 5 * np.sin(np.arange(600) / 150) + rng.normal(0, 0.3, 600))
    assert fitted(wave).sample(6000).between(wave.min(), wave.max()).all()


@pytest.mark.parametrize("name", ["arima", "pvsgen"])
def test_classical_methods_use_the_season_unless_told_not_to(name, rng, tmp_path):
    real = monthly_sales(rng)
    fitted(real, name).save(tmp_path / "m.synth")
    fake = sm.load(tmp_path / "m.synth").sample(random_state=0)
    assert np.log(fake["sales"]).diff()[fake["month"].dt.month == 12].mean() == pytest.approx(np.log(1.4), abs=0.06)
    paper = sm.generator(name, "paper", random_state=0).fit(real).sample()
    assert np.log(paper["sales"]).diff()[paper["month"].dt.month == 12].mean() < 0.2


@given(period=st.integers(3, 60), seed=st.integers(0, 99))
def test_the_period_of_an_undated_series_is_found(period, seed):
    rng = np.random.default_rng(seed)
    profile = np.sin(2 * np.pi * np.arange(period) / period) + (np.arange(period) == 0)
    assert find_period(np.tile(profile, 30) + rng.normal(0, 0.1, 30 * period)) == period
    assert find_period(simulate_arima(900, ar=[0.9], random_state=seed)) == 0


def test_a_column_responds_to_its_driver_and_to_a_given_path(rng):
    real = weather_and_demand(rng)
    model = fitted(real)
    fake = model.sample()
    for hot in (lambda x: x["temp"] > 25, lambda x: x["temp"] < 2, lambda x: x["day"].dt.day_of_week > 4):
        assert fake["demand"][hot(fake)].mean() == pytest.approx(real["demand"][hot(real)].mean(), abs=2.5)
    summer = pd.date_range("2026-07-01", periods=62)
    cool, hot = (model.sample(given={"temp": pd.Series(degrees, summer)}) for degrees in (18.0, 28.0))
    assert list(hot["day"]) == list(summer) and (hot["temp"] == 28).all()
    assert hot["demand"].mean() - cool["demand"].mean() == pytest.approx(18, abs=3)
    with pytest.raises(ValueError, match="has 3 values, and the sample 31 rows"):
        model.sample(given={"temp": [1, 2, 3]}, period="2026-07")


@pytest.mark.parametrize("name", ["trees", "arima"])
def test_a_period_has_its_own_dates_and_season(name, rng):
    model = fitted(weather_and_demand(rng), name)
    january, july = (model.sample(period=month) for month in ("2015-01", "2030-07"))
    assert list(july["day"]) == list(pd.date_range("2030-07-01", "2030-07-31"))
    assert july["temp"].mean() - january["temp"].mean() == pytest.approx(19, abs=6)
    quarters = fitted(monthly_sales(rng)[1::3], name).sample(period=2031)
    assert list(quarters["month"].dt.month) == [2, 5, 8, 11]


def test_a_holiday_is_kept_and_one_years_event_is_not(rng):
    at = pd.date_range("2016", "2023", inclusive="left")
    is_holiday = (at.month == 5) & (at.day_of_week == 0) & (at.day > 24)
    riders = 100 - 40 * is_holiday - 60 * (at == "2019-03-12") + rng.normal(0, 2, len(at))
    fake = fitted(pd.DataFrame({"day": at, "riders": riders.round(1)})).sample().set_index("day")["riders"]
    assert fake[is_holiday].mean() < 70 and fake["2019-03-12"] > 85


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
@pytest.mark.parametrize("on_grid", [True, False])
def test_opening_hours_and_closed_days(zone, on_grid, rng, tmp_path):
    at = pd.date_range("2024-02-05", periods=70 * 96, freq="15min")
    at = at if on_grid else (at + pd.to_timedelta(rng.integers(0, 900, len(at)), "s"))[rng.random(len(at)) < 0.6]
    at = at[(at.hour >= 9) & (at.hour < 17) & (at.day_of_week < 5) & (at.day % 10 != 0)].tz_localize(zone)
    fitted(pd.DataFrame({"at": at, "x": rng.normal(size=len(at))}), time="at").save(tmp_path / "m.synth")
    times = sm.load(tmp_path / "m.synth").sample(4 * len(at), random_state=0)["at"]
    assert times.is_monotonic_increasing
    assert set(times.dt.hour) == set(range(9, 17)) and set(times.dt.day_of_week) == set(range(5))
    assert (times.iloc[-1] - times.iloc[0]).days == pytest.approx(280, rel=0.15)
    if on_grid:
        assert set(times.groupby(times.dt.date).size()[:-1]) == {32}


def test_dropped_rows_come_at_their_rate_and_not_at_their_places(rng):
    at = pd.date_range("2024", periods=3000, freq="10min")[rng.random(3000) > 0.1]
    fake = fitted(pd.DataFrame({"at": at, "x": rng.normal(size=len(at))})).sample()
    gaps = fake["at"].diff().dropna() / pd.Timedelta("10min")
    assert (gaps % 1 == 0).all() and np.mean(gaps > 1) == pytest.approx(0.1, abs=0.02)
    assert fake["at"].isin(at).mean() < 0.95


def test_sick_patients_come_back_sooner(rng):
    parts = []
    for number in range(200):
        severity = 5 + rng.normal() + 0.5 * rng.normal(size=8).cumsum()
        days = np.r_[0, np.round(np.exp(6 - 0.4 * severity + rng.normal(0, 0.1, 8)))[:-1].cumsum()]
        parts.append(pd.DataFrame({"patient": f"P{number}", "day": days, "severity": severity.round(2)}))
    real = pd.concat(parts, ignore_index=True)
    fake = fitted(real).sample()
    ours, theirs = (-x.groupby("patient")["day"].diff(-1) for x in (fake, real))
    assert ours.quantile([0.1, 0.5, 0.9]).tolist() == pytest.approx(theirs.quantile([0.1, 0.5, 0.9]).tolist(), rel=0.15)
    assert ours.corr(fake["severity"], "spearman") < -0.8


def test_gaps_follow_their_cause_and_a_daily_price_holds(rng):
    at = pd.date_range("2024", periods=24 * 120, freq="h")
    wind = simulate_arima(len(at), ar=[0.8], random_state=0).round(2)
    real = pd.DataFrame({"at": at, "wind": wind, "tariff": np.repeat(rng.normal(20, 3, 120).round(2), 24)})
    real["height"] = np.where(wind + rng.normal(0, 0.4, len(at)) > 2, np.nan, rng.normal(size=len(at)).round(2))
    fake = fitted(real).sample()
    assert fake["wind"][fake["height"].isna()].mean() == pytest.approx(wind[real["height"].isna()].mean(), abs=0.4)
    assert (fake.groupby(fake["at"].dt.date)["tariff"].nunique() == 1).all() and fake["tariff"].nunique() > 60


def test_sites_on_one_clock_move_together_in_every_round(rng):
    weather, at = rng.normal(size=500).cumsum(), pd.date_range("2024", periods=500)
    parts = [
        pd.DataFrame({"at": at, "site": s, "t": weather + 9 * i + rng.normal(0, 0.2, 500)}) for i, s in enumerate("abc")
    ]
    steps = fitted(pd.concat(parts)).sample(entities=6).pivot(index="at", columns="site", values="t").diff().corr()
    assert (steps.to_numpy() > 0.8).sum() == 18  # two rounds of three, and none across them


def test_volatility_has_a_long_memory(rng):
    volatility = 0.01 * np.exp(0.07 * simulate_arima(3000, ar=[0.995], random_state=2))
    price = pd.Series(100 * np.exp((volatility * rng.normal(size=3000)).cumsum()))
    model = fitted(price)
    memories = [np.log(x).diff().abs().autocorr(20) for x in (price, *(model.sample() for _ in range(5)))]
    assert np.median(memories[1:]) > 0.6 * memories[0] > 0.1


def house_prices(rng, towns=8, months=150):
    """Towns of very different sizes share a market, and every price is in whole hundreds and rises."""
    market = np.cumsum(rng.normal(0, 0.02, months)) + 0.2 * np.sin(np.arange(months) * np.pi / 6)
    frames = []
    for town in range(towns):
        sales = 30 * 2.0**town * np.exp(market + rng.normal(0, 0.05, months))
        price = 1e5 * np.exp(0.004 * np.arange(months) + 0.1 * market + rng.normal(0, 0.02, months))
        columns = {"sales": sales.round(), "price": price.round(-2), "listings": (5 * sales + 9).round(-1)}
        frames.append(pd.DataFrame({"site": town, "month": pd.date_range("2005", periods=months, freq="MS")} | columns))
    return pd.concat(frames, ignore_index=True)


def test_many_short_columns_keep_their_levels_and_a_rising_one_its_grid(rng):
    real = house_prices(rng)
    model = fitted(real, time="month", entity="site")
    for seed in range(3):
        fake = model.sample(random_state=seed)
        wanted, got = (np.sort(side.groupby("site")["sales"].mean()) for side in (real, fake))
        assert got == pytest.approx(wanted, rel=0.25)
        assert (fake["price"] % 100 == 0).all()


@pytest.mark.parametrize("oddity", ["extra rows", "jitter"])
def test_a_clock_on_ticks_does_not_drift_off_them(rng, oddity):
    seconds = 600 * np.arange(3000)
    if oddity == "jitter":
        seconds = seconds + rng.integers(-10, 11, 3000) * (seconds > 0)
    else:
        seconds = np.sort(np.r_[seconds, rng.choice(seconds, 60, replace=False) + rng.integers(100, 500, 60)])
    when = pd.Timestamp("2024") + pd.to_timedelta(seconds, unit="s")
    fake = fitted(pd.DataFrame({"when": when, "level": np.sin(seconds / 9000).round(3)})).sample()
    off_tick = ((fake["when"] - when[0]).dt.total_seconds() + 300) % 600 - 300
    assert fake["when"].is_monotonic_increasing
    assert (off_tick.abs() <= 15).mean() > 0.93
    assert (off_tick != 0).mean() > 0.01


def test_the_daily_peak_moves_with_the_months(rng):
    at = pd.date_range("2024-06-01", periods=24 * 92, freq="h")
    load = 50 + 20 * (at.hour == 27 - at.month) + 5 * np.sin(at.hour * np.pi / 12) + rng.normal(size=len(at))
    fake = fitted(pd.DataFrame({"when": at, "load": np.round(load, 1)})).sample().set_index("when")["load"]
    means = fake.groupby([fake.index.month, fake.index.hour]).mean().unstack()
    assert means.idxmax(axis=1).tolist() == [21, 20, 19]
