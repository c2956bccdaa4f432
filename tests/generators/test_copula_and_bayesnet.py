"""The two table methods that need no PyTorch, against distributions whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.io.model_file import load_state, unpack

ROWS = 6000


def imitate(name, real, **options):
    return sm.generator(name, random_state=0, **options).fit(real, kind="table").sample(4 * len(real))


@pytest.mark.parametrize("correlation", [-0.6, 0.5, 0.9])
def test_the_copula_recovers_a_correlation_that_thresholds_hide(correlation, rng):
    z = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], ROWS)
    real = pd.DataFrame({"a": z[:, 0] > 1.2, "b": z[:, 1] > 0.8})
    fake = imitate("copula", real)
    assert (fake["a"] & fake["b"]).mean() == pytest.approx((real["a"] & real["b"]).mean(), abs=0.005)


def test_the_copula_finds_the_order_of_levels(rng):
    x = rng.normal(size=ROWS)
    real = pd.DataFrame({"x": x, "band": pd.qcut(x + rng.normal(0, 0.3, ROWS), 5, list("dbeac")).astype(str)})
    means = [side.groupby("band")["x"].mean() for side in (real, imitate("copula", real))]
    np.testing.assert_allclose(*means, atol=0.08)


@pytest.mark.parametrize("name", ["copula", "bayesnet"])
def test_gaps_keep_their_cause_and_values_their_link(name, rng):
    cause, other = rng.normal(size=(2, ROWS))
    real = pd.DataFrame({"x": np.where(cause > 0.5, np.nan, other + rng.normal(0, 0.5, ROWS)), "c": cause, "o": other})
    fake = imitate(name, real[["c", "o", "x"]].assign(o=other + 0.3 * cause))
    assert fake["x"][fake["c"] > 0.8].isna().mean() > 0.85
    assert fake["x"][fake["c"] < 0.2].isna().mean() < 0.05
    assert fake["x"].corr(fake["o"]) > 0.7


def test_a_second_parent_catches_what_a_tree_cannot(rng):
    a, b = rng.random((2, ROWS)) < 0.3
    real = pd.DataFrame({"a": a, "b": b, "either": a ^ b})

    def kept(**options):
        fake = imitate("bayesnet", real, repair=False, **options)
        return (fake["either"] == fake["a"] ^ fake["b"]).mean()

    assert kept() == 1
    assert kept(parents=1) < 0.8


def test_the_tree_is_the_chain_that_made_the_data(rng, tmp_path):
    flips = rng.random((ROWS, 6)) < [0.5, 0.1, 0.2, 0.1, 0.2, 0.1]
    steps = [3, 0, 5, 1, 4, 2]
    real = np.logical_xor.accumulate(flips, axis=1)[:, steps]
    sm.generator("bayesnet", parents=1, random_state=0).fit(pd.DataFrame(real)).save(tmp_path / "m.synth")
    nodes = load_state(tmp_path / "m.synth")["model"]["nodes"]
    assert [abs(steps[column] - steps[parent]) for column, parents in nodes for parent in parents] == [1] * 5


def test_a_combination_of_too_few_subjects_is_not_stored(tmp_path):
    common = [(person, *pair) for person, pair in enumerate([("x", "p"), ("y", "q")] * 40) for _ in range(3)]
    real = pd.DataFrame(common + [(100, "x", "q")] * 20, columns=["person", "a", "b"])
    sm.generator("bayesnet", random_state=0).fit(real, kind="table", subject="person").save(tmp_path / "m.synth")
    tables = load_state(tmp_path / "m.synth")["model"]["tables"]
    contexts, bins = (unpack(tables[key])[-1] for key in ("contexts", "bins"))
    assert (bins >= 0).sum() == len(np.unique(contexts)) == 2


@pytest.mark.parametrize("name", ["copula", "bayesnet"])
def test_timestamps_keep_their_hours_weekdays_and_order(name, rng):
    days = rng.choice(pd.bdate_range("2021-01-01", "2023-01-01"), 1500)
    start = pd.Series(days + pd.to_timedelta(rng.integers(9 * 60, 17 * 60, 1500), "min"))
    fake = imitate(
        name, pd.DataFrame({"start": start, "end": start + pd.to_timedelta(rng.integers(5, 60, 1500), "min")})
    )
    assert fake["start"].dt.hour.between(9, 16).mean() > 0.99
    assert (fake["start"].dt.day_of_week < 5).mean() > 0.99
    assert (fake["end"] - fake["start"]).dt.total_seconds().between(0, 3600).mean() > 0.99
