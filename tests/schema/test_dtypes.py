"""Every dtype comes back as it went in, and no number or time becomes an identifier."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import synthmark as sm
from synthmark.io.files import write
from synthmark.schema.columns import describe
from synthmark.schema.inference import prepare

N = 120
_rng = np.random.default_rng(0)
WHOLE = _rng.permutation(10 * N)[:N]
LABELS = _rng.choice(["a", "b", "c"], N)
TIMES = pd.Timestamp("2024-01-01") + pd.to_timedelta(WHOLE * 433, "min")
SPANS = pd.to_timedelta(WHOLE * 7, "min")
CENTS = [Decimal(int(i)).scaleb(-2) for i in WHOLE]
LONG_CODES = [1234567890123456789, 1234567890123456701, 987654321987654321]


def arrow(values, kind):
    return pd.array(pa.array(values).cast(kind), pd.ArrowDtype(kind))


def objects(values):
    return pd.Series(list(values), dtype=object)


COLUMNS = {
    "fixed offset": TIMES.tz_localize(datetime.timezone(-datetime.timedelta(hours=3, minutes=30))),
    "dateutil zone": TIMES.tz_localize("UTC").tz_convert("dateutil/Europe/Oslo"),
    "dateutil utc": TIMES.tz_localize("dateutil/UTC"),
    "arrow date": arrow(TIMES.date, pa.date32()),
    "arrow time": arrow(TIMES.time, pa.time32("s")),
    "arrow timestamp": arrow(TIMES, pa.timestamp("ms", "+01:00")),
    "arrow duration": arrow(SPANS, pa.duration("s")),
    "arrow decimal": arrow(CENTS, pa.decimal128(9, 2)),
    "arrow long decimal": arrow([Decimal(10**25 + int(i)) for i in WHOLE], pa.decimal128(38, 0)),
    "arrow dictionary": arrow(LABELS, pa.dictionary(pa.int32(), pa.string())),
    "arrow string": arrow(LABELS, pa.string()),
    "arrow long integer": arrow(WHOLE + 2**60, pa.int64()),
    "days": TIMES.to_period("D"),
    "quarters": TIMES.to_period("Q-MAR"),
    "sparse floats": pd.arrays.SparseArray(WHOLE % 3 * 0.5, fill_value=0.0),
    "sparse truth": pd.arrays.SparseArray(WHOLE % 3 == 0),
    "decimals": objects(CENTS),
    "dates": objects(TIMES.date),
    "times": objects(TIMES.time),
    "spans": objects(SPANS.to_pytimedelta()),
    "integers": objects(WHOLE.tolist()),
    "long measure": pd.array(WHOLE + 2**60, "Int64"),
    "long negative": pd.array(WHOLE + -(2**63), "Int64"),
    "long unsigned": pd.array([2**64 - 1 - int(i) ** 3 for i in WHOLE], "UInt64"),  # evenly spread, they are keys
    "long codes": pd.array(_rng.choice(LONG_CODES, N), "Int64"),
    "text clock": TIMES.strftime("%H:%M"),
    "text clock with halves": TIMES.strftime("%I:%M:%S %p"),
    "text spans": [str(span) for span in SPANS],
    "text quarters": [f"{1900 + i // 10} Q{i % 4 + 1}" for i in WHOLE],
    "text short years": [f"01-Jan-{(40 + i // 20) % 100:02}" for i in WHOLE],
}
OPEN_ENDS = {
    "text": objects(TIMES.strftime("%d/%m/%Y")).mask(WHOLE < 400, "31/12/9999"),
    "dates": objects(TIMES.date).mask(WHOLE < 400, datetime.date.max),
    "timestamps": pd.Series(TIMES.as_unit("s")).mask(WHOLE < 400, pd.Timestamp("9999-12-31")),
    "all open": pd.Series(np.full(N, np.datetime64("9999-12-31", "s"))),
}


def table(values):
    return pd.DataFrame({"x": np.random.default_rng(1).normal(size=N).round(2), "v": values})


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", COLUMNS)
def test_encoding_changes_no_value(kind, gaps):
    values = pd.Series(COLUMNS[kind])
    if gaps and "sparse" not in kind:
        values = pd.Series(
            values.array.take(np.where(WHOLE < 100, -1, np.arange(N)), allow_fill=True), dtype=values.dtype
        )
    column = prepare(values.to_frame(), "table", min_subjects=1).schema.columns[0]
    back = column.decode(column.encode(values))
    assert back.dtype == values.dtype
    assert back.isna().tolist() == values.isna().tolist()
    if values.dtype.kind == "M":
        assert (back == values).sum() == values.count()
    else:
        assert list(map(str, back.dropna())) == list(map(str, values.dropna()))


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_saved_model_gives_the_dtype_back(kind, tmp_path):
    real = table(COLUMNS[kind])
    sm.generator("trees", random_state=0).fit(real).save(tmp_path / "m.synth")
    fake = sm.load(tmp_path / "m.synth").sample(random_state=0)
    assert fake["v"].dtype == real["v"].dtype
    assert fake["v"].notna().all() and fake["v"].nunique() > 1
    assert fake["v"].dtype.kind == "M" or not any("synthetic" in str(value) for value in fake["v"])
    for suffix in (".csv", ".xlsx", ".parquet"):
        write(fake, tmp_path / f"o{suffix}")
        assert sm.read(tmp_path / f"o{suffix}")["v"].nunique() == fake["v"].nunique()


@pytest.mark.parametrize("kind", OPEN_ENDS)
def test_no_end_yet_stays_so(kind):
    values = OPEN_ENDS[kind]
    column = describe(values)
    assert column.decode(column.encode(values)).tolist() == values.tolist()
    with pytest.raises(ValueError, match=r"both missing dates and .*9999"):
        describe(values.mask(WHOLE[0] == WHOLE))


@pytest.mark.parametrize("method", ["trees", "arima", "phase"])
def test_long_integers_keep_their_digits(method):
    real = pd.DataFrame({"meter": 2**60 + WHOLE.cumsum() % 1000, "stamp": 1_700_000_000_000_000_001 + np.arange(N) * 3})
    fake = sm.generator(method, random_state=0).fit(real, time="stamp").sample(random_state=0)
    assert set(np.diff(fake["stamp"])) == {3}
    assert fake["meter"].between(real["meter"].min(), real["meter"].max()).all()
    assert fake["meter"].nunique() > 20  # float64 has four values in this range


def test_long_codes_are_labels_and_a_base_is_round():
    assert set(prepare(pd.Series(COLUMNS["long codes"])).schema.columns[0].categories) == set(LONG_CODES)
    assert describe(pd.Series(WHOLE + 2**60)).base == 1_152_921_504_607_000_000


def test_measurements_held_as_text_are_refused():
    with pytest.raises(ValueError, match="'v' holds numbers as text"):
        describe(pd.Series([f"({i / 100})" for i in WHOLE], name="v"))


def test_tuple_names_survive_a_saved_model(tmp_path):
    real = pd.DataFrame({("log", "at"): pd.date_range("2024", periods=N), ("log", "x"): WHOLE.cumsum() % 700 * 0.5})
    model = sm.generator("trees", random_state=0).fit(real)
    model.save(tmp_path / "m.synth")
    fake = sm.load(tmp_path / "m.synth").sample(random_state=0)
    pd.testing.assert_frame_equal(fake, model.sample(random_state=0))
    pd.testing.assert_index_equal(fake.columns, real.columns)
