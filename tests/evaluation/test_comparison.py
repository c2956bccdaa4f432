import json
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import synthmark as sm
from synthmark.evaluation import comparison, ranking
from synthmark.evaluation.folds import split_in_half, split_off
from synthmark.evaluation.judging import judge_samples
from synthmark.schema.inference import prepare
from tests import samples

COSTS = ["fit_seconds", "sample_seconds", "peak_mb"]


@pytest.fixture(scope="module")
def board():
    return sm.compare(samples.log(1500), ["ses", "pvsgen"], repeats=2)


def test_the_controls_are_there_and_never_best(board):
    assert board.table.index[0] == board.best == "ses"
    assert board.status.to_dict() == {"pvsgen": "copies", "ses": "ok"} | dict.fromkeys(
        ["bootstrap", "independent", "shuffle", "phase"], "control"
    )
    # pvsgen scores better, but it follows the real course.
    assert board.table.loc["pvsgen", "rank_error"] < board.table.loc["ses", "rank_error"]
    assert board.privacy[["pvsgen", "ses"]].tolist() == ["failed", "not assessed"]
    assert board.table.loc["bootstrap", "copy_share"] > 0.5
    assert board.table.loc["shuffle", "detector_auc"] > 0.9
    assert board.table[[*COSTS, "por", "por_centred", "variety", "roughness", "band_error"]].gt(0).all(axis=None)
    assert board.reference["detector_auc"] == pytest.approx(0.5, abs=0.2)


def test_the_report_needs_only_the_json(board, tmp_path):
    page = board.save(tmp_path).read_text()
    comparison.Leaderboard(json.loads((tmp_path / "results.json").read_text())).to_html(tmp_path / "again.html")
    assert (tmp_path / "again.html").read_text() == page
    assert page.index("is the best method") < page.index("Leaderboard") < page.index("Quality against time")
    assert "://" not in page
    assert page.count("src=") == page.count('src="data:') >= 5


@pytest.mark.parametrize("make", [samples.table, samples.log, samples.cycles])
def test_no_row_is_on_both_sides_and_no_run_crosses_a_seam(make):
    frame = make().assign(row=lambda f: np.arange(len(f)) + 0.5)
    fold = split_in_half(frame, prepare(frame), None, seed=0, repeat=0)
    training, held = (
        side.runs(len(fold.scorer.featurizer.features) - 1) for side in (fold.scorer.real, fold.scorer.holdout)
    )
    assert sorted(np.concatenate(training + held)) == frame["row"].tolist()
    if make is not samples.table:
        assert all((np.diff(run) == 1).all() for run in training + held)


def test_a_long_series_is_fitted_on_one_stretch_under_its_own_layout():
    frame = samples.log()
    data = prepare(frame)
    late, early = (split_off(frame, data, None, seed=0, repeat=repeat) for repeat in range(2))
    pd.testing.assert_frame_equal(pd.concat([late.frame, late.holdout], ignore_index=True), frame)
    pd.testing.assert_frame_equal(pd.concat([early.holdout, early.frame], ignore_index=True), frame)
    assert late.layout["schema"].layout == data.schema.layout


def test_a_copy_of_the_training_rows_scores_what_real_rows_do():
    frame = samples.table()
    fold = split_off(frame, prepare(frame), None, seed=0, repeat=0)
    ((scores, _, _),) = judge_samples(fold, [[fold.frame]])
    for name in ("shape_error", "trend_error"):
        assert scores[name].value == scores[name].reference > 1


def test_without_torch_it_says_how_to_install_and_goes_on(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"lstm needs PyTorch: run `pip install"):
        sm.generator("lstm").fit(np.arange(30.0))
    result = sm.compare(samples.log(200), ["lstm", "arima"], repeats=1)
    assert (result.best, result.status["lstm"]) == ("arima", "skipped")
    assert "pip install" in result.verdict


def test_a_method_that_fails_is_one_row_with_its_reason():
    result = sm.compare(samples.log(200), ["lstm", "ses"], repeats=1, options={"lstm": {"learning_rate": 1e30}})
    assert (result.best, result.status["lstm"]) == ("ses", "failed")
    assert "diverged" in result.verdict


def row(name, status, errors):
    scores = {"scores": {"rank_error": np.mean(errors)}, "repeats": {"rank_error": errors}}
    return {"name": name, "status": status, "copies": status == "copies", "reason": None, "findings": [], **scores}


def test_the_ranking_rule():
    rows = [
        row("control", "control", [0.0, 0.0, 0.0]),
        row("copier", "copies", [0.0, 0.0, 0.0]),
        row("far", "ok", [0.9, 1.0, 0.8]),
        row("close", "ok", [0.25, 0.28, 0.13]),
        row("winner", "ok", [0.2, 0.3, 0.1]),
    ]
    best, _, lines = ranking.verdict(ranking.ranked(rows))
    assert best == "winner"
    assert lines[0] == "It cannot be told apart from close on 3 split(s)."
    assert ranking.verdict(ranking.ranked(rows[:2]))[0] is None


def test_the_least_difference_is_that_of_a_two_way_anova(rng):
    errors = rng.random((4, 3))
    cells = pd.DataFrame([(m, s, errors[m, s]) for m in range(4) for s in range(3)], columns=["m", "s", "e"])
    fit = smf.ols("e ~ C(m) + C(s)", cells).fit()
    assert ranking.least_difference(errors) == pytest.approx(stats.t.ppf(0.975, fit.df_resid) * fit.bse["C(m)[T.1]"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["arma"]}, "no method 'arma'"),
        ({"methods": ["ses"]}, "needs a series"),
        ({"target": "email"}, "cannot be predicted"),
    ],
)
def test_bad_requests_are_refused_before_any_work(arguments, message):
    with pytest.raises(ValueError, match=message):
        sm.compare(samples.table(), **arguments)
