"""Cells as databases, accountants and workbooks hold them: each gives the right value, or is refused by name."""

import datetime
import errno
import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import synthmark as sm
from synthmark.io.files import read_like, write
from synthmark.schema.columns import describe

NUMBERS = pd.DataFrame(np.random.default_rng(0).normal(20, 5, (40, 3)).round(2), columns=["T, C", "P, kW", "Q, l"])
MANY = [f"{i}.25" for i in range(30)]


def read(tmp_path, text, name="a.csv", **options):
    (tmp_path / name).write_text(text, "utf-8")
    return sm.read(tmp_path / name, **options)


def read_column(tmp_path, cells, **options):
    return read(tmp_path, pd.DataFrame({"n": 1, "v": cells}).to_csv(index=False), **options)["v"]


def stamps(*texts):
    return [pd.Timestamp(text) for text in texts]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("separator", ";\t|")
@pytest.mark.parametrize("width", [2, 3])
def test_commas_in_names_and_numbers_are_not_separators(width, separator, decimal, header, tmp_path):
    real = NUMBERS.iloc[:, :width]
    frame = read(tmp_path, real.to_csv(sep=separator, decimal=decimal, header=header, index=False))
    assert frame.to_numpy().tolist() == real.to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("n,tags\n" + "1,a;b;c;d\n" * 9, ["n", "tags"]),
        ("Name, first;Town, land\n" + "Lee, Ann;Oslo, NO\n" * 9, ["Name, first", "Town, land"]),
        ("Log, hall B\nx;y\n" + "1;2,5\n" * 9, ["x", "y"]),
    ],
)
def test_lists_prose_and_titles_do_not_choose_the_separator(text, names, tmp_path):
    assert list(read(tmp_path, text)) == names


@pytest.mark.parametrize(
    "form", ["00:14:22:01:23:{:02}", "10.0.0.{}:22", "INV-MAR-00{}", "Called at 10:{:02}", "E{}.9"]
)
def test_codes_and_notes_stay_text(form, tmp_path):
    cells = [form.format(i) for i in range(40)]
    assert read_column(tmp_path, cells).tolist() == cells


def test_labels_that_look_like_times_or_numbers_stay_text(tmp_path):
    months = [f"Sep-{i:02}" for i in range(30)]
    engines = [f"{i / 10} {kind}" for i in range(10, 25) for kind in ("TDI", "TSI")]
    for labels in (months, engines):
        assert read_column(tmp_path, labels * 9).tolist() == labels * 9


