import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import mannwhitneyu

import synthmark as sm
from bench.accuracy import trees as accuracy
from synthmark.generators.marginal import Marginal
from synthmark.generators.trees.dichotomies import BoostingParameters, NestedDichotomies
from synthmark.generators.trees.steps import LagMatrix
from synthmark.io.model_file import load_state, save_state
from synthmark.runtime.deadline import Deadline
from tests import samples


def trees(real, **layout):
    return sm.generator("trees", random_state=0).fit(real, **layout)


@pytest.fixture(scope="module")
def people():
    real = samples.table(4000)
    real.loc[real["age"].nlargest(3).index, "city"] = "Ys"
    return real, trees(real)


def test_boosting_finds_known_probabilities(rng):
    codes = rng.integers(1, 9, (20_000, 3)).astype(np.uint8)
    truth = expit(2.0 * (codes[:, 0] > 4) * (codes[:, 1] % 2) - 1)
    yes = rng.random(len(codes)) < truth
    edges = np.array([0, 1 - yes.mean(), 1])
    dichotomies = NestedDichotomies.fit(
        yes.astype(int), edges, codes, [False, True, False], BoostingParameters(2, 150, 0.3, 2, 8), Deadline()
    )
    probabilities = dichotomies.draw_within(codes, np.full(len(codes), edges[1]), np.ones(len(codes)), rng)[1]
    assert np.abs(probabilities - truth).mean() < 0.02
    assert np.sum(dichotomies.draw(codes, rng, calibrated=True) > edges[1]) == pytest.approx(yes.sum(), abs=2)


@given(st.lists(st.sampled_from([0.0, 0.0, 1.0, np.nan]) | st.floats(-9, 9), min_size=1, max_size=80))
def test_a_marginal_keeps_point_masses_gaps_and_range(values):
    x = np.array(values)
    drawn = Marginal.of_numbers(x).values_at((np.arange(len(x)) + 0.5) / len(x))
    assert np.isnan(drawn).sum() == np.isnan(x).sum()
    assert all(
        np.sum(drawn == value) >= values.count(value) for value in values if values.count(value) >= 3 and value == value
    )
    assert np.isnan(x).all() or np.nanmin(x) <= np.nanmin(drawn) <= np.nanmax(drawn) <= np.nanmax(x)


def test_its_output_passes_evaluation(people):
    real, model = people
    result = sm.evaluate(real, model.sample(), samples.table(4000, 1))
    assert result.findings == []
    shape_error = result.scores.loc["shape_error"]
    assert shape_error["value"] < accuracy.MOST_SHAPE_RATIO * shape_error["reference"]
    assert (model.sample()["city"] == "Ys").sum() in (2, 3, 4)


def test_a_nearly_linear_column_keeps_its_line_and_its_gaps(rng):
    x = rng.normal(size=2000)
    model = trees(pd.DataFrame({"x": x, "y": np.where(x > 1.3, np.nan, 2 * x + rng.normal(0, 0.02, 2000))}))
    fake = model.sample()
    assert (fake["y"] - 2 * fake["x"]).abs().median() < 0.03
    assert fake["y"].isna().mean() == pytest.approx(np.mean(x > 1.3), abs=0.002)
    assert model.sample(200, given={"y": None})["x"].median() > 1.3
    assert model.sample(200, given={"y": (2, None)})["x"].median() == pytest.approx(1.13, abs=0.05)


def test_a_value_that_one_row_has_is_neither_replayed_nor_saved(rng, tmp_path):
    homes = pd.DataFrame(rng.normal([43.7, -79.4], 0.1, (3000, 2)).round(12), columns=["lat", "lon"])
    model = trees(homes)
    assert not model.sample(20_000).isin(homes.to_numpy().ravel()).any(axis=None)
    model.save(tmp_path / "m.synth")
    for link in load_state(tmp_path / "m.synth")["model"]["chain"]["links"]:
        assert not np.isin(np.r_[link["edges"], link["marginal"]["lows"], link["marginal"]["highs"]], homes).any()


@pytest.mark.parametrize(
    ("wanted", "holds"),
    [
        ({"plan": "senior"}, "plan == 'senior'"),
        ({"AGE": "33", "active": "true"}, "age == 33 and active"),
        ({"age": (70, None)}, "age >= 70"),
        ({"income": (1000, 1500)}, "1000 <= income <= 1500"),
        ({"income": None}, "income != income"),
        ({"joined": ("2020-03-01", "2020-04-01")}, "joined.dt.month == 3"),
    ],
)
def test_the_other_columns_follow_a_condition(people, wanted, holds):
    real, model = people
    fake, expected = model.sample(1500, given=wanted, random_state=0), samples.table(60_000, 2).query(holds)
    assert len(fake) == 1500
    assert len(fake.query(holds)) >= (1495 if "joined" in wanted else 1500)  # the range ends at midnight in April
    assert fake["age"].mean() == pytest.approx(expected["age"].mean(), abs=2.5)
    assert np.nan_to_num(fake["income"].mean()) == pytest.approx(np.nan_to_num(expected["income"].mean()), rel=0.06)
    assert len(fake.drop(columns=["email", "record_id"]).drop_duplicates()) > 1450
    pd.testing.assert_series_equal(fake.dtypes, real.dtypes)


