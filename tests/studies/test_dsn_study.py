import pytest

from synthmark.evaluation.records import Result
from synthmark.studies.dsn import run as dsn
from synthmark.studies.dsn.data import STREAMS
from synthmark.studies.dsn.page import summary
from synthmark.studies.pages import in_parts
from tests import samples
from tests.studies.terminal import assert_reads_well_at_80_columns


def test_the_study(tmp_path):
    samples.log().to_csv(tmp_path / "log.csv", index=False)
    protocol = dsn.Protocol(3, (1,), 5, {"steps": 20, "hidden": (8,), "learning_rate": 0.03})
    result = dsn.reproduce(tmp_path / "log.csv", protocol=protocol, target="mode")
    page = result.save(tmp_path).read_text()
    assert all(words in page for words in ("Friedman test over", "Table 4", "Table 5", "BIRCH", "image experiment"))
    assert_reads_well_at_80_columns(result)
    assert "failed" not in result.verdict
    (scores,) = result.record["scores"].values()
    assert ("loses to" in result.verdict) == any(
        scores[name]["pr_auc"] > scores["DSN"]["pr_auc"] for name in result.record["rivals"]
    )
    with pytest.raises(ValueError, match="--target"):
        dsn.reproduce(tmp_path / "log.csv")


def test_the_table_of_all_four_streams_and_five_seeds_fits_a_terminal():
    rivals = list(dsn._rivals({"device": "cpu"}))
    scores = {name: {"pr_auc": [0.771, 0.012], "balanced_accuracy": [0.903, 0.004]} for name in rivals}
    record = {"type": "dsn", "rivals": rivals, "scores": dict.fromkeys(STREAMS, scores)}
    record["streams"] = {label: {"rare": 0.15} for label in STREAMS}
    assert_reads_well_at_80_columns(Result(record))
    assert len(in_parts(summary(record), 80)) == 1
