"""The table model of `trees`: the order of columns, the regression, and what they do for the rows."""

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.generators.trees.chain import Chain
from synthmark.generators.trees.dependence import column_order, mutual_information
from synthmark.generators.trees.dichotomies import BoostingParameters, NestedDichotomies
from synthmark.generators.trees.splines import Design, Factor, Shape
from synthmark.kernels.sampling import systematic_counts
from synthmark.runtime.deadline import Deadline
from synthmark.schema.rules.relations import tied_columns
from synthmark.schema.time_parts import Field

BOOSTING = BoostingParameters(32, 150, 0.4, 1.5, 20)


def fitted_chain(values, rng, categories=()):
    fields = [Field(True, 0) if j in categories else Field(False, None) for j in range(values.shape[1])]
    return Chain.fit(values, fields, BOOSTING, rng, Deadline())


def linear(count):
    return [Factor(Shape.LINEAR, i) for i in range(count)]


def test_systematic_counts_are_right_on_average_and_in_total(rng):
    expected = np.array([0.2, 1.5, 0.0, 0.3, 2.0])
    counts = np.array([systematic_counts(expected, rng) for _ in range(2000)])
    assert counts.mean(axis=0) == pytest.approx(expected, abs=0.04)
    assert set(counts.sum(axis=1)) == {4}


def test_mutual_information_has_its_closed_form(rng):
    code, x = rng.integers(8, size=4000), rng.normal(size=4000)
    values = np.column_stack([code, rng.permutation(8)[code] % 4, x, 0.6 * x + 0.8 * rng.normal(size=4000)])
    information = mutual_information(values, [True, True, False, False], Deadline())
    assert information[0, 1] == pytest.approx(np.log(4), abs=0.01)
    assert information[2, 3] == pytest.approx(-np.log(1 - 0.6**2) / 2, abs=0.03)
    assert information[:2, 2:].max() < 0.01


def test_fine_categories_go_first_but_after_known_columns_and_their_inputs():
    values = np.arange(40.0)[:, None] % [2, 3, 30, 12, 15, 4]
    unordered = [False, False, False, True, True, True]
    assert column_order(values, unordered, 0, {}, {}) == [4, 3, 0, 1, 2, 5]
    assert column_order(values, unordered, 1, {4: [2], 1: [5, 3]}, {}) == [0, 2, 4, 3, 5, 1]
    assert column_order(values, unordered, 0, {}, {5: 2, 3: 2}) == [2, 5, 3, 4, 0, 1]


def houses(rng, rows=2000):
    """Old houses have mostly been remodelled, and bungalows have one area twice. Nearly every area is unique."""
    built, ground = rng.integers(1900, 2010, rows), rng.uniform(50, 200, rows).round(3)
    is_remodelled = rng.random(rows) < np.where(built < 1960, 0.8, 0.2)
    return pd.DataFrame(
        {
            "built": built,
            "remodelled": np.where(is_remodelled, rng.integers(built + 1, 2020), built),
            "ground": ground,
            "living": np.where(rng.random(rows) < 0.4, ground, ground * rng.uniform(1.2, 2, rows)).round(3),
        }
    )


def test_a_number_equals_another_as_often_as_in_real_rows_and_in_the_same_ones(rng, tmp_path):
    sm.generator("trees", random_state=0).fit(houses(rng)).save(tmp_path / "m.synth")
    fake = sm.load(tmp_path / "m.synth").sample(6000, random_state=0)
    is_as_built = (fake["built"] == fake["remodelled"]).groupby(fake["built"] < 1960).mean()
    assert is_as_built.tolist() == pytest.approx([0.8, 0.2], abs=0.06)
    assert (fake["ground"] == fake["living"]).mean() == pytest.approx(0.4, abs=0.04)


def test_a_condition_on_a_tied_number_weighs_ties_rightly(rng):
    model = sm.generator("trees", random_state=0).fit(houses(rng))
    free = model.sample(20_000).query("1950 <= remodelled <= 1970")
    given = model.sample(3000, given={"remodelled": (1950, 1970)})
    wanted, got = ((side["built"] == side["remodelled"]).mean() for side in (free, given))
    assert got == pytest.approx(wanted, abs=0.05)
    assert 0.3 < got < 0.8


def test_counts_that_are_independent_or_merely_close_are_not_tied(rng):
    counts = rng.poisson(20, (3000, 30)).astype(float)
    assert tied_columns(counts, range(30)) == {}
    assert tied_columns((counts[:, :1] + rng.normal(size=(3000, 3))).round(), range(3)) == {}


def test_a_code_keeps_its_own_number_among_many(rng):
    route = rng.integers(150, size=6000)
    distances = rng.permutation(np.arange(100.0, 3100, 20))
    fake = fitted_chain(np.column_stack([route, distances[route]]), rng, categories=[0]).draw(6000, rng)
    assert np.mean(fake[:, 1] == distances[fake[:, 0].astype(int)]) > 0.6  # 32 bins alone would give 0.2


