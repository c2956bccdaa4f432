import pytest

from synthmark.studies.driving import run as driving
from synthmark.studies.driving.data import RISK_COLUMNS, driving_events
from synthmark.studies.driving.risk import RiskLevels
from tests.studies.terminal import assert_reads_well_at_80_columns


@pytest.mark.slow
def test_the_driving_study(tmp_path, monkeypatch):
    monkeypatch.setattr(driving, "CONTROLS", ("shuffle",))
    result = driving.reproduce(protocol=driving.Protocol((2, 5), 1, 5, 30, {"hidden": 4, "layers": 1}))
    page, methods = result.save(tmp_path).read_text(), result.record["methods"]
    assert all(words in page for words in ("Figure 10", "Figure 11", "Table 17", "reduced run", "accidents_onsite"))
    assert_reads_well_at_80_columns(result)
    assert "failed" not in result.verdict
    assert methods["shuffle"]["detector_auc"] > 0.95
    assert methods["trees"]["accuracy"][0] > 0.9 > methods["timegan"]["accuracy"][0]


def test_the_real_risk_shares_are_the_papers(data_dir):
    points = driving_events(data_dir)[0][RISK_COLUMNS].to_numpy(float)
    levels = RiskLevels(points).of(points)
    assert [100 * (levels == i).mean() for i in range(4)] == pytest.approx(driving.PUBLISHED_SHARES["real"], abs=1.5)
