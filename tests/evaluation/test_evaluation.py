"""Planted faults must be caught and named, and fresh real data must pass."""

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from tests import samples

N = 2000


def codes(result):
    return {finding.code for finding in result.findings}


def of_other_people(frame):
    """The samples have the same addresses under every seed, which is a leak."""
    return frame.assign(email="other." + frame["email"]) if "email" in frame else frame


def with_rare_class(seed):
    frame = samples.table(N, seed)
    frame["city"] = frame["city"].mask(np.arange(N) % 100 == 0, "Tromsø")
    return frame


TABLE_FAULTS = {
    "a copy": ("copy", "exact copies", lambda real, fresh: real.sample(frac=1, random_state=0)),
    "a nudged copy": ("copy", "near copies", lambda real, fresh: real.assign(income=real["income"] + 0.01)),
    "a copy with one column moved far": ("copy", "copy", lambda real, fresh: real.assign(age=fresh["age"])),
    "independent columns": (
        "independent",
        "independent",
        lambda real, fresh: pd.DataFrame(
            {c: fresh[c].sample(frac=1, random_state=i).array for i, c in enumerate(fresh)}
        ),
    ),
    "a lost class": ("lost class", "'Tromsø' of 'city'", lambda real, fresh: fresh[fresh["city"] != "Tromsø"]),
    "a collapse": ("collapse", "collapsed", lambda real, fresh: fresh[:15].sample(N, replace=True, random_state=0)),
    "values out of range": ("invalid", "'age' is outside", lambda real, fresh: fresh.assign(age=fresh["age"] + 30)),
    "filled gaps": ("missing", "'visits'", lambda real, fresh: fresh.assign(visits=fresh["visits"].fillna(2))),
    "a changed constant": ("constant", "'constant'", lambda real, fresh: fresh.assign(constant=8)),
}


@pytest.mark.parametrize("holdout", [False, True])
@pytest.mark.parametrize("fault", TABLE_FAULTS)
def test_faults_in_a_table(fault, holdout):
    code, words, plant = TABLE_FAULTS[fault]
    real = with_rare_class(0)
    result = sm.evaluate(
        real, of_other_people(plant(real, with_rare_class(1))), with_rare_class(2) if holdout else None
    )
    assert code in codes(result)
    assert words in result.verdict
    assert ("copy" in codes(result)) == (code == "copy")


