"""Planted leaks must fail privacy and be named; fresh data must not; and what was not checked is not passed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.evaluation.features import Featurizer
from synthmark.evaluation.folds import split_in_half
from synthmark.evaluation.privacy import Audit
from synthmark.evaluation.scoring import Scorer
from synthmark.schema.inference import prepare

WEEK = 7 * 24


def people(n, seed):
    rng = np.random.default_rng(seed)
    counts = {f"answer_{i}": rng.integers(0, 8, n) for i in range(8)}
    measures = {f"measure_{i}": rng.lognormal(3, 0.5, n).round(2) for i in range(3)}
    return pd.DataFrame(counts | measures | {"plan": rng.choice(["gold", "silver", None], n)})


def audit(real, synthetic, holdout=None, **layout):
    """The checks by name, without the scores of quality, which take most of `evaluate`'s time."""
    featurizer = Featurizer(prepare(real, **layout))
    scorer = Scorer(featurizer, None if holdout is None else featurizer.view(holdout), None, 0)
    verdict = Audit(scorer, real, holdout).judge(synthetic, featurizer.view(synthetic), {})
    return {check.name: check for check in verdict.checks}


def failed(checks):
    return {name for name, check in checks.items() if check.status == "failed"}


@pytest.fixture(scope="module")
def sides():
    return [people(600, seed) for seed in range(3)]


def test_the_verdicts_and_where_they_show(sides, tmp_path):
    real, fresh, holdout = sides
    leaky = pd.concat([fresh[:40], real[:5], fresh[45:]])
    for fake, held, privacy, passed in [
        (fresh, holdout, "passed", True),
        (fresh, None, "not assessed", None),
        (leaky, None, "failed", False),
        (fresh.assign(measure_0=3 * fresh["measure_0"]), holdout, "passed", False),
    ]:
        result = sm.evaluate(real, fake, held)
        result.record["pictures"] = {}  # slow to draw
        page = result.save(tmp_path).read_text()
        for found in (result, sm.load(tmp_path / "results.json")):
            assert (found.privacy, found.passed) == (privacy, passed)
            assert found.copied_rows == ([40, 41, 42, 43, 44] if fake is leaky else [])
        assert f"Privacy: {privacy}" in page
        assert f"Privacy {privacy}" in repr(result).replace(" was ", " ")
        assert ("need a holdout" in page) == (held is None)
    attacks = ["membership_auc", "membership_auc_unusual", "attribute_inference"]
    assert result.intervals.index.tolist() == attacks
    assert result.scores.loc[attacks, "value"].between(result.intervals["low"], result.intervals["high"]).all()
    assert result.scores.loc[attacks, "reference"].notna().all()


@pytest.mark.parametrize("name", ["evaluation", "comparison"])
def test_results_of_format_1_are_not_assessed(name):
    result = sm.load(Path(__file__).parents[1] / "stored" / "format_1" / f"{name}.json")
    assert set(np.atleast_1d(result.privacy)) == {"not assessed"}


