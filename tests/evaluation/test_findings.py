"""Each kind of fault is planted in fresh invented data, and must be named by column. Without it, the data passes."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.evaluation.features import Featurizer
from synthmark.evaluation.findings import CHECKS, Evidence, judge_quality
from synthmark.evaluation.scoring import Scorer
from synthmark.kernels import simulate_arima
from synthmark.schema.inference import prepare

HOURS = np.arange(24 * 7 * 8)
BY_DAY = 8 * np.sin(HOURS * np.pi / 12)
BY_WEEK = -6.0 * (HOURS // 24 % 7 >= 5)
GROWTH = HOURS / 40


def hourly(**columns):
    return pd.DataFrame({"when": pd.date_range("2024-01-01", periods=len(HOURS), freq="h"), **columns}).round(
        dict.fromkeys(columns, 3)
    )


def noise(seed, memory=0.7):
    return simulate_arima(len(HOURS), ar=[memory], random_state=seed)


def demand(seed):
    return hourly(load=100 + BY_DAY + BY_WEEK + GROWTH + noise(seed))


def heating(seed):
    cold = noise(seed)
    return hourly(cold=cold, gas=np.roll(cold, 1) + 0.3 * noise(seed + 9, 0.0))


def slow_swings(seed):
    return hourly(level=noise(seed, 0.95) + 4 * noise(seed + 9, 0.0))


def price(seed):
    return hourly(price=100 * np.exp(np.cumsum(0.002 * noise(seed, 0.0) * np.exp(np.sign(np.sin(HOURS / 25 + seed))))))


def meter(seed):
    return hourly(meter=np.cumsum(10 + noise(seed)))


def shop(seed):
    frame = hourly(sales=noise(seed))
    return frame[frame["when"].dt.hour.between(8, 19)].reset_index(drop=True)


def orders(seed):
    rng = np.random.default_rng(seed)
    order = np.repeat(np.arange(300), rng.integers(1, 6, 300))
    size = rng.normal(size=len(order))
    return pd.DataFrame(
        {
            "order_id": [f"o{seed}-{number}" for number in order],
            "paid": rng.choice(["card", "cash"], 300)[order],
            "size": size.round(2),
            "cost": (size**2 + rng.normal(0, 0.3, len(order))).round(2),
        }
    )


@cache
def evidence_for(make):
    real = make(0)
    featurizer = Featurizer(prepare(real))
    scorer = Scorer(featurizer, None, None, 0)
    measures = scorer.measures.strict() + scorer.measures.of_distributions()
    needed = [m for m in measures if m.names[0] in ("detector_auc", "precision") and not featurizer.is_series]

    def evidence(fake):
        view = featurizer.view(fake)
        return Evidence(scorer, view, scorer.score(view, needed), (real, fake))

    return evidence


def permuted(x):
    return np.random.default_rng(0).permutation(x)


def plus(name, change):
    return lambda frame: frame.assign(**{name: frame[name] + change})


def returns_shuffled(frame):
    return frame.assign(price=100 * np.exp(permuted(np.log(frame["price"]).diff().fillna(0)).cumsum()))


def falls(frame):
    return frame.assign(meter=(frame["meter"].diff().fillna(10) * np.where(HOURS % 150 == 9, -1, 1)).cumsum())


FAULTS = {
    "a reversed trend": (demand, plus("load", GROWTH[::-1] - GROWTH), "trend", "'load' falls where the real one rises"),
    "a lost trend": (demand, plus("load", GROWTH.mean() - GROWTH), "trend", "'load' rises 0."),
    "a new trend": (heating, plus("cold", GROWTH / 8), "trend", "'cold' rises where the real one has no trend"),
    "a late day": (demand, plus("load", np.roll(BY_DAY, 3) - BY_DAY), "profile", "daily profile is off in 'load'"),
    "no weekend": (demand, plus("load", -BY_WEEK), "profile", "weekly profile is off in 'load'"),
    "noise": (demand, plus("load", 1.5 * noise(7, 0.0)), "roughness", "rougher than the real series in 'load'"),
    "no response": (heating, lambda f: f.assign(gas=np.roll(f["gas"], 99)), "independent", "no longer follows"),
    "an early response": (heating, lambda f: f.assign(gas=np.roll(f["gas"], -1)), "link", "'gas'"),
    "no slow swings": (slow_swings, lambda f: hourly(level=4.1 * noise(5, 0.0)), "memory", "'level'"),
    "no calm times": (price, returns_shuffled, "volatility", "'price'"),
    "a counter that falls": (meter, falls, "counter", "'meter' runs backwards on 0.7%"),
    "no closing time": (shop, lambda f: hourly(sales=noise(1)), "clock", "'when' is unlike the real one: 50%"),
    "dropped rows": (heating, lambda f: f[noise(3, 0.0) < 1.5], "clock", "'when'"),
    "orders taken apart": (orders, lambda f: f.assign(order_id=f.index.astype(str)), "groups", "'order_id'"),
    "two payments": (orders, lambda f: f.assign(paid=permuted(f["paid"])), "groups", "'paid'"),
    "a lost curve": (orders, lambda f: f.assign(cost=permuted(f["cost"])), "independent", "no longer follows"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named(fault):
    make, plant, code, words = FAULTS[fault]
    evidence = evidence_for(make)(plant(make(1)))
    findings = [finding for check in CHECKS for finding in check(evidence)]
    assert any(finding.code == code and words in finding.text for finding in findings), findings


@pytest.mark.parametrize("make", [demand, heating, slow_swings, price, meter, shop, orders])
def test_the_same_data_without_a_fault_passes(make):
    assert judge_quality(evidence_for(make)(make(1))) == ([], "")


def test_the_detector_names_the_column_that_only_it_sees():
    def table(seed, sign):
        x = np.random.default_rng(seed).normal(size=(2000, 5)).round(2)
        x[:, 2] = np.abs(x[:, 2]) * (np.sign(x[:, 0] * x[:, 1]) if sign else np.sign(x[:, 2]))  # no pair shows it
        return pd.DataFrame(x, columns=list("abcde"))

    (finding,) = sm.evaluate(table(0, True), table(1, False)).findings
    assert finding.code == "detected"
    assert [name for name in "abcde" if f"'{name}'" in finding.text] == ["a", "b", "c"]


@pytest.mark.parametrize(("make", "is_free"), [(demand, True), (price, True), (slow_swings, False)])
def test_only_a_trend_or_a_price_may_leave_the_real_range(make, is_free):
    real = make(0)
    name, featurizer = real.columns[1], Featurizer(prepare(real))
    scorer = Scorer(featurizer, None, None, 0)
    measures = [measure for measure in scorer.measures.strict() if measure.names == ("validity",)]
    above, negative = (featurizer.view(real.assign(**{name: real[name] + shift})) for shift in (1000, -1000))
    assert scorer.score(above, measures)["validity"].value == is_free
    assert scorer.score(negative, measures)["validity"].value == 0


def test_too_few_subjects_do_not_pass():
    real, fresh = (pd.DataFrame(np.random.default_rng(seed).normal(size=(35, 3))) for seed in range(2))
    result = sm.evaluate(real, fresh, kind="table")
    assert (result.findings, result.passed, result.record["quality"]) == ([], None, "not assessed")


def test_a_trend_and_calendar_means_are_no_replay_though_holidays_leave_holes():
    is_open = ~np.isin(HOURS // 24, [3, 11, 12, 26, 31, 45])
    means = 100 + BY_DAY + 3 * np.sin(HOURS // 24 % 7 * 2.0) + GROWTH
    real = hourly(load=means + 0.3 * noise(0))[is_open]
    for fake, status in ((hourly(load=means)[is_open], "passed"), (real.assign(load=real["load"] + 2), "failed")):
        assert sm.evaluate(real, fake).privacy_checks["status"]["replayed changes"] == status


def test_one_stray_row_in_a_constant_column_may_be_chance():
    real = orders(0).assign(refunds=0)
    for strays, codes in ((1, []), (40, ["constant"])):
        fresh = orders(1).assign(refunds=lambda frame, strays=strays: 1 * (frame.index < strays))
        assert [finding.code for finding in judge_quality(evidence_for(lambda _: real)(fresh)).findings] == codes


def test_another_level_on_other_dates_neither_fails_nor_passes():
    real, fresh = (hourly(level=noise(seed, 0.0)) for seed in range(2))
    higher = fresh.assign(level=fresh["level"] + 1)
    later = higher.assign(when=higher["when"] + pd.Timedelta(days=700))
    same_dates, other_dates = (judge_quality(evidence_for(lambda _: real)(fake)) for fake in (higher, later))
    assert "shape" in [finding.code for finding in same_dates.findings]
    assert other_dates.status == "not assessed"
    assert "'level'" in other_dates.doubt


def test_what_is_constant_within_entities_has_no_time_order_to_lose():
    def visits(seed):
        rng = np.random.default_rng(seed)
        patient = np.repeat(np.arange(150), rng.integers(3, 12, 150))
        columns = {"dose": rng.integers(1, 4, 150)[patient] * 0.1, "level": rng.normal(size=len(patient))}
        return pd.DataFrame({"patient": patient, "visit": pd.Series(patient).groupby(patient).cumcount()} | columns)

    for seed in range(1, 4):
        findings = sm.evaluate(visits(0), visits(seed), time="visit", entity="patient").findings
        assert "time order" not in [finding.code for finding in findings]


def test_numbers_that_cross_are_named_without_a_rule(rng, tmp_path):
    def wages():
        gross = rng.lognormal(8, 0.5, 600)
        return pd.DataFrame({"gross": gross, "net": gross * rng.uniform(0.97, 1, 600)})

    real, fresh = wages(), wages()
    (tmp_path / "schema.toml").write_text("rules = []")
    blurred = fresh.assign(net=fresh["net"] * rng.normal(1, 0.02, 600))
    assert "'net' is above 'gross'" in sm.evaluate(real, blurred, schema=tmp_path / "schema.toml").verdict
    assert not sm.evaluate(real, fresh, schema=tmp_path / "schema.toml").findings


def test_a_small_holdout_leaves_quality_to_the_training_data(rng):
    real, fresh, holdout = (pd.DataFrame(rng.normal(size=(rows, 3))) for rows in (120, 120, 30))
    assert "passes on quality" in sm.evaluate(real, fresh, holdout).verdict


def test_namesakes_are_no_group(rng):
    real = pd.DataFrame({"first_name": rng.choice([f"Name{c}" for c in "abcdefghijklmnopqrstuvwxyz"], 400)})
    real = real.assign(last_name=[f"Family{i}" for i in range(400)], x=rng.normal(size=400))
    assert not sm.evaluate(real, sm.generator("trees", random_state=0).fit(real).sample()).findings
