"""Several tables with keys, through `inspect`, `fit`, `sample`, files and the commands."""

import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from typer.testing import CliRunner

import synthmark as sm
from synthmark.cli import app
from synthmark.io.databases import write_tables
from synthmark.schema.database.inference import prepare_database
from synthmark.schema.database.splits import split_by_subject
from tests.related.shop import FOREIGN_KEYS, PRIMARY_KEYS, joined, orphans, shop


def fitted(tables, **keywords):
    return sm.generator("trees", random_state=0).fit(tables, **keywords)


@pytest.fixture(scope="module")
def real():
    return shop()


@pytest.fixture(scope="module")
def model(real):
    return fitted(real, primary_keys=PRIMARY_KEYS)


def test_keys_are_inferred(model):
    schema = model.schema_
    assert sorted(map(tuple, schema.foreign_keys)) == sorted(FOREIGN_KEYS)
    assert schema.primary_keys["customers"] == ["customer_id"]
    assert (schema.subject, schema.reference) == ("customers", ["countries"])


@pytest.mark.parametrize("factor", [0.001, 1, 3])
def test_tables_join_at_any_size(real, model, factor):
    fake = model.sample(factor=factor, random_state=0)
    assert list(fake) == list(real) and orphans(fake) == 0
    for name, key in model.schema_.primary_keys.items():
        assert not fake[name].duplicated(key).any()
        assert fake[name].dtypes.equals(real[name].dtypes)
    assert len(fake["lines"]) == pytest.approx(factor * len(real["lines"]), rel=0.03, abs=30)
    pd.testing.assert_frame_equal(fake["countries"], real["countries"])


def test_children_depend_on_their_parents(real, model):
    fake = model.sample(random_state=0)

    def facts(tables):
        people, lines = tables["customers"], joined(tables)
        counts = people.customer_id.map(tables["orders"].customer_id.value_counts()).fillna(0)
        return counts, [
            people.income.corr(counts),
            lines.income.corr(lines.price, "spearman"),
            people.referred_by.isna().mean(),
        ]

    (real_counts, real_links), (counts, links) = facts(real), facts(fake)
    assert ks_2samp(real_counts, counts, method="asymp").statistic < 0.02
    assert links == pytest.approx(real_links, abs=0.15)
    lines = fake["lines"].merge(fake["products"])
    assert lines.unit_price.equals(lines.price)
    assert (joined(fake).eval("placed >= joined")).mean() > 0.99


def test_a_saved_model_repeats_its_sample_and_holds_no_one(real, model, tmp_path):
    model.save(tmp_path / "m.synth")
    again, fake = sm.load(tmp_path / "m.synth").sample(random_state=3), model.sample(random_state=3)
    for name in fake:
        pd.testing.assert_frame_equal(again[name], fake[name])
    with zipfile.ZipFile(tmp_path / "m.synth") as archive:
        text = archive.read("model.json").decode() + str(fake["customers"].to_numpy().tolist())
    assert not any(value in text for value in [*real["customers"].email, *real["customers"].customer_id])


def test_a_label_of_one_subject_s_many_children_is_withheld(real):
    tables = {name: real[name].copy() for name in ("customers", "orders")}
    keenest = tables["orders"].customer_id.mode()[0]
    tables["orders"]["channel"] = np.where(tables["orders"].customer_id == keenest, "private jet", "post")
    assert "private jet" not in set(fitted(tables).sample()["orders"].channel)


@pytest.mark.parametrize(
    ("name", "column", "is_kept"),
    [("t1", "score", False), ("patients", "score", False), ("products", "score", True), ("t1", "label", True)],
)
def test_only_things_are_reference_data(name, column, is_kept):
    rng = np.random.default_rng(0)
    values = rng.random(30) if column == "score" else [f"kind {chr(97 + i % 26) * (1 + i // 26)}" for i in range(30)]
    tables = {
        name: pd.DataFrame({"id": range(30), column: values}),
        "uses": pd.DataFrame({"to": rng.integers(0, 30, 400)}),
    }
    assert sm.inspect(tables, foreign_keys=[("uses", "to", name, "id")]).reference == [name] * is_kept