def test_the_separator_can_be_named(tmp_path):
    assert list(read(tmp_path, "a,b~c\n1,5~2\n", separator="~")) == ["a,b", "c"]
    assert list(read(tmp_path, "a,b\tc,d\nx,y\tz,w\n", "a.tsv")) == ["a,b", "c,d"]
    with pytest.raises(ValueError, match="one ASCII character"):
        read(tmp_path, "a::b\n1::2\n", separator="::")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["(12.50)", "3.10-", "$1,200.00", "($4.00)", "-$5.5"], [-12.5, -3.1, 1200, -4, -5.5]),
        ([f"{i}kg" for i in range(30)], list(range(30))),
        (["11SEP2022:12:27:02", "12SEP2022:00:00:00"], stamps("2022-09-11 12:27:02", "2022-09-12")),
        (["USD 1.50", "USD -2.25"], [1.5, -2.25]),
        (["12,34,567.5", "1.5"], [1234567.5, 1.5]),
        (["18446744073709551615", "1"], [2**64 - 1, 1]),
        (["2024-01-01 10:00:00.5+00", "2024-01-01 10:00:00-03"], stamps("2024-01-01 10:00:00.5Z", "2024-01-01 13:00Z")),
        (["2024-01-01 10:00 CET", "2024-07-01 10:00 CEST"], stamps("2024-01-01 09:00Z", "2024-07-01 08:00Z")),
        (["2024-01-01 10:00:00 +0100", "2024-01-02 10:00:00 UTC"], stamps("2024-01-01 09:00Z", "2024-01-02 10:00Z")),
        (["1981 Q1", "1981 Q4"], stamps("1981-01", "1981-10")),
        (["Q2-2020", "Q3-2020"], stamps("2020-04", "2020-07")),
        (["1939 Jan", "1939 May"], stamps("1939-01", "1939-05")),
        (["March 2020", "May 2020"], stamps("2020-03", "2020-05")),
        (["01-Jan-50", "02-Feb-04"], stamps("1950-01-01", "2004-02-02")),
        ([f"01-Jan-{y % 100:02}" for y in range(1920, 2006)], stamps(*map(str, range(1920, 2006)))),
        ([f"01-Jan-{y % 100:02}" for y in range(2015, 2045)], stamps(*map(str, range(2015, 2045)))),
        (["2020-01-31", "9999-12-31"], stamps("2020-01-31", "9999-12-31")),
        (["31/12/9999", "01/02/2020"], stamps("9999-12-31", "2020-02-01")),
        (
            ["26:15:00", "0:00:30", "1 day, 2:00:00", "-1 day, 23:00:00"],
            list(pd.to_timedelta([94500, 30, 93600, -3600], "s")),
        ),
        (["PT1H30M", "P1DT5S", "2h 5m"], list(pd.to_timedelta([5400, 86405, 7500], "s"))),
        (["<18", "18-65", ">65"], ["<18", "18-65", ">65"]),
        (["09:30", "23:59"], ["09:30", "23:59"]),
    ],
)
def test_values(cells, expected, tmp_path):
    assert read_column(tmp_path, cells).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([*MANY, *(f"<0.{i}" for i in range(9))], "holds numbers, but also '<0.0'"),
        ([f"{text}{'kg' if i % 2 else 'g'}" for i, text in enumerate(MANY)], "holds numbers, but also"),
        ([f"{1500 + i}-01-01" for i in range(300)], "'v' has dates outside the years 1678 to 2261"),
        (["2020-01-01", "0001-01-01"], "'v' has dates outside the years"),
        ([f"2024-01-01 10:{i:02} IST" for i in range(30)], "unknown format"),
        ([f"2024-W{i:02}" for i in range(1, 30)], "unknown format"),
        ([f"Sun Sep {i} 12:27:02 CET 2022" for i in range(1, 30)], "unknown format"),
        ([f"12:{i:02}:00+00" for i in range(30)], "unknown format"),
        ([*(f"{i // 60}:{i % 60:02}" for i in range(101)), "9.12"], "'9.12' is not one"),
        ([f"{text}*" for text in MANY], "holds numbers, but also"),
        ([*MANY, "Total:"], "is a total"),
        ([*MANY, "442.5"], "last row is a total of column 'v'"),
    ],
)
def test_refusals(cells, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        describe(read_column(tmp_path, cells))  # pandas 3 can hold old dates, but a model cannot


@pytest.mark.parametrize("row", [0, 5, 8, 9])
@pytest.mark.parametrize("end", ["", "\n"])
def test_an_open_quote_in_any_row(row, end, tmp_path):
    lines = [f"{i}.5,{chr(34) * (i == row)}ab" for i in range(10)]
    with pytest.raises(ValueError, match="quote"):
        read(tmp_path, "\n".join(["x,y", *lines]) + end)


def test_points_among_semicolons_could_be_thousands(tmp_path):
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(tmp_path, text := "x;y\n1.234;1\n5.678;2\n")
    assert read(tmp_path, text, decimal=",")["x"].tolist() == [1234, 5678]


def test_workbook_cells_keep_their_types(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["hidden"] * 30)
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet("Data")
    sheet.append(["true", "typed", "mixed", "span"])
    sheet.append([1.001, "0,5", 2.125, datetime.timedelta(hours=30)])
    sheet.append(["#DIV/0!", "1,500", "3,25", datetime.timedelta(hours=1)])
    book.save(tmp_path / "a.xlsx")
    expected = {"true": [1.001, np.nan], "typed": [0.5, 1.5], "mixed": [2.125, 3.25]}
    expected["span"] = pd.to_timedelta([30, 1], "h")
    pd.testing.assert_frame_equal(sm.read(tmp_path / "a.xlsx"), pd.DataFrame(expected))


def test_xlsx_holds_dates_and_numbers_as_such_where_it_can(tmp_path):
    frame = pd.DataFrame({"new": stamps("2024-02-29"), "old": stamps("1880"), "short": 10**15 - 1, "long": 10**15 + 1})
    write(frame, tmp_path / "a.xlsx")
    cells = [cell.value for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]]
    assert cells == [datetime.datetime(2024, 2, 29), "1880-01-01", 10**15 - 1, "1000000000000001"]
    with pytest.raises(ValueError, match="32,767 characters"):
        write(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "a.xlsx")


def test_names_in_capitals_and_with_colons(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "A.CSV.GZ").write_bytes(gzip.compress(NUMBERS.to_csv(index=False).encode()))
    write(NUMBERS, "log-10:30.parquet")
    for name in ("A.CSV.GZ", "log-10:30.parquet"):
        pd.testing.assert_frame_equal(sm.read(name), NUMBERS)


def test_long_integers_with_a_gap_in_parquet(tmp_path):
    pa.parquet.write_table(pa.table({"a": [2**60 + 1, None]}), tmp_path / "a.parquet")
    assert sm.read(tmp_path / "a.parquet")["a"].tolist() == [2**60 + 1, pd.NA]


def test_a_file_beside_the_real_one_may_be_saved_like_it_or_by_us(tmp_path):
    real = pd.DataFrame({"town": ["Łódź", "Kraków"], "x": [1.234, 5.678]})
    options = {"encoding": "cp1250", "decimal": ",", "separator": ";", "sheet": "Data"}
    real.to_csv(tmp_path / "held.csv", sep=";", decimal=",", encoding="cp1250", index=False)
    write(real, tmp_path / "ours.csv")
    write(real, tmp_path / "ours.xlsx")
    for name in ("held.csv", "ours.csv", "ours.xlsx"):
        pd.testing.assert_frame_equal(read_like(real, tmp_path / name, **options), real)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
def test_a_full_disk_leaves_the_old_files_and_names_them(tmp_path):
    names = ["a.csv", "a.parquet", "a.xlsx"]
    for name in names:
        (tmp_path / name).write_text("old")
    script = f"""
import resource, numpy, pandas
from synthmark.io.files import write
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
for name in {names}:
    try:
        write(pandas.DataFrame(numpy.random.default_rng(0).random((2000, 2))), name)
    except OSError as error:
        print(error.errno, error.filename)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == ([f"{errno.EFBIG} {name}" for name in names], "")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 3