def block_means(x):
    return x.groupby(np.arange(len(x)) // 40).transform("mean").round()


SERIES_FAULTS = {
    "a copy": ("copy", lambda real, fresh: real),
    "a shifted copy": ("copy", lambda real, fresh: real[7:].assign(when=real["when"][:-7].array)),
    "shuffled time": (
        "time order",
        lambda real, fresh: fresh.sample(frac=1, random_state=0).assign(when=fresh["when"].array),
    ),
    "a flat line": ("flat", lambda real, fresh: fresh.assign(temperature=real["temperature"].mean())),
    "a step function": ("steps", lambda real, fresh: fresh.assign(load=block_means(fresh["load"]))),
}


@pytest.mark.parametrize("fault", SERIES_FAULTS)
def test_faults_in_a_series(fault):
    code, plant = SERIES_FAULTS[fault]
    real = samples.log(N, 0)
    found = codes(sm.evaluate(real, of_other_people(plant(real, samples.log(N, 1)))))
    assert code in found
    assert ("copy" in found) == (code == "copy")


def test_truncated_curves():
    fresh = samples.cycles(40, 1)
    result = sm.evaluate(samples.cycles(40, 0), fresh[fresh["second"] < 200])
    assert "truncated" in codes(result)
    assert result.scores.loc["entity_error", "value"] > 2 * result.scores.loc["entity_error", "reference"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("make", "size"), [(samples.table, N), (samples.table, 150), (samples.log, N), (samples.cycles, 40)]
)
def test_fresh_real_data_passes(make, size, seed):
    real, fresh, held = (make(size, 3 * seed + i) for i in range(3))
    result = sm.evaluate(real, of_other_people(fresh), held if seed else None)
    assert result.findings == []
    assert "passes" in result.verdict


@pytest.mark.parametrize("name", ["adult.parquet", "online_shoppers.parquet", "fire_toronto.parquet", "abalone.csv"])
def test_real_tables_pass_and_their_nudged_copies_do_not(data_dir, name):
    frame = sm.read(data_dir / name).sample(frac=1, random_state=0)
    real, fresh = frame[:2000], frame[2000:4000]
    result = sm.evaluate(real, fresh)
    assert result.findings == []
    assert result.scores.loc["detector_auc"].tolist() == pytest.approx([0.5, 0.5], abs=0.05)
    nudged = real.select_dtypes("number").columns[1]
    assert "copy" in codes(sm.evaluate(real, real.assign(**{nudged: real[nudged] * 1.01 + 0.001})))


@pytest.mark.parametrize("name", ["stock_google.csv", "driving_events.csv"])
def test_the_detector_does_not_tell_real_blocks_apart(data_dir, name):
    real = sm.read(data_dir / name)
    references = [
        sm.evaluate(real, real[:30], random_state=seed).scores.loc["detector_auc", "reference"] for seed in range(6)
    ]
    assert np.mean(references) == pytest.approx(0.5, abs=0.08)


def test_utility_falls_when_the_target_is_scrambled():
    real, fresh, held = (samples.table(N, seed) for seed in range(3))
    good, bad = (
        sm.evaluate(real, fake, held, "AGE").scores.loc["utility"] for fake in (fresh, fresh.assign(age=real["age"]))
    )
    assert good["value"] == pytest.approx(good["reference"], abs=0.03)
    assert bad["value"] < 0.1 < 0.8 < good["value"]


def test_related_timestamps_are_scored_as_durations(rng):
    def calls(seconds):
        alarm = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 3e7, N), "s")
        return pd.DataFrame({"alarm": alarm, "arrival": alarm + pd.to_timedelta(rng.integers(60, seconds, N), "s")})

    assert "distribution is off in 'arrival (seconds after alarm)'" in sm.evaluate(calls(400), calls(900)).verdict


@pytest.mark.parametrize(
    ("real", "fake"),
    [
        (pd.DataFrame({"a": [1.5]}), pd.DataFrame({"a": [2.5]})),
        (pd.DataFrame({"a": [1, 2, 4], "b": 3}), pd.DataFrame({"a": [2], "b": 3})),
        (samples.log(12), samples.log(3)),
        (samples.cycles(2), samples.cycles(1)),
        (samples.log(300), samples.log(300).assign(temperature=np.nan)),
        (np.full(99, 2.0), np.full(99, 2.0)),
    ],
)
def test_a_score_that_does_not_apply_says_why(real, fake, tmp_path):
    result = sm.evaluate(real, fake)
    unscored = result.scores.index[result.scores["value"].isna()]
    assert len(unscored)
    assert all(result.notes[name].startswith("Not scored: ") for name in unscored)
    assert "passes" not in result.verdict
    assert result.save(tmp_path).stat().st_size


def test_slow_scores_come_on_request(monkeypatch):
    monkeypatch.setitem(sm.metrics.predictive_score.__kwdefaults__, "iterations", 3)
    real, fake = samples.log(150, 0), samples.log(150, 1)
    assert "predictive" not in sm.evaluate(real, fake).scores.index
    result = sm.evaluate(real, fake, slow=True)
    assert result.scores.loc[["tsne_silhouette", "tsne_dunn", "discriminative", "predictive"]].notna().all(axis=None)


def test_subsampling_is_stated():
    assert "at most 2,000 rows" in sm.evaluate(samples.table(2100), samples.table(2100, 1)).notes["mmd"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.rename(columns={"age": "years"}), "synthetic lacks 'age' and has the extra 'years'"),
        (lambda f: f[:0], "synthetic is empty"),
        (lambda f: f.assign(age="old"), "in synthetic, column 'age' should hold numbers"),
        (lambda f: f.assign(income=np.inf), "'income' holds an infinite"),
    ],
)
def test_sides_that_do_not_match(change, message):
    with pytest.raises(ValueError, match=message):
        sm.evaluate(samples.table(), change(samples.table()))
