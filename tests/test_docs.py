"""The examples in the docs run, and the table for people moving from other libraries is true."""

import re
import runpy
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
import pmdarima_rs
import prdc
import pytest
import ruptures
from scipy import signal
from scipy.spatial import KDTree
from sklearn.metrics import silhouette_score
from statsmodels.tsa import api as tsa
from typer.testing import CliRunner

from synthmark import kernels as k
from synthmark.cli import app
from tests import samples

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
MOVES = re.findall(r"^\| ([^|]+) \| `(.+)` \| `(k\..+)` \|$", PAGES["kernels.md"], re.MULTILINE)


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if "```python" in text or "tutorial" in name])
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.log().to_csv("log.csv", index=False)
    samples.table().to_csv("people.csv", index=False)
    samples.calls(1500).to_csv("calls.csv", index=False)
    Path("stations.csv").write_text("x,y,pump\n0,0,3\n")
    Path("rules.csv").write_text("type,pump\n*,1\n")
    samples.cycles().to_parquet("cycles.parquet")
    for line in re.findall(
        r"^synthmark ((?:example|inspect|generate|evaluate|dispatch) .*)", PAGES[page], re.MULTILINE
    ):
        assert CliRunner().invoke(app, shlex.split(line, comments=True)).exit_code == 0, line
    for code in re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL):
        exec(code, {})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("library", "theirs", "ours"), MOVES)
def test_moving_from_other_libraries(library, theirs, ours, rng):
    a, b = rng.normal(size=(2, 200, 3))
    names = {"x": k.simulate_arima(300, ar=[0.6], d=1, random_state=0), "a": a, "b": b, "labels": a[:, 0] > 0, "k": k}
    names["X"] = rng.normal(size=(300, 2))
    names |= {"pmdarima": pmdarima_rs, "prdc": prdc, "ruptures": ruptures, "signal": signal, "tsa": tsa}
    names |= {tool.__name__: tool for tool in (KDTree, silhouette_score)}
    if "statsforecast" in library:
        names |= vars(import_module("statsforecast.models"))
    np.testing.assert_allclose(eval(ours, names), eval(theirs, names), rtol=1e-3)


def test_the_reference_is_up_to_date():
    page = runpy.run_path(ROOT / "docs" / "make_reference.py")["page"]()
    assert PAGES["reference.md"] == page, "run: python docs/make_reference.py"


def test_every_row_of_that_table_is_run():
    assert len(MOVES) == PAGES["kernels.md"].split("## Moving")[1].count("\n| ") - 1