def test_a_rare_value_and_one_continuous_value(people):
    model = people[1]
    assert model.sample(300, given={"city": "Ys"})["city"].tolist() == ["Ys"] * 300
    rich = model.sample(300, given={"income": 4123.45})
    assert rich["income"].eq(4123.45).all()
    assert rich["age"].mean() > 65


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({"age": 200}, "age=200 is impossible: the real values run from 18 to 79"),
        ({"age": 30.5}, "age=30.5 is impossible"),
        ({"age": "old"}, "age='old' is impossible"),
        ({"age": None}, "never missing"),
        ({"city": "Rome"}, "city='Rome' is impossible: it takes one of"),
        ({"constant": 8}, "constant=8 is impossible"),
        ({"email": "x"}, "identifier"),
        ({"height": 2}, "'height' is not a column"),
    ],
)
def test_an_impossible_condition_is_refused_by_name(people, wanted, message):
    with pytest.raises(ValueError, match=message):
        people[1].sample(5, given=wanted)


def orders(rng, n=1500):
    low, code = rng.normal(50, 10, n).round(1), rng.integers(100, 140, n)
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 3e7, n), "s")
    return pd.DataFrame(
        {
            "low": low,
            "high": (low + rng.exponential(1, n)).round(2),
            "code": code,
            "label": [f"kind {c % 23}" for c in code],
            "placed": placed,
            "sent": placed + pd.to_timedelta(rng.integers(0, 900, n), "s"),
        }
    )


@pytest.mark.parametrize(("name", "kind"), [("trees", "table"), ("trees", "series"), ("arima", "series")])
def test_relations_hold_without_being_declared(name, kind, rng):
    fake = sm.generator(name, random_state=0).fit(orders(rng), kind=kind).sample(5000)
    assert (fake["low"] <= fake["high"]).all()
    assert (fake["placed"] <= fake["sent"]).all()
    assert fake["label"].tolist() == [f"kind {c % 23}" for c in fake["code"]]


