"""One contract, held against every registered method on every kind of data that it takes."""

import functools
import time
import zipfile

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from tests import samples

QUICK = {"lstm": {"epochs": 2}, "svr": {"max_windows": 60}}
QUICK |= {name: {"epochs": 3, "hidden": (32,)} for name in ("tvae", "gan", "ctgan")}
QUICK |= {name: {"epochs": 3, "hidden": (32,), "timesteps": 10} for name in ("tinydiff", "tabddpm")}
QUICK |= {
    name: {"iterations": 60, "hidden": 8, "layers": 1, "batch_size": 32, "learning_rate": 0.02}
    for name in ("timegan", "rtsgan")
}
OURS = [method for method in sm.methods() if not method.is_outside]
CASES = [
    (method.name, shape)
    for method in OURS
    for shape, kind in [("table", "table"), ("log", "series"), ("cycles", "series")]
    if kind in method.kinds
]
NAMES = [method.name for method in OURS]
SERIES_NAMES = [method.name for method in OURS if "series" in method.kinds]
every_case = pytest.mark.parametrize(("name", "shape"), CASES)


def make(name, **options):
    return sm.generator(name, **{"random_state": 0, **QUICK.get(name, {}), **options})


@functools.cache
def fitted(name, shape):
    real = getattr(samples, shape)()
    before = real.copy()
    model = make(name).fit(real)
    pd.testing.assert_frame_equal(real, before)
    return real, model


@every_case
@pytest.mark.parametrize("n", [0, 1, 7, None, 2500])
def test_rows_columns_and_values_are_the_inputs(name, shape, n):
    real, model = fitted(name, shape)
    fake = model.sample(n)
    assert len(fake) == (len(real) if n is None else n)
    pd.testing.assert_series_equal(fake.dtypes, real.dtypes)
    for column in real.columns.difference(["when", "cycle", "second", "email", "record_id"]):
        values = fake[column].dropna()
        if real[column].dtype.kind in "ifM":
            assert values.between(real[column].min(), real[column].max()).all(), column
        else:
            assert values.isin(real[column]).all(), column
        if real[column].dtype.kind == "f":
            assert values.equals(values.round(2)), column
        if n == 2500:
            assert fake[column].isna().mean() == pytest.approx(real[column].isna().mean(), abs=0.05), column


@every_case
def test_seeds(name, shape, set_threads):
    real, model = fitted(name, shape)
    set_threads(None if model.needs_torch else 1)
    pd.testing.assert_frame_equal(make(name).fit(real).sample(random_state=3), model.sample(random_state=3))
    assert not model.sample(900, random_state=3).equals(model.sample(900, random_state=4))
    assert not model.sample(900).equals(model.sample(900))


@every_case
def test_saving(name, shape, tmp_path):
    real, model = fitted(name, shape)
    path = tmp_path / "model.synth"
    if model.is_control or name == "svr":
        with pytest.raises(ValueError, match="holds real data"):
            model.save(path)
        assert not list(tmp_path.iterdir())
        return
    model.save(path)
    pd.testing.assert_frame_equal(sm.load(path).sample(1500, random_state=1), model.sample(1500, random_state=1))
    with zipfile.ZipFile(path) as archive:
        content = b"".join(archive.read(entry) for entry in archive.namelist())
    assert not any(secret.encode() in content for secret in real.get("email", []))


@pytest.mark.parametrize(("name", "shape"), [case for case in CASES if case[1] != "cycles"])
def test_identifiers_are_fresh(name, shape):
    real, model = fitted(name, shape)
    fake = model.sample()
    for column in ("email", "record_id"):
        assert fake[column].is_unique
        assert not fake[column].isin(real[column]).any()


@pytest.mark.parametrize("name", SERIES_NAMES)
def test_one_continuous_series_at_the_real_spacing(name):
    real, model = fitted(name, "log")
    stamps = model.sample(2000)["when"]
    assert stamps[0] == real["when"][0]
    assert (stamps.diff()[1:] == pd.Timedelta("10min")).all()
    windows = model.sample_windows(50, 24)
    assert windows.shape == (50, 24, 4)
    assert real["temperature"].min() < np.nanmean(windows[..., 0]) < real["temperature"].max()


