from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthmark import kernels as k
from tests import naive


@given(st.integers(2, 300), st.integers(2, 300), st.booleans(), st.integers(0, 99))
def test_por_equals_the_formula(n, m, center, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(3, 1, n), rng.normal(size=m).cumsum()
    assert k.por(a, b, center=center) == pytest.approx(naive.por(a, b, center), rel=1e-10)


@pytest.mark.parametrize("n", [65_536, 65_537, 70_001 * 2, 257 * 263, 100_000])
@pytest.mark.parametrize("center", [False, True])
def test_long_series(n, center, rng, set_threads):
    a, b = rng.normal(size=(2, 2, n)).cumsum(-1)
    expected = [naive.por(x, y, center) for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(k.por(a, b, center=center), expected, rtol=1e-10)
    assert k.por(a[0] * 1e200, b[0] * 1e200, center=center) == pytest.approx(expected[0], rel=1e-10)
    set_threads(3)
    on_three = k.por(a[0], b[0], center=center)
    set_threads(1)
    assert on_three == k.por(a[0], b[0], center=center) == pytest.approx(expected[0], rel=1e-10)


def test_batches_and_one_series_against_a_batch(rng):
    a, b = rng.normal(size=(1500, 101)), rng.normal(size=(1500, 90))
    np.testing.assert_allclose(k.por(a, b), [naive.por(x, y) for x, y in zip(a, b, strict=True)])
    np.testing.assert_allclose(k.por(a[0], b), [naive.por(a[0], y) for y in b])
    np.testing.assert_allclose(k.por(a, b[0]), [naive.por(x, b[0]) for x in a])


def test_closed_forms(rng):
    x = rng.normal(size=64)
    assert k.por(x, x) == k.por([2.0], [2.0]) == 1
    assert k.por(x, x[::-1]) == pytest.approx(1)
    assert k.por(x, 3 * x) == pytest.approx(1 / 5)  # real is the normaliser
    assert k.por(3 * x, x) == pytest.approx(9 / 13)
    assert k.por(x, np.full(64, 0.1), center=True) == pytest.approx(0.5)
    assert k.por(np.full(64, 0.1), x, center=True) == 0
    assert k.por(np.full(9, 0.1), np.full(9, 7.0), center=True) == k.por(np.zeros(5), np.zeros(5)) == 1


@pytest.mark.parametrize("scale", [1e-300, 1e-80, 1e-8, 1e8, 1e80, 1e300])
def test_units_do_not_matter(scale, rng):
    a, b = rng.normal(size=(2, 100))
    assert k.por(a * scale, b * scale) == pytest.approx(naive.por(a, b))


def test_a_large_offset_leaves_the_centred_score(rng):
    a, b = rng.integers(-1000, 1000, (2, 250)) / 1024
    assert k.por(a + 1e9, b + 1e9, center=True) == pytest.approx(naive.por(a, b, True), rel=1e-12)


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2", "u8", "O"])
def test_any_dtype_and_stride_and_the_input_stays(dtype, rng):
    x = rng.integers(0, 50, (80, 2)).astype(dtype)
    before = x.copy()
    assert k.por(x[::-2, 0], x[::2, 1]) == pytest.approx(naive.por(x[::-2, 0], x[::2, 1]))
    np.testing.assert_array_equal(x, before)


def test_callers_on_many_threads(rng):
    pairs = rng.normal(size=(400, 2, 2000))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda pair: k.por(*pair), pairs)) == [k.por(*pair) for pair in pairs]


@pytest.mark.parametrize(
    ("real", "synthetic", "message"),
    [
        ([], [1], "real is empty"),
        (np.ones(3), np.array([1, np.nan, 2]), r"synthetic\[1\] is nan"),
        (np.full(3, np.inf), np.ones(3), r"real\[0\] is inf"),
        (np.r_[np.ones(69_999), np.nan], np.ones(70_000), r"real\[69999\]"),
        (np.ones(65_537), np.r_[np.ones(65_536), np.inf], r"synthetic\[65536\]"),
        ([1, 2, np.nan], np.ones(9), r"real\[2\]"),
        (np.ones((2, 4)), np.ones((3, 4)), "real has 2 series"),
        (np.ones((1, 1, 1)), [1], "real must be 1-D or 2-D"),
        ([1j], [1], "real must be an array of real"),
        ([1], ["1"], "synthetic must be an array of real"),
        (np.ma.array([1, 2], mask=[0, 1]), [1, 2], "real has masked"),
    ],
)
def test_bad_input(real, synthetic, message):
    with pytest.raises(ValueError, match=message):
        k.por(real, synthetic)


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=40), st.integers(2, 90))
def test_resample(x, n):
    out = k.resample(x, n)
    np.testing.assert_allclose(out, naive.resample(x, n), atol=1e-4)
    assert (out[0], out[-1]) == (x[0], x[-1])


def test_resample_batches_and_never_returns_its_input():
    x = np.array([[0.0, 2], [4, 0]])
    assert k.resample(x, 3).tolist() == [[0, 1, 2], [4, 2, 0]]
    assert not np.shares_memory(k.resample(x, 2), x)
    with pytest.raises(ValueError, match="n must be at least 1"):
        k.resample(x, 0)