@pytest.mark.parametrize(("name", "kind"), [("trees", "table"), ("trees", "series"), ("arima", "series")])
def test_totals_add_up_and_two_codes_agree_on_their_label(name, kind, rng):
    county = rng.integers(8, size=1500)
    real = pd.DataFrame(
        {"net": rng.gamma(3, 9, 1500).round(2), "tax": rng.gamma(2, 2, 1500).round(2), "county": county}
    )
    real = real.assign(gross=(real["net"] + real["tax"]).round(2), zone=10 * county + rng.integers(5, size=1500))
    real["town"] = [f"{c}-{i}" for c, i in zip(county, rng.integers(3, size=1500), strict=True)]
    fake = sm.generator(name, random_state=0).fit(real, kind=kind).sample(9000)
    np.testing.assert_allclose(fake["gross"], fake["net"] + fake["tax"])
    assert fake["gross"].between(real["gross"].min(), real["gross"].max()).all()
    assert fake["county"].tolist() == (fake["zone"] // 10).tolist() == [int(town[0]) for town in fake["town"]]
    assert "gross == " in sm.evaluate(real, real.assign(gross=real["gross"] + 0.5), kind="table").verdict


def test_conditions_that_contradict_a_relation(rng):
    model = trees(orders(rng))
    for wanted in ({"code": 100, "label": "kind 0"}, {"low": (60, None), "high": (None, 40)}):
        with pytest.raises(ValueError, match="is impossible"):
            model.sample(5, given=wanted)


def test_a_series_follows_conditions():
    real = samples.cycles(40)
    real["volts"] -= (real["cycle"] / 100).round(2)
    model = trees(real)
    young, old = (model.sample(entities=60, given={"cycle": span, "cell": "a"}) for span in ((0, 5), (34, 39)))
    assert old["cycle"].nunique() == 60
    assert set(old["cell"]) == {"a"}
    assert young["volts"].mean() - old["volts"].mean() == pytest.approx(0.34, abs=0.1)
    assert set(trees(samples.log()).sample(200, given={"mode": "heat"})["mode"]) == {"heat"}
    with pytest.raises(ValueError, match="cycle=99 is impossible"):
        model.sample(entities=1, given={"cycle": 99})


def test_an_autoregression_and_its_cross_correlation_are_learned():
    noise = sm.kernels.simulate_arima(5000, ar=[0.8], paths=2, random_state=0)
    fake = pd.DataFrame(trees(np.column_stack([noise[0], noise.sum(axis=0)]), min_subjects=1).sample(50_000))
    assert [fake[0].autocorr(1), fake[0].autocorr(5), fake[0].corr(fake[1])] == pytest.approx(
        [0.8, 0.8**5, 0.5**0.5], abs=0.06
    )


def test_a_damaged_model_is_refused_before_compiled_code_sees_it(tmp_path):
    trees(samples.log()).save(path := tmp_path / "m.synth")
    for damage in (
        lambda step: step["cells"].fill(-(10**6)),
        lambda step: step["model"]["dichotomies"]["branches"].fill(0),
    ):
        damage((state := load_state(path))["model"]["long_models"][0]["stages"][0]["path"]["step"])
        save_state(state, tmp_path / "bad.synth")
        with pytest.raises(ValueError, match="damaged"):
            sm.load(tmp_path / "bad.synth")


@pytest.mark.parametrize("name", ["abalone.csv", "fire_toronto.parquet"])
def test_real_tables_meet_their_targets(data_dir, name):
    scores = accuracy.table_scores(sm.read(data_dir / name), splits=5 if name == "abalone.csv" else 1)
    most_auc, most_nearer, most_trend_ratio = accuracy.TABLES[name]
    assert scores["detector_auc"] <= most_auc
    assert scores["nearer_to_training"] <= most_nearer
    assert scores["shape_error"] <= accuracy.MOST_SHAPE_RATIO * scores["real shape_error"]
    assert scores["trend_error"] <= most_trend_ratio * scores["real trend_error"]


def test_torontos_response_times(data_dir):
    errors = accuracy.response_times(data_dir)
    assert errors == pytest.approx([1, 1], abs=0.1)


def test_aged_battery_curves(data_dir):
    real, synthetic = accuracy.aged_capacities(data_dir)
    assert len(synthetic) == 500
    assert synthetic.median() == pytest.approx(real.median(), abs=0.05)


def test_a_long_run_does_not_drift(data_dir):
    errors = accuracy.long_run_errors(sm.read(data_dir / "appliances_energy.parquet").iloc[:, :9], 144)
    assert errors["spread"].max() < 0.2
    assert errors["cross-correlation"].max() < 0.15
    assert errors["autocorrelation"].median() < 0.05
    assert errors["daily cycle"].median() < 0.2


def wide_series(rng, columns, rows=600):
    """Random walks, of which the last takes the first one's steps, one row later."""
    steps = rng.normal(size=(rows, columns))
    steps[1:, -1] = steps[:-1, 0] + 0.2 * steps[1:, -1]
    return pd.DataFrame(steps.cumsum(axis=0).round(2))


def test_a_wide_series_keeps_a_link_between_two_of_its_columns(rng):
    fake = sm.generator("trees", random_state=0, rounds=20, bins=8).fit(wide_series(rng, 70), kind="series").sample()
    steps = fake.diff()
    assert steps[69].corr(steps[0].shift()) > 0.5


def test_the_work_for_each_column_does_not_grow_with_the_width(rng, monkeypatch):
    reads, read = [], LagMatrix.read
    monkeypatch.setattr(LagMatrix, "read", lambda *arguments: reads.append(1) or read(*arguments))
    per_column = []
    for columns in (65, 130):
        reads.clear()
        sm.generator("trees", random_state=0, rounds=1, bins=2).fit(wide_series(rng, columns, 100), kind="series")
        per_column.append(len(reads) / columns)
    assert per_column[1] < 1.2 * per_column[0]


def test_a_small_table_does_not_tell_who_was_in_it():
    aucs = []
    for seed in range(4):
        labels = np.random.default_rng(seed).integers(0, 4, (600, 12))
        real = pd.DataFrame(labels[:300]).astype("category")
        fake = trees(real, kind="table").sample().to_numpy(int)
        distances = (labels[:, None] != fake).sum(axis=2).min(axis=1)
        aucs.append(mannwhitneyu(distances[300:], distances[:300]).statistic / 300**2)
    assert np.mean(aucs) < 0.55


def test_sparse_dates_keep_their_weekdays(rng):
    days = pd.date_range("2015", "2024")
    weights = np.array([5, 3, 3, 3, 3, 1, 0.5])[days.day_of_week]
    real = pd.DataFrame({"admitted": rng.choice(days, 1500, p=weights / weights.sum()), "age": rng.normal(60, 9, 1500)})
    fake = sm.generator("trees", random_state=0).fit(real).sample()
    shares = [side["admitted"].dt.day_of_week.value_counts(normalize=True).sort_index() for side in (real, fake)]
    np.testing.assert_allclose(shares[1], shares[0], atol=0.015)
    assert fake["admitted"].between(days[0], days[-1]).all()


def test_many_small_categories_tell_nothing_of_their_own_rows(rng):
    """The number has nothing to do with the label, so whatever links them in the output is the real rows' noise."""
    links = []
    for _ in range(4):
        real = pd.DataFrame({"team": np.repeat([f"t{i}" for i in range(40)], 10), "x": rng.normal(size=400)})
        fake = sm.generator("trees", random_state=0).fit(real, kind="table", roles={"team": "category"}).sample(8000)
        links.append(real.groupby("team")["x"].mean().corr(fake.groupby("team")["x"].mean()))
    assert np.mean(links) < 0.25
