"""The searches for relations, against trying every pair."""

from itertools import permutations

import numpy as np
import pandas as pd

from synthmark.schema.inference import prepare
from synthmark.schema.rules import relations


def encoded(x):
    data = prepare(pd.DataFrame(x), "table")
    return data.values, data.schema.modelled


def test_a_chain_of_orders_is_found_as_its_links(rng):
    shuffled = rng.permutation(30)
    x = (rng.normal(0, 20, (300, 1)) + rng.random((300, 30)).cumsum(axis=1))[:, shuffled]
    found = {(shuffled[order.low], shuffled[order.high]) for order in relations.find_orders(*encoded(x))}
    assert found == {(j, j + 1) for j in range(29)}


def test_a_column_with_gaps_does_not_stand_between_two_others(rng):
    x = rng.normal(0, 20, (300, 1)) + rng.random((300, 3)).cumsum(axis=1)
    x[::7, 1] = np.nan
    assert {(order.low, order.high) for order in relations.find_orders(*encoded(x))} == {(0, 1), (1, 2), (0, 2)}


def test_lookups_are_those_that_every_pair_gives(rng):
    code = rng.integers(40, size=3000)
    frame = pd.DataFrame(np.column_stack([code, code // 4, code == 7, rng.random((3000, 8)) < 0.01]))
    frame[11] = np.where(np.arange(3000) == 1234, 5, code % 3)  # settled but for one row
    expected = {(key, value) for key, value in permutations(frame, 2) if frame.groupby(key)[value].nunique().max() == 1}
    assert {(lookup.key, lookup.value) for lookup in relations.find_lookups(*encoded(frame))} == expected


def test_several_sums_are_found_at_once(rng):
    a, b, c, d = rng.integers(100, size=(4, 400))
    sums = relations.find_sums(*encoded(np.column_stack([a, b, a + b, c, 5 * d, a + 2 * c + 5 * d])))
    assert {total.total: dict(zip(total.terms, total.weights, strict=True)) for total in sums} == {
        2: {0: 1, 1: 1},
        5: {0: 1, 3: 2, 4: 1},
    }