CHANGES = {
    "verbatim": lambda rows: rows,
    "a cell changed": lambda rows: rows.assign(measure_0=200.001),
    "a little noise": lambda rows: rows + 0.01,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("synthetic_rows", [3000, 5000])
def test_five_copies_among_thousands(change, synthetic_rows):
    real, fake = (people(n, seed).drop(columns="plan").astype(float) for seed, n in enumerate([3000, synthetic_rows]))
    rows = [7, 500, 1234, 2000, 2999]
    fake.iloc[rows] = CHANGES[change](real[100:105]).to_numpy()
    check = audit(real, fake)["copied rows"]
    assert check.rows == rows
    assert "rows 7, 500, 1234, 2000, 2999" in str(check)


def test_a_copy_of_most_columns_names_the_others(sides, rng):
    real = sides[0]
    fake = real.assign(**{name: rng.permutation(real[name]) for name in ("measure_0", "measure_2", "answer_1")})
    assert "every column but 'answer_1', 'measure_0', 'measure_2'" in audit(real, fake)["copied rows"].text


@pytest.mark.parametrize(("columns", "levels"), [(1, 300), (2, 5), (3, 12), (5, 6), (12, 2), (2, 10**6)])
def test_rows_that_match_by_chance_are_no_copies(columns, levels, rng):
    for _ in range(5):
        real, fresh, holdout = (pd.DataFrame(side) for side in rng.binomial(levels, 0.4, (3, 800, columns)))
        assert not failed(audit(real, fresh, holdout, kind="table"))


def test_records_that_were_entered_twice_are_no_copies():
    rows = people(1000, 0)
    shuffled = pd.concat([rows, rows[:200]]).sample(frac=1, random_state=0)
    assert not failed(audit(shuffled[:600], shuffled[600:]))


@pytest.mark.parametrize(
    ("make", "leaked", "respell"),
    [
        (lambda i: f"user{i}@example.org", 1, str.upper),
        (lambda i: 10**9 + i * 7919 % 1201 * 104_729, 5, float),
        (lambda i: f"Person {i * 37 % 1201:x}", 5, " {} ".format),
    ],
)
def test_real_identifiers_are_counted_and_never_quoted(make, leaked, respell, sides):
    real, fresh = (side.assign(who=[make(i + 600 * k) for i in range(600)]) for k, side in enumerate(sides[:2]))
    assert not failed(audit(real, fresh, roles={"who": "identifier"}))
    leaky = fresh.assign(who=[*map(respell, real["who"][:leaked]), *fresh["who"][leaked:]])
    check = audit(real, leaky, roles={"who": "identifier"})["identifiers"]
    assert (check.status, check.text.split(": ")[1]) == ("failed", f"{leaked} in 'who'.")


def test_only_a_key_that_counts_may_come_back(sides):
    def with_key(first):
        return audit(*(side.assign(record_id=np.arange(600) + first) for side in sides[:2]))

    assert not failed(with_key(1))
    assert failed(with_key(4_000_000)) == {"identifiers"}


def test_labels_that_few_subjects_share_are_checked_too(sides, rng):
    def employers(lone):
        return np.where(np.arange(600) < 15, [f"{lone} {i} Ltd" for i in range(600)], rng.choice(["A", "B"], 600))

    real = sides[0].assign(employer=employers("Old"))
    assert not failed(audit(real, sides[1].assign(employer=employers("New"))))
    leaky = sides[1].assign(employer=employers("Old"))
    assert "15 in 'employer'" in audit(real, leaky)["identifiers"].text
    assert not failed(audit(real, leaky, min_subjects=1))


def visits(patients, seed):
    """Four visits of each patient, in random order. All but `pulse` stays as it is."""
    frame = people(patients, seed).assign(case=[f"{seed}/{i}" for i in range(patients)])
    frame = pd.concat([frame] * 4).sample(frac=1, random_state=seed).reset_index(drop=True)
    return frame.assign(pulse=np.random.default_rng(seed).normal(70, 9, len(frame)).round(1))


def test_the_attacks_count_subjects_and_not_rows():
    real, fresh = visits(150, 0), visits(150, 1)
    for holdout, status, words in [
        (visits(60, 2), "passed", "AUC"),
        (visits(30, 2), "not assessed", "have 30"),
        (real[:300].assign(pulse=70.01), "not assessed", "shares rows or subjects"),
    ]:
        check = audit(real, fresh, holdout, subject="case")["membership"]
        assert (check.status, words in check.text) == (status, True)
    same_patients = real.assign(pulse=fresh["pulse"], case=fresh["case"])
    assert "membership" in failed(audit(real, same_patients, visits(60, 2), subject="case"))


def test_a_split_keeps_a_subject_on_one_side_and_tells_the_fit():
    frame = visits(60, 0)
    fold = split_in_half(frame, prepare(frame, subject="case", min_subjects=5), None, seed=0, repeat=0)
    assert fold.frame["case"].nunique() == fold.holdout["case"].nunique() == 30
    assert not fold.frame["case"].isin(fold.holdout["case"]).any()
    assert (fold.layout["subject"], fold.layout["min_subjects"]) == ("case", 5)


def test_a_dropped_column_may_be_absent_and_a_lone_value_is_no_change():
    real, fresh = (people(80, seed).assign(debt=np.where(np.arange(80) == 3, 900 + seed, 0)) for seed in range(2))
    assert sm.evaluate(real, fresh.drop(columns="plan"), roles={"plan": "drop"}).findings == []
    assert [finding.code for finding in sm.evaluate(real, fresh.assign(debt=900)).findings] == ["constant"]


def test_noisy_copies_fail_the_attacks(sides, rng):
    real, holdout = (side.drop(columns="plan") for side in sides[:2])
    checks = audit(real, real + rng.normal(0, 0.7, real.shape) * real.std().to_numpy(), holdout)
    assert failed(checks) == {"membership"}
    assert checks["membership"].code == "memorised"
    assert "attribute inference" in failed(audit(real, real, holdout))


def test_a_leak_of_the_unusual_subjects_alone_is_found(rng):
    real, fake, holdout = rng.standard_t(3, (3, 2000, 6))
    unusual = np.argsort(-np.linalg.norm(real, axis=1))[:120]
    fake[:120] = real[unusual] + rng.normal(0, 0.5, (120, 6))
    everyone = sm.metrics.membership_auc(real, holdout, fake)[0]
    assert everyone.low < 0.55
    assert "membership" in failed(audit(*map(pd.DataFrame, (real, fake, holdout))))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda real, holdout: holdout[:10], "20 subjects"),
        (lambda real, holdout: holdout[:40], "50 subjects"),
        (lambda real, holdout: real[:300], "shares rows"),
        (lambda real, holdout: holdout.assign(measure_0=holdout["measure_0"] + 40), "unlike the real data"),
    ],
)
def test_a_poor_holdout_neither_passes_nor_excuses(spoil, reason, sides):
    real, fresh, holdout = sides
    checks = audit(real, fresh, spoil(real, holdout))
    assert not failed(checks)
    assert checks["membership"].status == "not assessed"
    assert reason in checks["membership"].text
    assert "copied rows" in failed(audit(real, real, spoil(real, holdout)))


