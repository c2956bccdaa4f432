"""Whole numbers that were given out in turn are keys whatever their header, and measures never are."""

import numpy as np
import pandas as pd
import pytest

import synthmark as sm


def identifiers(frame):
    return [name for name, role in sm.inspect(frame).roles.items() if role == "identifier"]


def tasters(rng, numbers):
    """Each taster has an age band, a town and a level of their own, and rates six samples."""
    own = pd.DataFrame(
        {
            "q": numbers,
            "band": rng.choice(list("abcd"), len(numbers)),
            "site": rng.choice(list("xyz"), len(numbers)),
            "rating": rng.normal(50, 9, len(numbers)),
        }
    )
    rows = own.loc[own.index.repeat(6)].reset_index(drop=True)
    return rows.assign(rating=(rows["rating"] + rng.normal(0, 3, len(rows))).round(1))


@pytest.mark.parametrize("kept", [1, 0.4])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_row_number_is_a_key_in_any_part_of_the_rows(kept, is_shuffled, rng):
    frame = pd.DataFrame({"q": np.arange(7001, 7601), "x": rng.normal(size=600), "y": rng.poisson(9, 600)})
    part = frame.sample(frac=kept, random_state=0)
    assert identifiers(part if is_shuffled else part.sort_index()) == ["q"]


def test_measures_that_never_repeat_are_no_keys(rng):
    score = rng.normal(size=300)
    frame = pd.DataFrame(
        {
            "standing": score.argsort().argsort() + 1,
            "score": score,
            "sparse": rng.choice(90_000, 300, replace=False),
            "meter": rng.integers(1, 9, 300).cumsum(),
            "built": rng.permutation(np.arange(1700, 2000)),
        }
    )
    assert identifiers(frame) == []


def test_a_count_with_only_a_clock_beside_it_is_the_reading():
    frame = pd.DataFrame({"t": pd.date_range("2024", periods=200), "q": np.arange(200)})
    assert identifiers(frame) == identifiers(frame[["q"]]) == []


@pytest.mark.parametrize("spacing", [1, 37])
def test_the_number_of_a_block_of_rows_is_a_key_and_names_the_subject(spacing, rng):
    real = tasters(rng, 100 + rng.integers(1, spacing + 1, 80).cumsum())
    schema = sm.inspect(real)
    assert (schema.kind, schema.subject) == ("table", "q")
    fake = sm.generator("trees", random_state=0).fit(real).sample()
    assert not fake["q"].isin(real["q"]).any()
    assert fake.groupby("q")[["band", "site"]].nunique().max().max() == 1


def test_a_measure_that_a_table_is_sorted_by_is_no_key(rng):
    q = rng.integers(20, 60, 900)
    frame = pd.DataFrame({"q": q, "square": q**2, "band": q // 10, "y": (q + rng.normal(0, 9, 900)).round(1)})
    assert identifiers(frame.sort_values("q")) == identifiers(frame.sort_values(["q", "y"])) == []


def test_a_measure_of_each_block_is_no_key(rng):
    assert identifiers(tasters(rng, rng.choice(np.arange(100, 1400), 80, replace=False))) == []


def test_recordings_are_entities_and_the_days_of_one_log_are_not(rng):
    log = pd.DataFrame(sm.kernels.simulate_arima(3000, ar=[0.97], paths=3, random_state=0).T)
    log["q"] = np.arange(3000) // 100
    assert sm.inspect(log).entity == []
    log[[0, 1, 2]] += rng.normal(0, 9, (30, 3))[log["q"]]
    assert sm.inspect(log).entity == ["q"]


def test_people_who_share_a_given_name_are_not_one_subject(rng):
    given = rng.choice([f"Given{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"], 400)
    frame = pd.DataFrame({"first_name": given, "last_name": [f"Family{i % 390}" for i in range(400)]})
    frame["height"] = rng.normal(175, 9, 400).round()
    assert sm.inspect(frame).subject is None
    assert sm.inspect(frame.sample(1600, replace=True, random_state=0)).subject == ["first_name", "last_name"]
