"""Seeded properties: what is written reads back, and a damaged file is read or refused by name."""

import csv
import gzip
import warnings

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.io.files import write

ROUNDS = 12
_PIECES = [*"ab1é北,;|\t\"'=+-@ (\n", "=1+1", "@SUM(A1)", '="0"', "<r>", "</r>", "_x0041_", "NA", "1,5"]


def random_text(rng):
    """Never blank, and never one of the values that other types are written as."""
    return ("".join(rng.choice(_PIECES, rng.integers(4))) + "x" + "".join(rng.choice(_PIECES, rng.integers(4)))).strip()


def random_table(rng):
    n = int(rng.integers(3, 40))
    start = np.datetime64(f"{rng.integers(1700, 2200)}-01-01", "ns")
    unit = rng.choice(["D", "s", "ms", "ns"])
    steps = rng.integers(1, 10**4, n).astype(f"m8[{unit}]").astype("m8[ns]")
    columns = [
        rng.normal(size=n) * 10.0 ** rng.integers(-30, 15),
        rng.uniform(1, 900, n).round(3),
        pd.array(rng.integers(-(2**63), 2**63, n) >> rng.integers(64), "Int64"),
        pd.array(rng.random(n) < 0.5, "boolean"),
        start + steps,
        pd.DatetimeIndex(start + steps, tz="UTC"),
        steps * rng.choice([-1, 1]),
        [random_text(rng) for _ in range(n)],
    ]
    chosen = rng.permutation(len(columns))[: rng.integers(1, len(columns))]
    frame = pd.DataFrame({f"{random_text(rng)}{j}": columns[j] for j in chosen})
    frame = frame.mask((rng.random(frame.shape) < 0.1) & (np.arange(n) > 1)[:, None])
    return frame.assign(row=np.arange(n))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_a_random_table_reads_back(suffix, tmp_path):
    for seed in range(ROUNDS):
        frame = random_table(np.random.default_rng(seed))
        write(frame, tmp_path / f"t{suffix}")
        back = sm.read(tmp_path / f"t{suffix}")
        assert list(back) == list(frame), seed
        for name in frame:
            assert back[name].dropna().to_dict() == frame[name].dropna().to_dict(), (seed, name)


def test_no_written_cell_starts_a_formula_and_raw_cells_are_unchanged(tmp_path):
    formulas = ["=1+1", " =A1", "@SUM(A1)", "+A1", "-2+3", "+cmd|' /C calc'!A0", '="01"', '=HYPERLINK("a")\nb']
    labels = ["A+", "-", "+44 20", "@home", "'tis", "+/-", "-5", "="]
    frame = pd.DataFrame({"=name": [*formulas, *labels, "'=1+1"], "n": 1})

    def written(**how):
        write(frame, tmp_path / "t.csv", **how)
        with open(tmp_path / "t.csv", newline="") as file:
            return [row[0] for row in csv.reader(file)]

    assert written(raw=True) == ["=name", *frame["=name"]]
    assert written() == ["'=name", *(f"'{cell}" for cell in formulas), *labels, "''=1+1"]
    assert sm.read(tmp_path / "t.csv")["=name"].tolist() == frame["=name"].str.strip().tolist()


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at = int(rng.integers(len(content)))
        content[at : at + rng.integers(3)] = rng.choice([b"", b'"', b",", b";", b"\n", b"9", b"-", b":", rng.bytes(1)])
    return bytes(content[: len(content) if rng.random() < 0.8 else rng.integers(len(content))])


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.xlsx", "t.parquet", "t.synth"])
def test_a_damaged_file_is_read_or_refused_by_name(name, tmp_path):
    """`read` turns any error into a ValueError, so its cause shows whether a parser of ours broke."""
    path, refused = tmp_path / name, 0
    for seed in range(ROUNDS):
        rng = np.random.default_rng(seed)
        frame = random_table(rng)
        if name == "t.synth":
            sm.generator("trees", random_state=0).fit(frame[["row"]]).save(path)
        elif name == "t.csv.gz":
            path.write_bytes(gzip.compress(frame.to_csv().encode()))
        else:
            write(frame, path)
        whole = path.read_bytes()
        for _ in range(5):
            path.write_bytes(damaged(whole, rng))
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*not Unicode")
                    (sm.load if name == "t.synth" else sm.read)(path)
                continue
            except ValueError as error:
                message, cause = str(error), error.__cause__
            refused += 1
            assert name in message
            assert name != "t.csv" or type(cause) is ValueError, (seed, message)
    assert refused >= ROUNDS