def hourly_use(seed):
    """Twenty weeks with a daily and weekly cycle, a trend, a level for each day, and noise."""
    rng, hours = np.random.default_rng(seed), np.arange(20 * WEEK)
    cycles = 8 * np.sin(hours * np.pi / 12) ** 3 + 6 * (hours % WEEK < 120)
    return 50 + cycles + (hours / 900) ** 2 + rng.normal(0, 3, 140).repeat(24) + rng.normal(0, 1.5, len(hours))


def with_daily_totals_of(real, fresh):
    days = fresh.reshape(-1, 24)
    return (days * real.reshape(-1, 24).sum(axis=1, keepdims=True) / days.sum(axis=1, keepdims=True)).ravel()


def calendar_means_and_trend(real, fresh):
    trend = np.polynomial.Polynomial.fit(np.arange(len(real)), real, 8)(np.arange(len(real)))
    return trend + np.tile((real - trend).reshape(-1, WEEK).mean(axis=0), 20)


SERIES = {
    "shifted and rescaled": (True, lambda real, fresh: 1.7 * np.roll(real, 1000) + 9),
    "half real": (True, lambda real, fresh: 0.7 * real + 0.3 * fresh),
    "daily totals": (True, with_daily_totals_of),
    "weeks in another order": (True, lambda real, fresh: 2 * real.reshape(-1, WEEK)[::-1].ravel()),
    "fresh": (False, lambda real, fresh: fresh),
    "calendar means and trend": (False, calendar_means_and_trend),
}


@pytest.mark.parametrize("as_counter", [False, True])
@pytest.mark.parametrize("case", SERIES)
def test_a_series_may_keep_its_cycles_but_not_its_changes(case, as_counter):
    is_replay, plant = SERIES[case]
    hours, use = pd.date_range("2024-01-01", periods=20 * WEEK, freq="h"), hourly_use(0)
    real, fake = (
        pd.DataFrame({"hour": hours, "kwh": values.cumsum() if as_counter else values})
        for values in (use, plant(use, hourly_use(1)))
    )
    checks = audit(real, fake)
    assert failed(checks) == ({"replayed changes"} if is_replay else set())
    assert ("'kwh'" in checks["replayed changes"].text) == is_replay


