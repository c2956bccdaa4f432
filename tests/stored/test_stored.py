"""Files that earlier versions wrote still open whole. Never rewrite them: add a migration."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import synthmark as sm
from synthmark.io import model_file
from tests.stored.behaviour import observe, record_path

HERE = Path(__file__).parent
MODELS, RESULTS = (sorted(HERE.glob(f"format_*/*.{ending}")) for ending in ("synth", "json"))
NEWEST = max(HERE.glob("format_*"))
PRESENT = HERE / f"format_{model_file.VERSION}"


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def differences(model, path):
    """How the model's output departs from that of the release that stored it."""
    recorded = json.loads(record_path(path.parent).read_text())[path.stem]
    facts, figures = observe(model)
    found = [] if facts == recorded["facts"] else [f"{facts} is not {recorded['facts']}"]
    for name, (low, high) in recorded["bounds"].items():
        if not low <= figures.get(name, np.nan) <= high:
            found.append(f"{name} is {figures.get(name)}, not {low} to {high}")
    return found


@pytest.mark.parametrize("path", MODELS, ids=name_of)
def test_a_model_behaves_as_it_did(path, tmp_path):
    model = sm.load(path)
    assert differences(model, path) == []
    model.save(tmp_path / "again.synth")
    np.testing.assert_equal(observe(sm.load(tmp_path / "again.synth")), observe(model))


@pytest.mark.parametrize(
    ("stem", "fault", "noticed"),
    [
        ("trees_table", lambda rows: rows.assign(age=rows["age"].to_numpy()[::-1]), "correlation of age and income"),
        ("trees_table", lambda rows: rows.fillna({"income": rows["income"].mean()}), "share of gaps in income"),
        ("trees_table", lambda rows: rows.assign(active=~rows["active"]), "share of active"),
        ("trees_table", lambda rows: rows.assign(income=(rows["income"] + 2900) / 2), "fifth 1 of income"),
        ("trees_table", lambda rows: rows.astype({"age": float}), "age: float64"),
        ("trees_log", lambda rows: rows.assign(load=rows["load"].sample(frac=1, random_state=0).array), "autocorr"),
        ("trees_log", lambda rows: rows.assign(when=rows["when"].dt.floor("h")), "'step': '0 days 00:00:00'"),
    ],
)
def test_faults_that_keep_the_means_are_noticed(stem, fault, noticed, monkeypatch):
    path = HERE / "format_1" / f"{stem}.synth"
    model = sm.load(path)
    sample = model.sample
    monkeypatch.setattr(model, "sample", lambda *args, **keywords: fault(sample(*args, **keywords)))
    assert noticed in " ".join(differences(model, path))


def key_paths(value, path=""):
    """Such as /schema/columns/name, for every key at any depth."""
    if isinstance(value, list):
        return set().union(*(key_paths(item, path) for item in value))
    if isinstance(value, dict):
        return {path}.union(*(key_paths(item, f"{path}/{key}") for key, item in value.items()))
    return {path}


def keys_in(path):
    with zipfile.ZipFile(path) as archive:
        return key_paths(json.loads(archive.read("model.json")))


def test_the_present_format_has_its_files():
    assert PRESENT == NEWEST, "write them with: python -m tests.stored.make"


@pytest.mark.parametrize("path", sorted(PRESENT.glob("*.synth")), ids=name_of)
def test_the_keys_change_only_with_the_version(path, tmp_path):
    sm.load(path).save(tmp_path / "today.synth")
    assert keys_in(tmp_path / "today.synth") == keys_in(path), "a new key needs a new version, and a migration"


@pytest.mark.parametrize("path", RESULTS, ids=name_of)
def test_a_result_gives_its_scores_and_its_report(path, tmp_path):
    result = sm.load(path)
    assert "detector_auc" in (result.table.columns if path.stem == "comparison" else result.scores.index)
    assert result.record["headline"][:12] in result.save(tmp_path).read_text()


def test_every_method_that_can_be_saved_has_a_file():
    stored = {model_file.load_state(path)["method"] for path in NEWEST.glob("*.synth")}
    assert stored == {"dsn", *(m.name for m in sm.methods() if not sm.generator(m.name).holds_real_data)}


def rewritten(tmp_path, source, change):
    with zipfile.ZipFile(NEWEST / source) as old, zipfile.ZipFile(tmp_path / "m.synth", "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return tmp_path / "m.synth"


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("source", ["trees_table.synth", "ctgan_table.synth", "rtsgan_log.synth", "dsn.synth"])
def test_damaged_foreign_and_newer_files(source, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    changes = {
        "upgrade it": lambda name, content: re.sub(rb'"version": \d+,', b'"version": 99,', content),
        "not a whole": lambda name, content: as_npy(np.array([Trap()])) if name == "0.npy" else content,
        "not a sound": lambda name, content: content.replace(b'"model":', b'"other":'),
    }
    for message, change in changes.items():
        with pytest.raises(ValueError, match=message):
            sm.load(rewritten(tmp_path, source, change))
    assert not (tmp_path / "ran").exists()
    for content in ((NEWEST / source).read_bytes()[:-200], b"a,b\n1,2\n"):
        (tmp_path / "m.synth").write_bytes(content)
        with pytest.raises(ValueError, match="not a whole synthmark model"):
            sm.load(tmp_path / "m.synth")


def test_newer_and_foreign_results(tmp_path):
    for text, message in (('{"format": "synthmark results", "version": 99}', "upgrade it"), ("[1]", "not a whole")):
        (tmp_path / "results.json").write_text(text)
        with pytest.raises(ValueError, match=message):
            sm.load(tmp_path / "results.json")
