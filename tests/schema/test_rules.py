"""Rules are found, printed, parsed and refused."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.runtime import deadline
from synthmark.schema.inference import prepare_part
from synthmark.schema.rules.grids import Grid
from synthmark.schema.rules.search import regression

N = 600


def days(counts):
    return pd.to_timedelta(counts, unit="D")


def hhmm(minutes):
    return minutes // 60 * 100 + minutes % 60


def planted():
    """By the rules that must be found, and no others: the columns."""
    rng = np.random.default_rng(1)
    a, b, units = rng.lognormal(3, 0.6, N).round(2), rng.gamma(3, 4, N).round(2), rng.integers(1, 13, N)
    at = pd.Timestamp("2030-01-01") + pd.to_timedelta(rng.integers(0, 10**8, N), unit="s")
    local, day = at.tz_localize("UTC").tz_convert("America/New_York"), at.normalize()
    born, start = pd.Timestamp("1950-01-01") + days(rng.integers(0, 18_000, N)), rng.integers(0, 1440, N)
    age = day.year - born.year - (day.month * 100 + day.day < born.month * 100 + born.day)
    kind, off, extra = rng.choice(["card", "cash", "loan"], N), rng.choice([0, 0.05, 0.2], N), rng.integers(0, 9, N)
    quarters = pd.PeriodIndex.from_ordinals(rng.integers(100, 220, N), freq="Q").start_time
    return {
        ("s == 0.3 * a + 7 - 1.25 * b",): {"a": a, "b": b, "s": (0.3 * a - 1.25 * b + 7).round(2)},
        ("t == n * a * (1 - off)",): {"n": units, "a": a, "off": off, "t": (units * a * (1 - off)).round(2)},
        ("t == b + n * a",): {"n": units, "a": a, "b": b, "t": (units * a + b).round(2)},
        ("t == n * a except 1%",): {"n": units, "a": a, "t": np.where(np.arange(N) < 6, b, (units * a).round(2))},
        ("r == 100 * a / b ** 2",): {"a": a, "b": b, "r": (100 * a / b**2).round(3)},
        ("y == log10(b + 1)",): {"b": b, "y": np.log10(b + 1)},
        ("top == max(a, b)",): {"a": a, "b": b, "top": np.maximum(a, b)},
        ("big == True exactly when a >= 30",): {"a": a, "big": a >= 30},
        ("one of card, cash, loan",): dict(pd.get_dummies(kind)),
        ("age == whole_years(born, day)",): {"born": born, "day": day, "age": age},
        ("h == hour(t)", "weekday(t) -> name"): {"t": local, "h": local.hour, "name": local.day_name()},
        ("s as HHMM", "e as HHMM", "hhmm(e) == (hhmm(s) + m) % 1440"): {
            "s": hhmm(start),
            "m": 7 * units + extra,
            "e": hhmm((start + 7 * units + extra) % 1440),
        },
        ("d as YYYYMMDD",): {"d": day.strftime("%Y%m%d").astype(int), "a": a},
        ("d <= days_in_month(m, y)",): {"y": day.year, "m": day.month, "d": day.day},
        ("n + k <= t",): {"n": units, "k": extra, "t": units + extra + rng.poisson(3, N)},
        ("age - n >= 18",): {"age": 18 + units + rng.geometric(0.1, N) - 1, "n": units},
        ("kind, n -> price",): {"kind": kind, "n": units, "price": (units * pd.factorize(kind)[0] + 3 * units) % 11},
        ("fee == 0 exactly when kind != 'loan'",): {"kind": kind, "fee": np.where(kind == "loan", a, 0)},
        ("missing(a) exactly when kind == 'cash'",): {"kind": kind, "a": np.where(kind == "cash", np.nan, a)},
        ("x in steps of 250", "y in steps of 0.25"): {"x": np.ceil(a) * 250, "y": np.round(b * 4) / 4},
        ("q on day 1 of Jan, Apr, Jul, Oct",): {"q": quarters, "a": a},
        ("d on Mon, Tue, Wed, Thu, Fri", "d at 00:00"): {
            "d": pd.bdate_range("2030", periods=1440, tz="Europe/Paris")[start],
            "a": a,
        },
    }


PLANTED = planted()


@pytest.mark.parametrize("texts", PLANTED, ids=lambda texts: texts[0])
def test_a_planted_rule_is_found_and_can_be_declared_again(texts, tmp_path):
    real = pd.DataFrame(PLANTED[texts])
    schema = sm.inspect(real, kind="table")
    assert sorted(map(str, schema.rules)) == sorted(texts)
    schema.save(tmp_path / "schema.toml")
    again = sm.generator("independent").fit(real, schema=tmp_path / "schema.toml").schema_
    assert list(map(str, again.rules)) == list(map(str, schema.rules))


def test_shuffled_columns_keep_no_rule_between_them(rng):
    columns = [np.asarray(x) for table in PLANTED.values() for x in table.values()]
    real = pd.DataFrame({f"x{j}": rng.permutation(x) for j, x in enumerate(columns)})
    assert [rule for rule in sm.inspect(real, kind="table").rules if not isinstance(rule, Grid)] == []


def test_rows_that_repeat_are_no_evidence(rng):
    """Two columns that switch together three times may do so by chance, however many rows lie between."""
    first = np.repeat([0, 1, 0, 1], 300)
    series = pd.DataFrame({"low": rng.normal(size=1200) + 20 * first, "high": rng.normal(size=1200) + 20 * first + 12})
    assert sm.inspect(series, kind="series").rules == []
    assert len(sm.inspect(series, kind="table").rules) == 1


def test_a_label_that_changes_at_every_step_follows_the_clock(rng):
    dates = pd.date_range("2030-01-01", periods=200)
    real = pd.DataFrame({"date": dates, "x": rng.normal(size=200), "name": dates.day_name()})
    assert list(map(str, sm.inspect(real, entity=False).rules)) == ["weekday(date) -> name"]


def shop(rng):
    real = pd.DataFrame({"units": rng.integers(1, 13, N), "unit `price`": rng.lognormal(3, 0.6, N).round(2)})
    return real.assign(**{"in": (real.units * real["unit `price`"]).round(2), "it's": rng.choice(["a when", "b"], N)})


def test_any_name_and_label_can_be_written(rng):
    declared = ["units <= 12 when `it's` == 'a when'", "`in` >= `unit ``price```"]
    found = "`in` == units * `unit ``price```"
    assert list(map(str, sm.inspect(shop(rng), rules=declared).rules)) == [*declared, found]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("units <= 11", r"\d+ of 600 real rows break"),
        ("units <= 11 except 1%", r"\d+ of 600 real rows break"),
        ("amount == units", "'amount' is not a column"),
        ("units +", "cannot be read"),
        ("units + 1", "neither true nor false"),
        ("__import__('os').getpid() == units", "unknown function"),
        ("`it's` + 1 == units", "is text"),
        ("units == 0 when `it's` == 'c'", "no label 'c'"),
        ("year(units) == 1", "needs a timestamp"),
        ("1 == 1", "no column"),
        (" + ".join(["units"] * 400) + " > 0", "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_rule_is_refused(text, message, rng):
    with pytest.raises(ValueError, match=message):
        sm.inspect(shop(rng), rules=[text])


def test_a_deleted_rule_is_not_found_again(rng, tmp_path):
    real, path = shop(rng), tmp_path / "schema.toml"
    sm.inspect(real).save(path)
    path.write_text("".join(line for line in path.read_text().splitlines(True) if "==" not in line))
    assert sm.generator("independent").fit(real, schema=path).schema_.rules == []


def test_a_table_lists_only_what_enough_rows_share_and_a_part_makes_its_own(rng):
    codes = np.r_[rng.integers(100, 120, N), 110 + np.array([15, 15, 17]), 119]
    real = pd.DataFrame({"code": codes, "label": [f"kind {code % 7}" for code in codes]})
    schema = sm.inspect(real, kind="table", roles={"code": "number"})
    (rule,) = schema.rules
    assert rule.table[:, 0].tolist() == list(range(100, 120))
    (refitted,) = prepare_part(schema, real[real.code < 110].reset_index(drop=True)).schema.rules
    assert refitted.table[:, 0].tolist() == list(range(100, 110))


@pytest.fixture
def regressions(monkeypatch):
    """The regressions that the search has tried. Each takes a second by the deadlines' clock, and nothing else does."""
    tried, find_terms = [], regression.find_terms
    monkeypatch.setattr(regression, "find_terms", lambda *given: tried.append(1) or find_terms(*given))
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: len(tried)))
    return tried


