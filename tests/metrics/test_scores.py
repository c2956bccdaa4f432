import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score, silhouette_samples

from synthmark import kernels as k
from synthmark import metrics as m
from synthmark.metrics import columns, copies, learners, series

tied = st.lists(st.integers(0, 6), min_size=2, max_size=40).map(lambda values: np.array(values, float))


@pytest.mark.filterwarnings("ignore:ks_2samp")
@given(tied, tied)
def test_column_scores_equal_scipys(a, b):
    p, q = (np.bincount(x.astype(int), minlength=7) / len(x) for x in (a, b))
    assert m.shape_error(a[:, None], b[:, None], [False]) == pytest.approx(100 * stats.ks_2samp(a, b).statistic)
    assert m.shape_error(a[:, None], b[:, None], [True]) == pytest.approx(50 * np.abs(p - q).sum())
    assert m.jensen_shannon(a, b) == pytest.approx(np.nan_to_num(jensenshannon(p, q, 2)) ** 2, abs=1e-12)
    assert m.wasserstein(a, b) == pytest.approx(stats.wasserstein_distance(a, b), abs=1e-9)
    labels = np.r_[np.zeros(len(a)), np.ones(len(b))] > 0
    assert learners.area_under_curve(labels, np.r_[a, b]) == pytest.approx(roc_auc_score(labels, np.r_[a, b]))


def test_statistics_and_percentage_variation():
    assert m.column_statistics([1, 3, np.nan]) == {"mean": 2, "std": 1, "min": 1, "max": 3}
    assert m.percentage_variation(list("aabbcccc"), list("abbbcccc")) == (0, 50)


def test_trend_error_by_its_definition(rng):
    real, fake = (
        np.column_stack([rng.normal(size=(500, 2)) @ rng.normal(size=(2, 2)), rng.integers(3, size=500)]) for _ in "ab"
    )
    expected = [abs(np.corrcoef(real.T)[0, 1] - np.corrcoef(fake.T)[0, 1]) / 2]
    for j in (0, 1):
        edges = np.histogram_bin_edges(real[:, j], 10)[1:-1]
        a, b = (pd.crosstab(np.digitize(x[:, j], edges), x[:, 2], normalize=True) for x in (real, fake))
        expected.append(a.sub(b, fill_value=0).abs().sum().sum() / 2)
    assert m.trend_error(real, fake, [False, False, True]) == pytest.approx(100 * np.mean(expected))
    np.testing.assert_allclose(columns.correlations(real + 1e9), np.corrcoef(real.T), atol=1e-6)


def test_series_scores_have_their_closed_forms():
    noise, other = k.simulate_arima(2**16, paths=2, random_state=0)
    slow = k.filter_arima(noise, ar=[0.8])
    assert m.roughness(noise, 2 * noise) == pytest.approx(2)
    assert m.band_error(noise, 2 * noise + 1e6) == pytest.approx(20 * np.log10(2))
    assert series.band_powers(noise, 3) == pytest.approx([1 / 2, 1 / 4, 1 / 8], rel=0.05)
    assert m.variety(noise, [noise, noise]) == 0
    assert m.variety(noise, k.simulate_arima(999, sigma=0.5, paths=200, random_state=0)) == pytest.approx(0.5, abs=0.01)
    assert m.autocorrelation_error(slow, other, lags=3) == pytest.approx(np.mean([0.8, 0.64, 0.512]), abs=0.01)
    led = np.column_stack([noise[1:], noise[:-1]])
    assert m.cross_correlation_error(led, np.column_stack([noise, other]), lags=[1]) == pytest.approx(0.5, abs=0.01)


def test_no_step_crosses_from_run_to_run():
    assert m.roughness([np.array([0.0, 1, 0]), np.array([50.0, 51, 50])], [0, 1, 0]) == 1


def test_a_constant_column_gets_a_reason():
    for score in (m.roughness, m.band_error, m.autocorrelation_error):
        with pytest.raises(m.NotApplicable, match="real series"):
            score(np.full(50, 0.1), np.arange(50.0))


def test_the_detector_reaches_the_bayes_auc(rng):
    real, same, shifted = rng.normal(size=(3, 6000, 1)) + np.reshape([0, 0, 1], (3, 1, 1))
    assert m.detector_auc(real, same) == pytest.approx(0.5, abs=0.02)
    assert m.detector_auc(real, shifted) == pytest.approx(stats.norm.cdf(2**-0.5), abs=0.02)


def test_copies(rng, monkeypatch):
    real, fresh, held = rng.normal(size=(3, 2000, 8))
    assert m.copy_share(real, np.vstack([real[:300] + 1e-3, fresh[:700]])) == 0.3
    assert m.nearer_to_training(real, held, fresh) == pytest.approx(0.5, abs=0.04)
    assert m.nearer_to_training(real, held, real) == 1
    monkeypatch.setattr(copies, "_CELLS_AT_ONCE", 999)
    np.testing.assert_array_equal(copies.nearest(fresh, real, 3), k.knn(fresh, real, 3))


def test_maps_and_the_battery_papers_scores(rng):
    real, fake = rng.normal(size=(2, 60, 2)) @ [[1, 1], [0, 0.2]] + [[[0, 0]], [[3, 3]]]
    np.testing.assert_allclose(np.abs(m.pca_map(real, fake)[1]), np.abs(PCA(2).fit(real).transform(fake)))
    both = np.vstack([real, fake])
    assert m.map_silhouette(real, fake) == pytest.approx(silhouette_samples(both, np.arange(120) // 60)[:60].mean())
    alone, joined = stats.pearsonr(*real.T)[0], stats.pearsonr(*both.T)[0]
    assert m.correlation_change(real, fake) == pytest.approx(abs(alone - joined) / alone)
    assert m.map_dunn(np.array([[0.0, 0], [4, 0]]), np.array([[5.0, 0], [99, 0]])) == 0.25
    with pytest.raises(m.NotApplicable, match="not linear"):
        m.correlation_change(*rng.normal(size=(2, 60, 2)))
    assert m.map_silhouette(*m.tsne_map(real, fake + 20)) > 0.7 > 0.1 > m.map_silhouette(*m.tsne_map(real, fake - 3))


@pytest.mark.slow
def test_the_recurrent_scores_see_plain_faults(rng):
    def windows():
        x = rng.random((300, 9, 4))
        x[:, 1:, -1] = x[:, :-1, 0]
        return x

    real, fresh, unrelated = windows(), windows(), rng.random((300, 9, 4))
    assert m.discriminative_score(real, fresh) < 0.1 < 0.3 < m.discriminative_score(real, fresh + 2, iterations=600)
    assert m.predictive_score(real, fresh, iterations=500) < 0.2 < m.predictive_score(real, unrelated, iterations=100)
