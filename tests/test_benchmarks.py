import inspect
import json
import re
import tomllib
from pathlib import Path

import pytest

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
    assert {f"{method.name}, {kind}" for kind in method.kinds} <= set(generators.Methods.params[0])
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
