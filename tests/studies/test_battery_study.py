import pytest

from synthmark.studies.battery import run as battery
from synthmark.studies.battery.data import discharges
from tests.studies.terminal import assert_reads_well_at_80_columns


@pytest.mark.slow
def test_the_battery_study(tmp_path):
    result = battery.reproduce(protocol=battery.Protocol((1, 3), 1, 2, 60))
    cell = result.record["cells"]["A"]
    assert_reads_well_at_80_columns(result)
    assert "Table 2" in result.save(tmp_path).read_text()
    assert cell["timegan, 1"]["dunn"][0] > 2 * cell["trees"]["dunn"][0]


def test_the_nasa_cells_are_read(data_dir):
    assert {name: cell.shape[1] for name, cell in discharges(data_dir)[0].items()} == dict.fromkeys(
        ["B0005", "B0025", "B0026", "B0027", "B0028"], 6
    )
