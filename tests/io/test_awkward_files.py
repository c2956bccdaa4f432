"""One log and one table, saved in many ways: each reads as the clean file does, or is refused with its cause."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import synthmark as sm
from synthmark.io import limits
from synthmark.schema.inference import prepare

_rng = np.random.default_rng(0)
LOG = pd.DataFrame(
    {
        "when": pd.date_range("2024-10-10", periods=400, freq="h"),
        "temp": (20 + _rng.normal(0, 0.3, 400).cumsum()).round(2),
        "load": _rng.integers(900, 1100, 400),
        "site": _rng.choice(["Genève", "NA", "Lyon, FR"], 400),
        "zip": _rng.choice(["01067", "69001"], 400),
    }
)


def joined(*parts):
    return "\n".join(line for part in parts for line in part)


SAME = {
    "separators end the rows": lambda f, text, lines: joined(lines[:1], (line + "," for line in lines[1:])),
    "a separator ends the header": lambda f, text, lines: joined([lines[0] + ","], lines[1:]),
    "sep=": lambda f, text, lines: "sep=;\n" + f.to_csv(index=False, sep=";"),
    "units": lambda f, text, lines: joined(
        lines[:1], [",".join({"temp": "°C", "load": "kW"}.get(c, "") for c in f)], lines[1:]
    ),
    "the header again": lambda f, text, lines: joined(lines[:200], lines[:1], lines[200:]),
    "notes above": lambda f, text, lines: "Device,X1\nSerial,123\n\n" + text,
    "spaces before quotes": lambda f, text, lines: text.replace(',"', ', "'),
    "guarded zeros": lambda f, text, lines: text.replace("01067", '="01067"'),
    "units in cells": lambda f, text, lines: f.assign(temp=f["temp"].map("{} °C".format)).to_csv(index=False),
    "padding at the end": lambda f, text, lines: text + "\0\0\x1a",
}
REFUSED = {
    "cell.s., not": lambda f, text, lines: text[: text.rindex(",")],
    "two rows could be its header": lambda f, text, lines: ",".join("abcde"[: f.shape[1]]) + "\n" + text,
    "its header has": lambda f, text, lines: joined([lines[0].partition(",")[2]], lines[1:]),
    "same decimal mark": lambda f, text, lines: f.assign(
        temp=[f"{t}".replace(".", ",", i % 2) for i, t in enumerate(f["temp"])]
    ).to_csv(index=False),
    "quote|cell.s., not": lambda f, text, lines: text.replace("Genève", '"Genève', 1),
    "JSON": lambda f, text, lines: f.to_json(orient="records", lines=True, date_format="iso"),
}
both_shapes = pytest.mark.parametrize(
    "frame", [LOG, LOG.drop(columns="when").sample(frac=1, random_state=0, ignore_index=True)], ids=["log", "table"]
)


def read(tmp_path, text, encoding="utf-8", /, **options):
    (tmp_path / "a.csv").write_text(text, encoding)
    return sm.read(tmp_path / "a.csv", **options)


def saved(frame, way):
    return way(frame, text := frame.to_csv(index=False), text.splitlines())


@both_shapes
@pytest.mark.parametrize("way", SAME)
def test_the_same_as_the_clean_file(frame, way, tmp_path):
    pd.testing.assert_frame_equal(read(tmp_path, saved(frame, SAME[way])), read(tmp_path, frame.to_csv(index=False)))


@both_shapes
@pytest.mark.parametrize("cause", REFUSED)
def test_refused_with_the_cause(frame, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, saved(frame, REFUSED[cause]))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%S",
        "%a, %d %b %Y %H:%M:%S",
        "%a %b %d %H:%M:%S %Y",
        "%A, %B %d, %Y %I:%M %p",
        "%Y-%m-%d %H",
        "%Y-%m-%d_%H-%M-%S",
        "%Y-%m-%d %H:%M:%S,000",
        "%H:%M %d/%m/%Y",
        "%d/%b/%Y %H:%M",
    ],
)
def test_date_spellings(spelling, tmp_path):
    assert (
        read(tmp_path, LOG.to_csv(index=False, date_format=spelling).upper())["WHEN"].tolist() == LOG["when"].tolist()
    )


def test_an_unknown_spelling_is_not_taken_for_an_identifier(tmp_path):
    with pytest.raises(ValueError, match="'when' holds times in an unknown format"):
        read(tmp_path, LOG.to_csv(index=False, date_format="%d. Okt %Y %H:%M"))


def test_one_column_with_decimal_commas(tmp_path):
    assert read(tmp_path, "temp\n1,5\n20,25\n3\n").to_dict("list") == {"temp": [1.5, 20.25, 3]}


def test_an_open_quote_in_the_last_column_is_told_from_a_long_note(tmp_path):
    rows = "1,2,3,x\n" * 5
    assert len(read(tmp_path, f'a,b,c,d\n{rows}1,2,3,"Dear all,\none, two, three, four\nand so on\nBye"\n{rows}')) == 11
    with pytest.raises(ValueError, match="not closed"):
        read(tmp_path, f'a,b,c,d\n{rows}1,2,3,"oops\n{rows}')


def test_lined_up_columns_and_gzip(tmp_path):
    numbers = LOG[["temp", "load"]]
    pd.testing.assert_frame_equal(read(tmp_path, numbers.to_string(index=False)), numbers)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(numbers.to_csv(index=False).encode()))
    pd.testing.assert_frame_equal(sm.read(tmp_path / "a.csv.gz"), numbers)


@pytest.mark.parametrize("word", ["Genève", "São Paulo", "Åre", "Françoise €", "°C µg"])
def test_western_text_is_not_taken_for_another_code_page(word, tmp_path):
    with pytest.warns(UserWarning, match=f"Windows-1252.*'{word.split()[0]}' is wrong.*--encoding"):
        assert read(tmp_path, "a,b\n" + "12.5,x\n" * 40_000 + f"1,{word}\n", "cp1252")["b"].iloc[-1] == word


@pytest.mark.parametrize(("word", "encoding"), [("Москва", "cp1251"), ("北京市", "gbk"), ("Αθήνα", "cp1253")])
def test_other_code_pages_are_asked_about(word, encoding, tmp_path):
    with pytest.raises(ValueError, match="--encoding"):
        read(tmp_path, text := f"a,b\n1,{word}\n2,x\n", encoding)
    assert read(tmp_path, text, encoding, encoding=encoding)["b"][0] == word


def test_a_workbook_whose_first_sheet_is_not_the_data(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["notes"]}).to_excel(book, sheet_name="Read me", index=False)
        LOG.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
    with pytest.raises(ValueError, match="'Read me', 'Data' with sheet="):
        sm.read(tmp_path / "a.xlsx")
    assert sm.read(tmp_path / "a.xlsx", sheet="data").to_numpy().tolist() == LOG.to_numpy().tolist()


@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_that_a_clock_change_repeats_keeps_its_order(direction):
    local = pd.date_range("2024-10-26", periods=400, freq="10min", tz="Europe/Oslo").tz_localize(None)
    order = np.r_[:50, 51:56, 50, 56:400]  # and one message comes fifty minutes late
    frame = pd.DataFrame({"t": local, "x": np.arange(400.0)}).iloc[order][::direction]
    assert prepare(frame).values[:, 0].tolist() == list(range(400))


def test_times_of_day_keep_their_order_past_midnight():
    times = pd.date_range("2024-01-01 20:00", periods=2000, freq="min").strftime("%H:%M")
    assert prepare(pd.DataFrame({"t": times, "x": np.arange(2000.0)}), time="t").rows.tolist() == list(range(2000))


def test_limits_are_checked_before_the_work(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="limit is 2,000"):
        read(tmp_path, ("1," * 50_000 + "1\n") * 3)
    with pytest.raises(ValueError, match="limit of 500,000,000 cells"):
        sm.generator("trees").fit(np.broadcast_to(1.0, (10**9, 5)))
    with pytest.raises(ValueError, match="150,000 categories"):
        prepare(pd.DataFrame({"a": np.arange(150_000)}), roles={"a": "category"})
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10**6)
    monkeypatch.setattr(limits, "MAX_CELLS", 10**6)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6))
    pa.parquet.write_table(pa.table({"a": np.zeros(2 * 10**6)}), tmp_path / "a.parquet")
    for name in ("a.csv.gz", "a.parquet"):
        with pytest.raises(ValueError, match="limit"):
            sm.read(tmp_path / name)
