"""Scores of wide and long data, and of extreme values."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from synthmark import metrics
from synthmark.metrics import columns, series


def test_correlations_in_pieces_equal_pandas(rng, monkeypatch):
    monkeypatch.setattr(columns, "CELLS_AT_ONCE", 200)
    x = rng.normal(size=(300, 5)).cumsum(axis=1) + 1e6
    x[100:][rng.random((200, 5)) < 0.2] = np.nan
    x[:, 3] = 0.1
    np.testing.assert_allclose(columns.correlations(x), pd.DataFrame(x).corr(), atol=1e-8)


@pytest.mark.parametrize("cross", [False, True])
def test_lagged_correlations_in_pieces_equal_a_plain_sum(rng, monkeypatch, cross):
    monkeypatch.setattr(series, "CELLS_AT_ONCE", 14)
    runs = [rng.normal(size=(n, 2)).cumsum(axis=0) for n in (30, 2, 45)]
    mean = np.concatenate(runs).mean(axis=0)
    for lag, found in zip((1, 9), series.lagged_correlations(runs, (1, 9), cross=cross), strict=True):
        early = np.concatenate([run[:-lag] for run in runs]) - mean
        late = np.concatenate([run[lag:] for run in runs]) - mean
        expected = early.T @ late / np.outer(np.linalg.norm(early, axis=0), np.linalg.norm(late, axis=0))
        np.testing.assert_allclose(found, expected if cross else np.diag(expected))


def test_a_sample_of_contingency_tables_stands_for_all(rng):
    real, fake = (rng.integers(2 + np.arange(90) % 5, size=(200, 90)) for _ in range(2))
    every_pair = [
        columns.total_variation(10 * real[:, i] + real[:, j], 10 * fake[:, i] + fake[:, j])
        for i, j in combinations(range(90), 2)
    ]
    estimate = metrics.trend_error(real.astype(float), fake.astype(float), [True] * 90)
    assert estimate == pytest.approx(100 * np.mean(every_pair), rel=0.02)


@pytest.mark.parametrize("scale", [2.0**700, 2.0**-700])
@pytest.mark.parametrize(
    "score",
    [
        lambda a, b: metrics.trend_error(a, b, [False] * 2),
        lambda a, b: metrics.detector_auc(a, b),
        lambda a, b: metrics.train_synthetic_test_real(a, b, 0, [False] * 2, classify=False),
        metrics.autocorrelation_error,
        metrics.cross_correlation_error,
        lambda a, b: metrics.roughness(a[:, 0], b[:, 0]),
        lambda a, b: metrics.band_error(a[:, 0], b[:, 0]),
        lambda a, b: metrics.variety(a[:, 0], b.T),
    ],
)
def test_scores_do_not_depend_on_the_unit(rng, score, scale):
    a, b = rng.normal(size=(2, 100, 2)).cumsum(axis=1)
    assert score(a * scale, b * scale) == pytest.approx(score(a, b))
