"""A folder of data sets, and the statistics of ranks over them."""

import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from synthmark.cli import app
from synthmark.evaluation import mean_ranks, suite
from synthmark.evaluation.comparison import Comparison
from synthmark.report.standings import cliques
from synthmark.schema.inference import prepare


@pytest.mark.parametrize(("methods", "quantile"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_the_critical_difference_is_that_of_demsars_table(methods, quantile):
    expected = quantile * np.sqrt(methods * (methods + 1) / (6 * 14))
    assert mean_ranks.critical_difference(methods, 14) == pytest.approx(expected, rel=1e-3)


def test_friedmans_test_is_scipys_with_ties_too(rng):
    errors = rng.integers(4, size=(12, 5)) + np.arange(5) // 2
    assert mean_ranks.friedman_p(stats.rankdata(errors, axis=1)) == pytest.approx(stats.friedmanchisquare(*errors.T)[1])


def test_cliques_are_the_longest_runs_within_the_difference():
    assert cliques([1, 1.5, 2.2, 2.4, 5], 1) == [(0, 1), (1, 3)]


def test_a_method_that_copies_or_fails_ranks_behind_any_other():
    outcomes = {"a": ("copies", 0.1), "b": ("failed", None), "c": ("ok", 0.9), "d": ("ok", 0.5), "e": ("failed", None)}
    results = {name: {"status": status, "scores": {"rank_error": error}} for name, (status, error) in outcomes.items()}
    standing = mean_ranks.standing([{"best": "d", "methods": results}] * 2)
    assert {row["name"]: row["mean_rank"] for row in standing["methods"]} == {
        "d": 1,
        "c": 2,
        "a": 3,
        "b": 4.5,
        "e": 4.5,
    }
    assert mean_ranks.standing([{"best": None, "methods": {"a": results["a"]}}])["best"] is None


@pytest.mark.parametrize(("entities", "steps", "kept"), [(100, 10, [10] * 20), (12, 100, [20] * 10), (1, 900, [205])])
def test_the_cap_keeps_whole_entities_or_their_starts(entities, steps, kept, rng):
    frame = pd.DataFrame({"unit": np.tile(range(entities), steps), "step": np.repeat(range(steps), entities)})
    frame["x"] = rng.normal(size=len(frame))
    data = prepare(frame, "series", "step", "unit" if entities > 1 else None)
    part = frame.iloc[suite.rows_within(data, 205, rng)].groupby("unit")["step"]
    assert part.size().tolist() == (part.max() + 1).tolist() == kept


class InThisProcess:
    """In place of a worker, whose start takes far longer than these fits."""

    alive = True

    def __init__(self, threads):
        self.close = lambda: None

    def call(self, function, arguments, limits):
        return function(*pickle.loads(cloudpickle.dumps(arguments)))


@pytest.fixture
def folder(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("synthmark.evaluation.comparison.profile", lambda *_: {})  # slow to draw
    Path("in/sub").mkdir(parents=True)
    for name in ("a #1 <b>.csv", "sub/b.csv"):
        x = rng.normal(size=150)
        pd.DataFrame({"x": x, "y": x + rng.normal(size=150)}).round(3).to_csv(Path("in", name), index=False)
    Path("in/broken.parquet").write_text("junk")
    Path("in/README.md").write_text("notes\n" * 50)
    return Path("in")


def test_the_command_resumes_and_a_bad_file_costs_its_own_row(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    line = "suite in --methods copula,arima --max-rows 100 --repeats 1 -o in/out"
    with monkeypatch.context() as patch:
        patch.setattr(suite, "_summarise", interrupt)
        patch.setattr("synthmark.execution.tasks.Worker", InThisProcess)
        assert CliRunner().invoke(app, line.split()).exit_code != 0
    monkeypatch.setattr("synthmark.execution.tasks.Worker", lambda *_: pytest.fail("a fit was done again"))
    outcome = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert "came from an interrupted run" in outcome.stdout

    record = json.loads(Path("in/out/results.json").read_text())
    assert [entry.get("rows") for entry in record["data_sets"]] == [100, None, 100]
    assert "cannot read" in record["data_sets"][1]["reason"]
    assert [row["name"] for row in record["standings"]["table"]["methods"]] == ["copula"]
    page = Path("in/out/report.html").read_text()
    links = re.findall(r'<a href="([^"#]+)"', page)
    assert [Path("in/out", unquote(link)).is_file() for link in links] == [True, True]
    assert "<b>" not in page
    assert len(suite.find_files(folder)) == 3


def test_on_an_executor_a_data_set_that_cannot_be_scored_costs_its_own_row(folder, monkeypatch):
    def run_comparisons(planned, executor):
        assert all(isinstance(comparison, Comparison) for comparison in planned)
        batches.append(len(planned))
        raise ZeroDivisionError("odd data")

    batches = []
    monkeypatch.setattr(suite, "run_comparisons", run_comparisons)
    with ThreadPoolExecutor(1) as executor:
        result = suite.run_suite(folder, ["copula"], executor=executor)
    assert batches == [2, 1, 1]
    assert result.record["data_sets"][0]["reason"] == "ZeroDivisionError: odd data"
    assert result.record["headline"] == "No data set gave a result."


@pytest.mark.parametrize(
    ("line", "message"),
    [("nowhere", "no folder"), ("in --methods copla", "no method 'copla'"), ("in --methods phase", "no control")],
)
def test_a_bad_request_is_refused_at_once(line, message, folder):
    outcome = CliRunner().invoke(app, ["suite", *line.split()])
    assert outcome.exit_code == 1
    assert message in outcome.stderr
