import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark import kernels as k

NAMES = {"key": "shop", "time": "when", "value": "sold"}


def ramps(times, shops=("a", "b")):
    """Each shop sells one more at every step, so a miscounted gap shows in the forecast."""
    return pd.concat(
        pd.DataFrame({"shop": shop, "when": times, "sold": 100.0 * number + np.arange(len(times))})
        for number, shop in enumerate(shops)
    )


GRIDS = {
    **{
        freq: pd.date_range("2021-03-01", periods=43, freq=freq)
        for freq in ("15min", "h", "D", "B", "W-WED", "2W", "MS", "ME", "BME", "QS", "QE", "YS", "YE")
    },
    "the 15th": pd.date_range("2021-01-15", periods=43, freq=pd.DateOffset(months=1)),
    "days at nine": pd.date_range("2021-01-15 09:00", periods=43, freq="D", unit="s"),
    "hours over a change of clocks": pd.date_range("2021-10-30", periods=43, freq="h", tz="Europe/Paris"),
    "days over a change of clocks": pd.date_range("2021-03-01", periods=43, freq="D", tz="Europe/Paris"),
    "periods": pd.period_range("2021-01", periods=43, freq="M"),
    "years": pd.Index(np.arange(1800, 2015, 5)),
}


@pytest.mark.parametrize("name", GRIDS)
def test_forecasts_are_dated_on_the_series_own_grid(name):
    times = GRIDS[name]
    data = ramps(times[:40]).drop(index=[3, 17, 18]).sample(frac=1, random_state=0)
    result = sm.forecast(data, 3, **NAMES)
    assert result["shop"].tolist() == list("aaabbb")
    assert result["when"].tolist() == 2 * times[40:].tolist() and result["when"].dtype == times.dtype
    np.testing.assert_allclose(result["forecast"], [40, 41, 42, 140, 141, 142])


def test_it_equals_the_kernel_with_regressors_by_key_or_for_all(rng):
    days, heat = pd.date_range("2024", periods=105), rng.normal(size=105)
    sold = 3 * heat + k.simulate_arima(105, ar=[0.5], paths=2, random_state=0)
    frame = pd.DataFrame(
        {"shop": np.repeat([7, 9], 105), "when": [*days] * 2, "sold": sold.ravel(), "heat": [*heat] * 2}
    )
    is_past = frame["when"] < days[100]
    model = k.auto_arima(sold[1, :100], X=heat[:100], season_length=7)
    expected = np.column_stack([model.forecast(5, heat[100:]), *model.forecast_interval(5, 80, heat[100:])])
    for future in (frame[~is_past], pd.DataFrame({"when": days, "heat": heat})):
        result = sm.forecast(frame[is_past], 5, future=future, level=80, season_length=7, **NAMES)
        np.testing.assert_allclose(result.loc[result["shop"] == 9, ["forecast", "low", "high"]], expected)


def test_text_dates_several_keys_and_no_key():
    data = ramps(pd.date_range("2024", periods=20).strftime("%Y-%m-%d")).astype({"shop": "category", "sold": "Int64"})
    result = sm.forecast(data.assign(land="x"), 1, **NAMES | {"key": ["land", "shop"]})
    assert result.iloc[1].tolist() == ["x", "b", pd.Timestamp("2024-01-21"), 120, 120, 120]
    assert list(sm.forecast(data[:20], 1, time="when", value="sold")) == ["when", "forecast", "low", "high"]


def test_series_may_be_out_of_step_and_of_other_lengths():
    mondays, fridays = (pd.date_range(start, periods=21, freq="7D") for start in ("2024-01-01", "2024-03-01"))
    result = sm.forecast(pd.concat([ramps(mondays[:20], "a"), ramps(fridays[:12], "b")]), 1, **NAMES)
    assert result["when"].tolist() == [mondays[20], fridays[12]]
    np.testing.assert_allclose(result["forecast"], [20, 12])


def test_a_bad_series_is_named_and_left_out():
    data = ramps(np.arange(20), "abc")
    with pytest.warns(k.SeriesWarning, match="1 of 3 series.*shop=b: x has only gaps"):
        result = sm.forecast(data.assign(sold=data["sold"].mask(data["shop"] == "b")), 1, **NAMES)
    assert result["shop"].tolist() == ["a", "c"]


DATA = ramps(pd.date_range("2024", periods=20)).assign(heat=np.arange(40) % 7)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA[:0], {}, "at least one row"),
        (DATA, {"value": "sales"}, "one column 'sales'"),
        (DATA, {"key": None}, "two rows for when=2024-01-01.*key="),
        (DATA.assign(sold="many"), {}, "'sold' must hold numbers"),
        (DATA.assign(when="01/02/2024"), {}, "ISO 8601"),
        (DATA.assign(shop=None), {}, "'shop' is empty in 40"),
        (DATA, {"freq": "W"}, "not a whole number of steps"),
        (DATA, {"freq": "ns"}, "nearly all gaps"),
        (DATA, {"freq": "often"}, "freq must be a step"),
        (DATA, {"level": 100}, "level must"),
        (DATA, {"future": DATA[["when", "heat"]][:20]}, "future has no 'heat' for 2024-01-21"),
        (DATA.iloc[[0, 20]], {}, "give freq="),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(ValueError, match=message):
        sm.forecast(data, 2, **NAMES | options)
