"""Running totals, changes and lagged copies hold from row to row, and the verdict says where they do not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import synthmark as sm
from synthmark.schema.rules.recurrences import Recurrence, Sequences

DERIVED = {
    "x == close - previous(close)": lambda close: close.diff().round(2),
    "x == previous(close)": lambda close: close.shift(),
    "x == 100 * (close / previous(close) - 1)": lambda close: (100 * close.pct_change()).round(3),
    "x == log(close / previous(close))": lambda close: np.log(close).diff(),
}


def prices(rng):
    close = 100 * np.exp(rng.normal(0, 0.01, 600).cumsum())
    return pd.DataFrame({"date": pd.bdate_range("2015", periods=600), "close": close.round(2)})


def statements(rng):
    """Twenty entries for each of 100 accounts. A debit is refused if there is too little to cover it."""
    rows = []
    for account in range(100):
        balance, day = round(rng.lognormal(5, 0.5), 2), pd.Timestamp("2024")
        for _ in range(20):
            size, day = round(rng.lognormal(4, 0.7), 2), day + pd.Timedelta(days=int(rng.integers(1, 9)))
            is_debit = rng.random() < 0.6 and size <= balance
            balance = round(balance + (-size if is_debit else size), 2)
            rows.append([account + 1000, day, *([size, np.nan] if is_debit else [np.nan, size]), balance])
    frame = pd.DataFrame(rows, columns=["account_id", "date", "debit", "credit", "balance"])
    return frame.assign(is_low=frame["balance"] < 100)


def assert_adds_up(frame):
    changes = frame.groupby("account_id")["balance"].diff()
    entries = frame["credit"].fillna(0) - frame["debit"].fillna(0)
    assert changes.count() > 0.9 * len(frame) and (changes - entries).abs().max() < 0.005
    assert frame[["balance", "debit", "credit"]].min().min() >= 0
    assert (frame["is_low"] == (frame["balance"] < 100)).mean() > 0.995  # the threshold is found to a few cents


@pytest.mark.parametrize("method", ["trees", "arima"])
@pytest.mark.parametrize("text", DERIVED)
def test_what_follows_from_a_price_is_computed(text, method, rng, tmp_path):
    real = prices(rng).assign(x=lambda frame: DERIVED[text](frame["close"]))
    assert f"From row to row:\n  {text}\n" in repr(sm.inspect(real))
    sm.generator(method, random_state=0).fit(real).save(tmp_path / "model.synth")
    fake = sm.load(tmp_path / "model.synth").sample()
    np.testing.assert_allclose(fake["x"], DERIVED[text](fake["close"]), atol=1e-9)


def test_a_counter_adds_up_its_new_cases(rng):
    real = pd.DataFrame({"date": pd.date_range("2020", periods=500), "new": rng.poisson(50, 500)})
    fake = sm.generator("trees", random_state=0).fit(real.assign(total=real["new"].cumsum())).sample(700)
    assert fake["total"].equals(fake["new"].cumsum().rename("total"))


@pytest.mark.parametrize("how", [{"kind": "table"}, {"time": "date", "entity": "account_id"}])
def test_a_balance_adds_up_and_is_never_overdrawn(how, rng):
    real = statements(rng)
    fake = sm.generator("trees", random_state=0).fit(real, **how).sample()
    assert_adds_up(fake)
    assert "breaks balance ==" not in sm.evaluate(real, fake, **how).verdict
    jolted = fake.assign(balance=fake["balance"] + rng.integers(3, size=len(fake)))
    assert "'balance' breaks balance == previous(balance) + credit - debit" in sm.evaluate(real, jolted, **how).verdict


def test_a_statement_may_be_newest_first(rng):
    assert_adds_up(sm.generator("trees", random_state=0).fit(statements(rng)[::-1], "table").sample()[::-1])


def test_a_balance_adds_up_in_a_database(rng):
    accounts = pd.DataFrame({"account_id": np.arange(100) + 1000, "age": rng.integers(18, 80, 100)})
    fake = sm.generator("trees", random_state=0).fit({"accounts": accounts, "entries": statements(rng)}).sample()
    assert_adds_up(fake["entries"])


def test_unrelated_slow_and_coarse_columns_have_none(rng):
    walks = pd.DataFrame(rng.integers(-2, 3, (800, 12)).cumsum(axis=0))
    assert sm.inspect(pd.concat([walks, walks[0] // 3, walks[1] > 0], axis=1, ignore_index=True)).recurrences == []


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.booleans()), min_size=1, max_size=30))
def test_the_floor_agrees_with_a_loop(entries):
    credits, debits, is_first = (np.array(part) for part in zip(*entries, strict=True))
    is_first[0], stock, expected = True, 0, []
    for credit, debit, starts in zip(credits, debits, is_first, strict=True):
        stock = 4 if starts else max(stock + credit - debit, 0)
        expected.append(stock)
    rule = Recurrence("stock", "sum", ["in", "out"], [1.0, -1.0], "stock", 0.5, [], has_floor=True)
    numbers = {"stock": np.full(len(entries), 4.0), "in": credits * 1.0, "out": debits * 1.0}
    sequences = Sequences(np.arange(len(entries)), is_first)
    solved = rule.solve(numbers, sequences)
    assert solved["stock"].tolist() == expected
    assert not (rule.errors(solved, sequences) > 0).any() and (solved["out"] >= 0).all()


def test_the_days_since_the_last_entry_follow_the_dates(rng):
    def days(frame):
        return frame.groupby("account_id")["date"].diff().dt.days

    fake = sm.generator("trees", random_state=0).fit(statements(rng).assign(gap=days), "table").sample()
    np.testing.assert_array_equal(fake["gap"], days(fake))


def test_a_stay_starts_where_the_last_ended_and_never_ends_before_it_starts(rng):
    patients, days = np.repeat(np.arange(300), 4), pd.Series(rng.integers(1, 200, 1200))
    end = pd.Timestamp("2020") + pd.to_timedelta(days.groupby(patients).cumsum() + patients, "D")
    real = pd.DataFrame({"patient_id": patients + 5000, "start": end - pd.to_timedelta(days, "D"), "end": end})
    fake = sm.generator("trees", random_state=0).fit(real, "table").sample()
    assert (fake["start"] <= fake["end"]).all()
    assert ((fake["start"] - fake.groupby("patient_id")["end"].shift()).dropna() == pd.Timedelta(0)).mean() > 0.97


def test_a_total_may_outgrow_its_integers(rng):
    real = pd.DataFrame(
        {"date": pd.date_range("2020", periods=90), "new": rng.integers(0, 6, 90) * (np.arange(90) % 2)}
    )
    real["total"] = real["new"].cumsum().astype("uint8")
    fake = sm.generator("trees", random_state=0).fit(real).sample(900)
    assert fake["total"].tolist() == fake["new"].cumsum().tolist()
