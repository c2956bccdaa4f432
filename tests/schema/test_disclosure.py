"""What belongs to fewer than three subjects reaches no output, model or report."""

import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from faker import Faker
from hypothesis import given, settings
from hypothesis import strategies as st

import synthmark as sm
from synthmark.schema.disclosure.noise import release
from synthmark.schema.holdout import find_held_out, set_aside
from synthmark.schema.inference import prepare
from tests.generators.test_contract import make

LABEL, KEY, NUMBER, DATE = "Zanzibar Marker", "ZZ-987654", 987_654.32, pd.Timestamp("2093-07-19")
METHODS = [
    (m.name, kind)
    for m in sm.methods()
    for kind in m.kinds
    if not m.control and not m.is_outside and kind != "database"
]


def invented(count, seed=0, words=2):
    parts = ["ba", "ker", "lo", "mi", "nor", "ra", "sen", "tal", "vi", "zu", "dro", "quen"]
    rng = np.random.default_rng(seed)
    return np.array([" ".join("".join(rng.choice(parts, 4)).title() for _ in range(words)) for _ in range(count)])


def visits(seed, patients=40, most=9):
    """A panel whose rows are in order. Each patient has a birthday and an income of their own."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(min(4, most), most + 1, patients)
    who = np.repeat(np.arange(patients), sizes)
    starts = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, patients), "D")
    return pd.DataFrame(
        {
            "key": np.array([f"AB-{n}" for n in rng.choice(900_000, patients, replace=False) + 100_000])[who],
            "seen": starts[who] + pd.to_timedelta(7 * np.concatenate([np.arange(n) for n in sizes]), "D"),
            "born": (pd.Timestamp("1940-01-01") + pd.to_timedelta(rng.integers(0, 20_000, patients), "D"))[who],
            "income": (rng.lognormal(8, 0.4, patients) // 1 + rng.uniform(0.01, 0.99, patients)).round(2)[who],
            "clinic": rng.choice(["north", "south"], patients)[who].astype(object),
            "level": rng.normal(50, 5, len(who)).round(2),
        }
    )


def marked(seed, kind):
    real = visits(seed, 300, 1) if kind == "table" and seed % 2 else visits(seed)
    own = real["key"] == real["key"].iloc[seed % len(real)]
    real.loc[own, "seen"] += DATE - real.loc[own, "seen"].min()
    real.loc[own, ["key", "clinic", "income", "born"]] = KEY, LABEL, NUMBER, DATE
    real.loc[own, "level"] += NUMBER
    return real


def stored(model, folder):
    """A saved model's text and numbers."""
    model.save(folder / "m.synth")
    with zipfile.ZipFile(folder / "m.synth") as archive:
        text = archive.read("model.json").decode()
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")]
    return text, np.concatenate([numbers_in(text), *(a.ravel() for a in arrays if a.dtype.kind == "f")])


def numbers_in(text):
    return np.array(re.findall(r"(?<![\w.])-?\d+\.?\d*(?:e[+-]?\d+)?(?![\w.])", text), float)


def assert_unmarked(text, numbers):
    assert "Zanzibar" not in text and "987654" not in text and "2093-" not in text
    assert not np.isclose(numbers, NUMBER, rtol=1e-4).any()


def check_marker(name, kind, seed, folder):
    real = marked(seed, kind)
    layout = {"kind": "table"} if kind == "table" else {"time": "seen", "entity": "key"}
    model = make(name).fit(real, **layout)
    fake = model.sample(3 * len(real))
    assert not fake.isin([KEY, LABEL]).any(axis=None)
    assert fake[["income", "level"]].max().max() < 30_000
    assert fake[["seen", "born"]].max().max() < pd.Timestamp("2024-01-01")
    if not model.holds_real_data:
        assert_unmarked(*stored(model, folder))
        schema = sm.load(folder / "m.synth").schema_
        for column in (schema.column("seen", ""), schema.column("born", "")):
            assert column.decode(np.array([0.0, column.high])).max() < pd.Timestamp("2024-01-01")
    return real, fake, layout


