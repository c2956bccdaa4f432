import numpy as np
import openpyxl
import pandas as pd
import pytest

import synthmark as sm
from synthmark.io.files import replacing, write
from tests import samples

CLEAN = """day,café,zip,country,ok,n
2024-01-13,1234.5,01234,NA,true,1
2024-02-01,,00501,DE,false,2
2024-03-02,-0.25,99950,NA,true,3
"""
EXPECTED = pd.DataFrame(
    {
        "day": pd.to_datetime(["2024-01-13", "2024-02-01", "2024-03-02"]),
        "café": [1234.5, np.nan, -0.25],
        "zip": ["01234", "00501", "99950"],
        "country": ["NA", "DE", "NA"],
        "ok": [True, False, True],
        "n": [1, 2, 3],
    }
)


def dates(*spellings):
    return (
        CLEAN.replace("2024-01-13", spellings[0])
        .replace("2024-02-01", spellings[1])
        .replace("2024-03-02", spellings[2])
    )


def read_text(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "f.csv").write_bytes(text.encode(encoding))
    return sm.read(tmp_path / "f.csv", **options)


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1234,5", "1.234,5"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "titles": "Export of 2024\n\nSite: 4, hall B\n" + CLEAN,
    "a padded title": "Export,,,,,\n,,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("1\n", "1\n\n,,,,,\n  \n") + "\n\n",
    "dashes under the header": CLEAN.replace("n\n", "n\n-,-,-,-,-,-\n", 1),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "upper case": CLEAN.replace("true", "TRUE"),
    "a word for missing": CLEAN.replace(",,", ",N/A,"),
    "day first": dates("13.01.2024", "01.02.2024", "02.03.2024"),
    "month first": dates("1/13/24", "2/1/24", "3/2/24"),
    "month names": dates("13 Jan 2024", "01 Feb 2024", "02 Mar 2024"),
    "mixed times": dates("2024-01-13 00:00", "2024-02-01", "2024-03-02T00:00:00"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it(variant, tmp_path):
    pd.testing.assert_frame_equal(read_text(tmp_path, VARIANTS[variant]), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings(encoding, tmp_path):
    pd.testing.assert_frame_equal(read_text(tmp_path, CLEAN, encoding), EXPECTED)


@pytest.mark.parametrize("word", ["Luë Mömé-Daçgârü", "栋柑凑婚", "Veto 👨‍💻 ✅", "✗", "é", "°C →"])
def test_valid_utf8_is_never_taken_for_another_encoding(word, tmp_path):
    assert set(read_text(tmp_path, "n,mode\n" + f"1,{word}\n2,idle\n" * 30)["mode"]) == {word, "idle"}


@pytest.mark.parametrize(
    ("text", "message", "options", "first"),
    [
        (
            "d,x\n01/02/2024,1\n03/04/2024,2\n",
            "column 'd'.*day-first or month-first",
            {"dayfirst": True},
            pd.Timestamp("2024-02-01"),
        ),
        ("x;y\n1,234;1\n5,678;2\n", "column 'x'.*decimals or thousands", {"decimal": ","}, 1.234),
        (
            "x,y\n" + "".join(f"{i}.5,1\n" for i in range(30)) + "ERR,1\n",
            "column 'x'.*'ERR'",
            {"missing": ["ERR"]},
            0.5,
        ),
    ],
)
def test_what_could_be_read_two_ways_is_asked_about(text, message, options, first, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, **options).iloc[0, 0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "'a' more than once"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8\n", "row 4 has 2 cell"),
    ],
)
def test_broken_files(text, message, tmp_path):
    with pytest.raises(ValueError, match=f"cannot read .*{message}"):
        read_text(tmp_path, text)


def test_one_column_keeps_its_gaps_and_sentinels_can_be_declared(tmp_path):
    np.testing.assert_array_equal(
        read_text(tmp_path, "x\n1.5\n\n-200.0\n2\n", missing=[-200])["x"], [1.5, np.nan, np.nan, 2]
    )


@pytest.mark.filterwarnings("ignore:.*not Unicode")
def test_the_publishers_files(data_dir):
    air, brent, bike, cancer = (
        sm.read(data_dir / "as_saved" / name)
        for name in ("air_quality.csv", "brent_spot.csv", "seoul_bike.csv", "breast_cancer.data")
    )
    assert (air.shape, air["T"][0]) == ((2357, 15), 12.9)
    assert (brent.shape, brent["Day"].min()) == ((8195, 2), pd.Timestamp("1987-05-20"))
    assert (len(bike), bike["Date"][0], bike["Temperature(°C)"][0]) == (2400, pd.Timestamp("2017-12-01"), -5.2)
    assert (cancer.select_dtypes("number").shape, cancer.isna().sum().sum()) == ((699, 11), 16)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx"])
def test_what_is_written_reads_back(suffix, tmp_path):
    frame = samples.table(40)[["age", "income", "active", "visits", "email", "joined"]]
    write(frame, tmp_path / f"f{suffix}")
    back = sm.read(tmp_path / f"f{suffix}")
    pd.testing.assert_frame_equal(
        back.assign(joined=back["joined"].dt.tz_convert("Europe/Oslo")), frame, check_dtype=False
    )


@pytest.mark.parametrize("columns", [slice(None), slice(1, 2)])
def test_our_csv_is_pandas_csv(columns, tmp_path):
    frame = samples.table().assign(**{'a "b", c': 'x,"y"\nz', "span": pd.Timedelta("90s"), "small": np.float32(0.1)})
    write(frame.iloc[:, columns], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == frame.iloc[:, columns].to_csv(index=False)


def test_a_formula_stays_text_in_xlsx(tmp_path):
    write(pd.DataFrame({"=A1": ["=1+1"]}), tmp_path / "f.xlsx")
    assert [row[0].data_type for row in openpyxl.load_workbook(tmp_path / "f.xlsx").active] == ["s", "s"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail():
        with replacing(tmp_path / "f") as partial:
            partial.write_text("half")
            raise OSError("disk full")

    (tmp_path / "f").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
