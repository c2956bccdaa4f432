"""What a report shows, and that it can be read."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats

from synthmark.evaluation.features import Featurizer
from synthmark.evaluation.profiles import associations, profile
from synthmark.report import figures, standings, terminal
from synthmark.report.drawing import house_style, palette
from synthmark.report.page import Table, verdict_lines
from synthmark.runtime import progress
from synthmark.schema.inference import prepare


def pictures_of(real, fake, **layout):
    featurizer = Featurizer(prepare(real, **layout))
    return profile(featurizer, {"synthetic": featurizer.view(fake)})


def test_the_worst_columns_and_links_are_shown_wherever_they_stand(rng):
    real, fake = (pd.DataFrame(rng.normal(size=(800, 40))).add_prefix("c") for _ in range(2))
    real["c39"] = (real["c38"] + real["c39"]) / np.sqrt(2)
    fake["c30"] += 1
    fake.loc[:200, "c35"] = np.nan
    pictures = pictures_of(real, fake, kind="table")
    assert [entry["name"] for entry in pictures["columns"][:2]] == ["c30", "c35"]
    assert {"c38", "c39"} <= set(pictures["associations"]["names"])


def test_associations_are_pearsons_cramers_and_the_correlation_ratio(rng):
    a = rng.integers(4, size=5000)
    b = np.where(rng.random(5000) < 0.5, a % 3, rng.integers(3, size=5000))
    x = (a == 2) + rng.normal(size=5000)
    y = rng.normal(size=5000) - x
    found = associations(np.column_stack([a, b, x, y]), [np.arange(4.0), np.arange(3.0), None, None])
    assert found[0, 1] == pytest.approx(stats.contingency.association(pd.crosstab(a, b).to_numpy()), abs=0.005)
    assert found[0, 2] == pytest.approx(pd.Series(x).groupby(a).transform("mean").std() / x.std(), abs=0.005)
    assert found[2, 3] == pytest.approx(stats.pearsonr(x, y)[0])


def test_the_course_has_dates_and_shows_the_trend_but_no_single_day(rng):
    days = np.arange(2100)
    real = pd.DataFrame({"day": pd.date_range("2015-01-01", periods=2100), "x": days / 100 + 5 * (days % 7 == 0)})
    real["x"] += rng.normal(0, 0.01, 2100)
    real.loc[1000, "x"] = 1e6
    (course,) = pictures_of(real, real.assign(x=real["x"].to_numpy()[::-1]))["courses"]
    elapsed = (pd.to_datetime(course["dates"]) - real["day"][0]).days.to_numpy()
    assert elapsed[0] < 20 and elapsed[-1] > 2080
    np.testing.assert_allclose(course["sides"]["real"]["mean"], elapsed / 100 + 5 / 7, atol=0.9)
    assert np.corrcoef(elapsed, course["sides"]["synthetic"]["mean"])[0, 1] < -0.99


def test_a_stretch_that_too_few_subjects_reach_is_not_drawn(rng):
    visits = [(who, step) for who in range(40) for step in [*range(30), *range(100, 130)]]
    real = pd.DataFrame(visits + [(0, step) for step in range(30, 100)], columns=["patient", "step"])
    real["x"] = rng.normal(size=len(real))
    (course,) = pictures_of(real, real, time="step", entity="patient")["courses"]
    drawn = [time for time, mean in zip(course["times"], course["sides"]["real"]["mean"], strict=True) if mean]
    assert min(drawn) < 10 and max(drawn) > 120
    assert not [time for time in drawn if 35 < time < 95]


def test_long_integers_are_labelled_with_their_base(rng):
    real = pd.DataFrame({"n": 2**60 + rng.integers(1000, size=300)})
    (entry,) = pictures_of(real, real, kind="table", roles={"n": "number"})["columns"]
    label = figures.histograms([entry], palette(["synthetic"])).axes[0].get_xlabel()
    assert int(label) + round(entry["edges"][0]) - 2**60 in range(-20, 30)


def test_labels_do_not_overlap_where_points_do():
    names = [f"method {i}" for i in range(14)]
    with house_style():
        for figure in (
            standings.quality_against_cost([standings.Point(name, 1, 0.5) for name in names], palette(names), "error"),
            standings.critical_difference(dict.fromkeys(names, 7.5), 2, palette(names)),
        ):
            figure.draw_without_rendering()
            boxes = [Text.get_window_extent(text) for text in figure.axes[0].texts]
            assert len(boxes) == 14
            assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_skipped_methods_take_one_line():
    verdict = ["gan was skipped: it needs PyTorch", "ses failed: no", "tvae was skipped: it needs PyTorch"]
    assert verdict_lines({"verdict": verdict}) == ["ses failed: no", "gan, tvae were skipped: each needs PyTorch"]


def test_a_wide_table_keeps_every_figure_within_80_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    cells = [f"1,234.{i:03}" for i in range(14)]
    terminal.show(Table(["Method", *(f"Score {i}" for i in range(14))], [["independent (control)", *cells]]))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert [word for line in lines if "independent (control)" in line for word in line.split()[2:]] == cells


def test_a_commands_redirected_log_shows_progress(capsys, monkeypatch):
    def work():
        with progress.Progress("Running", 4) as bar:
            bar.advance(1, "trees\x1b")
            time.sleep(0.3)
        return capsys.readouterr().err

    monkeypatch.delenv("SYNTHMARK_PROGRESS", raising=False)
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0.02)
    assert work() == ""
    with progress.logging_progress():
        assert "] 25% trees?\n" in work()