@pytest.mark.parametrize("unit", [1, 1e-150, 1e200])
def test_a_line_is_weighted_least_squares_on_the_inputs_that_matter(rng, unit):
    x, weights = rng.normal(size=(20, 500)), rng.uniform(0.5, 2, 500)
    y = 3 + 2 * x[7] - x[12] + rng.normal(0, 0.3, 500)
    line = Design(linear(20), (x * unit).__getitem__, 500, 8, np.float64).line(y * unit, weights)
    chosen = line.terms[:, 0, 1].astype(int)
    design = np.column_stack([x[chosen].T, np.ones(500)]) * np.sqrt(weights)[:, None]
    assert chosen.tolist() == [7, 12]
    assert [*line.weights, line.intercept / unit] == pytest.approx(
        np.linalg.lstsq(design, y * np.sqrt(weights), rcond=None)[0], abs=1e-3
    )


def test_a_spline_finds_a_bend_and_a_product(rng):
    def truth(x):
        return x[0] + 2 * np.maximum(x[0], 0) + x[1] + x[2] + x[1] * x[2]

    x, new = rng.normal(size=(2, 8, 1000))
    design = Design(linear(8), x.__getitem__, 1000, 8, np.float32)
    spline = design.spline(truth(x) + rng.normal(0, 0.1, 1000), np.ones(1000))
    assert np.median(np.abs(spline.predict(new.__getitem__, 1000) - truth(new))) < 0.03


def test_a_link_that_is_tight_in_half_of_its_range_stays_so(rng):
    x = rng.normal(size=1000)
    y = x + np.where(x > 0, 0.01, 0.25) * rng.normal(size=1000)
    fake = fitted_chain(np.column_stack([x, y, *rng.normal(size=(10, 1000))]), rng).draw(4000, rng)
    errors = np.abs(fake[:, 1] - fake[:, 0])
    assert np.median(errors[fake[:, 0] > 0.7]) < 0.015
    assert np.median(errors[fake[:, 0] < -0.7]) == pytest.approx(0.674 * 0.25, rel=0.25)


def test_places_stay_in_their_ward(rng):
    centres, ward = rng.uniform(0, 1, (25, 2)), rng.integers(25, size=2000)
    places = centres[ward] + rng.normal(0, 0.01, (2000, 2))
    rent = rng.normal(size=25)[ward] + rng.normal(0, 0.2, 2000)
    fake = fitted_chain(np.column_stack([places, rent, ward]), rng, categories=[3]).draw(4000, rng)
    distances = np.linalg.norm(fake[:, :2] - centres[fake[:, 3].astype(int)], axis=1)
    assert np.mean(distances > 0.1) < 0.03


def test_a_tiny_table_gets_no_leaf_for_a_handful_of_rows():
    marked = (np.arange(50) < 6).astype(np.uint8)
    model = NestedDichotomies.fit(marked, np.array([0, 0.88, 1]), marked[:, None], [False], BOOSTING, Deadline())
    assert len(model.trees) == 0


def test_a_saved_chain_draws_the_same_rows(rng, tmp_path):
    area, depth = rng.lognormal(size=(2, 400))
    real = pd.DataFrame({"area": area, "depth": depth, "volume": area * depth * rng.lognormal(0, 0.05, 400)})
    model = sm.generator("trees", random_state=0).fit(real)
    model.save(tmp_path / "m.synth")
    fake = model.sample(random_state=1)
    pd.testing.assert_frame_equal(sm.load(tmp_path / "m.synth").sample(random_state=1), fake)
    # Over seeds this averages 0.08, and reaches 0.15. A volume drawn on its own would give 1.3.
    assert np.log(fake["volume"] / fake["area"] / fake["depth"]).abs().median() < 0.2


def test_a_rare_pair_that_a_rule_joins_is_not_lost(rng):
    has_boat = np.arange(3000) < 15
    real = pd.DataFrame({"age": rng.integers(18, 90, 3000), "premium": has_boat * rng.integers(1, 3, 3000)})
    real["boats"] = has_boat * rng.integers(1, 3, 3000)
    model = sm.generator("trees", random_state=0).fit(real, "table", rules=["boats == 0 exactly when premium == 0"])
    fake = model.sample(random_state=0)
    assert (fake["boats"] > 0).sum() == (fake["premium"] > 0).sum() == pytest.approx(15, abs=3)


def test_a_small_table_keeps_the_strength_of_its_smooth_links(rng):
    wanted, got = [], []
    for _ in range(6):
        x = rng.normal(size=120)
        values = np.column_stack([x, x + 0.7 * rng.normal(size=120), rng.poisson(np.exp(1 + x / 2))])
        wanted.append(np.corrcoef(values.T)[0, 1:])
        got.append(np.corrcoef(fitted_chain(values, rng).draw(2000, rng).T)[0, 1:])
    assert np.mean(got, axis=0) == pytest.approx(np.mean(wanted, axis=0), abs=0.07)  # trees alone lose 0.25


def test_rows_drawn_singly_follow_the_same_probabilities(rng):
    codes = rng.integers(1, 5, (6000, 1)).astype(np.uint8)
    bins = np.minimum(codes[:, 0] + rng.integers(-1, 2, 6000), 4)
    edges = np.r_[0, np.cumsum(np.bincount(bins))] / 6000
    model = NestedDichotomies.fit(bins, edges, codes, [False], BOOSTING, Deadline())
    drawn = np.searchsorted(edges, model.draw_singly(codes, rng), "right") - 1
    wanted, got = (pd.crosstab(codes[:, 0], x, normalize=True).to_numpy() for x in (bins, drawn))
    assert got == pytest.approx(wanted, abs=0.012)
