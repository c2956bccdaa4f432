import inspect
from pathlib import Path

import pytest

from synthmark import kernels

BENCH = Path(__file__).parents[1] / "bench"
KERNELS = [name for name in kernels.__all__ if inspect.isfunction(getattr(kernels, name)) and "threads" not in name]


@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_is_tracked(name):
    source = (BENCH / "asv" / "kernels.py").read_text()
    assert f"k.{name}(" in source or f'"{name}"' in source
