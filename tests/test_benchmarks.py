import inspect
import json
import re
import subprocess
import tomllib
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

import pytest
from asv.environment import get_env_name
from asv.results import get_filename

import synthmark as sm
from bench import track
from bench.asv import generators
from synthmark import kernels

ROOT = Path(__file__).parents[1]
KERNELS = [name for name in kernels.__all__ if inspect.isfunction(getattr(kernels, name)) and "threads" not in name]


@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_is_tracked(name):
    source = (ROOT / "bench" / "asv" / "kernels.py").read_text()
    assert f"k.{name}(" in source or f'"{name}"' in source


@pytest.mark.parametrize("method", sm.methods(), ids=lambda method: method.name)
def test_every_method_is_tracked_and_networks_on_fixed_steps(method):
    assert {f"{method.name}, {kind}" for kind in method.kinds if kind != "database"} <= set(
        generators.Methods.params[0]
    )
    assert not method.needs_torch or {"epochs", "iterations"} & set(generators.OPTIONS[method.name])


def test_asvs_environment_has_every_dependency():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    matrix = json.loads((ROOT / "asv.conf.json").read_text())["matrix"]["req"]
    assert {re.match(r"[\w-]+", name)[0] for name in needed} <= set(matrix)


def test_regressions_are_read_from_asvs_table():
    table = """
| Change   | Before [aaaa] | After [bbbb] | Ratio | Benchmark (Parameter) |
|----------|---------------|--------------|-------|-----------------------|
| +        | 1±0ms         | 2±0ms        | 2.00  | slower('a, b', 1)     |
| -        | 2±0ms         | 1±0ms        | 0.50  | quicker               |
|          | 1±0ms         | 2±1ms        | ~2.00 | noisy                 |
| !        | 1±0ms         | failed       | n/a   | broken                |
|          | failed        | failed       | n/a   | still.broken          |
| *        | failed        | 1±0ms        | n/a   | new                   |
"""
    assert track.regressions(table) == ["slower('a, b', 1)", "broken", "still.broken"]


@pytest.fixture
def asv_calls(monkeypatch):
    """Stands in for asv. Its `table` is what `asv compare` prints."""
    calls = Namespace(made=[], table="")

    def asv(*arguments, **_):
        calls.made.append(arguments)
        return subprocess.CompletedProcess(arguments, 0, calls.table)

    monkeypatch.setattr(track, "asv", asv)
    monkeypatch.setattr(track, "git", lambda *arguments: arguments[-1])
    return calls


@pytest.mark.parametrize("is_hashed", [True, False])
def test_the_history_goes_on_from_the_last_result(is_hashed, asv_calls, tmp_path, monkeypatch):
    def commits_measured():
        with pytest.raises(SystemExit):
            track.history(Namespace(machine="ci", range="", only=""), None)
        return asv_calls.made[-2][1]

    monkeypatch.setattr(track, "ROOT", tmp_path)
    results = tmp_path / ".asv" / "results"
    (results / "ci").mkdir(parents=True)
    (results / "ci" / "machine.json").touch()
    assert commits_measured() == "main^!"

    matrix = json.loads((ROOT / "asv.conf.json").read_text())["matrix"]["req"]
    packages = {name: versions[0] for name, versions in matrix.items()} if is_hashed else {"numpy": ""}
    name = get_filename("ci", "0123456789abcdef", get_env_name("virtualenv", "3.11", packages, {}))
    assert ("virtualenv" not in name) == is_hashed
    (results / name).touch()
    assert commits_measured() == "NEW"


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        ("|   | n/a    | n/a    | n/a  |", "Nothing was compared"),
        ("|   | n/a    | 1±0ms  | n/a  |", "Nothing was compared"),
        ("|   | 1±0ms  | n/a    | n/a  |", "Nothing was compared"),
        ("| * | failed | 1±0ms  | n/a  |", "Nothing was compared"),
        ("| x | 1±0ms  | 2±0ms  | 2.00 |", "Nothing was compared"),
        ("| ! | 1±0ms  | failed | n/a  |", "Worse in every measurement"),
        ("| + | 1±0ms  | 2±0ms  | 2.00 |", "Worse in every measurement"),
        ("|   | 1±0ms  | 1±0ms  | 1.00 |", None),
    ],
)
def test_only_a_measured_comparison_can_find_no_regression(row, outcome, asv_calls, tmp_path, capsys):
    asv_calls.table = f"""
| Change | Before [aaaa] | After [bbbb] | Ratio | Benchmark (Parameter) |
|--------|---------------|--------------|-------|-----------------------|
|        | n/a           | n/a          | n/a   | filtered.out          |
{row} time_it |
"""
    arguments = Namespace(head="b", base="a", only="", machine="ci", factor="1.1")
    with pytest.raises(SystemExit, match=outcome) if outcome else nullcontext():
        track.compare(arguments, tmp_path)
    assert ("No regression" in capsys.readouterr().out) == (outcome is None)
