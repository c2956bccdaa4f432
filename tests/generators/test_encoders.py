import numpy as np
import pytest
from scipy import stats

from synthmark.generators.neural.encoders import Coded, Modes, Periodic, Quantile, TableEncoder
from synthmark.schema.inference import prepare
from tests import samples


@pytest.mark.parametrize("by_mode", [False, True])
def test_a_table_comes_back(by_mode, rng):
    data = prepare(samples.calls(2000), "table", min_subjects=1)
    encoder = TableEncoder.fit(data.values, data.schema.modelled, [], by_mode)
    back = encoder.decode(*encoder.encode(data.values, rng), rng)
    assert (np.median(np.abs(back - data.values), axis=0) <= 1e-5 * data.values.std(axis=0)).all()
    assert (np.abs(back - data.values) <= 0.5 * data.values.std(axis=0)).all()


def test_a_point_mass_becomes_part_of_a_normal(rng):
    x = np.where(rng.random(5000) < 0.8, 0, rng.lognormal(size=5000))
    encoder = Quantile.of_numbers(x)
    coded = encoder.encode(x, rng)
    assert stats.kstest(coded.numbers[0], "norm").pvalue > 0.01
    assert ((encoder.decode(coded, rng) == 0) == (x == 0)).all()


def test_midnight_lies_next_to_the_last_hour(rng):
    encoder = Periodic.of_numbers(np.arange(2400.0) % 24, discrete=True)
    assert encoder.decode(Coded([np.array([-0.01, 0.01]), np.ones(2)], []), rng).tolist() == [23, 0]


def test_modes_are_found_and_a_point_mass_is_exact(rng):
    x = np.r_[np.zeros(1000), rng.normal(50, 1, 2000), rng.normal(100, 1, 2000)]
    modes = Modes.fit(x)
    assert modes.means == pytest.approx(np.round(modes.means / 50) * 50, abs=3)
    assert (modes.decode(Coded([np.full(1000, 0.7)], [modes.encode(x, rng).codes[0][:1000]]), rng) == 0).all()
