"""What a group says of its rows is true of them, in one table and in a database."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import synthmark as sm


@pytest.fixture
def lines(rng):
    orders = np.repeat(np.arange(500), rng.integers(1, 6, 500))
    return pd.DataFrame(
        {
            "order_id": orders + 5000,
            "region": rng.choice(list("abc"), 500)[orders],
            "units": rng.integers(1, 5, len(orders)),
            "price": rng.lognormal(3, 0.6, len(orders)).round(2),
        }
    )


def over(frame, values, function):
    return values.groupby(frame["order_id"]).transform(function)


AGGREGATES = {
    "x == sum(units * price)": lambda f: over(f, f["units"] * f["price"], "sum").round(2),
    "x == mean(price)": lambda f: over(f, f["price"], "mean").round(4),
    "x == max(price)": lambda f: over(f, f["price"], "max"),
    "x == 100 * price / sum(price)": lambda f: (100 * f["price"] / over(f, f["price"], "sum")).round(1),
}


@pytest.mark.parametrize("method", ["trees", "copula"])
@pytest.mark.parametrize("text", AGGREGATES)
def test_an_aggregate_is_computed(text, method, lines, tmp_path):
    real = lines.assign(x=AGGREGATES[text])
    assert f"  {text}, by 'order_id'" in repr(sm.inspect(real))
    sm.generator(method, random_state=0).fit(real).save(tmp_path / "model.synth")
    fake = sm.load(tmp_path / "model.synth").sample(random_state=0)
    np.testing.assert_allclose(fake["x"], AGGREGATES[text](fake), atol=1e-9)
    assert ks_2samp(fake["x"], real["x"]).statistic < 0.1


def test_the_verdict_names_a_total_that_is_a_little_off(lines, rng):
    real = lines.assign(x=AGGREGATES["x == sum(units * price)"])
    fake = sm.generator("trees", random_state=0).fit(real).sample()
    assert not sm.evaluate(real, fake).findings
    assert "'x' breaks x == sum(units * price)" in sm.evaluate(real, fake.assign(x=fake["x"] + 0.05)).verdict


def test_each_group_has_one_flag_and_whole_weights(lines, rng):
    draws = pd.Series(rng.random(len(lines)))
    real = lines.assign(chosen=(over(lines, draws, "rank") == 1).astype(int))
    real["weight"] = (draws / over(lines, draws, "sum")).round(3)
    sums = sm.generator("trees", random_state=0).fit(real).sample().groupby("order_id")[["chosen", "weight"]].sum()
    np.testing.assert_allclose(sums, 1, atol=0.003)


def test_a_parent_sums_up_its_children(lines, rng):
    lines["shipped"] = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=len(lines)), "D")

    def summary(items):
        return items.groupby("order_id").agg(net=("price", "sum"), done=("shipped", "max")).round({"net": 2})

    orders = summary(lines).reset_index().assign(tax=lambda f: (0.2 * f["net"]).round(2))
    real = {"orders": orders, "items": lines.drop(columns="region")}
    fake = sm.generator("trees", random_state=0).fit(real).sample()
    said = fake["orders"].set_index("order_id").sort_index()
    pd.testing.assert_frame_equal(said[["net", "done"]], summary(fake["items"]))
    np.testing.assert_allclose(said["tax"], 0.2 * said["net"], atol=0.0051)
    assert "breaks" not in sm.evaluate(real, fake).verdict
    fake["items"]["price"] += 0.01
    assert "'net' breaks net == sum(price)" in sm.evaluate(real, fake).verdict


def test_unrelated_columns_have_none(lines, rng):
    real = lines.assign(
        limit=rng.integers(1, 200, 500)[lines["order_id"] - 5000], flag=rng.integers(2, size=len(lines))
    )
    assert sm.inspect(real).aggregates == []
