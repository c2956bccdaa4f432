"""`evaluate` and `compare` on databases."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

import synthmark as sm
from synthmark.evaluation.databases.scores import likeness
from synthmark.evaluation.databases.side import Side
from synthmark.schema.database.inference import prepare_database
from tests.related.shop import shop


def two_tables(seed):
    tables = shop(200, seed)
    return {"customers": tables["customers"].drop(columns="referred_by"), "orders": tables["orders"]}


def test_scores_agree_with_plain_joins():
    real, other = shop(150, 0), shop(150, 1)
    database = prepare_database(real)
    alike = likeness(Side.of(database, real, "real"), Side.of(database, other, "other"), 0)
    counts = [t["customers"].customer_id.map(t["orders"].customer_id.value_counts()).fillna(0) for t in (real, other)]
    distance = ks_2samp(*counts, method="asymp").statistic
    assert alike.cardinality["orders(customer_id) -> customers(customer_id)"] == pytest.approx(1 - distance)
    joins = [t["lines"].merge(t["orders"]).merge(t["customers"]) for t in (real, other)]
    change = abs(joins[0].units.corr(joins[0].income) - joins[1].units.corr(joins[1].income))
    trend = next(t for t in alike.trends if "lines.units" in t.names[0] and "customers.income" in t.names[1])
    error = trend.errors[trend.names[0].index("lines.units"), trend.names[1].index("customers.income")]
    assert (trend.joins, error) == (2, pytest.approx(change / 2))


def test_fresh_real_data_passes_and_its_page_is_drawn(tmp_path):
    result = sm.evaluate(two_tables(0), two_tables(1), two_tables(2))
    assert result.passed, result.verdict
    assert "Tables and keys" in result.save(tmp_path).read_text()
    assert sm.load(tmp_path / "results.json").scores.equals(result.scores)


def test_a_copy_with_broken_links_is_found_out():
    real, fake = two_tables(0), two_tables(0)
    keys = np.random.default_rng(0).choice([*real["customers"].customer_id[:40], "no one"], len(real["orders"]))
    fake["orders"]["customer_id"] = keys
    result = sm.evaluate(real, fake)
    assert result.privacy == "failed"
    assert {"keys", "cardinality", "joins"} <= {finding.code for finding in result.findings}


class Copier:
    def fit(self, tables, **keys):
        self.tables = tables

    def sample(self):
        return self.tables


def test_a_method_that_copies_is_not_best(tmp_path):
    board = sm.compare(two_tables(0), [Copier(), "trees"], repeats=1)
    assert board.best == "trees" and board.status["Copier"] == "copies"
    assert "Leaderboard" in board.save(tmp_path).read_text()
    with pytest.raises(ValueError, match="one table at a time"):
        sm.compare(two_tables(0), ["ctgan"])
