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
from tests.stored.make import behaviour

HERE = Path(__file__).parent
MODELS, RESULTS = (sorted(HERE.glob(f"format_*/*.{ending}")) for ending in ("synth", "json"))
NEWEST = max(HERE.glob("format_*"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_model_behaves_as_it_did(path, tmp_path):
    model, expected = sm.load(path), json.loads((path.parent / "behaviour.txt").read_text())[path.stem]
    found = behaviour(model)
    assert list(found) == list(expected)
    for name, (mean, tolerance) in expected.items():
        assert found[name][0] == pytest.approx(mean, abs=tolerance), name
    model.save(tmp_path / "again.synth")
    assert behaviour(sm.load(tmp_path / "again.synth")) == found


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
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
