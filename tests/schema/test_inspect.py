"""The schema: shown, saved, edited and passed back."""

import pandas as pd
import pytest
from typer.testing import CliRunner

import synthmark as sm
from synthmark.cli import app
from tests import samples


def facts(schema):
    return schema.kind, schema.time, schema.entity, schema.subject, schema.roles, [str(rule) for rule in schema.rules]


def drawn(real, **how):
    return sm.generator("trees", random_state=0).fit(real, **how).sample(random_state=0)


def with_notes():
    real = samples.table()
    return real.assign(note=[f"{i} words" if i % 3 else "none" for i in range(len(real))]).rename(
        columns={"age": "a.b"}
    )


@pytest.mark.parametrize("make", [with_notes, samples.log, lambda: samples.cycles(30), lambda: samples.calls(800)])
def test_a_saved_schema_changes_nothing(make, tmp_path):
    real = make()
    schema = sm.inspect(real)
    schema.save(path := tmp_path / "schema.toml")
    assert facts(sm.load(path)) == facts(schema)
    for given in (schema, sm.load(path), path):
        pd.testing.assert_frame_equal(drawn(real, schema=given), drawn(real))
    assert not any(email in path.read_text() for email in real.get("email", []))


def test_an_edited_schema_is_followed_and_keywords_overrule_it(tmp_path):
    real = samples.log()
    sm.inspect(real).save(path := tmp_path / "schema.toml")
    path.write_text(path.read_text().replace('mode = "category"', 'mode = "drop"'))
    assert "mode" not in drawn(real, schema=path)
    assert "mode" in drawn(real, schema=path, roles={"mode": "category"})
    assert sm.generator("trees").fit(real, "table", schema=path).schema_.kind == "table"
    assert sm.evaluate(real, drawn(real, schema=path), schema=path).record["data"]["kind"] == "series"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind = table", "not a schema in TOML"),
        ('knd = "table"', "has the key 'knd'"),
        ('min_subjects = "3"', "min_subjects = '3'"),
        ('[roles]\nage = "numeric"', "roles must be"),
        ('[roles]\nnothing = "number"', "'nothing' is not a column"),
    ],
)
def test_a_wrong_schema_is_refused_by_name(text, message, tmp_path):
    (path := tmp_path / "schema.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        drawn(samples.table(), schema=path)


def test_the_command_shows_and_saves_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.table().to_csv("x.csv", index=False)
    shown = CliRunner().invoke(app, ["inspect", "x.csv", "-o", "s.toml"]).output
    assert "18 to 79, whole numbers" in shown and "all of 'email', 'record_id'" in shown
    assert "may hold your edits" in CliRunner().invoke(app, ["inspect", "x.csv", "-o", "s.toml"]).output
    assert CliRunner().invoke(app, ["generate", "x.csv", "-o", "o.csv", "--schema", "s.toml"]).exit_code == 0
