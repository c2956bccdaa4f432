"""Everything public explains its parameters, and every example in a docstring runs."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synthmark as sm

# As in NumPy's own docs, an example may take the usual imports for granted.
IMPORTS = {"np": np, "pd": pd, "sm": sm, "k": sm.kernels}
PACKAGE = Path(sm.__file__).parent
NAMESPACES = [sm, sm.kernels, sm.metrics, sm.streams]
# These hand their options on to another function or class. The docstring must say what they are.
PASS_OPTIONS_ON = {
    "synthmark.generator",
    "synthmark.streams.DSNClassifier.from_preset",
    "synthmark.forecast",
    "synthmark.read_tables",
    "synthmark.kernels.cross_validate_arima",
}


def modules_with_examples():
    paths = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>> " in path.read_text()]
    names = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in paths]
    return [name.removesuffix(".__init__") for name in names]


def is_ours(function):
    return callable(function) and (function.__module__ or "").startswith("synthmark")


def public_callables():
    """By name: the functions and classes that the namespaces export, and those classes' own methods."""
    found = {}
    for namespace in NAMESPACES:
        for name in namespace.__all__:
            exported = getattr(namespace, name)
            if inspect.isroutine(exported) or (inspect.isclass(exported) and not issubclass(exported, Exception)):
                found[f"{namespace.__name__}.{name}"] = exported
            if inspect.isclass(exported):
                methods = {key: getattr(exported, key) for key in vars(exported) if not key.startswith("_")}
                found |= {
                    f"{namespace.__name__}.{name}.{key}": value for key, value in methods.items() if is_ours(value)
                }
    return found


def documented(function):
    """The names in its numpydoc sections of parameters. A record's fields may be listed as attributes."""
    titles = "Parameters|Other Parameters" + ("|Attributes" if inspect.isclass(function) else "")
    sections = re.findall(rf"(?ms)^(?:{titles})\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", inspect.getdoc(function) or "")
    entries = re.findall(r"(?m)^\S[^:\n]*", "".join(sections))
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


def gaps(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self" and p.name[0] != "_"]
    found = [f"{p.name} is not explained" for p in parameters if p.name not in documented(function)]
    if name not in PASS_OPTIONS_ON:
        found += [f"**{p.name} hides keywords" for p in parameters if p.kind == p.VAR_KEYWORD]
    return found if inspect.getdoc(function) else ["it has no docstring", *found]


PUBLIC = public_callables()


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_named_and_explained(name):
    assert gaps(name, PUBLIC[name]) == []


def test_gaps_are_found():
    def function(a, b, c, d, e, **settings):
        """Does something with d.

        Parameters
        ----------
        a, b : int
            Both are explained.
        c : int
            So is this, though it mentions d.
        **settings
            Explained, but hidden.

        Returns
        -------
        e : int
            Not a parameter.
        """

    assert gaps("function", function) == [*(f"{name} is not explained" for name in "de"), "**settings hides keywords"]


@pytest.mark.parametrize("module", modules_with_examples())
def test_the_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, _ = doctest.testmod(import_module(module), extraglobs=IMPORTS, optionflags=flags)
    assert not failed
