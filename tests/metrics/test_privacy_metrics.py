"""The matching, the attacks and the search for replays, against brute force, peers and closed forms."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from synthmark import metrics
from synthmark.metrics import attacks, matches, replay


def test_hashing_finds_the_rows_that_brute_force_does(rng):
    real = rng.integers(0, 9, (400, 20)).astype(float)
    real[rng.random(real.shape) < 0.05] = np.nan
    rows = real[rng.permutation(400)]
    rows[rng.random(rows.shape) < 0.1] = -1
    differing = 20 * cdist(np.nan_to_num(rows, nan=99), np.nan_to_num(real, nan=99), "hamming")
    found = matches.CellIndex(real).match(rows)
    np.testing.assert_allclose(found.distances, differing.min(axis=1))
    np.testing.assert_array_equal(found.real_rows, differing.argmin(axis=1))


def test_a_real_row_matches_its_twin_but_neither_itself_nor_a_crowd(rng):
    real = rng.random((50, 6))
    real[1], real[3:6] = real[0], real[2]
    found = matches.CellIndex(real).match_each_other()
    assert found.real_rows[:2].tolist() == [1, 0]
    assert found.distances.tolist() == [0, 0] + [np.inf] * 48


def test_distance_ratios_leave_a_row_itself_out(rng):
    real = rng.normal(size=(200, 5))
    ordered = np.sort(cdist(real, real), axis=1)
    expected = (ordered[:, 1] + 0.01 * np.median(ordered[:, 3])) / ordered[:, 3]
    np.testing.assert_allclose(matches.distance_ratios(real, real, own_rows=True).distances, expected)


@pytest.mark.parametrize("count", range(16, 28))
def test_the_test_of_two_rates_is_the_conditional_binomial_one(count):
    p_value = stats.binomtest(count, count + 10, 1 / 3, alternative="greater").pvalue
    assert matches.exceeds_chance(count, 1000, 10, 2000) == (p_value < matches.MATCH_SIGNIFICANCE)


def test_the_auc_is_sklearns_and_its_interval_covers_the_truth(rng):
    is_member, truth, covered = np.arange(160) < 60, stats.norm.cdf(1 / np.sqrt(2)), []
    for _ in range(400):
        scores = rng.normal(is_member)
        auc = attacks.auc_with_interval(is_member, scores)
        covered.append(auc.low <= truth <= auc.high)
    assert auc.value == pytest.approx(roc_auc_score(is_member, scores))
    assert 0.92 < np.mean(covered) < 0.98


def test_the_interval_of_an_advantage_covers_the_truth(rng):
    gaps = [attacks.advantage(1.0 * (rng.random(150) < 0.5), 1.0 * (rng.random(90) < 0.3)) for _ in range(400)]
    assert 0.92 < np.mean([gap.low <= 0.2 <= gap.high for gap in gaps]) < 0.98


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_membership_rises_with_the_share_that_is_copied(share, rng):
    training, holdout, synthetic = rng.normal(size=(3, 1500, 6))
    copied = round(share * 1500)
    synthetic[:copied] = training[:copied]
    everyone, unusual = metrics.membership_auc(training, holdout, synthetic)
    assert everyone.value == pytest.approx(0.5 + share / 2, abs=0.03)
    assert unusual.value == pytest.approx(0.5 + share / 2, abs=0.09)


def test_the_density_ratio_finds_what_distance_alone_misses(rng):
    """Dense and sparse subjects, each copied with noise in step with its own neighbourhood."""
    scales = 10 ** rng.uniform(-3, 0, (2, 1000, 1))
    training, holdout = scales * rng.normal(size=(2, 1000, 5))
    synthetic = training + 0.2 * scales[0] * rng.normal(size=(1000, 5))
    by_distance = roc_auc_score(np.arange(2000) < 1000, -cdist(np.vstack([training, holdout]), synthetic).min(axis=1))
    assert by_distance < 0.65 < 0.85 < metrics.membership_auc(training, holdout, synthetic)[0].value


def test_membership_needs_enough_rows(rng):
    with pytest.raises(metrics.NotApplicable, match="20 subjects"):
        metrics.membership_auc(*rng.normal(size=(3, 19, 2)))


def test_cross_correlation_is_the_sum_over_the_overlap(rng):
    real, synthetic = rng.normal(size=70), rng.normal(size=40)
    for shift, correlation, overlap in zip(*replay._cross_correlation(real, synthetic), strict=True):
        steps = np.array([t for t in range(40) if 0 <= t + shift < 70])
        x, y = real[steps + shift], synthetic[steps]
        assert (correlation, overlap) == pytest.approx((x @ y / np.sqrt((x @ x) * (y @ y)), len(steps) / 40))


def test_a_replay_is_found_at_its_shift(rng):
    real = rng.normal(size=900).cumsum()
    found = replay.find_replay([real], [5 + 3 * real[123:700]])
    assert (found.span, found.shift) == (1, 123)
    assert found.correlation > 0.98


@pytest.mark.parametrize("steps", [80, 300, 1500])
def test_independent_series_are_no_replays(steps, rng):
    wave = 5 * (np.arange(steps) % 7 < 5) + (np.arange(steps) / steps * 9) ** 2
    kinds = [
        lambda: rng.normal(size=steps).cumsum(),
        lambda: wave + rng.normal(0, 0.3, steps),
        lambda: 1e300 * rng.standard_t(2, steps),
        lambda: np.sin(np.arange(steps) * np.pi / 6),
        lambda: rng.poisson(0.05, steps).cumsum() * 1.0,
    ]
    for draw in kinds * 15:
        real, other = [draw()], [draw()]
        assert replay.find_replay(real, other) is None
        assert replay.StretchIndex(real).replayed_share(other) == 0
