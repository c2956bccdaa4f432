import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import synthmark as sm
from synthmark.cli import app
from tests import samples


@pytest.fixture
def call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.log().to_csv("log.csv", index=False)
    samples.cycles().to_parquet("cycles.parquet")
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_generate_says_what_it_picked_and_repeats_with_a_seed(call, tmp_path):
    result = call("generate log.csv -o a.csv --method pvsgen --rows 50 --seed 1 --save-model m.synth")
    assert "a series ordered by 'when'" in result.output
    assert "'email', 'record_id'" in result.output
    call("generate m.synth -o b.csv --rows 50 --seed 1")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert sm.read("a.csv").shape == (50, 8)
    call("generate cycles.parquet -o c.parquet --entities 5")
    assert sm.read("c.parquet")["cycle"].nunique() == 5


def test_scenarios_and_a_request_that_is_refused_before_training(call):
    samples.calls(600).to_csv("calls.csv", index=False)
    result = call("generate calls.csv -o a.csv --period start=2030-02..2030-03 --quota area=441:7 --quota area=442:3")
    assert "quotas on 'area' are met" in result.output
    assert sm.read("a.csv")["area"].value_counts().to_dict() == {441: 7, 442: 3}
    assert sm.read("a.csv")["start"].between("2030-02-01", "2030-04-01").all()
    assert (
        "not a column" in call("generate calls.csv -o a.csv --method ctgan --option epochs=9999999 --quota aera").output
    )


@pytest.mark.slow
def test_compare_without_a_file_names_its_data(call, tmp_path):
    result = call("compare --methods arima --repeats 1 -o out")
    assert result.exit_code == 0
    assert str(tmp_path / "out" / "report.html") in result.output
    assert "Mauna Loa" in (tmp_path / "out" / "report.html").read_text()
    assert json.loads((tmp_path / "out" / "results.json").read_text())["best"] == "arima"


def test_users_text_stays_text(call, tmp_path):
    name = "<script>[/bold]$\\frac{$"
    real = samples.log().rename(columns={"load": name})
    real.to_csv("real.csv", index=False)
    real.assign(**{name: 260}).to_csv("fake.csv", index=False)
    result = call("evaluate real.csv fake.csv -o out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<script>[/bold]" in result.output
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_reading_and_layout_options_reach_the_library(call, tmp_path):
    rows = [f"0{1 + i % 9}/02/2020\t{-200 if i % 5 == 0 else i},5\t{i % 3}" for i in range(60)]
    (tmp_path / "a.txt").write_text("\n".join(["day\tTemp, C\tcode", *rows]))
    options = r"--separator \t --decimal , --day-first --missing -200,5 --kind table --role code=identifier"
    assert "Withheld: all of 'code'" in call(f"generate a.txt -o a.parquet --seed 0 {options}").output
    fake = sm.read("a.parquet")
    assert set(fake["day"].dt.month) == {2}
    assert fake["Temp, C"].min() > 0


def test_methods_lists_them_all(call):
    output = call("methods").output
    assert all(method.name in output for method in sm.methods())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("generate log.csv -o ./log.csv", "is the input"),
        ("generate log.csv -o a.json", "must end in"),
        ("generate log.csv -o a.csv --method bootstrap", "is a control"),
        ("generate log.csv -o a.csv --method svr --save-model m.synth", "cannot be saved"),
        ("generate log.csv -o a.csv --time nope", "not a column"),
        ("generate log.csv -o a.csv --given mode", "COL=VALUE"),
        ("generate m.synth -o a.csv --kind table --time when", "takes no --kind or --time"),
        ("generate absent.csv -o a.csv", "no file absent.csv"),
        ("compare log.csv -o log.csv", "needs a folder"),
        ("evaluate log.csv cycles.parquet", "columns do not match"),
        ("reproduce pvsgen --data .", "has no sensor data"),
    ],
)
def test_errors_are_one_line_and_change_nothing(call, line, message, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = call(line)
    assert result.exit_code == 1
    assert message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_loads_no_heavy_library():
    code = "import sys, synthmark.cli; print({'numpy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_saved_holdout_lets_the_output_be_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.table(2500).to_csv("real.csv", index=False)

    def run(line):
        return CliRunner().invoke(app, line.split())

    made = run("generate real.csv -o fake.csv --save-holdout held.csv --seed 0")
    assert "all of 'email', 'record_id'" in made.output and "--min-subjects 1" in made.output
    assert [len(sm.read(name)) for name in ("fake.csv", "held.csv")] == [2500, 500]
    assert run("evaluate real.csv fake.csv --holdout held.csv --check").exit_code == 0
    assert run("evaluate real.csv fake.csv --check").exit_code == 3
    assert run("evaluate real.csv real.csv --check").exit_code == 1
    assert "held.csv exists" in run("generate real.csv -o fake.csv --save-holdout held.csv").output