@pytest.mark.parametrize("name", SERIES_NAMES)
def test_whole_new_entities(name):
    real, model = fitted(name, "cycles")
    fake = model.sample(entities=30)
    lengths, real_lengths = fake.groupby("cycle").size(), real.groupby("cycle").size()
    assert len(lengths) == 30
    assert lengths.between(real_lengths.min(), real_lengths.max()).all()
    assert list(lengths.index) == list(range(30))  # a key that only counts goes on counting
    assert (fake.groupby("cycle")["second"].diff().dropna() == 5).all()
    assert (fake.groupby("cycle")["cell"].nunique() == 1).all()


@pytest.mark.parametrize("name", SERIES_NAMES)
@pytest.mark.parametrize(
    "x", [[3.5], [1.0, 2.5], [1, 5, 2, 4, 3], np.full(40, 0.1), np.arange(60.0), [1, np.nan, np.nan, 4, 2, np.nan, 3.0]]
)
def test_short_constant_and_gappy_arrays(name, x):
    fake = make(name).fit(np.array(x), kind="series", min_subjects=1).sample(90)
    assert fake.shape == (90,)
    if name == "trees" and len(x) == 60:  # a trend goes on
        np.testing.assert_allclose(fake, np.arange(90))
        return
    assert np.nanmin(x) <= np.nanmin(fake) <= np.nanmax(fake) <= np.nanmax(x)


@pytest.mark.parametrize("name", SERIES_NAMES)
@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e9)])
def test_any_units(name, scale, offset):
    x = sm.kernels.simulate_arima(400, ar=[0.7], random_state=0)
    fake = (make(name).fit(x * scale + offset, min_subjects=1).sample(4000) - offset) / scale
    assert 0.5 < fake.std() / x.std() < 2


@pytest.mark.parametrize(
    ("name", "kind"), [(method.name, kind) for method in OURS for kind in method.kinds if kind != "database"]
)
@pytest.mark.parametrize("scale", [2.0**700, 2.0**-700])
def test_values_whose_squares_overflow_or_vanish(name, kind, scale):
    x = sm.kernels.simulate_arima(300, ar=[0.7], paths=2, random_state=0).T
    options = {"iterations": 5} if "iterations" in QUICK.get(name, {}) else {}
    plain, scaled = (make(name, **options).fit(x * unit, kind=kind).sample(900) / unit for unit in (1, scale))
    assert scaled.std(axis=0) == pytest.approx(plain.std(axis=0), rel=0.3)


@pytest.mark.parametrize("name", NAMES)
def test_the_time_limit_cuts_the_work(name, set_threads):
    real = pd.DataFrame(sm.kernels.simulate_arima(20_000, ar=[0.95], paths=6, random_state=0).T)
    make(name).fit(real[:50])  # imports are not under test
    set_threads(1)  # one thread's processor time does not depend on what else the machine does
    started = time.thread_time()
    model = sm.generator(name, time_limit=0.05).fit(real)
    assert time.thread_time() - started < 3  # without the limit, the slow methods take 10 to 100 times as long
    assert model.sample(10).notna().all(axis=None)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("real", [pd.DataFrame({"a": [1.5], "b": ["x"]}), pd.DataFrame({"id": list("pqrstu")})])
def test_data_with_nothing_to_learn(name, real):
    assert make(name).fit(real, min_subjects=1).sample(9).shape == (9, real.shape[1])


@pytest.mark.parametrize("name", NAMES)
def test_misuse_is_named(name):
    with pytest.raises(ValueError, match="not fitted"):
        make(name).sample(3)
    with pytest.raises(ValueError, match="no option 'colour'"):
        make(name, colour=1)
    with pytest.raises(ValueError, match="empty"):
        make(name).fit(pd.DataFrame({"a": []}))
    with pytest.raises(ValueError, match="'a' holds an infinite"):
        make(name).fit(pd.DataFrame({"a": [1, np.inf]}))
    model = make(name).fit(np.arange(40.0).reshape(20, 2))
    for arguments, message in [({"n": -1}, "n must"), ({"n": 10**12}, "limit"), ({"entities": 2}, "no entities")]:
        with pytest.raises(ValueError, match=message):
            model.sample(**arguments)
