import datetime
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import synthmark as sm
from synthmark.io import model_file
from synthmark.schema import gaps
from synthmark.schema.inference import prepare
from synthmark.schema.layout import Layout
from tests import samples


def through_a_saved_model(real, tmp_path, n=None, **layout):
    sm.generator("arima", random_state=0).fit(real, **layout).save(tmp_path / "m.synth")
    return sm.load(tmp_path / "m.synth").sample(n, random_state=0)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("abalone.csv", Layout("table", None, [])),
        ("adult.parquet", Layout("table", None, [])),
        ("dispatch_montgomery.parquet", Layout("table", None, [])),
        ("fire_toronto.parquet", Layout("table", None, [])),
        ("driving_events.csv", Layout("series", None, [])),
        ("seoul_bike.parquet", Layout("series", "Date", [])),
        ("battery_nasa_b0025_28.parquet", Layout("series", "Time", ["cell", "discharge"])),
        ("eeg_alcoholism.parquet", Layout("series", "time", ["subject", "trial"])),
    ],
)
def test_layouts_of_real_files(data_dir, name, layout):
    assert prepare(sm.read(data_dir / name)).schema.layout == layout


def test_interleaved_sensors_are_entities_and_newest_first_is_the_same_series():
    long = pd.DataFrame(
        {"at": pd.date_range("2024", periods=50, freq="h").repeat(2), "probe": ["a", "b"] * 50, "x": np.arange(100.0)}
    )
    assert prepare(long).schema.layout == Layout("series", "at", ["probe"])
    np.testing.assert_array_equal(prepare(samples.log()[::-1]).values[:, :2], prepare(samples.log()).values[:, :2])


@pytest.mark.parametrize(
    ("step", "zone"),
    [("250ms", None), ("D", "America/New_York"), ("B", None), ("W", None), ("MS", "Europe/Oslo"), ("QE", None)],
)
def test_timestamps_go_on_by_the_calendar(step, zone, tmp_path, rng):
    stamps = pd.date_range("2021-01-04", periods=400, freq=step, tz=zone, name="at")
    fake = through_a_saved_model(pd.Series(rng.normal(size=60), stamps[:60], name="x"), tmp_path, 400)
    pd.testing.assert_index_equal(fake.index, stamps)
    assert fake.name == "x"


def test_an_hour_column_beside_a_date_keeps_counting(tmp_path, rng):
    stamps = pd.date_range("2024-01-13 18:00", periods=300, freq="h")
    both = pd.DataFrame({"date": stamps.strftime("%d/%m/%Y"), "hour": stamps.hour, "x": rng.normal(size=300).cumsum()})
    pd.testing.assert_frame_equal(
        through_a_saved_model(both[:100], tmp_path, 300)[["date", "hour"]], both[["date", "hour"]]
    )


@pytest.mark.parametrize(
    "values",
    [
        np.float32([0.1, 0.25, 7.5]),
        np.uint8([0, 200, 255]),
        np.int64([-(2**62), 0, 2**63 - 1]),
        pd.array([1.5, None, 2], "Float64"),
        pd.array([True, None, False], "boolean"),
        pd.array(["a", None, "b"], "string[pyarrow]"),
        pd.array([1, None, 3], "int32[pyarrow]"),
        pd.Categorical([3, 1, None], [3, 2, 1], ordered=True),
        pd.to_timedelta([1, None, 90], "s"),
        pd.to_datetime(["2020-01-01", None, "2020-03-01"]).as_unit("s"),
        np.array([datetime.date(2020, 1, 1), None, datetime.date(2021, 5, 6)]),
        np.array([1, "a", None], object),
    ],
    ids=lambda values: str(values.dtype),
)
def test_dtypes_survive(values, tmp_path):
    real = pd.DataFrame({"t": np.arange(30), 7: values.take(np.arange(30) % 3)})
    fake = through_a_saved_model(real, tmp_path, time="t")
    pd.testing.assert_series_equal(fake.dtypes, real.dtypes)
    assert fake[7].isna().sum() == real[7].isna().sum()


def test_sparse_free_text_and_entities_own_names_never_come_out(tmp_path):
    real = samples.cycles().assign(owner=lambda f: "Owner " + f["cycle"].astype(str))
    real["remark"] = [f"call 555-{i}" if i % 9 == 0 else "none" for i in range(len(real))]
    fake = through_a_saved_model(real, tmp_path)
    assert not fake[["owner", "remark"]].isin([*real["owner"], *real["remark"]]).any(axis=None)
    assert (fake.groupby("cycle")["owner"].nunique() == 1).all()
    with zipfile.ZipFile(tmp_path / "m.synth") as archive:
        assert not re.search(rb"Owner|555-", archive.read("model.json"))


def test_roles_override_the_guess():
    frame = samples.table().assign(zone=lambda f: f["age"] // 10)
    columns = prepare(frame, roles={"ZONE": "category", "city": "identifier"}).schema.columns
    assert [c.name for c in columns if c.role == "identifier"] == ["city", "email", "record_id"]
    assert columns[-1].role == "category"


@given(st.lists(st.integers(-1, 3), min_size=1, max_size=60), st.integers(1, 200))
def test_spells_keep_each_states_share(states, n):
    drawn = gaps.draw_spells(gaps.count_spells(np.array(states)), n, np.random.default_rng(0))
    assert len(drawn) == n
    assert all(abs(np.sum(drawn == s) - states.count(s) * n / len(states)) <= 1 for s in range(-1, 4))


def test_model_files_that_cannot_be_trusted(tmp_path, monkeypatch):
    path, model = tmp_path / "m.synth", sm.generator("ses").fit(samples.log())
    model.save(path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ValueError, match="not a whole synthmark model"):
        sm.load(path)
    with zipfile.ZipFile(path, "w") as archive, archive.open("0.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("model.json", '{"$array": 0}')
    with pytest.raises(ValueError, match="allow_pickle=False"):
        sm.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "VERSION", 99)
        model.save(path)
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        sm.load(path)


def test_an_index_of_periods_is_the_clock(tmp_path, rng):
    months = pd.period_range("2020-01", periods=90, freq="M", name="month")
    fake = through_a_saved_model(pd.Series(rng.normal(size=60), months[:60], name="x"), tmp_path, 90)
    pd.testing.assert_index_equal(fake.index, months)