@pytest.mark.parametrize(("name", "kind"), METHODS)
@pytest.mark.filterwarnings("ignore:.*shorter than the window")
def test_no_method_releases_a_marker(name, kind, tmp_path):
    check_marker(name, kind, len(name), tmp_path)


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(["table", "series"]))
def test_a_marker_is_in_no_output_or_model(seed, kind, tmp_path_factory):
    check_marker("trees", kind, seed, tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize(("kind", "seed"), [("table", 1), ("table", 2), ("series", 3)])
def test_a_marker_is_in_no_report_even_of_a_copy(kind, seed, tmp_path):
    real, fake, layout = check_marker("trees", kind, seed, tmp_path)
    for synthetic in (fake, real):
        result = sm.evaluate(real, synthetic, **layout)
        pictures = json.dumps(result.record["pictures"])
        assert_unmarked(json.dumps(result.record), numbers_in(pictures))
        assert not np.isin(real["income"], numbers_in(pictures)).any()
    assert "Zanzibar" not in result.save(tmp_path / "report").read_text()


@pytest.mark.parametrize("layout", [{"kind": "table"}, {"time": "seen", "entity": "key"}])
@pytest.mark.parametrize("name", ["trees", "arima"])
def test_a_subjects_own_number_is_not_stored_however_many_rows_have_it(name, layout, tmp_path):
    real = visits(0, 150)
    name = "tvae" if name == "arima" and "kind" in layout else name
    model = make(name).fit(real, **layout)
    assert not np.isin(real["income"], stored(model, tmp_path)[1]).any()
    assert real["income"].drop_duplicates().isin(model.sample()["income"]).mean() < 0.03


@given(st.lists(st.integers(0, 30) | st.integers(0, 10**6), min_size=8, max_size=60), st.integers(2, 4))
def test_ends_are_reached_by_enough_rows_and_shared_values_are_exact(values, least):
    x = pd.Series(values, name="x")
    data = prepare(x, "table", roles={"x": "number"}, min_subjects=least)
    column = data.schema.columns[0]
    if column.varies:
        assert (x >= column.high).sum() >= least and (x <= column.low).sum() >= least
        seen, is_shared = release(data).values[:, 0], x.map(x.value_counts()) >= least
        assert (seen[is_shared] == x[is_shared]).all()
        assert (seen != x)[~is_shared & x.between(column.low, column.high, "neither")].all()
        assert (np.diff(seen[np.lexsort((seen, x))]) >= 0).all()  # the order is kept


def with_key(labels, header="col", attributes=True):
    rng = np.random.default_rng(1)
    who = rng.integers(len(labels), size=8 * len(labels) + 200)
    frame = pd.DataFrame({header: np.asarray(labels)[who], "amount": rng.gamma(2, 30, len(who)).round(2)})
    return frame.assign(height=rng.normal(170, 9, len(labels)).round(3)[who]) if attributes else frame


def drawn(count, maker, locale="en_US"):
    faker = Faker(locale)
    faker.seed_instance(0)
    return [getattr(faker.unique, maker)() for _ in range(count)]


_rng = np.random.default_rng(0)
KEYS = {
    "invented names": with_key(invented(40)),
    "invented names under a misleading header": with_key(invented(150), "category"),
    "invented names alone": with_key(invented(30), attributes=False),
    "user names alone": with_key(np.char.lower(invented(200, words=1)), attributes=False),
    "five people": with_key(drawn(5, "name"), attributes=False),
    "six German people": with_key(drawn(6, "name", "de_DE"), attributes=False),
    "given names": with_key(drawn(8, "first_name"), attributes=False),
    "three e-mails": with_key(drawn(3, "email"), attributes=False),
    "four phones": with_key(drawn(4, "phone_number", "en_GB"), attributes=False),
    "streets": with_key([f"{n} Mill Lane" for n in range(1, 6)], attributes=False),
    "IBANs": with_key(drawn(4, "iban"), attributes=False),
    "twelve accounts": with_key(_rng.integers(10**7, 10**8, 12), attributes=False),
    "accounts as floats": with_key(_rng.integers(10**9, 10**10, 50).astype(float), attributes=False),
    "accounts as text": with_key([f"{n:08}" for n in _rng.integers(10**7, size=15)], attributes=False),
    "serial numbers": with_key(np.arange(4001, 4101)),
    "short codes": with_key([f"P{n}" for n in range(35)]),
}
LABELS = {
    "airports": with_key(["".join(code) for code in _rng.choice(list("ABCDEFGHIJ"), (45, 3))]),
    "towns with a height": with_key(invented(40, words=1), "town"),
    "states": with_key(drawn(50, "state"), attributes=False),
    "jobs": with_key(drawn(40, "job"), attributes=False),
    "colours": with_key(["Brown", "Green", "White", "Olive", "Rose"], attributes=False),
    "prices": with_key(_rng.integers(1000, 9000, 60) * 100, attributes=False),
    "dates as numbers": with_key(pd.date_range("2020", periods=90).strftime("%Y%m%d").astype(int), attributes=False),
}


@pytest.mark.parametrize("case", KEYS)
def test_a_key_is_told_by_its_values_and_structure(case):
    real = KEYS[case]
    fake = make("trees").fit(real, "table").sample()
    assert not fake.iloc[:, 0].isin(real.iloc[:, 0]).any()


@pytest.mark.parametrize("case", LABELS)
def test_ordinary_labels_stay(case):
    real = LABELS[case]
    fake = make("trees").fit(real, "table").sample()
    assert fake.iloc[:, 0].isin(real.iloc[:, 0]).mean() > 0.95


def test_subjects_are_found_without_their_key_and_under_a_dropped_one():
    real = visits(0, 150).sample(frac=1, random_state=0)
    assert prepare(real.drop(columns="key")).schema.subject in ("born", "income")
    model = make("trees").fit(real, roles={"key": "drop"})
    assert model.schema_.subject == "key"
    assert list(model.sample()) == list(real)[1:]


def test_a_named_subject_counts_even_among_few():
    real = pd.DataFrame({"unit": np.repeat(list("abcdefgh"), 30), "ward": np.repeat(list("xxxxxxyz"), 30)})
    assert {"y", "z"} <= set(make("trees").fit(real).sample()["ward"])
    assert not {"y", "z"} & set(make("trees").fit(real, subject="unit").sample()["ward"])


def test_a_few_peoples_own_numbers_are_withheld():
    real = with_key(drawn(7, "name"))
    assert not make("trees").fit(real).sample()["height"].isin(real["height"]).any()


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_stand_ins_keep_the_frequencies_of_rare_labels(dtype, rng):
    labels = ["a"] * 300 + ["b"] * 200 + [f"pair {i // 2}" for i in range(12)] + [f"lone {i}" for i in range(7)]
    real = pd.DataFrame({"firm": pd.Series(labels, dtype=dtype), "x": rng.normal(size=len(labels))})
    fake = make("trees").fit(real, "table").sample()
    assert sorted(fake["firm"].value_counts()) == sorted(real["firm"].value_counts())
    assert set(fake["firm"].astype("category").cat.categories) & set(labels) == {"a", "b"}
    result = sm.evaluate(real, fake, kind="table")
    assert result.findings == [] and result.scores.value["validity"] == 1


def test_stock_answers_stay_in_free_text(rng):
    notes = np.where(rng.random(600) < 0.4, rng.choice(["none", "all fine"], 600), invented(600, words=5))
    real = pd.DataFrame({"note": notes, "x": rng.normal(size=600)})
    fake = make("trees").fit(real).sample()
    assert set(fake["note"]) & set(notes) == {"none", "all fine"}


@pytest.mark.parametrize("name", ["trees", "arima", "pvsgen"])
def test_a_synthetic_entity_is_no_real_one_under_another_key(name):
    real = visits(0, 200).assign(key=lambda f: pd.factorize(f["key"])[0] + 1)
    fake = make(name).fit(real, time="seen", entity="key").sample()
    ours, theirs = (frame.groupby("key").agg(n=("level", "size"), income=("income", "first")) for frame in (fake, real))
    assert list(ours.index) == list(theirs.index)
    assert ours.corrwith(theirs).abs().max() < 0.25
    ours, theirs = (frame.groupby("key").first() for frame in (fake, real))
    nearest = np.abs(ours["income"].to_numpy()[:, None] - theirs["income"].to_numpy()).argmin(axis=1)
    assert np.mean(np.abs(ours["born"].to_numpy() - theirs["born"].to_numpy()[nearest]) < pd.Timedelta(days=300)) < 0.15


@pytest.mark.parametrize("name", ["trees", "arima"])
def test_a_meter_rises_and_replays_no_day(name, rng):
    use = np.repeat(rng.gamma(9, 1, 80), 24) * rng.uniform(0.9, 1.1, 1920)
    real = pd.DataFrame({"at": pd.date_range("2024", periods=1920, freq="h"), "kwh": (5000 + use.cumsum()).round(1)})
    for seed in range(3):
        fake = make(name, random_state=seed).fit(real).sample()
        assert fake["kwh"].is_monotonic_increasing
        assert fake["kwh"].iloc[-1] == pytest.approx(real["kwh"].iloc[-1], rel=0.2)
        assert fake["kwh"][::24].diff().corr(real["kwh"][::24].diff()) < 0.45


def test_too_few_subjects_are_refused_by_name():
    with pytest.raises(ValueError, match=r"2 subject.*min_subjects=1"):
        make("trees").fit(pd.DataFrame({"x": [1.5, 2.5]}))


def test_a_holdout_takes_whole_subjects_and_is_found_again():
    real = visits(0).sample(frac=1, random_state=0)
    rest, held = set_aside(real, {"kind": "table"}, 0)
    assert held["key"].nunique() == 8 and not set(held["key"]) & set(rest["key"])
    pd.testing.assert_frame_equal(real[~find_held_out(real, held)], rest)
    assert not find_held_out(rest, held).any()


def test_a_few_dates_in_many_years_keep_their_season(rng):
    when = pd.to_datetime({"year": rng.integers(1970, 2020, 80), "month": rng.integers(7, 10, 80), "day": 15})
    data = prepare(pd.DataFrame({"when": when, "wind": rng.normal(size=80)}), "table")
    released = data.schema.modelled[0].decode(release(data).values[:, 0])
    assert released.dt.month.between(6, 10).mean() > 0.9
    assert (released != when).mean() > 0.3