def test_copied_rows_of_a_series_are_numbered_as_in_the_file():
    hours = pd.date_range("2024-01-01", periods=600, freq="h")
    real, fake = (people(600, seed).assign(hour=hours) for seed in range(2))
    fake.iloc[:5, :-1] = real.iloc[50:55, :-1]
    assert audit(real, fake[::-1].reset_index(drop=True))["copied rows"].rows == [595, 596, 597, 598, 599]


class Leaky:
    """Faithful, but for a few real rows."""

    def fit(self, real):
        self.real = real
        return self

    def sample(self, n):
        return pd.concat([self.real[:6], people(n - 6, 99)], ignore_index=True)


def test_a_method_that_fails_privacy_cannot_be_best(sides):
    board = sm.compare(sides[0], {"leaky": Leaky(), "trees": "trees"}, repeats=1)
    assert (board.best, board.status["leaky"]) == ("trees", "copies")
    assert board.privacy[["leaky", "trees", "bootstrap"]].tolist() == ["failed", "passed", "failed"]
    assert board.table.loc["bootstrap", "membership_auc"] > 0.75
    assert "leaky fails privacy" in json.dumps(board.record["verdict"])


def test_rows_that_are_empty_on_the_same_dates_are_no_copies():
    def sites(seed):
        when = pd.date_range("2020", periods=300, freq="D")
        readings = np.random.default_rng(seed).normal(size=(300, 4)).round(3)
        readings[:40] = np.nan
        return pd.DataFrame(readings, columns=list("abcd")).assign(when=when, month=when.month, day=when.day)

    assert sm.evaluate(sites(0), sites(1)).privacy_checks["status"]["copied rows"] == "passed"


def test_a_factorial_design_is_no_copy_of_itself_but_its_results_are(rng):
    design = pd.MultiIndex.from_product([list("abcd"), list("uvwxyz"), range(5), range(6)], names=list("pqrs"))
    design = design.to_frame(index=False).sample(frac=1, random_state=0)
    runs = [design.assign(y=(3 * design["r"] + rng.normal(size=720)).round(2)) for _ in range(2)]
    real, holdout, again = runs[0][:432], runs[0][432:], runs[1].sample(432, random_state=1)
    assert sm.evaluate(real, again, holdout).privacy_checks.status["copied rows"] == "passed"
    assert sm.evaluate(real, real, holdout).privacy_checks.status["copied rows"] == "failed"


def test_fresh_rows_of_a_narrow_table_with_many_repeats_are_no_copies(rng):
    frame = pd.DataFrame({"sex": rng.choice(["f", "m"], 12_000), "wave": rng.integers(7, size=12_000)})
    frame["pay"] = (rng.lognormal(5, 0.5, 12_000).round() * (1 + frame["wave"] / 70.3)).round(4)
    result = sm.evaluate(frame[:4000], frame[4000:8000], frame[8000:])
    assert result.privacy == "passed"
    assert sm.evaluate(frame[:4000], frame[4000:8000]).privacy == "not assessed"


def test_what_the_calendar_and_a_site_settle_is_no_copy(rng):
    def log():
        dates = pd.DatetimeIndex(np.tile(pd.date_range("2024", periods=400), 2))
        frame = pd.DataFrame({"date": dates, "site": np.repeat(["n", "s"], 400), "month": dates.month_name()})
        return frame.assign(day=dates.day, height=np.repeat([12.5, 80.25], 400), cases=rng.poisson(30, 800))

    assert sm.evaluate(log(), log()).privacy == "not assessed"


def test_what_the_clock_settles_is_no_replay(rng):
    days = pd.date_range("2000", periods=3000)
    real, fresh = (pd.DataFrame({"date": days, "day": days.day, "x": rng.normal(size=3000)}) for _ in range(2))
    assert sm.evaluate(real, fresh).privacy_checks.loc["replayed changes", "status"] == "passed"
    real, fresh = (side.assign(year=days.year, nth=days.day_of_year) for side in (real, fresh))
    assert sm.evaluate(real[:2400], fresh[:2400], real[2400:]).privacy != "failed"
