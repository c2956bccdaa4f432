import json

import pytest

from synthmark.studies.firefighters import run as firefighters
from synthmark.studies.firefighters.data import service
from tests.studies.terminal import assert_reads_well_at_80_columns


@pytest.mark.slow
def test_the_study_on_simulated_calls(tmp_path, monkeypatch):
    monkeypatch.setattr(firefighters, "METHODS", ("bootstrap", "independent", "tvae", "trees"))
    result = firefighters.reproduce(epochs={"tvae": 2})
    page = result.save(tmp_path).read_text()
    assert_reads_well_at_80_columns(result)
    record = json.loads((tmp_path / "results.json").read_text())
    assert all(
        title in page for title in ("Table I:", "Table IV:", "Figure 1:", "Figure 6:", "reduced run", "simulation")
    )
    trees, independent = (record["methods"][name]["quotas"] for name in ("trees", "independent"))
    assert trees["coverage"] > 0.95 > independent["coverage"]
    assert trees["link_kept"] > 0.8 > 0.2 > independent["link_kept"]
    low, high = record["bootstrap_ranges"]["over_time"]
    assert low < record["real"]["dispatch"]["over_time"] < high


@pytest.mark.parametrize(("name", "rows", "stations"), [("", 17_451, 84), ("dispatch_montgomery.parquet", 60_000, 69)])
def test_real_services_are_read(data_dir, name, rows, stations):
    city = service(data_dir / name)
    assert (len(city.calls), len(city.stations)) == (rows, stations)
    assert (city.calls.groupby("day")["month"].nunique() == 1).all()