def test_people_in_reference_data_get_stand_ins():
    stores = pd.DataFrame(
        {"store_id": [1, 2, 3], "town": ["Ski", "Bø", "Ål"], "manager_email": [f"{x}@example.org" for x in "abc"]}
    )
    fake = fitted({"stores": stores, "sales": pd.DataFrame({"store_id": [1, 2, 3] * 30})}).sample()["stores"]
    assert fake.town.equals(stores.town) and not fake.manager_email.isin(stores.manager_email).any()


def test_null_keys_and_orphans_keep_their_shares(real):
    orders = real["orders"].copy()
    orders.loc[::10, "customer_id"], orders.loc[1::20, "customer_id"] = None, "gone"
    tables = {"customers": real["customers"], "orders": orders, "refunds": orders[["order_id"]][:0]}
    fake = fitted(tables).sample()
    keys = fake["orders"].customer_id
    assert keys.isna().mean() == pytest.approx(0.1, abs=0.025)
    assert (~keys.dropna().isin(fake["customers"].customer_id)).sum() / len(keys) == pytest.approx(0.05, abs=0.025)
    assert fake["refunds"].shape == (0, 1)


def test_keys_that_share_a_column():
    """Each tenant numbers its own users and rooms, and a booking's two keys have the tenant in common."""
    rng = np.random.default_rng(0)
    users = pd.DataFrame(
        {"tenant": np.repeat(list("abcd"), 60), "user": np.tile(np.arange(60), 4), "x": rng.random(240)}
    )
    rooms = pd.DataFrame(
        {"tenant": np.repeat(list("abcd"), 70), "room": np.tile(np.arange(70), 4), "y": rng.random(280)}
    )
    bookings = users[["tenant", "user"]].sample(900, replace=True, random_state=0).assign(room=rng.integers(0, 70, 900))
    keys = [("bookings", ["tenant", x], f"{x}s", ["tenant", x]) for x in ("user", "room")]
    fake = fitted({"users": users, "rooms": rooms, "bookings": bookings}, foreign_keys=keys).sample()
    assert orphans(fake, keys) == 0 and fake["bookings"].notna().all().all()
    assert len(fake["bookings"]) == pytest.approx(900, rel=0.05)
    assert not fake["users"].duplicated(["tenant", "user"]).any()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"foreign_keys": [*FOREIGN_KEYS, ("customers", "income", "orders", "order_id")]}, "'orders' -> .*in a cycle"),
        ({"primary_keys": {"orders": ["customer_id"]}}, "cannot be a key of 'orders'"),
        ({"foreign_keys": [("ordrs", "a", "customers", "b")]}, "'ordrs', which is not a table"),
        ({"roles": {"orders.customer_id": "drop"}}, "in table 'orders', 'customer_id' is part of a key"),
        ({"rules": ["units >= 1"]}, "TABLE: RULE"),
        ({"time": "placed"}, "for one table or series"),
    ],
)
def test_refusals(real, keywords, message):
    with pytest.raises(ValueError, match=message):
        sm.inspect(real, **keywords)


def test_a_split_keeps_families_whole(real):
    sides = split_by_subject(prepare_database(real), 0.5, np.random.default_rng(0))
    assert [orphans(side) for side in sides] == [0, 0]
    assert sum(len(side["lines"]) for side in sides) == len(real["lines"])
    assert not sides[0]["customers"].email.isin(sides[1]["customers"].email).any()


def test_an_edited_schema_file_is_obeyed(real, model, tmp_path):
    path = tmp_path / "schema.toml"
    model.schema_.save(path)
    path.write_text(path.read_text().replace('email = "identifier"', 'email = "drop"'))
    schema = prepare_database(real, schema=path).schema
    assert schema.foreign_keys == model.schema_.foreign_keys and schema.primary_keys == model.schema_.primary_keys
    assert "email" not in schema.tables["customers"].dtypes


