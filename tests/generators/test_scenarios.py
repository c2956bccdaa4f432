import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import synthmark as sm
from synthmark.generators.requests.quotas import apportion, draw_and_discard
from tests import samples

BOTH = pytest.mark.parametrize("name", ["trees", "bootstrap"])


@functools.cache
def fitted(name):
    return sm.generator(name, random_state=0).fit(samples.calls(), "table")


@pytest.mark.parametrize("name", ["trees", "bootstrap", "tvae"])
def test_real_counts_are_met(name):
    real = samples.calls()
    model = sm.generator(name, random_state=0, **({"epochs": 20} if name == "tvae" else {})).fit(real, "table")
    fake, report = model.sample(quotas="area"), model.quota_report_
    assert len(fake) == len(real)
    assert ((fake["area"].value_counts() / real["area"].value_counts() - 1).abs() <= 0.02).all()
    assert report.table["rows"].to_dict() == fake["area"].value_counts().to_dict()
    assert report.discarded == 0 or name != "trees"
    assert report.drawn <= 3 * len(real)


@BOTH
def test_more_calls_in_one_area_and_the_rest_unchanged(name):
    before = samples.calls()["area"].value_counts()
    fake = fitted(name).sample(scale={"area": {441: 1.2, "444": 0}}, tolerance=0)
    assert fake["area"].value_counts().to_dict() == {441: round(1.2 * before[441]), 442: before[442], 443: before[443]}
    assert ((fake["x"] - 10 * (fake["area"] - 441)).abs() < 5).mean() > 0.99  # the added calls lie in their area


@BOTH
def test_named_counts_and_a_size(name):
    assert fitted(name).sample(quotas={"type": {"grass": 30, "house": 70}})["type"].value_counts().tolist() == [70, 30]
    assert len(fitted(name).sample(777, quotas="area")) == 777


def test_a_shortfall_is_reported():
    with pytest.warns(UserWarning, match="fall short.*444"):
        fake = fitted("bootstrap").sample(quotas={"area": {441: 100, 444: 2000}})
    report = fitted("bootstrap").quota_report_
    assert report.drawn == 6300
    assert report.shortfall == 1960 - (fake["area"] == 444).sum() > 0


@pytest.mark.parametrize("name", ["trees", "independent"])
def test_next_year_has_the_real_rate_and_rhythm(name):
    real, fake = samples.calls(), fitted(name).sample(period=(2030, 2035))
    assert len(fake) == pytest.approx(2 * len(real), rel=0.01)
    assert fake["start"].is_monotonic_increasing
    assert set(fake["start"].dt.year) == set(range(2030, 2036))
    for part in ("month", "day_of_week", "hour"):
        shares = [getattr(side["start"].dt, part).value_counts(normalize=True) for side in (real, fake)]
        assert shares[0].sub(shares[1], fill_value=0).abs().sum() / 2 < 0.03, part
    assert fake["year"].equals(fake["start"].dt.year)


@BOTH
def test_a_period_keeps_the_links_to_season_and_hour(name):
    july, january = (fitted(name).sample(2000, period=month) for month in ("2030-07", "2030-01"))
    assert (july["type"] == "grass").mean() > 0.35 > 0.1 > (january["type"] == "grass").mean()
    assert (july["start"].dt.strftime("%Y-%m") == "2030-07").all()
    assert july.loc[july["type"] == "alarm", "start"].dt.hour.lt(9).mean() > 0.9
    assert (july["end"] - july["start"]).between(pd.Timedelta(0), pd.Timedelta("3h")).all()


def test_a_period_with_a_scale_and_after_saving(tmp_path):
    fitted("trees").save(tmp_path / "m.synth")
    model = sm.load(tmp_path / "m.synth")
    plain, more = (model.sample(period=2030, scale={"area": {441: f}})["area"].value_counts() for f in (1, 1.5))
    assert (more / plain).sort_index().tolist() == pytest.approx([1.5, 1, 1, 1], rel=0.04)


def test_a_stray_year_leaves_the_rate_and_unseen_months_are_named():
    real = samples.calls()[["start", "type"]]
    real = real[real["start"] < "2021-07"].reset_index(drop=True)
    expected = (real["start"].dt.month == 3).sum()
    real.loc[0, "start"] = pd.Timestamp("1970-01-01")
    model = sm.generator("bootstrap").fit(real, "table")
    assert len(model.sample(period="2027-03")) == pytest.approx(expected, rel=0.05)
    with pytest.warns(UserWarning, match="no days in October"):
        assert len(model.sample(period="2027-10")) > 0


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"quotas": "x"}, "needs categories"),
        ({"quotas": "aera"}, "not a column"),
        ({"scale": {"area": {999: 2}}}, "scale area=999 is impossible"),
        ({"scale": {"area": {441: -1}}}, "at least 0"),
        ({"scale": {"area": 2}}, "takes"),
        ({"quotas": "type", "scale": {"area": {441: 2}}}, "same column"),
        ({"quotas": "area", "given": {"type": "grass"}}, "goes with neither"),
        ({"period": "03/04/2027"}, "period must be"),
        ({"period": (2028, 2027)}, "ends before"),
        ({"period": {"x": 2027}}, "not for 'x'"),
        ({"scale": {"area": {441: 1e12}}}, "limit"),
    ],
)
def test_bad_requests_are_named(asked, message):
    with pytest.raises(ValueError, match=message):
        fitted("trees").sample(**asked)


@given(st.lists(st.integers(0, 300), min_size=1, max_size=6).filter(any), st.sampled_from([0, 0.02, 0.3]))
def test_draw_and_discard_keeps_its_books(wanted, tolerance):
    rng, wanted = np.random.default_rng(0), np.array(wanted)
    filled = draw_and_discard(
        lambda size, _: rng.integers(-1, len(wanted), (size, 1)), lambda rows: rows[:, 0], wanted, rng, tolerance, 900
    )
    assert np.bincount(filled.values[:, 0], minlength=len(wanted)).tolist() == filled.counts.tolist()
    assert (np.abs(filled.counts + filled.short - wanted) <= tolerance * wanted + 1e-9).all()
    assert filled.drawn == 900 or (len(filled.values) == wanted.sum() and filled.drawn < 900)


@given(st.lists(st.floats(0.01, 1e6), min_size=1, max_size=30), st.integers(0, 10**6))
def test_apportion(weights, total):
    counts = apportion(np.array(weights), total)
    assert counts.sum() == total
    assert np.abs(counts - np.array(weights) / sum(weights) * total).max() < 1
