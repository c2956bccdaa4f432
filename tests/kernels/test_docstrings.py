import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark import kernels as k

KERNELS = [getattr(k, name) for name in k.__all__ if name.islower() and not name.endswith("threads")]


@pytest.mark.parametrize("public", [*KERNELS, k.ArimaModel, sm.forecast], ids=lambda public: public.__name__)
def test_the_example_runs_and_every_parameter_is_named(public):
    text = inspect.getdoc(public)
    example = doctest.DocTestParser().get_doctest(text, {"k": k, "np": np, "pd": pd, "sm": sm}, "example", None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed
    if inspect.isfunction(public):
        headings = re.findall(r"^[*\w][^:\n]*", text.split("Parameters")[1].split("Returns")[0], re.MULTILINE)
        assert set(re.findall(r"\w+", " ".join(headings))) == set(inspect.signature(public).parameters)