def test_sqlite_keeps_keys_and_awkward_names(tmp_path):
    name = 'a"); DROP TABLE b; --'
    tables = {
        name: pd.DataFrame({'k"': [1, 2], "on": [True, False]}),
        "b": pd.DataFrame({"x y": pd.array([2, None], "Int64")}),
    }
    tables[name].attrs, tables["b"].attrs = {"primary_key": ['k"']}, {"foreign_keys": [[["x y"], name, ['k"']]]}
    write_tables(tables, tmp_path / "what?.sqlite")
    again = sm.read_tables(tmp_path / "what?.sqlite")
    for key in tables:
        pd.testing.assert_frame_equal(again[key], tables[key])
    assert sm.inspect(again).foreign_keys == [("b", ["x y"], name, ['k"'])]
    with pytest.raises(ValueError, match="cannot be a file's name"):
        write_tables({"ok": tables["b"], "../out": tables["b"]}, tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["what?.sqlite"]


def test_the_commands_read_and_write_each_form(tmp_path, monkeypatch):
    def call(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).output

    monkeypatch.chdir(tmp_path)
    write_tables(shop(60), "real.xlsx")
    assert "orders(customer_id) -> customers(customer_id)" in call("inspect real.xlsx")
    call("generate real.xlsx -o folder --factor 2 --save-model m.synth --save-holdout unseen.sqlite")
    assert len(sm.read_tables("folder")["customers"]) == 96 and orphans(sm.read_tables("folder")) == 0
    assert len(sm.read_tables("unseen.sqlite")["customers"]) == 12
    call("generate m.synth -o fake.sqlite")
    with closing(sqlite3.connect("fake.sqlite")) as connection:
        assert len(connection.execute("PRAGMA foreign_key_list(lines)").fetchall()) == 2
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
    assert "is the input" in call("generate folder -o folder")
    assert "is not empty" in call("generate real.xlsx -o folder")
    assert "cannot hold several tables" in call("generate folder -o one.csv")


def school(rng, pupils=400, courses=300):
    """Pupils sit one to three tests in most of the courses that they enrol in."""
    counts = rng.integers(2, 7, pupils)
    enrolments = pd.DataFrame(
        {
            "pupil_id": np.repeat(np.arange(pupils), counts),
            "course_id": np.concatenate([rng.choice(courses, count, replace=False) for count in counts]),
            "hours": rng.integers(10, 90, counts.sum()),
        }
    )
    tests = enrolments.loc[enrolments.index.repeat(rng.integers(0, 4, len(enrolments)))].reset_index(drop=True)
    tests["attempt"] = tests.groupby(["pupil_id", "course_id"]).cumcount() + 1
    tests["mark"] = tests.pop("hours") + rng.integers(0, 9, len(tests))
    tables = {
        "pupils": pd.DataFrame({"pupil_id": np.arange(pupils), "age": rng.integers(16, 30, pupils)}),
        "courses": pd.DataFrame({"course_id": np.arange(courses), "level": rng.integers(1, 5, courses)}),
        "enrolments": enrolments,
        "tests": tests,
    }
    keys = {
        "primary_keys": {"enrolments": ["pupil_id", "course_id"], "tests": ["pupil_id", "course_id", "attempt"]},
        "foreign_keys": [
            (child, [f"{parent}_id"], f"{parent}s", [f"{parent}_id"])
            for child in ("enrolments", "tests")
            for parent in ("pupil", "course")
        ],
    }
    return tables, keys


def test_two_children_of_an_owner_share_their_other_parent(rng, tmp_path):
    tables, keys = school(rng)
    sm.generator("trees", random_state=0).fit(tables, subject="pupils", **keys).save(tmp_path / "m.synth")
    fake = sm.load(tmp_path / "m.synth").sample(random_state=0)
    joined = fake["tests"].merge(fake["enrolments"], on=["pupil_id", "course_id"])
    assert len(joined) > 0.93 * len(fake["tests"])  # courses chosen afresh would give 0.02
    assert joined["mark"].corr(joined["hours"]) > 0.9
    attempts = fake["tests"].groupby(["pupil_id", "course_id"])["attempt"]
    assert (attempts.max() == attempts.size()).all()
