import pytest

from synthmark.studies.dsn import run as dsn
from tests import samples


def test_the_study(tmp_path):
    samples.log().to_csv(tmp_path / "log.csv", index=False)
    protocol = dsn.Protocol(3, (1,), 5, {"steps": 20, "hidden": (8,), "learning_rate": 0.03})
    result = dsn.reproduce(tmp_path / "log.csv", protocol=protocol, target="mode")
    page = result.save(tmp_path).read_text()
    assert all(words in page for words in ("Friedman test over", "Table 4", "Table 5", "BIRCH", "image experiment"))
    assert "failed" not in result.verdict
    (scores,) = result.record["scores"].values()
    assert ("loses to" in result.verdict) == any(
        scores[name]["pr_auc"] > scores["DSN"]["pr_auc"] for name in result.record["rivals"]
    )
    with pytest.raises(ValueError, match="--target"):
        dsn.reproduce(tmp_path / "log.csv")