def test_a_time_limit_cuts_the_costly_search_short_and_keeps_cheap_and_declared_rules(regressions):
    rng = np.random.default_rng(0)
    real = pd.DataFrame(rng.normal(size=(200, 1)) + rng.normal(0, 0.1, (200, 20))).round(3).add_prefix("c")
    real["loan"] = 250 * rng.integers(1, 90, 200)

    def fit(time_limit):
        regressions.clear()
        model = sm.generator("trees", time_limit=time_limit, rounds=1).fit(real, "table", rules=["c0 <= loan"])
        return [str(rule) for rule in model.schema_.rules], len(regressions)

    rules, tried = fit(None)
    assert rules == ["c0 <= loan", "loan in steps of 250"]
    assert tried >= 40
    assert fit(1000) == (rules, tried)
    assert fit(20) == (rules, 5)
    assert fit(0) == (["c0 <= loan"], 0)


@pytest.mark.parametrize("step", [1, -1])
def test_a_small_ratio_of_large_factors_is_never_the_computed_column(step):
    rng = np.random.default_rng(0)
    size, shape = rng.lognormal(3, 0.8, N), 1 + rng.gamma(2, 0.1, N)
    real = pd.DataFrame({"shape": shape, "size": size, "long": size * shape**0.5, "short": size / shape**0.5})
    rules = sm.inspect(real.iloc[:, ::step].map(lambda x: float(f"{x:.12g}"))).rules
    computed = [rule.names[0] for rule in rules if " == " in str(rule)]
    assert len(computed) == 2
    assert "shape" not in computed


def test_a_time_limit_bounds_the_search_in_a_database_too(regressions):
    a, b = np.random.default_rng(0).lognormal(3, 0.6, (2, 200)).round(2)
    real = {"sales": pd.DataFrame({"a": a, "b": b, "total": (a + b).round(2)})}
    sm.generator("trees", time_limit=0).fit(real)
    assert not regressions
    sm.generator("trees", time_limit=1000).fit(real)
    assert regressions
